"""Analysis of a batch of photos: find the tongue, check the photo, classify, explain."""

from collections.abc import Sequence

import torch

from tonguereport.analysis.crops import Crop, centre, crop_tongue
from tonguereport.analysis.device import colour_planes, upload
from tonguereport.analysis.exhibits import blurred_exhibit, mouth_exhibit
from tonguereport.analysis.findings import Reading, conclude, describe_tongue
from tonguereport.analysis.gradcam import grad_cam
from tonguereport.analysis.modelfile import Model
from tonguereport.analysis.networks.classifier import Classifier
from tonguereport.analysis.networks.loading import classifier_of, for_inference, segmenter_of
from tonguereport.analysis.quality import measure_quality
from tonguereport.analysis.segmentation import Sighting, find_tongues
from tonguereport.intake.photos import Photo
from tonguereport.records import Assessment, Note


def batch_size(device: torch.device) -> int:
    """A processor is fastest while a batch fits its cache, and a GPU when it is kept full."""
    return 4 if device.type == "cpu" else 32


class Analyser:
    def __init__(self, model: Model, device: torch.device) -> None:
        self.calibration, self.device, self.batch_size = model.calibration, device, batch_size(device)
        assert model.description.preprocessing is not None
        self.preprocessing = model.description.preprocessing
        self.segmenter = for_inference(segmenter_of(model), device)
        self.classifier = for_inference(classifier_of(model), device)

    def assess(self, photos: Sequence[Photo]) -> list[Assessment]:
        tongues = find_tongues(self.segmenter, [photo.pixels for photo in photos], self.device)
        results = [_retake(photo, sightings) for photo, sightings in zip(photos, tongues, strict=True)]
        usable = [(index, tongues[index][0].outline) for index, retake in enumerate(results) if retake is None]
        crops = [crop_tongue(photos[index].pixels, outline, self.preprocessing) for index, outline in usable]
        readings = read_crops(self.classifier, crops, self.device)
        for (index, outline), crop, reading in zip(usable, crops, readings, strict=True):
            results[index] = conclude(photos[index], outline, crop, reading, self.calibration)
        return [result for result in results if result]


def read_crops(classifier: Classifier, crops: Sequence[Crop], device: torch.device) -> list[Reading]:
    if not crops:
        return []
    batch = upload([centre(crop.layers) for crop in crops], device)
    scores, cams = grad_cam(classifier, colour_planes(batch), batch[..., 3])
    severe = [None] * len(crops) if scores.severe is None else scores.severe.tolist()
    outputs = zip(scores.marked.tolist(), severe, cams.cpu().numpy(), strict=True)
    return [Reading(*output, classifier.reads_band_only) for output in outputs]


def _retake(photo: Photo, sightings: list[Sighting]) -> Assessment | None:
    if len(sightings) != 1:
        reason = Note("retake.several_tongues" if sightings else "retake.no_tongue")
        return Assessment("retake", reason, exhibit=blurred_exhibit(photo))
    (tongue,) = sightings
    fault = measure_quality(photo.pixels, tongue.outline, tongue.direction).fault()
    if fault is None:
        return None
    exhibit = mouth_exhibit(photo, tongue.box)
    return Assessment("retake", Note(f"retake.{fault}"), tongue=describe_tongue(photo, tongue.outline), exhibit=exhibit)

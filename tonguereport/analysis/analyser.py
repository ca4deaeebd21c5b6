"""Analysis of a batch of photos: find the tongue, check the photo, classify, explain."""

from collections.abc import Sequence

import torch

from tonguereport.analysis.crops import Crop, centre, crop_tongue
from tonguereport.analysis.device import batch_size, colour_planes, half_precision, upload
from tonguereport.analysis.exhibits import blurred_exhibit, mouth_exhibit
from tonguereport.analysis.findings import Reading, conclude, describe_tongue
from tonguereport.analysis.gradcam import grad_cam
from tonguereport.analysis.modelfile import Model
from tonguereport.analysis.networks.classifier import Classifier
from tonguereport.analysis.networks.loading import classifier_of, for_inference, segmenter_of
from tonguereport.analysis.quality import measure_quality
from tonguereport.analysis.segmentation import Sighting, find_tongues
from tonguereport.common.batches import batched
from tonguereport.common.errors import SetupError
from tonguereport.common.photo import Photo
from tonguereport.records import Assessment, Note


class Analyser:
    def __init__(self, model: Model, device: torch.device) -> None:
        self.calibration, self.device, self.batch_size = model.calibration, device, batch_size(device)
        assert model.description.preprocessing is not None
        self.preprocessing = model.description.preprocessing
        self.segmenter = for_inference(segmenter_of(model), device)
        self.classifier = for_inference(classifier_of(model), device)

    def assess(self, photos: Sequence[Photo]) -> list[Assessment]:
        return [assessment for assessment, _ in self.examine(photos)]

    def examine(self, photos: Sequence[Photo]) -> list[tuple[Assessment, Crop | None]]:
        """Each photo's assessment, with the crop behind a finding. Several threads may call this at once."""
        size = self.batch_size
        try:
            return [result for batch in batched(photos, size) for result in self._examine_batch(batch)]
        except torch.OutOfMemoryError as error:
            if size == 1:
                raise SetupError(f"The device {self.device} is out of memory. Use --device cpu.") from error
        # Only out here is the traceback gone, and with it the tensors that filled the device.
        self.batch_size = size // 2
        return self.examine(photos)

    def _examine_batch(self, photos: Sequence[Photo]) -> list[tuple[Assessment, Crop | None]]:
        tongues = find_tongues(self.segmenter, [photo.pixels for photo in photos], self.device)
        retakes = [_retake(photo, sightings) for photo, sightings in zip(photos, tongues, strict=True)]
        results: dict[int, tuple[Assessment, Crop | None]] = {
            index: (retake, None) for index, retake in enumerate(retakes) if retake
        }
        usable = [(index, tongues[index][0].outline) for index, retake in enumerate(retakes) if not retake]
        crops = [crop_tongue(photos[index].pixels, outline, self.preprocessing) for index, outline in usable]
        readings = read_crops(self.classifier, crops, self.device)
        for (index, outline), crop, reading in zip(usable, crops, readings, strict=True):
            results[index] = conclude(photos[index], outline, crop, reading, self.calibration), crop
        return [results[index] for index in range(len(photos))]


def read_crops(classifier: Classifier, crops: Sequence[Crop], device: torch.device) -> list[Reading]:
    if not crops:
        return []
    batch = upload([centre(crop.layers) for crop in crops], device)
    (marked, severe), cams = grad_cam(classifier, colour_planes(batch), batch[..., 3])
    counts = None
    if classifier.overview and severe is not None:
        whole = upload([centre(crop.overview) for crop in crops if crop.overview is not None], device)
        with torch.no_grad(), half_precision(device):
            opinion = classifier.overview(colour_planes(whole))
        marked, severe, counts = (marked + opinion.marked) / 2, (severe + opinion.severe) / 2, opinion.count_if_marked
    optional = ([None] * len(crops) if column is None else column.tolist() for column in (severe, counts))
    return [Reading(*output) for output in zip(cams.cpu().numpy(), marked.tolist(), *optional, strict=True)]


def _retake(photo: Photo, sightings: list[Sighting]) -> Assessment | None:
    if len(sightings) != 1:
        reason = Note("retake.several_tongues" if sightings else "retake.no_tongue")
        return Assessment("retake", reason, exhibit=blurred_exhibit(photo))
    (tongue,) = sightings
    fault = measure_quality(photo.pixels, tongue.outline, tongue.upright).fault()
    if fault is None:
        return None
    exhibit = mouth_exhibit(photo, tongue.box)
    return Assessment("retake", Note(f"retake.{fault}"), tongue=describe_tongue(photo, tongue.outline), exhibit=exhibit)

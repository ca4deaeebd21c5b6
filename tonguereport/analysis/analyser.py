"""Analysis of a batch of photos: find the tongue, check the photo, classify, explain."""

from collections.abc import Sequence
from itertools import batched

import torch

from tonguereport.analysis.crops import Crop, centre, crop_tongue
from tonguereport.analysis.device import batch_size, in_turn, is_out_of_memory
from tonguereport.analysis.exhibits import blurred_exhibit, mouth_exhibit
from tonguereport.analysis.findings import conclude, describe_tongue
from tonguereport.analysis.lean import STEEPEST
from tonguereport.analysis.modelfile import Model
from tonguereport.analysis.networks.loading import classifier_of, for_inference, segmenter_of
from tonguereport.analysis.networks.markmap import MarkMap
from tonguereport.analysis.outputs import Output, classify
from tonguereport.analysis.quality import limits_for, measure_quality
from tonguereport.analysis.segmentation import Candidate, find_tongues, uprightness
from tonguereport.analysis.underside import UNDERSIDE_FROM, shows_underside
from tonguereport.common.errors import SetupError
from tonguereport.common.geometry import Window
from tonguereport.common.photo import Photo
from tonguereport.records import Assessment, Note

Examined = tuple[Assessment, Crop | None]
_STANDING = 0.9


class Analyser:
    def __init__(self, model: Model, device: torch.device) -> None:
        self.calibration, self.preprocessing = model.calibration, model.preprocessing
        self.limits = limits_for(self.preprocessing.view)
        self.device, self.batch_size = device, batch_size(device)
        self.segmenter = for_inference(segmenter_of(model), device)
        self.classifier = for_inference(classifier_of(model), device)

    def assess(self, photos: Sequence[Photo]) -> list[Assessment]:
        return [assessment for assessment, _ in self.examine(photos)]

    def examine(self, photos: Sequence[Photo]) -> list[Examined]:
        """Each photo's assessment, with the crop behind a finding. Several threads may call this at once."""
        size = self.batch_size
        try:
            with in_turn(self.device):
                return [result for batch in batched(photos, size) for result in self._examine_batch(batch)]
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            if size == 1:
                raise SetupError(Note("error.device_memory", {"device": str(self.device)})) from error
        # Only out here is the traceback gone, and with it the tensors that filled the device.
        self.batch_size = size // 2
        return self.examine(photos)

    def _examine_batch(self, photos: Sequence[Photo]) -> list[Examined]:
        found = find_tongues(self.segmenter, [photo.pixels for photo in photos], self.device)
        cases = [(photo, tongues, self._fault(photo, tongues)) for photo, tongues in zip(photos, found, strict=True)]
        usable = ((photo, tongues[0].outline) for photo, tongues, fault in cases if not fault)
        crops = [crop_tongue(photo.pixels, outline, self.preprocessing) for photo, outline in usable]
        classified = zip(crops, classify(self.classifier, crops, self.device), strict=True)
        return [
            (_retake(fault, photo, tongues), None) if fault else self._conclude(photo, tongues, *next(classified))
            for photo, tongues, fault in cases
        ]

    def _fault(self, photo: Photo, tongues: Sequence[Candidate]) -> str | None:
        if len(tongues) == 1:
            fault = measure_quality(photo.pixels, tongues[0].outline, tongues[0].upright).fault(self.limits)
        else:
            fault = "several_tongues" if tongues else "no_tongue"
        network = self.classifier
        if fault and isinstance(network, MarkMap) and shows_underside(network, photo, tongues, self.device):
            return "underside"
        return None if fault == "turned" and self._only_leans(photo, tongues[0]) else fault

    def _only_leans(self, photo: Photo, tongue: Candidate) -> bool:
        """The segmenter knows only quarter turns, and so takes some steep leans for one. Straightened, they stand."""
        crop = crop_tongue(photo.pixels, tongue.outline, self.preprocessing)
        if not 0 < abs(crop.lean) < STEEPEST:
            return False
        straight = centre(crop.layers)[..., :3]
        return uprightness(self.segmenter, Window.whole(straight), straight, self.device) >= _STANDING

    def _conclude(self, photo: Photo, tongues: Sequence[Candidate], crop: Crop, output: Output) -> Examined:
        if not output.is_finite:
            return _retake("not_analysed", photo, tongues), None
        if output.underside is not None and output.underside > UNDERSIDE_FROM:
            return _retake("underside", photo, tongues), None
        return conclude(photo, tongues[0].outline, crop, output, self.calibration), crop


def _retake(fault: str, photo: Photo, tongues: Sequence[Candidate]) -> Assessment:
    reason = Note(f"retake.{fault}")
    if len(tongues) != 1:
        return Assessment("retake", reason, exhibit=blurred_exhibit(photo))
    (tongue,) = tongues
    exhibit = mouth_exhibit(photo, tongue.box)
    return Assessment("retake", reason, tongue=describe_tongue(photo, tongue.outline), exhibit=exhibit)

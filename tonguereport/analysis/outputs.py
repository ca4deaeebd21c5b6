"""Running a classifier on crops, and what it says of each before calibration."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from tonguereport.analysis.crops import Crop, centre
from tonguereport.analysis.device import colour_planes, half_precision, upload
from tonguereport.analysis.gradcam import grad_cam
from tonguereport.analysis.networks.classifier import Classifier
from tonguereport.analysis.networks.rimnet import RimNet


@dataclass(frozen=True)
class Output:
    """The Grad-CAM map, the log-odds of marks and of severe ones, a count, and the log-odds of an underside."""

    cam: np.ndarray
    marked: float
    severe: float | None = None
    count: float | None = None
    underside: float | None = None

    @property
    def is_finite(self) -> bool:
        numbers = [number for number in (self.marked, self.severe, self.count, self.underside) if number is not None]
        return bool(np.isfinite(numbers).all() and np.isfinite(self.cam).all())


def classify(classifier: Classifier, crops: Sequence[Crop], device: torch.device) -> list[Output]:
    """Half precision can overflow, so a crop that gives no number is run again in full."""
    outputs = _run(classifier, crops, device, half=True) if crops else []
    pairs = zip(crops, outputs, strict=True)
    return [output if output.is_finite else _run(classifier, [crop], device, half=False)[0] for crop, output in pairs]


def _run(classifier: Classifier, crops: Sequence[Crop], device: torch.device, half: bool) -> list[Output]:
    batch = upload([centre(crop.layers) for crop in crops], device)
    (marked, severe), impression, cams = grad_cam(classifier, colour_planes(batch), batch[..., 3], half)
    if isinstance(classifier, RimNet) and severe is not None:
        whole = upload([centre(crop.overview) for crop in crops if crop.overview is not None], device)
        with torch.no_grad(), half_precision(device, half):
            second = classifier.overview(colour_planes(whole))
        marked = (marked + second.at_least[:, 0]) / 2
        impression = second._replace(severe=(severe + second.severe) / 2)
    more = (impression.severe, impression.count_if_marked, impression.underside) if impression else ()
    columns = (column.tolist() for column in (marked, *more) if column is not None)
    return [Output(*output) for output in zip(cams.cpu().numpy(), *columns, strict=True)]

"""Setting a classifier's probability, borderline band and heat scale on photos that its weights never saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from tonguereport.analysis.crops import crop_tongue
from tonguereport.analysis.modelfile import Calibration, Model
from tonguereport.analysis.networks.loading import classifier_of, for_inference
from tonguereport.analysis.networks.segmenter import Segmenter
from tonguereport.analysis.outputs import classify
from tonguereport.analysis.regions import likely_count, peak_heights
from tonguereport.analysis.segmentation import Candidate
from tonguereport.common.errors import InputError, ModelError
from tonguereport.common.photo import Photo
from tonguereport.common.progress import Progress
from tonguereport.training.data.example import Example
from tonguereport.training.data.preparation import with_tongues

_WANTED_ACCURACY, _LARGEST_BORDERLINE_SHARE, _NARROWEST_BAND = 0.96, 0.165, 0.1
_UNCOUNTED_LEVEL, _SOFTNESSES = 0.5, (0.04, 0.08, 0.12, 0.16, 0.2)
_FEWEST_PER_GRADE = 5
# What a missed mark costs, against a spare region, which a physician can strike out at a glance.
_MISSED_MARK = 1.75


@dataclass(frozen=True)
class Sample:
    """A calibration photo's raw log-odds, and the heights of its Grad-CAM peaks along the border."""

    example: Example
    marked: float
    severe: float | None
    peaks: Sequence[float]
    count: float | None


def calibration_samples(
    model: Model, segmenter: Segmenter, examples: Sequence[Example], device: torch.device, progress: Progress
) -> list[Sample]:
    """Classify the calibration photos with the weights as they will be stored, rounding included."""
    network = for_inference(classifier_of(model), device)

    def sample(example: Example, photo: Photo, tongues: list[Candidate]) -> Sample | None:
        if len(tongues) != 1:
            return None
        crop = crop_tongue(photo.pixels, tongues[0].outline, model.preprocessing)
        (output,) = classify(network, [crop], device)
        if not output.is_finite:
            raise ModelError("Training diverged: the network's answers are not numbers. Try another --seed.")
        return Sample(example, output.marked, output.severe, peak_heights(output.cam, crop.markable), output.count)

    return list(filter(None, with_tongues(sample, examples, segmenter, device, progress)))


def calibrate(samples: Sequence[Sample], threshold: float, learnt_grades: bool) -> Calibration:
    labels = np.array([bool(sample.example.label) for sample in samples])
    if labels.all() or not labels.any():
        raise InputError(
            "The photos kept for calibration lack one of the classes. Add more photos with a clear tongue."
        )
    log_odds = np.array([sample.marked for sample in samples])
    platt = LogisticRegression().fit(log_odds[:, None], labels)
    # A negative slope would turn the heat map's evidence against its own finding.
    slope, offset = max(0.0, float(platt.coef_[0, 0])), float(platt.intercept_[0])
    probabilities = expit(slope * log_odds + offset)
    reach = _borderline_reach(probabilities, labels, threshold)
    positives = [sample for sample in samples if sample.example.label]
    heat_scale = float(np.quantile([max(sample.peaks, default=0) for sample in positives], 0.9)) or 1.0
    found = [sample for sample, hit in zip(samples, labels & (probabilities >= threshold), strict=True) if hit]
    mark_level, mark_softness = _mark_chances(found, heat_scale)
    return Calibration(
        slope=slope,
        offset=offset,
        threshold=threshold,
        borderline_from=round(threshold - reach, 2),
        borderline_to=round(threshold + reach, 2),
        heat_scale=heat_scale,
        mark_level=mark_level,
        mark_softness=mark_softness,
        severe_threshold=_severe_threshold(positives) if learnt_grades and positives[0].severe is not None else None,
    )


def _borderline_reach(probabilities: np.ndarray, labels: np.ndarray, threshold: float) -> float:
    """Widen the band until the rest is reliable, or until so many are borderline that the flag would mean little."""
    distance, right = np.abs(probabilities - threshold), (probabilities >= threshold) == labels
    reach = _NARROWEST_BAND
    while np.mean(distance < reach + 0.01) <= _LARGEST_BORDERLINE_SHARE:
        if right[distance >= reach].mean() >= _WANTED_ACCURACY:
            break
        reach += 0.01
    return reach


def _mark_chances(positives: Sequence[Sample], heat_scale: float) -> tuple[float, float]:
    """The level and softness at which the number of regions best matches the labelled number of marks."""
    counted = [
        (np.divide(sample.peaks, heat_scale), sample.count, marks)
        for sample in positives
        if (marks := sample.example.mark_count)
    ]
    if not counted:
        return _UNCOUNTED_LEVEL, _SOFTNESSES[0]

    def cost(chances: tuple[float, float]) -> float:
        surplus = np.array([likely_count(peaks, *chances, count) - marks for peaks, count, marks in counted])
        return float(np.maximum(surplus, -_MISSED_MARK * surplus).sum())

    levels: list[float] = (np.arange(30, 91, 2) / 100).tolist()
    return min(product(levels, _SOFTNESSES), key=cost)


def _severe_threshold(positives: Sequence[Sample]) -> float:
    """With too few photos of a grade to place it better, the threshold stays at the network's own even odds."""
    graded = [(sample.severe, sample.example.grade == "severe") for sample in positives if sample.example.grade]
    if min(sum(severe == which for _, severe in graded) for which in (False, True)) < _FEWEST_PER_GRADE:
        return 0.0
    fit = LogisticRegression().fit([[score] for score, _ in graded], [severe for _, severe in graded])
    return float(-fit.intercept_[0] / fit.coef_[0, 0]) if fit.coef_[0, 0] > 0 else 0.0

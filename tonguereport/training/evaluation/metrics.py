"""Agreement between findings and labels. A photo that was not assessed is never right, and is no call."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from tonguereport.training.evaluation.outcome import Outcome

NAMES = {
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall (sensitivity)",
    "specificity": "Specificity",
    "f1": "F1",
    "f2": "F2",
    "auc": "AUC",
    "calibration_error": "Calibration error",
    "not_assessed": "Not assessed",
    "borderline": "Borderline",
    "accuracy_outside_borderline": "Accuracy on the rest",
    "manual_positives_found": "Manually graded positives found",
    "manual_grade_accuracy": "Light against severe, on those",
    "mark_count_error": "Error in the number of marks",
    "mark_recall": "Marks found",
    "mark_precision": "Regions on a mark",
    "regions_on_border": "Regions at the border",
    "region_length": "Median length of a region",
    "undersides_refused": "Undersides recognised",
}
_CALIBRATION_BINS = 10
_RESAMPLES = 1000


def rate(hits: Iterable[object]) -> dict[str, Any]:
    flags = [bool(hit) for hit in hits]
    return share(sum(flags), len(flags))


def share(k: int, n: int) -> dict[str, Any]:
    """k of n, with its 95% Wilson interval."""
    if not n:
        return {"k": 0, "n": 0, "value": None, "interval": None}
    interval = stats.binomtest(k, n).proportion_ci(method="wilson")
    return {"k": k, "n": n, "value": _short(k / n), "interval": list(map(_short, interval))}


def estimate(statistic: Any, *columns: Sequence[Any]) -> dict[str, Any]:
    """A statistic of paired columns, with its 95% bootstrap interval."""
    arrays, count = [np.asarray(column, float) for column in columns], len(columns[0])
    if not count or np.isnan(value := statistic(*arrays)):
        return {"n": count, "value": None, "interval": None}
    random = np.random.default_rng(0)
    draws = (random.integers(count, size=count) for _ in range(_RESAMPLES))
    interval = np.nanquantile([statistic(*(array[draw] for array in arrays)) for draw in draws], (0.025, 0.975))
    return {"n": count, "value": _short(value), "interval": list(map(_short, interval))}


def auc(labels: np.ndarray, scores: np.ndarray) -> float:
    positives, negatives = int(labels.sum()), int((labels == 0).sum())
    if not positives or not negatives:
        return np.nan
    return float((stats.rankdata(scores)[labels > 0].mean() - (positives + 1) / 2) / negatives)


def calibration_error(labels: np.ndarray, probabilities: np.ndarray) -> float:
    bins = np.minimum(probabilities * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, labels - probabilities)).sum() / len(labels))


def f_score(labels: np.ndarray, calls: np.ndarray, beta: float) -> float:
    """Equations 7 and 8, multiplied out so that a precision of 0 of 0 does not matter."""
    weight = beta**2 * labels.sum() + calls.sum()
    return float((1 + beta**2) * (labels * calls).sum() / weight) if weight else np.nan


def measure(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Each figure as a plain number at the top level, and with its counts and interval under `detail`."""
    labelled = [outcome for outcome in outcomes if outcome.label is not None]
    undersides = [outcome for outcome in outcomes if outcome.labelled_view == "underside"]
    detail = {
        **_of_findings(labelled),
        **_of_marks(labelled),
        "undersides_refused": rate(outcome.reason == "underside" for outcome in undersides),
        "model_labelled": rate(outcome.grade_source == "model" for outcome in labelled),
    }
    return {"n": len(labelled), **{name: figure["value"] for name, figure in detail.items()}, "detail": detail}


def _of_findings(outcomes: Sequence[Outcome]) -> dict[str, dict[str, Any]]:
    labels, calls = [photo.label for photo in outcomes], [photo.finding == "tooth_marked" for photo in outcomes]
    assessed = [photo for photo in outcomes if photo.finding]
    scored = [photo.label for photo in assessed], [photo.probability for photo in assessed]
    manual = [photo for photo in outcomes if photo.label and photo.grade_source == "manual"]
    graded = [photo for photo in manual if photo.grade in ("light", "severe") and photo.labelled_grade]
    return {
        "accuracy": rate(photo.is_right for photo in outcomes),
        "precision": rate(photo.label for photo in outcomes if photo.finding == "tooth_marked"),
        "recall": rate(photo.is_right for photo in outcomes if photo.label),
        "specificity": rate(photo.is_right for photo in outcomes if not photo.label),
        "f1": estimate(partial(f_score, beta=1), labels, calls),
        "f2": estimate(partial(f_score, beta=2), labels, calls),
        "auc": estimate(auc, *scored),
        "calibration_error": estimate(calibration_error, *scored),
        "not_assessed": rate(not photo.finding for photo in outcomes),
        "borderline": rate(photo.borderline for photo in outcomes),
        "accuracy_outside_borderline": rate(photo.is_right for photo in outcomes if not photo.borderline),
        "manual_positives_found": rate(photo.is_right for photo in manual),
        "manual_grade_accuracy": rate(photo.grade == photo.labelled_grade for photo in graded),
    }


def _of_marks(outcomes: Sequence[Outcome]) -> dict[str, dict[str, Any]]:
    placed = [photo for photo in outcomes if photo.marks_placed is not None]
    miscounts = [abs(photo.regions - photo.labelled_count) for photo in outcomes if photo.labelled_count]

    def summed(photos: Sequence[Outcome], *columns: str) -> dict[str, Any]:
        return share(*(sum(getattr(photo, column) for photo in photos) for column in columns))

    return {
        "mark_count_error": estimate(np.mean, miscounts),
        "mark_recall": summed(placed, "marks_found", "marks_placed"),
        "mark_precision": summed(placed, "regions_on_marks", "regions"),
        "regions_on_border": summed(outcomes, "regions_on_border", "regions"),
        "region_length": estimate(np.median, [length for photo in outcomes for length in photo.region_lengths]),
    }


def compare(new: Sequence[Outcome], old: Sequence[Outcome]) -> dict[str, Any]:
    """Two models on the same photos. Only photos that exactly one gets right tell them apart (McNemar's test)."""
    gains = [own.is_right - other.is_right for own, other in zip(new, old, strict=True) if own.label is not None]
    won, decisive = gains.count(1), len(gains) - gains.count(0)
    low, high = stats.binomtest(won, decisive).proportion_ci() if decisive else (0, 1)
    return {
        "n": len(gains),
        "only_new_right": won,
        "only_old_right": decisive - won,
        "interval": [_short(low), _short(high)],
        "better": "new" if low > 0.5 else "old" if high < 0.5 else None,
    }


def _short(value: Any) -> float:
    return round(float(value), 4)

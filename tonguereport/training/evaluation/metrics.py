"""Agreement between findings and labels. A photo that was not assessed counts as an error."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from tonguereport.records import Assessment
from tonguereport.training.data.dataset import Example

Outcome = tuple[Example, Assessment]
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
}
_CALIBRATION_BINS = 10
_RESAMPLES = 1000


def rate(hits: Iterable[object]) -> dict[str, Any]:
    """k of n, with its 95% Wilson interval."""
    flags = [bool(hit) for hit in hits]
    if not flags:
        return {"k": 0, "n": 0, "value": None, "interval": None}
    interval = stats.binomtest(sum(flags), len(flags)).proportion_ci(method="wilson")
    return {"k": sum(flags), "n": len(flags), "value": _short(np.mean(flags)), "interval": list(map(_short, interval))}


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


def is_right(outcome: Outcome) -> bool:
    example, assessment = outcome
    return assessment.finding == ("tooth_marked" if example.label else "not_tooth_marked")


def measure(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Each figure as a plain number at the top level, and with its counts and interval under `detail`."""
    labels = [bool(example.label) for example, _ in outcomes]
    right = list(map(is_right, outcomes))
    calls = [label == correct for label, correct in zip(labels, right, strict=True)]
    assessed = [outcome for outcome in outcomes if outcome[1].status == "assessed"]
    scored = [example.label for example, _ in assessed], [result.probability for _, result in assessed]
    manual = [outcome for outcome in outcomes if outcome[0].label and outcome[0].grade_source == "manual"]
    graded = [(example, result) for example, result in manual if result.grade in ("light", "severe") and example.grade]
    counted = [abs(len(result.regions) - example.marks) for example, result in outcomes if example.marks]
    detail = {
        "accuracy": rate(right),
        "precision": rate(label for label, call in zip(labels, calls, strict=True) if call),
        "recall": rate(call for label, call in zip(labels, calls, strict=True) if label),
        "specificity": rate(not call for label, call in zip(labels, calls, strict=True) if not label),
        "f1": estimate(partial(f_score, beta=1), labels, calls),
        "f2": estimate(partial(f_score, beta=2), labels, calls),
        "auc": estimate(auc, *scored),
        "calibration_error": estimate(calibration_error, *scored),
        "not_assessed": rate(result.status != "assessed" for _, result in outcomes),
        "borderline": rate(result.borderline for _, result in outcomes),
        "accuracy_outside_borderline": rate(is_right(outcome) for outcome in outcomes if not outcome[1].borderline),
        "manual_positives_found": rate(map(is_right, manual)),
        "manual_grade_accuracy": rate(example.grade == result.grade for example, result in graded),
        "mark_count_error": estimate(np.mean, counted),
        "model_labelled": rate(example.grade_source == "model" for example, _ in outcomes),
    }
    return {"n": len(outcomes), **{name: figure["value"] for name, figure in detail.items()}, "detail": detail}


def compare(new: Sequence[Outcome], old: Sequence[Outcome]) -> dict[str, Any]:
    """Two models on the same photos. Only photos that exactly one gets right tell them apart (McNemar's test)."""
    gains = [is_right(one) - is_right(other) for one, other in zip(new, old, strict=True)]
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

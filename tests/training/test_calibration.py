from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

from tonguereport.analysis.regions import likely_count
from tonguereport.common.errors import InputError
from tonguereport.training.calibration import Sample, calibrate
from tonguereport.training.data.example import Example


def samples(spread, count=3000):
    """A network three times too sure and 2 too high, whose marks peak at 8 and its ripples at 3."""
    random = np.random.default_rng(0)
    for log_odds in random.normal(0, spread, count):
        label, marks = bool(random.random() < expit(log_odds)), int(random.integers(1, 6))
        grade = "severe" if marks > 3 else "light"
        example = Example(Path(), label=label, marks=marks * label, grade=grade if label else "none")
        yield Sample(example, 3 * log_odds + 2, marks + random.normal(0, 0.3), [8] * marks * label + [3, 3], None)


def test_the_probability_the_grade_and_the_count_are_recovered():
    fitted = calibrate(list(samples(2.5, 1200)), 0.5, learnt_grades=True)
    assert (fitted.slope, fitted.offset) == pytest.approx((1 / 3, -2 / 3), rel=0.2)
    assert fitted.severe_threshold == pytest.approx(3.5, abs=0.15) and fitted.heat_scale == 8
    assert likely_count([1, 1, 3 / 8, 3 / 8], fitted.mark_level, fitted.mark_softness, None) == 2


def test_where_peaks_and_ripples_overlap_a_spare_region_is_likelier_than_a_missed_mark():
    random = np.random.default_rng(0)
    mixed = [
        Sample(one.example, one.marked, None, [*random.normal(7, 1, one.example.marks), *random.normal(4, 1, 3)], None)
        for one in samples(30, 400)
    ]
    fitted, marked = calibrate(mixed, 0.5, learnt_grades=False), [one for one in mixed if one.example.label]
    heights = (np.divide(one.peaks, fitted.heat_scale) for one in marked)
    regions = sum(likely_count(peaks, fitted.mark_level, fitted.mark_softness, None) for peaks in heights)
    assert 1 < regions / sum(one.example.marks for one in marked) < 1.15


@pytest.mark.parametrize("threshold", [0.4, 0.5])
def test_the_borderline_band_is_narrow_for_a_good_model_and_never_takes_a_fifth(threshold):
    good, weak = (calibrate(list(samples(spread, 400)), threshold, learnt_grades=False) for spread in (30, 3))
    assert (good.borderline_from, good.borderline_to) == pytest.approx((threshold - 0.1, threshold + 0.1))
    probabilities = expit(weak.slope * np.array([one.marked for one in samples(3, 400)]) + weak.offset)
    assert 0.15 < np.mean((probabilities > weak.borderline_from) & (probabilities < weak.borderline_to)) < 0.2
    assert weak.severe_threshold is None


def test_a_network_that_is_wrong_way_round_gets_no_say():
    reversed_ = [Sample(one.example, -one.marked, None, one.peaks, None) for one in samples(3, 200)]
    assert calibrate(reversed_, 0.5, learnt_grades=True).slope == 0


def test_one_class_is_not_enough():
    with pytest.raises(InputError, match="lack one of the classes"):
        calibrate([one for one in samples(3, 50) if one.example.label], 0.5, learnt_grades=False)

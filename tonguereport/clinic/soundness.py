"""What any review must satisfy, whether it comes from the station or from a file."""

from tonguereport.records import Box, Capture, Review

MOST_MARKS = 100
_LARGEST_COORDINATE = 100_000
GRADES = {"tooth_marked": (None, "light", "severe"), "not_tooth_marked": (None, "none"), "unassessable": (None, "none")}


def is_sound(review: Review, capture: Capture) -> bool:
    marks, tongue = review.marks or (), capture.assessment.tongue
    return (
        bool(review.reviewer.strip() and review.at.tzinfo)
        and review.grade in GRADES.get(review.finding, ())
        and set(review.struck) <= set(range(1, len(capture.assessment.regions) + 1))
        and len(marks) <= MOST_MARKS
        and all(_is_box(mark) and (tongue is None or _is_near(mark, tongue.box)) for mark in marks)
    )


def _is_box(box: Box) -> bool:
    return all(type(number) is int and 0 <= number < _LARGEST_COORDINATE for number in box) and min(box[2:]) > 0


def _is_near(mark: Box, tongue: Box) -> bool:
    """A mark far from the tongue was given in other coordinates."""
    return all(
        mark[axis] < tongue[axis] + 1.25 * tongue[axis + 2]
        and mark[axis] + mark[axis + 2] > tongue[axis] - 0.25 * tongue[axis + 2]
        for axis in (0, 1)
    )

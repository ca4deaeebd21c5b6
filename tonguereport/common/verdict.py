"""What a visit's photos amount to, and how that compares with an earlier visit."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from tonguereport.records import Capture, Finding, Grade, Note, Review, Signature, Visit

Change = Literal["same", "different", "unclear", "other_model"]
_FINDINGS = ("tooth_marked", "not_tooth_marked")


@dataclass(frozen=True)
class Verdict:
    """`lead` is the photo that stands for the visit. `state`, `borderline` and `grades` are the model's alone."""

    state: Finding | Literal["mixed", "retake", "unreadable"]
    lead: Capture
    assessed: tuple[Capture, ...]
    borderline: bool
    grades: tuple[Grade, ...]
    #: The reviews behind the physicians' conclusion, the gravest first.
    reviews: tuple[Review, ...]

    @property
    def review(self) -> Review | None:
        return self.reviews[0] if self.reviews else None

    @property
    def reviewers(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(review.reviewer for review in self.reviews))

    @property
    def reviews_differ(self) -> bool:
        return len({review.finding for review in self.reviews}) > 1

    @property
    def conclusion(self) -> Finding | Literal["mixed", "unassessable"] | None:
        """What the physicians concluded, if any has."""
        return "mixed" if self.reviews_differ else self.reviews[0].finding if self.reviews else None

    @property
    def conclusion_grades(self) -> tuple[Grade, ...]:
        return _grades(review.grade for review in self.reviews)

    @property
    def finding(self) -> str:
        """What stands: the physicians' conclusion where there is one, and otherwise the model's."""
        return self.conclusion or self.state

    @property
    def standing_grades(self) -> tuple[Grade, ...]:
        return self.conclusion_grades if self.reviews else self.grades

    @property
    def grade(self) -> Grade | None:
        """The gravest grade that stands."""
        return self.standing_grades[-1] if self.standing_grades else None

    @property
    def retake(self) -> Note | None:
        """Why the visit needs another photo. A physician who judged the photo anyway has settled that."""
        if self.conclusion == "unassessable":
            return self.lead.assessment.reason or Note("visit.unassessable")
        return self.lead.assessment.reason if self.finding == "retake" else None


def verdict_of(visit: Visit) -> Verdict:
    """A good photo settles the visit's retakes. Photos that disagree are `mixed`: none of them is preferred."""
    readable = visit.readable
    assessed = tuple(capture for capture in readable if capture.assessment.status == "assessed")
    reviews = [capture.review for capture in readable if capture.review]
    standing = [review for review in reviews if review.finding != "unassessable"]
    # Calling one photo unassessable says nothing of the visit's other photos.
    if not standing and all(capture.review for capture in assessed):
        standing = reviews
    standing.sort(key=lambda review: (review.finding == "tooth_marked", review.grade == "severe", review.at))
    results = [capture.assessment for capture in assessed]
    findings = {result.finding for result in results if result.finding}
    state = findings.pop() if len(findings) == 1 else "mixed" if findings else "retake" if readable else "unreadable"
    return Verdict(
        state=state,
        lead=_lead(readable or visit.captures, assessed, standing[-1] if standing else None),
        assessed=assessed,
        borderline=bool(results) and all(result.borderline for result in results),
        grades=_grades(result.grade for result in results),
        reviews=tuple(reversed(standing)),
    )


def imported_signature(visit: Visit) -> Signature | None:
    """What the visit's imported reviews amount to, if every usable photo has one."""
    verdict = verdict_of(visit)
    if not verdict.reviews or not all(capture.review for capture in verdict.assessed):
        return None
    given = [capture.review for capture in visit.readable if capture.review]
    names = dict.fromkeys(review.reviewer for review in given)
    return Signature(", ".join(names), max(review.at for review in given), imported=True)


def change_between(earlier: Verdict, later: Verdict) -> Change:
    """Compares what stands for each visit. The model's own findings count only if clear, and by one model."""
    if any(
        verdict.finding not in _FINDINGS or (verdict.borderline and not verdict.reviews) for verdict in (earlier, later)
    ):
        return "unclear"
    if not (earlier.reviews or later.reviews) and earlier.lead.model.sha256 != later.lead.model.sha256:
        return "other_model"
    grades = (earlier.standing_grades, later.standing_grades)
    return "different" if earlier.finding != later.finding or (all(grades) and grades[0] != grades[1]) else "same"


def _lead(captures: tuple[Capture, ...], assessed: tuple[Capture, ...], review: Review | None) -> Capture:
    if review:
        return next(capture for capture in captures if capture.review is review)
    if assessed:
        return min(assessed, key=lambda capture: (capture.review is not None, bool(capture.assessment.borderline)))
    # An underside was taken on purpose, so a failed top view says better what to do.
    return min(reversed(captures), key=lambda capture: _is_underside(capture.assessment.reason))


def _is_underside(reason: Note | None) -> bool:
    return reason is not None and reason.name == "underside"


def _grades(grades: Iterable[Grade | None]) -> tuple[Grade, ...]:
    return tuple(sorted({grade for grade in grades if grade and grade != "none"}))

"""What a visit's photos amount to, and how that compares with an earlier visit."""

from dataclasses import dataclass
from typing import Literal

from tonguereport.records import Capture, Finding, Grade, Review, Visit

Change = Literal["same", "different", "unclear", "other_model"]


@dataclass(frozen=True)
class Verdict:
    """`lead` is the photo that stands for the visit. `state` is the model's alone, whatever `review` says."""

    state: Finding | Literal["mixed", "retake", "unreadable"]
    lead: Capture
    assessed: tuple[Capture, ...]
    borderline: bool
    grades: tuple[Grade, ...]
    review: Review | None
    reviews_differ: bool


def verdict_of(visit: Visit) -> Verdict:
    """A good photo settles the visit's retakes. Photos that disagree are `mixed`: none of them is preferred."""
    assessed = tuple(one for one in visit.readable if one.assessment.status == "assessed")
    reviews = [one.review for one in visit.readable if one.review]
    conclusions = [one for one in reviews if one.finding != "unassessable"]
    # Calling one photo unassessable says nothing of the visit's other photos.
    standing = conclusions or (reviews if all(one.review for one in assessed) else [])
    review = max(standing, key=lambda one: one.at, default=None)
    reviews_differ = len({one.finding for one in conclusions}) > 1
    if not assessed:
        lead = (visit.readable or visit.captures)[-1]
        return Verdict("retake" if visit.readable else "unreadable", lead, (), False, (), review, reviews_differ)
    results = [one.assessment for one in assessed]
    findings = {result.finding for result in results if result.finding}
    return Verdict(
        state=findings.pop() if len(findings) == 1 else "mixed",
        lead=min(assessed, key=lambda one: (one.review is not review, one.assessment.borderline)),
        assessed=assessed,
        borderline=all(result.borderline for result in results),
        grades=tuple(sorted({result.grade for result in results if result.grade and result.grade != "none"})),
        review=review,
        reviews_differ=reviews_differ,
    )


def change_between(earlier: Verdict, later: Verdict) -> Change:
    """Only clear findings of one model are compared. Counts, grades and probabilities vary from photo to photo."""
    if any(one.borderline or one.state not in ("tooth_marked", "not_tooth_marked") for one in (earlier, later)):
        return "unclear"
    if earlier.lead.model.sha256 != later.lead.model.sha256:
        return "other_model"
    return "same" if earlier.state == later.state else "different"

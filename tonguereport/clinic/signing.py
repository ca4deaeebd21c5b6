"""A physician signs or amends a visit, or asks for another photo."""

import datetime
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import msgspec

from tonguereport.archive import changes, events, photos, reports, reviews, visits
from tonguereport.clinic import browsing
from tonguereport.clinic.browsing import VisitRow
from tonguereport.clinic.clinic import Clinic
from tonguereport.clinic.directory import parse_key
from tonguereport.clinic.hiding import Veil
from tonguereport.clinic.issuing import Issuer
from tonguereport.clinic.soundness import is_sound
from tonguereport.common.errors import InputError, NotFoundError, StaleError
from tonguereport.records import Box, Capture, Finding, Grade, Note, Observations, Review, Signature, Visit

_NOTHING_OBSERVED = Observations()


@dataclass(frozen=True)
class Decision:
    """A physician's word on one photo. Without `marks`, the model's regions stand."""

    finding: Finding | Literal["unassessable"]
    grade: Grade | None = None
    marks: tuple[Box, ...] | None = None
    note: str = ""


def sign(
    clinic: Clinic,
    key: str,
    token: str,
    by: str,
    decisions: Mapping[str, Decision],
    observations: Observations = _NOTHING_OBSERVED,
    note: str = "",
    reason: str | None = None,
) -> VisitRow:
    """Sign exactly what `token` stands for. A visit that was signed before is amended, which needs a `reason`."""
    store, now = clinic.store, datetime.datetime.now().astimezone().replace(microsecond=0)
    _, patient_id = parse_key(key)
    signature = Signature(by, now, False, _checked(observations), note.strip(), reason=(reason or "").strip() or None)
    # An amendment names the report before it, which a colleague may have signed only a moment ago.
    if (before := visits.standing(store, key).signature) and not reports.printed_id(store, before):
        Issuer(clinic).issue_now(key)
    with store.transaction():
        Veil(store, by).check(key)
        captures = photos.of_visit(store, key)
        if not captures or token != visits.token(store, key):
            raise StaleError(Note("error.visit_changed"))
        if patient_id is None:
            raise InputError(Note("error.sign_unidentified"))
        if visits.standing(store, key).signature and not signature.reason:
            raise InputError(Note("error.amend_reason"))
        needed = {capture.photo.sha256 for capture in captures if capture.assessment.finding or capture.review}
        if not decisions or not needed <= decisions.keys() <= {capture.photo.sha256 for capture in captures}:
            raise InputError(Note("error.undecided"))
        for capture in captures:
            if decision := decisions.get(str(capture.photo.sha256)):
                reviews.add(store, capture, _review(capture, decision, signature), imported=False)
        amends = visits.standing(store, key).signature is not None
        changes.sign(store, Visit(tuple(captures)), signature)
        events.log(store, by, "amended" if amends else "signed", patient_id)
    issued = Issuer(clinic).issue_now(key)
    signed = browsing.row(clinic, key, by)
    return replace(signed, notices=(*signed.notices, issued.failure)) if issued and issued.failure else signed


def ask_retake(clinic: Clinic, key: str, by: str, note: str = "") -> None:
    """The request stands until the visit's next photo or signature."""
    store, (_, patient_id) = clinic.store, parse_key(key)
    with store.transaction():
        if not (captures := photos.of_visit(store, key)):
            raise NotFoundError(Note("error.no_visit"))
        request = Note("visit.retake_asked", {"by": by, "note": note.strip()})
        visits.set_standing(store, key, replace(visits.standing(store, key), retake=request))
        visits.mark_outdated(store, key)
        events.log(store, by, "asked_retake", patient_id, None if patient_id else captures[0].photo.sha256)


def _review(capture: Capture, decision: Decision, signature: Signature) -> Review:
    grade = "none" if decision.finding == "not_tooth_marked" and decision.grade is None else decision.grade
    marks = None if decision.marks is None else tuple((x, y, width, height) for x, y, width, height in decision.marks)
    regions = enumerate(capture.assessment.regions, 1)
    struck = tuple(number for number, region in regions if marks is not None and region.box not in marks)
    who = secrets.token_hex(8), signature.physician, signature.at
    review = Review(*who, decision.finding, grade, capture.model.sha256, struck, decision.note.strip(), marks)
    if not is_sound(review, capture):
        raise InputError(Note("error.unsound_decision", {"file": capture.photo.file}))
    return review


def _checked(observations: Observations) -> Observations:
    try:
        return msgspec.convert(msgspec.to_builtins(observations), Observations)
    except msgspec.ValidationError as error:
        raise InputError(Note("error.unknown_term")) from error

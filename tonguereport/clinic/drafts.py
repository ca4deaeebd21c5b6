"""A physician's work on a visit until it is signed. No save is ever dropped, and none is merged with another."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import msgspec

from tonguereport.archive import drafts as stored
from tonguereport.archive import photos
from tonguereport.archive.accounts import Account
from tonguereport.clinic import browsing, signing
from tonguereport.clinic.browsing import VisitRow
from tonguereport.clinic.clinic import Clinic
from tonguereport.clinic.directory import parse_key
from tonguereport.clinic.signing import Decision
from tonguereport.common.errors import InputError, NotFoundError, StaleError, TongueReportError
from tonguereport.common.people import differ
from tonguereport.records import Capture, Note, Observations, Patient


class ContradictionError(InputError):
    """A conclusion does not go with its marks, and the physician has not yet said that it is meant."""


@dataclass(frozen=True)
class Draft:
    """`token` is that of the visit as the physician saw it. `revision` counts the saves that led here."""

    token: str
    #: Who the visit's patient then was. A corrected roster can give the same id to another person.
    patient: Patient | None = None
    decisions: dict[str, Decision] = field(default_factory=dict)
    observations: Observations = field(default_factory=Observations)
    note: str = ""
    reason: str = ""
    revision: int = 0
    #: What the same physician had saved from other windows, unknown to this one.
    displaced: tuple[Draft, ...] = ()


def proposal(capture: Capture) -> Decision:
    """What the model says of a photo, as the decision of a physician who agrees."""
    result = capture.assessment
    marks = tuple(region.box for region in result.regions)
    return Decision(result.finding or "unassessable", result.grade, marks)


def standing(row: VisitRow) -> Draft:
    """The visit as it is now: as it was signed, and for photos that nobody has reviewed, as the model has it."""
    decisions = {
        str(capture.photo.sha256): Decision(review.finding, review.grade, capture.marks, review.note)
        if (review := capture.review)
        else proposal(capture)
        for capture in (row.visit.readable if row.visit else ())
    }
    person = row.patient and Patient(row.patient.id, row.patient.name, row.patient.sex, row.patient.birth_date)
    if signature := row.signature:
        return Draft(row.token, person, decisions, signature.observations, signature.note)
    return Draft(row.token, person, decisions)


def is_about_another(draft: Draft, row: VisitRow) -> bool:
    return bool(draft.patient and row.patient and differ(draft.patient, row.patient))


def resumed(row: VisitRow, draft: Draft | None) -> Draft:
    """What to put before the physician: the draft, on the photos that the visit has now."""
    now = standing(row)
    if not draft:
        return now
    decisions = {photo: draft.decisions.get(photo, decision) for photo, decision in now.decisions.items()}
    if is_about_another(draft, row) or draft.decisions.keys().isdisjoint(decisions):
        # What was written of another person, or another tongue, is shown but not carried over.
        return replace(now, decisions=decisions, revision=draft.revision)
    return replace(draft, token=row.token, patient=now.patient, decisions=decisions)


def find(clinic: Clinic, account: Account, key: str) -> Draft | None:
    body = stored.find(clinic.store, account.login, key)
    return msgspec.json.decode(body, type=Draft) if body else None


def drafted(clinic: Clinic, account: Account) -> set[str]:
    """The keys of the visits on which the account has a draft."""
    return stored.visits_of(clinic.store, account.login)


def save(clinic: Clinic, account: Account, key: str, draft: Draft) -> Draft:
    _, patient_id = parse_key(key)
    with clinic.store.transaction(quiet=True):
        if any(photos.is_barred(clinic.store, photo) for photo in draft.decisions) or patient_id is None:
            raise NotFoundError(Note("error.no_visit"))  # A page that was left open must not undo an erasure.
        kept = find(clinic, account, key)
        displaced = kept.displaced if kept else ()
        if kept and _overtaken(draft, kept):
            displaced += (replace(kept, displaced=()),)
        saved = replace(draft, revision=(kept.revision if kept else 0) + 1, displaced=displaced)
        stored.save(
            clinic.store, account.login, key, next(iter(draft.decisions), None), msgspec.json.encode(saved).decode()
        )
    return saved


def discard(clinic: Clinic, account: Account, key: str) -> None:
    with clinic.store.transaction(quiet=True):
        stored.remove(clinic.store, account.login, key)


def contradictions(draft: Draft) -> list[Note]:
    decisions = draft.decisions.values()
    queries = [
        Note("query.no_marks" if decision.finding == "tooth_marked" else "query.marks", {"number": number})
        for number, decision in enumerate(decisions, 1)
        if (decision.finding == "tooth_marked") != bool(decision.marks)
    ]
    # It is easy to conclude on one photo, and overlook that another still has the model's finding.
    mixed = {"tooth_marked", "not_tooth_marked"} <= {decision.finding for decision in decisions}
    return [*queries, Note("query.mixed")] if mixed else queries


def sign(clinic: Clinic, account: Account, key: str, draft: Draft, insist: bool = False) -> VisitRow:
    """Sign the draft under the account's own name. If that is refused, the draft is kept."""
    if account.role != "physician":
        raise InputError(Note("error.only_physicians_sign"))
    try:
        if (kept := find(clinic, account, key)) and _overtaken(draft, kept):
            raise StaleError(Note("error.other_window"))
        if (queries := contradictions(draft)) and not insist:
            raise ContradictionError(queries[0])
        decisions = {
            photo: decision if decision.finding == "tooth_marked" else replace(decision, marks=())
            for photo, decision in draft.decisions.items()
        }
        row = signing.sign(
            clinic, key, draft.token, account.name, decisions, draft.observations, draft.note, draft.reason or None
        )
    except TongueReportError:
        save(clinic, account, key, draft)
        raise
    discard(clinic, account, key)
    return row


def awaits_signature(row: VisitRow) -> bool:
    assessed = row.patient and row.verdict and row.verdict.assessed and not {"retake", "conflict"} & set(row.needs)
    return bool(assessed) and (row.state == "preliminary" or "amendment" in row.needs)


def next_to_sign(clinic: Clinic, by: str, key: str, physician: str | None) -> str | None:
    """The visit that follows `key` on its day's worklist and awaits a signature, going round to the top."""
    rows = browsing.worklist(clinic, browsing.row(clinic, key, by).date, by)
    at = next((index for index, row in enumerate(rows) if row.key == key), 0)
    waiting = (row for row in rows[at:] + rows[:at] if row.key != key and awaits_signature(row))
    return next((row.key for row in waiting if concerns(row, physician)), None)


def concerns(row: VisitRow, physician: str | None) -> bool:
    """An unidentified photo may be anyone's patient, so it stays on each physician's list."""
    return not physician or not row.patient or row.patient.physician == physician


def _overtaken(draft: Draft, kept: Draft) -> bool:
    """Whether `kept` holds work that the window which sent `draft` has never seen."""
    return kept.revision != draft.revision and replace(kept, revision=draft.revision, displaced=()) != draft

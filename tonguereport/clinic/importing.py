"""Recording a file of decisions, by which a program gives reviews and assignments. docs/archive.md has its format."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from tonguereport.archive import changes, events, photos, reviews
from tonguereport.archive.store import Store
from tonguereport.clinic.clinic import Clinic
from tonguereport.clinic.filing import decide
from tonguereport.clinic.issuing import catch_up
from tonguereport.clinic.reconciling import namesake_conflict, refiling_notice
from tonguereport.clinic.soundness import is_sound
from tonguereport.common.errors import InputError
from tonguereport.common.files import printable
from tonguereport.common.messages import Translator
from tonguereport.records import Capture, Filing, Note, Patient, Review

_MAX_MEGABYTES, _MAX_DEPTH = 20, 20
_TEXT = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


@dataclass(frozen=True)
class _ReviewEntry:
    """`patient_id` and `replaces` are what the program saw, so that changes since then can be noticed."""

    photo: str
    patient_id: str | None
    replaces: str | None
    review: Review
    reason: str | None = None


@dataclass(frozen=True)
class _AssignmentEntry:
    id: str
    photo: str
    patient_id: str | None
    patient: Patient
    by: str


@dataclass(frozen=True)
class _Decisions:
    tonguereport_decisions: Literal[1]
    reviews: tuple[_ReviewEntry, ...] = ()
    assignments: tuple[_AssignmentEntry, ...] = ()


def import_decisions(clinic: Clinic, path: Path, by: str) -> list[Note]:
    """Record the file's decisions, name those that cannot stand, and reissue the reports that they change."""
    decisions, digest = _read(path)
    store, name = clinic.store, printable(path.name)
    known, notices, recorded = events.was_imported(store, digest), [], 0
    # A visit's decisions are one transaction with its signature, so that a killed import can be repeated.
    for entries in _by_visit(store, decisions):
        with store.transaction():
            outcomes = [_record(clinic, entry, by) for entry in entries]
            reasons = [entry.reason for entry in entries if isinstance(entry, _ReviewEntry) and entry.reason]
            reason = "; ".join(dict.fromkeys(reasons)) or Translator(clinic.options.lang)("visit.imported_change")
            changed = (
                photos.capture(store, entry.photo) for entry, (done, _) in zip(entries, outcomes, strict=True) if done
            )
            for key in dict.fromkeys(capture.visit_key for capture in changed if capture):
                changes.sign_if_reviewed(store, key, reason)
        recorded += sum(done for done, _ in outcomes)
        notices += [note for _, notes in outcomes for note in notes]
    if known and not recorded:
        return [Note("notice.decisions_known", {"file": name}), *catch_up(clinic)]
    events.add_import(store, digest, printable(str(path.parent)))
    return [Note("notice.decisions", {"count": recorded, "file": name}), *notices, *catch_up(clinic)]


def left_in_inbox(clinic: Clinic, inbox: Path) -> list[Note]:
    """The first release took decisions from this folder. Those that it never got to must not be forgotten."""
    waiting = []
    for path in sorted(inbox.glob("[!.]*.json")) if clinic.has_archive else ():
        with suppress(InputError):
            if not events.was_imported(clinic.store, _read(path)[1]):
                waiting.append(Note("notice.inbox_waits", {"file": printable(str(path))}))
    return waiting


def _read(path: Path) -> tuple[_Decisions, str]:
    values: dict[str, str | int] = {"file": str(path), "megabytes": _MAX_MEGABYTES, "depth": _MAX_DEPTH}
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_MEGABYTES * 10**6 + 1)
        if len(content) > _MAX_MEGABYTES * 10**6:
            raise InputError(Note("error.decisions_too_large", values))
        # Windows PowerShell writes UTF-16.
        text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig").encode()
        if _is_too_deep(text):
            raise InputError(Note("error.decisions_too_deep", values))
        return msgspec.json.decode(text, type=_Decisions), hashlib.sha256(content).hexdigest()
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise InputError(Note("error.decisions_unreadable", {**values, "cause": str(error)})) from error


def _is_too_deep(text: bytes) -> bool:
    """Each round takes out the innermost brackets, so what is still open in a row of that many is too deep."""
    brackets = _TEXT.sub(b"", text).translate(bytes.maketrans(b"{}", b"[]"), bytes(set(range(256)) - set(b"[]{}")))
    for _ in range(_MAX_DEPTH):
        brackets = brackets.replace(b"[]", b"")
    return b"[]" in brackets or b"[" * _MAX_DEPTH in brackets


def _by_visit(store: Store, decisions: _Decisions) -> list[list[_ReviewEntry | _AssignmentEntry]]:
    """Grouped by the visit in which each photo ends up, with the reviews first, as they were made before the move."""
    owners = {entry.photo: entry.patient.id for entry in decisions.assignments}
    groups: dict[object, list[_ReviewEntry | _AssignmentEntry]] = {}
    entries: tuple[_ReviewEntry | _AssignmentEntry, ...] = (*decisions.reviews, *decisions.assignments)
    for entry in entries:
        capture = photos.capture(store, entry.photo)
        visit = (capture.filing.date, owners.get(entry.photo) or capture.patient_id or entry.photo) if capture else None
        groups.setdefault(visit, []).append(entry)
    return list(groups.values())


def _record(clinic: Clinic, entry: _ReviewEntry | _AssignmentEntry, by: str) -> tuple[bool, list[Note]]:
    """Whether the decision is recorded now, and what there is to say of it. Saving twice puts one in two files."""
    store = clinic.store
    if (capture := photos.capture(store, entry.photo)) is None:
        return False, [Note("decision.unknown_photo", {"file": entry.photo[:12]})]
    if isinstance(entry, _ReviewEntry):
        if any(review.id == entry.review.id for _, review in reviews.of_photo(store, entry.photo)):
            return False, []
        if not (objection := _against_review(store, capture, entry)):
            changes.add_imported_review(store, capture, entry.review)
            events.log(store, by, "imported", capture.patient_id, entry.photo)
            return True, []
    else:
        if events.has_assignment(store, entry.photo, entry.id):
            return False, []
        if not (objection := _against_assignment(store, capture, entry)):
            filing = Filing(capture.filing.date, capture.filing.date_source, entry.patient, "assignment")
            events.add_assignment(store, entry.photo, entry.patient.id, entry.id, entry.by)
            decide(clinic, capture, filing, by, sign=False)
            return True, refiling_notice(capture, filing)
    return False, [Note(f"decision.{objection}", {"file": capture.photo.file})]


def _against_assignment(store: Store, capture: Capture, entry: _AssignmentEntry) -> str | None:
    if not entry.patient.id.strip() or not entry.by.strip():
        return "incomplete"
    if capture.patient_id not in (None, entry.patient_id, entry.patient.id):
        return "other_patient"
    return "other_person" if namesake_conflict(store, entry.patient, {entry.photo}) else None


def _against_review(store: Store, capture: Capture, entry: _ReviewEntry) -> str | None:
    review, standing = entry.review, capture.review
    if review.model != capture.model.sha256 or entry.patient_id not in (None, capture.patient_id):
        return "result_changed"
    if not is_sound(review, capture):
        return "incomplete"
    if standing is None or standing.id == entry.replaces:
        return None
    own_earlier = standing.reviewer == review.reviewer and standing.at < review.at
    return None if own_earlier and reviews.is_imported(store, entry.photo) else "other_review"

"""Taking in the files that the worklist saves: physicians' reviews and assistants' assignments."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import msgspec

from tonguereport.archive.catalogue import Catalogue
from tonguereport.archive.refiling import namesake_conflict, refiling_notice
from tonguereport.common.errors import InputError
from tonguereport.common.files import printable
from tonguereport.records import Capture, Note, Patient, Review

_MAX_MEGABYTES = 20


@dataclass(frozen=True)
class _ReviewEntry:
    """`patient_id` and `replaces` are what the page showed, so that changes since then can be noticed."""

    photo: str
    patient_id: str | None
    replaces: str | None
    review: Review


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


def take_in_folder(catalogue: Catalogue, inbox: Path) -> list[Note]:
    notices = []
    for path in sorted(inbox.glob("[!.]*.json")):
        try:
            notices += take_in(catalogue, path) or []
        except InputError as error:
            notices.append(Note("decision.unreadable", {"cause": printable(str(error))}))
    return notices


def take_in(catalogue: Catalogue, path: Path) -> list[Note] | None:
    """Record the file's decisions, and name those that cannot stand. None means that it was taken in before."""
    try:
        if path.stat().st_size > _MAX_MEGABYTES * 10**6:
            raise InputError(f"{path} is larger than the {_MAX_MEGABYTES} MB that a file of decisions may have.")
        content = path.read_bytes()
        if catalogue.store.latest("inbox", digest := hashlib.sha256(content).hexdigest()):
            return None
        decisions = msgspec.json.decode(content.decode("utf-8-sig"), type=_Decisions)
    except (OSError, UnicodeDecodeError, msgspec.DecodeError) as error:
        raise InputError(f"{path} is not a file of decisions saved from the worklist ({error}).") from error
    notices, recorded = [], 0
    entries: tuple[_ReviewEntry | _AssignmentEntry, ...] = (*decisions.reviews, *decisions.assignments)
    with catalogue.store.transaction():
        for entry in entries:
            capture = catalogue.capture(entry.photo)
            if capture is None:
                notices.append(Note("decision.unknown_photo", {"file": entry.photo[:12]}))
            elif _is_recorded(catalogue, entry):
                continue
            elif objection := _objection(catalogue, capture, entry):
                notices.append(Note(f"decision.{objection}", {"file": capture.photo.file}))
            else:
                notices += _record(catalogue, capture, entry)
                recorded += 1
        catalogue.store.add("inbox", {"name": printable(path.name), "folder": printable(str(path.parent))}, digest)
    return [Note("notice.decisions", {"count": recorded, "file": printable(path.name)}), *notices]


def _is_recorded(catalogue: Catalogue, entry: _ReviewEntry | _AssignmentEntry) -> bool:
    """Saving twice puts the same decision in two files."""
    kind, decision = ("review", entry.review.id) if isinstance(entry, _ReviewEntry) else ("assignment", entry.id)
    return any(
        catalogue.store.select("photo = ? AND kind = ? AND json_extract(body, '$.id') = ?", entry.photo, kind, decision)
    )


def _objection(catalogue: Catalogue, capture: Capture, entry: _ReviewEntry | _AssignmentEntry) -> str | None:
    if isinstance(entry, _AssignmentEntry):
        if not entry.patient.id.strip() or not entry.by.strip():
            return "incomplete"
        if capture.patient_id not in (None, entry.patient_id, entry.patient.id):
            return "other_patient"
        return "other_person" if namesake_conflict(catalogue, entry.patient, {entry.photo}) else None
    review, standing = entry.review, capture.review
    if review.model != capture.model.sha256 or entry.patient_id not in (None, capture.patient_id):
        return "result_changed"
    grades = (None, "light", "severe") if review.finding == "tooth_marked" else (None, "none")
    regions = set(range(1, len(capture.assessment.regions) + 1))
    if (
        not review.reviewer.strip()
        or not review.at.tzinfo
        or review.grade not in grades
        or set(review.struck) - regions
    ):
        return "incomplete"
    if (
        standing
        and standing.id != entry.replaces
        and not (standing.reviewer == review.reviewer and standing.at < review.at)
    ):
        return "other_review"
    return None


def _record(catalogue: Catalogue, capture: Capture, entry: _ReviewEntry | _AssignmentEntry) -> list[Note]:
    if isinstance(entry, _ReviewEntry):
        catalogue.store.add("review", entry.review, entry.photo, capture.patient_id, capture.filing.date)
        catalogue.mark_outdated(entry.photo)
        return []
    filing = replace(capture.filing, patient=entry.patient, matched_by="assignment", conflict=None)
    catalogue.store.add("assignment", {"id": entry.id, "by": entry.by}, entry.photo, entry.patient.id, filing.date)
    catalogue.refile(capture, filing)
    return refiling_notice(capture, filing)

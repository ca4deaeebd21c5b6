"""Archived photos as the JSON objects that `list`, `show` and `export` give."""

import datetime
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import msgspec

from tonguereport.archive import photos, reports, reviews, visits
from tonguereport.archive.reports import Issued
from tonguereport.archive.store import Store
from tonguereport.clinic.clinic import Clinic
from tonguereport.common.entries import entry, model_entry
from tonguereport.common.errors import InputError, NotFoundError
from tonguereport.common.messages import english
from tonguereport.records import Capture, Note, Patient

_SHORTEST_HASH = 6


def select(
    clinic: Clinic,
    patient_id: str | None = None,
    first: datetime.date | None = None,
    last: datetime.date | None = None,
    finding: str | None = None,
    reviewed: bool | None = None,
) -> Iterator[Capture]:
    for capture in photos.captures(clinic.store, patient_id, first, last):
        if finding in (None, capture.finding) and reviewed in (None, capture.review is not None):
            yield capture


def summary(capture: Capture) -> dict[str, Any]:
    return entry(capture, english) | {"model": model_entry(capture.model), "reviewed": capture.review is not None}


def full_record(clinic: Clinic, capture: Capture, for_patient: bool = False) -> dict[str, Any]:
    """A photo with all its versions, reviews and reports. `for_patient` leaves out what speaks of another person."""
    store, photo, patient = clinic.store, str(capture.photo.sha256), capture.filing.patient
    versions, previous = [], None
    for number, recorded, version in photos.versions(store, photo):
        if not for_patient or (_still_true(version.filing.patient, patient) and not version.filing.conflict):
            versions.append({"record": number, "previous": previous, "recorded": recorded, **summary(version)})
        previous = number
    given = [
        msgspec.to_builtins(review)
        for about, review in reviews.of_photo(store, photo)
        if not for_patient or about is None or reviews.is_about(about, patient)
    ]
    issued = own_reports(store, capture) if for_patient else reports.of_photo(store, photo)
    record = summary(capture) | {
        "to_amend": visits.standing(store, capture.visit_key).to_amend is not None,
        "versions": versions,
        "reviews": given,
        "reports": [_report(store, report) for report in issued],
    }
    return record | {"conflict": None, "suggestions": ()} if for_patient else record


def own_reports(store: Store, capture: Capture) -> list[Issued]:
    """The photo's reports that may go to its patient: not the withdrawn, nor drafts with details since corrected."""
    return [
        report
        for report in reports.of_photo(store, capture.photo.sha256)
        if report.state != "withdrawn" and (report.signature or _still_true(report.patient, capture.filing.patient))
    ]


def by_photo_hash(clinic: Clinic, start: str) -> list[Capture]:
    """The photo whose hash starts so, if there is one."""
    found = photos.starting_with(clinic.store, start.lower()) if len(start) >= _SHORTEST_HASH else []
    if len(found) > 1:
        raise InputError(Note("error.ambiguous_hash", {"count": len(found), "photo": start}))
    return [capture for photo in found if (capture := photos.capture(clinic.store, photo))]


def look_up(clinic: Clinic, wanted: str) -> list[Capture]:
    """The photos of a patient id, a photo hash or a report id, as a report prints them."""
    store = clinic.store
    if found := photos.of_patient(store, wanted) or by_photo_hash(clinic, wanted):
        return found
    if (report := reports.by_id(store, wanted)) is None:
        raise NotFoundError(Note("error.nothing_named", {"name": wanted}))
    return [capture for photo in reports.photos_in(store, report.number) if (capture := photos.capture(store, photo))]


def _still_true(said: Patient | None, now: Patient | None) -> bool:
    if said is None or now is None:
        return said is now
    current = asdict(now)
    return all(
        value in (None, current[name]) or (name == "notes" and value in (now.notes or ""))
        for name, value in asdict(said).items()
    )


def _report(store: Store, report: Issued) -> dict[str, Any]:
    return {
        "id": report.id,
        "issued": report.issued.isoformat(),
        "patient_id": report.patient.id if report.patient else None,
        "state": report.state,
        "withdrawn": report.state == "withdrawn",
        "superseded": report.superseded,
        "signature": msgspec.to_builtins(visits.signature(store, report.signature)) if report.signature else None,
        "files": {kind: store.shelf(name).relative_to(store.folder).as_posix() for kind, name in report.files.items()},
    }

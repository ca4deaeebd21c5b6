"""Archived photos as the JSON objects that `list`, `show` and `export` give."""

from typing import Any

import msgspec

from tonguereport.archive.catalogue import Catalogue
from tonguereport.common.entries import entry, model_entry
from tonguereport.common.errors import InputError
from tonguereport.common.messages import english
from tonguereport.records import Capture

_SHORTEST_HASH = 6


def summary(capture: Capture) -> dict[str, Any]:
    return entry(capture, english) | {"model": model_entry(capture.model), "reviewed": capture.review is not None}


def conclusion(capture: Capture) -> str:
    """The physician's finding where there is one, and otherwise the model's."""
    return capture.review.finding if capture.review else capture.assessment.finding or capture.assessment.status


def full_record(catalogue: Catalogue, capture: Capture, for_patient: bool = False) -> dict[str, Any]:
    """A photo with all its versions, reviews and reports. `for_patient` leaves out what names another patient."""
    store, photo = catalogue.store, str(capture.photo.sha256)
    versions = [
        {"record": record.id, "previous": record.previous, "recorded": record.recorded, **summary(version)}
        for record, version in catalogue.versions(photo)
        if not for_patient or (version.patient_id == capture.patient_id and not version.filing.conflict)
    ]
    reviews = [
        msgspec.json.decode(record.body)
        for record in store.select("photo = ? AND kind = 'review' ORDER BY id", photo)
        if not for_patient or record.patient in (None, capture.patient_id)
    ]
    reports = [
        {
            "id": report.id,
            "issued": record.recorded,
            "patient_id": report.patient_id,
            "withdrawn": withdrawn,
            "files": {
                kind: store.shelf(name).relative_to(store.folder).as_posix() for kind, name in report.files.items()
            },
        }
        for record, report in catalogue.issued(photo)
        if not ((withdrawn := catalogue.is_withdrawn(report)) and for_patient)
    ]
    return summary(capture) | {"versions": versions, "reviews": reviews, "reports": reports}


def by_photo_hash(catalogue: Catalogue, start: str) -> list[Capture]:
    """The photo whose hash starts so, if there is one."""
    start = start.lower()
    records = catalogue.store.select("photo BETWEEN ? AND ? AND +kind = 'capture'", start, f"{start}~")
    photos = {record.photo for record in records} if len(start) >= _SHORTEST_HASH else set()
    if len(photos) > 1:
        raise InputError(f"{len(photos)} photos have a hash that starts with {start}. Give more of it.")
    return list(filter(None, map(catalogue.capture, photos)))


def look_up(catalogue: Catalogue, wanted: str) -> list[Capture]:
    """The photos of a patient id, a photo hash or a report id, as a report prints them."""
    if found := list(catalogue.captures(wanted)) or by_photo_hash(catalogue, wanted):
        return found
    record = next(catalogue.store.select("kind = 'report' AND json_extract(body, '$.id') = ?", wanted), None)
    if record is None:
        raise InputError(f"The archive has no patient, photo or report {wanted!r}.")
    return list(filter(None, map(catalogue.capture, msgspec.json.decode(record.body)["photos"])))

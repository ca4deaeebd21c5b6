"""Looking after the archive: checking it, backing it up, erasing from it, and its log."""

import datetime
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from tonguereport.archive import erasure, events, patients, photos, reports, upkeep
from tonguereport.archive.erasure import Erasure
from tonguereport.archive.events import Event
from tonguereport.archive.opening import FORMAT
from tonguereport.clinic.clinic import Clinic
from tonguereport.clinic.listing import by_photo_hash
from tonguereport.common.errors import ArchiveError, NotFoundError, StaleError
from tonguereport.records import Capture, Note


def verify(clinic: Clinic) -> tuple[list[Note], int]:
    """Each kind of damage that was found, and the number of records."""
    return list(upkeep.find_damage(clinic.store)), upkeep.count_records(clinic.store)


def back_up(clinic: Clinic, target: Path, by: str) -> int:
    """Returns the number of files. The backup is logged only if the archive can be written as it is."""
    files = upkeep.back_up(clinic.store, target)
    if clinic.store.format == FORMAT:
        with suppress(ArchiveError):
            events.log(clinic.store, by, "backed_up")
    return files


def last_backup(clinic: Clinic) -> datetime.datetime | None:
    return events.last_backup(clinic.store)


def last_options(clinic: Clinic) -> dict[str, str]:
    """The folder, language and format of the latest report, as options of a run."""
    return reports.last_options(clinic.store)


def to_erase(clinic: Clinic, patient_id: str | None = None, photo: str | None = None) -> list[Capture]:
    """The photos that erasing would remove. A patient whose photos were all refiled has none, but still has records."""
    store = clinic.store
    if patient_id is None:
        if found := by_photo_hash(clinic, photo or ""):
            return found
        raise NotFoundError(Note("error.no_photo", {"photo": photo or ""}))
    ids = [patient_id, *patients.former_ids(store, patient_id)]
    if not any(patients.is_known(store, known) for known in ids):
        raise NotFoundError(Note("error.no_patient", {"id": patient_id}))
    return [capture for known in ids for capture in photos.of_patient(store, known)]


def erase(
    clinic: Clinic,
    by: str,
    patient_id: str | None = None,
    photo: str | None = None,
    seen: Collection[Capture] | None = None,
) -> Erasure:
    """Remove a patient or one photo for good. `seen` has the photos that the person agreed to."""
    store = clinic.store
    with store.transaction():
        captures = to_erase(clinic, patient_id, photo)
        if seen is not None and {capture.photo.sha256 for capture in seen} != {
            capture.photo.sha256 for capture in captures
        }:
            raise StaleError(Note("error.erasure_changed"))
        done = erasure.erase(store, patient_id, captures, by)
    erasure.sweep(store)
    return done


def log(
    clinic: Clinic, by: str, action: str, patient_id: str | None = None, photo: str | None = None, detail: str = ""
) -> None:
    events.log(clinic.store, by, action, patient_id, photo, detail)


def audit_log(
    clinic: Clinic, patient_id: str | None = None, before: int | None = None, limit: int = 200
) -> list[Event]:
    """The latest events first. `before` is an event's id, for the next page."""
    return events.latest(clinic.store, patient_id, before, limit)

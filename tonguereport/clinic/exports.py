"""Copies out of the archive: reports as they were issued, with their photos and records."""

import datetime
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

import msgspec

from tonguereport.archive import events
from tonguereport.clinic import listing
from tonguereport.clinic.clinic import Clinic
from tonguereport.clinic.hiding import Veil
from tonguereport.common.errors import NotFoundError, OutputError
from tonguereport.common.files import OWN_FOLDER_MARK, is_empty, printable, require_writable, write_whole
from tonguereport.records import Note


def export_reports(
    clinic: Clinic,
    target: Path,
    by: str,
    patient_id: str | None = None,
    first: datetime.date | None = None,
    last: datetime.date | None = None,
) -> tuple[int, int]:
    """Write each visit's photos and reports. Returns the numbers of reports and of photos."""
    store, captures = clinic.store, list(listing.select(clinic, patient_id, first, last))
    if not captures:
        raise NotFoundError(Note("error.nothing_fits"))
    veil = Veil(store, by)
    for capture in captures:
        veil.check(capture.visit_key)
    begin(clinic, target, by, {capture.patient_id for capture in captures})
    write_whole(target / OWN_FOLDER_MARK, b"")
    records, exported = [], set()
    for capture in captures:
        photo, day = str(capture.photo.sha256), target / str(capture.filing.date)
        suffix = re.sub(r"[^.a-z0-9]", "", PurePosixPath(capture.photo.file).suffix.lower())[:6]
        write_whole(day / "photos" / f"{photo[:12]}{suffix}", store.get(photo))
        for report in listing.own_reports(store, capture):
            exported.add(report.id)
            for kind, name in report.files.items():
                write_whole(day / f"{report.stem}_{report.id}.{kind}", store.get(name))
        records.append(listing.full_record(clinic, capture, for_patient=True))
    write_whole(target / "records.json", msgspec.json.format(msgspec.json.encode(records)))
    return len(exported), len(captures)


def begin(clinic: Clinic, target: Path, by: str, patient_ids: Iterable[str | None]) -> None:
    """Check the folder, and record whose data goes there, so that a later erasure can name it."""
    # Files of an earlier export would stay among the new ones, withdrawn reports included.
    if target.resolve().is_relative_to(clinic.store.folder.resolve()) or not is_empty(target):
        raise OutputError(Note("error.export_folder", {"folder": str(target)}))
    require_writable(target)
    events.add_export(clinic.store, by, patient_ids, printable(str(target.resolve())))

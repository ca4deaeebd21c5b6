"""Copies out of the archive: reports as issued, and reviewed photos as a data set."""

import hmac
import io
import re
import secrets
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import msgspec
from PIL import Image

from tonguereport.archive.catalogue import Catalogue
from tonguereport.archive.listing import full_record
from tonguereport.archive.store import Store
from tonguereport.common.errors import InputError, OutputError
from tonguereport.common.files import OWN_FOLDER_MARK, printable, require_writable, write_whole
from tonguereport.intake.photos import decode_photo
from tonguereport.records import Capture
from tonguereport.report.spreadsheet import to_csv


def export_reports(catalogue: Catalogue, captures: Sequence[Capture], target: Path) -> int:
    """Write each visit's photos, and every report of it that was not withdrawn. Returns the number of reports."""
    if not captures:
        raise InputError("No archived photo fits.")
    store, reports = catalogue.store, set()
    _begin(store, target, {one.patient_id for one in captures})
    write_whole(target / OWN_FOLDER_MARK, b"")
    records = []
    for capture in captures:
        photo, day = str(capture.photo.sha256), str(capture.filing.date)
        suffix = re.sub(r"[^.a-z0-9]", "", PurePosixPath(capture.photo.file).suffix.lower())[:6]
        write_whole(target / day / "photos" / f"{photo[:12]}{suffix}", store.get(photo))
        for _, report in catalogue.issued(photo):
            if not catalogue.is_withdrawn(report):
                reports.add(report.id)
                for kind, name in report.files.items():
                    write_whole(target / day / f"{report.stem}_{report.id}.{kind}", store.get(name))
        records.append(full_record(catalogue, capture, for_patient=True))
    write_whole(target / "records.json", msgspec.json.format(msgspec.json.encode(records)))
    return len(reports)


def export_labels(catalogue: Catalogue, target: Path) -> int:
    """Write the photos that a physician gave a finding, with labels.csv. Returns their number."""
    store = catalogue.store
    labelled = [
        (one, one.review) for one in catalogue.captures() if one.review and one.review.finding != "unassessable"
    ]
    if not labelled:
        raise InputError("No photo in the archive has a physician's finding yet.")
    _begin(store, target, {one.patient_id for one, _ in labelled})
    salt, rows = _salt(store), []
    for capture, review in labelled:
        photo, content = str(capture.photo.sha256), io.BytesIO()
        # Only the pixels are carried over.
        Image.fromarray(decode_photo(store.get(photo)).pixels).save(content, "JPEG", quality=97, subsampling=0)
        row = {
            "image": f"images/{_pseudonym(salt, photo)}.jpg",
            "label": int(review.finding == "tooth_marked"),
            "grade": review.grade,
            "grade_source": "manual",
            "patient_id": _pseudonym(salt, capture.patient_id or photo),
        }
        write_whole(target / str(row["image"]), content.getvalue())
        rows.append(row)
    # The archive's order would give away the order of visits.
    write_whole(target / "labels.csv", to_csv(list(rows[0]), sorted(rows, key=lambda row: str(row["image"]))))
    return len(rows)


def _begin(store: Store, target: Path, patients: set[str | None]) -> None:
    """Check the folder, and record whose data goes there, so that a later erasure can name it."""
    # Files of an earlier export would stay among the new ones, withdrawn reports included.
    if target.resolve().is_relative_to(store.folder.resolve()) or (target.is_dir() and any(target.iterdir())):
        raise OutputError(f"An export needs a new or empty folder outside the archive, and {target} is not one.")
    require_writable(target)
    with store.transaction():
        for patient_id in patients:
            store.add("copy", {"folder": printable(str(target.resolve()))}, patient=patient_id)


def _salt(store: Store) -> bytes:
    """A secret of this archive, so that pseudonyms stay the same between exports and cannot be guessed from ids."""
    if record := next(store.select("kind = 'salt'"), None):
        return record.body.encode()
    with store.transaction():
        store.add("salt", secrets.token_hex(16))
    return _salt(store)


def _pseudonym(salt: bytes, name: str) -> str:
    return f"p{hmac.digest(salt, name.encode(), 'sha256').hex()[:14]}"

"""The physicians' findings and marks as a data set, with nothing in it that tells whose a tongue is."""

import hmac
from functools import partial
from pathlib import Path

from tonguereport.archive import photos, reviews
from tonguereport.archive.secrets import secret
from tonguereport.clinic import exports
from tonguereport.clinic.clinic import Clinic
from tonguereport.clinic.mouths import mouth_of
from tonguereport.common.batches import mapped_ahead, usable_cores
from tonguereport.common.errors import NotFoundError
from tonguereport.common.files import write_whole
from tonguereport.exchange.coco_writing import LabelledPicture, to_coco
from tonguereport.records import Box, Capture, Note
from tonguereport.report.spreadsheet import to_csv

_COLUMNS = ("image", "label", "grade", "grade_source", "marks", "patient_id")
_MOST_THREADS = 4


def export_labels(clinic: Clinic, target: Path, by: str) -> int:
    """Write the mouths that a physician gave a finding, with labels.csv and annotations.json. Returns their number."""
    # Where no tongue was found there is no mouth to cut out, and the whole photo may show a face.
    labelled = [
        capture
        for capture in photos.captures(clinic.store)
        if capture.review and capture.finding != "unassessable" and capture.assessment.tongue
    ]
    if not labelled:
        raise NotFoundError(Note("error.no_labels"))
    exports.begin(clinic, target, by, {capture.patient_id for capture in labelled})
    export = partial(_export, clinic, secret(clinic.store, "pseudonyms"), target)
    written = mapped_ahead(export, labelled, min(usable_cores(), _MOST_THREADS))
    # The archive's order would give away the order of visits.
    pictures = sorted(written, key=lambda picture: picture.file)
    write_whole(
        target / "labels.csv", to_csv(_COLUMNS, ({"image": picture.file, **picture.labels} for picture in pictures))
    )
    write_whole(target / "annotations.json", to_coco(pictures))
    return len(pictures)


def _export(clinic: Clinic, salt: bytes, target: Path, capture: Capture) -> LabelledPicture:
    assert capture.review
    photo, marked = str(capture.photo.sha256), capture.finding == "tooth_marked"
    content, window = mouth_of(clinic.store, capture)
    file = f"images/{_pseudonym(salt, photo)}.jpg"
    write_whole(target / file, content)
    marks = tuple(filter(None, (_within(mark, window) for mark in capture.marks)))
    labels = {
        "label": int(marked),
        "grade": capture.review.grade if marked else "none",
        "grade_source": "imported" if reviews.is_imported(clinic.store, photo) else "manual",
        # A marked tongue on which no mark was placed has an unknown count, not a count of none.
        "marks": len(marks) if marks or not marked else None,
        "patient_id": _pseudonym(salt, capture.patient_id or photo),
    }
    return LabelledPicture(file, (window[2], window[3]), marks, labels)


def _within(mark: Box, window: Box) -> Box | None:
    """The part of a mark that the window shows, in the window's pixels."""
    left, top = max(mark[0] - window[0], 0), max(mark[1] - window[1], 0)
    right, bottom = min(mark[0] + mark[2] - window[0], window[2]), min(mark[1] + mark[3] - window[1], window[3])
    return (left, top, right - left, bottom - top) if right > left and bottom > top else None


def _pseudonym(salt: bytes, name: str) -> str:
    """The same in every export of this archive, and not to be guessed from an id."""
    return f"p{hmac.digest(salt, name.encode(), 'sha256').hex()[:14]}"

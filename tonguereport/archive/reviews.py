"""Physicians' conclusions on single photos."""

import datetime
import sqlite3
from dataclasses import replace

from tonguereport.archive import patients
from tonguereport.archive.columns import as_json, from_json
from tonguereport.archive.store import Store
from tonguereport.common.people import differ
from tonguereport.records import Box, Capture, Patient, Review

#: For queries that join `reviews AS r`.
COLUMNS = """r.review_id, r.reviewer, r.at, r.finding AS review_finding, r.grade AS review_grade,
    r.model AS review_model, r.struck, r.note, r.marks"""


def review_of(row: sqlite3.Row) -> Review | None:
    if row["review_id"] is None:
        return None
    return Review(
        row["review_id"],
        row["reviewer"],
        datetime.datetime.fromisoformat(row["at"]),
        row["review_finding"],
        row["review_grade"],
        row["review_model"],
        from_json(row["struck"], tuple[int, ...]),
        row["note"],
        from_json(row["marks"], tuple[Box, ...]),
    )


def add(store: Store, capture: Capture, review: Review, imported: bool) -> None:
    """Make this the photo's review. Its marks are stored in full, so that no later model can change them."""
    number = store.add(
        "reviews",
        photo=capture.photo.sha256,
        patient_id=capture.patient_id,
        details=patients.details_id(store, capture.filing.patient),
        review_id=review.id,
        reviewer=review.reviewer,
        at=review.at.isoformat(),
        finding=review.finding,
        grade=review.grade,
        model=review.model,
        struck=as_json(review.struck),
        note=review.note,
        marks=as_json(replace(capture, review=review).marks),
        imported=imported,
    )
    store.execute("UPDATE photos SET review = ?, signature = NULL WHERE photo = ?", number, capture.photo.sha256)


def follow(store: Store, photo: str, patient: Patient | None) -> None:
    """Point a refiled photo at the review that holds. One about another person does not: its note may speak of them."""
    numbers = [number for number, about, _ in _history(store, photo) if about is None or is_about(about, patient)]
    store.execute("UPDATE photos SET review = ? WHERE photo = ?", max(numbers, default=None), photo)


def is_about(said: Patient, patient: Patient | None) -> bool:
    return patient is not None and said.id == patient.id and not differ(said, patient)


def of_photo(store: Store, photo: str) -> list[tuple[Patient | None, Review]]:
    """Every review, with whom it was written about."""
    return [(about, review) for _, about, review in _history(store, photo)]


def is_imported(store: Store, photo: str | None) -> bool:
    return bool(store.value("SELECT imported FROM photos p JOIN reviews r ON r.id = p.review WHERE p.photo = ?", photo))


def _history(store: Store, photo: str) -> list[tuple[int, Patient | None, Review]]:
    rows = store.rows(
        f"""SELECT r.id, {COLUMNS}, {patients.COLUMNS} FROM reviews r LEFT JOIN details d ON d.id = r.details
        WHERE photo = ? ORDER BY r.id""",
        photo,
    )
    return [(row["id"], patients.patient_of(row), review) for row in rows if (review := review_of(row))]

"""Photos: their analyses by each model, and their versions, each of which is one filing of one analysis."""

import datetime
import sqlite3
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

from tonguereport.archive import columns, patients, reviews
from tonguereport.archive.columns import as_json, from_json
from tonguereport.archive.store import Store
from tonguereport.common.searching import searchable
from tonguereport.records import (
    Agreement,
    Assessment,
    Box,
    Capture,
    DicomHeader,
    Exhibit,
    Filing,
    ModelInfo,
    PhotoFile,
)

_MODEL = (
    *("name", "sha256", "threshold", "borderline_from", "borderline_to"),
    *("measured_on", "labels", "accuracy", "recall", "specificity", "model_labelled"),
)
_MODEL_COLUMNS = ", ".join(f"m.{name} AS model_{name}" for name in _MODEL)
#: A query for captures starts with these columns, and joins `versions AS v`, `reviews AS r` and then `PARTS`.
COLUMNS = f"""{_MODEL_COLUMNS}, v.photo, v.file, v.modified, v.taken, v.dicom, v.date, v.date_source, v.matched_by,
    v.conflict, v.hospital_id, a.status, a.reason, a.finding, a.borderline, a.probability, a.grade, a.tongue,
    a.regions, {patients.COLUMNS}, {reviews.COLUMNS}"""
PARTS = """JOIN analyses a ON a.id = v.analysis JOIN models m ON m.id = a.model
    LEFT JOIN details d ON d.id = v.details"""
_CURRENT = f"""SELECT {COLUMNS}, p.arrival, p.suggestions, p.signature, s.amends
    FROM photos p CROSS JOIN versions v ON v.id = p.version LEFT JOIN reviews r ON r.id = p.review {PARTS}
    LEFT JOIN signatures s ON s.id = p.signature"""
_PAGE = 500


def capture(store: Store, photo: str | None) -> Capture | None:
    """A photo as it stands, without its picture."""
    return next(iter(_current(store, "p.photo = ?", photo)), None)


def of_visit(store: Store, key: str) -> list[Capture]:
    return _current(store, "p.visit = ? ORDER BY arrival", key)


def of_patient(
    store: Store, patient_id: str, first: datetime.date | None = None, last: datetime.date | None = None
) -> list[Capture]:
    where = "p.patient_id = ? AND p.date BETWEEN ? AND ? ORDER BY p.date, arrival"
    return _current(store, where, patient_id, *columns.period(first, last))


def captures(
    store: Store, patient_id: str | None = None, first: datetime.date | None = None, last: datetime.date | None = None
) -> Iterator[Capture]:
    """Photos by date. They are read a page at a time, so that no writer waits for a long listing."""
    if patient_id is not None:
        yield from of_patient(store, patient_id, first, last)
        return
    sql = "SELECT arrival FROM photos WHERE date BETWEEN ? AND ? ORDER BY date, arrival"
    arrivals = store.column(sql, *columns.period(first, last))
    for start in range(0, len(arrivals), _PAGE):
        page = as_json(arrivals[start : start + _PAGE])
        yield from _current(store, "arrival IN (SELECT value FROM json_each(?)) ORDER BY p.date, arrival", page)


def starting_with(store: Store, start: str) -> list[str]:
    return store.column("SELECT photo FROM photos WHERE photo BETWEEN ? AND ?", start, f"{start}~")


def versions(store: Store, photo: str) -> list[tuple[int, str, Capture]]:
    """Each version's number, the time when it was recorded, and what it said."""
    rows = store.rows(
        f"""SELECT {COLUMNS}, v.id, recorded FROM versions v JOIN seals ON seals.id = v.id LEFT JOIN reviews r ON 0
        {PARTS} WHERE v.photo = ? ORDER BY v.id""",
        photo,
    )
    return [(row["id"], row["recorded"], capture_of(row)) for row in rows]


def with_picture(store: Store, capture: Capture) -> Capture:
    row = _analysis(store, str(capture.photo.sha256), capture.model)
    if row is None:
        return capture
    window, heat_window = from_json(row["picture_window"], Box), from_json(row["heat_window"], Box)
    exhibit = Exhibit(store.get(row["picture"]), window, row["heat"], heat_window)
    return replace(capture, assessment=replace(capture.assessment, exhibit=exhibit))


def was_analysed(store: Store, photo: str, model: ModelInfo) -> bool:
    return _analysis(store, photo, model) is not None


def is_barred(store: Store, photo: str | None) -> bool:
    return bool(store.row("SELECT 1 FROM barred WHERE sha256 = ?", photo))


def entered_dates(store: Store, hashes: list[str]) -> dict[str | None, datetime.date]:
    rows = store.rows(
        """SELECT p.photo, p.date FROM photos p JOIN versions v ON v.id = p.version
        WHERE p.photo IN (SELECT value FROM json_each(?)) AND date_source = 'option'""",
        as_json(hashes),
    )
    return {photo: datetime.date.fromisoformat(date) for photo, date in rows}


def first_issuer(store: Store) -> str | None:
    """The issuer of ids that the first DICOM photo to be filed named."""
    return store.value("SELECT issuer FROM photos WHERE issuer NOT NULL ORDER BY arrival LIMIT 1")


def add_analysis(store: Store, capture: Capture, picture: str) -> None:
    """`picture` is the name under which the exhibit's picture is stored."""
    result, exhibit = capture.assessment, capture.assessment.exhibit
    assert exhibit
    store.add(
        "analyses",
        photo=capture.photo.sha256,
        model=_model_id(store, capture.model),
        status=result.status,
        reason=columns.note_column(result.reason),
        finding=result.finding,
        borderline=result.borderline,
        probability=result.probability,
        grade=result.grade,
        picture=picture,
        picture_window=as_json(exhibit.window),
        tongue=columns.tongue_column(result.tongue),
        regions=columns.regions_column(result.regions),
        heat_window=as_json(exhibit.heat_window),
        heat=exhibit.heat,
    )


def add_version(store: Store, capture: Capture) -> None:
    """Make this filing, and the stored analysis by this capture's model, the photo's current ones."""
    file, filing, photo = capture.photo, capture.filing, str(capture.photo.sha256)
    analysis = _analysis(store, photo, capture.model)
    assert analysis
    version = store.add(
        "versions",
        photo=photo,
        analysis=analysis["id"],
        file=file.file,
        modified=str(file.modified),
        taken=columns.date_column(file.taken),
        dicom=as_json(file.dicom),
        date=str(filing.date),
        date_source=filing.date_source,
        patient_id=capture.patient_id,
        details=patients.details_id(store, filing.patient),
        matched_by=filing.matched_by,
        conflict=columns.note_column(filing.conflict),
        hospital_id=filing.hospital_id,
    )
    current = {
        "version": version,
        "visit": capture.visit_key,
        "patient_id": capture.patient_id,
        "date": str(filing.date),
        "searchable": searchable(filing.patient),
        "suggestions": as_json(filing.suggestions),
        "issuer": file.dicom.issuer if file.dicom and filing.matched_by == "dicom" else None,
    }
    store.execute(
        f"""INSERT INTO photos (photo, {", ".join(current)}) VALUES (?{", ?" * len(current)})
        ON CONFLICT (photo) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in current)}""",
        *(photo, *current.values()),
    )


def set_suggestions(store: Store, photo: str, suggestions: tuple[str, ...]) -> None:
    """They change with every roster, and are not history."""
    store.execute("UPDATE photos SET suggestions = ? WHERE photo = ?", as_json(suggestions), photo)


def capture_of(row: sqlite3.Row, suggestions: tuple[str, ...] = (), **more: Any) -> Capture:
    file = PhotoFile(
        row["file"],
        row["photo"],
        datetime.date.fromisoformat(row["modified"]),
        columns.date_of(row["taken"]),
        dicom=from_json(row["dicom"], DicomHeader),
    )
    filing = Filing(
        datetime.date.fromisoformat(row["date"]),
        row["date_source"],
        patients.patient_of(row),
        row["matched_by"],
        columns.note_of(row["conflict"]),
        suggestions,
        bool(row["hospital_id"]),
    )
    assessment = Assessment(
        row["status"],
        columns.note_of(row["reason"]),
        row["finding"],
        None if row["borderline"] is None else bool(row["borderline"]),
        row["probability"],
        row["grade"],
        columns.tongue_of(row["tongue"]),
        columns.regions_of(row["regions"]),
    )
    return Capture(file, filing, assessment, _model_of(*row[: len(_MODEL)]), reviews.review_of(row), **more)


def _current(store: Store, where: str, *values: Any) -> list[Capture]:
    return [
        capture_of(
            row,
            from_json(row["suggestions"], tuple[str, ...]),
            state="amended" if row["amends"] else "final" if row["signature"] else "preliminary",
        )
        for row in store.rows(f"{_CURRENT} WHERE {where}", *values)
    ]


def _analysis(store: Store, photo: str, model: ModelInfo) -> sqlite3.Row | None:
    sql = """SELECT a.id, picture, picture_window, heat, heat_window FROM analyses a JOIN models m ON m.id = a.model
        WHERE photo = ? AND sha256 = ?"""
    return store.row(sql, photo, model.sha256)


@lru_cache(64)
def _model_of(name: str, sha256: str, threshold: float, low: float, high: float, *agreement: Any) -> ModelInfo:
    return ModelInfo(name, sha256, threshold, (low, high), Agreement(*agreement))


def _model_id(store: Store, model: ModelInfo) -> int:
    if known := store.value("SELECT id FROM models WHERE sha256 = ? AND name = ?", model.sha256, model.name):
        return int(known)
    measured = model.agreement
    figures = measured.photos, measured.labels, measured.accuracy, measured.recall, measured.specificity
    values = model.name, model.sha256, model.threshold, *model.borderline, *figures, measured.model_labelled
    return store.add("models", **dict(zip(_MODEL, values, strict=True)))

"""What was said of each person, stored apart from the photos so that it can be erased wherever it was filed."""

import datetime
import sqlite3
from dataclasses import dataclass

from tonguereport.archive.columns import date_column, date_of, note_column, note_of
from tonguereport.archive.store import Store
from tonguereport.records import Filing, Note, Patient

_TEXTS = ("name", "sex", "age", "physician", "notes", "encounter", "department", "time", "complaint", "accession")
#: For queries that join `details AS d`.
COLUMNS = ", ".join(f"d.{name}" for name in ("patient_id", "birth_date", *_TEXTS))


@dataclass(frozen=True)
class Claim:
    """Whose a photo is by its folder and roster, where the archive says otherwise.

    It stays open, with its `objection`, until a person has decided. Those that a person overruled have none.
    """

    patient: Patient | None
    date: datetime.date
    hospital_id: bool
    objection: Note | None


def patient_of(row: sqlite3.Row) -> Patient | None:
    if row["patient_id"] is None:
        return None
    return Patient(row["patient_id"], birth_date=date_of(row["birth_date"]), **{name: row[name] for name in _TEXTS})


def details_id(store: Store, patient: Patient | None) -> int | None:
    """The row that says just this, added if there is none."""
    if patient is None:
        return None
    texts = {name: getattr(patient, name) for name in _TEXTS}
    columns = {"patient_id": patient.id, "birth_date": date_column(patient.birth_date), **texts}
    same = " AND ".join(f"{name} IS ?" for name in columns)
    return int(
        store.value(f"SELECT id FROM details WHERE {same}", *columns.values()) or store.add("details", **columns)
    )


def is_known(store: Store, patient_id: str) -> bool:
    return bool(store.row("SELECT 1 FROM details WHERE patient_id = ? LIMIT 1", patient_id))


def as_filed(store: Store, patient_id: str) -> list[tuple[str, Filing]]:
    """The patient's photos, the latest first, each with what was said of the patient at that visit."""
    rows = store.rows(
        f"""SELECT p.photo, v.date, v.date_source, v.hospital_id, {COLUMNS}
        FROM photos p JOIN versions v ON v.id = p.version JOIN details d ON d.id = v.details
        WHERE p.patient_id = ? ORDER BY p.date DESC, p.version DESC""",
        patient_id,
    )
    return [
        (row[0], Filing(datetime.date.fromisoformat(row[1]), row[2], patient_of(row), hospital_id=bool(row[3])))
        for row in rows
    ]


def add_walk_in(store: Store, patient: Patient, date: datetime.date) -> None:
    store.execute("REPLACE INTO walk_ins VALUES (?, ?, ?)", patient.id, details_id(store, patient), str(date))


def add_merge(store: Store, walk_in_id: str, patient_id: str) -> None:
    store.execute("DELETE FROM walk_ins WHERE patient_id = ?", walk_in_id)
    store.add("merges", patient_id=patient_id, former_id=walk_in_id)


def former_ids(store: Store, patient_id: str | None) -> list[str]:
    """The ids that the patient had as a walk-in."""
    return store.column("SELECT former_id FROM merges WHERE patient_id = ?", patient_id)


def walk_ins(store: Store, date: datetime.date) -> list[Patient]:
    rows = store.rows(f"SELECT {COLUMNS} FROM walk_ins w JOIN details d ON d.id = w.details WHERE date = ?", str(date))
    return list(filter(None, map(patient_of, rows)))


def walk_in(store: Store, patient_id: str | None) -> Patient | None:
    sql = f"SELECT {COLUMNS} FROM walk_ins w JOIN details d ON d.id = w.details WHERE w.patient_id = ?"
    return patient_of(row) if (row := store.row(sql, patient_id)) else None


def claims(store: Store, photo: str) -> list[Claim]:
    rows = store.rows(
        f"""SELECT date, hospital_id, objection, {COLUMNS}
        FROM claims c LEFT JOIN details d ON d.id = c.details WHERE photo = ?""",
        photo,
    )
    return [Claim(patient_of(row), datetime.date.fromisoformat(row[0]), bool(row[1]), note_of(row[2])) for row in rows]


def open_claim(store: Store, photo: str) -> Claim | None:
    return next((claim for claim in claims(store, photo) if claim.objection), None)


def set_open_claim(store: Store, photo: str, claim: Claim | None) -> None:
    store.execute("DELETE FROM claims WHERE photo = ? AND objection NOT NULL", photo)
    if claim:
        add_claim(store, photo, claim)


def add_claim(store: Store, photo: str, claim: Claim) -> None:
    whose = claim.patient.id if claim.patient else None, details_id(store, claim.patient)
    rest = str(claim.date), claim.hospital_id, note_column(claim.objection)
    store.execute("INSERT INTO claims VALUES (?, ?, ?, ?, ?, ?)", photo, *whose, *rest)


def overrule_claims(store: Store, photo: str, in_favour_of: Patient | None) -> None:
    store.execute("DELETE FROM claims WHERE photo = ? AND details = ?", photo, details_id(store, in_favour_of))
    store.execute("UPDATE claims SET objection = NULL WHERE photo = ?", photo)

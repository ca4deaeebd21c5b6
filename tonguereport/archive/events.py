"""The log of who did what, and of where copies went."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass

from tonguereport.archive.store import Store


@dataclass(frozen=True)
class Event:
    """Erasure blanks `patient_id` and `photo`, so `detail` must never name a patient."""

    id: int
    at: datetime.datetime
    by: str
    action: str
    patient_id: str | None
    photo: str | None
    detail: str


def log(
    store: Store, by: str, action: str, patient_id: str | None = None, photo: str | None = None, detail: str = ""
) -> None:
    with store.transaction(quiet=True):
        store.add("events", by=by, action=action, patient_id=patient_id, photo=photo, detail=detail)


def latest(store: Store, patient_id: str | None, before: int | None, limit: int) -> list[Event]:
    whose = [] if patient_id is None else [patient_id]
    rows = store.rows(
        f"""SELECT id, recorded, by, action, patient_id, photo, detail FROM events JOIN seals USING (id)
        WHERE {"patient_id = ? AND" * len(whose)} events.id < ? ORDER BY events.id DESC LIMIT ?""",
        *(*whose, before or 2**62, limit),
    )
    return [Event(number, datetime.datetime.fromisoformat(at), *rest) for number, at, *rest in rows]


def last_backup(store: Store) -> datetime.datetime | None:
    at = store.value("SELECT recorded FROM seals WHERE id = (SELECT max(id) FROM events WHERE action = 'backed_up')")
    return datetime.datetime.fromisoformat(at) if at else None


def add_export(store: Store, by: str, patient_ids: Iterable[str | None], folder: str) -> None:
    """Record whose data goes to a folder, so that a later erasure can name it."""
    with store.transaction(quiet=True):
        for patient_id in patient_ids:
            store.add("exports", patient_id=patient_id, folder=folder)
            log(store, by, "exported", patient_id)


def add_import(store: Store, sha256: str, folder: str) -> None:
    with store.transaction(quiet=True):
        store.add("imports", sha256=sha256, folder=folder)


def was_imported(store: Store, sha256: str) -> bool:
    return bool(store.row("SELECT 1 FROM imports WHERE sha256 = ?", sha256))


def add_assignment(store: Store, photo: str, patient_id: str, assignment_id: str, by: str) -> None:
    store.add("assignments", photo=photo, patient_id=patient_id, assignment_id=assignment_id, by=by)


def has_assignment(store: Store, photo: str, assignment_id: str) -> bool:
    return bool(store.row("SELECT 1 FROM assignments WHERE photo = ? AND assignment_id = ?", photo, assignment_id))

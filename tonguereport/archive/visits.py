"""Visits: their signatures, what they still need, and which of them wait for a new report."""

import datetime
import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import msgspec

from tonguereport.archive import photos
from tonguereport.archive.columns import as_json, from_json, note_column, note_of
from tonguereport.archive.store import Store
from tonguereport.common.verdict import verdict_of
from tonguereport.records import Capture, Note, Observations, Signature, Visit, split_visit_key


@dataclass(frozen=True)
class Standing:
    """`signature` is the number of the one that holds. `retake` is a physician's request."""

    signature: int | None = None
    to_amend: Note | None = None
    retake: Note | None = None


def standing(store: Store, key: str) -> Standing:
    row = store.row("SELECT signature, to_amend, retake FROM visits WHERE visit = ?", key)
    return Standing(row[0], note_of(row[1]), note_of(row[2])) if row else Standing()


def set_standing(store: Store, key: str, new: Standing) -> None:
    if new == Standing():
        store.execute("DELETE FROM visits WHERE visit = ?", key)
    else:
        notes = note_column(new.to_amend), note_column(new.retake)
        store.execute("REPLACE INTO visits VALUES (?, ?, ?, ?, ?)", key, split_visit_key(key)[1], new.signature, *notes)


def visit_of(store: Store, captures: Sequence[Capture]) -> Visit:
    """One visit's captures, with its signature if that covers them all."""
    signed = all(capture.state != "preliminary" for capture in Visit(tuple(captures)).readable)
    number = standing(store, captures[0].visit_key).signature if signed else None
    return Visit(tuple(captures), signature=signature(store, number) if number else None)


def with_history(store: Store, visit: Visit) -> Visit:
    if visit.patient is None or visit.date == datetime.date.min:
        return visit
    before = photos.of_patient(store, visit.patient.id, last=visit.date - datetime.timedelta(1))
    earlier = [visit_of(store, list(day)) for _, day in groupby(before, lambda capture: capture.filing.date)]
    return replace(visit, earlier=tuple(reversed(earlier)))


def with_pictures(store: Store, visit: Visit) -> Visit:
    """With its own pictures, and the one that stands for the last visit."""
    captures = tuple(photos.with_picture(store, capture) for capture in visit.captures)
    if not visit.earlier:
        return replace(visit, captures=captures)
    last, *others = visit.earlier
    lead = verdict_of(last).lead
    shown = tuple(photos.with_picture(store, capture) if capture is lead else capture for capture in last.captures)
    return replace(visit, captures=captures, earlier=(replace(last, captures=shown), *others))


def token(store: Store, key: str) -> str:
    """Changes with the visit's patient, photos, analyses, reviews and signature."""
    rows = store.rows("SELECT photo, version, review FROM photos WHERE visit = ? ORDER BY photo", key)
    return _digest([key, standing(store, key).signature, *map(tuple, rows)])


def basis(store: Store, key: str) -> str:
    """Changes with any record that the visit's report shows, its history included."""
    date, patient_id = split_visit_key(key)
    where, values = ("patient_id = ? AND date <= ?", (patient_id, str(date))) if patient_id else ("visit = ?", (key,))
    rows = store.rows(f"SELECT photo, version, review FROM photos WHERE {where} ORDER BY photo", *values)
    return _digest(list(map(tuple, rows)))


def add_signature(store: Store, key: str, signed: Signature, covered: Collection[str]) -> int:
    """Record a signature of these photos as they stand. `put_in_force` makes it the visit's."""
    seen = signed.observations
    number = store.add(
        "signatures",
        visit=key,
        patient_id=split_visit_key(key)[1],
        physician=signed.physician,
        at=signed.at.isoformat(),
        imported=signed.imported,
        colour=seen.colour,
        shape=as_json(seen.shape),
        coating_colour=seen.coating_colour,
        coating=as_json(seen.coating),
        note=signed.note,
        amends=signed.amends,
        reason=signed.reason,
    )
    for photo in covered:
        (row,) = store.rows("SELECT photo, version, review FROM photos WHERE photo = ?", photo)
        store.add("signed_photos", signature=number, **row)
    return number


def put_in_force(store: Store, key: str, number: int | None, to_amend: Note | None = None) -> None:
    """Make this signature the one that holds for the visit, or leave the visit with none."""
    set_standing(store, key, Standing(number, to_amend))
    covered = "photo IN (SELECT photo FROM signed_photos WHERE signature = ?)"
    store.execute(f"UPDATE photos SET signature = CASE WHEN {covered} THEN ? END WHERE visit = ?", number, number, key)


def signature(store: Store, number: int) -> Signature:
    (row,) = store.rows("SELECT * FROM signatures WHERE id = ?", number)
    shape, coating = (from_json(row[name], tuple[str, ...]) for name in ("shape", "coating"))
    seen = Observations(row["colour"], shape, row["coating_colour"], coating)
    at = datetime.datetime.fromisoformat(row["at"])
    return Signature(row["physician"], at, bool(row["imported"]), seen, row["note"], row["amends"], row["reason"])


def signed_photos(store: Store, number: int | None) -> list[str]:
    return store.column("SELECT photo FROM signed_photos WHERE signature = ? ORDER BY id", number)


def signed_visit(store: Store, number: int) -> Visit:
    """The patient, photos and reviews as they were when this signature was given, without pictures or history."""
    signed = signature(store, number)
    rows = store.rows(
        f"""SELECT {photos.COLUMNS} FROM signed_photos s JOIN versions v ON v.id = s.version
        LEFT JOIN reviews r ON r.id = s.review {photos.PARTS} WHERE s.signature = ? ORDER BY s.id""",
        number,
    )
    state = "amended" if signed.amends else "final"
    return Visit(tuple(photos.capture_of(row, state=state) for row in rows), signature=signed)


def as_signed(store: Store, number: int) -> Visit:
    return with_pictures(store, with_history(store, signed_visit(store, number)))


def key_of(store: Store, photo: str | None) -> str | None:
    return store.value("SELECT visit FROM photos WHERE photo = ?", photo)


def keys_of_day(store: Store, day: datetime.date) -> list[str]:
    return store.column("SELECT DISTINCT visit FROM photos WHERE date = ?", str(day))


def keys_of_patient(store: Store, patient_id: str, first: datetime.date = datetime.date.min) -> list[str]:
    sql = "SELECT DISTINCT visit FROM photos WHERE patient_id = ? AND date >= ? ORDER BY date DESC"
    return store.column(sql, patient_id, str(first))


def search(store: Store, words: Sequence[str], limit: int) -> list[str]:
    """The keys of the latest visits whose patient has all these words."""
    wanted = " AND ".join(["instr(searchable, ?)"] * len(words))
    sql = f"SELECT DISTINCT visit FROM photos INDEXED BY photos_by_date WHERE {wanted} ORDER BY date DESC LIMIT ?"
    return store.column(sql, *words, limit)


def days_around(store: Store, day: datetime.date) -> tuple[datetime.date | None, datetime.date | None]:
    before = store.value("SELECT max(date) FROM photos WHERE date < ?", str(day))
    after = store.value("SELECT min(date) FROM photos WHERE date > ?", str(day))
    return before and datetime.date.fromisoformat(before), after and datetime.date.fromisoformat(after)


def unsigned_by_day(store: Store, limit: int) -> list[tuple[datetime.date, int]]:
    rows = store.rows(
        """SELECT date, count(DISTINCT visit) FROM photos INDEXED BY photos_unsigned WHERE signature IS NULL
        GROUP BY date ORDER BY date DESC LIMIT ?""",
        limit,
    )
    return [(datetime.date.fromisoformat(date), count) for date, count in rows]


def mark_outdated(store: Store, *keys: str) -> None:
    """Kept in the database, so that a process that is killed still leaves the reissuing to the next."""
    for key in keys:
        store.execute("REPLACE INTO outdated_visits (visit) VALUES (?)", key)


def outdated(store: Store) -> dict[str, int]:
    """Each visit that waits, by date, with a stamp that a later change replaces."""
    return dict(map(tuple, store.rows("SELECT visit, stamp FROM outdated_visits ORDER BY visit")))


def mark_up_to_date(store: Store, stamps: Collection[int]) -> None:
    if not stamps:
        return
    with store.transaction(quiet=True):
        store.execute("DELETE FROM outdated_visits WHERE stamp IN (SELECT value FROM json_each(?))", as_json([*stamps]))


def _digest(values: object) -> str:
    return hashlib.sha256(msgspec.json.encode(values)).hexdigest()[:24]

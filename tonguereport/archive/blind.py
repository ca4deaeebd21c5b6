"""Samples for blind reading, and the readings."""

import datetime
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tonguereport.archive.columns import date_column, date_of, period
from tonguereport.archive.store import Store
from tonguereport.records import Finding

_UNREAD = """FROM sample_photos s JOIN photos p USING (photo) WHERE reader = ?
    AND NOT EXISTS (SELECT 1 FROM readings r WHERE r.reader = s.reader AND r.photo = s.photo)"""
_CALLED = """JOIN versions v ON v.id = p.version JOIN analyses a ON a.id = v.analysis
    WHERE a.finding NOT NULL AND r.finding != 'unassessable' AND p.date BETWEEN ? AND ?"""


@dataclass(frozen=True)
class Sample:
    """`read` says how many of its photos each reader has read."""

    id: int
    at: datetime.datetime
    by: str
    seed: int
    first: datetime.date | None
    last: datetime.date | None
    size: int
    read: dict[str, int]


@dataclass(frozen=True)
class Call:
    """One physician's finding on a photo, beside the model's."""

    photo: str
    key: str
    reader: str
    finding: Finding
    model: Finding


def assessed_photos(store: Store, first: datetime.date | None, last: datetime.date | None) -> list[tuple[str, str]]:
    """Each photo that has the model's finding and is in no sample yet, with its visit's key, by hash."""
    rows = store.rows(
        """SELECT p.photo, p.visit FROM photos p JOIN versions v ON v.id = p.version
        JOIN analyses a ON a.id = v.analysis
        WHERE a.finding NOT NULL AND p.date BETWEEN ? AND ? AND p.photo NOT IN (SELECT photo FROM sample_photos)""",
        *period(first, last),
    )
    return sorted((photo, key) for photo, key in rows)


def add_sample(
    store: Store,
    by: str,
    seed: int,
    span: tuple[datetime.date | None, datetime.date | None],
    readers: Iterable[str],
    photos: Sequence[str],
) -> int:
    first, last = map(date_column, span)
    number = store.add("samples", by=by, seed=seed, first=first, last=last, size=len(photos))
    for reader in readers:
        for photo in photos:
            store.execute("INSERT INTO sample_photos VALUES (?, ?, ?)", number, reader, photo)
    return number


def samples(store: Store) -> list[Sample]:
    found = []
    for row in store.rows("SELECT * FROM samples JOIN seals USING (id) ORDER BY id DESC"):
        progress = store.rows(
            """SELECT reader, count(r.id), count(*) FROM sample_photos LEFT JOIN readings r USING (reader, photo)
            WHERE sample = ? GROUP BY reader""",
            row["id"],
        )
        at, span = datetime.datetime.fromisoformat(row["recorded"]), (date_of(row["first"]), date_of(row["last"]))
        size = progress[0][2] if progress else 0  # Erasure may have taken some.
        found.append(Sample(row["id"], at, row["by"], row["seed"], *span, size, {name: n for name, n, _ in progress}))
    return found


def unread(store: Store, reader: str) -> list[tuple[str, str]]:
    """The photos that the reader has yet to read, each with its visit's key, in the order of the draw."""
    return [(photo, key) for photo, key in store.rows(f"SELECT photo, visit {_UNREAD} ORDER BY s.rowid", reader)]


def add_reading(store: Store, reader: str, photo: str, finding: str, grade: str | None) -> None:
    store.add("readings", photo=photo, reader=reader, finding=finding, grade=grade)


def blind_calls(store: Store, first: datetime.date | None, last: datetime.date | None) -> list[Call]:
    sql = f"SELECT p.photo, p.visit, reader, r.finding, a.finding FROM readings r JOIN photos p USING (photo) {_CALLED}"
    return [Call(*row) for row in store.rows(sql, *period(first, last))]


def review_calls(store: Store, first: datetime.date | None, last: datetime.date | None) -> list[Call]:
    sql = "SELECT p.photo, p.visit, reviewer, r.finding, a.finding FROM photos p JOIN reviews r ON r.id = p.review"
    return [Call(*row) for row in store.rows(f"{sql} {_CALLED}", *period(first, last))]

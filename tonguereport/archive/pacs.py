"""The queue of signed reports for the PACS, and what the PACS has of each."""

import sqlite3
import time
from collections.abc import Collection

from tonguereport.archive import visits
from tonguereport.archive.columns import as_json, from_json, note_column, note_of
from tonguereport.archive.store import Store
from tonguereport.records import Delivery, Note

# `pacs` and `offered` are written before anything is sent, and `uids` after, so that a kill leaves no copy unknown.
TABLES = """
CREATE TABLE deliveries (
    report_id TEXT PRIMARY KEY, report INTEGER NOT NULL, state TEXT NOT NULL, cause TEXT, pacs TEXT,
    offered TEXT NOT NULL DEFAULT '[]', uids TEXT NOT NULL DEFAULT '[]', attempts INTEGER NOT NULL DEFAULT 0,
    due REAL NOT NULL DEFAULT 0
);
CREATE INDEX deliveries_by_report ON deliveries (report);
CREATE INDEX deliveries_by_state ON deliveries (state, due);
"""

_IN = "IN (SELECT value FROM json_each(?))"
_STANDS = "report NOT IN (SELECT report FROM withdrawals)"
# The one rule on what is sent by itself: why the report `r` is not, as the key of a message.
_WHY_HELD = """CASE
    WHEN r.pdf IS NULL THEN 'delivery.no_pdf'
    WHEN (SELECT imported FROM signatures WHERE id = r.signature) THEN 'delivery.imported'
    WHEN NOT EXISTS (
        SELECT 1 FROM signed_photos s JOIN versions v ON v.id = s.version
        WHERE s.signature = r.signature AND v.hospital_id
    ) THEN 'delivery.local_id'
END"""
_UNQUEUED = """r.id > (SELECT coalesce(max(report), 0) FROM deliveries) AND +r.signature NOT NULL AND r.pdf NOT NULL
    AND r.patient_id NOT NULL AND r.report_id NOT IN (SELECT report_id FROM deliveries)"""


def enqueue(store: Store) -> None:
    """Add the reports signed since the last call. They are in the archive already, so a kill loses none."""
    if store.row(f"SELECT 1 FROM reports r WHERE {_UNQUEUED} LIMIT 1"):
        with store.transaction():
            store.execute(
                f"""INSERT OR IGNORE INTO deliveries (report_id, report, state)
                SELECT report_id, id, iif({_WHY_HELD} IS NULL, 'waiting', 'held') FROM reports r WHERE {_UNQUEUED}"""
            )


def request(store: Store, report_ids: Collection[str]) -> None:
    """Make held and refused reports wait for their turn."""
    store.execute(
        f"""UPDATE deliveries SET state = 'waiting', cause = NULL, attempts = 0, due = 0
        WHERE report_id {_IN} AND state != 'sent'""",
        as_json([*report_ids]),
    )
    _outdate_worklists(store, report_ids)


def in_state(store: Store, state: str, only_due: bool = False) -> dict[str, int]:
    """The ids and numbers of the reports that are not withdrawn, oldest first."""
    limit = time.time() if only_due else float("inf")
    sql = f"SELECT report_id, report FROM deliveries WHERE state = ? AND due <= ? AND {_STANDS} ORDER BY report"
    return dict(map(tuple, store.rows(sql, state, limit)))


def count_held(store: Store) -> int:
    """How many reports go only on request. One that has been amended since no longer needs to."""
    sql = """SELECT count(*) FROM deliveries d JOIN reports r ON r.id = d.report
        JOIN visits v ON v.visit = r.visit AND v.signature = r.signature WHERE d.state = 'held'"""
    return int(store.value(sql))


def count_without_pdf(store: Store) -> int:
    """How many visits were signed as HTML alone, and so never join the queue."""
    sql = """SELECT count(*) FROM visits v WHERE v.patient_id NOT NULL
        AND (SELECT count(pdf) = 0 AND count(html) > 0 FROM reports WHERE signature = v.signature)"""
    return int(store.value(sql))


def deliveries(store: Store, report_ids: Collection[str]) -> dict[str, Delivery]:
    """How far each of these signed reports is. It writes nothing, so one that is not queued yet shows as it will."""
    rows = store.rows(
        f"""SELECT r.report_id, d.state, cause, uids, {_WHY_HELD} AS why_held
        FROM reports r LEFT JOIN deliveries d USING (report_id)
        WHERE r.report_id {_IN} AND +r.signature NOT NULL AND r.patient_id NOT NULL ORDER BY r.pdf NOT NULL""",
        as_json([*report_ids]),
    )
    return {row["report_id"]: _delivery(row) for row in rows}


def offer(store: Store, report_id: str, pacs: str, uids: Collection[str]) -> bool:
    """Note that these objects are about to be sent, unless the report was meanwhile withdrawn, erased or sent."""
    with store.transaction(quiet=True):
        sql = f"UPDATE deliveries SET pacs = ?, offered = ? WHERE report_id = ? AND state = 'waiting' AND {_STANDS}"
        return bool(store.execute(sql, pacs, as_json([*uids]), report_id).rowcount)


def record(store: Store, report_id: str, delivery: Delivery, certain: bool) -> None:
    """Keep what came of an attempt. It is `certain` unless an attempt was cut short, and its fate is unknown."""
    store.execute(
        """UPDATE deliveries SET state = ?, cause = ?, uids = ?, offered = iif(?, '[]', offered)
        WHERE report_id = ? AND state != 'sent'""",
        *(delivery.state, note_column(delivery.cause), as_json(delivery.uids), certain, report_id),
    )
    _outdate_worklists(store, [report_id])


def postpone(store: Store, report_ids: Collection[str], cause: Note, first: int, longest: int) -> None:
    """Let these reports wait `first` seconds, and twice as long after each further attempt."""
    sql = f"SELECT report_id FROM deliveries WHERE report_id {_IN} AND cause IS NOT ?"
    _outdate_worklists(store, store.column(sql, as_json([*report_ids]), note_column(cause)))
    store.execute(
        f"""UPDATE deliveries SET cause = ?, attempts = attempts + 1, due = ? + min(? << min(attempts, 20), ?)
        WHERE report_id {_IN} AND state = 'waiting'""",
        *(note_column(cause), time.time(), first, longest, as_json([*report_ids])),
    )


def holdings(store: Store, report_ids: Collection[str]) -> list[Note]:
    """What the PACS has, or may have, of these reports."""
    rows = store.rows(
        f"""SELECT d.report_id, patient_id, pacs, offered, uids FROM deliveries d JOIN reports r ON r.id = d.report
        WHERE d.report_id {_IN} ORDER BY r.id""",
        as_json([*report_ids]),
    )
    notes = []
    for row in rows:
        offered, stored = (from_json(row[column], list[str]) for column in ("offered", "uids"))
        if uids := dict.fromkeys([*stored, *offered]):
            values = {"pacs": row["pacs"], "report": row["report_id"], "id": row["patient_id"], "uids": ", ".join(uids)}
            notes.append(Note("delivery.maybe_held" if offered else "delivery.still_held", values))
    return notes


def withdrawn(store: Store) -> list[str]:
    """The withdrawn reports that were ever offered to a PACS."""
    return store.column("SELECT report_id FROM withdrawals JOIN deliveries USING (report) WHERE pacs NOT NULL")


def _outdate_worklists(store: Store, report_ids: Collection[str]) -> None:
    sql = f"SELECT DISTINCT visit FROM reports WHERE report_id {_IN}"
    visits.mark_outdated(store, *store.column(sql, as_json([*report_ids])))


def _delivery(row: sqlite3.Row) -> Delivery:
    state = row["state"] or ("held" if row["why_held"] else "waiting")
    cause = Note(row["why_held"]) if state == "held" and row["why_held"] else note_of(row["cause"])
    return Delivery(state, cause, from_json(row["uids"], tuple[str, ...]) or ())  # type: ignore[arg-type]

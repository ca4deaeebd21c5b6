"""Reports as they were issued, and their withdrawal."""

import datetime
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tonguereport.archive import patients
from tonguereport.archive.columns import period
from tonguereport.archive.store import Store
from tonguereport.records import Patient, State, Visit

_KINDS = ("pdf", "html")
_PAGE = 1000


@dataclass(frozen=True)
class Making:
    """What a report was made from, as digests: the records, the clinic's settings, and the release and templates."""

    lang: str
    basis: str
    letterhead: str | None = None
    design: str | None = None


@dataclass(frozen=True)
class Issued:
    """`files` maps formats to the names of stored files. A signed report that is `superseded` has been amended."""

    number: int
    id: str
    key: str
    patient: Patient | None
    date: datetime.date
    state: State
    issued: datetime.datetime
    files: Mapping[str, str]
    stem: str
    making: Making
    signature: int | None
    superseded: bool

    @property
    def lang(self) -> str:
        return self.making.lang


def add(
    store: Store,
    visit: Visit,
    report_id: str,
    stem: str,
    files: Mapping[str, str],
    making: Making,
    signature: int | None,
    history: Iterable[str | None],
) -> int:
    """Record a report. `history` has the earlier photos that it speaks of."""
    number = store.add(
        "reports",
        report_id=report_id,
        visit=visit.key,
        patient_id=visit.captures[0].patient_id,
        details=patients.details_id(store, visit.patient),
        date=str(visit.date),
        state=visit.state,
        signature=signature,
        stem=stem,
        lang=making.lang,
        basis=making.basis,
        letterhead=making.letterhead,
        design=making.design,
        **{kind: files.get(kind) for kind in _KINDS},
    )
    for capture in visit.readable:
        store.add("report_photos", report=number, photo=capture.photo.sha256, own=True)
    for photo in history:
        store.add("report_photos", report=number, photo=photo, own=False)
    return number


def withdraw(store: Store, number: int) -> None:
    """The one way in which a report comes to be withdrawn. Its copies are then recalled from the output folders."""
    if not store.row("SELECT 1 FROM withdrawals WHERE report = ?", number):
        store.add("withdrawals", report=number)
        recall(store, number)


def recall(store: Store, number: int) -> None:
    store.execute("INSERT OR IGNORE INTO recalls VALUES (?)", number)


def recalled(store: Store) -> list[Issued]:
    return _select(store, "r.id IN (SELECT report FROM recalls)")


def end_recall(store: Store, number: int) -> None:
    with store.transaction():
        store.execute("DELETE FROM recalls WHERE report = ?", number)


def add_folder(store: Store, number: int, folder: str) -> None:
    store.execute("INSERT OR IGNORE INTO report_folders VALUES (?, ?)", number, folder)


def folders(store: Store, number: int) -> list[str]:
    """The output folders that the report was written to."""
    return store.column("SELECT folder FROM report_folders WHERE report = ?", number)


def last_options(store: Store) -> dict[str, str]:
    """The folder, language and format of the latest report, as options of a run."""
    row = store.row("SELECT report, folder FROM report_folders ORDER BY rowid DESC LIMIT 1")
    if row is None:
        return {"format": "none"}
    report = by_number(store, row["report"])
    return {"out": row["folder"], "lang": report.lang, "format": "both" if len(report.files) > 1 else min(report.files)}


def by_number(store: Store, number: int) -> Issued:
    return _select(store, "r.id = ?", number)[0]


def by_id(store: Store, report_id: str) -> Issued | None:
    return next(reversed(_select(store, "r.report_id = ?", report_id)), None)


def preliminary(store: Store, key: str, basis: str) -> list[Issued]:
    """The visit's unsigned reports that show just these records, oldest first."""
    return _select(store, "r.visit = ? AND r.basis = ? AND r.signature IS NULL AND w.id IS NULL", key, basis)


def of_signature(store: Store, signature: int | None) -> list[Issued]:
    return _select(store, "r.signature = ? AND w.id IS NULL", signature)


def printed_id(store: Store, signature: int | None) -> str | None:
    """The id on a signature's report: on its PDF if there is one, since that is what gets printed and sent."""
    return store.value(
        """SELECT report_id FROM reports WHERE signature = ? AND id NOT IN (SELECT report FROM withdrawals)
        ORDER BY pdf IS NULL, id DESC LIMIT 1""",
        signature,
    )


def signed_of_visit(store: Store, key: str) -> list[Issued]:
    """By its photos, since a walk-in's reports were issued under another id."""
    where = "r.id IN (SELECT report FROM photos p JOIN report_photos USING (photo) WHERE p.visit = ? AND own)"
    return [
        report
        for report in _select(store, where, key)
        if report.signature and (report.state != "withdrawn" or report.key == key)
    ]


def of_photo(store: Store, photo: str | None, own: bool = True) -> list[Issued]:
    """The reports of the photo's own visit or, if not `own`, the later ones that have it in their history."""
    return _select(store, "r.id IN (SELECT report FROM report_photos WHERE photo = ? AND own = ?)", photo, own)


def photos_in(store: Store, number: int, own: bool = True) -> list[str]:
    return store.column("SELECT photo FROM report_photos WHERE report = ? AND own = ? ORDER BY id", number, own)


def signed(
    store: Store,
    patient_id: str | None = None,
    first: datetime.date | None = None,
    last: datetime.date | None = None,
    after: int = 0,
) -> list[Issued]:
    """Signed reports whose number is above `after`, superseded and withdrawn ones included."""
    where = (
        "r.id > ? AND +r.signature NOT NULL AND r.date BETWEEN ? AND ? AND coalesce(?, r.patient_id) IS r.patient_id"
    )
    return _select(store, where, after, *period(first, last), patient_id)


def everything(store: Store) -> Iterator[Issued]:
    last = 0
    while page := _select(store, "r.id IN (SELECT id FROM reports WHERE id > ? ORDER BY id LIMIT ?)", last, _PAGE):
        yield from page
        last = page[-1].number


def set_unledgered(store: Store) -> None:
    """Note that the output folders' ledgers do not know the hashes and states of the reports so far."""
    store.execute("INSERT INTO counters VALUES ('unledgered', 1)")


def take_unledgered(store: Store) -> Iterator[Issued]:
    """Those reports. The note goes once the last of them has been dealt with."""
    if store.row("SELECT 1 FROM counters WHERE name = 'unledgered'"):
        yield from (report for report in everything(store) if report.state != "withdrawn")
        with store.transaction(quiet=True):
            store.execute("DELETE FROM counters WHERE name = 'unledgered'")


def latest_by_format(reports: Iterable[Issued], formats: Collection[str]) -> dict[str, Issued]:
    return {kind: report for report in reports for kind in formats if kind in report.files}


def _select(store: Store, where: str, *values: Any) -> list[Issued]:
    rows = store.rows(
        f"""SELECT r.id, report_id, r.visit, r.date, state, recorded, pdf, html, stem, lang, basis, letterhead, design,
            r.signature, w.id AS withdrawal, {patients.COLUMNS},
            r.signature NOT NULL AND NOT EXISTS (
                SELECT 1 FROM signed_photos s JOIN photos p USING (photo) JOIN visits v ON v.visit = p.visit
                WHERE s.signature = r.signature AND v.signature = r.signature
            ) AS superseded
        FROM reports r CROSS JOIN seals ON seals.id = r.id LEFT JOIN withdrawals w ON w.report = r.id
        LEFT JOIN details d ON d.id = r.details WHERE {where} ORDER BY r.id""",
        *values,
    )
    return [
        Issued(
            row["id"],
            row["report_id"],
            row["visit"],
            patients.patient_of(row),
            datetime.date.fromisoformat(row["date"]),
            "withdrawn" if row["withdrawal"] else row["state"],
            datetime.datetime.fromisoformat(row["recorded"]),
            {kind: row[kind] for kind in _KINDS if row[kind]},
            row["stem"],
            Making(row["lang"], row["basis"], row["letterhead"], row["design"]),
            row["signature"],
            bool(row["superseded"]) and not row["withdrawal"],
        )
        for row in rows
    ]

"""Erasing a patient or a photo: from every table, from the stored files and from the database's free pages."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tonguereport.archive import events, pacs, patients, photos, reports, visits
from tonguereport.archive.columns import as_json, from_json, note_column
from tonguereport.archive.store import Store
from tonguereport.common.people import differ
from tonguereport.records import Capture, Note, Patient

#: A row goes if one of its columns of these names holds something that is erased.
_LINKS = ("patient_id", "photo", "visit", "details", "signature", "report", "report_id")
#: These only point at a signature or log a deed, and are mended instead.
_MENDED = {("photos", "signature"), ("visits", "signature"), ("events", "patient_id"), ("events", "photo")}
_OWN_IDS = (("details", "details"), ("signatures", "signature"), ("reports", "report"))
_WITH_DETAILS = ("versions", "reviews", "reports", "walk_ins", "claims")
_IN = "IN (SELECT value FROM json_each(?))"

Doomed = dict[str, list[Any]]


@dataclass(frozen=True)
class Erasure:
    """`elsewhere` describes the copies and mentions that erasing cannot reach."""

    photos: int
    records: int
    elsewhere: list[Note]


def doomed_by(store: Store, patient_id: str | None, captures: Collection[Capture]) -> Doomed:
    """All that goes with these photos and this patient, by the name of the columns that hold it."""
    own = [capture.photo.sha256 for capture in captures]
    ids = [patient_id, *patients.former_ids(store, patient_id)] if patient_id else []
    details = store.column(f"SELECT id FROM details WHERE patient_id {_IN}", as_json(ids))
    details += _misfiled_details(store, ids)
    either = as_json(own), as_json(details)
    signatures = store.column(
        f"SELECT signature FROM signed_photos s JOIN versions v ON v.id = version WHERE s.photo {_IN} OR details {_IN}",
        *either,
    )
    issued = store.rows(
        f"""SELECT id, report_id FROM reports WHERE id IN (SELECT report FROM report_photos WHERE photo {_IN})
        OR details {_IN} OR signature {_IN} OR id IN (SELECT report FROM report_photos WHERE photo {_IN} AND own
        AND report IN (SELECT id FROM reports WHERE patient_id IS NULL AND signature IS NULL))""",
        *(*either, as_json(signatures), as_json(list(_naming(store, ids, "conflict", "suggestions")))),
    )
    # The visit of a single erased photo may have others.
    keys = [capture.visit_key for capture in captures if patient_id or not capture.patient_id]
    values = ids, own, keys, details, signatures, [row[0] for row in issued], [row[1] for row in issued]
    return dict(zip(_LINKS, values, strict=True))


def erase(store: Store, patient_id: str | None, captures: Collection[Capture], by: str) -> Erasure:
    """Call it within a transaction, and `sweep` afterwards."""
    store.settle()
    doomed, files = doomed_by(store, patient_id, captures), store.named_files()
    elsewhere = [*pacs.holdings(store, doomed["report_id"]), *_copies(store, doomed, captures)]
    for key in store.column(f"SELECT visit FROM visits WHERE signature {_IN}", as_json(doomed["signature"])):
        visits.put_in_force(store, key, None)
    visits.mark_outdated(store, *store.column(f"SELECT visit FROM reports WHERE id {_IN}", as_json(doomed["report"])))
    for photo, file in _naming(store, doomed["patient_id"], "suggestions").items():
        if photo not in doomed["photo"]:
            elsewhere.append(Note("elsewhere.suggested", {"photo": photo[:12], "file": file}))
    _forget_mentions(store, doomed)
    records = sum(_delete(store, table, f"id {_IN}", doomed[name]) for table, name in _OWN_IDS)
    links = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    for table, column in map(tuple, store.rows(links)):
        if column in doomed and (table, column) not in _MENDED:
            records += _delete(store, table, f"{column} {_IN}", doomed[column])
    store.execute("DELETE FROM outdated_visits WHERE visit NOT IN (SELECT visit FROM photos)")
    _forget_unused_details(store, [capture.patient_id for capture in captures])
    for photo in doomed["photo"]:
        store.add("barred", sha256=photo)
    events.log(store, by, "erased", detail=f"{len(captures)} photos, {records} records")
    store.unshelve(files - store.named_files())
    mentions = _naming(store, doomed["patient_id"], "file", "dicom").items()
    elsewhere += [Note("elsewhere.mention", {"photo": photo[:12], "file": file}) for photo, file in mentions]
    return Erasure(len(captures), records, elsewhere)


def sweep(store: Store) -> None:
    store.settle()
    store.rows("VACUUM")


def _delete(store: Store, table: str, where: str, values: list[Any]) -> int:
    """Returns how many rows of history went. Their seals stay as blanks, so that any other loss still shows."""
    blanked = 0
    if store.row("SELECT 1 FROM pragma_table_info(?) WHERE name = 'id'", table):
        blanked = store.execute(
            f"""UPDATE seals SET kind = 'erased', recorded = substr(recorded, 1, 4), digest = ''
            WHERE kind = ? AND id IN (SELECT id FROM {table} WHERE {where})""",
            *(table, as_json(values)),
        ).rowcount
    store.execute(f"DELETE FROM {table} WHERE {where}", as_json(values))
    return blanked


def _misfiled_details(store: Store, ids: list[str]) -> list[int]:
    """Rows that give this person's name or notes to another id, as a roster does whose ids are one row out."""
    rows = store.rows(f"SELECT {patients.COLUMNS} FROM details d WHERE patient_id {_IN}", as_json(ids))
    filed = [filing.patient for patient_id in ids for _, filing in patients.as_filed(store, patient_id)]
    # What was wrongly said under this id describes someone else.
    person = list(filter(None, filed or map(patients.patient_of, rows)))
    names, notes = ([value for said in person if (value := getattr(said, name))] for name in ("name", "notes"))
    candidates = store.rows(
        f"""SELECT d.id, {patients.COLUMNS} FROM details d WHERE (name {_IN} OR notes {_IN}) AND patient_id NOT {_IN}
        AND d.id NOT IN (SELECT details FROM walk_ins)""",
        *map(as_json, (names, notes, ids)),
    )
    return [row["id"] for row in candidates if _is_misfiled(store, patients.patient_of(row), person)]


def _is_misfiled(store: Store, said: Patient | None, person: list[Patient]) -> bool:
    """Whether it fits the person, and no longer its own id. A namesake's details fit both."""
    assert said
    if all(differ(said, known) for known in person):
        return False
    owner = [filing.patient for _, filing in patients.as_filed(store, said.id) if filing.patient]
    if said.name:
        return all(differ(said, known) for known in owner)
    signed = "SELECT 1 FROM signed_photos s JOIN versions v ON v.id = version WHERE details = ?"
    return all(known.notes != said.notes for known in owner) and not store.row(signed, patients.details_id(store, said))


def _naming(store: Store, ids: list[str], *columns: str) -> dict[str, str]:
    """The photos that have one of these ids in one of these columns, each with its file's name."""
    found: dict[str, str] = {}
    text = " || ' ' || ".join(f"coalesce({column}, '')" for column in columns)
    for patient_id in ids:
        token = re.compile(rf"(?<![A-Za-z0-9]){re.escape(patient_id)}(?![A-Za-z0-9])")
        sql = f"SELECT photo, file, {text} FROM versions JOIN photos USING (photo) WHERE instr({text}, ?)"
        found |= {photo: file for photo, file, said in store.rows(sql, patient_id) if token.search(said)}
    return found


def _forget_mentions(store: Store, doomed: Doomed) -> None:
    """Take the patient out of the log, and out of what is said of other photos."""
    ids = doomed["patient_id"]
    about = as_json(ids), as_json(doomed["photo"])
    changed = defaultdict(
        list, events=store.column(f"SELECT id FROM events WHERE patient_id {_IN} OR photo {_IN}", *about)
    )
    store.execute(f"UPDATE events SET patient_id = NULL, photo = NULL WHERE id {_IN}", as_json(changed["events"]))
    for photo in _naming(store, ids, "conflict", "suggestions"):
        suggested = from_json(store.value("SELECT suggestions FROM photos WHERE photo = ?", photo), list[str])
        photos.set_suggestions(store, photo, tuple(other for other in suggested if other not in ids))
        changed["versions"] += store.column("SELECT id FROM versions WHERE photo = ? AND conflict NOT NULL", photo)
    erased = note_column(Note("conflict.erased_patient"))
    store.execute(f"UPDATE versions SET conflict = ? WHERE id {_IN}", erased, as_json(changed["versions"]))
    for table, numbers in changed.items():
        for number in numbers:
            store.seal(table, number)
    for patient_id in ids:
        store.execute("DELETE FROM claims WHERE instr(objection, ?)", as_json(patient_id))


def _forget_unused_details(store: Store, ids: list[str | None]) -> None:
    used = " UNION ".join(f"SELECT details FROM {table} WHERE details NOT NULL" for table in _WITH_DETAILS)
    _delete(store, "details", f"patient_id {_IN} AND id NOT IN ({used})", ids)


def _copies(store: Store, doomed: Doomed, captures: Collection[Capture]) -> list[Note]:
    places = [("original", capture.photo.file) for capture in captures]
    for report in (reports.by_number(store, number) for number in doomed["report"]):
        for out in reports.folders(store, report.number):
            places += [
                ("report", str(Path(out, f"reports-{report.date}", f"{report.stem}.{kind}"))) for kind in report.files
            ]
            places.append(("worklists", out))
    owners = as_json([*doomed["patient_id"], *(capture.patient_id for capture in captures)])
    exported = store.column(f"SELECT folder FROM exports WHERE patient_id IS NULL OR patient_id {_IN}", owners)
    places += [("export", folder) for folder in exported]
    decided = f"SELECT 1 FROM reviews WHERE imported AND photo {_IN} UNION SELECT 1 FROM assignments WHERE photo {_IN}"
    if store.row(decided, *[as_json(doomed["photo"])] * 2):
        places += [("decisions", folder) for folder in store.column("SELECT folder FROM imports")]
    return [
        *(Note(f"elsewhere.{kind}", {"place": place}) for kind, place in dict.fromkeys(places)),
        Note("elsewhere.rest"),
    ]

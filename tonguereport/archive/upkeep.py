"""Checking the archive, copying it, and erasing a patient from it."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import msgspec

from tonguereport.archive.catalogue import Catalogue, Issued
from tonguereport.archive.listing import by_photo_hash
from tonguereport.archive.store import DATABASE, OWN_NAMES, Record, Store, create_private_folder
from tonguereport.common.errors import ArchiveError, InputError
from tonguereport.common.files import write_whole
from tonguereport.records import Capture


@dataclass(frozen=True)
class Erasure:
    """`elsewhere` describes the copies and mentions that erasing cannot reach."""

    photos: int
    records: int
    elsewhere: list[str]


def find_damage(store: Store) -> Iterator[str]:
    yield from (f"database: {text}" for (text,) in store.database.execute("PRAGMA integrity_check") if text != "ok")
    expected = 1
    for record in store.select("1 ORDER BY id"):
        yield from _missing_records(expected, record.id)
        if record != record.sealed():
            yield f"record {record.id} ({record.kind} of photo {record.photo}) was altered"
        expected = record.id + 1
    yield from _missing_records(expected, store.last_id() + 1)
    named = store.named_files()
    for name in sorted(named):
        try:
            store.get(name)
        except (ArchiveError, OSError) as error:
            yield str(error)
    shelved = {store.shelf(name) for name in named}
    strays = [path for path in store.folder.iterdir() if path.name not in OWN_NAMES]
    strays += [path for path in store.folder.glob("files/**/*") if path not in shelved and not path.is_dir()]
    # Staging holds what a killed writer left, under a hash or a hidden temporary name.
    strays += [path for path in store.folder.glob("staging/[!.]*") if not re.fullmatch("[0-9a-f]{64}", path.name)]
    yield from (f"stray file {path}" for path in sorted(strays))


def _missing_records(first: int, stop: int) -> list[str]:
    if stop <= first:
        return []
    return [f"record {first} is missing" if stop == first + 1 else f"records {first} to {stop - 1} are missing"]


def back_up(store: Store, target: Path) -> int:
    """Copy the archive as it stood at one moment, even while a run is writing. Returns the number of files."""
    if target.resolve().is_relative_to(store.folder.resolve()) or (target.exists() and any(target.iterdir())):
        raise ArchiveError(f"A backup needs a new or empty folder outside the archive, and {target} is not one.")
    create_private_folder(target)
    # The database takes its name last, so that an unfinished backup cannot pass for an archive.
    unfinished = (target / DATABASE).replace(target / "unfinished-backup")
    with closing(sqlite3.connect(unfinished)) as database:
        store.database.backup(database)
        copy = Store(target, database)
        names = copy.named_files()
    for name in names:
        write_whole(copy.shelf(name), store.get(name))
    unfinished.replace(target / DATABASE)
    return len(names)


def to_erase(catalogue: Catalogue, patient_id: str | None, photo: str | None) -> list[Capture]:
    """The photos that erasing would remove. A patient whose photos were all refiled has none, but still has records."""
    captures = list(catalogue.captures(patient_id)) if patient_id else by_photo_hash(catalogue, photo or "")
    if not captures and not any(catalogue.store.select("patient = ?", patient_id)):
        raise InputError(f"The archive has no {'patient' if patient_id else 'photo'} {patient_id or photo!r}.")
    return captures


def erase(catalogue: Catalogue, patient_id: str | None, captures: list[Capture]) -> Erasure:
    """Remove these photos, every record of them or of the patient, and every report that shows one of them."""
    store, photos = catalogue.store, [str(one.photo.sha256) for one in captures]
    doomed = {record.id: record for photo in photos for record in store.select("photo = ?", photo)}
    doomed |= {record.id: record for record in store.select("patient = ?", patient_id)}
    reports = {record.body for record in doomed.values() if record.kind == "report"}
    for body in reports:
        report = msgspec.json.decode(body, type=Issued)
        for photo in (*report.photos, *report.history):
            doomed |= {record.id: record for record in store.select("photo = ? AND body = ?", photo, body)}
    elsewhere = _copies(store, list(doomed.values()), captures)
    store.unshelve({name for record in doomed.values() for name in record.files.split()})
    with store.transaction():
        for record in doomed.values():
            # A blank keeps the numbering whole, so that a record removed in any other way still shows.
            store.write(Record(record.id, "erased", None, None, None, None, record.recorded[:4], "{}", ""))
        for photo in photos:
            store.add("barred", {}, photo)
            store.database.execute("DELETE FROM outdated WHERE photo = ?", (photo,))
        store.add("erasure", {"photos": len(photos), "records": len(doomed)})
    store.settle()
    store.database.execute("VACUUM")
    return Erasure(len(photos), len(doomed), elsewhere + (_mentions(store, patient_id) if patient_id else []))


def _copies(store: Store, doomed: list[Record], captures: list[Capture]) -> list[str]:
    places = [f"the original photo {one.photo.file}, in its photo folder" for one in captures]
    for record in (record for record in doomed if record.kind == "report"):
        report = msgspec.json.decode(record.body, type=Issued)
        places += [str(Path(report.out, f"reports-{record.date}", f"{report.stem}.{kind}")) for kind in report.files]
        places.append(f"the worklists, results, ledgers and review pictures in {report.out}")
    for record in (*doomed, *store.select("kind = 'copy' AND patient IS NULL")):
        if record.kind == "copy":
            places.append(f"what was exported to {msgspec.json.decode(record.body)['folder']}")
    if any(record.kind in ("review", "assignment") for record in doomed):
        folders = (msgspec.json.decode(record.body)["folder"] for record in store.select("kind = 'inbox'"))
        places += [f"files of decisions in {folder}" for folder in folders]
    return [*dict.fromkeys(places), "rosters, printouts and backups of the archive"]


def _mentions(store: Store, patient_id: str) -> list[str]:
    """Photos that stay, but whose file name or recorded conflict has the id in it."""
    token = re.compile(rf"(?<![A-Za-z0-9]){re.escape(patient_id)}(?![A-Za-z0-9])")
    mentions = {}
    for record in store.select("kind = 'capture' AND instr(body, ?)", patient_id):
        capture = msgspec.json.decode(record.body, type=Capture)
        conflict = capture.filing.conflict.values if capture.filing.conflict else {}
        if token.search(" ".join(map(str, [capture.photo.file, conflict.get("id", ""), conflict.get("ids", "")]))):
            mentions[record.photo] = f"the archived photo {str(record.photo)[:12]} ({capture.photo.file}) names this id"
    return list(mentions.values())

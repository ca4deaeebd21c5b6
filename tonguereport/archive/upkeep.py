"""Checking the archive and copying it. Neither needs to write to it, or keeps a writer waiting for long."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from tonguereport.archive import format1
from tonguereport.archive.opening import OWN_NAMES, create_private_folder
from tonguereport.archive.store import DATABASE, Store, digest_of
from tonguereport.common.errors import ArchiveError
from tonguereport.common.files import SYSTEM_FILES, is_empty, move, printable, write_whole
from tonguereport.records import Note

_ASTRAY = """SELECT v.photo FROM versions v LEFT JOIN photos p ON p.photo = v.photo
    WHERE v.id IN (SELECT max(id) FROM versions GROUP BY photo)
    AND (p.version IS NOT v.id OR p.patient_id IS NOT v.patient_id OR p.date IS NOT v.date)"""
_UNREVIEWED = """SELECT photo FROM photos p
    WHERE review NOT NULL AND review NOT IN (SELECT id FROM reviews WHERE photo = p.photo)
    OR review IS NULL AND EXISTS (
        SELECT 1 FROM reviews r JOIN versions v ON v.id = p.version WHERE r.photo = p.photo AND r.details IS v.details
    )"""


def count_records(store: Store) -> int:
    table = "records" if store.format == 1 else "seals"
    return int(store.value("SELECT seq FROM sqlite_sequence WHERE name = ?", table) or 0)


def find_damage(store: Store) -> Iterator[Note]:
    with closing(store.scratch_copy()) as copy:
        yield from (
            Note("damage.database", {"text": text}) for text in copy.column("PRAGMA integrity_check") if text != "ok"
        )
        yield from format1.find_damage(copy) if copy.format == 1 else _damaged_records(copy)
        named = copy.named_files()
    faults = {}
    for name in sorted(named):
        try:
            store.get(name)
        except ArchiveError as error:
            faults[name] = error.as_note
        except OSError as error:
            faults[name] = Note("damage.unreadable", {"file": str(store.shelf(name)), "cause": str(error.strerror)})
    strays = [path for path in store.folder.iterdir() if path.name not in OWN_NAMES]
    shelved = [path for path in store.folder.glob("files/**/*") if not path.is_dir()]
    # Staging holds what a killed writer left, under a hash or a hidden temporary name.
    strays += [path for path in store.folder.glob("staging/[!.]*") if not re.fullmatch("[0-9a-f]{64}", path.name)]
    named = store.named_files()  # Others may have added or erased some meanwhile.
    strays += [path for path in shelved if (path.name not in named or path != store.shelf(path.name)) and path.exists()]
    yield from (fault for name, fault in faults.items() if name in named)
    yield from (
        Note("damage.stray", {"file": printable(str(path))}) for path in sorted(strays) if not _is_clutter(path)
    )


def back_up(store: Store, target: Path) -> int:
    """Copy the archive as it stood at one moment, even while others write. Returns the number of files."""
    if target.resolve().is_relative_to(store.folder.resolve()) or not is_empty(target):
        raise ArchiveError(Note("error.backup_folder", {"folder": str(target)}))
    create_private_folder(target)
    # The database takes its name last, so that an unfinished backup cannot pass for an archive.
    unfinished = move(target / DATABASE, target / "unfinished-backup")
    with closing(Store(target, unfinished)) as copy:
        store.copy_database(copy)
        names = copy.named_files()
    for name in names:
        write_whole(copy.shelf(name), store.get(name))
    move(unfinished, target / DATABASE)
    return len(names)


def _damaged_records(store: Store) -> Iterator[Note]:
    yield from (Note("damage.earlier", {"text": text}) for text in store.column("SELECT description FROM old_damage"))
    expected = 1
    for number in (*store.column("SELECT id FROM seals ORDER BY id"), count_records(store) + 1):
        yield from format1.missing_records(expected, number)
        expected = number + 1
    tables = store.column("SELECT name FROM sqlite_master WHERE type = 'table'")
    for kind in store.column("SELECT DISTINCT kind FROM seals WHERE kind != 'erased'"):
        if kind not in tables:
            yield Note("damage.table", {"kind": kind})
            continue
        lost = store.column(f"SELECT id FROM seals WHERE kind = ? AND id NOT IN (SELECT id FROM {kind})", kind)
        yield from (Note("damage.missing", {"number": number}) for number in lost)
        with store.connection() as database:
            for row in database.execute(f"SELECT t.*, recorded, digest FROM {kind} t LEFT JOIN seals USING (id)"):
                values = dict(row)
                if values.pop("digest") != digest_of(values):
                    yield Note("damage.altered", {"number": row["id"], "kind": kind})
    yield from (Note("damage.filing", {"photo": photo}) for photo in store.column(_ASTRAY))
    yield from (Note("damage.review", {"photo": photo}) for photo in store.column(_UNREVIEWED))


def _is_clutter(path: Path) -> bool:
    """What Explorer and the Finder leave in a folder that someone has looked at."""
    return path.name.lower() in SYSTEM_FILES or path.name.startswith("._")

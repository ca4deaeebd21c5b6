"""The archive's storage: a table that only grows, and files named by their SHA-256.

A file waits in `staging` until the record that names it is committed, and only then moves to `files`. Whenever a
process dies, each file is therefore either accounted for, or in `staging` for the next writer to settle.
"""

import datetime
import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from tonguereport.common.errors import ArchiveError
from tonguereport.common.files import OWN_FOLDER_MARK, make_folder, write_whole

SCHEMA_VERSION = 1
DATABASE, LOCK = "archive.sqlite", "lock"
OWN_NAMES = {DATABASE, f"{DATABASE}-journal", LOCK, OWN_FOLDER_MARK, "files", "staging"}
_SCHEMA = f"""
BEGIN;
CREATE TABLE records (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    photo TEXT,
    patient TEXT,
    date TEXT,
    previous INTEGER,
    recorded TEXT NOT NULL,
    body TEXT NOT NULL,
    files TEXT NOT NULL,
    digest TEXT NOT NULL
);
CREATE INDEX by_photo ON records (photo, kind);
CREATE INDEX by_patient ON records (patient, kind, date);
CREATE INDEX by_date ON records (kind, date);
CREATE TABLE outdated (photo TEXT PRIMARY KEY);
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""

Kind = Literal["capture", "review", "assignment", "report", "inbox", "copy", "salt", "erasure", "barred", "erased"]


class Record(NamedTuple):
    """`body` is JSON, and `files` holds the hashes of its files, between spaces."""

    id: int
    kind: str
    photo: str | None
    patient: str | None
    date: str | None
    previous: int | None
    recorded: str
    body: str
    files: str
    digest: str = ""

    def sealed(self) -> "Record":
        return self._replace(digest=hashlib.sha256(msgspec.json.encode(self[:-1])).hexdigest())


class Store:
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder, self.database = folder, database
        self._staged: set[str] = set()

    def select(self, where: str, *values: Any) -> Iterator[Record]:
        """`where` is SQL from the program's own text. Users' text only ever comes in through `values`."""
        return map(Record._make, self.database.execute(f"SELECT * FROM records WHERE {where}", values))

    def latest(self, kind: Kind, photo: str | None) -> Record | None:
        return next(self.select("photo IS ? AND kind = ? ORDER BY id DESC LIMIT 1", photo, kind), None)

    def last_id(self) -> int:
        return int(self.database.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence").fetchone()[0])

    def add(
        self,
        kind: Kind,
        body: object,
        photo: str | None = None,
        patient: str | None = None,
        date: datetime.date | None = None,
        files: Sequence[str] = (),
    ) -> None:
        """Add a record that points to the last one of its kind for the photo. Call it inside `transaction`."""
        previous = self.latest(kind, photo) if photo else None
        now = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
        about = (photo, patient, date.isoformat() if date else None, previous.id if previous else None)
        self.write(Record(self.last_id() + 1, kind, *about, now, msgspec.json.encode(body).decode(), " ".join(files)))

    def write(self, record: Record) -> None:
        self.database.execute("REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", record.sealed())

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.database:
            yield
        while self._staged:
            self._shelve(self._staged.pop())

    def put(self, content: bytes) -> str:
        """Store a file, for a record of the same transaction to name."""
        name = hashlib.sha256(content).hexdigest()
        if not self.shelf(name).exists():
            write_whole(self.folder / "staging" / name, content)
            self._staged.add(name)
        return name

    def get(self, name: str) -> bytes:
        # The shelf is tried twice, since a writer may move the file between the first two looks.
        for path in (self.shelf(name), self.folder / "staging" / name, self.shelf(name)):
            with suppress(FileNotFoundError):
                if hashlib.sha256(content := path.read_bytes()).hexdigest() != name:
                    raise ArchiveError(f"The archived file {path} has changed. Restore it from a backup.")
                return content
        raise ArchiveError(f"The archived file {self.shelf(name)} is missing. Restore it from a backup.")

    def shelf(self, name: str) -> Path:
        return self.folder / "files" / name[:2] / name

    def named_files(self) -> set[str]:
        return {name for (names,) in self.database.execute("SELECT files FROM records") for name in str(names).split()}

    def unshelve(self, names: Iterable[str]) -> None:
        """Move files back to staging, where `settle` removes those that no record names any more."""
        make_folder(self.folder / "staging")
        for name in names:
            with suppress(FileNotFoundError):
                self.shelf(name).replace(self.folder / "staging" / name)

    def settle(self) -> None:
        waiting = list(self.folder.glob("staging/*"))
        named = self.named_files() if waiting else set()
        for path in waiting:
            if path.name in named:
                self._shelve(path.name)
            else:
                path.unlink()

    def _shelve(self, name: str) -> None:
        make_folder(self.shelf(name).parent)
        (self.folder / "staging" / name).replace(self.shelf(name))


@contextmanager
def open_store(folder: Path, access: Literal["read", "hold", "write", "create"]) -> Iterator[Store]:
    """Every access but `read` waits until it has the archive to itself. `hold` does so to read, and changes nothing."""
    try:
        if access == "create" and not (folder / DATABASE).exists():
            create_private_folder(folder)
        if not (folder / DATABASE).is_file():
            raise ArchiveError(f"There is no archive in {folder}.")
        address = f"{(folder / DATABASE).resolve().as_uri()}?mode=rw"
        with closing(sqlite3.connect(address, uri=True, timeout=600)) as database:
            if _version(database) > SCHEMA_VERSION:
                raise ArchiveError(f"The archive {folder} is from a newer tonguereport. Upgrade to use it.")
            with nullcontext() if access == "read" else _lock(folder):
                if not _version(database):
                    if any(folder.glob("files/*")):
                        raise ArchiveError(f"The database in {folder} is empty. Restore the archive from a backup.")
                    database.executescript(_SCHEMA)
                database.execute("PRAGMA secure_delete = ON")
                store = Store(folder, database)
                if access in ("write", "create"):
                    store.settle()
                yield store
    except (sqlite3.Error, msgspec.DecodeError) as error:
        raise ArchiveError(f"The archive {folder} cannot be used: {error}. Try `archive verify`.") from error


def create_private_folder(folder: Path) -> None:
    make_folder(folder)
    if (folder / DATABASE).exists():
        return  # Another run has just made it.
    if not set(os.listdir(folder)) <= OWN_NAMES - {"files"} and not (folder / DATABASE).exists():
        raise ArchiveError(f"{folder} holds other files and no {DATABASE}. Give an archive a new or empty folder.")
    folder.chmod(0o700)
    for name in (OWN_FOLDER_MARK, DATABASE):
        (folder / name).touch(0o600)


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _lock(folder: Path) -> AbstractContextManager[object]:
    from filelock import FileLock  # Listing needs no lock, and should start quickly.

    return FileLock(folder / LOCK, mode=0o600)

"""The archive's storage: short transactions on one SQLite database, and files named by their SHA-256.

A file waits in `staging` until the row that names it is committed, and only then moves to `files`. Whenever a
process dies, each file is therefore either accounted for, or in `staging` for the next writer to settle.
"""

import datetime
import hashlib
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from tonguereport.common.errors import ArchiveError
from tonguereport.common.files import make_folder, move, remove, write_whole
from tonguereport.records import Note

DATABASE = "archive.sqlite"
_WAIT_SECONDS = 600
_NAMED_FILES = """SELECT photo FROM analyses UNION SELECT picture FROM analyses
    UNION SELECT pdf FROM reports WHERE pdf NOT NULL UNION SELECT html FROM reports WHERE html NOT NULL"""


class _Turn(threading.local):
    """The connection that this thread has borrowed."""

    database: sqlite3.Connection | None = None


class Store:
    """Any thread may use it. SQL comes from the program's own text, and users' text only through `values`."""

    def __init__(self, folder: Path, database: Path | str) -> None:
        self.folder, self._database = folder, database
        #: Migrations set this, so that rows keep the time at which they were first recorded.
        self.backdated: str | None = None
        self._idle: list[sqlite3.Connection] = []
        self._turn, self._writer = _Turn(), threading.Lock()
        self._staged: set[str] = set()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @property
    def format(self) -> int:
        return int(self.value("PRAGMA user_version"))

    def rows(self, sql: str, *values: Any) -> list[sqlite3.Row]:
        with self.connection() as database:
            return database.execute(sql, values).fetchall()

    def row(self, sql: str, *values: Any) -> sqlite3.Row | None:
        return next(iter(self.rows(sql, *values)), None)

    def value(self, sql: str, *values: Any) -> Any:
        return row[0] if (row := self.row(sql, *values)) else None

    def column(self, sql: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]

    def execute(self, sql: str, *values: Any) -> sqlite3.Cursor:
        """Change something, inside `transaction`."""
        assert self._turn.database
        return self._turn.database.execute(sql, values)

    def execute_script(self, script: str) -> None:
        """SQLite's own `executescript` would commit the transaction."""
        statement = ""
        for part in script.split(";"):
            if sqlite3.complete_statement(statement := f"{statement}{part};"):
                self.execute(statement)
                statement = ""

    def add(self, table: str, **columns: Any) -> int:
        """Add a row of history with its seal, and return its id."""
        recorded = self.backdated or datetime.datetime.now().astimezone().isoformat(timespec="seconds")
        number = self.execute("INSERT INTO seals VALUES (NULL, ?, ?, '')", table, recorded).lastrowid
        assert number
        names, places = ", ".join(columns), ", ?" * len(columns)
        self.execute(f"INSERT INTO {table} (id, {names}) VALUES (?{places})", number, *columns.values())
        self.seal(table, number)
        return number

    def seal(self, table: str, number: int) -> None:
        (row,) = self.rows(f"SELECT t.*, recorded FROM {table} t JOIN seals USING (id) WHERE id = ?", number)
        self.execute("UPDATE seals SET digest = ? WHERE id = ?", digest_of(dict(row)), number)

    def count(self, name: str) -> int:
        """The next number of this counter."""
        self.execute("INSERT INTO counters VALUES (?, 1) ON CONFLICT (name) DO UPDATE SET count = count + 1", name)
        return int(self.value("SELECT count FROM counters WHERE name = ?", name))

    def changes(self) -> int:
        return int(self.value("SELECT count FROM counters WHERE name = 'changes'") or 0)

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        if self._turn.database:
            yield self._turn.database
            return
        try:
            try:
                self._turn.database = self._idle.pop()
            except IndexError:
                self._turn.database = self._connect()
            try:
                yield self._turn.database
            finally:
                database, self._turn.database = self._turn.database, None
                database.rollback()
                self._idle.append(database)
        except sqlite3.Error as error:
            raise unusable(self.folder, error) from error

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Several reads that see the same moment. Writers wait meanwhile."""
        with self.connection() as database:
            if not database.in_transaction:
                database.execute("BEGIN")
            yield

    @contextmanager
    def transaction(self, quiet: bool = False) -> Iterator[None]:
        """One writer's turn. What is `quiet` changes no worklist, and leaves `changes` as it is."""
        with self.connection() as database:
            if database.in_transaction:
                yield
                return
            with self._writer:
                database.execute("BEGIN IMMEDIATE")
                before, self._staged = database.total_changes, set()
                with database:
                    yield
                    if not quiet and database.total_changes != before:
                        self.count("changes")
                for name in self._staged:
                    self._shelve(name)

    def copy_database(self, target: Store) -> None:
        with self.connection() as source, target.connection() as copy:
            source.backup(copy)

    def scratch_copy(self) -> Store:
        """The database as it is now, in a temporary file that has no name. Only one thread may use it."""
        copy = Store(self.folder, "")
        self.copy_database(copy)
        return copy

    def put(self, content: bytes) -> str:
        """Store a file, for a row of the same transaction to name."""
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
                    raise ArchiveError(Note("error.file_changed", {"file": str(path)}))
                return content
        raise ArchiveError(Note("error.file_missing", {"file": str(self.shelf(name))}))

    def shelf(self, name: str) -> Path:
        return self.folder / "files" / name[:2] / name

    def named_files(self) -> set[str]:
        if self.format == 1:
            return {name for names in self.column("SELECT files FROM records") for name in str(names).split()}
        return set(self.column(_NAMED_FILES))

    def unshelve(self, names: Iterable[str]) -> None:
        """Move files back to staging, where `settle` removes those that no row names any more."""
        make_folder(self.folder / "staging")
        for name in names:
            with suppress(FileNotFoundError):
                move(self.shelf(name), self.folder / "staging" / name)

    def settle(self) -> None:
        with self.transaction():  # No other writer is then between storing a file and naming it.
            waiting = list(self.folder.glob("staging/*"))
            named = self.named_files() if waiting else set()
            for path in waiting:
                if path.name in named:
                    self._shelve(path.name)
                else:
                    remove(path)

    def _shelve(self, name: str) -> None:
        make_folder(self.shelf(name).parent)
        with suppress(FileNotFoundError):  # Another writer has settled it.
            move(self.folder / "staging" / name, self.shelf(name))

    def _connect(self) -> sqlite3.Connection:
        # A plain path, since SQLite refuses the URI of a Windows share. A read-only file opens for reading.
        database = sqlite3.connect(self._database, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        database.row_factory = sqlite3.Row
        database.execute("PRAGMA secure_delete = ON")
        return database


def digest_of(row: Mapping[str, Any]) -> str:
    """Empty columns are left out, so that a later format can add some."""
    filled = {name: value for name, value in row.items() if value is not None}
    return hashlib.sha256(msgspec.json.encode(filled, order="sorted")).hexdigest()


def unusable(folder: Path, error: Exception) -> ArchiveError:
    return ArchiveError(Note("error.archive_unusable", {"folder": str(folder), "cause": str(error)}))

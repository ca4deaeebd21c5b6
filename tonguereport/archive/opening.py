"""Opening an archive: made if it is new, migrated if it is old, and left untouched if it is only read."""

import os
from contextlib import closing
from pathlib import Path
from typing import Literal

lazy from filelock import FileLock

from tonguereport.archive.store import DATABASE, Store
from tonguereport.common.errors import ArchiveError
from tonguereport.common.files import OWN_FOLDER_MARK, SYSTEM_FILES, make_folder
from tonguereport.records import Note
lazy from tonguereport.archive.schema import migrate

FORMAT = 2
Access = Literal["as_is", "read", "write", "create"]
#: Format 1's writers hold this file for a whole run.
_LOCK = "lock"
OWN_NAMES = {DATABASE, f"{DATABASE}-journal", _LOCK, OWN_FOLDER_MARK, "files", "staging", "tls"}


def open_store(folder: Path, access: Access) -> Store:
    """`as_is` gives any format, to check or copy. `read` migrates a temporary copy of an older one."""
    if access == "create" and not (folder / DATABASE).exists():
        create_private_folder(folder)
    if not (folder / DATABASE).is_file():
        raise ArchiveError(Note("error.no_archive", {"folder": str(folder)}))
    store = Store(folder, (folder / DATABASE).absolute())
    try:
        return _prepared(store, access)
    except BaseException:
        store.close()
        raise


def _prepared(store: Store, access: Access) -> Store:
    has_files, found = any(store.folder.glob("files/*")), store.format
    if found > FORMAT:
        raise ArchiveError(Note("error.newer_archive", {"folder": str(store.folder)}))
    if has_files and not found:
        raise ArchiveError(Note("error.empty_database", {"folder": str(store.folder)}))
    writing = access in ("write", "create")
    if found < FORMAT and not (found and access == "as_is"):
        if writing:
            with FileLock(store.folder / _LOCK, mode=0o600):
                migrate(store)
        else:
            with closing(store):
                store = store.scratch_copy()
            migrate(store)
    if writing:
        store.settle()
    return store


def create_private_folder(folder: Path) -> None:
    make_folder(folder)
    names = {name for name in os.listdir(folder) if name.lower() not in SYSTEM_FILES}
    if (folder / DATABASE).exists():
        return  # Another run has just made it.
    if not names <= OWN_NAMES - {"files"}:
        raise ArchiveError(Note("error.foreign_folder", {"folder": str(folder), "database": DATABASE}))
    folder.chmod(0o700)
    for name in (OWN_FOLDER_MARK, DATABASE):
        (folder / name).touch(0o600)

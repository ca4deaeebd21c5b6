"""Writing files whole or not at all, closed to other users and open to the destination's group."""

import os
import secrets
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from tonguereport.common.errors import OutputError
from tonguereport.records import Note

#: A folder that holds a file of this name is the product's own, and is never scanned for photos.
OWN_FOLDER_MARK = ".tonguereport"
#: What Explorer and the Finder leave behind, in lower case.
SYSTEM_FILES = {".ds_store", "thumbs.db", "ehthumbs.db", "desktop.ini"}
_PARTIAL = ".tonguereport-partial"
_ABANDONED_AFTER_SECONDS = 3600
_MOST_SPARE_NAMES = 20
# A virus scanner or an indexer holds a new file for a moment, and Windows then refuses to rename or delete it.
_RETRY_SECONDS = (0.02, 0.05, 0.1, 0.2, 0.4)


def make_folder(folder: Path) -> None:
    """Create the folder and its missing parents. Folders that exist keep their permissions."""
    for missing in reversed(list(takewhile(lambda path: not path.is_dir(), (folder, *folder.parents)))):
        # On Windows, 0o700 would replace the access list that the folder inherits with one for its owner alone.
        missing.mkdir(0o700 if _has_modes() else 0o777, exist_ok=True)
        _share_with_group(missing, 0o700, 0o2070)


def is_empty(folder: Path) -> bool:
    """Whether a folder is still to be made, or holds nothing of a user's."""
    return not folder.exists() or (folder.is_dir() and {name.lower() for name in os.listdir(folder)} <= SYSTEM_FILES)


def move(source: Path, target: Path) -> Path:
    """Rename, over whatever is there, and wait a little for another program to let go of either file."""
    return _patiently(lambda: source.replace(target))


def remove(path: Path) -> None:
    _patiently(lambda: path.unlink(missing_ok=True))


def _patiently[T](action: Callable[[], T]) -> T:
    for seconds in _RETRY_SECONDS:
        with suppress(PermissionError):
            return action()
        time.sleep(seconds)
    return action()


def spare_names(path: Path) -> list[Path]:
    return [path.with_stem(f"{path.stem} ({number})") for number in range(2, _MOST_SPARE_NAMES)]


def require_writable(folder: Path) -> None:
    """Create the folder and write to it, so that a problem shows before the work and not after it."""
    try:
        make_folder(folder)
        probe = _partial_in(folder)
        probe.write_bytes(b"probe")
        remove(probe)
    except OSError as error:
        raise OutputError(
            Note("error.cannot_write_folder", {"folder": str(folder), "cause": str(error.strerror)})
        ) from error


def write_whole(path: Path, content: bytes, spares: Iterable[Path] | None = None) -> Path:
    """Write and return `path`, or a spare name beside it if another program holds the file open."""
    partial = _partial_in(path.parent)
    try:
        make_folder(path.parent)
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        _share_with_group(partial, 0o600, 0o060)
        with suppress(PermissionError):
            return move(partial, path)
        for spare in spare_names(path) if spares is None else spares:
            with suppress(PermissionError):
                return partial.replace(spare)
        return partial.replace(path)
    except OSError as error:
        raise cannot_write(path, error) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def cannot_write(path: Path, error: OSError) -> OutputError:
    return OutputError(Note("error.cannot_write", {"file": str(path), "cause": str(error.strerror)}))


def sweep_partials(folder: Path) -> None:
    """Remove what killed runs left half written. Fresh files may belong to a run that is still going."""
    for partial in folder.glob(f".*{_PARTIAL}"):
        with suppress(OSError):
            if time.time() - partial.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                partial.unlink()


def printable(name: str) -> str:
    """A file name whose bytes are not valid text, with those bytes written as escapes."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _partial_in(folder: Path) -> Path:
    return folder / f".{secrets.token_hex(8)}{_PARTIAL}"


def _has_modes() -> bool:
    return os.name == "posix"


def _share_with_group(path: Path, owner_bits: int, group_bits: int) -> None:
    if not _has_modes():
        return  # Windows hands the folder's access list down by itself.
    parent = path.parent.stat()
    # If the file cannot join the folder's group, its own group must not gain access instead.
    with suppress(OSError):
        if path.stat().st_gid != parent.st_gid:
            os.chown(path, -1, parent.st_gid)
        path.chmod(owner_bits | parent.st_mode & group_bits)

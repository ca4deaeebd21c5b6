"""Writing files whole or not at all, closed to other users and open to the destination's group."""

import os
import secrets
import time
from contextlib import suppress
from pathlib import Path

from tonguereport.common.errors import OutputError

#: A folder that holds a file of this name is the product's own, and is never scanned for photos.
OWN_FOLDER_MARK = ".tonguereport"
_PARTIAL = ".tonguereport-partial"
_ABANDONED_AFTER_SECONDS = 3600
_MOST_SPARE_NAMES = 20


def make_folder(folder: Path) -> None:
    """Create the folder and its missing parents. Folders that exist keep their permissions."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(0o700, exist_ok=True)
        _share_with_group(folder, 0o700, 0o2070)


def require_writable(folder: Path) -> None:
    """Create the folder and write to it, so that a problem shows before the work and not after it."""
    try:
        make_folder(folder)
        probe = _partial_in(folder)
        probe.write_bytes(b"probe")
        probe.unlink()
    except OSError as error:
        raise OutputError(f"Cannot write to the folder {folder}: {error.strerror}.") from error


def write_whole(path: Path, content: bytes) -> Path:
    """Write and return `path`, or a spare name beside it if another program holds the file open."""
    partial = _partial_in(path.parent)
    try:
        make_folder(path.parent)
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        _share_with_group(partial, 0o600, 0o060)
        for number in range(1, _MOST_SPARE_NAMES):
            with suppress(PermissionError):
                return partial.replace(path if number == 1 else path.with_stem(f"{path.stem} ({number})"))
        return partial.replace(path)
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            partial.unlink()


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


def _share_with_group(path: Path, owner_bits: int, group_bits: int) -> None:
    if os.name != "posix":
        return  # Windows hands the folder's access list down by itself.
    parent = path.parent.stat()
    # If the file cannot join the folder's group, its own group must not gain access instead.
    with suppress(OSError):
        if path.stat().st_gid != parent.st_gid:
            os.chown(path, -1, parent.st_gid)
        path.chmod(owner_bits | parent.st_mode & group_bits)

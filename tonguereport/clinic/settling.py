"""Telling the files of a watched folder that are whole from those that are still being copied."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tonguereport.common.errors import InputError
from tonguereport.intake.scan import walk
from tonguereport.records import Note

#: A file's size and time.
Stamp = tuple[int, int]


@dataclass(frozen=True)
class Listing:
    """`closed` names the subfolders that cannot be listed."""

    settled: dict[Path, Stamp]
    changing: set[Path]
    closed: list[Note]


class Settling:
    """A file has settled once its stamp has stood still for `seconds`. No file is opened."""

    def __init__(self, folder: Path, seconds: float) -> None:
        self._folder, self._seconds = folder, seconds
        self._seen: dict[Path, tuple[Stamp, float]] = {}

    def look(self, also: Path | None) -> Listing:
        """The folder's files, and one that may lie elsewhere."""
        if not self._folder.is_dir():
            raise InputError(Note("error.no_folder", {"folder": str(self._folder)}))
        closed: list[Note] = []
        paths = list(walk(self._folder, closed))
        if closed and not paths:
            raise InputError(closed[0])
        now, seen = time.monotonic(), {}
        for path in (*paths, *filter(None, [also])):
            with suppress(OSError):
                status = os.stat(path)
                stamp, before = (status.st_size, status.st_mtime_ns), self._seen.get(path)
                seen[path] = before if before and before[0] == stamp else (stamp, now)
        self._seen = seen
        settled = {path: stamp for path, (stamp, since) in seen.items() if now - since >= self._seconds}
        return Listing(settled, seen.keys() - settled.keys(), closed)

"""The ledger in each day's folder of reports: which files the product wrote there, and of whom.

It is also the file that marks the folder as the product's own, and all that a run without an archive remembers.
"""

import datetime
import hashlib
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from tonguereport.common.files import OWN_FOLDER_MARK, cannot_write, write_whole
from tonguereport.records import Review, Signature

KINDS = ("pdf", "html")


@dataclass(frozen=True)
class Line:
    """One issue of a report. `files` maps names to hashes, and is empty in what the first release wrote."""

    stem: str
    patient_id: str | None
    photos: tuple[str, ...]
    source: str
    files: dict[str, str] = field(default_factory=dict)
    #: Whether the date was entered by a person.
    dated: bool = False
    signature: Signature | None = None
    reviews: dict[str, Review] = field(default_factory=dict)


_line = msgspec.json.Decoder(Line)


class Ledger:
    def __init__(self, out: Path, date: datetime.date) -> None:
        self.date, self.folder = date, out / f"reports-{date}"
        self._by_stem: dict[str, list[Line]] = defaultdict(list)
        self._by_photo: dict[str | None, list[Line]] = defaultdict(list)
        self._read_to = 0
        self.read()

    def read(self) -> None:
        """Take in what was added since the last look, by any process."""
        with suppress(FileNotFoundError, NotADirectoryError), (self.folder / OWN_FOLDER_MARK).open("rb") as file:
            file.seek(self._read_to)
            for text in file:
                with suppress(msgspec.DecodeError):  # A full disk can leave half a line.
                    line = _line.decode(text)
                    self._by_stem[line.stem].append(line)
                    for photo in line.photos:
                        self._by_photo[photo].append(line)
                    self._read_to = file.tell()

    def add(self, line: Line) -> None:
        if self._by_stem[line.stem][-1:] == [line]:
            return
        path = self.folder / OWN_FOLDER_MARK
        if not path.exists():
            write_whole(path, b"")
        try:
            with path.open("ab") as file:
                file.write(b"\n" + msgspec.json.encode(line))
        except OSError as error:
            raise cannot_write(self.folder, error) from error
        self.read()

    @property
    def photos(self) -> list[str]:
        return list(map(str, self._by_photo))

    def of_photo(self, photo: str | None) -> list[Line]:
        return self._by_photo.get(photo, [])

    def paths(self, stem: str) -> list[Path]:
        """The files that exist under the names of this report."""
        names = {f"{stem}.{kind}" for kind in KINDS} | {name for line in self._by_stem[stem] for name in line.files}
        return [path for name in sorted(names) if Path(name).name == name and (path := self.folder / name).is_file()]

    def origin(self, stem: str, path: Path) -> Line | None:
        """The issue that wrote this file, or None if it is someone else's or has been changed since."""
        lines = self._by_stem[stem]
        if hashed := [line for line in lines if path.name in line.files]:
            now = hash_of(path.read_bytes())
            return next((line for line in reversed(hashed) if line.files[path.name] == now), None)
        return next((line for line in lines if not line.files and path.stem == stem), None)


def hash_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()

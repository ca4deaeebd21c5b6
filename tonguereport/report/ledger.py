"""The ledger in each day's folder of reports: which files the product wrote there, and of whom.

It is also the file that marks the folder as the product's own, and all that a run without an archive remembers.
"""

import datetime
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import msgspec

from tonguereport.common.files import OWN_FOLDER_MARK, cannot_write, write_whole
from tonguereport.common.people import folded
from tonguereport.records import Patient, Review, Signature, Visit

KINDS = ("pdf", "html")
_PHOTOS = re.compile(rb'"photos":\["([^\]]*)"\]')


@dataclass(frozen=True)
class Line:
    """One issue of a report. `files` maps names to hashes, and is empty in what the first release wrote."""

    stem: str
    patient_id: str | None
    photos: tuple[str, ...]
    files: dict[str, str] = field(default_factory=dict)
    #: What each photo's file was called, and a digest of what was said of the patient.
    names: dict[str, str] = field(default_factory=dict)
    details: str = ""
    #: A digest of the patient's name alone.
    person: str = ""
    #: The photos whose date a person entered, and those of which a person said whose they are.
    dated: tuple[str, ...] = ()
    assigned: tuple[str, ...] = ()
    signature: Signature | None = None
    reviews: dict[str, Review] = field(default_factory=dict)

    @classmethod
    def of(cls, visit: Visit, stem: str, files: dict[str, str]) -> Self:
        captures = {str(capture.photo.sha256): capture for capture in visit.readable}
        return cls(
            stem,
            visit.captures[0].patient_id,
            photos_of(visit),
            files,
            names={photo: capture.photo.file for photo, capture in captures.items()},
            details=details_of(visit.patient),
            person=_person_of(visit.patient),
            dated=tuple(photo for photo, capture in captures.items() if capture.filing.date_source == "option"),
            assigned=tuple(photo for photo, capture in captures.items() if capture.filing.matched_by == "assignment"),
            signature=visit.signature,
            reviews={
                photo: capture.review for photo, capture in captures.items() if visit.signature and capture.review
            },
        )

    def names_another(self, patient: Patient) -> bool:
        return bool(self.person) and _person_of(patient) not in ("", self.person)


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

    def of_photo(self, photo: str | None) -> list[Line]:
        return self._by_photo.get(photo, [])

    def has_hashes(self, stem: str) -> bool:
        return any(line.files for line in self._by_stem[stem])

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


class Ledgers:
    """The ledgers of an output folder, each read when it is first needed."""

    def __init__(self, out: Path) -> None:
        self._out = out
        self._by_date: dict[datetime.date, Ledger] = {}

    def of_day(self, date: datetime.date) -> Ledger:
        if date not in self._by_date:
            self._by_date[date] = Ledger(self._out, date)
        return self._by_date[date]

    def issues(self, photo: str | None, date: datetime.date | None = None) -> Iterator[tuple[Ledger, Line]]:
        """The photo's reports of one day, or of any day on which it had one before this job. The latest come first."""
        ledgers = map(self.of_day, [date] if date else self._dates.get(str(photo).encode(), ()))
        return ((ledger, line) for ledger in ledgers for line in reversed(ledger.of_photo(photo)))

    @cached_property
    def _dates(self) -> dict[bytes, list[datetime.date]]:
        """Found without decoding, since years of ledgers may lie here."""
        dates = defaultdict(list)
        for path in sorted(self._out.glob(f"reports-*/{OWN_FOLDER_MARK}")):
            with suppress(ValueError, OSError):
                date = datetime.date.fromisoformat(path.parent.name.removeprefix("reports-"))
                for photo in set(b'","'.join(_PHOTOS.findall(path.read_bytes())).split(b'","')):
                    dates[photo].append(date)
        return dates


def photos_of(visit: Visit) -> tuple[str, ...]:
    return tuple(sorted(str(capture.photo.sha256) for capture in visit.readable))


def details_of(patient: Patient | None) -> str:
    """Empty where nothing but the id is known, which contradicts nothing."""
    said = (patient.name, patient.sex, patient.birth_date, patient.notes) if patient else ()
    return hash_of(msgspec.json.encode(said))[:8] if any(said) else ""


def _person_of(patient: Patient | None) -> str:
    name = folded(patient.name or "") if patient else ""
    return name and hash_of(name.encode())[:8]


def hash_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()

"""A photo folder's rosters. Each photo is filed by the nearest one above it, so every day's folder may have its own."""

import datetime
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tonguereport.common.errors import InputError
from tonguereport.common.files import printable
from tonguereport.common.messages import Translator
from tonguereport.common.options import Options
from tonguereport.common.people import differ
from tonguereport.intake.dates import date_in_path
from tonguereport.intake.filing import Naming, file_photos, without_shared_bytes
from tonguereport.intake.roster import FILE_NAMES, Roster, find_roster, patients_by_visit, read_roster
from tonguereport.records import Filed, Filing, Note, Patient, PhotoFile


@dataclass
class _Part:
    """A roster, and the last filing by it, which holds while the same photos are given."""

    roster: Roster
    read_from: object = None
    given: object = None
    filed: Sequence[Filed] = ()
    notices: Sequence[Note] = ()


class Rosters:
    def __init__(self, options: Options, folder: Path) -> None:
        self._options, self._folder = options, folder
        #: By the path of the roster's folder within the photo folder, which for the top is empty.
        self._parts = {"": _Part(Roster())}

    def among(self, files: Iterable[Path]) -> list[Path]:
        """The roster that the options name, or else those that are among the folder's files."""
        if self._options.roster:
            return [Path(self._options.roster)]
        return sorted(path for path in files if path.name.lower() in FILE_NAMES)

    def read(self, stamps: Mapping[Path, object]) -> bool:
        """Read those whose stamp is new, and return whether anything has changed."""
        parts = {"": self._parts[""] if self._parts[""].read_from is None else _Part(Roster())}
        for path, stamp in stamps.items():
            below = not self._options.roster and path.parent != self._folder
            place = printable(path.parent.relative_to(self._folder).as_posix()) if below else ""
            known = self._parts.get(place)
            parts[place] = (
                known if known and known.read_from == (path, stamp) else _Part(self._read(path, below), (path, stamp))
            )
        changed = parts.keys() != self._parts.keys() or any(
            part is not self._parts[place] for place, part in parts.items()
        )
        self._parts = parts
        return changed

    @property
    def latest(self) -> Roster:
        """For a photo that is in no folder."""
        return self._parts[""].roster if self._parts[""].read_from else self._parts[max(self._parts)].roster

    def appointments(self) -> list[tuple[datetime.date | None, Patient]]:
        """Every sound row as a visit. One without a date has the day that its roster's folder is named for."""
        return [
            (date or date_in_path(place), patient)
            for place, part in self._parts.items()
            for date, patient in patients_by_visit(part.roster)
        ]

    def file(
        self, photos: Collection[PhotoFile], naming: Naming, entered: Mapping[str | None, datetime.date]
    ) -> tuple[list[Filed], list[Note]]:
        groups = defaultdict[str, list[PhotoFile]](list)
        for photo in sorted(photos, key=lambda photo: photo.file.split("/")):
            place = photo.file.rpartition("/")[0]
            while place not in self._parts:
                place = place.rpartition("/")[0]
            groups[place].append(photo)
        for place, part in self._parts.items():
            dates = {photo.sha256: entered[photo.sha256] for photo in groups[place] if photo.sha256 in entered}
            if part.given != (groups[place], naming, dates):
                part.filed, part.notices = file_photos(groups[place], self._folder, part.roster, naming, dates)
                part.given = groups[place], naming, dates
        filed = [pair for part in self._parts.values() for pair in part.filed]
        if len(self._parts) > 1:
            files = [photo for photo, _ in filed]
            filed = list(
                zip(
                    files,
                    without_shared_bytes(files, _without_shared_ids([filing for _, filing in filed])),
                    strict=True,
                )
            )
        return filed, [note for part in self._parts.values() for note in part.notices]

    def _read(self, path: Path, below: bool) -> Roster:
        """One day's faulty roster must not stop the other days."""
        try:
            if not self._options.roster:
                find_roster(path.parent)  # It refuses a folder that has two.
            return read_roster(path, self._options.columns, self._options.encoding)
        except InputError as error:
            if not below:
                raise
            return Roster(notices=(Note("failure.roster", {"cause": error.said(Translator(self._options.lang))}),))


def _without_shared_ids(filings: list[Filing]) -> list[Filing]:
    """Two rosters may give one id to two people on one day. Their photos must not become one visit."""
    people = defaultdict(set)
    for filing in filings:
        if filing.patient:
            people[filing.patient.id, filing.date].add(filing.patient)
    return [
        filing.doubted(Note("conflict.two_rosters", {"id": filing.patient.id}))
        if filing.patient and any(differ(filing.patient, other) for other in people[filing.patient.id, filing.date])
        else filing
        for filing in filings
    ]

"""Deciding whose each photo is, and of which day. Nothing is merged on a guess: in doubt, a photo is unidentified."""

import datetime
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from tonguereport.common.errors import UsageError
from tonguereport.intake.clues import FileIndex, IdIndex, named_folders, path_parts
from tonguereport.intake.dates import date_in_path
from tonguereport.intake.roster import Entry, Roster, normal_id, patient_at_visit
from tonguereport.records import DateSource, Filed, Filing, Match, Note, Patient, PhotoFile


@dataclass(frozen=True)
class Naming:
    """What the user said about where ids and the date are."""

    patient_from: Literal["name", "folder"] | None = None
    pattern: str | None = None
    date: datetime.date | None = None
    issuer: str | None = None
    hospital_ids: bool = False

    def __post_init__(self) -> None:
        if self.pattern is None:
            return
        if self.patient_from:
            raise UsageError("Give either --patient-from or --patient-pattern, not both.")
        try:
            groups = re.compile(self.pattern).groupindex
        except re.error as error:
            raise UsageError(f"--patient-pattern is not a regular expression: {error}.") from error
        if "id" not in groups:
            raise UsageError("--patient-pattern needs a group named id, as in '(?P<id>P[0-9]+)'.")


class _Claim(NamedTuple):
    patient_id: str
    matched_by: Match
    rows: list[Entry]


class _DoubtError(Exception):
    def __init__(self, note: Note) -> None:
        self.note = note


def file_photos(
    photos: Sequence[PhotoFile], folder: Path, roster: Roster, naming: Naming
) -> tuple[Sequence[Filed], list[Note]]:
    """Each photo with its filing, and what the assistant should know about the roster."""
    clerk = _Clerk(photos, folder, roster, naming)
    filings = _without_shared_bytes(photos, [clerk.file(photo) for photo in photos])
    unused = [
        Note("notice.row_without_photo", {"row": entry.line, "id": entry.patient.id})
        for entry in roster.entries
        if entry.line not in clerk.used_rows and not entry.fault
    ]
    return list(zip(photos, filings, strict=True)), [*roster.notices, *clerk.notices, *unused]


class _Clerk:
    def __init__(self, photos: Sequence[PhotoFile], folder: Path, roster: Roster, naming: Naming) -> None:
        self.naming, self.folder_name = naming, Path(os.path.abspath(folder)).name
        self.notices: list[Note] = []
        self.used_rows: set[int] = set()
        self.rows: dict[str, list[Entry]] = defaultdict(list)
        #: For each file, the rows whose image cell fits it, and how many files that cell's name fits.
        self.image_rows: dict[str, list[tuple[Entry, int]]] = defaultdict(list)
        files = FileIndex(folder, [photo.file for photo in photos])
        for entry in roster.entries:
            self.rows[entry.patient.id].append(entry)
            for fits in files.named_by(entry.image or ""):
                for file in fits:
                    self.image_rows[file].append((entry, len(fits)))
        self.ids = IdIndex(self.rows)
        self.places: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        for photo in photos if naming.patient_from == "folder" else ():
            if folders := named_folders(photo, self.rows):
                self.places[folders[-1]].add(tuple(name for name in folders if not date_in_path(name)))

    def file(self, photo: PhotoFile) -> Filing:
        stated = self._stated_id(photo)
        in_path = self._ids_in_path(photo.file, stated)
        path_date = date_in_path(f"{self.folder_name}|{photo.file}", in_path)
        own_date = photo.taken or path_date

        def dated(roster_date: datetime.date | None = None) -> Filing:
            dates: dict[DateSource, datetime.date | None]
            dates = {"option": self.naming.date, "exif": photo.taken, "path": path_date, "roster": roster_date}
            known = (Filing(date, source) for source, date in dates.items() if date)
            return next(known, Filing(photo.modified, "file_time"))

        try:
            claim = self._claim(photo.file, in_path, own_date or self.naming.date)
        except _DoubtError as doubt:
            return replace(dated(), conflict=doubt.note)
        if claim is None or not claim.rows:
            self._note_absence(photo.file, stated)
        if claim is None:
            return dated()
        patient_id, matched_by, rows = claim
        if not rows:
            return replace(dated(), patient=Patient(patient_id), matched_by=matched_by)
        self.used_rows.update(entry.line for entry in rows)
        dates = {entry.visit_date for entry in rows if entry.visit_date}
        filing = dated(dates.pop() if len(dates) == 1 else None)
        # The visit's details come from all of its rows, so that its photos agree on them.
        day = own_date or filing.date
        visit = [entry for entry in self.rows[patient_id] if entry.visit_date in (None, day) and not entry.fault]
        return replace(filing, patient=patient_at_visit(self.rows[patient_id], visit), matched_by=matched_by)

    def _stated_id(self, photo: PhotoFile) -> str | None:
        if self.naming.pattern:
            match = re.search(self.naming.pattern, photo.file)
            return normal_id(match["id"] or "") or None if match else None
        if self.naming.patient_from == "folder":
            return next(reversed(named_folders(photo, self.rows)), None)
        return normal_id(PurePosixPath(photo.file).stem) or None if self.naming.patient_from else None

    def _ids_in_path(self, file: str, stated: str | None) -> list[str]:
        if not (self.naming.patient_from or self.naming.pattern):
            return self.ids.in_path(file)
        if stated and self.naming.patient_from == "folder" and stated not in self.rows:
            # In P1/tongue, the roster shows that the last folder is not the patient's.
            return [stated, *(folder for folder in path_parts(file)[:-1] if folder in self.rows)]
        return [stated] if stated else []

    def _claim(self, file: str, in_path: list[str], day: datetime.date | None) -> _Claim | None:
        """The one patient that the photo fits."""
        by_image = self.image_rows.get(file, [])
        current = [(entry, fits) for entry, fits in by_image if not day or entry.visit_date in (None, day)]
        if not in_path:
            if by_image and not current:
                raise _DoubtError(_other_day([entry for entry, _ in by_image], day))
            if current and all(fits > 1 for _, fits in current):
                entry, fits = current[0]
                raise _DoubtError(Note("conflict.several_files", {"row": entry.line, "count": fits}))
        named = [entry for entry, fits in current if fits == 1]
        patients = list(dict.fromkeys([*in_path, *(entry.patient.id for entry in named)]))
        if len(patients) > 1:
            raise _DoubtError(Note("conflict.several_patients", {"ids": ", ".join(sorted(patients))}))
        if not patients:
            return None
        (patient_id,) = patients
        all_rows = self.rows.get(patient_id, [])
        rows = named or [entry for entry in all_rows if not day or entry.visit_date in (None, day)]
        if all_rows and not rows:
            raise _DoubtError(_other_day(all_rows, day))
        if fault := next((entry.fault for entry in rows if entry.fault), None):
            raise _DoubtError(fault)
        if not all_rows and len(self.places.get(patient_id, ())) > 1:
            # P1/front and P2/front are not one patient named front.
            raise _DoubtError(Note("conflict.several_folders", {"folder": patient_id}))
        stated: Match | None = "pattern" if self.naming.pattern else self.naming.patient_from
        return _Claim(patient_id, stated if stated and in_path else "roster_image" if named else "roster_id", rows)

    def _note_absence(self, file: str, stated: str | None) -> None:
        if lookalike := self.ids.lookalike(file, stated):
            self.notices.append(Note("notice.lookalike_id", {"file": file, "id": lookalike}))
        elif self.rows:
            self.notices.append(Note("notice.photo_without_row", {"file": file}))
        elif not stated and (self.naming.patient_from or self.naming.pattern):
            self.notices.append(Note("notice.no_id_in_path", {"file": file}))


def _other_day(rows: Sequence[Entry], day: datetime.date | None) -> Note:
    return Note("conflict.other_day", {"taken": str(day), "row": rows[0].line, "visit": str(rows[0].visit_date)})


def _without_shared_bytes(photos: Sequence[PhotoFile], filings: list[Filing]) -> list[Filing]:
    """One photo cannot show two people, so where copies are filed under several, none of them is trusted."""
    owners = defaultdict(set)
    for photo, filing in zip(photos, filings, strict=True):
        if filing.patient and not photo.problem:
            owners[photo.sha256].add(filing.patient.id)
    return [
        filing.doubted(Note("conflict.same_photo", {"ids": ", ".join(sorted(owners[photo.sha256]))}))
        if len(owners[photo.sha256]) > 1
        else filing
        for photo, filing in zip(photos, filings, strict=True)
    ]

"""Gathering all that speaks of a photo's patient: its header, its path and the roster's rows. `filing` weighs it."""

import datetime
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal

from tonguereport.common.errors import UsageError
from tonguereport.common.people import normal_id
from tonguereport.intake import clues
from tonguereport.intake.dates import date_in_path
from tonguereport.intake.dating import Calendar, Dating
from tonguereport.intake.names import Mention
from tonguereport.intake.roster import Entry, Roster
from tonguereport.records import Match, Note, PhotoFile

_HABIT = 3


@dataclass(frozen=True)
class Naming:
    """What the user said about where ids and the date are, and whose ids they are."""

    patient_from: Literal["name", "folder"] | None = None
    pattern: str | None = None
    date: datetime.date | None = None
    issuer: str | None = None
    hospital_ids: bool = False

    def __post_init__(self) -> None:
        if self.pattern is None:
            return
        if self.patient_from:
            raise UsageError(Note("error.two_namings"))
        try:
            groups = re.compile(self.pattern).groupindex
        except re.error as error:
            raise UsageError(Note("error.pattern", {"cause": str(error)})) from error
        if "id" not in groups:
            raise UsageError(Note("error.pattern_group"))

    @property
    def source(self) -> Match | None:
        return "pattern" if self.pattern else self.patient_from


@dataclass
class Evidence:
    photo: PhotoFile
    #: The ids that are specific enough to file the photo, and where each was found.
    ids: dict[str, Match] = field(default_factory=dict)
    #: Words that are built like the roster's ids, but have no row.
    other_ids: list[str] = field(default_factory=list)
    #: Numbers that equal an id, but seem to count shots.
    shots: list[str] = field(default_factory=list)
    #: Ids that stand in a longer name, as numbers too short to be sure of.
    numbers: list[str] = field(default_factory=list)
    #: Ids that would fit but for leading zeros or case.
    lookalikes: list[str] = field(default_factory=list)
    #: The names in each folder's name and then the file's.
    names: list[list[Mention]] = field(default_factory=list)
    #: The rows whose image cell fits the photo, and how many files that cell's name fits.
    image_rows: list[tuple[Entry, int]] = field(default_factory=list)
    dating: Dating = field(default=Dating(None, "path"))

    @property
    def mentions(self) -> list[Mention]:
        """The names in the path, those nearest to the file first."""
        return [mention for part in reversed(self.names) for mention in part]

    @property
    def named(self) -> list[str]:
        """The roster's patients whose name is in the path."""
        return [patient_id for mention in self.mentions for patient_id in mention.ids]


class Witness:
    """Gives the evidence on each of a folder's photos."""

    def __init__(self, photos: Sequence[PhotoFile], folder: Path | None, roster: Roster, naming: Naming) -> None:
        self._naming, self._folder_name = naming, Path(os.path.abspath(folder)).name if folder else ""
        self.rows: dict[str, list[Entry]] = {}
        self._image_rows: dict[str, list[tuple[Entry, int]]] = defaultdict(list)
        files = clues.FileIndex(self._folder_name, [photo.file for photo in photos])
        for entry in roster.entries:
            self.rows.setdefault(entry.patient.id, []).append(entry)
            for fits in files.named_by(entry.image) if entry.image else ():
                for file in fits:
                    self._image_rows[file].append((entry, len(fits)))
        self._ids, self.names = roster.ids, roster.names
        # The photo folder itself may be one patient's, as may the unknown one that an upload came from.
        top_names = [name for name in self.names.mentions(self._folder_name) if name.ids or not name.name.isascii()]
        self._top_names = [name for name in top_names if name.ids and not name.name.isascii()]
        has_id = bool(self._ids.in_part(self._folder_name)) and not self._folder_name.isdigit()
        self._is_upload = folder is None
        self._is_someones = bool(top_names) or has_id or self._is_upload
        self._calendar = Calendar(photos, self._folder_name)
        #: For each id that an option finds, the different folders in which it does, days aside.
        self.places: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        for photo in photos if naming.source else ():
            if stated := self._stated_id(photo):
                folders = clues.named_folders(photo, self.rows)
                self.places[stated].add(tuple(name for name in folders if not date_in_path(name)))
        self._numbers_recur = any(clues.is_small_number(found) and len(at) > 1 for found, at in self.places.items())

    def on_all(self, photos: Sequence[PhotoFile]) -> list[Evidence]:
        """A word that stands with the ids of many patients only looks like a name: it is a habit, or a physician's."""
        gathered = [self._on(photo) for photo in photos]
        seen_with: dict[str, set[str]] = defaultdict(set)
        for evidence in gathered:
            ids = {found for found in evidence.ids if re.search(r"\d", found) and not clues.is_short_number(found)}
            for mention in evidence.mentions:
                seen_with[mention.name] |= ids
        for evidence in gathered:
            evidence.names = [
                [mention for mention in part if mention.ids or len(seen_with[mention.name]) < _HABIT]
                for part in evidence.names
            ]
        return gathered

    def _on(self, photo: PhotoFile) -> Evidence:
        parts = clues.path_parts(photo.file)
        evidence = Evidence(photo, image_rows=self._image_rows.get(photo.file, []))
        evidence.names = [list(self.names.mentions(part)) for part in parts]
        evidence.names[0] += self._top_names
        header = photo.dicom.patient if photo.dicom else None
        stated = self._stated_id(photo)
        if header:
            evidence.ids[header.id] = "dicom"
            # Devices call their files IM0001, in folders such as SE0001.
            is_id = stated and (self._naming.pattern or clues.shape(stated) == (clues.shape(header.id) or ""))
            stated = stated if is_id and not clues.is_device_count(stated or "") else None
            parts = ["" if clues.is_device_count(part) else part for part in parts]
        may_count = self._is_upload or (self._numbers_recur and self._in_someones_folder(parts[:-1]))
        if stated and clues.is_small_number(stated) and may_count:
            evidence.shots.append(stated)
        elif stated and self._naming.source:
            evidence.ids.setdefault(stated, self._naming.source)
        # Where an option says where the id is, one that stands elsewhere can only contradict it.
        if evidence.ids or not self._naming.source:
            self._read_path(evidence, parts, stated)
        evidence.lookalikes = self._ids.lookalikes([*evidence.ids] or parts)
        candidates = [*evidence.ids, *evidence.named, *(entry.patient.id for entry, _ in evidence.image_rows)]
        rows = [entry for candidate in candidates for entry in self.rows.get(candidate, ())]
        evidence.dating = self._calendar.date(photo, list(evidence.ids), rows)
        return evidence

    def _stated_id(self, photo: PhotoFile) -> str | None:
        if self._naming.pattern:
            match = re.search(self._naming.pattern, photo.file)
            return normal_id(match["id"] or "") or None if match else None
        if self._naming.patient_from == "folder":
            return next(reversed(clues.named_folders(photo, self.rows)), None)
        return normal_id(PurePosixPath(photo.file).stem) or None if self._naming.patient_from else None

    def _read_path(self, evidence: Evidence, parts: list[str], stated: str | None) -> None:
        has_id = bool(evidence.ids)
        named = evidence.named
        for depth, part in enumerate(parts):
            if stated:
                part = part.replace(stated, " ")
            for patient_id in self._ids.in_part(part):
                is_file = depth == len(parts) - 1
                if has_id and is_file and clues.is_short_number(patient_id):
                    continue
                if not is_file and clues.is_year_or_month(part, evidence.photo) and patient_id not in named:
                    evidence.numbers.append(patient_id)
                elif clues.is_small_number(patient_id) and self._counts_shots(parts[:depth], has_id):
                    evidence.shots.append(patient_id)
                else:
                    evidence.ids.setdefault(patient_id, "roster_id")
            # A number that is too short to stand alone counts beside its patient's name: 12_王芳, but not 王芳_2.
            for number in self._ids.numbers_in(part):
                is_first = bool(re.match(rf"{number}\D", part))
                leads = is_first and bool(evidence.names[depth])
                if (leads or not clues.is_small_number(number)) and (number in named or (leads and len(number) > 2)):
                    evidence.ids.setdefault(number, "roster_id")
                elif is_first:
                    evidence.numbers.append(number)
            evidence.other_ids += [word for word in self._ids.strangers_in(part) if word not in evidence.ids]

    def _counts_shots(self, folders: list[str], has_id: bool) -> bool:
        """Within someone's folder, 2.jpg is the second shot, and 2/ the second visit."""
        return has_id or self._is_someones or self._in_someones_folder(folders)

    def _in_someones_folder(self, folders: list[str]) -> bool:
        return not all(clues.is_nobodys_folder(name) or self.names.is_staff(name) for name in folders)

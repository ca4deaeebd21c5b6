"""Deciding whose each photo is, and of which day.

There is one rule. A photo is filed when some evidence is specific and none contradicts it. Otherwise it is
unidentified, with the cause and with suggestions.
"""

import datetime
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from tonguereport.common.people import folded
from tonguereport.intake.clues import is_short_number, path_parts, tokens
from tonguereport.intake.dating import Dating
from tonguereport.intake.evidence import Evidence, Naming, Witness
from tonguereport.intake.headers import Headers, joined
from tonguereport.intake.names import could_mean
from tonguereport.intake.roster import Entry, Roster, patient_at_visit
from tonguereport.intake.suggestions import suggest
from tonguereport.records import Filed, Filing, Match, Note, Patient, PhotoFile

__all__ = ["Naming", "file_photos"]


class _ConflictError(Exception):
    def __init__(self, note: Note) -> None:
        self.note = note


def file_photos(
    photos: Sequence[PhotoFile],
    folder: Path | None,
    roster: Roster,
    naming: Naming,
    entered: Mapping[str | None, datetime.date] | None = None,
) -> tuple[Sequence[Filed], list[Note]]:
    """Each photo with its filing, and what the assistant should know about the roster.

    `folder` is None for an upload. `entered` has, by hash, the dates that a person gave to photos before: a row of
    that day fits the photo too.
    """
    clerk = _Clerk(photos, folder, roster, naming)
    filings = [clerk.file(evidence, (entered or {}).get(evidence.photo.sha256)) for evidence in clerk.evidence]
    filings = without_shared_bytes(photos, filings)
    unused = [
        Note("notice.row_without_photo", {"row": entry.line, "id": entry.patient.id})
        for entry in roster.entries
        if entry.line not in clerk.used_rows and not entry.fault
    ]
    return list(zip(photos, filings, strict=True)), [*roster.notices, *clerk.notices, *unused]


class _Clerk:
    def __init__(self, photos: Sequence[PhotoFile], folder: Path | None, roster: Roster, naming: Naming) -> None:
        self.naming, self.witness = naming, Witness(photos, folder, roster, naming)
        self.rows, self.evidence = self.witness.rows, self.witness.on_all(photos)
        #: For each id, the different sets of names that its photos' paths have.
        self.names_with: dict[str, set[frozenset[str]]] = defaultdict(set)
        for evidence in self.evidence:
            for patient_id in evidence.ids if evidence.mentions else ():
                self.names_with[patient_id].add(frozenset(mention.name for mention in evidence.mentions))
        self.notices: list[Note] = []
        self.used_rows: set[int] = set()
        self.headers = Headers(photos, roster, naming.issuer)
        # A merged cell that was saved as CSV leaves its date on the first row alone.
        self.date_at_row: dict[int, datetime.date | None] = {}
        above = None
        for entry in roster.entries:
            above = self.date_at_row[entry.line] = entry.visit_date or above

    def file(self, evidence: Evidence, entered: datetime.date | None) -> Filing:
        claimants = [*evidence.ids, *(entry.patient.id for entry, _ in evidence.image_rows)]
        if entered and any(row.visit_date == entered for claimant in claimants for row in self.rows.get(claimant, ())):
            evidence = replace(evidence, dating=Dating(entered, "option", evidence.dating.births))
        if evidence.dating.notice and not self.naming.date:
            self.notices.append(evidence.dating.notice)
        day = evidence.dating.date or self.naming.date
        try:
            claim = self._claim(evidence, day)
            if claim:
                return self._filing(evidence, *claim)
        except _ConflictError as conflict:
            return self._dated(evidence).doubted(conflict.note, suggest(evidence, self.rows, day))
        self._note_absence(evidence)
        return replace(self._dated(evidence), suggestions=suggest(evidence, self.rows, day))

    def _claim(self, evidence: Evidence, day: datetime.date | None) -> tuple[str, Match, list[Entry]] | None:
        """The one id that the photo has, where it comes from, and that patient's rows for the day."""
        current = [row for row in evidence.image_rows if not day or self.date_at_row[row[0].line] in (None, day)]
        if not evidence.ids:
            if evidence.image_rows and not current:
                raise self._other_day(evidence.image_rows[0][0], day)
            if current and all(fits > 1 for _, fits in current):
                entry, fits = current[0]
                raise _conflict("several_files", row=entry.line, count=fits)
        by_image = [entry for entry, fits in current if fits == 1]
        ids = list(dict.fromkeys([*evidence.ids, *(entry.patient.id for entry in by_image)]))
        if not ids:
            return None
        if len(ids) > 1 or evidence.other_ids:
            raise _conflict("several_patients", ids=", ".join(sorted({*ids, *evidence.other_ids})))
        (patient_id,) = ids
        all_rows = self.rows.get(patient_id, [])
        rows = by_image or [entry for entry in all_rows if not day or entry.visit_date in (None, day)]
        if all_rows and not rows:
            raise self._other_day(all_rows[0], day)
        if fault := next((entry.fault for entry in rows if entry.fault), None):
            raise _ConflictError(fault)
        source = evidence.ids.get(patient_id, "roster_id")
        if source == "folder" and not all_rows and len(self.witness.places[patient_id]) > 1:
            # P1/front and P2/front are not one patient named front.
            raise _conflict("several_folders", folder=patient_id)
        return patient_id, "roster_image" if by_image and source == "roster_id" else source, rows

    def _filing(self, evidence: Evidence, patient_id: str, source: Match, rows: list[Entry]) -> Filing:
        dates = {entry.visit_date for entry in rows if entry.visit_date}
        filing = self._dated(evidence, dates.pop() if len(dates) == 1 else None)
        patient = Patient(patient_id)
        if rows:
            # The visit's details come from all of its rows, so that its photos agree on them.
            day, all_rows = evidence.dating.date or filing.date, self.rows[patient_id]
            visit = [entry for entry in all_rows if entry.visit_date in (None, day) and not entry.fault]
            patient = patient_at_visit(all_rows, visit)
        if (header := evidence.photo.dicom) and header.patient:
            if conflict := self.headers.conflict(header, self.rows.get(patient_id, ())):
                raise _ConflictError(conflict)
            patient = joined(header.patient, patient)
        _check_names(evidence, patient)
        if not patient.name:
            self._require_one_person(patient_id)
        births = evidence.dating.births
        if births and patient.birth_date and patient.birth_date not in births:
            raise _conflict("other_birth_date", id=patient_id, found=str(births[0]), born=str(patient.birth_date))
        self.used_rows.update(entry.line for entry in rows)
        if not rows and self.rows:
            self._note_absence(evidence)
        hospital_id = source == "dicom" or (self.naming.hospital_ids and bool(rows))
        return replace(filing, patient=patient, matched_by=source, hospital_id=hospital_id)

    def _require_one_person(self, patient_id: str) -> None:
        """Where no roster says whose an id is, its photos' paths must not give it to different people."""
        for first, second in combinations(sorted(map(sorted, self.names_with[patient_id])), 2):
            if not any(could_mean(name, other) or could_mean(other, name) for name in first for other in second):
                raise _conflict("several_patients", ids=f"{patient_id} {first[0]}, {patient_id} {second[0]}")

    def _dated(self, evidence: Evidence, roster_date: datetime.date | None = None) -> Filing:
        if self.naming.date:
            return Filing(self.naming.date, "option")
        if evidence.dating.date:
            return Filing(evidence.dating.date, evidence.dating.source)
        return Filing(roster_date, "roster") if roster_date else Filing(evidence.photo.modified, "file_time")

    def _note_absence(self, evidence: Evidence) -> None:
        file = evidence.photo.file
        name = next((mention.name for mention in evidence.mentions if mention.ids), None)
        lookalikes = [found for found in evidence.lookalikes if found not in (*evidence.shots, *tokens(file))]
        if lookalikes:
            self.notices.append(Note("notice.lookalike_id", {"file": file, "id": lookalikes[0]}))
        elif name and not evidence.ids:
            self.notices.append(Note("notice.name_alone", {"file": file, "name": name}))
        elif evidence.shots and not evidence.ids:
            self.notices.append(Note("notice.shot_number", {"file": file, "id": evidence.shots[0]}))
        elif self.rows:
            self.notices.append(Note("notice.photo_without_row", {"file": file}))
        elif self.naming.source:
            self.notices.append(Note("notice.no_id_in_path", {"file": file}))

    def _other_day(self, row: Entry, day: datetime.date | None) -> _ConflictError:
        return _conflict("other_day", taken=str(day), row=row.line, visit=str(self.date_at_row[row.line]))


def _check_names(evidence: Evidence, patient: Patient) -> None:
    """No name in the path may be someone else's."""
    name, physician = patient.name, folded(patient.physician or "")
    mentions = [(depth, mention) for depth, part in enumerate(evidence.names) for mention in part]
    own = [said for _, said in mentions if patient.id in said.ids or (name and could_mean(said.name, name))]
    for depth, mention in mentions:
        if mention in own or mention.name in patient.id or folded(mention.name) in physician:
            continue
        if mention.ids and not name:
            raise _conflict("several_patients", ids=", ".join(sorted({patient.id, *mention.ids})))
        # Folders above the id's are often named after staff, so there only a patient of the roster contradicts.
        if name and (mention.ids or (not own and depth >= _depth_of(patient.id, evidence.photo.file))):
            raise _conflict("other_name", id=patient.id, name=name, found=mention.name)


def _depth_of(patient_id: str, file: str) -> int:
    """How deep in the path the id stands. A short number is too little to set against a name at any depth."""
    if is_short_number(patient_id):
        return 0
    parts = [part.casefold() for part in path_parts(file)]
    return next((depth for depth, part in enumerate(parts) if patient_id.casefold() in part), len(parts) - 1)


def _conflict(cause: str, /, **values: str | int) -> _ConflictError:
    return _ConflictError(Note(f"conflict.{cause}", values))


def without_shared_bytes(photos: Sequence[PhotoFile], filings: list[Filing]) -> list[Filing]:
    """One photo cannot show two people, so where copies are filed under several, none of them is trusted."""
    owners = defaultdict(set)
    for photo, filing in zip(photos, filings, strict=True):
        if filing.patient and not photo.problem:
            owners[photo.sha256].add(filing.patient.id)
    return [
        filing.doubted(Note("conflict.same_photo", {"ids": ", ".join(ids)}), tuple(ids))
        if len(ids := sorted(owners[photo.sha256])) > 1
        else filing
        for photo, filing in zip(photos, filings, strict=True)
    ]

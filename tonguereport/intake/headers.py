"""Squaring what DICOM headers say of their patients with each other, the roster and the clinic's issuer of ids."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace

from tonguereport.common.people import differ, folded, full_name
from tonguereport.intake.clues import likeness
from tonguereport.intake.roster import Entry, Roster
from tonguereport.records import DicomHeader, Note, Patient, PhotoFile


class Headers:
    def __init__(self, photos: Sequence[PhotoFile], roster: Roster, issuer: str | None) -> None:
        headers = [photo.dicom for photo in photos if photo.dicom and photo.dicom.patient]
        self._issuers = [issuer] if issuer else sorted({header.issuer for header in headers if header.issuer})
        self._people: dict[str, dict[Patient, None]] = defaultdict(dict)
        for person in (header.patient for header in headers if header.patient and not self._foreign(header)):
            self._people[person.id][Patient(person.id, person.name, person.sex, person.birth_date)] = None
        self._rows_by_birth = defaultdict(list)
        for entry in roster.entries if headers else ():
            if entry.patient.name and entry.patient.birth_date:
                self._rows_by_birth[entry.patient.birth_date].append(entry)

    def conflict(self, header: DicomHeader, rows: Sequence[Entry]) -> Note | None:
        """Why the header cannot file its photo. `rows` are the roster's for its id."""
        patient = header.patient
        assert patient
        if other := self._foreign(header):
            return Note("conflict.other_issuer", {"issuer": str(header.issuer), "own": other})
        if rival := next((person for person in self._people[patient.id] if differ(patient, person)), None):
            return Note("conflict.headers_differ", {"first": _described(patient), "second": _described(rival)})
        # Rosters often leave out the middle name that a header has.
        short = replace(patient, name=full_name(*(header.person_name or "").split("=")[0].split("^")[:2]))
        others = (
            row for row in rows if differ(patient, row.patient) and (not short.name or differ(short, row.patient))
        )
        row = next(others, None) if rows else self._other_id(patient)
        if row:
            values = {"header": _described(patient), "listed": _described(row.patient)}
            return Note("conflict.header_differs", {"row": row.line, **values})
        return None

    def _foreign(self, header: DicomHeader) -> str | None:
        """The clinic's issuer, if the header names another."""
        return next((own for own in self._issuers if header.issuer and folded(own) != folded(header.issuer)), None)

    def _other_id(self, patient: Patient) -> Entry | None:
        """A row that has this very person under another id."""
        rows = self._rows_by_birth.get(patient.birth_date, ()) if patient.name and patient.birth_date else ()
        twins = (row for row in rows if not differ(row.patient, patient))
        return next((row for row in twins if likeness(row.patient.id) != likeness(patient.id)), None)


def joined(header: Patient, listed: Patient) -> Patient:
    """The header's patient with what the roster adds. It may have in Chinese the names that a device only spells."""
    patient = replace(listed, **{name: value for name, value in asdict(header).items() if value})
    return replace(patient, name=listed.name or header.name, physician=listed.physician or header.physician)


def _described(patient: Patient) -> str:
    sex = {"female": "F", "male": "M"}.get(patient.sex or "")
    return " ".join(str(detail) for detail in (patient.id, patient.name, sex, patient.birth_date) if detail)

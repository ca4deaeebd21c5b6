"""The day's list of patients. A faulty row is named and matches nobody; the other rows still count."""

import datetime
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tonguereport.common.errors import InputError
from tonguereport.common.people import differ, folded, full_name, is_east_asian, normal_id
from tonguereport.intake.clues import IdIndex
from tonguereport.intake.dates import parse_date, parse_time
from tonguereport.intake.garbling import is_misread, is_misread_prose
from tonguereport.intake.names import NameIndex
from tonguereport.intake.roster_columns import HEADINGS
from tonguereport.intake.tables import Row, is_placeholder, read_table
from tonguereport.records import Note, Patient

FILE_NAMES = ("patients.csv", "patients.xlsx", "patients.xls")
_NAME_FIELDS = ("name", "family_name", "given_name")
_JOINED_FIELDS = ("physician", "notes", "encounter", "department", "complaint")
_SEXES = dict.fromkeys(("f", "female", "woman", "女", "女性"), "female")
_SEXES |= dict.fromkeys(("m", "male", "man", "男", "男性"), "male")
_MEANT_AS_DATE = re.compile(r"\d([-/.])\d+\1\d|\d月|\d{5}")
_SCIENTIFIC = re.compile(r"\d(?:[.,]\d+)?E\+\d+|\d[.,]\d+E\d+", re.IGNORECASE)


@dataclass(frozen=True)
class Entry:
    line: int
    patient: Patient
    visit_date: datetime.date | None = None
    image: str | None = None
    fault: Note | None = None


@dataclass(frozen=True)
class Roster:
    entries: tuple[Entry, ...] = ()
    notices: tuple[Note, ...] = ()

    # A watched folder is filed anew for each photo that arrives, so the indexes and what they found are kept.
    @cached_property
    def ids(self) -> IdIndex:
        return IdIndex(dict.fromkeys(entry.patient.id for entry in self.entries))

    @cached_property
    def names(self) -> NameIndex:
        return NameIndex(entry.patient for entry in self.entries)


def find_roster(folder: Path) -> Path | None:
    found = sorted(path for path in folder.glob("*") if path.name.lower() in FILE_NAMES)
    if len(found) > 1:
        raise InputError(
            Note("error.two_rosters", {"folder": str(folder), "first": found[0].name, "second": found[1].name})
        )
    return found[0] if found else None


def read_roster(path: Path, columns: Mapping[str, str] | None = None, encoding: str | None = None) -> Roster:
    """`columns` and `encoding` are the settings of those names."""
    table, entries = read_table(path, HEADINGS, "patient_id", _by_heading(columns or {}), encoding), []
    # A date under an unknown heading would silently switch off the check for yesterday's roster.
    unknown = ", ".join(table.unknown_headings)
    notices = [Note("roster.unknown_columns", {"headings": unknown})] if unknown else []
    for row in table.rows:
        if is_placeholder(row.cells.get("patient_id", "")):
            notices.append(Note("roster.no_id", {"row": row.line}))
        else:
            entries.append(_entry(row, notices))
    if table.encoding_guessed and _is_misread([entry.patient for entry in entries]):
        raise InputError(Note("error.encoding", {"path": str(path)}))
    entries = _with_conflicts_marked(entries)
    faults = {repr(entry.fault): entry.fault for entry in entries if entry.fault}
    return Roster(tuple(entries), (*notices, *faults.values()))


def patient_at_visit(person: Sequence[Entry], visit: Sequence[Entry]) -> Patient:
    """Who the patient is comes from all of their rows, and the rest from that visit's rows."""

    def said(rows: Sequence[Entry], field: str) -> list[Any]:
        return list(dict.fromkeys(filter(None, (getattr(row.patient, field) for row in rows))))

    details = {field: next(iter(said(person, field)), None) for field in ("name", "sex", "birth_date")}
    details |= {field: next(iter(said(visit, field)), None) for field in ("age", "time", "accession")}
    details |= {field: "; ".join(said(visit, field)) or None for field in _JOINED_FIELDS}
    return Patient(person[0].patient.id, **details)


def patients_by_visit(roster: Roster) -> list[tuple[datetime.date | None, Patient]]:
    """The sound rows as visits, for an assistant to assign photos to."""
    people = defaultdict(list)
    for entry in roster.entries:
        if not entry.fault:
            people[entry.patient.id].append(entry)
    return [
        (day, patient_at_visit(rows, [row for row in rows if row.visit_date in (None, day)]))
        for rows in people.values()
        for day in dict.fromkeys(row.visit_date for row in rows)
    ]


def _is_misread(patients: list[Patient]) -> bool:
    names = {name for patient in patients for name in (patient.name, patient.physician) if name and not name.isascii()}
    prose = (
        text for patient in patients for text in (patient.sex, patient.department, patient.complaint, patient.notes)
    )
    return is_misread(names) if names else is_misread_prose(" ".join(filter(None, prose)))


def _by_heading(columns: Mapping[str, str]) -> dict[str, str]:
    """The `[columns]` table as heading = field. People write it the other way round too."""
    pairs = {}
    for heading, field in columns.items():
        if field in HEADINGS or field == "":
            pairs[heading] = field
        elif heading in HEADINGS and isinstance(field, str):
            pairs[field] = heading
        else:
            values = {"heading": heading, "field": str(field), "fields": ", ".join(HEADINGS)}
            raise InputError(Note("error.unknown_field", values))
    return pairs


def _entry(row: Row, notices: list[Note]) -> Entry:
    # Na is a name.
    cells = {
        field: text if field in ("notes", "complaint", "image") else re.sub("[\t\n]", " ", text)
        for field, text in row.cells.items()
        if not is_placeholder(text) or (field in _NAME_FIELDS and folded(text) in ("na", "nan") and text.isalpha())
    }
    patient_id, fault = _whole(normal_id(cells["patient_id"])), None
    # Many systems give the day and the time in one cell, under either heading.
    time = cells.get("time", "")
    day = cells.get("visit_date") or (time if parse_date(time) or _MEANT_AS_DATE.search(time) else "")
    birth_date, visit_date = parse_date(cells.get("birth_date", "")), parse_date(day)
    if "birth_date" in cells and not birth_date:
        notices.append(Note("roster.unclear_birth_date", {"row": row.line, "text": cells["birth_date"]}))
    if day and not visit_date:
        fault = Note("roster.unclear_visit_date", {"row": row.line, "text": day})
    if _was_rounded(patient_id):
        fault = Note("roster.rounded_id", {"row": row.line, "id": patient_id})
    patient = Patient(
        patient_id,
        _name(cells),
        _SEXES.get(folded(cells.get("sex", "")), cells.get("sex")),
        birth_date,
        re.sub(r"[.,]0+$", "", cells.get("age", "")) or None,
        cells.get("physician"),
        cells.get("notes"),
        _whole(cells.get("encounter", "")) or None,
        cells.get("department"),
        parse_time(time) or parse_time(day) or (time if time and not parse_date(time) else None),
        cells.get("complaint"),
        _whole(cells.get("accession", "")) or None,
    )
    return Entry(row.line, patient, visit_date, cells.get("image"), fault)


def _name(cells: Mapping[str, str]) -> str | None:
    name, family, given = (cells.get(field, "") for field in _NAME_FIELDS)
    if name and (not family or given or folded(family) in folded(name)):
        return name
    given = given or name  # Beside "Surname", "Name" is the given name.
    return full_name(family, given) if is_east_asian(family + given) else full_name(given, family)


def _whole(number: str) -> str:
    """pandas writes a column of whole numbers that has a gap as 1001.0."""
    return re.sub(r"^(\d+)[.,]00?$", r"\1", number)


def _was_rounded(patient_id: str) -> bool:
    """Excel keeps 15 digits of a number, and shows the rest as an exponent or as zeros."""
    return bool(_SCIENTIFIC.fullmatch(patient_id) or re.fullmatch(r"[1-9]\d{14}000+", patient_id))


def _with_conflicts_marked(entries: list[Entry]) -> list[Entry]:
    by_id = defaultdict(list)
    for entry in entries:
        by_id[entry.patient.id].append(entry)
    conflicts = {}
    for patient_id, rows in by_id.items():
        person = patient_at_visit(rows, ()) if len(rows) > 1 else None
        if person and any(differ(person, row.patient) for row in rows):
            lines = ", ".join(str(row.line) for row in rows)
            conflicts[patient_id] = Note("roster.conflicting_rows", {"rows": lines, "id": patient_id})
    return [
        replace(entry, fault=entry.fault or conflicts[entry.patient.id]) if entry.patient.id in conflicts else entry
        for entry in entries
    ]

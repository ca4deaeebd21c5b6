"""The day's list of patients. A faulty row is named and matches nobody; the other rows still count."""

import datetime
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tonguereport.common.errors import InputError
from tonguereport.intake.dates import parse_date
from tonguereport.intake.tables import IMAGE_HEADINGS, PATIENT_ID_HEADINGS, Row, folded, is_placeholder, read_table
from tonguereport.records import Note, Patient

_NAMES = ("patients.csv", "patients.xlsx")
_HEADINGS = {
    "patient_id": PATIENT_ID_HEADINGS,
    "name": ("patient name", "name", "full name", "patient", "患者姓名", "病人姓名", "姓名", "名字", "患者"),
    "sex": ("sex", "gender", "性别", "性別"),
    "birth_date": (
        "birth date",
        "date of birth",
        "dob",
        "birthday",
        "born",
        "出生日期",
        "出生年月日",
        "出生年月",
        "生日",
    ),
    "age": ("age", "年龄", "年齡"),
    "physician": (
        *("physician", "doctor", "attending physician", "clinician", "practitioner", "接诊医生", "接诊医师"),
        *("主治医师", "主治医生", "就诊医生", "医师", "医生", "醫師", "大夫"),
    ),
    "visit_date": (
        *("visit date", "date of visit", "exam date", "appointment date", "visit time", "就诊日期", "就診日期"),
        *(
            "就诊时间",
            "检查日期",
            "检查时间",
            "拍摄日期",
            "采集日期",
            "预约日期",
            "门诊日期",
            "挂号日期",
            "date",
            "日期",
        ),
    ),
    "notes": ("notes", "备注", "備註", "remarks", "comments", "note", "remark", "comment", "说明"),
    "image": IMAGE_HEADINGS,
}
_SEXES = dict.fromkeys(("f", "female", "woman", "女", "女性"), "female")
_SEXES |= dict.fromkeys(("m", "male", "man", "男", "男性"), "male")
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


def find_roster(folder: Path) -> Path | None:
    found = sorted(path for path in folder.glob("*") if path.name.lower() in _NAMES)
    if len(found) > 1:
        raise InputError(f"{folder} holds both {found[0].name} and {found[1].name}. Remove one, or pass --roster.")
    return found[0] if found else None


def read_roster(path: Path, columns: Mapping[str, str] | None = None, encoding: str | None = None) -> Roster:
    table, entries = read_table(path, _HEADINGS, "patient_id"), []
    # A date under an unknown heading would silently switch off the check for yesterday's roster.
    unknown = ", ".join(table.unknown_headings)
    notices = [Note("roster.unknown_columns", {"headings": unknown})] if unknown else []
    for row in table.rows:
        if is_placeholder(row.cells.get("patient_id", "")):
            notices.append(Note("roster.no_id", {"row": row.line}))
        else:
            entries.append(_entry(row, notices))
    entries = _with_conflicts_marked(entries)
    faults = {repr(entry.fault): entry.fault for entry in entries if entry.fault}
    return Roster(tuple(entries), (*notices, *faults.values()))


def differ(first: Patient, second: Patient) -> bool:
    """Whether two records of one id cannot be the same person. A missing detail contradicts nothing."""
    pairs = (
        (folded(first.name or ""), folded(second.name or "")),
        (first.birth_date, second.birth_date),
        (first.sex, second.sex),
    )
    return any(one and other and one != other for one, other in pairs)


def patient_at_visit(person: Sequence[Entry], visit: Sequence[Entry]) -> Patient:
    """Who the patient is comes from all of their rows, and the rest from that visit's rows."""
    everyone, today = [entry.patient for entry in person], [entry.patient for entry in visit]
    return Patient(
        everyone[0].id,
        name=next((one.name for one in everyone if one.name), None),
        sex=next((one.sex for one in everyone if one.sex), None),
        birth_date=next((one.birth_date for one in everyone if one.birth_date), None),
        age=next((one.age for one in today if one.age), None),
        physician=_joined(one.physician for one in today),
        notes=_joined(one.notes for one in today),
    )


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


def normal_id(text: str) -> str:
    """Chinese keyboards type full-width letters and digits, which mean the same."""
    return unicodedata.normalize("NFKC", text).strip()


def _joined(texts: Iterable[str | None]) -> str | None:
    return "; ".join(dict.fromkeys(filter(None, texts))) or None


def _entry(row: Row, notices: list[Note]) -> Entry:
    cells = {name: text for name, text in row.cells.items() if name == "name" or not is_placeholder(text)}
    patient_id, fault = normal_id(cells["patient_id"]), None
    birth_date, visit_date = (parse_date(cells.get(name, "")) for name in ("birth_date", "visit_date"))
    if "birth_date" in cells and not birth_date:
        notices.append(Note("roster.unclear_birth_date", {"row": row.line, "text": cells["birth_date"]}))
    if "visit_date" in cells and not visit_date:
        fault = Note("roster.unclear_visit_date", {"row": row.line, "text": cells["visit_date"]})
    if _was_rounded(patient_id):
        fault = Note("roster.rounded_id", {"row": row.line, "id": patient_id})
    sex = _SEXES.get(folded(cells.get("sex", "")), cells.get("sex"))
    age = re.sub(r"[.,]0+$", "", cells.get("age", "")) or None
    patient = Patient(patient_id, cells.get("name"), sex, birth_date, age, cells.get("physician"), cells.get("notes"))
    return Entry(row.line, patient, visit_date, cells.get("image"), fault)


def _was_rounded(patient_id: str) -> bool:
    """Excel keeps 15 digits of a number, and shows the rest as an exponent or as zeros."""
    return bool(_SCIENTIFIC.fullmatch(patient_id) or re.fullmatch(r"[1-9]\d{14}000+", patient_id))


def _with_conflicts_marked(entries: list[Entry]) -> list[Entry]:
    by_id = defaultdict(list)
    for entry in entries:
        by_id[entry.patient.id].append(entry)
    conflicts = {}
    for patient_id, rows in by_id.items():
        person = patient_at_visit(rows, ())
        if any(differ(person, row.patient) for row in rows):
            lines = ", ".join(str(row.line) for row in rows)
            conflicts[patient_id] = Note("roster.conflicting_rows", {"rows": lines, "id": patient_id})
    return [replace(entry, fault=entry.fault or conflicts.get(entry.patient.id)) for entry in entries]

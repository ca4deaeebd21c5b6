import csv
import datetime
import io
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import DATE
from tonguereport.common.errors import InputError
from tonguereport.intake.dates import date_in_path, parse_date
from tonguereport.intake.roster import read_roster
from tonguereport.records import Patient

HEADERS = (
    ["patient_id", "name", "sex", "age", "visit_date"],
    [" Patient ID ", "NAME", "Gender", "Age (years)", "Visit  Date"],
    ["病历号", "姓 名", "性别", "年龄（岁）", "就诊日期"],
)
COMMON_CHARACTERS = "王李张刘陈杨黄赵周吴芳娜敏静丽强磊军洋勇艳杰娟涛明超秀霞平刚桂英喆镕"


def roster_of(content):
    Path("patients.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_roster(Path("patients.csv"))


@given(
    header=st.sampled_from(HEADERS),
    names=st.lists(st.text(COMMON_CHARACTERS, min_size=2, max_size=3), min_size=1, max_size=4),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "gbk", "utf-16"]),
    delimiter=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from([[], [["门诊名单"], []], [["Patients, 2 January", "", ""]]]),
    date=st.sampled_from(["2027-01-02", "2027/1/2", "2027年1月2日", "2027.01.02 09:30", "20270102", "2 Jan 2027"]),
)
def test_a_roster_as_people_save_it_equals_a_clean_one(header, names, encoding, delimiter, ending, title, date):
    rows = [[f"00{number}", name, "女", "34", date] for number, name in enumerate(names)]
    rows.append(["P9", 'Li, "Wei"; Jr', "", "", ""])
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=ending).writerows([*title, header, [], *rows, [""] * 5])
    roster = roster_of(text.getvalue().encode(encoding))
    assert [(entry.patient, entry.visit_date) for entry in roster.entries[:-1]] == [
        (Patient(f"00{number}", name, "female", age="34"), DATE) for number, name in enumerate(names)
    ]
    assert roster.entries[-1].patient.name == 'Li, "Wei"; Jr' and not roster.notices


def test_a_roster_from_western_excel():
    roster = roster_of("patient_id;name\nP1;Müller\nP2;José García\n".encode("cp1252"))
    assert [entry.patient.name for entry in roster.entries] == ["Müller", "José García"]


def test_quoted_text_and_a_row_of_totals():
    (entry,) = roster_of('patient_id,notes\nP1,"tired,\xa0cold;"\n合计,1\n').entries
    assert entry.patient.notes == "tired, cold;"


def test_ignored_columns_are_named():
    (notice,) = roster_of("patient_id,day seen\nP1,2027-01-02\n").notices
    assert notice.values == {"headings": "day seen"}


def test_a_workbook_is_read_as_excel_shows_it():
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet()
    for row in (
        ["编号", "病历号", "就诊日期"],
        [1, 12, datetime.datetime(2027, 1, 2, 9)],
        [2, 110105199003071234.0],
        [3, 7.0],
    ):
        sheet.append(row)
    sheet["B2"].number_format = "0000"
    book.save("patients.xlsx")
    first, second, third = read_roster(Path("patients.xlsx")).entries
    assert (first.patient.id, first.visit_date, third.patient.id) == ("0012", DATE, "7")
    assert second.fault.name == "rounded_id"


@pytest.mark.parametrize(
    ("rows", "notice"),
    [
        ("P1,A,01/02/2027,", "unclear_visit_date"),
        ("P1,A,,03/04/1980", "unclear_birth_date"),
        ("1.10105E+17,A,,", "rounded_id"),
        ("110105199003071000,A,,", "rounded_id"),
        ("P1,A,2027-01-01,\nP1,B,2027-01-02,", "conflicting_rows"),
        (",A,,", "no_id"),
    ],
)
def test_faulty_rows_are_named(rows, notice):
    roster = roster_of(f"patient_id,name,visit_date,birth_date\n{rows}\nP9,Fine,,\n")
    assert [note.name for note in roster.notices] == [notice]
    assert roster.entries[-1].fault is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no column headed patient_id"),
        (b"name\nA\n", "no column headed patient_id"),
        (b"patient_id,name,name\nP1,A,B\n", "two columns"),
        (b"patient_id,name\nP1,Li, Wei\n", "row 2, has more cells"),
        (b'patient_id,notes\nP1,"open\nP2,private\n', "row 2, has a quotation mark"),
        (b'patient_id,notes\nP1,"open\nP2,private\nP3,"dry"\n', "row 2, has a quotation mark"),
        (b"PK\x03\x04broken", "damaged"),
        (b"\xd0\xcf\x11\xe0old", "old or password-protected"),
    ],
)
def test_an_unusable_table_names_its_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        roster_of(content)


@given(st.dates(datetime.date(1920, 1, 1), datetime.date(2099, 1, 1)), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y"]))
def test_a_date_is_read_rightly_or_not_at_all(date, form):
    assert parse_date(date.strftime(form)) == (date if date.day > 12 or date.day == date.month else None)


@pytest.mark.parametrize("text", ["2027", "2027-01", "Jan 2027", "1/2/27", "2027-02-30", "46389", "soon"])
def test_an_incomplete_date_is_not_completed(text):
    assert parse_date(text) is None


@pytest.mark.parametrize(
    "path",
    ["2027-01-02/a.jpg", "2027/01/02/a.jpg", "IMG_20270102_093000.jpg", "2027年1月2日/a", "2026-12-31/20270102.jpg"],
)
def test_dates_in_paths(path):
    assert date_in_path(path) == DATE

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
        (Patient(f"00{number}", name, "female", age="34", time="09:30" if ":" in date else None), DATE)
        for number, name in enumerate(names)
    ]
    assert roster.entries[-1].patient.name == 'Li, "Wei"; Jr' and not roster.notices


def test_a_roster_from_western_excel():
    roster = roster_of("patient_id;name\nP1;Müller\nP2;José García\n".encode("cp1252"))
    assert [entry.patient.name for entry in roster.entries] == ["Müller", "José García"]


def test_quoted_text_and_a_row_of_totals():
    (entry,) = roster_of('patient_id,notes\nP1,"tired,\xa0cold;"\n合计,1\n').entries
    assert entry.patient.notes == "tired, cold;"


def test_row_numbers_and_a_footer_are_nobody():
    roster = roster_of("序号,病历号\n1,P1\n合计：1人次,\n制表人：,刘洋\n,第1页 共1页\n")
    assert [entry.patient.id for entry in roster.entries] == ["P1"] and not roster.notices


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
        (b"\xd0\xcf\x11\xe0old", "password-protected"),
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


def only(content, **settings):
    Path("patients.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    (entry,) = read_roster(Path("patients.csv"), **settings).entries
    return entry


def test_a_hospital_systems_export():
    entry = only(
        "门诊病历号,就诊流水号,患者姓名,就诊科室,看诊医生,挂号时间,主诉,备注\n"
        "0000202601,MZ01,王芳,中医内科,何医生,2027-01-02 08:02,乏力,++\n".encode("gbk")
    )
    assert entry.visit_date == DATE
    assert entry.patient == Patient(
        "0000202601", "王芳", physician="何医生", notes="++", encounter="MZ01", department="中医内科", time="08:02",
        complaint="乏力",
    )  # fmt: skip


@pytest.mark.parametrize(
    "text",
    [
        "病歷號碼,姓名,出生日期,看診日期\nP1,王芳,069/03/04,民國116年1月2日",
        "病历号,姓,名,日期（出生）,日期（就诊）\nP1,王,芳,1980-03-04,2027-01-02",
        "病历号,姓名,Date (birth),日期(上次),Date (YYYY-MM-DD)\nP1,王芳,1980-03-04,2026-05-05,2027-01-02",
        "病历号,患者,出生,就诊\n,姓名,日期,日期\nP1,王芳,1980-03-04,2027-01-02",
        "基本信息,,出生,就诊信息\n病历号,姓名,日期,日期\nP1,王芳,1980-03-04,2027-01-02",
        "病历号,姓名,,出生日期,就诊日期\n,姓,名,,\nP1,王,芳,1980-03-04,2027-01-02",
        "病历号,姓名,出生日期,就诊日期\nPatient ID,Name,DOB,Visit date\nP1,王芳,1980-03-04,2027-01-02",
        "科室,中医科\n病历号,姓名,生日,就诊时间\nP1,王\0芳,19800304,20270102000000\n科室,中医科",
    ],
)
def test_headers_as_systems_write_them(text):
    entry = only(text)
    assert (entry.patient, entry.visit_date) == (Patient("P1", "王芳", birth_date=datetime.date(1980, 3, 4)), DATE)


@pytest.mark.parametrize("header", ["Family name,Given name", "Surname,Name"])
def test_western_names_in_two_columns(header):
    assert only(f"MRN,{header}\nP1,Smith,Ann").patient.name == "Ann Smith"


@pytest.mark.parametrize(
    "columns", [{"卡": "patient_id", "日期": "", "谁": "name"}, {"patient_id": "卡", "日期": "", "name": "谁"}]
)
def test_the_settings_map_any_heading(columns):
    entry = only("编号,卡,谁,日期\n1,P1,王芳,2020-01-01", columns=columns)
    assert (entry.patient, entry.visit_date) == (Patient("P1", "王芳"), None)
    with pytest.raises(InputError, match="no field"):
        only("编号\n1", columns={"卡": "card"})


def test_what_spreadsheets_and_scripts_leave_in_cells():
    roster = roster_of("patient_id,name\n1001.0,王\v芳\n#N/A,A\n#REF!,B\nP2,#N/A\nP3,Na\n")
    assert [entry.patient for entry in roster.entries] == [Patient("1001", "王 芳"), Patient("P2"), Patient("P3", "Na")]
    assert [note.name for note in roster.notices] == ["no_id", "no_id"]


def test_ditto_marks_repeat_the_row_above():
    roster = roster_of("病历号,就诊日期,医生\nP1,2027-01-02,何医生\nP2,同上,〃\nP3,〃,同上\n")
    assert {(entry.visit_date, entry.patient.physician) for entry in roster.entries} == {(DATE, "何医生")}


@given(
    st.one_of(
        st.tuples(
            st.just("big5"),
            st.lists(st.from_regex("[陳林黃張李王吳劉蔡楊][志明淑芬美玲雅婷俊傑]{2}", fullmatch=True), min_size=1),
        ),
        st.tuples(
            st.just("cp949"),
            st.lists(st.from_regex("[김이박최정강조윤][민준서연지훈현우]{2}", fullmatch=True), min_size=1),
        ),
    )
)
def test_other_encodings_are_refused_until_the_setting_names_them(case):
    encoding, names = case
    text = "patient_id,name\n" + "".join(f"P{number},{name}\n" for number, name in enumerate(names))
    with pytest.raises(InputError, match="encoding"):
        roster_of(text.encode(encoding))
    for saved_as in (encoding, "utf-8"):
        Path("patients.csv").write_bytes(text.encode(saved_as))
        assert [entry.patient.name for entry in read_roster(Path("patients.csv"), encoding=encoding).entries] == names


@pytest.mark.parametrize(
    ("encoding", "note"), [("big5", "中醫內科，舌邊有齒痕"), ("cp949", "한방내과 재진 환자입니다")]
)
def test_other_encodings_are_noticed_outside_the_names(encoding, note):
    with pytest.raises(InputError, match="encoding"):
        roster_of(f"id,name,notes\nP1,Ann Lee,{note}\n".encode(encoding))


@pytest.mark.parametrize(("encoding", "note"), [("gbk", "中医内科，舌边有齿痕"), ("cp1252", "37,5 °C, fièvre à Noël")])
def test_sound_notes_beside_plain_names_are_read(encoding, note):
    assert roster_of(f"id;name;notes\nP1;Ann Lee;{note}\n".encode(encoding)).entries[0].patient.notes == note


@pytest.mark.parametrize("setting", [None, "gbk"])
@pytest.mark.parametrize(
    ("encoding", "name"), [("gbk", "郑伟"), ("utf-8", "郑伟"), ("utf-8", "José"), ("utf-8", "Ива")]
)
def test_a_single_name_is_enough(encoding, name, setting):
    Path("patients.csv").write_bytes(f"id,name\nP1,{name}\n".encode(encoding))
    assert read_roster(Path("patients.csv"), encoding=setting).entries[0].patient.name == name


def test_a_visits_number_is_the_id_only_if_there_is_no_better():
    patient = roster_of("就诊号,病历号\nV9,P1\n".encode()).entries[0].patient
    assert (patient.id, patient.encounter) == ("P1", "V9")
    patient = roster_of("就诊号,姓名\nV9,王芳\n".encode()).entries[0].patient
    assert (patient.id, patient.encounter) == ("V9", None)


def test_an_encoding_that_hides_the_headings_or_does_not_exist_is_named():
    with pytest.raises(InputError, match="encoding"):
        roster_of("病歷號碼,姓名\nP1,陳志明\n".encode("big5"))
    with pytest.raises(InputError, match="“big6” is not known"):
        only("id,name\nP1,陳志明\n".encode("big5"), encoding="big6")


@pytest.mark.parametrize(
    ("text", "time"), [("2027/1/2 下午2:05:00", "14:05"), ("8:00-8:30", "08:00"), ("上午", "上午")]
)
def test_the_time_of_a_visit(text, time):
    entry = only(f"病历号,就诊时间\nP1,{text}")
    assert (entry.patient.time, entry.fault) == (time, None)


def test_a_date_under_the_heading_of_the_time_still_guards():
    assert only("id,visit time\nP1,2 Jan 2027").visit_date == DATE
    assert only("id,visit time\nP1,1/2/27 8:00").fault.name == "unclear_visit_date"

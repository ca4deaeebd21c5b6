"""Workbooks give what Excel shows, and those past the limits are refused before they are loaded."""

import datetime
import re
import zipfile
from pathlib import Path

import openpyxl
import pytest
import xlwt

from support import DATE
from tonguereport.common.errors import InputError
from tonguereport.intake.roster import find_roster, read_roster
from tonguereport.records import Patient

XLSX = Path("patients.xlsx")
SHEET = "xl/worksheets/sheet1.xml"
EXPECTED = [(Patient("0007", "王芳", physician="何医生"), DATE), (Patient("MZ008", "李明", physician="何医生"), DATE)]


def workbook(**cells):
    book = openpyxl.Workbook()
    sheet = book.active
    for row in (
        ["病历号", "姓名", "就诊", None],
        [None, None, "日期", "医生"],
        [7, "王芳", DATE, "何医生"],
        [8, "李明"],
    ):
        sheet.append(row)
    for area in ("A1:A2", "B1:B2", "C1:D1", "C3:C4", "D3:D4"):
        sheet.merge_cells(area)
    sheet["A3"].number_format, sheet["A4"].number_format = "0000", '"MZ"000'
    sheet["XFD1"].number_format = "0.00"
    for place, value in cells.items():
        sheet[place] = value
    book.save(XLSX)


def rewrite(part, pattern, replacement):
    with zipfile.ZipFile(XLSX) as package:
        parts = {name: package.read(name) for name in package.namelist()}
    parts[part], count = re.subn(pattern, replacement, parts[part])
    assert count
    with zipfile.ZipFile(XLSX, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as package:
        for name, content in parts.items():
            package.writestr(name, content)


def visits():
    return [(entry.patient, entry.visit_date) for entry in read_roster(find_roster(Path())).entries]


@pytest.mark.parametrize(
    "flaw",
    [
        None,
        ("xl/styles.xml", rb'<xf numFmtId="164"', b'<xf numFmtId="31"'),
        ("xl/styles.xml", rb"<fill>.*?</fill>", b"<fill/>"),
        ("xl/styles.xml", rb"<xf ", b'<xf unheardOf="1" '),
        ("xl/workbook.xml", rb"</sheets>", b'<sheet name="Module1" sheetId="9" state="veryHidden" r:id=""/></sheets>'),
        (SHEET, rb'<dimension ref="[^"]*"', b'<dimension ref="A1"'),
        (SHEET, rb' r="[AB]?\d"', b""),
        (SHEET, rb"<(/?)(worksheet|sheetData|row|c|v|is|t|mergeCells?)\b", rb"<\1x:\2"),
    ],
    ids=[
        "sound",
        "chinese date",
        "empty fill",
        "unknown attribute",
        "empty link",
        "wrong extent",
        "no places",
        "prefixes",
    ],
)
def test_xlsx(flaw):
    workbook()
    if flaw:
        rewrite(*flaw)
    assert visits() == EXPECTED


def test_xls():
    book, date = xlwt.Workbook(), xlwt.easyxf(num_format_str='yyyy"年"m"月"d"日"')
    sheet = book.add_sheet("名单")
    for column, heading in enumerate(["病历号", "姓名", "日期", "医生"]):
        sheet.write(0, column, heading)
    for row, (number, form, name) in enumerate([(7, "0000", "王芳"), (8, '"MZ"000', "李明")], 1):
        sheet.write(row, 0, number, xlwt.easyxf(num_format_str=form))
        sheet.write(row, 1, name)
    sheet.write_merge(1, 2, 2, 2, datetime.datetime(2027, 1, 2), date)
    sheet.write_merge(1, 2, 3, 3, "何医生")
    book.save("patients.xls")
    assert visits() == EXPECTED


def test_a_web_page_under_excels_name():
    Path("patients.xls").write_text(
        "<html><style>td{}</style><table><tr><th colspan=4>门诊名单<tr><th>病历号<th>日期<th>医生<th>姓名"
        "<tr><td>0007&nbsp;<td rowspan=2>2027-01-02<td rowspan='2'><b>何医生</b><td>王芳<tr><td>MZ008<td>李明</table>",
        encoding="gbk",
    )
    assert visits() == EXPECTED
    Path("patients.xls").write_text('<?xml version="1.0"?><Workbook><Table><Row/></Table></Workbook>')
    with pytest.raises(InputError, match="XLSX"):
        visits()


def test_a_value_far_away_is_refused_before_it_fills_the_memory():
    workbook(XFD1048576="x")
    with pytest.raises(InputError, match="1,000,000 cells"):
        visits()


def test_a_workbook_that_unpacks_too_far():
    workbook()
    rewrite(SHEET, b"<sheetData>", b"<sheetData>" + b" " * 51_000_000)
    with pytest.raises(InputError, match="50 MB"):
        visits()


def test_a_csv_file_with_too_many_rows():
    Path("patients.csv").write_text("id\n" + "1\n" * 200_001)
    with pytest.raises(InputError, match="200,000 rows"):
        visits()

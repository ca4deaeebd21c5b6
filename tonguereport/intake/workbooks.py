"""The visible sheets of XLSX and XLS workbooks, as Excel shows them."""

import datetime
import io
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

lazy import xlrd
lazy from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from tonguereport.intake.grid import Grid, TableError, require_size, sheet_grid, tidy
from tonguereport.intake.xlsx_package import Package

XLSX_SIGNATURE, XLS_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_EXCEL_DIGITS = 15
_LITERAL = r'(?:"[^"]*"|\\.)*'
# 0000 or "MZ"0000: the formats that give a number the look of an id.
_PADDED = re.compile(rf"({_LITERAL})(0+)({_LITERAL})(?:_.)?(?:;.*)?")


def sheets(content: bytes) -> list[Grid]:
    try:
        return list(_xlsx_sheets(content) if content.startswith(XLSX_SIGNATURE) else _xls_sheets(content))
    except TableError:
        raise
    except Exception as error:  # A damaged workbook fails in the zip, XML or spreadsheet layer.
        raise TableError("workbook") from error


def _xlsx_sheets(content: bytes) -> Iterator[Grid]:
    package = Package(content)
    book = CalamineWorkbook.from_filelike(io.BytesIO(package.mended() or content))
    for about in book.sheets_metadata:
        if about.visible == SheetVisibleEnum.Visible and about.typ == SheetTypeEnum.WorkSheet:
            formats = package.inspect(about.name)
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=True)
            rows = [
                [_shown(value, formats.get((row, column), "")) for column, value in enumerate(values)]
                for row, values in enumerate(sheet.to_python(skip_empty_area=False))
            ]
            yield sheet_grid(rows, [(top, bottom, left) for (top, left), (bottom, _) in sheet.merged_cell_ranges])


def _xls_sheets(content: bytes) -> Iterator[Grid]:
    book = xlrd.open_workbook(
        file_contents=content,
        formatting_info=True,
        on_demand=True,
        ragged_rows=True,
        ignore_workbook_corruption=True,
        logfile=io.StringIO(),
    )

    def shown(cell: Any) -> str:
        if cell.ctype == xlrd.XL_CELL_DATE:
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return _shown(moment.time() if cell.value < 1 else moment)
        if cell.ctype == xlrd.XL_CELL_NUMBER:
            return _shown(cell.value, book.format_map[book.xf_list[cell.xf_index].format_key].format_str or "")
        return "" if cell.ctype == xlrd.XL_CELL_ERROR else _shown(cell.value)

    cells = 0
    for sheet in book:
        book.unload_sheet(sheet.number)  # So that only one is held at a time.
        if sheet.visibility:
            continue
        widths = [len(bytes(sheet.row_types(row)).rstrip(b"\0\6")) for row in range(sheet.nrows)]  # Empty or blank.
        cells += max(widths, default=0) * sum(map(bool, widths))
        require_size(cells)
        rows = [list(map(shown, sheet.row_slice(row, 0, width))) for row, width in enumerate(widths)]
        yield sheet_grid(rows, [(top, end - 1, left) for top, end, left, _ in sheet.merged_cells])


def _shown(value: object, number_format: str = "") -> str:
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ", "minutes").removesuffix(" 00:00")
    if isinstance(value, datetime.time):
        return value.isoformat("minutes")
    if isinstance(value, int | float) and not isinstance(value, bool) and float(value).is_integer():
        if abs(value) >= 10**_EXCEL_DIGITS:
            return f"{value:.{_EXCEL_DIGITS - 1}E}"  # The digits beyond these are lost, so do not make any up.
        before, digits, after = _padding(number_format)
        return tidy(f"{before}{int(value):0{digits}}{after}")
    return tidy(str(value))


@lru_cache
def _padding(number_format: str) -> tuple[str, int, str]:
    if len(number_format) < 256 and (padded := _PADDED.fullmatch(number_format)):
        return re.sub(r'["\\]', "", padded[1]), len(padded[2]), re.sub(r'["\\]', "", padded[3])
    return "", 1, ""

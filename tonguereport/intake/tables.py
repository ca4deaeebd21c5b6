"""Reading CSV and XLSX tables as people save them. Rosters and training labels both come through here."""

import csv
import datetime
import io
import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from tonguereport.common.errors import InputError
from tonguereport.common.text import read_text

MAX_MEGABYTES = 20
_HEADER_WITHIN = 30
_DELIMITERS = ",;\t，|"
_EXCEL_DIGITS = 15
_TOTALS = ("total", "合计", "总计")
_PLACEHOLDERS = ("", "na", "none", "null", "nan", "无")

Grid = list[tuple[int, list[str]]]
#: For each column, the headings that mean it, the most specific first.
Headings = Mapping[str, Sequence[str]]

IMAGE_HEADINGS = (
    *("image", "image file", "image path", "image name", "photo", "photo file", "photos", "images", "picture"),
    *("file name", "file", "path", "照片", "图片", "图像", "照片文件", "图片文件", "照片文件名", "图片文件名"),
    *("图片路径", "舌象照片", "舌象图片", "舌照", "文件名", "文件"),
)
PATIENT_ID_HEADINGS = (
    *("patient id", "病历号", "病歷號", "病历编号", "病案号", "medical record number", "mrn", "patient number"),
    *("patient no", "record number", "record no", "chart number", "患者编号", "患者id", "病人编号", "病人id"),
    *("患者号", "门诊号", "就诊卡号", "就诊号", "住院号", "id", "编号"),
)


@dataclass(frozen=True)
class Row:
    """`line` is the number that a spreadsheet shows. Empty cells are left out of `cells`."""

    line: int
    cells: dict[str, str]


@dataclass(frozen=True)
class Table:
    rows: list[Row]
    unknown_headings: list[str]


def read_table(path: Path, headings: Headings, required: str) -> Table:
    """The rows below the first line that has a heading for the column `required`."""
    try:
        if path.stat().st_size > MAX_MEGABYTES * 10**6:
            raise InputError(f"{path} is larger than the {MAX_MEGABYTES} MB that a table may have.")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path} is an old or password-protected Excel file. Save it as a plain XLSX or CSV file.")
    is_workbook = content.startswith(b"PK\x03\x04")
    grids = _sheets(path, content) if is_workbook else [_split(path, read_text(path, content), headings, required)]
    tables = [table for grid in grids if (table := _from_header(grid, headings, required))]
    if not tables:
        names = " or ".join([required, *(name for name in headings[required] if not name.isascii())][:2])
        raise InputError(f"{path} has no column headed {names} in its first {_HEADER_WITHIN} rows.")
    (grid, columns), *others = [table for table in tables if len(table[0]) > 1] or tables[:1]
    if others:
        raise InputError(f"{path} has several sheets with a {required} column. Keep one, or hide the others.")
    unknown = [heading for index, heading in enumerate(grid[0][1]) if heading and index not in columns.values()]
    return Table(_rows(path, grid, columns), unknown)


def folded(text: str) -> str:
    """Text without the differences of case, width, spacing and punctuation that typing brings."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())


def is_placeholder(text: str) -> bool:
    """Whether a cell only says that it is empty: R and pandas write NA and NaN, and people a dash."""
    return folded(text) in _PLACEHOLDERS


def _from_header(grid: Grid, headings: Headings, required: str) -> tuple[Grid, dict[str, int]] | None:
    for position, (_, cells) in enumerate(grid[:_HEADER_WITHIN]):
        # A heading may carry a unit or a translation: "年龄（岁）", "姓名/Name".
        readings = [{folded(cell), *map(folded, re.split(r"[(（/\n]", cell)[:1])} for cell in cells]
        columns = {}
        for column, names in headings.items():
            found = [index for name in names for index, reading in enumerate(readings) if folded(name) in reading]
            if found:
                columns[column] = found[0]
        if required in columns:
            return grid[position:], columns
    return None


def _rows(path: Path, grid: Grid, columns: dict[str, int]) -> list[Row]:
    (_, header), *body = grid
    for index in columns.values():
        if [folded(cell) for cell in header].count(folded(header[index])) > 1:
            raise InputError(f"{path} has two columns headed {header[index]!r}. Rename or remove one.")
    rows = []
    for line, cells in body:
        if any(cells[len(header) :]):
            raise InputError(f"{path}, row {line}, has more cells than there are headings. Quote text that has commas.")
        if cells != header and folded(cells[0]) not in _TOTALS:
            rows.append(Row(line, {name: cells[at] for name, at in columns.items() if at < len(cells) and cells[at]}))
    return [row for row in rows if row.cells]


def _tidy(cell: str) -> str:
    cell = re.sub("[\u200b\u200e\u200f\u202a-\u202e\ufeff\0\x1a]", "", unicodedata.normalize("NFC", cell))
    cell = cell.replace("\xa0", " ").strip()
    # Two ways in which people keep Excel from dropping leading zeros.
    return re.sub(r"""^(?:="(.*)"|'(\d+))$""", lambda match: match[1] or match[2] or "", cell)


def _split(path: Path, text: str, headings: Headings, required: str) -> Grid:
    """Split the text at the delimiter that finds the most headings."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")

    def parse(delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
        unpadded = io.StringIO(re.sub(f'" +(?=[{delimiter}\n])', '"', text))
        reader = csv.reader(unpadded, delimiter=delimiter, skipinitialspace=True, strict=strict)
        return ((line, list(map(_tidy, cells))) for line, cells in enumerate(reader, 1))

    def headings_found(delimiter: str) -> int:
        with suppress(csv.Error):
            start = islice((row for row in parse(delimiter, False) if any(row[1])), _HEADER_WITHIN)
            if table := _from_header(list(start), headings, required):
                return len(table[1])
        return 0

    grid: Grid = []
    try:
        grid.extend(parse(max(_DELIMITERS, key=headings_found), strict=True))
    except csv.Error as error:
        # Read leniently, a stray mark would swallow the rows below it, and print them as one patient's note.
        raise InputError(f"{path}, row {len(grid) + 1}, has a quotation mark out of place ({error}).") from error
    return [row for row in grid if any(row[1])]


def _sheets(path: Path, content: bytes) -> list[Grid]:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            grids = []
            for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
                sheet.reset_dimensions()  # Some programs store a wrong extent.
                rows = [(line, list(map(_shown, row))) for line, row in enumerate(sheet.iter_rows(), 1)]
                width = max((len(cells) for _, cells in rows), default=0)
                grids.append([(line, cells + [""] * (width - len(cells))) for line, cells in rows if any(cells)])
            return grids
    except Exception as error:  # A damaged workbook fails in the zip, XML or spreadsheet layer.
        raise InputError(f"{path} is damaged or not an XLSX file ({error}).") from error


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.date):
        return f"{value.year:04}-{value:%m-%d}"
    if isinstance(value, int | float) and not isinstance(value, bool) and value == int(value):
        if abs(value) >= 10**_EXCEL_DIGITS:
            return f"{value:.{_EXCEL_DIGITS - 1}E}"  # The digits beyond these are lost, so do not make any up.
        return str(int(value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    return "" if value is None else _tidy(str(value))

"""Reading tables as people save them and as hospital systems export them. Rosters and labels both come through here."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tonguereport.common.errors import InputError
from tonguereport.common.people import folded
from tonguereport.common.text import encoding_of, read_text
from tonguereport.intake import text_tables, workbooks
from tonguereport.intake.garbling import has_only_gbk_names
from tonguereport.intake.grid import MAX_MEGABYTES, Grid, TableError
from tonguereport.intake.headings import HEADER_WITHIN, Header, HeaderFinder, Headings
from tonguereport.records import Note

IMAGE_HEADINGS = (
    *("image", "image file", "image path", "image name", "photo", "photo file", "photos", "images", "picture"),
    *("file name", "file", "path", "照片", "图片", "图像", "照片文件", "图片文件", "照片文件名", "图片文件名"),
    *("图片路径", "舌象照片", "舌象图片", "舌照", "文件名", "文件", "档名", "档案名称"),
)
PATIENT_ID_HEADINGS = (
    *("patient id", "病历号", "病历号码", "病历编号", "门诊病历号", "病案号", "medical record number", "mrn"),
    *("patient number", "patient no", "record number", "record no", "chart number", "chart no", "患者编号", "患者id"),
    *("病人编号", "病人id", "患者号", "病人号", "登记号", "门诊号", "就诊卡号", "诊疗卡号", "就诊号"),
    *("住院号", "id", "编号"),
)
# Totals, and who printed the list when.
_FOOTER = re.compile(
    r"total\d*$|[合总總小共][计計]|共\d+[人条條页頁]|第\d+[页頁]|page\d+of|[制製]表|打印|列印|导出[时人日]"
)
_ROW_NUMBERS = ("", "no", "序号", "序號")
_PLACEHOLDERS = ("", "na", "none", "null", "nan", "无", "無")
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|[A-Z/0]+[!?])|Err:\d+")
_DITTOS = ("同上", "同上。", "〃", "″", "〞", "”", '"', "ditto")


@dataclass(frozen=True)
class Row:
    """`line` is the number that a spreadsheet shows. Empty cells are left out of `cells`."""

    line: int
    cells: dict[str, str]


@dataclass(frozen=True)
class Table:
    rows: list[Row]
    unknown_headings: list[str]
    #: Whether its encoding is a guess, which neither a setting nor a Chinese heading bears out.
    encoding_guessed: bool = False


def read_table(
    path: Path, headings: Headings, required: str, columns: Mapping[str, str] | None = None, encoding: str | None = None
) -> Table:
    """The rows below the first line that has a heading for the column `required`.

    `columns` maps further headings to columns, and `encoding` is that of text that is not Unicode.
    """
    finder = HeaderFinder(headings, required, columns or {})
    try:
        grids, guessed = _grids(path, finder, encoding)
        tables = [(grid, header) for grid in grids if (header := finder.find(grid))]
        if not tables:
            chinese = next((name for name in headings[required] if not name.isascii()), required)
            name = "table_header_or_encoding" if guessed else "table_header"
            raise TableError(name, heading=required, chinese=chinese, rows=HEADER_WITHIN)
        (grid, header), *others = [(grid, header) for grid, header in tables if grid[header.end :]] or tables[:1]
        if others:
            raise TableError("table_sheets", heading=required)
        rows = _rows(grid, header)
    except TableError as error:
        raise InputError(Note(error.note.key, {**error.note.values, "path": str(path)})) from error
    used, ignored = header.columns.values(), {folded(name) for name, field in (columns or {}).items() if not field}
    unknown = [title for at, title in enumerate(header.titles) if title and at not in used]
    unknown = [title for title in unknown if folded(title) not in (*ignored, *_ROW_NUMBERS)]
    return Table(rows, unknown, guessed and all(header.titles[at].isascii() for at in used))


def is_placeholder(text: str) -> bool:
    """Whether a cell only says that it is empty: R and pandas write NA and NaN, Excel #N/A, and people a dash."""
    return (folded(text) in _PLACEHOLDERS and not re.search("[+＋±]", text)) or bool(_SPREADSHEET_ERROR.fullmatch(text))


def _grids(path: Path, finder: HeaderFinder, encoding: str | None) -> tuple[list[Grid], bool]:
    try:
        if path.stat().st_size > MAX_MEGABYTES * 10**6:
            raise TableError("table_bytes", limit=MAX_MEGABYTES)
        content = path.read_bytes()
    except OSError as error:
        raise TableError("table_closed", cause=error.strerror or str(error)) from error
    if content.startswith((workbooks.XLSX_SIGNATURE, workbooks.XLS_SIGNATURE)):
        return workbooks.sheets(content), False

    def headings_found(grid: Grid) -> int:
        return len(header.columns) if (header := finder.find(grid)) else 0

    if (encoding or "gb").lower().startswith(("gb", "cp936")) and has_only_gbk_names(content):
        return text_tables.grids(content.decode("gb18030", "replace"), headings_found), False
    guessed = not encoding and not encoding_of(content).startswith("utf")
    return text_tables.grids(read_text(path, content, encoding), headings_found), guessed


def _rows(grid: Grid, header: Header) -> list[Row]:
    titles = [folded(title) for title in header.titles]
    for index in header.columns.values():
        if titles.count(titles[index]) > 1:
            raise TableError("table_twins", heading=header.titles[index])
    # Systems that export by the page repeat the title and the header on each.
    repeated = {tuple(cells) for _, cells in grid[: header.end]}
    width = max(len(titles), len(grid[header.end - 1][1]))
    rows: list[Row] = []
    for line, cells in grid[header.end :]:
        if any(cells[width:]):
            raise TableError("table_long_row", row=line)
        if tuple(cells) in repeated or _FOOTER.match(folded(next(filter(None, cells)))):
            continue
        above = rows[-1].cells if rows else {}
        texts = {name: cells[at] for name, at in header.columns.items() if at < len(cells)}
        texts = {name: above.get(name, "") if text.casefold() in _DITTOS else text for name, text in texts.items()}
        if any(texts.values()):
            rows.append(Row(line, {name: text for name, text in texts.items() if text}))
    return rows

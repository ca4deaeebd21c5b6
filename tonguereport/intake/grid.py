"""A table's cells as text, whatever kind of file held them, and the limits that all kinds share."""

import re
import unicodedata
from collections.abc import Sequence

from tonguereport.common.errors import InputError
from tonguereport.records import Note

MAX_MEGABYTES, MAX_UNPACKED_MEGABYTES, MAX_CELLS, MAX_ROWS = 20, 50, 1_000_000, 200_000

#: The rows that are not empty, each with the number that a spreadsheet shows.
Grid = list[tuple[int, list[str]]]
#: A merged cell's first row, last row and first column, counted from 0.
Merge = tuple[int, int, int]

_INVISIBLE = re.compile("[\0-\x08\x0e-\x1f\x7f-\x9f\u200b\u200e\u200f\u202a-\u202e\ud800-\udfff\ufeff\ufffe\uffff]")
_LINE_BREAK = re.compile("\r\n?|[\v\f\u2028\u2029]")
# Two ways in which people keep Excel from dropping leading zeros.
_GUARDED = re.compile(r"""="(.*)"|'(\d+)""")


class TableError(InputError):
    """A fault of the table that is being read. `read_table` adds the file's path."""

    def __init__(self, name: str, **values: str | int) -> None:
        self.note = Note(f"error.{name}", values)
        super().__init__(self.note)


def require_size(cells: int, rows: int = 0) -> None:
    if cells > MAX_CELLS or rows > MAX_ROWS:
        raise TableError("table_cells", cells=f"{MAX_CELLS:,}", rows=f"{MAX_ROWS:,}")


def tidy(text: str) -> str:
    """Text without what cannot be seen or printed."""
    if not text.isprintable():
        text = _INVISIBLE.sub("", _LINE_BREAK.sub("\n", text)).replace("\xa0", " ")
    text = unicodedata.normalize("NFC", text).strip()
    return guarded[1] or guarded[2] or "" if (guarded := _GUARDED.fullmatch(text)) else text


def sheet_grid(rows: list[list[str]], merges: Sequence[Merge]) -> Grid:
    """A sheet's rows at one width, with each merged cell's text repeated on the rows that it covers."""
    width = max(map(len, rows), default=0)
    require_size(width * sum(map(any, rows)))
    filled = {number: row + [""] * (width - len(row)) for number, row in enumerate(rows) if any(row)}
    spans = [(range(top, min(bottom + 1, len(rows))), column) for top, bottom, column in merges if column < width]
    require_size(sum(len(span) for span, _ in spans), len(filled))
    for span, column in spans:
        for number in span:
            if number in filled and span.start in filled:
                filled[number][column] = filled[span.start][column]
    return [(number + 1, row) for number, row in filled.items()]

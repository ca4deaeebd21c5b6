"""Tables in text: CSV, and the web pages that hospital systems export under the name of an Excel file."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from html.parser import HTMLParser
from itertools import islice

from tonguereport.intake.grid import Grid, Merge, TableError, require_size, sheet_grid, tidy

_DELIMITERS = ",;\t，|"
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 40, 200_000
_MOST_COLUMNS = 1000
_MOST_TAGS = 400_000


def grids(text: str, headings_found: Callable[[Grid], int]) -> list[Grid]:
    """The tables in the text. CSV is split at the delimiter that finds the most headings."""
    if not re.match(r"\s*(?:<[!?a-z]|MIME-Version)", text, re.IGNORECASE):
        return [_csv_grid(text.replace("\r\n", "\n").replace("\r", "\n"), headings_found)]
    if text.startswith("MIME") or text.count("<") > _MOST_TAGS or not re.search(r"<t[dh]\b", text, re.IGNORECASE):
        raise TableError("table_is_page")
    page = _Page()
    page.feed(text)
    return [sheet_grid([list(map(tidy, row)) for row in page.rows], page.merges)]


def _csv_grid(text: str, headings_found: Callable[[Grid], int]) -> Grid:
    def score(delimiter: str) -> int:
        with suppress(csv.Error):
            start = enumerate(_reader(text[:_SAMPLE_CHARACTERS], delimiter, strict=False), 1)
            return headings_found(_tidied(list(islice((row for row in start if any(row[1])), _SAMPLE_ROWS))))
        return 0

    grid: Grid = []
    line = cells = 0
    try:
        for line, row in enumerate(_reader(text, max(_DELIMITERS, key=score), strict=True), 1):
            if any(row):
                grid.append((line, row))
                cells += len(row) - row.count("")
                require_size(cells, len(grid))
    except csv.Error as error:
        # Read leniently, a stray mark would swallow the rows below it, and print them as one patient's note.
        raise TableError("table_quote", row=line + 1) from error
    return _tidied(grid)


def _reader(text: str, delimiter: str, strict: bool) -> Iterator[list[str]]:
    unpadded = io.StringIO(re.sub(f'" +(?=[{delimiter}\n])', '"', text))
    return csv.reader(unpadded, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _tidied(grid: Grid) -> Grid:
    rows = ((line, [cell and tidy(cell) for cell in cells]) for line, cells in grid)
    return [row for row in rows if any(row[1])]


class _Page(HTMLParser):
    """Gathers the cells of a page's tables, one below the other, as Excel does when it opens the page."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[list[str]] = []
        self.merges: list[Merge] = []
        self._covered_until: dict[int, int] = {}
        self._cell: int | None = None
        self._cells = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "tr":
            self.rows.append([])
            self._cell = None
        elif tag == "br" and self._cell is not None:
            self.rows[-1][self._cell] += "\n"
        elif tag in ("td", "th") and self.rows:
            spans = {name: int(value) for name, value in attrs if value and re.fullmatch(r"[1-9][0-9]{0,4}", value)}
            self._open_cell(spans.get("rowspan", 1), min(spans.get("colspan", 1), _MOST_COLUMNS))

    def handle_endtag(self, tag: str) -> None:
        if tag in ("td", "th", "tr", "table"):
            self._cell = None

    def handle_data(self, data: str) -> None:
        if self._cell is not None:
            self.rows[-1][self._cell] += re.sub(r"\s+", " ", data)

    def _open_cell(self, height: int, width: int) -> None:
        row, number = self.rows[-1], len(self.rows) - 1
        before = len(row)
        while self._covered_until.get(len(row), -1) >= number:
            row.append("")
        self._cell = len(row)
        row += [""] * width
        if height > 1:
            self.merges.append((number, number + height - 1, self._cell))
            self._covered_until |= dict.fromkeys(range(self._cell, len(row)), number + height - 1)
        self._cells += len(row) - before
        require_size(self._cells)

"""What python-calamine does not tell of an XLSX file: its cells' number formats, and whether it is safe to load.

calamine lays a sheet out as a full rectangle, and ends the whole process if that does not fit in memory. The XML is
searched and not parsed, because calamine bears flaws that a parser refuses.
"""

import html
import io
import re
import zipfile
from collections.abc import Iterator
from functools import cache
from itertools import islice

from tonguereport.intake.grid import MAX_CELLS, MAX_UNPACKED_MEGABYTES, TableError, require_size

_MOST_STYLES = 65_536
_ROW_OR_CELL = re.compile(
    rb"""<(?:\w+:)?(?:(row)|c)(?=[\s/>])
    (?=(?:[^<>]*\sr=["']([A-Za-z]*)(\d+))?)  # Its place, which some programs leave out.
    (?=(?:[^<>]*\ss=["'](\d+))?)             # Its style.
    (?=([^<>]*\st=["']s["'])?)               # Whether its value is the number of a shared string.
    [^<>]*>\s*(<(?:\w+:)?(?:v|f|is)\b[^<>]*>(\d*))?""",
    re.VERBOSE,
)
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^<>/]*><[vfi]')
_SHEET_WITHOUT_PART = re.compile(rb"""<(?:\w+:)?sheet\s[^<>]*:id=(?:""|'')[^<>]*/>""")


class Package:
    def __init__(self, content: bytes) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(content))
        self._parts = {info.filename.replace("\\", "/").lower(): info for info in self._zip.infolist()}
        self._cells = self._bytes = 0
        # Pictures in the workbook are never unpacked, so they do not count.
        self._spend(sum(info.file_size for name, info in self._parts.items() if "/media/" not in name))
        links = {link["Id"]: link["Target"] for link in _elements(self._read("workbook.xml.rels"), "Relationship")}
        self._sheets = {
            sheet["name"]: links.get(sheet.get("id", "")) for sheet in _elements(self._read("workbook.xml"), "sheet")
        }
        strings = re.split(rb"<(?:\w+:)?si\b", self._read("sharedStrings.xml"), maxsplit=MAX_CELLS + 1)[1:]
        require_size(len(strings))
        self._string_sizes = list(map(len, strings))
        styles = self._read("styles.xml")
        codes = {code.get("numFmtId"): code.get("formatCode", "") for code in _elements(styles, "numFmt")}
        cell_styles = _elements(styles.partition(b"cellXfs")[2], "xf")
        self._formats = {
            b"%d" % at: code for at, xf in enumerate(cell_styles) if (code := codes.get(xf.get("numFmtId")))
        }

    def mended(self) -> bytes | None:
        """The file without the sheets that have no part, as old macros leave them. calamine refuses those."""
        listing = self._read("workbook.xml")
        if not _SHEET_WITHOUT_PART.search(listing):
            return None
        with zipfile.ZipFile(content := io.BytesIO(), "w") as mended:
            for name in (name for name in self._parts if "/media/" not in name):
                part = self._read(name)
                mended.writestr(
                    self._parts[name].filename, _SHEET_WITHOUT_PART.sub(b"", part) if part == listing else part
                )
        return content.getvalue()

    def inspect(self, sheet: str) -> dict[tuple[int, int], str]:
        """Refuse a sheet that is past the limits, and give its cells' own number formats by row and column."""
        xml = self._read(self._sheets[sheet] or sheet)
        require_size(self._cells + xml.count(b"</c>"))
        # Excel's own way of writing cells is searched faster than the loop below reaches a sheet's end.
        if places := _FILLED_CELL.findall(xml):
            require_size(self._cells + int(places[-1][1]) * max(map(_column, {letters for letters, _ in places})))
        formats = {}
        row = column = height = width = text = 0
        for match in _ROW_OR_CELL.finditer(xml):
            is_row, letters, number, style, is_shared, value, digits = match.groups()
            if is_row:
                row, column = int(number) if number else row + 1, 0
                continue
            row, column = (int(number), _column(letters)) if letters else (row, column + 1)
            if not value:
                continue
            if row > height or column > width:
                height, width = max(height, row), max(width, column)
                require_size(self._cells + height * width)
            if is_shared and digits:
                text += self._string_sizes[int(digits)]  # Each use of a shared string becomes a copy.
            elif style in self._formats:
                formats[row - 1, column - 1] = self._formats[style]
        self._cells += height * width
        self._spend(max(0, text - sum(self._string_sizes)))
        return formats

    def _spend(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MAX_UNPACKED_MEGABYTES * 10**6:
            raise TableError("table_unpacked", limit=MAX_UNPACKED_MEGABYTES)

    def _read(self, name: str) -> bytes:
        """The part whose path ends like this. One that is larger than it claims fails its checksum."""
        ending = "/" + name.replace("\\", "/").lower().lstrip("./")
        parts = [info for path, info in self._parts.items() if f"/{path}".endswith(ending) and "/media/" not in path]
        if not parts:
            return b""
        with self._zip.open(parts[0]) as part:
            return part.read(parts[0].file_size + 1)


def _elements(xml: bytes, name: str) -> Iterator[dict[str, str]]:
    """The attributes of each element of this name, without their prefixes."""
    for element in islice(re.finditer(rf"<(?:\w+:)?{name}([\s/>][^<]*)".encode(), xml), _MOST_STYLES):
        attributes = re.findall(r"""\b(\w+)\s*=\s*(["'])(.*?)\2""", element[1].decode(errors="replace"))
        yield {key: html.unescape(value) for key, _, value in attributes}


@cache
def _column(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters[:8].upper())))

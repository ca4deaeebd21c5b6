"""CSV that Excel opens as it was meant."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence

# Excel would run the first kind as a formula, and take zeros or digits from the second.
_NEEDS_APOSTROPHE = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]|(?:0\d+|\d{12,}|\d+[eE]\d+)$")


def to_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel garbles Chinese.


def _cell(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _NEEDS_APOSTROPHE.match(value) else value

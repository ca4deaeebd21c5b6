"""Dates as people type them and as cameras put them in paths."""

import datetime
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

from dateutil import parser

_YEAR_FIRST = re.compile(r"(\d{4})(?:\s*[-/.年]\s*(\d\d?)\s*[-/.月]\s*(\d\d?)|(\d\d)(\d\d))(?!\d)")
_IN_PATH = re.compile(r"(?<!\d)(20\d\d)(?:[-_. /年](\d\d?)[-_. /月](\d\d?)|(\d\d)(\d\d)(?:\d{6})?)(?!\d)")
#: Folders that spell a date between them, such as 2027/01/02, 2027-01/02 or 01/02.
NESTED_DATE = re.compile(r"(?:^|(?<=/))(?:20\d\d年?[-/](?:0?[1-9]|1[0-2])月?/(?:[0-3]?\d日?/)?|[01]\d/[0-3]\d/)")


def parse_date(text: str) -> datetime.date | None:
    """The one date that the text can mean, or None. 2027/1/2 and 13/1/2027 have one; 1/2/2027 and 1/2/27 do not."""
    text = unicodedata.normalize("NFKC", text).strip()
    if match := _YEAR_FIRST.match(text):
        return _date(match)
    if not re.search(r"(?<!\d)\d{4}(?!\d)", text):
        return None
    try:
        # Two different defaults expose a missing day or month, as two orders expose an ambiguous one.
        readings = {
            parser.parse(text, dayfirst=day_first, default=datetime.datetime(2000, fill, fill), ignoretz=True).date()
            for day_first, fill in ((True, 1), (False, 3))
        }
    except (ValueError, OverflowError):
        return None
    return readings.pop() if len(readings) == 1 else None


def date_in_path(path: str, ids: Sequence[str] = ()) -> datetime.date | None:
    """The date nearest to the file. Patient numbers often look like dates, so `ids` are never read as one."""
    for patient_id in ids:
        path = re.sub(rf"(?<!\d){re.escape(patient_id)}(?!\d)", "#", path) if len(patient_id) >= 8 else path
    dates = [date for match in _IN_PATH.finditer(path) if (date := _date(match))]
    return dates[-1] if dates else None


def is_only_a_date(name: str) -> bool:
    return bool(_IN_PATH.fullmatch(name.removesuffix("日")))


def without_dates(name: str) -> str:
    return _IN_PATH.sub(" ", name)


def _date(match: re.Match[str]) -> datetime.date | None:
    with suppress(ValueError):
        return datetime.date(*(int(part) for part in match.groups() if part))
    return None

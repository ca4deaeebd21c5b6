"""Dates as people type them and as cameras put them in paths."""

import datetime
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

lazy from dateutil import parser

_YEAR_FIRST = re.compile(r"(\d{4})(?:\s*[-/.年]\s*(\d\d?)\s*[-/.月]\s*(\d\d?)|(\d\d)(\d\d)(?:\d{4}|\d{6})?)(?!\d)")
# Taiwan counts years from 1912: 116/01/02.
_MINGUO = re.compile(r"(?:民[國国]\s*0?(\d\d\d?)|(0\d\d|1[0-4]\d))\s*[-/.年]\s*(\d\d?)\s*[-/.月]\s*(\d\d?)(?!\d)")
_TIME = re.compile(r"(上午|下午|晚上)?\s*(?<![\d+-])(\d\d?):(\d\d)(?::[\d.]+)?\s*([ap]m)?", re.IGNORECASE)
_IN_PATH = re.compile(
    r"(?<!\d)((?:19|20)\d\d)(?:[-_. /年](\d\d?)[-_. /月](\d\d?)|(\d\d)(\d\d))"
    r"(?P<time>[-_ T]?[0-2]\d[-_.]?[0-5]\d[-_.]?[0-5]\d(?:\d{3})?)?(?!\d)"
)
_SAYS_BIRTH = re.compile(r"(?:出生\w{0,3}|生日|生于|dob|born|birth\w*)[\W_]*$", re.IGNORECASE)
#: Folders that spell a date between them, such as 2027/01/02, 2027-01/02 or 01/02.
NESTED_DATE = re.compile(r"(?:^|(?<=/))(?:20\d\d年?[-/](?:0?[1-9]|1[0-2])月?/(?:[0-3]?\d日?/)?|[01]\d/[0-3]\d/)")


class PathDate(NamedTuple):
    date: datetime.date
    #: A time of day follows it, as in a camera's file names.
    timed: bool
    #: It stands in a folder's name, and not after an id as a birth date would.
    names_folder: bool
    #: The path calls it a birth date, or it is older than digital photos.
    of_birth: bool


@lru_cache(maxsize=1024)
def parse_date(text: str) -> datetime.date | None:
    """The one date that the text can mean, or None. 2027/1/2 and 13/1/2027 have one; 1/2/2027 and 1/2/27 do not."""
    text = unicodedata.normalize("NFKC", text).strip()
    if match := _YEAR_FIRST.match(text):
        return _date(match.groups())
    if match := _MINGUO.match(text):
        return _date([str(int(match[1] or match[2]) + 1911), match[3], match[4]])
    if len(text) > 100 or not re.search(r"(?<!\d)\d{4}(?!\d)", text):
        return None
    try:
        # Two different defaults expose a missing day or month, as two orders expose an ambiguous one.
        readings = {
            parser.parse(text, dayfirst=day_first, default=datetime.datetime(2000, fill, fill), ignoretz=True).date()
            for day_first, fill in ((True, 1), (False, 3))
        }
    except ValueError, OverflowError:
        return None
    return readings.pop() if len(readings) == 1 else None


def parse_time(text: str) -> str | None:
    """The first time of day in the text, as 14:05. Midnight is what programs write beside a plain date."""
    if not (match := _TIME.search(unicodedata.normalize("NFKC", text))):
        return None
    hour, minute = int(match[2]), int(match[3])
    if half := (match[1] or match[4] or "").lower():
        hour = hour % 12 + (0 if half in ("上午", "am") else 12)
    return f"{hour:02}:{minute:02}" if hour < 24 and minute < 60 and (hour or minute) else None


def dates_in_path(path: str, ids: Sequence[str] = ()) -> list[PathDate]:
    """From the top down. Patient numbers often look like dates, so `ids` are never read as one."""
    path = unicodedata.normalize("NFKC", path)
    for patient_id in ids:
        path = re.sub(rf"(?<!\d){re.escape(patient_id)}(?!\d)", "#", path) if len(patient_id) >= 8 else path
    found = []
    for match in _IN_PATH.finditer(path):
        if date := _date(match.groups()[:5]):
            before, after, timed = path[: match.start()], path[match.end() :], bool(match["time"])
            if "/" in match[0] and "/" not in after:
                continue  # In 2027-01/15.jpg, 15 is the file's name and no day.
            called_birth = bool(_SAYS_BIRTH.search(before) or re.match("日?出?生(?!成)", after))
            names_folder = "/" in after and not re.search(r"\d[^/]*$", before)
            found.append(PathDate(date, timed, names_folder, called_birth or (date.year < 2000 and not timed)))
    return found


def date_in_path(path: str) -> datetime.date | None:
    """The date nearest to the file."""
    return next((found.date for found in reversed(dates_in_path(path)) if not found.of_birth), None)


def is_only_a_date(name: str) -> bool:
    return bool(_IN_PATH.fullmatch(name.removesuffix("日")))


def without_dates(name: str) -> str:
    return _IN_PATH.sub(lambda match: " " if _date(match.groups()[:5]) else match[0], name)


def _date(parts: Sequence[str | None]) -> datetime.date | None:
    with suppress(ValueError):
        return datetime.date(*(int(part) for part in parts if part))
    return None

"""How values are spelt in the database's columns, so that the records can change while the format stays."""

import datetime
from functools import lru_cache
from typing import Any

import msgspec

from tonguereport.records import Box, Note, Points, Region, Side, Tongue

#: Open worklists ask for the same day's outlines again and again.
_REMEMBERED = 512
_note = msgspec.json.Decoder(tuple[str, dict[str, str | int]])
_regions = msgspec.json.Decoder(list[tuple[Box, Points, float, Side]])


def as_json(value: object) -> str | None:
    return None if value is None else msgspec.json.encode(value).decode()


def from_json(text: str | None, kind: Any) -> Any:
    return None if text is None else msgspec.json.decode(text, type=kind)


def date_column(date: datetime.date | None) -> str | None:
    return date.isoformat() if date else None


def date_of(text: str | None) -> datetime.date | None:
    return datetime.date.fromisoformat(text) if text else None


def period(first: datetime.date | None, last: datetime.date | None) -> tuple[str, str]:
    """The two ends for BETWEEN."""
    return str(first or datetime.date.min), str(last or datetime.date.max)


def note_column(note: Note | None) -> str | None:
    return as_json((note.key, note.values)) if note else None


def note_of(text: str | None) -> Note | None:
    return Note(*_note.decode(text)) if text else None


class _StoredTongue(msgspec.Struct, array_like=True):
    box: Box
    outline: Points
    lean: int = 0


def tongue_column(tongue: Tongue | None) -> str | None:
    return as_json((tongue.box, tongue.outline, tongue.lean)) if tongue else None


@lru_cache(_REMEMBERED)
def tongue_of(text: str | None) -> Tongue | None:
    return Tongue(*msgspec.structs.astuple(msgspec.json.decode(text, type=_StoredTongue))) if text else None


def regions_column(regions: tuple[Region, ...]) -> str | None:
    return as_json([(region.box, region.contour, region.score, region.side) for region in regions])


@lru_cache(_REMEMBERED)
def regions_of(text: str) -> tuple[Region, ...]:
    return tuple(Region(*region) for region in _regions.decode(text))

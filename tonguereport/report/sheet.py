"""How large the pictures can be, so that a one-photo visit keeps to one sheet.

Lengths are in rem, the size of the report's type, and shares are percentages of the text's width.
"""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from tonguereport.records import Visit
from tonguereport.report.look import Look
from tonguereport.report.panels import Panel

Beside = Literal["close-ups", "photo"] | None

# report.css's size of type in points, the width and height inside its margins, and the text that every report has.
_PAPERS = {"A4": (9.5, 53.7, 80.2, 27.5), "Letter": (9.5, 55.4, 75.0, 27.5), "A5": (7.5, 48.4, 71.4, 29.5)}
_LINE, _CAPTION = 1.45, 2.1
_LARGEST, _LARGEST_RETAKE, _LARGEST_MAP, _LARGEST_CLOSE_UP = 36.0, 22.0, 15.0, 11.5
_LAST_VISIT_BELOW = 17.0
# Each scale of the type with the least room for pictures. Below the last, a second sheet is the lesser evil.
_SCALES, _STEP = ((1.0, 28.0), (0.88, 19.0)), 3.0
# Shares, as in layout.css.
_HALF, _GAP, _LAST_VISIT, _WIDEST, _NARROWEST_CAPTION = 49.2, 1.6, 39.0, 64.0, 15.0


@dataclass(frozen=True)
class Sizes:
    """One photo's pictures: the large ones, and the heat map, which is as high as the close-ups in their `columns`."""

    large: float
    share: float
    map: float
    map_share: float
    close_ups_share: float = 0
    columns: int = 1


@dataclass(frozen=True)
class Sheet:
    """`room` is the height that one photo's pictures may take. The last visit's stands `beside` one of them."""

    listed_visits: ClassVar[int] = 5

    width: float
    room: float
    beside: Beside = None
    #: The largest share for a picture without marks.
    widest: float = _WIDEST
    #: In points, where long text calls for smaller type than report.css gives.
    type_size: float | None = None

    def last_visit(self, panel: Panel) -> float:
        """The height of the last visit's picture, which is to be compared with this one."""
        if self.beside == "photo":
            return self.sizes(panel).large
        return min(0.46 * self.room - _CAPTION if self.beside else _LAST_VISIT_BELOW, self._length(_LAST_VISIT))

    def sizes(self, panel: Panel) -> Sizes:
        assert panel.capture.assessment.exhibit
        _, _, width, height = panel.capture.assessment.exhibit.window
        return self._marked(panel, height / width) if panel.marks else self._plain(panel, height / width)

    def _plain(self, panel: Panel, tallness: float) -> Sizes:
        """One large picture, and the map or the advice beside it."""
        widest = _LAST_VISIT if self.beside else self.widest
        large = min(
            self.room - _CAPTION, _LARGEST if panel.figures else _LARGEST_RETAKE, self._length(widest) * tallness
        )
        share = max(self._share(large / tallness), _LAST_VISIT)
        map_share = min(100 - (share + _GAP) * (2 if self.beside else 1), 0.75 * share)
        return Sizes(large, share, min(large, self._length(map_share) * tallness), map_share)

    def _marked(self, panel: Panel, tallness: float) -> Sizes:
        """Two large pictures, and under them the map and the close-ups."""
        room, marks = self.room - 2 * _CAPTION, len(panel.marks)
        lower = self.last_visit(panel) if self.beside else min(0.27 * room, _LARGEST_MAP)
        large = min(room - lower, self._length(_HALF) * tallness)
        highest = 0.5 * lower if self.beside else min(room - large, _LARGEST_MAP)
        across = 100 - _GAP - (_LAST_VISIT + _GAP if self.beside else 0)

        def height(rows: int) -> float:
            """Of the map and the close-ups side by side."""
            widths = 1 / tallness + math.ceil(marks / rows) / rows
            return min(self._length(across) / widths, highest, rows * _LARGEST_CLOSE_UP)

        # Another row makes the map larger, which is worth smaller close-ups unless they are small already.
        rows = max(range(1, marks + 1), key=lambda rows: height(rows) / rows ** (1 if self.beside else 0.6))
        map_share = max(self._share(height(rows) / tallness), _NARROWEST_CAPTION)
        return Sizes(large, _HALF, height(rows), map_share, across - map_share, math.ceil(marks / rows))

    def _length(self, share: float) -> float:
        return self.width * share / 100

    def _share(self, length: float) -> float:
        return 100 * length / self.width


def sheets_for(look: Look, visit: Visit, panels: Sequence[Panel]) -> list[Sheet]:
    """What may keep the visit to one sheet, the best first. The last is for a report that runs over anyway."""
    type_size, width, height, usual_text = _PAPERS[look.paper]
    if look.lang == "zh":
        usual_text += _LINE  # Lines that mix two fonts are a little higher.
    if len(panels) > 1:
        return [Sheet(width, height / 2 - 5, widest=_HALF)]
    beside: Beside = None
    if visit.earlier and panels[0].marks:
        beside = "close-ups"
    elif visit.earlier and panels[0].figures:
        beside = "photo"
    sheets = []
    for scale, least_room in _SCALES:
        lines = sum(_lines(text, width / scale) for text in _texts(look, visit))
        room = height / scale - usual_text - _LINE * lines
        while room >= least_room:
            sheets.append(Sheet(width / scale, room, beside, type_size=type_size * scale if scale < 1 else None))
            room -= _STEP
    return [*sheets, Sheet(width, height - usual_text, beside)]


def _texts(look: Look, visit: Visit) -> Iterator[str | None]:
    """Everything that only some reports say, each beginning on a line of its own."""
    yield from (look.clinic_name, look.footer)
    if patient := visit.patient:
        yield from (patient.complaint, patient.notes, patient.encounter or patient.department)
    if signature := visit.signature:
        yield from (signature.note, signature.amends and f"{signature.amends} {signature.physician} {signature.reason}")
    yield from (capture.review.note for capture in visit.captures if capture.review)
    yield from (capture.photo.file for capture in visit.captures[1:])
    yield from (str(earlier.date) for earlier in visit.earlier[1 : Sheet.listed_visits + 1])


def _lines(text: str | None, width: float) -> int:
    """A Chinese character is one rem wide and others about half of one, and a label comes first."""
    widths = (
        sum(1 if unicodedata.east_asian_width(character) in "WF" else 0.5 for character in line)
        for line in (text or "").splitlines()
    )
    return sum(math.ceil((taken + 5) / width) for taken in widths)

"""The places of marks, from a table of points or boxes, or from a COCO file."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from math import isclose
from pathlib import Path

from tonguereport.common.errors import InputError
from tonguereport.exchange.coco_reading import read_coco
from tonguereport.intake.tables import IMAGE_HEADINGS, is_placeholder, read_table
from tonguereport.training.data.example import Mark
from tonguereport.training.data.vocabulary import ANSWERS, MARK_CLASSES, Cells, beside, number, word

_HEADINGS = {
    "image": IMAGE_HEADINGS,
    "x": ("x",),
    "y": ("y",),
    "length": ("length", "长度"),
    "w": ("w", "width", "宽", "宽度"),
    "h": ("h", "height", "高", "高度"),
    "certain": ("certain", "确定"),
}
_SHARES = (1.0, 1.0)
#: A mark's centre, width and height, and whether it is certain. A point's length is its width.
Spot = tuple[float, float, float, float, bool]


@dataclass(frozen=True)
class Drawing:
    """One photo's marks as a file gives them: on a picture of the size `frame`, or else in the photo's own pixels."""

    photo: Path
    spots: list[Spot]
    frame: tuple[float, float] | None = None

    def on_photo(self, width: int, height: int) -> tuple[Mark, ...]:
        frame = self.frame or (width, height)
        across, down = width / frame[0], height / frame[1]
        if self.spots and frame != _SHARES and not isclose(across, down, rel_tol=0.02):
            raise ValueError(
                f"its marks were drawn at {frame[0]:g} x {frame[1]:g} pixels, but upright it has {width} x {height}. "
                "The labelling tool may have shown it turned"
            )
        marks = [Mark(x * across, y * down, max(w * across, h * down) or None, sure) for x, y, w, h, sure in self.spots]
        if not all(0 <= mark.x <= width and 0 <= mark.y <= height for mark in marks):
            raise ValueError(f"a mark lies outside its {width} x {height} pixels")
        return tuple(marks)


def identity(path: Path) -> str:
    """The same for every way in which two tables may spell one file's path."""
    return os.path.normcase(os.path.realpath(path))


def read_marks(path: Path, mark_class: str | None, faults: list[str]) -> list[Drawing]:
    """A COCO file also has a drawing, with nothing in it, for each photo without marks."""
    return _from_coco(path, mark_class) if path.suffix.lower() == ".json" else _from_table(path, faults)


def _from_coco(path: Path, mark_class: str | None) -> list[Drawing]:
    coco = read_coco(path)
    wanted = [name for name in coco.classes if (word(name) == word(mark_class) if mark_class else _means_marks(name))]
    if not wanted:
        problem = f"has no class {mark_class!r}" if mark_class else "needs --mark-class to name its tooth marks"
        raise InputError(f"{path} {problem}. Its classes: {', '.join(coco.classes) or 'none'}.")
    return [
        Drawing(
            image.path,
            [(x + w / 2, y + h / 2, w, h, True) for name in wanted for x, y, w, h in image.boxes.get(name, ())],
            image.size,
        )
        for image in coco.images
    ]


def _means_marks(name: str) -> bool:
    return word(name) in MARK_CLASSES


def _from_table(table: Path, faults: list[str]) -> list[Drawing]:
    spots = defaultdict(list)
    for row in read_table(table, _HEADINGS, "image").rows:
        cells = {column: text for column, text in row.cells.items() if column == "certain" or not is_placeholder(text)}
        try:
            spots[beside(table, cells)].append(_spot(cells))
        except ValueError as error:
            faults.append(f"{table.name}, row {row.line}: {error}")
    # No tongue fits in a photo's first pixel.
    in_shares = all(max(spot[:2]) <= 1 for own in spots.values() for spot in own)
    if not in_shares and any(max(spot[:2]) < 1 for own in spots.values() for spot in own):
        faults.append(f"{table.name} mixes pixels with shares of the photo")
    return [Drawing(photo, own, _SHARES if in_shares else None) for photo, own in spots.items()]


def _spot(cells: Cells) -> Spot:
    x, y, length, width, height = (number(cells, column) for column in ("x", "y", "length", "w", "h"))
    certain = ANSWERS.of_cell("certain", cells.get("certain")) is not False
    if unclear := [cells[axis] for axis in "xy" if re.fullmatch(r"(?!1.000)[1-9][.,]\d{3}", cells.get(axis, ""))]:
        raise ValueError(f"{unclear[0]!r} may have a thousands separator. Write pixels without one")
    if x is None or y is None:
        raise ValueError("a mark needs x and y")
    if (width is None) != (height is None) or min(length or 0, width or 0, height or 0) < 0:
        raise ValueError("a mark has a length, or both w and h, and none of them is below zero")
    if width is None or height is None:
        return x, y, length or 0, 0, certain
    return x + width / 2, y + height / 2, width, height, certain

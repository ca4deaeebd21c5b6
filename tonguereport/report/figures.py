"""The pictures of a report, drawn from a stored exhibit."""

import io
import math
from collections.abc import Sequence
from functools import cache, cached_property

import cv2
import numpy as np
from PIL import Image

from tonguereport.common.geometry import Window, matrix_of
from tonguereport.common.pictures import decode, fitted, to_jpeg
from tonguereport.records import Assessment, Box, Capture, Exhibit
from tonguereport.report.marks import (
    BADGE_RADIUS,
    Mark,
    corners_of,
    draw_marks,
    model_marks,
    stamp_number,
    standing_marks,
)

_MARKED_SIDE, _HEAT_SIDE, _CLOSE_UP_SIDE, _THUMBNAIL_SIDE = 640, 400, 180, 96
_CLOSE_UP_SHARE, _GUTTER = 0.36, 8
# Inferno only ever gets lighter, so over a darkened photo it still reads in black and white.
_COLOURS = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[None], cv2.COLORMAP_INFERNO)[..., ::-1].copy()
_OPACITY = np.clip(np.linspace(-0.25, 1.3, 256), 0, 0.85).astype(np.float32)
_COOLEST_SHOWN = int(np.argmax(_OPACITY > 0))
_DIMMING = 0.55


class Figures:
    """JPEGs of one photo, each drawn when first asked for. Their size limits keep a one-photo PDF small."""

    def __init__(self, assessment: Assessment, marks: Sequence[Mark]) -> None:
        assert assessment.exhibit
        self._assessment, self._exhibit, self._marks = assessment, assessment.exhibit, marks
        self._window = Window(*self._exhibit.window)
        self._sheets: dict[int, bytes] = {}

    @cached_property
    def marked(self) -> bytes:
        return self._with(self._marks)

    @cached_property
    def outlined(self) -> bytes:
        """The same marks under the model's numbers, to go with `close_ups`. Added ones take the next numbers."""
        boxes = dict.fromkeys(mark.box for mark in (*model_marks(self._assessment), *self._marks))
        numbers = {box: number for number, box in enumerate(boxes, 1)}
        return self._with([Mark(numbers[mark.box], mark.box, mark.contour) for mark in self._marks])

    @cached_property
    def heat(self) -> bytes:
        canvas = self._resized(_HEAT_SIDE)
        return to_jpeg(heat_overlay(canvas, _heat_on(canvas, self._exhibit)), 35)

    @cached_property
    def close_ups(self) -> tuple[bytes, ...]:
        """One for each of the model's regions."""
        regions = self._assessment.regions
        return tuple(to_jpeg(self._close_up(region.box), min(8, 60 // len(regions))) for region in regions)

    def contact_sheet(self, columns: int) -> bytes:
        """The numbered close-ups of all marks as one picture, which costs a PDF a fraction of one for each."""
        if columns not in self._sheets:
            self._sheets[columns] = self._contact_sheet(columns)
        return self._sheets[columns]

    def draw(self, heat: bool, columns: int) -> None:
        """Keeps the JPEGs, and lets go of the pixels, which are many times their size."""
        if heat:
            _ = self.heat
        if self._marks:
            _ = self.marked, self.contact_sheet(columns)
        vars(self).pop("_pixels", None)

    def _contact_sheet(self, columns: int) -> bytes:
        step, rows = _CLOSE_UP_SIDE + _GUTTER, math.ceil(len(self._marks) / columns)
        sheet = np.full((rows * step - _GUTTER, columns * step - _GUTTER, 3), 255, np.uint8)
        for place, mark in enumerate(self._marks):
            y, x = np.multiply(divmod(place, columns), step)
            close_up = self._close_up(mark.box)
            # The number goes in the corner nearest the middle of the tongue, away from its edge.
            inward = np.less(corners_of(mark.box).mean(0), corners_of(self._window).mean(0))
            stamp_number(close_up, mark.number, np.where(inward, _CLOSE_UP_SIDE - BADGE_RADIUS - 4, BADGE_RADIUS + 4))
            sheet[y : y + _CLOSE_UP_SIDE, x : x + _CLOSE_UP_SIDE] = close_up
        return to_jpeg(sheet, 60)

    def marked_pixels(self, marks: Sequence[Mark]) -> np.ndarray:
        return draw_marks(self._resized(_MARKED_SIDE), self._window, self._assessment.tongue, marks)

    @cached_property
    def _pixels(self) -> np.ndarray:
        return decode(self._exhibit.picture)

    def _with(self, marks: Sequence[Mark]) -> bytes:
        return to_jpeg(self.marked_pixels(marks), 90) if marks else self._exhibit.picture

    def _resized(self, side: int) -> np.ndarray:
        # An exhibit is less than twice any of these sizes, where interpolating is as good as averaging, and quicker.
        return cv2.resize(self._pixels, fitted(self._window.width, self._window.height, side))

    def _close_up(self, mark: Box) -> np.ndarray:
        """The mark with nothing drawn on it, moved inwards where the picture ends."""
        frame, tongue = Window.whole(self._pixels), self._assessment.tongue
        span = _CLOSE_UP_SHARE * frame.width * (tongue.box[2] / self._window.width if tongue else 1)
        box = Window.around(self._window.to_cut(corners_of(mark), frame[2:]))
        side = min(round(max(span, box.width, box.height)), frame.width, frame.height)
        x = np.clip(box.x + (box.width - side) // 2, 0, frame.width - side)
        y = np.clip(box.y + (box.height - side) // 2, 0, frame.height - side)
        return Window(int(x), int(y), side, side).cut(self._pixels, (_CLOSE_UP_SIDE, _CLOSE_UP_SIDE))


def draw_figures(assessment: Assessment) -> Figures:
    """The pictures of what the model found."""
    return Figures(assessment, model_marks(assessment))


def marked_tongue(capture: Capture) -> np.ndarray:
    """RGB pixels of the tongue with the marks that stand, as its report shows it."""
    marks = standing_marks(capture)
    return Figures(capture.assessment, marks).marked_pixels(marks)


def heat_picture(exhibit: Exhibit) -> bytes:
    """The heat map over the exhibit, at its full size."""
    pixels = decode(exhibit.picture)
    return to_jpeg(heat_overlay(pixels, _heat_on(pixels, exhibit)), 100)


def thumbnail(exhibit: Exhibit, side: int = _THUMBNAIL_SIDE) -> bytes:
    size = fitted(*exhibit.window[2:], side)
    with Image.open(io.BytesIO(exhibit.picture)) as image:
        image.draft("RGB", size)  # A rerun spends more on decoding these in full than on anything else.
        return to_jpeg(np.asarray(image.resize(size, Image.Resampling.BILINEAR)), side // 20)


def heat_overlay(pixels: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """Heat of 0 to 255 over the picture in grey."""
    grey = cv2.cvtColor(
        cv2.convertScaleAbs(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), alpha=_DIMMING), cv2.COLOR_GRAY2RGB
    )
    # Most of a map is cold.
    x, y, width, height = cv2.boundingRect((heat >= _COOLEST_SHOWN).view(np.uint8))
    if width:
        warm, under = heat[y : y + height, x : x + width], grey[y : y + height, x : x + width]
        opacity = cv2.LUT(warm, _OPACITY)
        under[:] = cv2.blendLinear(
            cv2.LUT(cv2.cvtColor(warm, cv2.COLOR_GRAY2RGB), _COLOURS), under, opacity, 1 - opacity
        )
    return grey


@cache
def heat_legend() -> bytes:
    ramp = np.tile(np.arange(256, dtype=np.uint8), (8, 1))
    return to_jpeg(heat_overlay(np.full((*ramp.shape, 3), 140, np.uint8), ramp), 3)


def _heat_on(canvas: np.ndarray, exhibit: Exhibit) -> np.ndarray:
    assert exhibit.heat and exhibit.heat_window
    heat, size = decode(exhibit.heat), Window.whole(canvas)[2:]
    source, target = Window(*exhibit.heat_window), Window(*exhibit.window)
    matrix = matrix_of(lambda points: target.to_cut(source.from_cut(points, Window.whole(heat)[2:]), size))
    return cv2.warpAffine(heat, matrix, size)

"""The marks that a report shows, and how they are drawn on the tongue."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tonguereport.common.geometry import Window, filled, outlines
from tonguereport.records import Assessment, Box, Capture, Points, Tongue

# In pixels. Lines keep this far from their mark, and break off near the tongue's edge, which the reader wants to see.
_CLEARANCE, _EDGE_CLEARANCE = 5, 5
_LINE, _LIGHT, _DARK = (0, 255, 240), (255, 255, 255), (15, 25, 35)
BADGE_RADIUS = 13


@dataclass(frozen=True)
class Mark:
    """One that a physician has added or changed has no `contour`."""

    number: int
    box: Box
    contour: Points | None = None


def model_marks(assessment: Assessment) -> tuple[Mark, ...]:
    return tuple(Mark(number, region.box, region.contour) for number, region in enumerate(assessment.regions, 1))


def standing_marks(capture: Capture) -> tuple[Mark, ...]:
    """The physician's where there is a review, and otherwise the model's."""
    contours = {region.box: region.contour for region in capture.assessment.regions}
    return tuple(Mark(number, box, contours.get(box)) for number, box in enumerate(capture.marks, 1))


def corners_of(box: Box) -> np.ndarray:
    x, y, width, height = box
    return np.array([(x, y), (x + width - 1, y + height - 1)])


def draw_marks(plain: np.ndarray, window: Window, tongue: Tongue | None, marks: Sequence[Mark]) -> np.ndarray:
    """`plain` shows the part `window` of the photo."""
    canvas, frame = plain.copy(), Window.whole(plain)

    def placed(points: Points | np.ndarray) -> np.ndarray:
        return window.to_cut(np.array(points), frame[2:])

    # The model's contours follow the tongue's edge, and are left open there, so that the scalloping can be seen.
    _stroke(canvas, [line for mark in marks if mark.contour for line in _around(placed(mark.contour))])
    if tongue:
        cv2.copyTo(plain, ~filled(placed(tongue.outline), frame[2:]), canvas)
    boxes = [Window.around(placed(corners_of(mark.box))).padded(_CLEARANCE, _CLEARANCE) for mark in marks]
    _stroke(canvas, [_oval(box) for mark, box in zip(marks, boxes, strict=True) if not mark.contour])
    corners = [corner for box in boxes for corner in _corners(box)]
    cv2.polylines(canvas, corners, False, _LIGHT, 1, cv2.LINE_AA)
    if tongue:
        edge = np.zeros(plain.shape[:2], np.uint8)
        cv2.polylines(edge, [placed(tongue.outline).astype(np.int32)], True, 1, 2 * _EDGE_CLEARANCE)
        cv2.copyTo(plain, edge, canvas)
    for mark, box in zip(marks, boxes, strict=True):
        stamp_number(canvas, mark.number, _facing_the_middle(box, frame))
    return canvas


def _oval(box: Window) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    return np.asarray(box[:2] + (1 + np.column_stack([np.cos(angles), np.sin(angles)])) * box[2:] / 2)


def _around(contour: np.ndarray) -> list[np.ndarray]:
    """A smooth line just outside a contour."""
    box = Window.around(contour).padded(_CLEARANCE + 5, _CLEARANCE + 5)
    reach = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _CLEARANCE + 1,) * 2)
    widened = cv2.GaussianBlur(cv2.dilate(filled(contour - box[:2], box[2:]), reach), (0, 0), 2.5)
    return [line + box[:2] for line in outlines(widened > 127)]


def _corners(box: Window) -> list[np.ndarray]:
    """A box as its four corners, clockwise."""
    arm = min(box.width, box.height) // 7
    (left, top), (right, bottom) = corners_of(box)
    return [
        np.array([(x + across * arm, y), (x, y), (x, y + down * arm)], np.int32)
        for x, y, across, down in (
            (left, top, 1, 1),
            (right, top, -1, 1),
            (right, bottom, -1, -1),
            (left, bottom, 1, -1),
        )
    ]


def _stroke(canvas: np.ndarray, loops: list[np.ndarray]) -> None:
    """A light line on a dark one shows on any background, in colour or not."""
    sixteenths = [np.rint(16 * loop).astype(np.int32) for loop in loops]
    for shade, width in ((_DARK, 3), (_LINE, 2)):
        cv2.polylines(canvas, sixteenths, True, shade, width, cv2.LINE_AA, shift=4)


def _facing_the_middle(box: Window, frame: Window) -> np.ndarray:
    half = np.array(box[2:]) / 2
    centre = box[:2] + half
    inward = np.multiply(frame[2:], (0.5, 0.45)) - centre + 1e-6
    return np.asarray(centre + inward / np.linalg.norm(inward / (half + BADGE_RADIUS + 4)))


def stamp_number(canvas: np.ndarray, number: int, centre: np.ndarray) -> None:
    side = 2 * BADGE_RADIUS
    x, y = (centre - BADGE_RADIUS).clip(0, np.maximum(np.subtract(canvas.shape[1::-1], side), 0)).astype(int)
    patch = canvas[y : y + side, x : x + side]
    badge = _badge(number)[: patch.shape[0], : patch.shape[1]]
    opacity = badge[..., 3:] / 255
    patch[:] = badge[..., :3] * opacity + patch * (1 - opacity)


@cache
def _badge(number: int) -> np.ndarray:
    side = 8 * BADGE_RADIUS
    badge = Image.new("RGBA", (side, side))
    pen = ImageDraw.Draw(badge)
    pen.ellipse((0, 0, side - 1, side - 1), _DARK, _LIGHT, 5)
    font = ImageFont.load_default(side * 0.62)
    pen.text((side / 2, side / 2), str(number), _LIGHT, font, "mm", stroke_width=2)
    return np.asarray(badge.reduce(4))

"""The pictures of a report, drawn from a stored exhibit."""

import io
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tonguereport.common.geometry import Window, filled, matrix_of, outlines
from tonguereport.common.pictures import decode, fitted, to_jpeg
from tonguereport.records import Assessment, Exhibit, Region, Tongue

_SIDE, _CLOSE_UP_SIDE, _THUMBNAIL_SIDE = 560, 200, 96
# Lines keep this far from their region, and break off near the tongue's edge, which the reader wants to see.
_CLEARANCE, _EDGE_CLEARANCE = 8, 5
_CONTOUR, _LIGHT, _DARK = (0, 255, 240), (255, 255, 255), (15, 25, 35)
_BADGE_RADIUS = 16
_CLOSE_UP_SHARE = 0.36
# Inferno only ever gets lighter, so over a darkened photo it still reads in black and white.
_COLOURS = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[None], cv2.COLORMAP_INFERNO)[..., ::-1].copy()
_OPACITY = np.clip(np.linspace(-0.25, 1.3, 256), 0, 0.85).astype(np.float32)
_DIMMING = 0.55


@dataclass(frozen=True)
class Figures:
    """JPEGs. Their size limits add up to less than a one-photo PDF may have."""

    outlined: bytes
    heat: bytes
    close_ups: tuple[bytes, ...]


def draw_figures(assessment: Assessment) -> Figures:
    exhibit = assessment.exhibit
    assert exhibit and assessment.tongue
    picture, window = decode(exhibit.picture), Window(*exhibit.window)
    canvas = Window.whole(picture).cut(picture, fitted(window.width, window.height, _SIDE))
    span = _CLOSE_UP_SHARE * assessment.tongue.box[2]
    close_up_kilobytes = min(8, 60 // max(1, len(assessment.regions)))
    return Figures(
        to_jpeg(_outlined(canvas, window, assessment.tongue, assessment.regions), 60)
        if assessment.regions
        else exhibit.picture,
        to_jpeg(heat_overlay(canvas, _heat_on(canvas, exhibit)), 35),
        tuple(to_jpeg(_close_up(picture, window, region, span), close_up_kilobytes) for region in assessment.regions),
    )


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
    opacity = cv2.LUT(heat, _OPACITY)
    return cv2.blendLinear(cv2.LUT(cv2.merge([heat] * 3), _COLOURS), grey, opacity, 1 - opacity)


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


def _outlined(plain: np.ndarray, window: Window, tongue: Tongue, regions: tuple[Region, ...]) -> np.ndarray:
    canvas, frame = plain.copy(), Window.whole(plain)
    reach = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _CLEARANCE + 1,) * 2)
    boxes = []
    for region in regions:
        points = window.to_cut(np.array(region.contour), frame[2:])
        box = Window.around(points).padded(_CLEARANCE + 5, _CLEARANCE + 5)
        widened = cv2.GaussianBlur(cv2.dilate(filled(points - box[:2], box[2:]), reach), (0, 0), 2.5)
        _stroke(canvas, [contour + box[:2] for contour in outlines(widened > 127)], _CONTOUR, closed=True)
        _stroke(canvas, _corners(box.within(frame)), _LIGHT, closed=False)
        boxes.append(box)
    edge = np.zeros(plain.shape[:2], np.uint8)
    cv2.polylines(
        edge, [window.to_cut(np.array(tongue.outline), frame[2:]).astype(np.int32)], True, 1, 2 * _EDGE_CLEARANCE
    )
    cv2.copyTo(plain, edge, canvas)
    for number, box in enumerate(boxes, 1):
        _badge(canvas, box, number)
    return canvas


def _corners(box: Window) -> list[np.ndarray]:
    """A box as its four corners, since whole sides would cross the tongue's edge."""
    arm = min(box.width, box.height) // 5
    return [
        np.array([(x + across * arm, y), (x, y), (x, y + down * arm)])
        for x, across in ((box.x, 1), (box.x + box.width - 1, -1))
        for y, down in ((box.y, 1), (box.y + box.height - 1, -1))
    ]


def _stroke(canvas: np.ndarray, lines: list[np.ndarray], colour: tuple[int, int, int], closed: bool) -> None:
    """A light line on a dark one shows on any background, in colour or not."""
    for shade, width in ((_DARK, 3), (colour, 2)):
        cv2.polylines(canvas, [line.astype(np.int32) for line in lines], closed, shade, width, cv2.LINE_AA)


def _badge(canvas: np.ndarray, box: Window, number: int) -> None:
    """Put the number on the side of its box that faces the middle of the tongue."""
    size, half = np.array(canvas.shape[1::-1]), np.array(box[2:]) / 2
    centre = box[:2] + half
    inward = size * (0.5, 0.45) - centre + 1e-6
    place = centre + inward * np.min((half + _BADGE_RADIUS) / np.abs(inward))
    x, y = (place - _BADGE_RADIUS).clip(0, np.maximum(size - 2 * _BADGE_RADIUS, 0)).astype(int)
    patch = canvas[y : y + 2 * _BADGE_RADIUS, x : x + 2 * _BADGE_RADIUS]
    stamp = _stamp(number)[: patch.shape[0], : patch.shape[1]]
    opacity = stamp[..., 3:] / 255
    patch[:] = stamp[..., :3] * opacity + patch * (1 - opacity)


@cache
def _stamp(number: int) -> np.ndarray:
    side = 8 * _BADGE_RADIUS
    stamp = Image.new("RGBA", (side, side))
    pen = ImageDraw.Draw(stamp)
    pen.ellipse((0, 0, side - 1, side - 1), _DARK, _LIGHT, 5)
    font = ImageFont.load_default(side * 0.62)
    pen.text((side / 2, side / 2), str(number), _LIGHT, font, "mm", stroke_width=2)
    return np.asarray(stamp.reduce(4))


def _close_up(picture: np.ndarray, window: Window, region: Region, span: float) -> np.ndarray:
    """The region with nothing drawn on it, moved inwards where the picture ends."""
    frame = Window.whole(picture)
    box = Window.around(window.to_cut(np.array(region.contour), frame[2:]))
    side = min(round(max(span * frame.width / window.width, box.width, box.height)), frame.width, frame.height)
    x = np.clip(box.x + (box.width - side) // 2, 0, frame.width - side)
    y = np.clip(box.y + (box.height - side) // 2, 0, frame.height - side)
    return Window(int(x), int(y), side, side).cut(picture, (_CLOSE_UP_SIDE, _CLOSE_UP_SIDE))

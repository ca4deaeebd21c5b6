"""Rectangles of a picture, and exact conversion between a picture and a resized cut of it.

A coordinate names a pixel's centre, so that resizing by s sends x to (x + 0.5) * s - 0.5, as OpenCV does.
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple, Self

import cv2
import numpy as np

from tonguereport.records import Side

_LARGE = 600
_TIP_WIDTH = 0.4
# Variances of blur in squared pixels: what a sampled picture is given, and what interpolation and halving add.
_SOFTNESS, _INTERPOLATION, _HALVING = 1 / 8, 1 / 6, 1 / 4


class Window(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @classmethod
    def around(cls, points: np.ndarray) -> Self:
        return cls(*cv2.boundingRect(np.rint(points).astype(np.int32)))

    @classmethod
    def whole(cls, picture: np.ndarray) -> Self:
        return cls(0, 0, picture.shape[1], picture.shape[0])

    @property
    def area(self) -> int:
        return self.width * self.height

    def padded(self, across: float, down: float) -> Window:
        left, top = round(across), round(down)
        return Window(self.x - left, self.y - top, self.width + 2 * left, self.height + 2 * top)

    def grown(self, factor: float) -> Window:
        return self.padded(self.width * (factor - 1) / 2, self.height * (factor - 1) / 2)

    def within(self, other: Window) -> Window:
        x, y = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.width, other.x + other.width)
        bottom = min(self.y + self.height, other.y + other.height)
        return Window(x, y, max(0, right - x), max(0, bottom - y))

    def of(self, picture: np.ndarray) -> np.ndarray:
        """This part of a picture that holds all of it."""
        return picture[self.y : self.y + self.height, self.x : self.x + self.width]

    def cut(self, picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """This part of the picture at `size`. Where the window overhangs, the picture's edge is continued."""
        inner = self.within(Window.whole(picture))
        part = inner.of(picture)
        if inner != self:
            left, top = inner.x - self.x, inner.y - self.y
            right, bottom = self.width - inner.width - left, self.height - inner.height - top
            part = cv2.copyMakeBorder(part, top, bottom, left, right, cv2.BORDER_REPLICATE)
        # One axis at a time where they disagree, since OpenCV only averages when both shrink.
        shrunk = (min(size[0], self.width), min(size[1], self.height))
        part = _averaged(part, shrunk)
        return part if shrunk == size else cv2.resize(part, size, interpolation=cv2.INTER_CUBIC)

    def from_cut(self, points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        return (points + 0.5) * (self.width, self.height) / size - 0.5 + (self.x, self.y)

    def to_cut(self, points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        return (points - (self.x, self.y) + 0.5) * size / (self.width, self.height) - 0.5


def _averaged(picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Shrink by averaging. A large picture is halved first."""
    across, down = size[0] / picture.shape[1], size[1] / picture.shape[0]
    while max(across, down) <= 0.5 and min(picture.shape[:2]) > _LARGE:
        height, width = picture.shape[:2]
        even = (
            cv2.copyMakeBorder(picture, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
            if (height | width) % 2
            else picture
        )
        picture, across, down = _halved(even), 2 * across, 2 * down
    shrunk = cv2.resize(picture, None, fx=across, fy=down, interpolation=cv2.INTER_AREA)
    return np.ascontiguousarray(shrunk[: size[1], : size[0]])


def _halved(picture: np.ndarray) -> np.ndarray:
    """OpenCV does this several times as fast as any other averaging."""
    return cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def shrunk_for_show(picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Quicker than `Window.cut`, and as good to the eye: within a factor of two, interpolation skips no pixel."""
    while picture.shape[1] >= 2 * size[0] and picture.shape[0] >= 2 * size[1]:
        picture = _halved(picture)
    return cv2.resize(picture, size, interpolation=cv2.INTER_LINEAR)


def sampled(picture: np.ndarray, matrix: np.ndarray, side: int) -> np.ndarray:
    """The square whose pixels the affine `matrix` sends into the picture, equally sharp at any scale and angle."""
    step = np.linalg.norm(matrix[:, :2], axis=1)
    corners = np.array([(0, 0, 1), (side, 0, 1), (0, side, 1), (side, side, 1)]) @ matrix.T
    window = Window.around(corners).padded(*(2 * step + 1)).within(Window.whole(picture))
    part, matrix = window.of(picture), matrix - [(0, 0, window.x), (0, 0, window.y)]
    blur = 0.0
    while step.min() > 3:
        part, matrix, step, blur = _halved(part), (matrix - (0, 0, 0.5)) / 2, step / 2, (blur + _HALVING) / 4
    across, down = map(_smoothing, _SOFTNESS * step**2 - _INTERPOLATION - blur)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    smooth = cv2.sepFilter2D(part, -1, across, down)
    return cv2.warpAffine(smooth, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _smoothing(variance: float) -> np.ndarray:
    """A kernel with just this variance, which a sampled Gaussian lacks when it is narrow."""
    passes = max(1, int(np.ceil(2 * variance)))
    side = max(0, variance) / passes / 2
    return np.asarray(reduce(np.convolve, [np.array([side, 1 - 2 * side, side])] * passes))


def matrix_of(move: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """OpenCV's affine matrix for a function that only scales and shifts points, as `to_cut` and `from_cut` do."""
    origin, diagonal = move(np.array([[0, 0], [1, 1]]))
    return np.column_stack([np.diag(diagonal - origin), origin])


def filled(outline: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A mask that is 255 inside the outline."""
    mask = np.zeros(size[::-1], np.uint8)
    return cv2.fillPoly(mask, [np.rint(outline * 16).astype(np.int32)], 255, shift=4)


def outlines(mask: np.ndarray) -> list[np.ndarray]:
    """The outer contour of each patch of a mask, largest first."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [contour[:, 0] for contour in sorted(contours, key=cv2.contourArea, reverse=True)]


def straightening(lean: float) -> np.ndarray:
    """The matrix that turns the points of a leaning tongue upright."""
    return np.asarray(cv2.getRotationMatrix2D((0, 0), -lean, 1)[:, :2])


def side_of(contour: np.ndarray, outline: np.ndarray, lean: int) -> Side:
    """The side in the picture. The midline runs from the straightened tongue's centre to its lowest part."""
    contour, outline = (points @ straightening(lean).T for points in (contour, outline))
    (x, y), (left, top), (right, bottom) = contour.mean(0), outline.min(0), outline.max(0)
    lowest = outline[outline[:, 1] >= bottom - (bottom - top) / 10, 0]
    tip_x = (lowest.min() + lowest.max()) / 2
    middle = np.interp(y, ((top + bottom) / 2, bottom), ((left + right) / 2, tip_x))
    if y > (top + bottom) / 2 and abs(x - middle) < _TIP_WIDTH / 2 * (right - left):
        return "tip"
    return "left" if x < middle else "right"

"""From a heat map to one outlined region per peak."""

import cv2
import numpy as np

from tonguereport.geometry import outlines
from tonguereport.records import Side

# In pixels of the classifier's input: the least distance between two marks, and the furthest that one extends.
_SPACING, _REACH = 16, 22
_EDGE_OF_PEAK = 0.72
_TIP_WIDTH = 0.4
MOST_REGIONS = 12


def find_peaks(heat: np.ndarray, band: np.ndarray) -> list[tuple[float, int, int]]:
    """The height, x and y of each local maximum in the band, highest first. Positions are in the band's pixels."""
    stride = len(band) // len(heat)
    banded = heat * (band[stride // 2 :: stride, stride // 2 :: stride] > 0)
    window = np.ones((2 * max(1, _SPACING // stride) + 1,) * 2, np.uint8)
    rows, columns = np.nonzero((banded > 0) & (banded == cv2.dilate(banded, window)))
    peaks: list[tuple[float, int, int]] = []
    for row, column in sorted(zip(rows, columns, strict=True), key=lambda cell: -banded[cell]):
        x, y = int(column * stride + stride // 2), int(row * stride + stride // 2)
        # Equal neighbours are all maxima, but one mark.
        if all(max(abs(x - other_x), abs(y - other_y)) > _SPACING for _, other_x, other_y in peaks):
            peaks.append((float(banded[row, column]), x, y))
    return peaks[:MOST_REGIONS]


def trace_regions(heat: np.ndarray, band: np.ndarray, level: float) -> list[tuple[np.ndarray, float]]:
    """The contour, in the band's pixels, and the height of each peak that reaches `level`."""
    peaks = [peak for peak in find_peaks(heat, band) if peak[0] >= level]
    if not peaks:
        return []
    smooth = cv2.resize(heat, band.shape[::-1], interpolation=cv2.INTER_CUBIC)
    down, across = np.ogrid[: band.shape[0], : band.shape[1]]
    distances = np.stack([(across - x) ** 2 + (down - y) ** 2 for _, x, y in peaks])
    nearest, reach = distances.argmin(0), max(_REACH, 2 * len(band) // len(heat))
    regions = []
    for index, (height, x, y) in enumerate(peaks):
        own = (nearest == index) & (distances[index] <= reach**2) & (band > 0)
        for contour in outlines(own & (smooth >= _EDGE_OF_PEAK * height)):
            if cv2.pointPolygonTest(contour, (x, y), False) >= 0 and len(contour) > 2:
                regions.append((contour, height))
    return regions


def side_of(contour: np.ndarray, outline: np.ndarray) -> Side:
    """The side of the picture. The midline runs from the tongue's centre to its lowest part, to allow for a lean."""
    (x, y), (left, top), (right, bottom) = contour.mean(0), outline.min(0), outline.max(0)
    tip_x = np.mean(np.quantile(outline[outline[:, 1] >= bottom - (bottom - top) / 10, 0], (0, 1)))
    middle = np.interp(y, ((top + bottom) / 2, bottom), ((left + right) / 2, tip_x))
    if y > (top + bottom) / 2 and abs(x - middle) < _TIP_WIDTH / 2 * (right - left):
        return "tip"
    return "left" if x < middle else "right"

"""From a heat map to one outlined region per peak."""

import cv2
import numpy as np

from tonguereport.geometry import outlines
from tonguereport.records import Side

_EDGE_OF_PEAK = 0.55
_TIP_WIDTH = 0.4
_MOST_REGIONS = 12


def trace_regions(heat: np.ndarray, band: np.ndarray, level: float) -> list[tuple[np.ndarray, float]]:
    """The contour, in the band's pixels, and the height of each peak in the band that reaches `level`, highest first.

    Peaks with no real valley between them are one region, since where a ridge happens to ripple means nothing.
    """
    smooth = cv2.resize(heat, band.shape[::-1], interpolation=cv2.INTER_CUBIC) * (band > 0)
    rows, columns = np.nonzero(
        (smooth > 0) & (smooth >= level) & (smooth == cv2.dilate(smooth, np.ones((9, 9), np.uint8)))
    )
    regions = []
    for peak in sorted(zip(rows, columns, strict=True), key=lambda peak: -smooth[peak]):
        height = float(smooth[peak])
        _, patches = cv2.connectedComponents((smooth >= _EDGE_OF_PEAK * height).astype(np.uint8))
        own = patches == patches[peak]
        if np.argmax(smooth * own) == np.ravel_multi_index(peak, smooth.shape):
            regions.append((outlines(own)[0], height))
    return [region for region in regions if len(region[0]) > 2][:_MOST_REGIONS]


def side_of(contour: np.ndarray, outline: np.ndarray) -> Side:
    """The side of the picture. The midline runs from the tongue's centre to its lowest part, to allow for a lean."""
    (x, y), (left, top), (right, bottom) = contour.mean(0), outline.min(0), outline.max(0)
    tip_x = np.mean(np.quantile(outline[outline[:, 1] >= bottom - (bottom - top) / 10, 0], (0, 1)))
    middle = np.interp(y, ((top + bottom) / 2, bottom), ((left + right) / 2, tip_x))
    if y > (top + bottom) / 2 and abs(x - middle) < _TIP_WIDTH / 2 * (right - left):
        return "tip"
    return "left" if x < middle else "right"

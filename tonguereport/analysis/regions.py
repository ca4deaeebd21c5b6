"""From a heat map to one outlined region per peak."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from tonguereport.common.geometry import outlines

# As shares of a peak's height: where its region ends, how low the way to a higher peak must dip to part them, and
# below which others are mere ripples beside it.
_EDGE_OF_PEAK, _VALLEY, _FAINTEST = 0.55, 0.95, 0.2
# As a share of the level at which a peak is as likely a mark as not.
_FAINTEST_MARK = 0.6
_NEIGHBOURHOOD = np.ones((17, 17), np.uint8)
_MOST_REGIONS = 12
# Where an indentation ends, as a share of its peak. And how far it reaches at least and at most, in tongue widths.
_END_OF_MARK, _LEAST_REACH, _MOST_REACH = 0.4, 0.04, 0.075

Peak = tuple[int, int]
#: Which pixels of a heat map belong to one of its peaks.
Extent = Callable[[np.ndarray, Peak], np.ndarray]


def summit(heat: np.ndarray, peak: Peak) -> np.ndarray:
    return np.asarray(heat >= _EDGE_OF_PEAK * heat[peak])


def indentation(places: np.ndarray, tongue_width: float) -> Extent:
    """For a map that has learnt the size of marks. `places` has each of its pixels' x and y in the photo."""
    across, down = np.moveaxis(places, 2, 0)

    def extent(heat: np.ndarray, peak: Peak) -> np.ndarray:
        distance = cv2.magnitude(across - across[peak], down - down[peak]) / tongue_width
        warm = (heat >= _END_OF_MARK * heat[peak]) | ((heat > 0) & (distance <= _LEAST_REACH))
        return np.asarray(warm & (distance <= _MOST_REACH))

    return extent


def peak_heights(heat: np.ndarray, band: np.ndarray) -> list[float]:
    smooth = _in_band(heat, band)
    return [float(smooth[peak]) for peak in _peaks(smooth)]


def likely_count(heights: Sequence[float] | np.ndarray, level: float, softness: float, second: float | None) -> int:
    """The sum of the peaks' chances of being marks, averaged with a second count if there is one.

    That counts far better than any one cut-off for their height. Still, no count makes a faint peak a mark.
    """
    expected = float(np.sum(1 + np.tanh(np.subtract(heights, level) / softness / 2))) / 2
    clear = int(np.sum(np.greater_equal(heights, _FAINTEST_MARK * level)))
    return min(round(expected if second is None else (expected + second) / 2), clear)


def trace_regions(
    heat: np.ndarray,
    band: np.ndarray,
    level: float,
    softness: float,
    second_count: float | None = None,
    extent: Extent = summit,
) -> list[tuple[np.ndarray, float]]:
    """The contour, in the band's pixels, and the height of as many of the highest peaks as are likely marks.

    Where the heat of neighbouring peaks runs together, each pixel goes to the nearer one.
    """
    smooth = _in_band(heat, band)
    peaks = _peaks(smooth)
    elsewhere = np.ones(band.shape, np.uint8)
    for peak in peaks:
        elsewhere[peak] = 0
    _, nearest = cv2.distanceTransformWithLabels(elsewhere, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    regions = []
    for peak in peaks[: likely_count([smooth[peak] for peak in peaks], level, softness, second_count)]:
        own = _patch_at(peak, extent(smooth, peak) & (nearest == nearest[peak]))
        regions.append((outlines(own)[0], float(smooth[peak])))
    return [region for region in regions if len(region[0]) > 2]


def _in_band(heat: np.ndarray, band: np.ndarray) -> np.ndarray:
    return cv2.resize(heat, band.shape[::-1], interpolation=cv2.INTER_CUBIC) * (band > 0)


def _peaks(smooth: np.ndarray) -> list[Peak]:
    """Highest first. Two with no valley between them are one, since where a ridge happens to ripple means nothing."""
    tops = np.argwhere((smooth > _FAINTEST * smooth.max()) & (smooth == cv2.dilate(smooth, _NEIGHBOURHOOD)))
    peaks: list[Peak] = []
    for top in sorted(((row, column) for row, column in tops.tolist()), key=lambda top: -smooth[top]):
        crest = _patch_at(top, smooth >= _VALLEY * smooth[top])
        if not any(crest[peak] for peak in peaks):
            peaks.append(top)
    return peaks[:_MOST_REGIONS]


def _patch_at(pixel: Peak, mask: np.ndarray) -> np.ndarray:
    flooded = mask.astype(np.uint8)
    cv2.floodFill(flooded, None, pixel[::-1], (2,))
    return flooded == 2

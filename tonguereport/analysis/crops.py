"""The one preprocessing step that training and inference share: from a photo and an outline to a classifier's input."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from tonguereport.analysis import rim
from tonguereport.common.geometry import Window, filled, matrix_of

#: The paper resizes to 256 and crops 224 from that: at random in training, from the centre otherwise.
CROP_SIZE, INPUT_SIZE = 256, 224
OVERVIEW_SIZE = 176
INSET = (CROP_SIZE - INPUT_SIZE) // 2
#: Every tongue is brought to this mean colour, which takes exposure and the lamp's colour out of the finding.
TONGUE_COLOUR = (170, 125, 125)

# As shares of the tongue's box: how far marks reach in from the border, and how much counts as the root.
_BAND_DEPTH, _ROOT = 0.17, 0.15
_GRAIN, _BROAD_SHADING, _RELIEF_GAIN = 1, 7, 3
_LAID_BACK_SIZE = (72, 72)


@dataclass(frozen=True)
class Preprocessing:
    """Either the whole tongue's `relief` or its unrolled `rim`, cut from a window `margin` times the tongue's size."""

    view: Literal["relief", "rim"]
    margin: float


@dataclass(frozen=True)
class Crop:
    """What a classifier is shown, with INSET pixels to spare on every side for training's random shifts.

    `layers` holds RGB and then the band where marks can be. `evidence` is where the classifier's heat means anything,
    and `places` is each pixel's (x, y) in the photo. A rim comes with a small `overview` of the whole tongue.
    """

    layers: np.ndarray
    evidence: np.ndarray
    places: np.ndarray
    overview: np.ndarray | None = None

    @cached_property
    def seen(self) -> Window:
        """The part of the photo that the classifier's input comes from."""
        return Window.around(centre(self.places).reshape(-1, 2))

    def laid_back(self, values: np.ndarray) -> np.ndarray:
        """A small picture of `seen`, with a value for each of the input's pixels put where that came from."""
        window, size = self.seen, _LAID_BACK_SIZE
        columns, rows = cv2.split(centre(self.places))
        across = ((columns - window.x + 0.5) * (size[0] / window.width)).astype(int).clip(0, size[0] - 1)
        down = ((rows - window.y + 0.5) * (size[1] / window.height)).astype(int).clip(0, size[1] - 1)
        cells, count = (down * size[0] + across).ravel(), size[0] * size[1]
        means = np.bincount(cells, values.ravel(), count) / np.maximum(np.bincount(cells, None, count), 1)
        return means.reshape(size[::-1])


def crop_tongue(pixels: np.ndarray, outline: np.ndarray, preprocessing: Preprocessing) -> Crop:
    window = Window.around(outline).grown(preprocessing.margin)
    return (_rim_crop if preprocessing.view == "rim" else _relief_crop)(pixels, outline, window)


def _relief_crop(pixels: np.ndarray, outline: np.ndarray, window: Window) -> Crop:
    size = (CROP_SIZE, CROP_SIZE)
    cut, mask = _in_standard_colour(pixels, outline, window, size)
    across, down = window.from_cut(np.arange(CROP_SIZE)[:, None], size).astype(np.float32).T
    return Crop(np.dstack([relief(cut, mask), border_band(mask)]), mask, np.dstack(np.meshgrid(across, down)))


def _rim_crop(pixels: np.ndarray, outline: np.ndarray, window: Window) -> Crop:
    places = rim.rim_places(outline, INSET)
    # Shrinking to the strip's own scale first averages the pixels that sampling would skip.
    step = float(np.linalg.norm(places[1, 0] - places[0, 0]))
    size = (round(window.width / step), round(window.height / step))
    cut, mask = _in_standard_colour(pixels, outline, window, size)
    sources = cv2.transform(places, matrix_of(lambda points: window.to_cut(points, size)))
    strip = cv2.remap(cut, sources, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    band = cv2.remap(border_band(mask), sources, None, cv2.INTER_NEAREST)
    overview = Window.whole(cut).cut(cut, (OVERVIEW_SIZE + 2 * INSET,) * 2)
    return Crop(np.dstack([strip, band]), band, places, overview)


def _in_standard_colour(
    pixels: np.ndarray, outline: np.ndarray, window: Window, size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """The window at `size`, and the tongue's mask in it."""
    cut, mask = window.cut(pixels, size), filled(window.to_cut(outline, size), size)
    gains = np.divide(TONGUE_COLOUR, np.maximum(cv2.mean(cut, mask)[:3], 1))
    return cv2.transform(cut, np.diag(gains)), mask


def relief(cut: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The tongue alone, without its grain and broad shading, and with shading of the size of a mark strengthened.

    Without this, the paper's CNN spends thousands of steps on the tongue's overall shape before it notices a mark.
    """
    inside = (mask > 0).astype(np.float32)[..., None]
    coverage = cv2.GaussianBlur(inside, (0, 0), _BROAD_SHADING)[..., None]
    broad = cv2.GaussianBlur(cut * inside, (0, 0), _BROAD_SHADING) / (coverage + 1e-3)
    fine = cv2.GaussianBlur(inside * (cut - broad), (0, 0), _GRAIN)
    return (TONGUE_COLOUR + _RELIEF_GAIN * fine).round().clip(0, 255).astype(np.uint8)


def centre(layers: np.ndarray) -> np.ndarray:
    return layers[INSET:-INSET, INSET:-INSET]


def border_band(mask: np.ndarray) -> np.ndarray:
    """Where tooth marks can be: on the tongue, near its side borders or tip."""
    _, top, width, height = cv2.boundingRect(mask)
    # Extended upwards, the tongue has no border at its root, where it only passes under the lip.
    silhouette = np.maximum.accumulate(mask[::-1], axis=0)[::-1]
    depth = cv2.distanceTransform(np.ascontiguousarray(silhouette), cv2.DIST_L2, 5)
    band = mask * (depth < _BAND_DEPTH * width)
    band[: top + round(_ROOT * height)] = 0
    return band

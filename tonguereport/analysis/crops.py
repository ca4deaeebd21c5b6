"""The one preprocessing step that training and inference share: from a photo and an outline to a classifier's input."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from tonguereport.analysis import rim
from tonguereport.analysis.lean import lean_of
from tonguereport.common.geometry import Window, filled, matrix_of, sampled, straightening

#: The paper resizes to 256 and crops 224 from that: at random in training, from the centre otherwise.
CROP_SIZE, INPUT_SIZE = 256, 224
OVERVIEW_SIZE = 176
INSET = (CROP_SIZE - INPUT_SIZE) // 2
STRAIGHT_SIZE = 208
#: Every tongue is brought to this mean colour, which takes exposure and the lamp's colour out of the finding.
TONGUE_COLOUR = (170, 125, 125)

# As shares of the tongue's box: how far marks reach in from the border, and how much counts as the root.
_BAND_DEPTH, _ROOT = 0.17, 0.15
_MARK_DEPTH = 0.12
# No mark lies at the root, so a straight crop sits this much lower than the tongue.
_LOWERED = 0.05
# In pixels. A mark lies so near the border that the map's cell for it may be centred outside the tongue.
_ASTRIDE = 6
_GRAIN, _BROAD_SHADING, _RELIEF_GAIN = 1, 7, 3
_LAID_BACK_SIZE = (72, 72)

View = Literal["straight", "relief", "rim"]


@dataclass(frozen=True)
class Preprocessing:
    """The tongue set `straight`, its `relief` or its unrolled `rim`, from a window `margin` times the tongue's size."""

    view: View
    margin: float


@dataclass(frozen=True)
class Crop:
    """What a classifier is shown, with INSET pixels to spare on every side for training's random shifts.

    `layers` holds RGB and then the band where marks can be. `evidence` is where the classifier's heat means anything,
    and `places` is each pixel's (x, y) in the photo. A rim comes with a small `overview` of the whole tongue.
    `lean` is the degrees by which the tongue was turned to stand straight.
    """

    view: View
    layers: np.ndarray
    evidence: np.ndarray
    places: np.ndarray
    overview: np.ndarray | None = None
    lean: int = 0

    @cached_property
    def seen(self) -> Window:
        """The part of the photo that the classifier's input comes from."""
        return Window.around(centre(self.places).reshape(-1, 2))

    @property
    def markable(self) -> np.ndarray:
        """Where in the classifier's input a region may lie: in the band, and on the tongue."""
        return np.asarray(centre(self.layers)[..., 3] & centre(self.evidence))

    def located(self, points: np.ndarray) -> np.ndarray:
        """Where points of the photo lie in the crop, which must not be a rim."""
        corners = (len(self.places) - 1) * np.array([(0, 0), (1, 0), (0, 1)])
        matrix = cv2.getAffineTransform(self.places[corners[:, 1], corners[:, 0]], corners.astype(np.float32))
        return np.asarray(points @ matrix[:, :2].T + matrix[:, 2])

    def laid_back(self, values: np.ndarray) -> np.ndarray:
        """A small picture of `seen`, with a value for each of the input's pixels put where that came from."""
        window, size = self.seen, _LAID_BACK_SIZE
        columns, rows = np.moveaxis(centre(self.places), 2, 0)
        across = ((columns - window.x + 0.5) * (size[0] / window.width)).astype(int).clip(0, size[0] - 1)
        down = ((rows - window.y + 0.5) * (size[1] / window.height)).astype(int).clip(0, size[1] - 1)
        cells, count = (down * size[0] + across).ravel(), size[0] * size[1]
        means = np.bincount(cells, values.ravel(), count) / np.maximum(np.bincount(cells, None, count), 1)
        return means.reshape(size[::-1])


def crop_tongue(pixels: np.ndarray, outline: np.ndarray, preprocessing: Preprocessing) -> Crop:
    if preprocessing.view == "straight":
        return straight_crop(pixels, outline, preprocessing.margin)
    window = Window.around(outline).grown(preprocessing.margin)
    return (_rim_crop if preprocessing.view == "rim" else _relief_crop)(pixels, outline, window)


def straight_crop(pixels: np.ndarray, outline: np.ndarray, margin: float, fineness: float = 1) -> Crop:
    """The tongue's box, turned upright and stretched to a square, with its surroundings left in.

    Training asks for a finer one, which it can turn and zoom without ending softer than inference.
    """
    side = round(fineness * (STRAIGHT_SIZE + 2 * INSET))
    size = (side, side)
    lean = lean_of(pixels, outline)
    turn = straightening(lean)
    upright = outline @ turn.T
    tongue = Window.around(upright)
    box = tongue._replace(y=tongue.y + round(_LOWERED * tongue.height)).grown(margin)
    to_photo = turn.T @ matrix_of(lambda points: box.from_cut(points, size))
    places = cv2.transform(np.dstack(np.meshgrid(*[np.arange(side, dtype=np.float32)] * 2)), to_photo)
    band = border_band(filled(box.to_cut(upright, size), size), _MARK_DEPTH)
    astride = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(fineness * _ASTRIDE) + 1,) * 2)
    layers = cv2.cvtColor(sampled(pixels, to_photo, side), cv2.COLOR_RGB2RGBA)
    layers[..., 3] = cv2.dilate(band, astride)
    return Crop("straight", layers, band, places, lean=lean)


def _relief_crop(pixels: np.ndarray, outline: np.ndarray, window: Window) -> Crop:
    size = (CROP_SIZE, CROP_SIZE)
    cut, mask = _in_standard_colour(pixels, outline, window, size)
    across, down = window.from_cut(np.arange(CROP_SIZE)[:, None], size).astype(np.float32).T
    return Crop("relief", np.dstack([relief(cut, mask), border_band(mask)]), mask, np.dstack(np.meshgrid(across, down)))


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
    return Crop("rim", np.dstack([strip, band]), band, places, overview)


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


def border_band(mask: np.ndarray, reach: float = _BAND_DEPTH) -> np.ndarray:
    """Where tooth marks can be: on the tongue, near its side borders or tip."""
    _, top, width, height = cv2.boundingRect(mask)
    # Extended upwards, the tongue has no border at its root, where it only passes under the lip.
    silhouette = np.maximum.accumulate(mask[::-1], axis=0)[::-1]
    depth = cv2.distanceTransform(np.ascontiguousarray(silhouette), cv2.DIST_L2, 5)
    band = mask * (depth < reach * width)
    band[: top + round(_ROOT * height)] = 0
    return band

"""The one preprocessing step that training and inference share: from a photo and an outline to a classifier's input."""

from dataclasses import dataclass

import cv2
import numpy as np

from tonguereport.geometry import Window, filled

#: The paper resizes to 256 and crops 224 from that: at random in training, from the centre otherwise.
CROP_SIZE, INPUT_SIZE = 256, 224
INSET = (CROP_SIZE - INPUT_SIZE) // 2
#: Every tongue is brought to this mean colour, which takes exposure and the lamp's colour out of the finding.
TONGUE_COLOUR = (170, 125, 125)

# As shares of the tongue's box: how far marks reach in from the border, and how much counts as the root.
_BAND_DEPTH, _ROOT = 0.17, 0.15
_GRAIN, _BROAD_SHADING, _RELIEF_GAIN = 1, 7, 3


@dataclass(frozen=True)
class Preprocessing:
    """`margin` is the crop's size over the tongue's. `relief` asks for the function of that name."""

    margin: float
    relief: bool


@dataclass(frozen=True)
class Crop:
    """`layers` holds RGB and then the border band, for the part `window` of the photo."""

    window: Window
    layers: np.ndarray


def crop_tongue(pixels: np.ndarray, outline: np.ndarray, preprocessing: Preprocessing) -> Crop:
    size = (CROP_SIZE, CROP_SIZE)
    window = Window.around(outline).grown(preprocessing.margin)
    cut, mask = window.cut(pixels, size), filled(window.to_cut(outline, size), size)
    gains = np.divide(TONGUE_COLOUR, np.maximum(cv2.mean(cut, mask)[:3], 1))
    cut = cv2.transform(cut, np.diag(gains))
    if preprocessing.relief:
        cut = relief(cut, mask)
    return Crop(window, np.dstack([cut, border_band(mask)]))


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

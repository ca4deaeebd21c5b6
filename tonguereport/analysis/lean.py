"""How far a tongue leans, from the axis about which it and the mouth are most nearly mirror images."""

import cv2
import numpy as np

from tonguereport.common.geometry import Window, filled, matrix_of, sampled

_SIZE, _RINGS, _SPOKES = 96, 24, 180
# In radii of a disc with the tongue's area: far enough to take in the corners of the mouth.
_REACH = 1.25
# The steepest lean in degrees, and how much more alike the halves must be there than upright.
STEEPEST, _DOUBT = 60, 0.2


def lean_of(pixels: np.ndarray, outline: np.ndarray) -> int:
    """The degrees by which the tip points to the right of straight down."""
    moments = cv2.moments(outline.astype(np.float32))
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    reach = _REACH * np.sqrt(moments["m00"] / np.pi)
    window, size = Window.around(centre + np.array([[-reach], [reach]])), (_SIZE, _SIZE)
    cut = sampled(pixels, matrix_of(lambda points: window.from_cut(points, size)), _SIZE)
    red, green, blue = np.moveaxis(np.log(cut.astype(np.float32) + 10), 2, 0)
    shade, redness = (red + green + blue) / 3, red - green
    edges = np.sqrt(np.hypot(*np.gradient(cv2.GaussianBlur(shade, (0, 0), 1))))
    shape = filled(window.to_cut(outline, size), size).astype(np.float32)
    # Each cue alone is misled now and then: the shade by a lamp to one side, the shape by a round tongue.
    likeness = _mirror_likeness(np.dstack([shade, redness, edges, shape])).mean(1)
    leans = 90 - np.arange(_SPOKES) * 180 / _SPOKES
    return round(leans[np.argmax(likeness - _DOUBT * (leans / STEEPEST) ** 2 - 9 * (np.abs(leans) > STEEPEST))])


def _mirror_likeness(picture: np.ndarray) -> np.ndarray:
    """Each layer's correlation with its mirror image, for each axis through its middle over half a turn."""
    middle = (_SIZE - 1) / 2
    smooth = cv2.GaussianBlur(picture, (0, 0), 1)
    rings = cv2.warpPolar(smooth, (_RINGS, _SPOKES), (middle, middle), middle, cv2.INTER_LINEAR)
    rings = (rings - rings.mean(0)) * np.sqrt(np.arange(_RINGS, dtype=np.float32))[:, None]
    # Mirroring reverses each ring, so that this correlation is the ring's convolution with itself.
    convolved = np.fft.irfft((np.fft.rfft(rings, axis=0) ** 2).sum(1), axis=0)
    return np.asarray(convolved / (np.square(rings).sum((0, 1)) + 1e-9))

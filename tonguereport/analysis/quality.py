"""The photo check that comes before any finding. `benchmarks/photo_limits.py` measures where each limit belongs."""

from dataclasses import dataclass

import cv2
import numpy as np

from tonguereport.common.geometry import Window, filled

_SIZE = (224, 224)
_SECOND_DIFFERENCE = np.array([1, -2, 1], np.float32)
_ACROSS = np.outer([0, 1, 0], _SECOND_DIFFERENCE).astype(np.float32)
_DIRECTIONS = (_ACROSS, _ACROSS.T, np.diag(_SECOND_DIFFERENCE) / 2, np.diag(_SECOND_DIFFERENCE)[::-1] / 2)


@dataclass(frozen=True)
class Limits:
    min_confidence: float = 0.9
    min_length_over_width: float = 0.45
    max_notch: float = 0.3
    min_upright: float = 0.65
    min_width_pixels: int = 140
    max_border_cut: float = 0.4
    min_brightness: float = 30
    max_glare: float = 0.05
    min_contrast: float = 0.095
    min_colour: float = 15
    min_sharpness: float = 0.0024


LIMITS = Limits()
# The network that is shown the tongue straightened has learnt to see through haze, but needs more light.
_STRAIGHT_LIMITS = Limits(min_upright=0.5, min_brightness=45, min_contrast=0.06, min_sharpness=0.002)


def limits_for(view: str) -> Limits:
    return _STRAIGHT_LIMITS if view == "straight" else LIMITS


@dataclass(frozen=True)
class Quality:
    """Measured on the tongue alone. Brightness and colour are in levels of 255; the rest without a unit are shares."""

    notch: float
    upright: float
    width_pixels: int
    border_cut: float
    brightness: float
    glare: float
    contrast: float
    colour: float
    sharpness: float

    def fault(self, limits: Limits = LIMITS) -> str | None:
        """The first reason for a retake. Causes come before their symptoms: a tiny or dark tongue is also blurred."""
        faults = {
            "several_tongues": self.notch > limits.max_notch,
            "too_small": self.width_pixels < limits.min_width_pixels,
            "cut_off": self.border_cut > limits.max_border_cut,
            "too_dark": self.brightness < limits.min_brightness,
            "washed_out": self.glare > limits.max_glare or self.contrast < limits.min_contrast,
            "no_colour": self.colour < limits.min_colour,
            "blurred": self.sharpness < limits.min_sharpness,
            "turned": self.upright < limits.min_upright,
        }
        return next((name for name, found in faults.items() if found), None)


def measure_quality(pixels: np.ndarray, outline: np.ndarray, upright: float) -> Quality:
    frame = Window.whole(pixels)
    box = Window.around(outline).within(frame)
    cut, mask = box.cut(pixels, _SIZE), filled(box.to_cut(outline, _SIZE), _SIZE)
    grey = cv2.cvtColor(cut, cv2.COLOR_RGB2GRAY)
    brightness, spread = (value.item() for value in cv2.meanStdDev(grey, mask=mask))
    red, green, blue = cv2.split(cut)
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1)
    # The weakest direction counts, since a shaken camera blurs along one only.
    detail = min(cv2.mean(np.abs(cv2.filter2D(smooth, -1, kernel)), mask)[0] for kernel in _DIRECTIONS)
    return Quality(
        notch=_deepest_notch(outline) / box.height,
        upright=upright,
        width_pixels=box.width,
        border_cut=_border_cut(outline, box, frame),
        brightness=brightness,
        glare=cv2.mean((grey >= 245).astype(np.uint8), mask)[0],
        contrast=spread / max(brightness, 1),
        colour=cv2.mean(cv2.max(cv2.absdiff(red, green), cv2.absdiff(red, blue)), mask)[0],
        sharpness=detail / max(brightness, 1),
    )


def _deepest_notch(outline: np.ndarray) -> float:
    """How far the outline falls back from its hull. Two tongues that touch are traced as one, with a gulf between."""
    points = outline.astype(np.float32)
    hull = cv2.convexHull(points)
    return max(cv2.pointPolygonTest(hull, point, True) for point in points.tolist())


def _border_cut(outline: np.ndarray, box: Window, frame: Window) -> float:
    """The longest stretch of the left, right or lower frame that the tongue runs along, as a share of the tongue."""
    x, y = outline.T
    near = 1 + box.width / 100
    stretches = (
        y[x < near] / box.height,
        y[x > frame.width - 1 - near] / box.height,
        x[y > frame.height - 1 - near] / box.width,
    )
    return max((float(np.ptp(stretch)) for stretch in stretches if len(stretch)), default=0.0)

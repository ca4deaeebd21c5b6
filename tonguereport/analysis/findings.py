"""From a classifier's raw output to a finding whose parts never contradict each other."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from tonguereport.analysis.crops import CROP_SIZE, INSET, Crop, centre
from tonguereport.analysis.exhibits import mouth_exhibit
from tonguereport.analysis.modelfile import Calibration
from tonguereport.analysis.regions import side_of, trace_regions
from tonguereport.geometry import Window, filled
from tonguereport.intake.photos import Photo
from tonguereport.pictures import to_png
from tonguereport.records import Assessment, Box, Grade, Points, Region, Tongue

_READING_ORDER = ("left", "tip", "right")
_HEAT_SIZE = (56, 56)


@dataclass(frozen=True)
class Reading:
    """A classifier's output for one crop, before calibration: two log-odds and the Grad-CAM map."""

    marked: float
    severe: float | None
    cam: np.ndarray
    band_only: bool


def sigmoid(log_odds: float) -> float:
    return float(1 + np.tanh(log_odds / 2)) / 2


def describe_tongue(photo: Photo, outline: np.ndarray) -> Tongue:
    points = photo.full_size_points(outline)
    return Tongue(_box_around(points), points)


def _box_around(points: Points) -> Box:
    x, y, width, height = Window.around(np.array(points))
    return x, y, width, height


def conclude(photo: Photo, outline: np.ndarray, crop: Crop, reading: Reading, calibration: Calibration) -> Assessment:
    probability = round(sigmoid(calibration.slope * reading.marked + calibration.offset), 4)
    marked = probability >= calibration.threshold
    # Gradients are steepest where the paper's CNN is surest of no marks, which would make a clean tongue glow.
    heat = reading.cam / calibration.heat_scale * min(1, probability / calibration.threshold)
    regions = _regions(photo, outline, crop, heat, calibration.mark_level) if marked else ()
    mask = filled(crop.window.to_cut(outline, (CROP_SIZE, CROP_SIZE)), (CROP_SIZE, CROP_SIZE))
    seen = crop.window.grown(1 - 2 * INSET / CROP_SIZE)
    return Assessment(
        "assessed",
        finding="tooth_marked" if marked else "not_tooth_marked",
        borderline=calibration.borderline_from < probability < calibration.borderline_to or (marked and not regions),
        probability=probability,
        grade=_grade(reading, calibration) if marked else "none",
        tongue=describe_tongue(photo, outline),
        regions=regions,
        exhibit=replace(
            mouth_exhibit(photo, Window.around(outline)),
            heat=_heat_picture(heat, centre(crop.layers[..., 3] if reading.band_only else mask)),
            heat_window=photo.full_size_box(seen),
        ),
    )


def _heat_picture(heat: np.ndarray, read: np.ndarray) -> bytes:
    """The map as a PNG, faded out beyond the part that the network reads, where heat is no evidence."""
    coverage = cv2.resize(read, _HEAT_SIZE, interpolation=cv2.INTER_AREA) / 255
    fade = np.minimum(2 * cv2.GaussianBlur(coverage, (0, 0), 1), 1)
    heat = cv2.resize(heat, _HEAT_SIZE, interpolation=cv2.INTER_CUBIC) * fade
    return to_png(np.rint(255 * heat.clip(0, 1)).astype(np.uint8))


def _grade(reading: Reading, calibration: Calibration) -> Grade | None:
    if reading.severe is None or calibration.severe_threshold is None:
        return None
    return "severe" if reading.severe >= calibration.severe_threshold else "light"


def _regions(photo: Photo, outline: np.ndarray, crop: Crop, heat: np.ndarray, level: float) -> tuple[Region, ...]:
    regions = []
    for traced, height in trace_regions(heat, centre(crop.layers)[..., 3], level):
        contour = crop.window.from_cut(traced + INSET, (CROP_SIZE, CROP_SIZE))
        points = photo.full_size_points(contour)
        regions.append(Region(_box_around(points), points, round(min(height, 1), 3), side_of(contour, outline)))
    return tuple(sorted(regions, key=lambda region: (_READING_ORDER.index(region.side), region.box[1])))

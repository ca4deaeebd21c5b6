"""From a classifier's raw output to a finding whose parts never contradict each other."""

from dataclasses import replace

import cv2
import numpy as np

from tonguereport.analysis.crops import Crop, centre
from tonguereport.analysis.exhibits import mouth_exhibit
from tonguereport.analysis.modelfile import Calibration
from tonguereport.analysis.outputs import Output
from tonguereport.analysis.regions import indentation, summit, trace_regions
from tonguereport.common.geometry import Window, side_of, straightening
from tonguereport.common.photo import Photo
from tonguereport.common.pictures import to_png
from tonguereport.records import Assessment, Box, Grade, Points, Region, Tongue


def sigmoid(log_odds: float) -> float:
    return float(1 + np.tanh(log_odds / 2)) / 2


def describe_tongue(photo: Photo, outline: np.ndarray, lean: int = 0) -> Tongue:
    points = photo.full_size_points(outline)
    return Tongue(_box_around(points), points, lean)


def _box_around(points: Points) -> Box:
    x, y, width, height = Window.around(np.array(points))
    return x, y, width, height


def conclude(photo: Photo, outline: np.ndarray, crop: Crop, output: Output, calibration: Calibration) -> Assessment:
    probability = round(sigmoid(calibration.slope * output.marked + calibration.offset), 4)
    marked = probability >= calibration.threshold
    # Gradients are steepest where the paper's CNN is surest of no marks, which would make a clean tongue glow.
    heat = output.cam / calibration.heat_scale * min(1, probability / calibration.threshold)
    regions = _regions(photo, outline, crop, heat, output.count, calibration) if marked else ()
    return Assessment(
        "assessed",
        finding="tooth_marked" if marked else "not_tooth_marked",
        borderline=calibration.borderline_from < probability < calibration.borderline_to or (marked and not regions),
        probability=probability,
        grade=_grade(output, calibration) if marked else "none",
        tongue=describe_tongue(photo, outline, crop.lean),
        regions=regions,
        exhibit=replace(
            mouth_exhibit(photo, Window.around(outline)),
            heat=_heat_picture(heat, crop),
            heat_window=photo.full_size_box(crop.seen),
        ),
    )


def _heat_picture(heat: np.ndarray, crop: Crop) -> bytes:
    """The map as a PNG, faded out beyond the part that the network reads, where heat is no evidence."""
    fade = cv2.convertScaleAbs(cv2.blur(centre(crop.evidence), (11, 11)), alpha=2)
    levels = cv2.resize(heat, fade.shape[::-1], interpolation=cv2.INTER_CUBIC).clip(0, 1) * fade
    return to_png(np.rint(crop.laid_back(levels)).astype(np.uint8))


def _grade(output: Output, calibration: Calibration) -> Grade | None:
    if output.severe is None or calibration.severe_threshold is None:
        return None
    return "severe" if output.severe >= calibration.severe_threshold else "light"


def _regions(
    photo: Photo, outline: np.ndarray, crop: Crop, heat: np.ndarray, count: float | None, calibration: Calibration
) -> tuple[Region, ...]:
    regions, chances = [], (calibration.mark_level, calibration.mark_softness)
    extent = indentation(centre(crop.places), np.ptp(outline[:, 0])) if crop.view == "straight" else summit
    for traced, height in trace_regions(heat, crop.markable, *chances, count, extent):
        contour = centre(crop.places)[traced[:, 1], traced[:, 0]]
        points, side = photo.full_size_points(contour), side_of(contour, outline, crop.lean)
        regions.append(Region(_box_around(points), points, round(min(height, 1.0), 3), side))
    middle, turn = np.mean(photo.full_size_points(outline), 0), straightening(crop.lean)
    # Down the picture's left, round the tip and up its right.
    return tuple(sorted(regions, key=lambda region: np.arctan2(*turn @ (np.mean(region.contour, 0) - middle))))

"""Training pictures for telling a tongue's underside from its top, a closed mouth or anything else.

There are few undersides. Both classes get the same changes, so that no frame, colour or grain tells them apart.
"""

import cv2
import numpy as np
from numpy.random import Generator

from tonguereport.analysis.crops import STRAIGHT_SIZE
from tonguereport.training.data.course import Course
from tonguereport.training.recipes import augment
from tonguereport.training.recipes.scenes import clutter

_SIZE = (STRAIGHT_SIZE, STRAIGHT_SIZE)


def draw_scene(course: Course, random: Generator) -> tuple[np.ndarray, bool]:
    """A picture, and whether it shows an underside."""
    undersides, others = (np.flatnonzero(np.equal(course.undersides, kind)) for kind in (True, False))
    wants_underside = random.random() < 0.45
    backdrop = clutter(random) if random.random() < 0.4 else course.scenes[random.choice(others)]
    pixels = cv2.resize(backdrop, _SIZE)
    if wants_underside:
        pixels = _laid_on(pixels, course.scenes[random.choice(undersides)], random.normal(0, 12), random)
    elif random.random() < 0.65:
        # With its tip upwards, the top of a tongue is the likest thing to an underside.
        front = course.scenes[random.choice(others)] if random.random() < 0.5 else _any_tongue(course, random)
        pixels = _laid_on(pixels, front, random.normal(0, 12) + random.choice([0, 0, 90, 180, 180, 270]), random)
    pixels = augment.recolour(augment.shade(pixels, random, random.uniform(0, 0.2)), random, random.uniform(0.2, 0.9))
    return augment.degrade(augment.coarsen(pixels, random, 0.4, 0.2), random, 0.3), wants_underside


def _any_tongue(course: Course, random: Generator) -> np.ndarray:
    crop = course.crops[random.choice(len(course.crops))][..., :3]
    return cv2.resize(crop, course.scenes[0].shape[:2], interpolation=cv2.INTER_AREA)


def _laid_on(backdrop: np.ndarray, front: np.ndarray, degrees: float, random: Generator) -> np.ndarray:
    share = augment.log_uniform(random, 0.6, 1.9)
    scale = share * STRAIGHT_SIZE / len(front) * np.exp(random.normal(0, 0.15, 2)) * augment.mirroring(random)
    source, target = len(front) * random.uniform(0.4, 0.6, 2), STRAIGHT_SIZE * random.uniform(0.45, 0.55, 2)
    matrix = augment.placement(source, target, scale, degrees)
    cover = cv2.warpAffine(np.ones(front.shape[:2], np.float32), matrix, _SIZE)
    cover = np.clip(2 * cv2.blur(cover, (25, 25)) - 1, 0, 1)
    moved = cv2.warpAffine(front, matrix, _SIZE, borderMode=cv2.BORDER_REPLICATE)
    return cv2.blendLinear(moved, backdrop, cover, 1 - cover)

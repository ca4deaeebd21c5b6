"""The pictures that the default classifier learns from: which photos, how they are changed, and what each teaches."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from tonguereport.analysis.crops import STRAIGHT_SIZE, Preprocessing, straight_crop
from tonguereport.analysis.networks.markmap import STRIDE
from tonguereport.training.data.course import Course
from tonguereport.training.data.example import Example
from tonguereport.training.recipes import augment
from tonguereport.training.recipes.undersides import draw_scene

PREPROCESSING = Preprocessing("straight", margin=1.32)
_FINENESS = 1.5
crop_of = partial(straight_crop, margin=PREPROCESSING.margin, fineness=_FINENESS)
UNKNOWN = -1
# A group of photos is drawn in proportion to this power of its size, and more often if it has the places of marks.
_EVENING, _PLACED = 0.75, 1.7
_SCENE_SHARE, _RELIT_SHARE = 0.05, 0.5
# A mark's Gaussian falls to a ninth at its ends.
_SPREAD = 0.24
_CELLS = (np.arange(STRAIGHT_SIZE // STRIDE, dtype=np.float32) + 0.5) * STRIDE - 0.5
_SIZE = (STRAIGHT_SIZE, STRAIGHT_SIZE)


class Draw(NamedTuple):
    """One training picture and what is known of it. `map_weight` is 0 where the places of marks are not."""

    pixels: np.ndarray
    band: np.ndarray
    heat: np.ndarray
    map_weight: float = 0.0
    marked: float = float(UNKNOWN)
    marks: int = UNKNOWN
    severe: int = UNKNOWN
    underside: float = 0.0


class Drawer:
    """Only the smaller sources' photos are relit, since they come up often.

    Faint marks go unlabelled in flat light, so relighting every photo would set many against their labels.
    """

    def __init__(self, course: Course) -> None:
        self._course, self._chances = course, chances_of(course.examples)
        ((self._largest, _),) = Counter(example.source for example in course.examples).most_common(1)
        self.has_undersides = any(course.undersides)

    def __call__(self, random: Generator) -> Draw:
        course = self._course
        if self.has_undersides and random.random() < _SCENE_SHARE:
            pixels, underside = draw_scene(course, random)
            return Draw(pixels, np.ones(_SIZE, bool), mark_heat(np.empty((0, 3))), underside=float(underside))
        index = random.choice(len(self._chances), p=self._chances)
        drawn = draw_tongue(course.examples[index], course.crops[index], course.marks[index], random)
        if course.examples[index].source != self._largest and random.random() < _RELIT_SHARE:
            return drawn._replace(pixels=augment.relight(drawn.pixels, random))
        return drawn


def mark_heat(marks: np.ndarray) -> np.ndarray:
    """What the map should be: a Gaussian on each row of x, y and length."""
    x, y, length = marks.T[..., None, None]
    squared = ((_CELLS - x) ** 2 + (_CELLS[:, None] - y) ** 2) / np.maximum(_SPREAD * length, STRIDE / 2) ** 2
    return np.asarray(np.exp(-squared / 2).max(0, initial=0), np.float32)


def chances_of(examples: Sequence[Example]) -> np.ndarray:
    """How often each photo is drawn. A small camera or a rare class would otherwise hardly be seen."""
    groups = [(example.source, example.label, bool(example.places)) for example in examples]
    sizes = Counter(groups)
    chances = np.array([sizes[group] ** (_EVENING - 1) * (_PLACED if group[2] else 1) for group in groups])
    return chances / chances.sum()


def draw_tongue(example: Example, layers: np.ndarray, marks: np.ndarray, random: Generator) -> Draw:
    zoom = augment.log_uniform(random, 0.91, 1.09) / _FINENESS
    scale = zoom * np.exp(random.normal(0, 0.032, 2)) * augment.mirroring(random)
    source, target = np.full(2, (len(layers) - 1) / 2), (STRAIGHT_SIZE - 1) / 2 + random.uniform(-6, 6, 2)
    matrix = augment.placement(source, target, scale, random.normal(0, 6.5))
    moved = cv2.warpAffine(layers, matrix, _SIZE, borderMode=cv2.BORDER_REPLICATE)
    return Draw(
        cv2.cvtColor(moved, cv2.COLOR_RGBA2RGB),
        moved[..., 3] > 127,
        mark_heat(np.column_stack([marks[:, :2] @ matrix[:, :2].T + matrix[:, 2], zoom * marks[:, 2]])),
        map_weight=1.0 if len(marks) else 0.5 * (example.label is False),
        marked=float(bool(example.label)) if example.chance is None else example.chance,
        marks=0 if example.label is False else example.mark_count or UNKNOWN,
        severe={"light": 0, "severe": 1}.get(example.grade or "", UNKNOWN),
    )

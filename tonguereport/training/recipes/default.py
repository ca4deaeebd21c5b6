"""How the default classifier learns the finding, the places of marks, their number, the grade and undersides."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as entropy

from tonguereport.analysis.crops import INPUT_SIZE, INSET, Preprocessing
from tonguereport.analysis.device import colour_planes
from tonguereport.analysis.networks.classifier import MOST_COUNTED
from tonguereport.analysis.networks.convnext import BLOCKS
from tonguereport.analysis.networks.markmap import STRIDE, MarkMap
from tonguereport.training.data.course import Course
from tonguereport.training.data.example import Example
from tonguereport.training.loop import Recipe, fine_tuning_steps, warm_cosine
from tonguereport.training.recipes import augment
from tonguereport.training.recipes.undersides import draw_scene

PREPROCESSING = Preprocessing("straight", margin=1.42)
IMAGENET_START = "convnext_atto.d2_in1k"
# Twice as many steps learn the labels' errors by heart.
STEPS = 2200
# A little below even odds, since on a new camera the model misses marks more often than it invents them.
THRESHOLD = 0.45
UNKNOWN = -1
_BATCH, _SHARD = 16, 8
_ENCODER_RATE, _HEAD_RATE, _FINE_TUNING = 1.5e-4, 2e-3, 0.3
# A group of photos is drawn in proportion to this power of its size, and more often if it has the places of marks.
_EVENING, _PLACED = 0.85, 1.7
_SCENE_SHARE = 0.05
# Stochastic depth: each block's chance of being left out for a photo.
_SKIPPED = np.linspace(0, 0.1, BLOCKS)
# A mark's Gaussian falls to a ninth at its ends.
_SPREAD = 0.24
# From the map's soft maximum to log-odds, for a map that is true to its Gaussians.
_SLOPE, _OFFSET = 1.6, -1.2
_CELLS = (np.arange(INPUT_SIZE // STRIDE, dtype=np.float32) + 0.5) * STRIDE - 0.5
_SIZE = (INPUT_SIZE, INPUT_SIZE)


class Draw(NamedTuple):
    """One training picture and what is known of it. `map_weight` is 0 where the places of marks are not."""

    picture: np.ndarray
    heat: np.ndarray
    map_weight: float = 0.0
    marked: float = float(UNKNOWN)
    marks: int = UNKNOWN
    severe: int = UNKNOWN
    underside: float = 0.0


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
    zoom = augment.log_uniform(random, 0.93, 1.07)
    scale = zoom * np.exp(random.normal(0, 0.025, 2)) * (random.choice([-1, 1]), 1)
    middle = np.full(2, (INPUT_SIZE - 1) / 2)
    matrix = augment.placement(middle + INSET, middle + random.uniform(-6, 6, 2), scale, random.normal(0, 6))
    moved = cv2.warpAffine(layers, matrix, _SIZE, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    pixels = augment.relight(cv2.cvtColor(moved, cv2.COLOR_RGBA2RGB), random)
    return Draw(
        np.dstack([pixels, moved[..., 3] > 127]),
        mark_heat(np.column_stack([marks[:, :2] @ matrix[:, :2].T + matrix[:, 2], zoom * marks[:, 2]])),
        map_weight=1.0 if len(marks) else 0.5 * (example.label is False),
        marked=float(bool(example.label)) if example.chance is None else example.chance,
        marks=0 if example.label is False else example.mark_count or UNKNOWN,
        severe={"light": 0, "severe": 1}.get(example.grade or "", UNKNOWN),
    )


def ladder_loss(at_least: Tensor, marked: Tensor, counts: Tensor) -> Tensor:
    """One yes-or-no question for each number of marks. The first is the finding, which may be all that is known."""
    numbers = torch.arange(MOST_COUNTED, device=counts.device)
    reached = torch.where(numbers == 0, marked[:, None], (counts[:, None] > numbers).float())
    known = torch.where(numbers == 0, marked[:, None], counts[:, None]) != UNKNOWN
    return entropy(at_least, reached, known.float())


def loss_of(network: MarkMap, batch: Sequence[Tensor], teach_undersides: bool) -> Tensor:
    pictures, heat, map_weight, marked, counts, severe, underside, says = batch
    stages, impression = network.look(colour_planes(pictures), says)
    assert impression.underside is not None
    features = stages["marks"]
    log_odds = _SLOPE * network.head(features, pictures[..., 3]).marked + _OFFSET
    finding = entropy(log_odds, marked, (marked != UNKNOWN).float())
    places = (entropy(network.mark_map(features), heat, reduction="none").sum((1, 2)) * map_weight).mean()
    grade = entropy(impression.severe, (severe == 1).float(), (severe != UNKNOWN).float())
    view = entropy(impression.underside, underside) * teach_undersides
    return finding + 0.05 * places + 1.5 * ladder_loss(impression.at_least, marked, counts) + 0.3 * grade + 0.5 * view


def recipe(network: MarkMap, course: Course, steps: int | None, fine_tuning: bool) -> Recipe:
    steps = steps or (fine_tuning_steps(len(course.examples), _BATCH) if fine_tuning else STEPS)
    chances, teach_undersides = chances_of(course.examples), any(course.undersides)

    def draw(random: Generator) -> tuple[np.ndarray | float, ...]:
        # Drawn here, since shards that shared torch's generator would race for it.
        return *draw_picture(random), (random.random(BLOCKS) >= _SKIPPED) / (1 - _SKIPPED)

    def draw_picture(random: Generator) -> Draw:
        if teach_undersides and random.random() < _SCENE_SHARE:
            pixels, underside = draw_scene(course, random)
            picture = np.dstack([pixels, np.ones(_SIZE, np.uint8)])
            return Draw(picture, mark_heat(np.empty((0, 3))), underside=float(underside))
        index = random.choice(len(chances), p=chances)
        return draw_tongue(course.examples[index], course.crops[index], course.marks[index], random)

    # Halfway between its start and its end, a fine-tuned network has learnt most and forgotten little.
    averaged = {1, steps} if fine_tuning else {-(-steps * fiftieths // 50) for fiftieths in range(25, 51)}
    return Recipe(
        network,
        _optimiser(network, _FINE_TUNING if fine_tuning else 1),
        steps,
        warm_cosine(steps),
        draw,
        lambda *batch: loss_of(network, batch, teach_undersides),
        _BATCH,
        _SHARD,
        max_gradient_norm=5,
        averaged_steps=frozenset(averaged),
    )


def _optimiser(network: MarkMap, pace: float) -> torch.optim.Optimizer:
    """Slow for the pretrained encoder, and fast for the new layers above it."""
    # On a processor, the gradients of the first stage's 7 x 7 kernels would take a third of the time.
    for name, parameter in network.named_parameters():
        parameter.requires_grad_(not (name.startswith("encoder.0.") and ".spatial." in name))
    learning = [(name, parameter) for name, parameter in network.named_parameters() if parameter.requires_grad]
    groups = [
        {
            "params": [p for name, p in learning if (name.startswith("encoder"), p.ndim > 1) == (pretrained, decays)],
            "lr": pace * (_ENCODER_RATE if pretrained else _HEAD_RATE),
            "weight_decay": 0.05 if decays else 0,
        }
        for pretrained in (True, False)
        for decays in (True, False)
    ]
    return torch.optim.AdamW(groups, fused=True)

"""The paper's loss (section 3.1) and recipe (4.2). What it calls epochs are minibatch steps."""

from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tonguereport.analysis.crops import CROP_SIZE, INPUT_SIZE, TONGUE_COLOUR, Preprocessing, crop_tongue
from tonguereport.analysis.device import colour_planes
from tonguereport.analysis.networks.paper import PaperCnn
from tonguereport.training.data.course import Course
from tonguereport.training.loop import Recipe, fine_tuning_steps

PREPROCESSING = Preprocessing("relief", margin=1.25)
crop_of = partial(crop_tongue, preprocessing=PREPROCESSING)
STEPS = 12_000
THRESHOLD = 0.5
_BATCH, _RATE, _DECAY, _DECAY_EVERY, _DROPOUT = 16, 1e-3, 0.8, 2000, 0.7
_WARM_UP = 500


def weighted_cross_entropy(log_odds: Tensor, labels: Tensor, positive_share: float) -> Tensor:
    """Equation 1: each class is weighted by the other's share of the training set."""
    weights = torch.where(labels > 0, 1 - positive_share, positive_share)
    return functional.binary_cross_entropy_with_logits(log_odds, labels.float(), weights)


def rate_factor(step: int) -> float:
    """The paper's decay, after a warm-up that it does not have. Without one, Adam's first steps silence most units."""
    return min(1, (step + 1) / _WARM_UP) * _DECAY ** (step // _DECAY_EVERY)


def _with_contrast(pixels: np.ndarray, factor: float) -> np.ndarray:
    """Scale each pixel's distance from the standard tongue colour."""
    return cv2.transform(pixels, np.column_stack([factor * np.eye(3), (1 - factor) * np.array(TONGUE_COLOUR)]))


def recipe(network: PaperCnn, course: Course, steps: int | None, fine_tuning: bool) -> Recipe:
    labelled = [index for index, example in enumerate(course.examples) if example.label is not None]
    crops, examples = course.crops, course.examples
    steps = steps or (fine_tuning_steps(len(labelled), _BATCH) if fine_tuning else STEPS)
    positive_share = float(np.mean([bool(examples[index].label) for index in labelled]))

    def draw(random: np.random.Generator) -> tuple[np.ndarray, bool, np.ndarray]:
        index = labelled[random.integers(len(labelled))]
        x, y = random.integers(0, CROP_SIZE - INPUT_SIZE + 1, 2)
        pixels = crops[index][y : y + INPUT_SIZE, x : x + INPUT_SIZE][:, :: random.choice([-1, 1]), :3]
        # With the mean colour fixed, a brighter photo shows as stronger relief.
        pixels = _with_contrast(pixels, random.uniform(0.8, 1.2))
        # Dropout is drawn here, since shards that shared torch's generator would race for it.
        return pixels, bool(examples[index].label), random.random(network.hidden.in_features) >= _DROPOUT

    def loss(pictures: Tensor, labels: Tensor, kept: Tensor) -> Tensor:
        features = functional.max_pool2d(network.look(colour_planes(pictures))[0].popitem()[1], 2)
        log_odds = network.dense(features.flatten(1) * kept / (1 - _DROPOUT))
        return weighted_cross_entropy(log_odds, labels, positive_share)

    optimiser = torch.optim.Adam(
        network.parameters(), _RATE / (10 if fine_tuning else 1), betas=(0.9, 0.999), fused=True
    )
    # The paper's rate is still high when it stops, so the last weights alone are a lottery.
    averaged = frozenset(-(-steps * sixths // 6) for sixths in (3, 4, 5, 6))
    return Recipe(network, optimiser, steps, rate_factor, draw, loss, _BATCH, 4, averaged_steps=averaged)

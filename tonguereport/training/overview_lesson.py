"""How the default model's second opinion learns to count and grade."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tonguereport.analysis.crops import INSET, OVERVIEW_SIZE
from tonguereport.analysis.device import colour_planes
from tonguereport.analysis.networks.overview import MOST_COUNTED, Overview
from tonguereport.training.data.dataset import Example
from tonguereport.training.data.store import PictureStore
from tonguereport.training.loop import Lesson, fine_tuning_steps
from tonguereport.training.recipes import augment
from tonguereport.training.recipes.pretrained import BATCH, convnext_lesson
from tonguereport.training.targets import UNKNOWN, grade_loss, targets_of

STEPS = 2000


def ladder_loss(at_least: Tensor, counts: Tensor) -> Tensor:
    """One yes-or-no question for each number of marks. The first is the finding, and the only one always known."""
    numbers = torch.arange(MOST_COUNTED, device=counts.device)
    weights = torch.where(numbers == 0, 2.0, (counts != UNKNOWN)[:, None].float())
    reached = counts.where(counts != UNKNOWN, 1)[:, None] > numbers
    return functional.binary_cross_entropy_with_logits(at_least, reached.float(), weights)


def _vary(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    scale = augment.log_uniform(random, 0.92, 1.06) * np.exp(random.normal(0, 0.025, 2)) * (random.choice([-1, 1]), 1)
    middle = np.full(2, (OVERVIEW_SIZE - 1) / 2)
    matrix = augment.placement(middle + INSET, middle + random.uniform(-5, 5, 2), scale, random.normal(0, 6))
    size = (OVERVIEW_SIZE, OVERVIEW_SIZE)
    return cv2.warpAffine(pixels, matrix, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def lesson(
    network: Overview, pictures: PictureStore, examples: Sequence[Example], steps: int | None, fine_tuning: bool
) -> Lesson:
    steps = steps or (fine_tuning_steps(len(examples), BATCH) if fine_tuning else STEPS)

    def draw(random: np.random.Generator) -> tuple[np.ndarray, int, int]:
        index = int(random.integers(len(pictures)))
        return augment.relight(_vary(pictures[index], random), random), *targets_of(examples[index])

    def loss(batch: Tensor, counts: Tensor, severe: Tensor) -> Tensor:
        opinion = network(colour_planes(batch))
        return 3.5 * ladder_loss(opinion.at_least, counts) + 0.3 * grade_loss(opinion.severe, severe)

    return convnext_lesson(network, network.named_parameters(), steps, fine_tuning, draw, loss)

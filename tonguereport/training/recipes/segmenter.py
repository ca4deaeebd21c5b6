"""How the segmenter learns from masks, boxes and photos without a tongue."""

from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tonguereport.analysis.device import colour_planes
from tonguereport.analysis.networks.layers import doubled
from tonguereport.analysis.networks.segmenter import Segmenter
from tonguereport.training.data.store import PictureStore
from tonguereport.training.loop import Recipe, warm_cosine
from tonguereport.training.recipes.scenes import BACKGROUND, SOURCE_SIZE, TONGUE, UNKNOWN, Scenes

IMAGENET_START = "mobilenetv3_small_100.lamb_in1k"
STEPS = 4500
_BATCH = 16


def box_target(box: tuple[float, float, float, float]) -> np.ndarray:
    """What a box (as shares of the photo) proves: its middle is tongue, and what lies well outside it is not."""
    x, y, width, height = (SOURCE_SIZE * value for value in box)
    target = np.full((SOURCE_SIZE, SOURCE_SIZE), BACKGROUND, np.uint8)
    centre = (x + width / 2, y + height / 2)
    cv2.fillConvexPoly(target, cv2.boxPoints((centre, (1.04 * width, 1.04 * height), 0)).astype(np.int32), UNKNOWN)
    cv2.ellipse(target, (centre, (0.66 * width, 0.66 * height), 0), TONGUE, -1)
    return target


def recipe(
    network: Segmenter, sources: PictureStore, origins: Sequence[object], steps: int | None, fine_tuning: bool
) -> Recipe:
    """`origins` names each photo's folder. Small folders are drawn more often, since they bring the variety."""
    steps, rate = steps or STEPS, 1.5e-3 / (3 if fine_tuning else 1)
    sizes = Counter(origins)
    chances = np.array([sizes[origin] ** -0.5 for origin in origins])
    tongueless = [index for index in range(len(sources)) if not sources[index][..., 3].any()]
    scenes = Scenes(sources, chances / chances.sum(), tongueless)

    def loss(pictures: Tensor, directions: Tensor) -> Tensor:
        maps = network(colour_planes(pictures)).float()
        logits, truth = doubled(maps[:, :1].contiguous())[:, 0], pictures[..., 3] / TONGUE
        known = (pictures[..., 3].int() - UNKNOWN).abs() > 2
        entropy = (functional.binary_cross_entropy_with_logits(logits, truth, reduction="none") * known).mean()
        found, truth = logits.sigmoid() * known, truth * known
        dice = (2 * (found * truth).sum((1, 2)) + 20) / ((found + truth).sum((1, 2)) + 20)
        inside = truth[:, ::2, ::2]
        misdirection = (maps[:, 1:] - directions[..., None, None]).square().sum(1)
        misdirection = (misdirection * inside).sum((1, 2)) / (inside.sum((1, 2)) + 5)
        return 2 * entropy + 1 - dice.mean() + 0.3 * misdirection.mean()

    fresh = [*network.decoder.parameters(), *network.outputs.parameters()]
    groups = [{"params": list(network.encoder.parameters()), "lr": rate}, {"params": fresh, "lr": rate * 10 / 3}]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.02, fused=True)
    return Recipe(network, optimiser, steps, warm_cosine(steps), scenes.draw, loss, _BATCH, _BATCH, max_gradient_norm=3)

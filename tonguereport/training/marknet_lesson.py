"""How the default classifier learns its map of marks from only their presence, number and grade."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tonguereport.analysis.crops import CROP_SIZE, INPUT_SIZE, Preprocessing
from tonguereport.analysis.device import colour_planes
from tonguereport.analysis.networks.classifier import Classifier
from tonguereport.analysis.networks.marknet import EVEN_ODDS, MarkNet, band_cells
from tonguereport.training import augment
from tonguereport.training.dataset import Example
from tonguereport.training.loop import Lesson, fine_tuning_steps, warm_cosine
from tonguereport.training.store import PictureStore

PREPROCESSING = Preprocessing(margin=1.28, relief=False)
IMAGENET_START = "convnext_atto.d2_in1k"
STEPS = 2800
_BATCH, _SHARD, _RATE = 16, 4, 2.5e-4
_CELLS_PER_MARK = 4
_UNKNOWN = -1


def count_loss(mark_map: Tensor, cells: Tensor, counts: Tensor) -> Tensor:
    """The Poisson loss of the band's total evidence against the number of marks, where that is known.

    Asking for exactly k peaks gives better counts and worse places: the network then lights fixed spots in turn,
    such as the band's corners, and uses them as a tally. A sum leaves the evidence where it is seen.
    """
    expected = (mark_map.sigmoid() * cells).sum((1, 2, 3)) / _CELLS_PER_MARK
    losses = functional.poisson_nll_loss(
        expected, counts.clamp(min=0).float(), log_input=False, eps=1e-3, reduction="none"
    )
    return (losses * (counts != _UNKNOWN)).mean()


def _vary(layers: np.ndarray, random: np.random.Generator) -> np.ndarray:
    scale = augment.log_uniform(random, 0.92, 1.06) * np.exp(random.normal(0, 0.025, 2)) * (random.choice([-1, 1]), 1)
    target = (INPUT_SIZE - 1) / 2 + random.uniform(-6, 6, 2)
    matrix = augment.placement(np.full(2, (CROP_SIZE - 1) / 2), target, scale, random.normal(0, 5))
    size = (INPUT_SIZE, INPUT_SIZE)
    moved = cv2.warpAffine(layers, matrix, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    pixels = augment.shade(cv2.cvtColor(moved, cv2.COLOR_RGBA2RGB), random, random.uniform(0, 0.08))
    pixels = augment.degrade(augment.recolour(pixels, random, 0.25), random, 0.12)
    return np.dstack([pixels, moved[..., 3] > 127])


def lesson(
    network: Classifier, crops: PictureStore, examples: Sequence[Example], steps: int | None, fine_tuning: bool
) -> Lesson:
    assert isinstance(network, MarkNet)
    steps = steps or (fine_tuning_steps(len(examples), _BATCH) if fine_tuning else STEPS)
    rate = _RATE / (10 if fine_tuning else 1)

    def draw(random: np.random.Generator) -> tuple[np.ndarray, int, int]:
        index = int(random.integers(len(crops)))
        example = examples[index]
        count = (example.marks or _UNKNOWN) if example.label else 0
        severe = {"light": 0, "severe": 1}.get(example.grade or "", _UNKNOWN)
        return _vary(crops[index], random), count, severe

    def loss(pictures: Tensor, counts: Tensor, severe: Tensor) -> Tensor:
        features, band = network.features(colour_planes(pictures)), pictures[..., 3]
        scores, mark_map = network.head(features, band), network.mark_map(features)
        assert scores.severe is not None
        cells = band_cells(band, features)
        presence = functional.binary_cross_entropy_with_logits(scores.marked, (counts != 0).float())
        grade = functional.binary_cross_entropy_with_logits(
            scores.severe, (severe == 1).float(), (severe != _UNKNOWN).float()
        )
        # A price on warm area gathers the evidence into peaks, and keeps the rest of the map cool.
        glow = (mark_map + EVEN_ODDS).relu().mean()
        return presence + 0.5 * count_loss(mark_map, cells, counts) + 0.5 * grade + 0.6 * glow

    groups = [
        {
            "params": [
                parameter
                for name, parameter in network.named_parameters()
                if name.startswith("encoder") == pretrained and (parameter.ndim > 1) == decays
            ],
            "lr": rate if pretrained else 3 * rate,
            "weight_decay": 0.05 if decays else 0,
        }
        for pretrained in (True, False)
        for decays in (True, False)
    ]
    optimiser = torch.optim.AdamW(groups, fused=True)
    return Lesson(network, optimiser, steps, warm_cosine(steps), draw, loss, _BATCH, _SHARD, max_gradient_norm=3)

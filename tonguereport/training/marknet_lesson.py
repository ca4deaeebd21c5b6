"""How the default classifier learns where marks are from only how many there are."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tonguereport.analysis.crops import CROP_SIZE, INPUT_SIZE, Preprocessing
from tonguereport.analysis.device import colour_planes
from tonguereport.analysis.networks.classifier import Classifier
from tonguereport.analysis.networks.marknet import EVEN_ODDS, OFF_BAND, MarkNet, band_cells
from tonguereport.training import augment
from tonguereport.training.dataset import Example
from tonguereport.training.loop import Lesson, fine_tuning_steps, warm_cosine
from tonguereport.training.store import PictureStore

PREPROCESSING = Preprocessing(margin=1.28, relief=False)
IMAGENET_START = "convnext_atto.d2_in1k"
STEPS = 4000
_BATCH, _SHARD, _RATE = 16, 4, 3e-4
_PEAK_WINDOW, _MOST_MARKS = 5, 12
_UNKNOWN = -1


def count_loss(mark_map: Tensor, cells: Tensor, counts: Tensor) -> Tensor:
    """Ask that a photo with k marks have exactly k confident peaks in the band. An unknown count asks for one."""
    banded = mark_map.masked_fill(~cells, OFF_BAND)
    is_peak = banded == functional.max_pool2d(banded, _PEAK_WINDOW, 1, _PEAK_WINDOW // 2)
    peaks = banded.masked_fill(~is_peak, OFF_BAND).flatten(1).topk(_MOST_MARKS).values
    rank, counts = torch.arange(_MOST_MARKS, device=counts.device), counts[:, None]
    asked = (peaks > OFF_BAND) & ((counts != _UNKNOWN) | (rank == 0))
    wanted = (rank < counts) | (counts == _UNKNOWN)
    return (functional.binary_cross_entropy_with_logits(peaks, wanted.float(), reduction="none") * asked).sum(1).mean()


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
        # Peaks alone would leave the rest of the map free to glow.
        glow = (mark_map + EVEN_ODDS).relu().mean()
        return presence + 0.5 * count_loss(mark_map, cells, counts) + 0.5 * grade + 0.15 * glow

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

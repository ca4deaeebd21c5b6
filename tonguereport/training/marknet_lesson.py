"""How the default classifier learns its map of marks from their presence, number and grade, and from made-up dents."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tonguereport.analysis import rim
from tonguereport.analysis.crops import INSET, Preprocessing
from tonguereport.analysis.device import colour_planes
from tonguereport.analysis.networks.classifier import Classifier
from tonguereport.analysis.networks.marknet import EVEN_ODDS, OFF_BAND, STRIDE, MarkNet
from tonguereport.training.data.dataset import Example
from tonguereport.training.data.store import PictureStore
from tonguereport.training.dents import press_dents
from tonguereport.training.loop import Lesson, fine_tuning_steps
from tonguereport.training.recipes import augment
from tonguereport.training.recipes.pretrained import BATCH, convnext_lesson
from tonguereport.training.targets import UNKNOWN, grade_loss, targets_of

PREPROCESSING = Preprocessing("rim", margin=1.3)
STEPS = 4000
_DENTED_SHARE = 0.12
_MOST_MARKS = 12


def count_loss(along: Tensor, counts: Tensor) -> Tensor:
    """How unlikely each known count is, if every peak along the border is a mark with its own probability."""
    peaks = along.masked_fill(along < functional.max_pool1d(along, 3, 1, 1), OFF_BAND)
    chances = peaks.topk(_MOST_MARKS).values.sigmoid()
    exactly = functional.one_hot(torch.zeros_like(counts), _MOST_MARKS + 1).float()
    for chance in chances.T[..., None]:
        exactly = exactly.lerp(exactly.roll(1, 1), chance)
    likelihood = exactly.gather(1, counts.clamp(0, _MOST_MARKS)[:, None])[:, 0]
    return -((likelihood + 1e-6).log() * (counts != UNKNOWN)).mean()


def place_loss(along: Tensor, distances: Tensor) -> Tensor:
    """On a strip with made-up dents: a peak on each of them, and none elsewhere. `distances` are in cells."""
    on_dent = (1 - distances).clamp(min=0) * (along > OFF_BAND / 2)
    losses = on_dent * functional.softplus(-along) + (distances > 1.25) * functional.softplus(along)
    return losses.sum(1)


def _vary(layers: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Stretch, slide and mirror the strip, and let it wander as it would under another segmentation."""
    y, x = np.ogrid[: rim.DEPTH, : rim.LENGTH]
    middle = (rim.LENGTH - 1) / 2
    stretch = random.choice([-1, 1]) * augment.log_uniform(random, 0.88, 1.1)
    sway, wander = cv2.resize(random.normal(0, 1, (2, 6)), (rim.LENGTH, 2), interpolation=cv2.INTER_CUBIC)
    depth = y - rim.OUTSIDE
    across = middle + (x - middle) * stretch + random.uniform(-14, 14) + 3 * sway + depth * random.normal(0, 0.1)
    down = rim.OUTSIDE + depth * augment.log_uniform(random, 0.87, 1.15) + random.normal(0, 1) + wander / 2
    sources = (np.dstack([across, down]) + INSET).astype(np.float32)
    return cv2.remap(layers, sources, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def lesson(
    network: Classifier, crops: PictureStore, examples: Sequence[Example], steps: int | None, fine_tuning: bool
) -> Lesson:
    assert isinstance(network, MarkNet)
    steps = steps or (fine_tuning_steps(len(examples), BATCH) if fine_tuning else STEPS)
    cell_centres = (np.arange(rim.LENGTH // STRIDE) + 0.5) * STRIDE - 0.5

    def draw(random: np.random.Generator) -> tuple[np.ndarray, int, int, np.ndarray]:
        index = int(random.integers(len(crops)))
        example, layers = examples[index], _vary(crops[index], random)
        pixels, distances = cv2.cvtColor(layers, cv2.COLOR_RGBA2RGB), np.full(len(cell_centres), np.inf)
        if not example.label and random.random() < _DENTED_SHARE:
            pixels, columns = press_dents(pixels, random)
            distances = np.abs(cell_centres - columns[:, None]).min(0) / STRIDE
        picture = np.dstack([augment.relight(pixels, random), layers[..., 3] > 127])
        return picture, *targets_of(example), distances.astype(np.float32)

    def loss(pictures: Tensor, counts: Tensor, severe: Tensor, distances: Tensor) -> Tensor:
        features, band = network.features(colour_planes(pictures)), pictures[..., 3]
        scores, along = network.head(features, band), network.along_border(features, band)
        assert scores.severe is not None
        real = distances[:, 0].isinf()
        presence = functional.binary_cross_entropy_with_logits(scores.marked, (counts != 0).float(), real.float())
        grade = grade_loss(scores.severe, severe)
        number = count_loss(along, counts.where(real, UNKNOWN))
        places = (place_loss(along, distances) * ~real).mean()
        # A price on warm area gathers the evidence into peaks, and keeps the rest of the map cool.
        glow = (network.mark_map(features) + EVEN_ODDS).relu().mean()
        return 0.6 * presence + 0.6 * number + 0.2 * places + 0.3 * grade + 0.3 * glow

    parameters = [(name, one) for name, one in network.named_parameters() if not name.startswith("overview")]
    return convnext_lesson(network, parameters, steps, fine_tuning, draw, loss)

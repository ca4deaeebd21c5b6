"""How the default classifier learns the finding, the places of marks, their number, the grade and undersides."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as entropy

from tonguereport.analysis.device import colour_planes
from tonguereport.analysis.networks.classifier import MOST_COUNTED
from tonguereport.analysis.networks.markmap import MarkMap, in_band
from tonguereport.training.data.course import Course
from tonguereport.training.loop import Recipe, fine_tuning_steps, warm_cosine
from tonguereport.training.recipes import augment
from tonguereport.training.recipes.draws import PREPROCESSING as PREPROCESSING
from tonguereport.training.recipes.draws import UNKNOWN, Drawer
from tonguereport.training.recipes.draws import crop_of as crop_of

IMAGENET_START = "convnext_atto.d2_in1k"
# Twice as many steps learn the labels' errors by heart.
STEPS = 2600
# A little below even odds, since on a new camera the model misses marks more often than it invents them.
THRESHOLD = 0.45
_BATCH, _SHARD = 16, 8
_ENCODER_RATE, _HEAD_RATE, _FINE_TUNING = 2e-4, 2e-3, 0.3
# From the map's soft maximum to log-odds, and the sum of one mark's cells, for a map that is true to its Gaussians.
_SLOPE, _OFFSET, _ONE_MARK = 1.6, -1.2, 3.15


def ladder_loss(at_least: Tensor, marked: Tensor, counts: Tensor) -> Tensor:
    """One yes-or-no question for each number of marks. The first is the finding, which may be all that is known."""
    numbers = torch.arange(MOST_COUNTED, device=counts.device)
    reached = torch.where(numbers == 0, marked[:, None], (counts[:, None] > numbers).float())
    known = torch.where(numbers == 0, marked[:, None], counts[:, None]) != UNKNOWN
    return entropy(at_least, reached, known.float())


def count_loss(mark_map: Tensor, counts: Tensor) -> Tensor:
    """The map adds up to the number of marks, which teaches it also where their places are unknown."""
    summed = mark_map.sigmoid().sum((1, 2)) / _ONE_MARK
    return (((summed + 0.25).sqrt() - (counts.clamp(0) + 0.25).sqrt()) ** 2 * (counts != UNKNOWN)).mean()


def steadiness_loss(own: Tensor, retaken: Tensor, band: Tensor) -> Tensor:
    """A photo's own map and finding are the labels of the same photo in other light."""
    own = own.detach()
    finding = entropy(_log_odds(retaken, band), _log_odds(own, band).sigmoid())
    return finding + 0.1 * entropy(retaken, own.sigmoid(), reduction="none").sum((1, 2)).mean()


def _log_odds(mark_map: Tensor, band: Tensor) -> Tensor:
    return _SLOPE * in_band(mark_map, band).logsumexp((1, 2)) + _OFFSET


def loss_of(network: MarkMap, batch: Sequence[Tensor], teach_undersides: bool) -> Tensor:
    """A quarter of the pictures are also shown as retaken."""
    pixels, band, heat, map_weight, marked, counts, severe, underside, retaken = batch
    drawn, twice = len(pixels), -(-len(pixels) // 4)
    stages, impression = network.look(colour_planes(torch.cat([pixels, retaken[:twice]])))
    assert impression.underside is not None
    mark_map, again = network.mark_map(stages["marks"]).split([drawn, twice])
    return (
        entropy(_log_odds(mark_map, band), marked, (marked != UNKNOWN).float())
        + 0.12 * (entropy(mark_map, heat, reduction="none").sum((1, 2)) * map_weight).mean()
        + 0.3 * count_loss(in_band(mark_map, band), counts)
        + 1.5 * ladder_loss(impression.at_least[:drawn], marked, counts)
        + 0.3 * entropy(impression.severe[:drawn], (severe == 1).float(), (severe != UNKNOWN).float())
        + 0.5 * teach_undersides * entropy(impression.underside, torch.cat([underside, underside[:twice]]))
        + 0.6 * steadiness_loss(mark_map[:twice], again, band[:twice])
    )


def recipe(network: MarkMap, course: Course, steps: int | None, fine_tuning: bool) -> Recipe:
    steps = steps or (fine_tuning_steps(len(course.examples), _BATCH) if fine_tuning else STEPS)
    drawer = Drawer(course)

    def draw(random: Generator) -> tuple[np.ndarray | float, ...]:
        drawn = drawer(random)
        return *drawn, augment.retaken(drawn.pixels, random)

    # Halfway between its start and its end, a fine-tuned network has learnt most and forgotten little.
    averaged = {1, steps} if fine_tuning else {-(-steps * fiftieths // 50) for fiftieths in range(25, 51)}
    return Recipe(
        network,
        _optimiser(network, _FINE_TUNING if fine_tuning else 1),
        steps,
        warm_cosine(steps),
        draw,
        lambda *batch: loss_of(network, batch, drawer.has_undersides),
        _BATCH,
        _SHARD,
        max_gradient_norm=5,
        averaged_steps=frozenset(averaged),
    )


def _optimiser(network: MarkMap, pace: float) -> torch.optim.Optimizer:
    """Slow for the pretrained encoder, and fast for the new layers above it."""
    # On a processor, the gradients of the 7 x 7 kernels would take half of the time, for no gain.
    for name, parameter in network.named_parameters():
        parameter.requires_grad_(".spatial." not in name)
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

"""Grad-CAM (the paper's equations 2 and 3) for the tooth-marked class, a whole batch at a time."""

import torch
from torch import Tensor

from tonguereport.analysis.device import half_precision
from tonguereport.analysis.networks.classifier import Classifier, Impression, Scores


def grad_cam(network: Classifier, images: Tensor, band: Tensor, half: bool) -> tuple[Scores, Impression | None, Tensor]:
    """The network's answers, and each photo's map at the last convolutional layer, not rescaled photo by photo."""
    with torch.no_grad(), half_precision(images.device, half):
        stages, impression = network.look(images)
    with torch.enable_grad():
        features = stages.popitem()[1].float().requires_grad_()
        scores = network.head(features, band)
        (heat,) = _maps(scores.marked, [features])
    return Scores(scores.marked.detach(), None if scores.severe is None else scores.severe.detach()), impression, heat


def grad_cam_by_stage(network: Classifier, images: Tensor, band: Tensor) -> dict[str, Tensor]:
    with torch.enable_grad():
        stages, _ = network.look(images.float().requires_grad_())
        layers = list(stages.values())
        return dict(zip(stages, _maps(network.head(layers[-1], band).marked, layers), strict=True))


def _maps(score: Tensor, layers: list[Tensor]) -> list[Tensor]:
    # Photos do not interact, so the gradient of the batch's sum is each photo's own gradient.
    gradients = torch.autograd.grad(score.sum(), layers)
    # Summing where equation 2 averages only multiplies a map by its number of cells, and leaves it in log-odds.
    return [
        (gradient.sum((2, 3), keepdim=True) * layer.detach()).sum(1).relu()
        for gradient, layer in zip(gradients, layers, strict=True)
    ]

"""Pieces that several networks share."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Standardise(nn.Module):
    """Shift and scale each colour channel. The constants are stored with the weights."""

    mean: Tensor
    spread: Tensor

    def __init__(self, mean: tuple[float, float, float], spread: float) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32).view(1, 3, 1, 1))
        self.register_buffer("spread", torch.tensor(spread, dtype=torch.float32))

    def forward(self, images: Tensor) -> Tensor:
        return (images.float() - self.mean) / self.spread


def conv_norm(
    inputs: int,
    outputs: int,
    kernel: int = 1,
    stride: int = 1,
    groups: int = 1,
    activation: type[nn.Module] = nn.ReLU,
) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
        activation(),
    )


def doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2, mode="bilinear")

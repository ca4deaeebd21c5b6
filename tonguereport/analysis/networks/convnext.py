"""The first three stages of ConvNeXt-Atto (Liu et al., 2022), with tensors in the order of timm's."""

import torch
from torch import Tensor, nn

WIDTHS, _DEPTHS = (40, 80, 160), (2, 2, 6)


class ChannelNorm(nn.LayerNorm):
    def __init__(self, width: int) -> None:
        super().__init__(width, eps=1e-6)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class _Pointwise(nn.Linear):
    """A dense layer on each cell of a (photo, y, x, channel) batch."""

    def forward(self, input: Tensor) -> Tensor:
        if self.training or not (input.is_cpu and torch.backends.mkldnn.is_available()):
            return super().forward(input)
        # A third faster than BLAS on AMD. The dilation changes nothing, except that torch then calls oneDNN.
        kernel = self.weight[..., None, None]
        return torch.conv2d(input.permute(0, 3, 1, 2), kernel, self.bias, dilation=2).permute(0, 2, 3, 1)


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.full((width,), 1e-6))
        self.spatial = nn.Conv2d(width, width, 7, padding=3, groups=width)
        self.pointwise = nn.Sequential(
            nn.LayerNorm(width, eps=1e-6), _Pointwise(width, 4 * width), nn.GELU(), _Pointwise(4 * width, width)
        )

    def forward(self, features: Tensor) -> Tensor:
        change = self.pointwise(self.spatial(features).permute(0, 2, 3, 1)) * self.gain
        return features + change.permute(0, 3, 1, 2)


def _stage(index: int) -> nn.Sequential:
    width = WIDTHS[index]
    if index:
        entry = [ChannelNorm(WIDTHS[index - 1]), nn.Conv2d(WIDTHS[index - 1], width, 2, 2)]
    else:
        entry = [nn.Conv2d(3, width, 4, 4), ChannelNorm(width)]
    return nn.Sequential(*entry, *(_Block(width) for _ in range(_DEPTHS[index])))


def encoder() -> nn.ModuleList:
    """With strides of 4, 8 and 16. The fourth stage would double the weights, and finds marks no better."""
    return nn.ModuleList(_stage(index) for index in range(len(WIDTHS)))

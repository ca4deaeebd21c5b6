"""ConvNeXt-Atto (Liu et al., 2022), with tensors in the order of timm's."""

from collections.abc import Iterator
from itertools import repeat

import torch
from torch import Tensor, nn

WIDTHS, _DEPTHS = (40, 80, 160, 320), (2, 2, 6, 2)
BLOCKS = sum(_DEPTHS)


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

    def forward(self, features: Tensor, say: Tensor | None = None) -> Tensor:
        gain = self.gain if say is None else self.gain * say.view(-1, 1, 1, 1)
        change = self.pointwise(self.spatial(features).permute(0, 2, 3, 1)) * gain
        return features + change.permute(0, 3, 1, 2)


def _stage(index: int) -> nn.Sequential:
    width = WIDTHS[index]
    if index:
        entry = [ChannelNorm(WIDTHS[index - 1]), nn.Conv2d(WIDTHS[index - 1], width, 2, 2)]
    else:
        entry = [nn.Conv2d(3, width, 4, 4), ChannelNorm(width)]
    return nn.Sequential(*entry, *(_Block(width) for _ in range(_DEPTHS[index])))


def encoder(stages: int) -> nn.ModuleList:
    """Its first stages, with strides of 4, 8, 16 and 32."""
    return nn.ModuleList(_stage(index) for index in range(stages))


def encode(stages: nn.ModuleList, features: Tensor, says: Tensor | None = None) -> Iterator[Tensor]:
    """Each stage's output. In training, `says` weighs each block for each photo, with 0 to leave it out."""
    by_block = repeat(None) if says is None else iter(says.T)
    for stage in stages:
        for layer in stage.children():
            features = layer(features, next(by_block)) if isinstance(layer, _Block) else layer(features)
        yield features

"""Convolution followed by 2x2 max pooling, with a quarter of the multiplications.

This is Winograd's F(4x4, 3x3) (Lavin and Gray, 2016) written as matrix products. On processors without bfloat16,
torch convolves directly, and nearly all of the paper CNN's training time goes there. Photos pass one at a time,
so that the intermediate tensors stay in the processor's cache.
The results equal torch's own, up to rounding.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_INPUT = torch.tensor(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1.0],
    ]
)
_KERNEL = torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_OUTPUT = torch.tensor([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1.0]])


def _both_axes(matrix: Tensor, tiles: Tensor) -> Tensor:
    """Multiply the rows and the columns of every tile, where a tile's cells are the leading axis."""
    outputs, inputs = matrix.shape
    return (matrix @ (matrix @ tiles.reshape(inputs, -1)).view(outputs, inputs, -1)).view(outputs**2, -1)


def _as_image(tiles: Tensor, side: int) -> Tensor:
    """View tiles as one tiny image with very many channels, which torch pools quickly."""
    return tiles.reshape(1, side, side, -1).permute(0, 3, 1, 2)


class _ConvPool(torch.autograd.Function):
    """Takes one square picture (y, x, channel) and transformed kernels (36, inputs, outputs)."""

    @staticmethod
    def forward(ctx: Any, picture: Tensor, kernels: Tensor) -> Tensor:
        size, _, inputs = picture.shape
        tiles = functional.pad(picture, (0, 0, 1, 1, 1, 1)).unfold(0, 6, 4).unfold(1, 6, 4).permute(3, 4, 0, 1, 2)
        spectrum = _both_axes(_INPUT, tiles).view(36, -1, inputs)
        convolved = _both_axes(_OUTPUT, torch.bmm(spectrum, kernels))
        pooled, winners = functional.max_pool2d_with_indices(_as_image(convolved, 4), [2, 2])
        ctx.save_for_backward(spectrum, kernels, winners)
        pooled = pooled.permute(0, 2, 3, 1).view(2, 2, size // 4, size // 4, -1)
        return pooled.permute(2, 0, 3, 1, 4).reshape(size // 2, size // 2, -1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        spectrum, kernels, winners = ctx.saved_tensors
        across, (_, inputs, outputs) = len(gradient) // 2, kernels.shape
        pooled = _as_image(gradient.reshape(across, 2, across, 2, outputs).permute(1, 3, 0, 2, 4), 2)
        shaped = _as_image(gradient.new_empty(16, pooled.shape[1]), 4)
        convolved = torch.ops.aten.max_pool2d_with_indices_backward(pooled, shaped, 2, 2, 0, 1, False, winners)
        products = _both_axes(_OUTPUT.T, convolved.permute(0, 2, 3, 1)).view(36, -1, outputs)
        tiles = _both_axes(_INPUT.T, torch.bmm(products, kernels.mT))
        tiles = tiles.view(6, 6, across, across, inputs).permute(2, 0, 3, 1, 4)
        # Neighbouring tiles overlap by two pixels.
        padded = gradient.new_zeros(across + 1, 4, across + 1, 4, inputs)
        padded[:-1, :, :-1] = tiles[:, :4, :, :4]
        padded[1:, :2, :-1] += tiles[:, 4:, :, :4]
        padded[:-1, :, 1:, :2] += tiles[:, :4, :, 4:]
        padded[1:, :2, 1:, :2] += tiles[:, 4:, :, 4:]
        return padded.flatten(2, 3).flatten(0, 1)[1:-3, 1:-3], torch.bmm(spectrum.mT, products)


def _first_conv_pool(picture: Tensor, weight: Tensor) -> Tensor:
    """With three input channels tiles gain nothing, but a plain product still beats torch's weight gradient."""
    patches = functional.pad(picture, (0, 0, 1, 1, 1, 1)).unfold(0, 3, 1).unfold(1, 3, 1).permute(0, 1, 3, 4, 2)
    convolved = patches.flatten(2) @ weight.flatten(0, 2)
    return functional.max_pool2d(convolved[None].permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1).squeeze(0)


def pooled_features(images: Tensor, layers: Iterable[Any]) -> Tensor:
    """Each convolution, pooling and ReLU in turn, which equals the paper's order of ReLU and then pooling."""
    features = images
    for layer in layers:
        if (
            layer.kernel_size != (3, 3)
            or features.shape[-1] % 4
            or not images.is_cpu
            or torch.is_autocast_enabled("cpu")
        ):
            features = functional.max_pool2d(layer(features), 2).relu_()
            continue
        pictures, weight = features.permute(0, 2, 3, 1), layer.weight.permute(2, 3, 1, 0)
        if features is images:
            pooled = [_first_conv_pool(picture, weight) for picture in pictures]
        else:
            kernels = _both_axes(_KERNEL, weight).view(36, layer.in_channels, -1)
            pooled = [_ConvPool.apply(picture, kernels) for picture in pictures]
        features = torch.stack(pooled).add_(layer.bias).relu_().permute(0, 3, 1, 2)
    return features

"""The paper's block of convolution, ReLU and 2x2 max pooling, trained in a fraction of torch's time on a processor.

Forwards, 3x3 kernels go through Winograd's method. Backwards, only a window's winner has a gradient, and only where
the ReLU let it through. That is a few outputs in a hundred, and the rest are skipped. Results equal torch's own, up
to rounding.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tonguereport.training.winograd import compiled, convolved_strips


def pooled_features(images: Tensor, layers: Iterable[Any]) -> Tensor:
    features = images
    for layer in layers:
        if images.is_cpu and not torch.is_autocast_enabled("cpu"):
            features = _ConvPool.apply(features, layer.weight, layer.bias)
        else:
            features = functional.max_pool2d(layer(features), 2).relu_()
    return features


def _channels_last(tensor: Tensor) -> np.ndarray:
    return tensor.detach().permute(0, 2, 3, 1).contiguous().numpy()


def _channels_first(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array).permute(0, 3, 1, 2)


class _ConvPool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        pictures, kernels = _channels_last(features), _channels_last(weight)
        count, height, width, _ = pictures.shape
        pooled = np.empty((count, height // 2, width // 2, len(kernels)), np.float32)
        winners = np.empty(pooled.shape, np.uint8)
        for index, top, strip in convolved_strips(pictures, kernels):
            _pool(strip, bias.detach().numpy(), pooled[index, top // 2 :], winners[index, top // 2 :])
        ctx.arrays = pictures, kernels, pooled, winners
        return _channels_first(pooled)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        pictures, kernels, pooled, winners = ctx.arrays
        passed = _channels_last(torch.ops.aten.threshold_backward(gradient, _channels_first(pooled), 0))
        pad = kernels.shape[1] // 2
        padded = functional.pad(torch.from_numpy(pictures), (0, 0, pad, pad, pad, pad)).numpy()
        by_bias = torch.from_numpy(passed).sum((0, 1, 2))
        if not ctx.needs_input_grad[0]:
            return None, _channels_first(_by_first_kernels(passed, winners, padded, 2 * pad + 1)), by_bias
        by_padded, by_kernel = _by_inputs_and_kernels(passed, winners, padded, kernels)
        return _channels_first(by_padded[:, pad:-pad, pad:-pad]), _channels_first(by_kernel), by_bias


@compiled
def _pool(strip: np.ndarray, bias: np.ndarray, pooled: np.ndarray, winners: np.ndarray) -> None:
    """A winner is 0 to 3, in reading order."""
    for y in range(min(len(strip) // 2, len(pooled))):
        for x in range(pooled.shape[1]):
            upper, lower = strip[2 * y, 2 * x : 2 * x + 2], strip[2 * y + 1, 2 * x : 2 * x + 2]
            best, winner = pooled[y, x], winners[y, x]
            for c in range(len(bias)):
                above, below = max(upper[0, c], upper[1, c]), max(lower[0, c], lower[1, c])
                best[c] = max(max(above, below) + bias[c], np.float32(0))
                left, right = np.int32(upper[1, c] > upper[0, c]), np.int32(lower[1, c] > lower[0, c])
                winner[c] = 2 + right if below > above else left


@compiled
def _by_inputs_and_kernels(
    passed: np.ndarray, winners: np.ndarray, padded: np.ndarray, kernels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each winner's gradient goes to the patch that it saw and to the kernel that it used."""
    by_padded, by_kernel = np.zeros_like(padded), np.zeros_like(kernels)
    pixels, by_pixels, weights, by_weights = padded.ravel(), by_padded.ravel(), kernels.ravel(), by_kernel.ravel()
    (_, height, width, inputs), (outputs, size) = padded.shape, kernels.shape[:2]
    for index, y, x in np.ndindex(passed.shape[:3]):
        for c in range(outputs):
            share, winner = passed[index, y, x, c], winners[index, y, x, c]
            if share == 0:
                continue
            for line in range(size):
                # Unsigned, so that the compiler need not allow for indices from the end.
                seen = np.uint64(((index * height + 2 * y + winner // 2 + line) * width + 2 * x + winner % 2) * inputs)
                used = np.uint64((c * size + line) * size * inputs)
                for i in range(np.uint64(size * inputs)):
                    by_weights[used + i] += share * pixels[seen + i]
                    by_pixels[seen + i] += share * weights[used + i]
    return by_padded, by_kernel


@compiled
def _by_first_kernels(passed: np.ndarray, winners: np.ndarray, padded: np.ndarray, size: int) -> np.ndarray:
    """A line of three colours is too short for vector instructions, so here they run across the outputs."""
    (_, down, across, outputs), inputs = passed.shape, padded.shape[3]
    by_kernel = np.zeros((size, size, inputs, outputs), np.float32)
    shares = np.empty((4, outputs), np.float32)
    for index, y, x in np.ndindex(len(passed), down, across):
        for corner in range(4):
            for c in range(outputs):
                shares[corner, c] = passed[index, y, x, c] * (winners[index, y, x, c] == corner)
        for line in range(size):
            for column in range(size):
                top, left = np.uint64(2 * y + line), np.uint64(2 * x + column)
                bottom, right = top + np.uint64(1), left + np.uint64(1)
                for colour in range(inputs):
                    a, b = padded[index, top, left, colour], padded[index, top, right, colour]
                    d, e = padded[index, bottom, left, colour], padded[index, bottom, right, colour]
                    if a or b or d or e:
                        for c in range(outputs):
                            by_kernel[line, column, colour, c] += (
                                a * shares[0, c] + b * shares[1, c] + d * shares[2, c] + e * shares[3, c]
                            )
    return by_kernel.transpose(3, 0, 1, 2).copy()

"""Convolution with a quarter of the multiplications: Winograd's F(4x4, 3x3), after Lavin and Gray (2016).

Pictures are (y, x, channel), and pass a strip at a time so that every intermediate stays in the processor's cache.
"""

from collections.abc import Iterator

import numba
import numpy as np
import torch
from torch.nn import functional

compiled = numba.njit(nogil=True, fastmath=True, cache=True)

_INPUT = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ],
    np.float32,
)
_KERNEL = torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_OUTPUT = np.array([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]], np.float32)
_STRIP_HEIGHT = 28
# With fewer, changing the basis costs more than it saves.
_FEWEST_INPUTS = 16


def convolved_strips(pictures: np.ndarray, kernels: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
    """Each strip of the size-keeping convolution, after its picture's index and its top row. It may overhang."""
    _, height, width, inputs = pictures.shape
    outputs, size = kernels.shape[:2]
    if size != 3 or inputs < _FEWEST_INPUTS:
        weight = torch.from_numpy(kernels).permute(0, 3, 1, 2)
        for index, picture in enumerate(torch.from_numpy(pictures).permute(0, 3, 1, 2).split(1)):
            yield (
                index,
                0,
                functional.conv2d(picture, weight, padding=size // 2)[0].permute(1, 2, 0).contiguous().numpy(),
            )
        return
    weights = (torch.kron(_KERNEL, _KERNEL) @ torch.from_numpy(kernels).permute(1, 2, 3, 0).reshape(9, -1)).view(
        36, inputs, outputs
    )
    down, across = -(-min(height, _STRIP_HEIGHT) // 4), -(-width // 4)
    spectrum, products = torch.empty(36, down * across, inputs), torch.empty(36, down * across, outputs)
    strip = np.empty((4 * down, 4 * across, outputs), np.float32)
    for index, picture in enumerate(pictures):
        for top in range(0, height, 4 * down):
            _to_spectrum(picture, top, spectrum.numpy().reshape(6, 6, down, across, inputs))
            torch.bmm(spectrum, weights, out=products)
            _from_spectrum(products.numpy().reshape(6, 6, down, across, outputs), strip)
            yield index, top, strip


@compiled
def _mix(factors: np.ndarray, rows: np.ndarray, mixed: np.ndarray) -> None:
    a, b, c, d, e, f = factors[0], factors[1], factors[2], factors[3], factors[4], factors[5]
    for i in range(len(mixed)):
        mixed[i] = a * rows[0, i] + b * rows[1, i] + c * rows[2, i] + d * rows[3, i] + e * rows[4, i] + f * rows[5, i]


@compiled
def _to_spectrum(picture: np.ndarray, top: int, spectrum: np.ndarray) -> None:
    (height, width, channels), (down, across) = picture.shape, spectrum.shape[2:4]
    rows = np.zeros((6, (4 * across + 2) * channels), np.float32)
    mixed = np.empty((4 * across + 2, channels), np.float32)
    for y in range(down):
        for line in range(6):
            source, target = top + 4 * y + line - 1, rows[line, channels:]
            if 0 <= source < height:
                flat = picture[source].ravel()
                for i in range(width * channels):
                    target[i] = flat[i]
            else:
                target[:] = 0
        for u in range(6):
            _mix(_INPUT[u], rows, mixed.ravel())
            for v in range(6):
                for x in range(across):
                    _mix(_INPUT[v], mixed[4 * x :], spectrum[u, v, y, x])


@compiled
def _from_spectrum(products: np.ndarray, strip: np.ndarray) -> None:
    down, across, channels = products.shape[2:]
    length = across * channels
    flat = products.reshape(6, 6, down * length)
    rows, mixed = np.empty((6, length), np.float32), np.empty((4, 6, length), np.float32)
    for y in range(down):
        for u in range(6):
            for v in range(6):
                source, target = flat[u, v, y * length :], rows[v]
                for i in range(length):
                    target[i] = source[i]
            for column in range(4):
                _mix(_OUTPUT[column], rows, mixed[column, u])
        for line in range(4):
            for column in range(4):
                _mix(_OUTPUT[line], mixed[column], rows[0])
                for x in range(across):
                    source, target = rows[0, x * channels :], strip[4 * y + line, 4 * x + column]
                    for i in range(channels):
                        target[i] = source[i]

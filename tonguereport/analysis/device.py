"""Choosing where the networks run, and moving batches there."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import cv2
import numpy as np
import torch

from tonguereport.common.batches import batched, mapped_ahead, usable_cores
from tonguereport.common.errors import SetupError, UsageError

T = TypeVar("T")
R = TypeVar("R")
# More would only wait for Python's lock.
_MOST_THREADS = 8


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|mps|cuda(:\d{1,2})?", name):
        raise UsageError(f"Unknown device {name!r}. Use auto, cpu, cuda, cuda:N or mps.")
    kind, _, number = name.partition(":")
    present = {"cpu": lambda: 1, "mps": torch.mps.device_count, "cuda": torch.cuda.device_count}[kind]()
    if int(number or 0) >= present:
        raise SetupError(f"The device {name} is not available on this computer. Use --device cpu.")
    return torch.device(kind, int(number)) if number else torch.device(kind)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def half_precision(device: torch.device) -> torch.autocast:
    """For inference on CUDA. This is float16, since bfloat16 keeps too few digits to leave findings alone."""
    return torch.autocast(device.type, torch.float16, enabled=device.type == "cuda")


def batch_size(device: torch.device) -> int:
    """A processor is fastest while a batch fits its cache, and a GPU when it is kept full."""
    return 4 if device.type == "cpu" else 16


@contextmanager
def library_threads(count: int) -> Iterator[None]:
    """Give torch and OpenCV this many threads, and the caller its own settings back afterwards."""
    before = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(count)
    cv2.setNumThreads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before[0])
        cv2.setNumThreads(before[1])


def in_batches(work: Callable[[list[T]], Iterable[R]], items: Iterable[T], device: torch.device) -> Iterator[R]:
    """The results of `work` on each batch, in order.

    Each core takes a batch of its own. That is faster than sharing one, and decodes some while others are on the GPU.
    """
    threads = 1 if device.type == "mps" else min(usable_cores(), _MOST_THREADS)  # Metal takes one caller at a time.
    with library_threads(1):
        for results in mapped_ahead(lambda batch: list(work(batch)), batched(items, batch_size(device)), threads):
            yield from results


def upload(pictures: Sequence[np.ndarray], device: torch.device) -> torch.Tensor:
    """Send pictures as bytes, a quarter of the traffic of floats."""
    batch = torch.from_numpy(np.stack(pictures))
    return batch.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else batch.to(device)


def colour_planes(batch: torch.Tensor) -> torch.Tensor:
    """The RGB part of a (photo, y, x, layer) batch, in the channels-last form that convolutions are fastest on."""
    return batch[..., :3].contiguous().permute(0, 3, 1, 2)

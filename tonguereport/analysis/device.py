"""Choosing where the networks run, and moving batches there."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch

from tonguereport.errors import SetupError, UsageError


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


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Give torch this many threads, and the caller its own setting back afterwards."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def upload(pictures: Sequence[np.ndarray], device: torch.device) -> torch.Tensor:
    """Send pictures as bytes, a quarter of the traffic of floats."""
    batch = torch.from_numpy(np.stack(pictures))
    return batch.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else batch.to(device)


def colour_planes(batch: torch.Tensor) -> torch.Tensor:
    """The RGB part of a (photo, y, x, layer) batch, in the channels-last form that convolutions are fastest on."""
    return batch[..., :3].contiguous().permute(0, 3, 1, 2)

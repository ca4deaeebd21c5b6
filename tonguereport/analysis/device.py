"""Choosing where the networks run, and moving batches there."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from itertools import batched

import cv2
import numpy as np
import torch

from tonguereport.common.batches import mapped_ahead, usable_cores
from tonguereport.common.errors import SetupError, UsageError
from tonguereport.records import Note

# More would only wait for Python's lock.
_MOST_THREADS = 8
_METAL = threading.RLock()
_NO_MEMORY = re.compile(
    r"out of memory|ALLOC(ATION)?_FAILED|CUBLAS_STATUS_NOT_INITIALIZED|unable to find (an engine|a valid cuDNN)", re.I
)


def choose_device(name: str) -> torch.device:
    """A device that has been seen to compute. `auto` passes over a GPU that cannot, and `device_notice` says so."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() and not device_notice(name) else "cpu")
    if not re.fullmatch(r"cpu|mps|cuda(:\d{1,2})?", name):
        raise UsageError(Note("error.unknown_device", {"device": name}))
    kind, _, number = name.partition(":")
    present = {"cpu": lambda: 1, "mps": torch.mps.device_count, "cuda": torch.cuda.device_count}[kind]()
    if int(number or 0) >= present:
        raise SetupError(Note("error.absent_device", {"device": name}))
    device = torch.device(kind, int(number)) if number else torch.device(kind)
    if kind != "cpu" and (fault := _trial_fault(device)):
        raise SetupError(Note("error.unusable_device", {"device": name, "cause": fault}))
    return device


def device_notice(name: str) -> Note | None:
    if name == "auto" and torch.cuda.is_available() and (fault := _trial_fault(torch.device("cuda"))):
        return Note("notice.gpu_passed_over", {"cause": fault})
    return None


@cache
def _trial_fault(device: torch.device) -> str | None:
    """Why a small batch fails. A build of torch finds GPUs that it has no kernels for, and fails only on using them."""
    try:
        with half_precision(device, True):
            picture = torch.ones((2, 3, 8, 8), device=device)
            (torch.conv2d(picture, picture) @ picture[:, :2, :1]).sum().item()
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None


def is_out_of_memory(error: RuntimeError) -> bool:
    """Torch's allocator has an error of its own. cuBLAS, cuDNN and Metal only say so in words."""
    return isinstance(error, torch.OutOfMemoryError) or _NO_MEMORY.search(str(error)) is not None


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def half_precision(device: torch.device, wanted: bool) -> torch.autocast:
    """For inference on CUDA. This is float16, since bfloat16 keeps too few digits to leave findings alone."""
    return torch.autocast(device.type, torch.float16, enabled=wanted and device.type == "cuda")


def memory_layout(device: torch.device) -> torch.memory_format:
    """Convolutions are fastest with channels last. On Metal that has given wrong results and failed gradients."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def moved[Network: torch.nn.Module](network: Network, device: torch.device) -> Network:
    network.to(device, memory_format=memory_layout(device))  # type: ignore[call-overload]
    return network


def in_turn(device: torch.device) -> AbstractContextManager[object]:
    """Metal takes one caller at a time."""
    return _METAL if device.type == "mps" else nullcontext()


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


def in_batches[T, R](
    work: Callable[[Sequence[T]], Iterable[R]], items: Iterable[T], device: torch.device
) -> Iterator[R]:
    """The results of `work` on each batch, in order.

    Each core takes a batch of its own. That is faster than sharing one, and decodes some while others are on the GPU.
    """

    def whole(batch: Sequence[T]) -> list[R]:
        with in_turn(device):
            return list(work(batch))

    with library_threads(1):
        for results in mapped_ahead(whole, batched(items, batch_size(device)), min(usable_cores(), _MOST_THREADS)):
            yield from results


def upload(pictures: Sequence[np.ndarray], device: torch.device) -> torch.Tensor:
    """Send pictures as bytes, a quarter of the traffic of floats."""
    batch = torch.from_numpy(np.stack(pictures))
    return batch.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else batch.to(device)


def colour_planes(batch: torch.Tensor) -> torch.Tensor:
    """The RGB part of a (photo, y, x, layer) batch, as convolutions take it."""
    return batch[..., :3].permute(0, 3, 1, 2).contiguous(memory_format=memory_layout(batch.device))

"""Settings for the whole process. The command line and the render workers apply them; the Python call does not."""

import atexit
import ctypes
import gc
import os
import platform
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune_process() -> None:
    # Python's default spends a tenth of torch's import, of every PDF and of the exit on finding no garbage.
    gc.set_threshold(50_000, 20, 20)
    atexit.register(_skip_last_collection)
    # NumPy's and OpenCV's copies of OpenBLAS each start a busy thread on every core, and have no work for them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Every batch frees and claims the same large blocks, and glibc would hand them back to the system each time.
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)
        # Or each new thread would get a heap of its own, and every heap would keep a batch.
        mallopt(_M_ARENA_MAX, 1)


def _skip_last_collection() -> None:
    # Triton, which torch's optimisers load, prints a page of complaints about whatever is left uncollected.
    if "triton" not in sys.modules:
        gc.freeze()

"""Settings for the whole process. The command line and the render workers apply them; the Python call does not."""

import ctypes
import gc
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune_process() -> None:
    # Python's default spends a tenth of torch's import and of every PDF on finding no garbage.
    gc.set_threshold(50_000, 20, 20)
    # NumPy's and OpenCV's copies of OpenBLAS each start a busy thread on every core, and have no work for them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Every batch frees and claims the same large blocks, and glibc would hand them back to the system each time.
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)
        # Or each new thread would get a heap of its own, and every heap would keep a batch.
        mallopt(_M_ARENA_MAX, 1)

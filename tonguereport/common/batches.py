"""Working through many items in batches and on several cores, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def mapped_ahead[T, R](work: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """`map` on threads. Unlike an executor's own, it runs only a little ahead of its reader."""
    pool, started = ThreadPoolExecutor(threads), deque[Future[R]]()
    try:
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)

"""Rendering reports in processes of their own, while the caller goes on analysing or serving pages.

loky starts each worker as a fresh interpreter, so it never holds torch, and the caller's script needs no `__main__`
guard. Each worker has an executor to itself, since a crash fails everything that its executor was given.
"""

import signal
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from queue import LifoQueue
from typing import Any, Self

from tonguereport.common.batches import usable_cores
from tonguereport.records import Note, Report, Visit
from tonguereport.report import worker
from tonguereport.report.look import Look

_MOST_WORKERS = 16
_WAITING_PER_WORKER = 8
# The second is on a fresh worker, so one that died while it was idle costs nothing.
_ATTEMPTS = 2


class _Worker:
    def __init__(self, look: Look, formats: Sequence[str]) -> None:
        self._look, self._formats = look, formats
        self._executor: Any = None
        self._held = ExitStack()

    def call(self, task: Callable[..., Report], *arguments: object) -> Report:
        for _ in range(_ATTEMPTS):
            with suppress(BrokenExecutor, BrokenPipeError):
                with _hidden_from_ctrl_c():
                    self._executor = self._executor or self._start()
                    future: Future[Report] = self._executor.submit(task, *arguments)
                return future.result()
            self.stop()
        return Report("", {}, Note("failure.crash"))

    def _start(self) -> Any:
        from multiprocessing import Pipe

        from loky import ProcessPoolExecutor

        # Workers are killed when done, so their temporary fonts go where this side can remove them.
        scratch = self._held.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        lifeline, _ = map(self._held.enter_context, Pipe(duplex=False))
        executor = ProcessPoolExecutor(
            max_workers=1,
            initializer=worker.start,
            initargs=(self._look, self._formats, lifeline),
            env={"TMPDIR": scratch, "OPENBLAS_NUM_THREADS": "1", "PYTHONSAFEPATH": "1"},
        )
        self._held.callback(executor.shutdown, kill_workers=True)
        return executor

    def stop(self) -> None:
        self._executor = None
        self._held.close()


@contextmanager
def _hidden_from_ctrl_c() -> Iterator[None]:
    """A process started in here cannot be interrupted before it gets to ignore the Ctrl-C meant for its parent."""
    with ExitStack() as restore:
        if sys.platform != "win32":
            from multiprocessing import resource_tracker

            resource_tracker.ensure_running()  # Its start would lift the block.
            before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            restore.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


class RenderPool:
    """Workers start when they are first needed, and stay warm until `close`. Any thread may call it."""

    def __init__(self, look: Look, formats: Sequence[str]) -> None:
        self._workers = [_Worker(look, formats) for _ in range(min(usable_cores(), _MOST_WORKERS))]
        self._idle: LifoQueue[_Worker] = LifoQueue()
        for idle in self._workers:
            self._idle.put(idle)
        self._next_in_line = threading.Lock()
        self._threads = ThreadPoolExecutor(len(self._workers))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        for running in self._workers:
            running.stop()

    def warm_up(self, reports: int = 1) -> Future[Report]:
        """Start workers for a caller that is about to analyse. The result raises if no report can be made here.

        From then on, one core is left to the analysis: a worker there would add 90 MB and little speed.
        """
        with self._next_in_line:
            if len(self._workers) == usable_cores() > 1:
                self._workers.remove(spare := self._idle.get())
                spare.stop()
        wanted = min(len(self._workers), 1 + reports // _WAITING_PER_WORKER)
        first, *_ = (self._threads.submit(self._call, worker.prepare) for _ in range(wanted))
        return first

    def make(self, visit: Visit) -> Report:
        """One report, on the next free worker, ahead of whatever `render` has waiting."""
        return self._call(worker.make, visit)

    def render(self, jobs: Iterable[tuple[Visit, Report | None]]) -> Iterator[tuple[Visit, Report]]:
        """Each visit with its report, in order. A visit that comes with a report keeps it."""
        waiting: deque[tuple[Visit, Future[Report]]] = deque()
        for visit, known in jobs:
            future: Future[Report] = Future() if known else self._threads.submit(self.make, visit)
            if known:
                future.set_result(known)
            waiting.append((visit, future))
            while waiting and (waiting[0][1].done() or len(waiting) > _WAITING_PER_WORKER * len(self._workers)):
                first, report = waiting.popleft()
                yield first, report.result()
        yield from ((visit, report.result()) for visit, report in waiting)

    def _call(self, task: Callable[..., Report], *arguments: object) -> Report:
        with self._next_in_line:  # Or a thread that has just finished would take its worker straight back.
            free = self._idle.get()
        try:
            return free.call(task, *arguments)
        finally:
            self._idle.put(free)

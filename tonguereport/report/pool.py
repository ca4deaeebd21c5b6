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
from contextlib import ExitStack, closing, contextmanager, suppress
from operator import attrgetter
from typing import Any, Self
lazy from multiprocessing import Pipe, resource_tracker

lazy from loky import ProcessPoolExecutor

from tonguereport.common.batches import usable_cores
from tonguereport.common.verdict import verdict_of
from tonguereport.records import Note, Report, Visit
from tonguereport.report import worker
from tonguereport.report.look import Look
from tonguereport.report.panels import Panel, panels_of
from tonguereport.report.sheet import sheets_for

_MOST_WORKERS = 16
_WORTH_A_WORKER, _WAITING_PER_WORKER = 8, 12
# With its next visit at hand, a worker does not idle while this side's threads wait for their turn on a core.
_IN_HAND = 2


class _Worker:
    def __init__(self, look: Look, formats: Sequence[str]) -> None:
        self._look, self._formats = look, formats
        self._executor: Any = None
        self._held, self._starting = ExitStack(), threading.RLock()
        self.in_hand = 0

    def call(self, task: Callable[..., Report], *arguments: object) -> Report:
        """A crash may be another visit's doing, so the second attempt has a fresh process to itself."""
        with closing(_Worker(self._look, self._formats)) as alone:
            report = self._attempt(task, *arguments) or alone._attempt(task, *arguments)
        return report or Report("", {}, Note("failure.crash"))

    def _attempt(self, task: Callable[..., Report], *arguments: object) -> Report | None:
        executor = None
        with suppress(BrokenExecutor, BrokenPipeError):
            with self._starting, _hidden_from_ctrl_c():
                executor = self._executor = self._executor or self._start()
                future: Future[Report] = executor.submit(task, *arguments)
            return future.result()
        with self._starting:
            if self._executor is executor:
                self.close()
        return None

    def _start(self) -> Any:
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

    def close(self) -> None:
        with self._starting:
            self._executor = None
            self._held.close()


@contextmanager
def _hidden_from_ctrl_c() -> Iterator[None]:
    """A process started in here cannot be interrupted before it gets to ignore the Ctrl-C meant for its parent."""
    with ExitStack() as restore:
        if sys.platform != "win32":
            resource_tracker.ensure_running()  # Its start would lift the block.
            before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            restore.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


class RenderPool:
    """Workers start when they are first needed, and stay warm until `close`. Any thread may call it."""

    def __init__(self, look: Look, formats: Sequence[str]) -> None:
        self._workers = [_Worker(look, formats) for _ in range(min(usable_cores(), _MOST_WORKERS))]
        self._look, self._prints, self._in_use = look, "pdf" in formats, len(self._workers)
        self._next_in_line, self._freed = threading.Lock(), threading.Condition()
        self._threads = ThreadPoolExecutor((_IN_HAND + 1) * len(self._workers))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        for running in self._workers:
            running.close()

    def warm_up(self, reports: int = 1) -> Future[Report]:
        """Start workers for a caller that is about to analyse. The result raises if no report can be made here.

        From then on, one core is left to the analysis: a worker there would add 90 MB and little speed.
        """
        self._in_use = min(len(self._workers), max(1, usable_cores() - 1))
        wanted = min(self._in_use, 1 + reports // _WORTH_A_WORKER)
        first, *_ = (self._threads.submit(self._call, worker.prepare) for _ in range(wanted))
        return first

    def make(self, visit: Visit) -> Report:
        """One report, on the next free worker, ahead of whatever `render` has waiting."""
        return self._call(worker.make, visit, self._drawn_meanwhile(visit))

    def render(self, jobs: Iterable[tuple[Visit, Report | None]]) -> Iterator[tuple[Visit, Report]]:
        """Each visit with its report, in order. A visit that comes with a report keeps it."""
        waiting: deque[tuple[Visit, Future[Report]]] = deque()
        for visit, known in jobs:
            future: Future[Report] = Future() if known else self._threads.submit(self.make, visit)
            if known:
                future.set_result(known)
            waiting.append((visit, future))
            while waiting and (waiting[0][1].done() or len(waiting) > _WAITING_PER_WORKER * self._in_use):
                first, report = waiting.popleft()
                yield first, report.result()
        yield from ((visit, report.result()) for visit, report in waiting)

    def _drawn_meanwhile(self, visit: Visit) -> list[Panel] | None:
        """While all workers are busy with PDFs, this side has time to draw the pictures for them."""
        if self._prints and self._least_busy().in_hand:
            with suppress(Exception):  # The worker will meet the same fault, and name it.
                panels = panels_of(visit, verdict_of(visit))
                likeliest, *_ = sheets_for(self._look, visit, panels)
                for panel in panels:
                    panel.draw(likeliest.sizes(panel).columns)
                return panels
        return None

    def _call(self, task: Callable[..., Report], *arguments: object) -> Report:
        with self._next_in_line, self._freed:  # Or a thread that has just finished would take its worker straight back.
            self._freed.wait_for(lambda: self._least_busy().in_hand < _IN_HAND)
            chosen = self._least_busy()
            chosen.in_hand += 1
        try:
            return chosen.call(task, *arguments)
        finally:
            with self._freed:
                chosen.in_hand -= 1
                self._freed.notify()

    def _least_busy(self) -> _Worker:
        return min(self._workers[: self._in_use], key=attrgetter("in_hand"))

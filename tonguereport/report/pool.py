"""Rendering reports in processes of their own, while the caller goes on analysing.

Each worker is a fresh interpreter on every platform, so it never holds torch, and the caller's script needs no
`__main__` guard. Each has its own pipe, so a crash costs only the report in hand.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import LifoQueue
from typing import Self

from tonguereport.common.batches import usable_cores
from tonguereport.common.errors import SetupError
from tonguereport.records import Note, Report, Visit
from tonguereport.report.worker import Answer, Setup, receive, send

_START = "import sys, json; sys.path[:] = json.loads(sys.argv[1]); from tonguereport.report.worker import main; main()"
_MOST_WORKERS = 16
_WAITING_PER_WORKER = 8


class _Worker:
    def __init__(self, setup: Setup, scratch: str) -> None:
        self._setup, self._scratch = setup, scratch
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        if self._process is None:
            command = [sys.executable, "-P", "-c", _START, json.dumps(list(map(str, sys.path)))]
            environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "TMPDIR": self._scratch}
            # In a session of its own, a worker does not get the Ctrl-C that is meant for its parent.
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, start_new_session=True
            )
            self.ask(self._setup)

    def ask(self, message: Setup | Visit) -> Report | None:
        process = self._process
        if not (process and process.stdin and process.stdout):
            raise EOFError
        send(process.stdin, message)
        answer = receive(process.stdout, Answer)
        if answer.error:
            raise SetupError(answer.error)
        return answer.report

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            with suppress(OSError, ValueError):
                process.communicate()


class RenderPool:
    """Workers start when they are first needed, so a small job pays for one and an unchanged folder for none."""

    def __init__(self, setup: Setup) -> None:
        # Workers are killed when done, so their temporary fonts go where the pool can remove them.
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._workers = [_Worker(setup, self._scratch.name) for _ in range(min(usable_cores(), _MOST_WORKERS))]
        self._idle: LifoQueue[_Worker] = LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(len(self._workers))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.stop()
        self._scratch.cleanup()

    def warm_up(self, reports: int) -> Future[Report]:
        """Start workers in the background. The result raises SetupError if reports cannot be made here."""
        wanted = min(len(self._workers), 1 + reports // _WAITING_PER_WORKER)
        first, *_ = (self._threads.submit(self._render, None) for _ in range(wanted))
        return first

    def render(self, jobs: Iterable[tuple[Visit, Report | None]]) -> Iterator[tuple[Visit, Report]]:
        """Each visit with its report, in order. A visit that comes with a report keeps it."""
        waiting: deque[tuple[Visit, Future[Report]]] = deque()
        for visit, known in jobs:
            future: Future[Report] = Future() if known else self._threads.submit(self._render, visit)
            if known:
                future.set_result(known)
            waiting.append((visit, future))
            while waiting and (waiting[0][1].done() or len(waiting) > _WAITING_PER_WORKER * len(self._workers)):
                first, report = waiting.popleft()
                yield first, report.result()
        yield from ((visit, report.result()) for visit, report in waiting)

    def _render(self, visit: Visit | None) -> Report:
        worker = self._idle.get()
        try:
            worker.start()
            return (visit and worker.ask(visit)) or Report("", {})
        except (EOFError, OSError):
            worker.stop()
            return Report("", {}, Note("failure.crash"))
        except SetupError:
            worker.stop()
            raise
        finally:
            self._idle.put(worker)

"""What a station does while nobody asks: it takes in the folder, sends to the PACS, and backs up."""

import datetime
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from tonguereport.clinic import pacs, upkeep
from tonguereport.clinic.arrivals import Arrivals, Inflow
from tonguereport.clinic.clinic import Clinic
from tonguereport.common.errors import TongueReportError
from tonguereport.records import Note

_LOOK_SECONDS, _SEND_SECONDS, _RETRY_SECONDS, _SLOW_SECONDS = 0.2, 10, 2, 60
_log = logging.getLogger(__name__)


class Chore:
    """Work on a thread of its own, which no fault ends. `trouble` says why the last attempt failed."""

    def __init__(self, work: Callable[[], object]) -> None:
        self._work = work
        self._thread: threading.Thread | None = None
        self._woken, self._stopped = threading.Event(), threading.Event()
        self.trouble: Note | str | None = None
        self.last_attempt = time.monotonic()

    @property
    def running(self) -> bool:
        return bool(self._thread and self._thread.is_alive())

    def attempt(self) -> None:
        self.last_attempt = time.monotonic()
        try:
            self._work()
        except TongueReportError as error:
            self.trouble = error.cause
        except Exception as error:
            trouble = Note("error.unforeseen", {"cause": repr(error)})
            if trouble != self.trouble:
                _log.exception("A background task failed")
            self.trouble = trouble
        else:
            self.trouble = None

    def start(self, every: float | None = None) -> None:
        """Do the work once, or again and again with `every` seconds between."""
        if not self.running:
            self._thread = threading.Thread(target=partial(self._repeat, every) if every else self.attempt, daemon=True)
            self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        """The archive bears a kill at any moment, so work that goes on for long is not waited for."""
        self._stopped.set()
        self.wake()
        if self._thread:
            self._thread.join(5)

    def _repeat(self, pause: float) -> None:
        while not self._stopped.is_set():
            self._woken.clear()
            start = time.thread_time()
            self.attempt()
            # Looking through a very large folder must leave the processor to the pages.
            rest = min(2 * (time.thread_time() - start), 1)
            self._woken.wait(_RETRY_SECONDS if self.trouble else max(pause, rest))


class Watch:
    """The chores of one station. Polling is used throughout, since a network share sends no events to rely on."""

    def __init__(self, clinic: Clinic, folder: Path) -> None:
        self.clinic, self.folder = clinic, folder
        self.arrivals = Arrivals(0, 0, [], [])
        self._inflow, self._warm = Inflow(clinic, folder), False
        self.intake, self.backup = Chore(self._take_in), Chore(self._back_up)
        self.sending = Chore(lambda: pacs.send_due(clinic))
        self._backup_by = ""

    @contextmanager
    def started(self) -> Iterator[None]:
        self.intake.start(_LOOK_SECONDS)
        if self.clinic.options.pacs:
            self.sending.start(_SEND_SECONDS)
        try:
            yield
        finally:
            for chore in (self.intake, self.sending, self.backup):
                chore.stop()

    @property
    def trouble(self) -> Note | str | None:
        """Why new photos are not being taken in. A share that has gone may hang, and give no error."""
        if self.intake.running and time.monotonic() - self.intake.last_attempt > _SLOW_SECONDS:
            return Note("station.slow_folder")
        return self.intake.trouble

    @property
    def revision(self) -> str:
        """Differs whenever an open page may be out of date."""
        now = self.arrivals
        unfiled = [capture.photo.file for capture in now.unreadable]
        unstored = (datetime.date.today(), unfiled, now.notices, self.backup.running, self.sending.trouble)
        return f"{self.clinic.changes()}.{hash(repr(unstored))}"

    @property
    def backups(self) -> Path:
        archive = Path(str(self.clinic.options.archive)).resolve()
        return Path(self.clinic.options.backups or archive.with_name(f"{archive.name}-backups"))

    def start_backup(self, by: str) -> None:
        self._backup_by = by
        self.backup.start()

    def _take_in(self) -> None:
        self.arrivals = self._inflow.take_in()
        if not self._warm:  # After the first look, so that files settle while the model loads.
            self.clinic.warm_up()
            self._warm = True

    def _back_up(self) -> None:
        upkeep.back_up(self.clinic, self.backups / f"{datetime.datetime.now():%Y-%m-%d_%H%M%S}", self._backup_by)

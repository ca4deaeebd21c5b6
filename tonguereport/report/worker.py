"""What runs in a rendering process."""

import gc
import os
import signal
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

lazy import cv2

from tonguereport.common.errors import TongueReportError
from tonguereport.common.tuning import tune_process
from tonguereport.records import Note, Report, Visit
from tonguereport.report.look import Look
lazy from tonguereport.report.pages import ReportMaker
lazy from tonguereport.report.panels import Panel

_maker: Callable[[], ReportMaker]


def start(look: Look, formats: Sequence[str], lifeline: Any) -> None:
    """The maker is left to the first task, whose error reaches the caller."""
    global _maker
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, args=[lifeline], daemon=True).start()
    tune_process()
    cv2.setNumThreads(0)
    _maker = cache(partial(ReportMaker, look, formats))


def _end_with_parent(lifeline: Any) -> None:
    """loky's workers would wait for ever for a parent that was killed. Its end of this pipe closes with it."""
    with suppress(EOFError, OSError):
        lifeline.recv()
    os._exit(0)


def prepare() -> Report:
    _maker()
    gc.freeze()
    return Report("", {})


def make(visit: Visit, panels: list[Panel] | None) -> Report:
    """Raises only for a fault that every report would meet, such as a missing library."""
    try:
        return _maker().make(visit, panels)
    except TongueReportError:
        raise
    except Exception as error:  # One odd visit must not cost the others their reports.
        return Report("", {}, Note("failure.error", {"cause": f"{type(error).__name__}: {error}"}))


# Python maps and unmaps a block of stack each time that a layout's depth crosses one, a hundred times a report.
# A frame this large gets a block with room for them all.
make.__code__ = make.__code__.replace(co_stacksize=1 << 15)

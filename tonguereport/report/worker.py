"""A rendering process: reads a Setup and then visits from standard input, and answers each on standard output."""

import os
import signal
import sys
from dataclasses import dataclass
from typing import IO, TypeVar

import msgspec

from tonguereport.common.errors import TongueReportError
from tonguereport.common.tuning import tune_process
from tonguereport.records import Note, Report, Visit
from tonguereport.report.look import Look

T = TypeVar("T")
_LENGTH_BYTES = 8


@dataclass(frozen=True)
class Setup:
    look: Look
    formats: tuple[str, ...]


@dataclass(frozen=True)
class Answer:
    """`error` is a fault that every report would meet, such as a missing library or a broken template."""

    report: Report | None = None
    error: str | None = None


def send(stream: IO[bytes], message: object) -> None:
    content = msgspec.msgpack.encode(message)
    stream.write(len(content).to_bytes(_LENGTH_BYTES) + content)
    stream.flush()


def receive(stream: IO[bytes], kind: type[T]) -> T:
    length = int.from_bytes(stream.read(_LENGTH_BYTES))
    if not length or len(content := stream.read(length)) < length:
        raise EOFError
    return msgspec.msgpack.decode(content, type=kind)


def main() -> None:
    tune_process()
    import cv2

    from tonguereport.report.pages import ReportMaker

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows sends Ctrl-C to workers too.
    cv2.setNumThreads(0)
    # Whatever a library prints must not be taken for an answer.
    questions, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    try:
        setup = receive(questions, Setup)
        maker = ReportMaker(setup.look, setup.formats)
        send(answers, Answer())
        while True:
            visit = receive(questions, Visit)
            try:
                report = maker.make(visit)
            except TongueReportError:
                raise
            except Exception as error:  # One odd visit must not cost the others their reports.
                report = Report("", {}, Note("failure.error", {"cause": f"{type(error).__name__}: {error}"}))
            send(answers, Answer(report))
    except TongueReportError as error:
        send(answers, Answer(error=str(error)))
    except (EOFError, BrokenPipeError):
        os._exit(0)  # The parent is gone, and nothing is left to tidy.

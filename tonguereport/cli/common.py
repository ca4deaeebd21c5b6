"""Options, exit codes and output that several commands share."""

import datetime
import re
from collections.abc import Iterable
from enum import IntEnum
from pathlib import Path
from typing import TypeVar

import click

from tonguereport.common.messages import Translator
from tonguereport.common.options import choices
from tonguereport.common.progress import Progress

T = TypeVar("T")


class ExitCode(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    PARTLY_DONE = 3


def date(text: str) -> datetime.date:
    """Click takes a function as an option's type, and shows its name in the help."""
    from tonguereport.intake.dates import parse_date

    if parsed := parse_date(text):
        return parsed
    raise ValueError(f"{text!r} is not a date, or is ambiguous. Write it as 2027-01-31.")


PATH = click.Path(path_type=Path, readable=False)

settings_option = click.option(
    "--settings", type=PATH, envvar="TONGUEREPORT_SETTINGS", help="The clinic's settings [./tonguereport.toml]."
)
archive_option = click.option("--archive", type=PATH, envvar="TONGUEREPORT_ARCHIVE", help="The archive's folder.")
lang_option = click.option("--lang", type=click.Choice(choices("lang")), help="The language [en].")
model_option = click.option("--model", metavar="default|paper|FILE", help="The model [default].")
device_option = click.option("--device", metavar="auto|cpu|cuda|cuda:N|mps", help="Where the networks run [auto].")


def progress_bars(say: Translator) -> Progress:
    def show(items: Iterable[T], stage: str, total: int) -> Iterable[T]:
        from tqdm import tqdm

        # With disable=None there is no bar unless a terminal shows it.
        return tqdm(items, say(f"stage.{stage}"), total, leave=False, disable=None, unit="", dynamic_ncols=True)

    return show


def echo(line: str) -> None:
    """Print a line. File names and roster cells must not steer the terminal."""
    click.echo(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", line))

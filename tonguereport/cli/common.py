"""Options, exit codes and output that several commands share."""

import datetime
import re
from collections.abc import Callable, Iterable
from enum import IntEnum
from pathlib import Path
from typing import Any
lazy import getpass
lazy import json

import click
lazy import msgspec
lazy from tqdm import tqdm

from tonguereport.common.messages import Translator
from tonguereport.common.options import Options, choices
from tonguereport.common.progress import Progress
lazy from tonguereport.clinic.clinic import Access, Clinic
lazy from tonguereport.common.settings import language_in, options_from
lazy from tonguereport.intake.dates import parse_date

Day = datetime.date | None


class ExitCode(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    PARTLY_DONE = 3


def date(text: str) -> datetime.date:
    """Click takes a function as an option's type, and shows its name in the help."""
    if parsed := parse_date(text):
        return parsed
    raise ValueError(translator()("error.not_a_date", text=text))


PATH = click.Path(path_type=Path, readable=False)


def _remembered[T](context: click.Context, option: click.Parameter, value: T) -> T:
    """The error handler needs these options, whichever command was given them."""
    context.meta[f"tonguereport.{option.name}"] = value
    return value


def translator() -> Translator:
    """In the language that the command was given, or else that of the settings."""
    given = click.get_current_context().meta
    return Translator(given.get("tonguereport.lang") or language_in(given.get("tonguereport.settings")))


settings_option = click.option(
    "--settings",
    type=PATH,
    envvar="TONGUEREPORT_SETTINGS",
    callback=_remembered,
    is_eager=True,
    help="The clinic's settings [./tonguereport.toml].",
)
archive_option = click.option("--archive", type=PATH, envvar="TONGUEREPORT_ARCHIVE", help="The archive's folder.")
lang_option = click.option(
    "--lang", type=click.Choice(choices("lang")), callback=_remembered, is_eager=True, help="The language [en]."
)
model_option = click.option("--model", metavar="default|paper|FILE", help="The model [default].")
device_option = click.option("--device", metavar="auto|cpu|cuda|cuda:N|mps", help="Where the networks run [auto].")
new_folder_option = click.option("--out", type=PATH, required=True, help="A new or empty folder.")


def location(command: Callable[..., None]) -> Callable[..., None]:
    return archive_option(settings_option(command))


def period(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option("--to", "last", type=date, help="The last visit date.")(command)
    return click.option("--from", "first", type=date, help="The first visit date.")(command)


def selection(command: Callable[..., None]) -> Callable[..., None]:
    return click.option("--patient", metavar="ID", help="One patient's photos.")(period(command))


def opened(access: Access, archive: Path | None = None, settings: Path | None = None, **given: Any) -> Clinic:
    """The clinic of an archive's command. Looking into an archive that is named needs no settings."""
    if archive and access in ("read", "as_is") and not given:
        return Clinic(Options(archive=archive), access)
    return Clinic(options_from(settings, archive=archive, **given), access)


def user() -> str:
    """Who gave the command, for the archive's log. The suffix keeps it apart from the station's accounts."""
    try:
        return f"{getpass.getuser()} (command line)"
    except OSError:
        return "command line"


def print_json(value: object) -> None:
    """In ASCII, which survives any code page that a shell's redirection may assume."""
    click.echo(re.sub(r"[^\x00-\x7e]+", lambda run: json.dumps(run[0])[1:-1], msgspec.json.encode(value).decode()))


def progress_bars(say: Translator) -> Progress:
    def show[T](items: Iterable[T], stage: str, total: int) -> Iterable[T]:
        # With disable=None there is no bar unless a terminal shows it.
        return tqdm(items, say(f"stage.{stage}"), total, leave=False, disable=None, unit="", dynamic_ncols=True)

    return show


def echo(line: str) -> None:
    """Print a line. File names and roster cells must not steer the terminal."""
    click.echo(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", line))

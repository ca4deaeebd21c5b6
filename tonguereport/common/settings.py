"""The clinic's settings file: TOML whose keys are the options of a run."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from tonguereport.common.errors import InputError
from tonguereport.common.options import Options, choices
from tonguereport.common.text import read_text

FILE_NAME = "tonguereport.toml"
_PATHS = ("out", "roster", "archive", "inbox", "logo", "templates", "model")


def options_from(settings: Path | None, defaults: Mapping[str, Any] | None = None, **given: Any) -> Options:
    """Options that were given, over those in the settings file (or the one in the current folder), over `defaults`."""
    path = settings or Path(FILE_NAME)
    stored = read_settings(path) if settings or path.is_file() else {}
    given = {name: value for name, value in given.items() if value is not None}
    if given.keys() & {"patient_from", "patient_pattern"}:
        stored |= {"patient_from": None, "patient_pattern": None}
    if given.get("format") in ("html", "none"):
        stored.pop("combined", None)
    return Options(**{**(defaults or {}), **stored, **given})


def read_settings(path: Path) -> dict[str, Any]:
    """The file's options. Relative paths in it start from its own folder."""
    try:
        stored = tomllib.loads(read_text(path, path.read_bytes()))
    except OSError as error:
        raise InputError(f"The settings file {path} cannot be read: {error.strerror}.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Put text and paths in plain 'single quotes'.") from error
    return {name: _checked(path, name, value) for name, value in stored.items() if value != ""}


def _checked(path: Path, name: str, value: object) -> object:
    # A stored date would file every later day's photos under that day.
    known = [field.name for field in fields(Options) if field.name != "date"]
    if name not in known:
        close = difflib.get_close_matches(name, known, 1)
        hint = f"Did you mean {close[0]}?" if close else f"The keys are {', '.join(known)}."
        raise InputError(f"{path} has the unknown key {name}. {hint}")
    if isinstance(value, bool) != (name == "combined") or not isinstance(value, str | bool):
        raise InputError(f"In {path}, {name} must be {'true or false' if name == 'combined' else 'text in quotes'}.")
    if name in ("format", "lang", "paper", "patient_from"):
        spellings = {choice.casefold(): choice for choice in choices(name)}
        if str(value).casefold() not in spellings:
            raise InputError(f"In {path}, {name} must be one of {', '.join(choices(name))}, not {value!r}.")
        return spellings[str(value).casefold()]
    if name in _PATHS and (name, value) not in (("model", "default"), ("model", "paper")):
        if any(character < " " for character in str(value)):
            raise InputError(f"In {path}, {name} has a backslash between double quotes. Use 'single quotes'.")
        return path.parent / os.path.expanduser(str(value))
    return value

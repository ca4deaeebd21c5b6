"""The clinic's settings file: TOML whose keys are the options of a run."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

from tonguereport.common.errors import InputError
from tonguereport.common.options import Options, choices
from tonguereport.common.text import read_text
from tonguereport.records import Note

FILE_NAME = "tonguereport.toml"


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


def language_in(settings: Path | None) -> str:
    """The language in which to say what is wrong, even if that is something else in this file."""
    with suppress(OSError):
        # The line is ASCII in every encoding but UTF-16, whose zeros are dropped.
        content = (settings or Path(FILE_NAME)).read_bytes().replace(b"\0", b"")
        if re.search(rb"""(?im)^[^\w#]*lang\s*=\s*['"]zh""", content):
            return "zh"
    return "en"


def read_settings(path: Path) -> dict[str, Any]:
    """The file's options. Relative paths in it start from its own folder."""
    try:
        stored = tomllib.loads(read_text(path, path.read_bytes()))
    except OSError as error:
        raise _fault("settings_unreadable", path, cause=str(error.strerror)) from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise _fault("settings_syntax", path, cause=str(error)) from error
    if "inbox" in stored:
        raise InputError(Note("error.inbox"))
    # A stored date would file every later day's photos under that day.
    known = {name: kind for name, kind in get_type_hints(Options).items() if name != "date"}
    for name in (name for name in stored if name not in known):
        if close := difflib.get_close_matches(name, known, 1):
            raise _fault("settings_misspelt", path, name=name, close=close[0])
        raise _fault("settings_unknown", path, name=name, keys=", ".join(known))
    return {name: _checked(path, name, value, known[name]) for name, value in stored.items() if value != ""}


def _checked(path: Path, name: str, value: Any, annotation: Any) -> object:
    kinds = get_args(annotation) or (annotation,)
    is_table = get_origin(annotation) is Mapping or hasattr(kinds[0], "from_settings")
    expected = dict if is_table else annotation if annotation in (bool, int) else str
    if type(value) is not expected:
        raise _fault(f"settings_not_{expected.__name__}", path, name=name)
    if is_table:
        return kinds[0].from_settings(value, path) if hasattr(kinds[0], "from_settings") else value
    if name in ("format", "lang", "paper", "patient_from"):
        spellings = {choice.casefold(): choice for choice in choices(name)}
        if str(value).casefold() not in spellings:
            raise _fault("settings_choice", path, name=name, choices=", ".join(choices(name)), value=repr(value))
        return spellings[str(value).casefold()]
    if Path in kinds and (name, value) not in (("model", "default"), ("model", "paper")):
        if any(character < " " for character in str(value)):
            raise _fault("settings_backslash", path, name=name)
        return path.parent / os.path.expanduser(str(value))
    return value


def _fault(key: str, path: Path, **values: str) -> InputError:
    return InputError(Note(f"error.{key}", {"file": str(path), **values}))

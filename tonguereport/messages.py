"""The message catalogues in `locales/`: everything that physicians and assistants read, in their language."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from tonguereport.records import Note


@cache
def catalogue(language: str) -> dict[str, Any]:
    return tomllib.loads(files("tonguereport").joinpath("locales", f"{language}.toml").read_text(encoding="utf-8"))


class Translator:
    """Call it with a key such as "retake.blurred" and that message's values, or with a Note."""

    def __init__(self, language: str) -> None:
        self.language = language

    def __call__(self, key: str | Note, /, **values: object) -> str:
        if isinstance(key, Note):
            return self(key.key, **key.values)
        section, name = key.split(".")
        text = catalogue(self.language)[section][name]
        if isinstance(text, list):
            text = text[values["count"] != 1]  # Singular, then plural.
        return str(text.format(**values))


english = Translator("en")

"""The message catalogues in `locales/`: everything that physicians and assistants read, in their language.

A list holds the singular and the plural, chosen by {count}. Archives store the keys of [unreadable], [retake],
[conflict], [roster], [visit] and [failure]: never remove or rename one.
"""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from tonguereport.records import Note


@cache
def catalogue(language: str) -> dict[str, Any]:
    """Each area of the product has a file, and several may add to one section."""
    sections: dict[str, Any] = {}
    for area in files("tonguereport").joinpath("locales", language).iterdir():
        if area.name.startswith(".") or not area.name.endswith(".toml"):
            continue  # The Finder and Explorer leave files of their own.
        for name, messages in tomllib.loads(area.read_text(encoding="utf-8")).items():
            sections.setdefault(name, {}).update(messages)
    return sections


class Translator:
    """Call it with a key such as "retake.blurred" and that message's values, or with a Note."""

    def __init__(self, language: str) -> None:
        self.language = language

    def __call__(self, key: str | Note, /, **values: object) -> str:
        if isinstance(key, Note):
            return self(key.key, **key.values)
        section, name = key.split(".")
        if section == "verbatim":
            return str(values["text"])
        text = catalogue(self.language)[section][name]
        if isinstance(text, list):
            text = text[values["count"] != 1]  # Singular, then plural.
        return str(text.format(**values))


def verbatim(name: str, text: str) -> Note:
    """A message that has been put into words already."""
    return Note(f"verbatim.{name}", {"text": text})


english = Translator("en")

"""The Jinja environment that every page is rendered in."""

import base64
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jinja2
from markupsafe import Markup

from tonguereport import __version__
from tonguereport.common.errors import InputError
from tonguereport.common.messages import Translator
from tonguereport.common.verdict import change_between, verdict_of
from tonguereport.records import Note
from tonguereport.report.look import Look
from tonguereport.report.wording import css_string, moment, percent, without_controls


class TemplateError(InputError):
    """Its cause is a Note with the template's `file`, the `line` and the `cause`."""

    cause: Note


class Templates:
    def __init__(self, look: Look) -> None:
        self._texts = dict(look.templates)
        # On the same line, so that a fault's number stays right. A clinic's own report.css needs the layout too.
        self._texts["report.css"] = '{% include "layout.css" %}' + self._texts["report.css"]
        self._jinja = jinja2.Environment(
            # With its name for a file's, each template can be told apart in a traceback.
            loader=jinja2.FunctionLoader(lambda name: (self._texts[name], name, None) if name in self._texts else None),
            autoescape=True,
            finalize=_printable,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._jinja.filters |= {"percent": percent, "data_url": data_url, "verdict": verdict_of, "moment": moment}
        self._jinja.filters["css_string"] = lambda text: Markup(css_string(text))
        self._jinja.globals |= {"t": Translator(look.lang), "look": look, "software": __version__}
        self._jinja.globals["change_between"] = change_between

    def render(self, name: str, /, **variables: Any) -> str:
        with self._naming_faults(name):
            return self._jinja.get_template(name).render(variables)

    def compile(self, name: str) -> None:
        with self._naming_faults(name):
            self._jinja.get_template(name)

    @contextmanager
    def _naming_faults(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # A clinic's own template can fail in any way that Python can.
            places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
            file, line = next((place for place in reversed(places) if place[0] in self._texts), (name, 1))
            plain = isinstance(error, jinja2.TemplateSyntaxError | jinja2.UndefinedError)
            cause = str(error.message) if plain else f"{type(error).__name__}: {error}"  # type: ignore[attr-defined]
            raise TemplateError(Note("error.template", {"file": file, "line": line, "cause": cause})) from error


class _DataUrl(Markup):
    """Too long to be searched for control characters, which it cannot have."""


def _printable(value: object) -> object:
    if not isinstance(value, str) or isinstance(value, _DataUrl) or value.isprintable():
        return value
    return Markup(without_controls(value)) if isinstance(value, Markup) else without_controls(value)


def data_url(jpeg: bytes) -> str:
    return _DataUrl(f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}")

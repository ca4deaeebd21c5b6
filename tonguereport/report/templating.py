"""The Jinja environment that every page is rendered in."""

import base64
from typing import Any

import jinja2

from tonguereport import __version__
from tonguereport.common.errors import InputError
from tonguereport.common.messages import Translator
from tonguereport.common.verdict import change_between, verdict_of
from tonguereport.report.look import Look


class Templates:
    def __init__(self, look: Look) -> None:
        self._jinja = jinja2.Environment(
            loader=jinja2.DictLoader(look.templates),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._jinja.filters |= {"percent": percent, "data_url": data_url, "verdict": verdict_of}
        self._jinja.globals |= {"t": Translator(look.lang), "look": look, "software": __version__}
        self._jinja.globals["change_between"] = change_between

    def render(self, name: str, **variables: Any) -> str:
        try:
            return self._jinja.get_template(name).render(variables)
        except jinja2.TemplateSyntaxError as error:
            raise InputError(f"The template {error.name}, line {error.lineno}: {error.message}") from error
        except Exception as error:  # A clinic's own template can fail in any way that Python can.
            raise InputError(f"The template {name}, or one that it includes, has a fault: {error!r}") from error


def percent(share: float) -> str:
    """A model is never certain, so rounding must not make it look so."""
    return "<1%" if share < 0.01 else ">99%" if share > 0.99 else f"{share:.0%}"


def data_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"

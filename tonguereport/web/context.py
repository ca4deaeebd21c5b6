"""What every route works with: the station, who is asking, and their language."""

import datetime
from dataclasses import dataclass
from typing import Any, cast

from cryptography import x509
from flask import abort, current_app, flash, g, redirect, render_template, request, session, url_for
from werkzeug import Response
from werkzeug.local import LocalProxy

from tonguereport.clinic.accounts import Account
from tonguereport.clinic.clinic import Clinic
from tonguereport.clinic.watching import Watch
from tonguereport.common.messages import Translator
from tonguereport.records import Note
from tonguereport.web.address import Address


@dataclass(frozen=True)
class Station:
    """`authority` is what devices need to trust, where the station makes its own certificate."""

    watch: Watch
    address: Address
    authority: x509.Certificate | None = None


def station() -> Station:
    return cast(Station, current_app.extensions["station"])


clinic = cast(Clinic, LocalProxy(lambda: station().watch.clinic))
me = cast(Account, LocalProxy(lambda: g.get("account")))


def language() -> str:
    """The user's choice, or else Chinese if either the clinic or the browser is set to it."""
    if chosen := g.get("language") or (me and me.language) or session.get("language"):
        return str(chosen)
    return "zh" if (request.accept_languages.best or "").startswith("zh") else clinic.options.lang


def t(key: str | Note, /, **values: object) -> str:
    if "say" not in g:
        g.say = Translator(language())
    return str(g.say(key, **values))


def explain(cause: Note | str) -> str:
    return t(cause) if isinstance(cause, Note) else cause


def page(template: str, /, **variables: Any) -> str:
    return render_template(f"station/{template}.html", **variables)


def go(endpoint: str, message: str | None = None, /, **values: Any) -> Response:
    """End a form's work on another page, so that reloading does not repeat it."""
    if message:
        flash(message, "done")
    return redirect(url_for(endpoint, **values), 303)


def date_in(name: str) -> datetime.date | None:
    try:
        return datetime.date.fromisoformat(text) if (text := request.values.get(name)) else None
    except ValueError:
        abort(400)

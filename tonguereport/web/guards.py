"""What each request passes before its route, in order: host name, size, sign-in, role, and the form's CSRF token."""

import datetime
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from flask import Flask, abort, current_app, g, request, session
from flask_limiter import Limiter
from flask_login import LoginManager, UserMixin, current_user
from flask_wtf import CSRFProtect
from werkzeug import Response

from tonguereport.clinic import accounts
from tonguereport.clinic.accounts import ROLES, Account
from tonguereport.web.context import clinic, go, station

STAFF, ANYONE = ROLES, "anyone"
MOST_UPLOAD_BYTES, MOST_UPLOADS = 100_000_000, 50
IDLE = datetime.timedelta(hours=1)
_MOST_FORM_BYTES = 200_000
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Session(UserMixin):
    """Flask-Login's user. Its id is a token that the archive can take back, which a login could not be."""

    def __init__(self, token: str, account: Account) -> None:
        self.id, self.account = token, account


def allow[View: Callable[..., Any]](*roles: str, uploads: bool = False) -> Callable[[View], View]:
    """Say who may use a route. One that does not say is closed to all."""

    def mark(view: View) -> View:
        view.__dict__.update(roles=roles, uploads=uploads)
        return view

    return mark


def guard(app: Flask, tls: bool) -> None:
    app.config.update(
        SESSION_COOKIE_NAME="tonguereport",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=tls,
        PERMANENT_SESSION_LIFETIME=IDLE,  # Flask refuses any cookie that it signed longer ago than this.
        WTF_CSRF_TIME_LIMIT=None,
        MAX_CONTENT_LENGTH=_MOST_FORM_BYTES,
        MAX_FORM_PARTS=MOST_UPLOADS + 5,
    )
    logins = LoginManager(app)
    logins.session_protection = None
    logins.user_loader(_session_of)
    app.before_request(_check_host)
    app.before_request(_admit)
    # A phone's token is its whole authority: there is no cookie for another site to ride on.
    CSRFProtect(app).exempt(app.blueprints["phone"])
    _limit_attempts(app)
    app.after_request(_add_headers)


def _session_of(token: str) -> Session | None:
    account = accounts.signed_in(clinic, token)
    return Session(token, account) if account else None


def _check_host() -> None:
    """A foreign name means that another site's page has been pointed at this address."""
    if urlsplit(f"//{request.host}").hostname not in station().address.names:
        abort(Response("This station does not go by that name. Add it to `names` in the settings.\n", 400))


def _admit() -> Response | None:
    if request.endpoint == "static":
        return None
    view = current_app.view_functions.get(request.endpoint or "")
    roles = getattr(view, "roles", ()) if view else STAFF
    if getattr(view, "uploads", False):
        request.max_content_length = MOST_UPLOAD_BYTES
    if ANYONE in roles:
        return None
    background = "X-Background" in request.headers
    if not current_user.is_authenticated:
        if background:
            abort(401)
        return go("access.sign_in", next=request.full_path.rstrip("?") if request.method == "GET" else None)
    g.account = current_user.account
    if g.account.role not in roles:
        abort(403)
    # A changed cookie is signed anew. A page that merely keeps itself current must not keep its session alive.
    unattended = (background and request.method == "GET") or request.blueprint == "files"
    if not unattended and session.get("active") != (minute := time.time() // 60):
        session["active"] = minute
    return None


def _limit_attempts(app: Flask) -> None:
    limiter = app.extensions["attempts"] = Limiter(lambda: str(request.remote_addr), app=app, storage_uri="memory://")

    def failures(rate: str, **keywords: Any) -> Any:
        return limiter.limit(rate, methods=["POST"], deduct_when=lambda answer: answer.status_code != 303, **keywords)

    for endpoint, limit in (
        ("access.sign_in", failures("5 per 5 minutes", key_func=_login_tried)),
        ("access.sign_in", failures("20 per 5 minutes")),
        ("access.password", failures("5 per 5 minutes", key_func=lambda: g.account.login)),
        ("phone.camera", limiter.limit("20 per 5 minutes", methods=["POST"], key_func=lambda: request.path)),
    ):
        view: Any = app.view_functions[endpoint]
        app.view_functions[endpoint] = limit(view)


def _login_tried() -> str:
    return f"login {accounts.plain_login(request.form.get('login', ''))[: accounts.LONGEST_NAME]}"


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    if request.endpoint != "static":
        response.headers["Cache-Control"] = "no-store"
    return response

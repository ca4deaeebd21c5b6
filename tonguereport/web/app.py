"""The app factory, and the one place where errors become pages."""

import hashlib
import mimetypes

import jinja2
import msgspec
from flask import Flask, g
from flask_wtf.csrf import CSRFError, generate_csrf
from werkzeug.exceptions import HTTPException

from tonguereport.clinic import accounts, blind, drafts
from tonguereport.common.errors import HiddenError, InputError, NotFoundError, StaleError, TongueReportError
from tonguereport.common.resources import TEMPLATES
from tonguereport.common.verdict import verdict_of
from tonguereport.report.wording import moment, percent
from tonguereport.web import access, admin, files, filing, guards, patients, phone, review, study, worklist
from tonguereport.web.context import Station, clinic, explain, language, me, page, t

_STATIC = TEMPLATES / "station" / "static"
_STATUSES = ((HiddenError, 403), (NotFoundError, 404), (StaleError, 409), (InputError, 400), (TongueReportError, 503))


def create_app(station: Station) -> Flask:
    # Windows takes these from its registry, where other programs often leave text/plain. Browsers refuse that.
    for kind, suffix in (("text/javascript", ".js"), ("text/css", ".css"), ("image/svg+xml", ".svg")):
        mimetypes.add_type(kind, suffix)
    # The address changes with the files, so browsers may keep them for good.
    edition = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(_STATIC.glob("*.*")))).hexdigest()[:10]
    app = Flask(__name__, f"/static/{edition}", _STATIC, template_folder=TEMPLATES)
    app.config.update(SECRET_KEY=accounts.cookie_secret(station.watch.clinic), SEND_FILE_MAX_AGE_DEFAULT=365 * 86400)
    app.extensions["station"] = station

    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True, "undefined": jinja2.StrictUndefined}
    app.jinja_env.filters.update(
        moment=moment, percent=percent, builtins=msgspec.to_builtins, verdict=verdict_of, proposal=drafts.proposal
    )
    app.jinja_env.tests.update(awaiting_signature=drafts.awaits_signature)
    app.jinja_env.globals.update(
        t=t, explain=explain, language=language, me=me, station=station, csrf_token=generate_csrf
    )
    app.jinja_env.globals.update(trouble=worklist.trouble, unread=lambda: len(blind.to_read(clinic, me.name)))

    for screen in (access, worklist, review, patients, filing, phone, files, study, admin):
        app.register_blueprint(screen.routes)
    guards.guard(app, station.address.tls)
    app.before_request(_note_revision)
    app.register_error_handler(TongueReportError, _refusal)
    app.register_error_handler(HTTPException, _http_error)
    return app


def _note_revision() -> None:
    """Before the page reads anything, so that a change made meanwhile is not taken as shown."""
    if me:
        g.revision = worklist.revision()


def _refusal(error: TongueReportError) -> tuple[str, int]:
    status = next(status for kind, status in _STATUSES if isinstance(error, kind))
    return page("refusal", message=explain(error.cause), blind=isinstance(error, HiddenError)), status


def _http_error(error: HTTPException) -> tuple[str, int]:
    status = error.code or 500
    name = {401: "signed_out", 403: "role", 404: "missing", 413: "too_large", 429: "too_often", 500: "fault"}
    key = "expired" if isinstance(error, CSRFError) else name.get(status, "unclear")
    limits = {"megabytes": guards.MOST_UPLOAD_BYTES // 10**6, "files": guards.MOST_UPLOADS}
    return page("refusal", message=t(f"refusal.{key}", **limits), blind=False), status

"""Signing in and out, the first administrator, and one's own account."""

import re

from flask import Blueprint, abort, redirect, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_login import current_user, login_user
from werkzeug import Response

from tonguereport.clinic import accounts
from tonguereport.common.errors import InputError
from tonguereport.common.options import choices
from tonguereport.records import Note
from tonguereport.web.context import clinic, explain, go, me, page, t
from tonguereport.web.guards import ANYONE, STAFF, Session, allow

routes = Blueprint("access", __name__)


@routes.route("/sign-in", methods=["GET", "POST"])
@allow(ANYONE)
def sign_in() -> ResponseReturnValue:
    if request.method == "POST" and _start_session(request.form["login"], request.form["password"]):
        return _back()
    refused = request.method == "POST"
    return page("sign_in", refused=refused, needs_setup=accounts.needs_setup(clinic)), 401 if refused else 200


@routes.post("/sign-out")
@allow(*STAFF)
def sign_out() -> ResponseReturnValue:
    accounts.sign_out(clinic, current_user.id)
    session.clear()
    return go("access.sign_in")


@routes.route("/setup/<token>", methods=["GET", "POST"])
@allow(ANYONE)
def setup(token: str) -> ResponseReturnValue:
    accounts.require_setup(clinic, token)
    if request.method != "POST":
        return page("setup", problem=None)
    try:
        account = accounts.set_up(clinic, token, request.form["login"], request.form["name"], new_password())
    except InputError as error:
        return page("setup", problem=explain(error.cause)), 400
    _start_session(account.login, new_password())
    return go("admin.overview", t("access.set_up"))


@routes.post("/language")
@allow(ANYONE)
def choose_language() -> ResponseReturnValue:
    if (language := request.form["language"]) not in choices("lang"):
        abort(400)
    session["language"] = language
    if current_user.is_authenticated:
        accounts.set_language(clinic, current_user.account.login, language)
    return _back()


@routes.get("/account")
@allow(*STAFF)
def account() -> ResponseReturnValue:
    return page("account", problem=None)


@routes.post("/account/password")
@allow(*STAFF)
def password() -> ResponseReturnValue:
    try:
        accounts.change_password(clinic, me, request.form["old"], new_password())
    except InputError as error:
        return page("account", problem=explain(error.cause)), 400
    _start_session(me.login, new_password())
    return go("access.account", t("access.password_changed"))


@routes.post("/account/phrases")
@allow("physician")
def phrases() -> ResponseReturnValue:
    try:
        accounts.set_phrases(clinic, me.login, request.form["phrases"])
    except InputError as error:
        return page("account", problem=explain(error.cause)), 400
    return _back()


def new_password() -> str:
    if request.form["password"] != request.form["again"]:
        raise InputError(Note("error.passwords_differ"))
    return request.form["password"]


def _start_session(login: str, password: str) -> bool:
    if not (token := accounts.sign_in(clinic, login, password)):
        return False
    if current_user.is_authenticated:
        accounts.sign_out(clinic, current_user.id)
    # Nothing of the last user stays, and forms that were theirs no longer pass.
    for name in set(session) - {"language"}:
        del session[name]
    return bool(login_user(Session(token, accounts.find(clinic, login))))


def _back() -> Response:
    """To the page that sent the user here, if it is one of the station's."""
    target = request.values.get("next", "")
    return redirect(target if re.fullmatch(r"/(?!/)[^\\\s\x00-\x1f]*", target) else url_for("worklist.day"), 303)

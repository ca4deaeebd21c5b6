"""The administrator's pages: accounts, backups and the log."""

from flask import Blueprint, abort, request
from flask.typing import ResponseReturnValue

from tonguereport.clinic import accounts, pacs, upkeep
from tonguereport.common.errors import InputError
from tonguereport.web.access import new_password
from tonguereport.web.context import clinic, explain, go, me, page, station, t
from tonguereport.web.guards import allow

routes = Blueprint("admin", __name__)

_EVENTS_PER_PAGE = 100


@routes.get("/admin")
@allow("administrator")
def overview(problem: str | None = None) -> str:
    everyone, last_backup = accounts.everyone(clinic), upkeep.last_backup(clinic)
    variables = {"accounts": everyone, "roles": accounts.ROLES, "last_backup": last_backup}
    return page("admin", **variables, still_held=pacs.still_held(clinic), problem=problem)


@routes.post("/admin/accounts")
@allow("administrator")
def add_account() -> ResponseReturnValue:
    form = request.form
    try:
        account = accounts.add(clinic, me.name, form["login"], form["name"], form["role"], new_password())
    except InputError as error:
        return overview(explain(error.cause)), 400
    return go("admin.overview", t("admin.added", name=account.name))


@routes.route("/admin/account", methods=["GET", "POST"])
@allow("administrator")
def account() -> ResponseReturnValue:
    account, form, problem = accounts.find(clinic, request.args["login"]), request.form, None
    if request.method == "POST":
        try:
            if "password" in form:
                accounts.reset_password(clinic, me.name, account.login, new_password())
                return go("admin.overview", t("admin.password_set", name=account.name))
            account = accounts.change(clinic, me.name, account.login, form["name"], form["role"], "enabled" in form)
            return go("admin.overview", t("admin.changed" if account.enabled else "admin.shut", name=account.name))
        except InputError as error:
            problem = explain(error.cause)
    return page("admin_account", account=account, roles=accounts.ROLES, problem=problem), 400 if problem else 200


@routes.post("/admin/backup")
@allow("administrator")
def back_up() -> ResponseReturnValue:
    station().watch.start_backup(me.name)
    return go("admin.overview")


@routes.get("/admin/log")
@allow("administrator")
def log() -> ResponseReturnValue:
    patient, before = request.args.get("patient", "").strip(), request.args.get("before", type=int)
    if before and before.bit_length() > 62:
        abort(400)
    events = upkeep.audit_log(clinic, patient or None, before, _EVENTS_PER_PAGE + 1)
    return page("log", events=events[:_EVENTS_PER_PAGE], more=len(events) > _EVENTS_PER_PAGE, patient=patient)

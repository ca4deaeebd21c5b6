"""The day's worklist, the search over all days, and the pulse by which open pages stay current."""

import datetime
from collections.abc import Callable

from flask import Blueprint, g, request, session
from flask.typing import ResponseReturnValue

from tonguereport.clinic import browsing, drafts, pacs
from tonguereport.clinic.browsing import VisitRow
from tonguereport.web.context import clinic, date_in, explain, go, me, page, station, t
from tonguereport.web.guards import STAFF, allow
from tonguereport.web.rows import items

routes = Blueprint("worklist", __name__)

_MOST_FOUND = 50
_TABS: dict[str, Callable[[VisitRow], bool]] = {
    "all": lambda row: True,
    "attention": lambda row: row.hidden or bool(set(row.needs) - {"unsigned", "photo"}),
    "preliminary": drafts.awaits_signature,
    "no_photo": lambda row: row.state == "no_photo",
    "final": lambda row: row.state == "final",
    "amended": lambda row: row.state == "amended",
}


@routes.get("/")
@allow(*STAFF)
def day() -> ResponseReturnValue:
    today = datetime.date.today()
    date = date_in("date") or today
    rows = browsing.worklist(clinic, date, me.name)
    earlier, later = browsing.days(clinic, date)
    if not rows and not date_in("date") and (nearest := earlier or later):
        date, rows = nearest, browsing.worklist(clinic, nearest, me.name)
        earlier, later = browsing.days(clinic, date)

    if "physician" in request.args and "X-Background" not in request.headers:
        session["physician"] = request.args["physician"]
    physician = request.args.get("physician", session.get("physician", ""))
    named = {row.patient.physician for row in rows if row.patient} | {physician}
    theirs = [row for row in rows if drafts.concerns(row, physician)]
    state = request.args["state"] if request.args.get("state") in _TABS else "all"
    return page(
        "worklist",
        items=items([row for row in theirs if _TABS[state](row)], among=rows),
        date=date,
        today=today,
        earlier=earlier,
        later=later,
        state=state,
        counts={name: sum(map(test, theirs)) for name, test in _TABS.items()},
        physician=physician,
        physicians=sorted(filter(None, named)),
        open_days=[(other, count) for other, count in browsing.open_days(clinic) if other != date],
        waiting=list(filter(drafts.awaits_signature, theirs)),
    )


@routes.get("/search")
@allow(*STAFF)
def search() -> ResponseReturnValue:
    text = request.args.get("q", "").strip()
    rows = browsing.search(clinic, text, me.name, _MOST_FOUND + 1) if text else []
    return page("search", items=items(rows[:_MOST_FOUND], dated=True), text=text, more=len(rows) > _MOST_FOUND)


@routes.get("/pulse")
@allow(*STAFF)
def pulse() -> ResponseReturnValue:
    return {"revision": g.revision, "trouble": trouble()}


@routes.post("/visits/<key>/pacs")
@allow(*STAFF)
def send(key: str) -> ResponseReturnValue:
    row = browsing.row(clinic, key, me.name)
    pacs.request(clinic, request.form["report"], me.name)
    station().watch.sending.wake()
    return go("worklist.day", date=row.date)


def revision() -> str:
    return station().watch.revision


def trouble() -> str:
    cause = station().watch.trouble
    return t("station.not_watching", cause=explain(cause)) if cause else ""

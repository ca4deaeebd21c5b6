"""One visit: looking at it, drafting, signing and amending."""

import datetime
from typing import Any

import msgspec
from flask import Blueprint, abort, flash, request, session
from flask.typing import ResponseReturnValue
from werkzeug import Response

from tonguereport.clinic import browsing, drafts, signing
from tonguereport.clinic.drafts import ContradictionError, Draft
from tonguereport.common.errors import InputError, NotFoundError, StaleError
from tonguereport.common.messages import catalogue
from tonguereport.records import Box, Patient
from tonguereport.web.context import clinic, explain, go, me, page, station, t
from tonguereport.web.guards import STAFF, allow

routes = Blueprint("review", __name__)

#: What a physician can choose for a photo, as a finding and a grade. Keys 1 to 4 follow this order.
CONCLUSIONS = {
    "none": ("not_tooth_marked", "none"),
    "light": ("tooth_marked", "light"),
    "severe": ("tooth_marked", "severe"),
    "unassessable": ("unassessable", None),
    "ungraded": ("tooth_marked", None),  # Offered only to agree with a model, or a review, that gives no grade.
}
_OBSERVATIONS = {"colour": False, "shape": True, "coating_colour": False, "coating": True}  # Whether several may stand.


@routes.get("/visits/<key>")
@allow(*STAFF)
def visit(key: str) -> ResponseReturnValue:
    kept = drafts.find(clinic, me, key)
    try:
        row = browsing.visit(clinic, key, me.name)
    except NotFoundError:
        if not kept:
            raise
        return page("gone", key=key, draft=kept), 404
    if not (row.visit and row.visit.readable):
        return page("gone", key=key, draft=kept) if kept else go("filing.add_photo", key=key)
    wanted = row.state == "preliminary" or "amendment" in row.needs or kept or "amend" in request.args
    editing = bool(me.role == "physician" and row.patient and wanted)
    return page(
        "visit",
        row=row,
        editing=editing,
        kept=kept,
        about_another=kept and drafts.is_about_another(kept, row),
        standing=drafts.standing(row),
        draft=drafts.resumed(row, kept if editing else None),
        queries=drafts.contradictions(kept) if kept and "query" in request.args else [],
        conclusions=CONCLUSIONS,
        terms={group: (list(catalogue("en")[group]), several) for group, several in _OBSERVATIONS.items()},
    )


@routes.get("/visits/<key>/changed")
@allow(*STAFF)
def changed(key: str) -> ResponseReturnValue:
    """The notice that an open visit shows as soon as it is no longer what is on the screen."""
    try:
        same = browsing.row(clinic, key, me.name).token == request.args["token"]
    except NotFoundError:
        same = False
    return page("changed", key=key, token=request.args["token"], same=same)


@routes.post("/visits/<key>/draft")
@allow("physician")
def save_draft(key: str) -> ResponseReturnValue:
    draft = _draft()
    saved = drafts.save(clinic, me, key, draft)
    return {"revision": saved.revision, "stale": bool(saved.displaced) and saved.revision != draft.revision + 1}


@routes.post("/visits/<key>/discard")
@allow("physician")
def discard(key: str) -> ResponseReturnValue:
    drafts.discard(clinic, me, key)
    return go("worklist.day") if "leave" in request.form else go("review.visit", key=key)


@routes.post("/visits/<key>/sign")
@allow("physician")
def sign(key: str) -> ResponseReturnValue:
    following = _following(key)
    try:
        row = drafts.sign(clinic, me, key, _draft(), insist="insist" in request.form)
    except ContradictionError:
        return go("review.visit", key=key, query=1)
    except InputError as error:
        flash(t("reading.not_signed", cause="" if isinstance(error, StaleError) else explain(error.cause)), "problem")
        return go("review.visit", key=key)
    station().watch.sending.wake()
    assert row.patient
    for note in (note for note in row.notices if note.is_fault):
        flash(t(note), "problem")
    flash((t("reading.signed", patient=row.patient.name or row.patient.id), key), "signed")  # type: ignore[arg-type]
    return _move_on(following, row.date)


@routes.post("/visits/<key>/retake")
@allow("physician")
def ask_retake(key: str) -> ResponseReturnValue:
    following = _following(key)
    signing.ask_retake(clinic, key, me.name, request.form["note"].strip())
    flash(t("reading.retake_asked"), "done")
    return _move_on(following, browsing.row(clinic, key, me.name).date)


@routes.get("/visits/<key>/next")
@allow(*STAFF)
def skip(key: str) -> ResponseReturnValue:
    return _move_on(_following(key), browsing.row(clinic, key, me.name).date)


def _following(key: str) -> str | None:
    try:
        return drafts.next_to_sign(clinic, me.name, key, session.get("physician"))
    except NotFoundError:
        return None


def _move_on(key: str | None, date: datetime.date) -> Response:
    return go("review.visit", key=key) if key else go("worklist.day", date=date)


def _draft() -> Draft:
    form = request.form

    def decision(photo: str) -> dict[str, Any]:
        finding, grade = CONCLUSIONS[form[f"conclusion-{photo}"]]
        marks = msgspec.json.decode(form[f"marks-{photo}"], type=list[Box])
        return {"finding": finding, "grade": grade, "marks": marks, "note": form.get(f"note-{photo}", "")}

    try:
        fields = {
            "token": form["token"],
            "patient": msgspec.json.decode(form["patient"], type=Patient),
            "revision": int(form["revision"]),
            "decisions": {photo: decision(photo) for photo in form.getlist("photo") if f"conclusion-{photo}" in form},
            "observations": {
                group: form.getlist(group) if several else form.get(group) for group, several in _OBSERVATIONS.items()
            },
            "note": form.get("note", "").replace("\r\n", "\n").strip(),
            "reason": form.get("reason", "").strip(),
        }
        return msgspec.convert(fields, Draft)
    except KeyError, ValueError, msgspec.MsgspecError:
        abort(400)

"""The assistant's work: whose photo it is, walk-in patients, and adding photos."""

import datetime

import segno
from flask import Blueprint, abort, flash, request, url_for
from flask.typing import ResponseReturnValue
from markupsafe import Markup

from tonguereport.clinic import accounts, arrivals, browsing, filing, pacs
from tonguereport.clinic.browsing import VisitRow
from tonguereport.common.errors import InputError
from tonguereport.records import Patient
from tonguereport.web.context import clinic, date_in, explain, go, me, page, station, t
from tonguereport.web.guards import STAFF, allow
from tonguereport.web.rows import items

routes = Blueprint("filing", __name__)

_MOST_CANDIDATES = 200


@routes.get("/visits/<key>/filing")
@allow(*STAFF)
def choose_patient(key: str) -> ResponseReturnValue:
    row, text = browsing.row(clinic, key, me.name), request.args.get("q", "").strip()
    captures = {capture.photo.sha256: capture for capture in row.visit.readable} if row.visit else {}
    disputed = {note.values.get("file") for note in row.notices}
    first = min(captures.values(), key=lambda capture: capture.photo.file not in disputed, default=None)
    capture = captures.get(request.args.get("photo")) or first or abort(404)
    found = browsing.find_patients(clinic, text, row.date, _MOST_CANDIDATES)
    return page("filing", row=row, capture=capture, captures=list(captures.values()), text=text, found=found)


@routes.post("/visits/<key>/filing")
@allow(*STAFF)
def assign(key: str) -> ResponseReturnValue:
    photo, held = request.form["photo"], pacs.still_held(clinic)
    # The id alone would not do for keeping: the roster may now give it to someone else.
    if whom := _row(key).patient if "keep" in request.form else request.form.get("patient"):
        row = _row(filing.assign(clinic, photo, whom, me.name, date_in("date"), seen=key))
    else:
        row = _row(filing.unassign(clinic, photo, me.name, seen=key))
    for note in (note for note in pacs.still_held(clinic) if note not in held):
        flash(t(note), "problem")
    return go(
        "worklist.day", t("filing.filed", patient=_name(row)) if row.patient else t("filing.unfiled"), date=row.date
    )


@routes.route("/walk-in", methods=["GET", "POST"])
@allow(*STAFF)
def walk_in() -> ResponseReturnValue:
    date, problem, form = date_in("date") or datetime.date.today(), None, request.form
    if request.method == "POST":
        if form.get("sex", "") not in ("", "female", "male"):
            abort(400)
        details = {name: form.get(name, "").strip() or None for name in ("name", "sex", "physician")}
        try:
            key = filing.add_walk_in(clinic, Patient("", birth_date=date_in("born"), **details), date, me.name)
        except InputError as error:
            problem = explain(error.cause)
        else:
            row = _row(key)
            if row.patient and (photo := request.args.get("photo")):
                filing.assign(clinic, photo, row.patient.id, me.name, date, seen=request.args.get("seen"))
                return go("worklist.day", t("filing.filed", patient=_name(row)), date=date)
            return go("filing.add_photo", t("filing.walk_in_added", patient=_name(row)), key=key)
    named = {patient.physician for patient in browsing.find_patients(clinic, "", date, _MOST_CANDIDATES)}
    physicians = sorted(filter(None, named | {account.name for account in accounts.physicians(clinic)}))
    return page("walk_in", date=date, problem=problem, physicians=physicians), 400 if problem else 200


@routes.route("/visits/<key>/merge", methods=["GET", "POST"])
@allow(*STAFF)
def merge(key: str) -> ResponseReturnValue:
    row = _row(key)
    if not (row.walk_in and row.patient):
        abort(404)
    if request.method == "POST":
        filing.merge(clinic, row.patient.id, request.form["patient"], me.name)
        return go("worklist.day", t("filing.merged", patient=_name(row), id=request.form["patient"]), date=row.date)
    text = request.args.get("q", row.patient.name or "").strip()
    found = [other for other in browsing.find_patients(clinic, text, row.date) if other.id != row.patient.id]
    return page("merge", row=row, text=text, found=found)


@routes.get("/visits/<key>/add-photo")
@allow(*STAFF)
def add_photo(key: str) -> ResponseReturnValue:
    path = url_for("phone.camera", token=accounts.phone_token(clinic, me, key))
    code = segno.make_qr(station().address.url() + path).svg_inline(omitsize=True, svgclass="qr", light="#fff")
    until = datetime.datetime.now() + datetime.timedelta(seconds=accounts.PHONE_SECONDS)
    row = _row(key)
    return page("add_photo", row=row, items=items([row]), path=path, code=Markup(code), until=until)


@routes.get("/visits/<key>/row")
@allow(*STAFF)
def progress(key: str) -> ResponseReturnValue:
    return page("rows", items=items([_row(key)]))


@routes.route("/upload", methods=["GET", "POST"])
@allow(*STAFF, uploads=True)
def upload() -> ResponseReturnValue:
    if request.method != "POST":
        return page("upload", taken=0, refused=[])
    key, filed, refused = request.args.get("key"), [], []
    for file in filter(None, request.files.getlist("photos")):
        try:
            filed.append(arrivals.upload(clinic, key, file.read(), file.filename or "", me.name))
        except InputError as error:
            refused.append(f"{file.filename}: {explain(error.cause)}")
    if refused:
        return page("upload", taken=len(filed), refused=refused), 400
    date = filed[-1].filing.date if filed else None
    return go("worklist.day", t("filing.uploaded", count=len(filed)), date=date)


def _row(key: str) -> VisitRow:
    return browsing.row(clinic, key, me.name)


def _name(row: VisitRow) -> str:
    return " ".join(filter(None, (row.patient.name, row.patient.id))) if row.patient else ""

"""Blind reading: drawing a sample, reading it, and how well readers and the model agree."""

import secrets

from flask import Blueprint, abort, request, url_for
from flask.typing import ResponseReturnValue

from tonguereport.clinic import accounts, blind
from tonguereport.common.errors import InputError
from tonguereport.web.context import clinic, date_in, explain, go, me, page, t
from tonguereport.web.guards import allow
from tonguereport.web.review import CONCLUSIONS

routes = Blueprint("study", __name__)


@routes.route("/samples", methods=["GET", "POST"])
@allow("administrator")
def samples() -> ResponseReturnValue:
    physicians, problem = accounts.physicians(clinic), None
    if request.method == "POST":
        readers = [account.name for account in physicians if account.login in request.form.getlist("reader")]
        size, seed = (request.form.get(name, type=int) for name in ("size", "seed"))
        if size is None or seed is None:
            abort(400)
        try:
            sample = blind.draw_sample(clinic, me.name, readers, size, seed, date_in("first"), date_in("last"))
            return go("study.samples", t("blind.drawn", count=sample.size))
        except InputError as error:
            problem = explain(error.cause)
    variables = {"physicians": physicians, "samples": blind.samples(clinic), "seed": secrets.randbelow(10_000)}
    return page("samples", **variables, problem=problem), 400 if problem else 200


@routes.get("/blind")
@allow("physician")
def read() -> ResponseReturnValue:
    if not (photos := blind.to_read(clinic, me.name)):
        return page("blind_done")
    return page("blind", photo=photos[0], left=len(photos), conclusions=CONCLUSIONS)


@routes.post("/blind/<photo>")
@allow("physician")
def record(photo: str) -> ResponseReturnValue:
    finding, grade = CONCLUSIONS.get(request.form["conclusion"]) or abort(400)
    blind.record_reading(clinic, me.name, photo, finding, grade)
    return go("study.read")


@routes.get("/agreement")
@allow("physician", "administrator")
def agreement() -> ResponseReturnValue:
    study = blind.agreement(clinic, me.name, date_in("first"), date_in("last"))
    return page("agreement", study=study, link=lambda case: url_for("review.visit", key=case.key, photo=case.photo))

"""A patient's page: the timeline of visits, and any two side by side."""

from contextlib import suppress

from flask import Blueprint, abort, request
from flask.typing import ResponseReturnValue

from tonguereport.clinic import browsing
from tonguereport.common.errors import HiddenError
from tonguereport.web.context import clinic, me, page
from tonguereport.web.guards import STAFF, allow
from tonguereport.web.rows import items

routes = Blueprint("patients", __name__)


# An id is any text, slashes and dots included, so it cannot be part of a path.
@routes.get("/patient")
@allow(*STAFF)
def patient() -> ResponseReturnValue:
    rows = browsing.timeline(clinic, request.args["id"], me.name) or abort(404)
    pictured = {row.key: row for row in rows if row.visit and row.visit.readable}
    latest = list(pictured)[:2][::-1]
    asked = [request.args.get(side) for side in ("left", "right")]
    pair = [pictured[key if key in pictured else default] for key, default in zip(asked, latest, strict=False)]
    versions = {}
    for row in rows:
        with suppress(HiddenError):
            versions[row.key] = browsing.versions(clinic, row.key, me.name) if row.signature else []
    leads = [browsing.capture(clinic, str(row.verdict.lead.photo.sha256), me.name) for row in pair if row.verdict]
    boxes = [lead.assessment.tongue.box for lead in leads if lead.assessment.tongue]
    return page(
        "patient",
        items=items(rows, versions=versions),
        patient=rows[0].patient,
        pictured=list(pictured.values()),
        pair=list(zip(pair, leads, strict=True)),
        ratio=max((height / width for _, _, width, height in boxes), default=1),
    )

"""Pictures, PDFs and the station's certificate."""

import datetime
import io

from flask import Blueprint, Response, abort, request, send_file

from tonguereport.clinic import browsing
from tonguereport.records import Exhibit
from tonguereport.report import figures
from tonguereport.web import certificates
from tonguereport.web.context import clinic, date_in, me, station
from tonguereport.web.guards import STAFF, allow

routes = Blueprint("files", __name__)

_THUMBNAIL_SIDE = 128


@routes.get("/photos/<photo>/mouth.jpg")
@allow(*STAFF)
def mouth(photo: str) -> Response:
    return _jpeg(browsing.mouth(clinic, photo)[0])


@routes.get("/photos/<photo>/picture.jpg")
@allow(*STAFF)
def picture(photo: str) -> Response:
    return _jpeg(_exhibit(photo).picture)


@routes.get("/photos/<photo>/thumbnail.jpg")
@allow(*STAFF)
def thumbnail(photo: str) -> Response:
    return _jpeg(figures.thumbnail(_exhibit(photo), _THUMBNAIL_SIDE))


@routes.get("/photos/<photo>/heat.jpg")
@allow(*STAFF)
def heat(photo: str) -> Response:
    exhibit = _exhibit(photo)
    return _jpeg(figures.heat_picture(exhibit)) if exhibit.heat else abort(404)


@routes.get("/visits/<key>/report.pdf")
@allow(*STAFF)
def report(key: str) -> Response:
    return _pdf(browsing.report(clinic, key, "pdf", me.name, request.args.get("version")), "report")


@routes.get("/reports.pdf")
@allow(*STAFF)
def day() -> Response:
    date = date_in("date") or datetime.date.today()
    return _pdf(browsing.day_pdf(clinic, date, me.name, request.args.get("physician") or None), f"reports-{date}")


@routes.get("/tonguereport.crt")
@allow(*STAFF)
def certificate() -> Response:
    authority = station().authority or abort(404)
    return Response(certificates.as_file(authority), mimetype="application/x-x509-ca-cert")


def _exhibit(photo: str) -> Exhibit:
    return browsing.capture(clinic, photo, me.name).assessment.exhibit or abort(404)


def _jpeg(content: bytes) -> Response:
    return Response(content, mimetype="image/jpeg")


def _pdf(content: bytes, name: str) -> Response:
    return send_file(io.BytesIO(content), "application/pdf", download_name=f"{name}.pdf")

"""The page that a QR code opens on a phone. It takes photos for one visit, and shows nothing of any record."""

from flask import Blueprint, g, request
from flask.typing import ResponseReturnValue

from tonguereport.clinic import accounts, arrivals
from tonguereport.common.errors import InputError, TongueReportError
from tonguereport.records import Note
from tonguereport.web import files
from tonguereport.web.context import clinic, page
from tonguereport.web.guards import ANYONE, allow

routes = Blueprint("phone", __name__)


@routes.route("/phone/<token>", methods=["GET", "POST"])
@allow(ANYONE, uploads=True)
def camera(token: str) -> ResponseReturnValue:
    account, key = accounts.phone_grant(clinic, token)
    g.language = account.language
    if request.method != "POST":
        return page("phone", token=token, received=False, retake=None)
    file = request.files["photo"]
    try:
        capture = arrivals.upload(clinic, key, file.read(), file.filename or "photo.jpg", account.name)
    except TongueReportError as error:
        if isinstance(error.cause, Note) and error.cause.key.startswith("unreadable."):
            raise
        raise InputError(Note("phone.refused")) from error  # Other causes may name a patient or a path.
    return page("phone", token=token, received=True, retake=capture.assessment.reason)


@routes.get("/phone/<token>/tonguereport.crt")
@allow(ANYONE)
def certificate(token: str) -> ResponseReturnValue:
    accounts.phone_grant(clinic, token)
    return files.certificate()

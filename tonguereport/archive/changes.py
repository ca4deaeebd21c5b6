"""The changes that touch several tables. Each keeps all of them true, within the caller's transaction."""

from dataclasses import replace

from tonguereport.archive import photos, reports, reviews, visits
from tonguereport.archive.store import Store
from tonguereport.common.people import differ
from tonguereport.common.verdict import imported_signature
from tonguereport.records import Capture, Filing, Note, Review, Signature, Visit


def add_photo(store: Store, capture: Capture, original: bytes) -> None:
    """Store an analysis, and the photo itself if it is new."""
    assert capture.assessment.exhibit
    is_new = photos.capture(store, capture.photo.sha256) is None
    store.put(original)
    photos.add_analysis(store, capture, store.put(capture.assessment.exhibit.picture))
    photos.add_version(store, capture)
    if is_new:
        _answer_retake(store, capture.visit_key)


def moves(former: Filing, filing: Filing) -> bool:
    """Whether the new filing speaks of another person or day, so that reports under the former one are wrong."""
    old, new = former.patient, filing.patient
    return former.date != filing.date or (old.id != new.id or differ(old, new) if old and new else old is not new)


def refile(store: Store, capture: Capture, filing: Filing) -> list[reports.Issued]:
    """Add a version under another filing. Returns the signed reports that this withdraws."""
    photo, refiled = str(capture.photo.sha256), replace(capture, filing=filing)
    photos.add_version(store, refiled)
    visits.mark_outdated(store, refiled.visit_key)
    if not moves(capture.filing, filing):
        return []
    reviews.follow(store, photo, filing.patient)
    if photo in visits.signed_photos(store, visits.standing(store, capture.visit_key).signature):
        visits.put_in_force(store, capture.visit_key, None)
    store.execute("UPDATE photos SET signature = NULL WHERE photo = ?", photo)
    wrong = [report for report in reports.of_photo(store, photo) if report.state != "withdrawn"]
    for report in (*wrong, *_doubt_history(store, photo)):
        reports.withdraw(store, report.number)
    _answer_retake(store, refiled.visit_key)
    for owner in filter(None, {capture.patient_id, refiled.patient_id}):
        visits.mark_outdated(store, *visits.keys_of_patient(store, owner, min(capture.filing.date, filing.date)))
    return [report for report in wrong if report.signature]


def merge_visit(store: Store, captures: list[Capture], filing: Filing) -> None:
    """Give a walk-in's visit its real id. It is the same person, so its reviews and its signature go along."""
    old, new = captures[0].visit_key, replace(captures[0], filing=filing).visit_key
    own, other = visits.standing(store, old), visits.standing(store, new)
    for capture in captures:
        photo, merged = str(capture.photo.sha256), replace(capture, filing=filing)
        imported = reviews.is_imported(store, photo)
        photos.add_version(store, merged)
        if capture.review:
            reviews.add(store, merged, capture.review, imported)
        # A visit has one signature, so beside the real id's own the walk-in's cannot stay.
        for report in reports.of_photo(store, photo):
            if other.signature or not report.signature:
                reports.withdraw(store, report.number)
    visits.set_standing(store, old, visits.Standing())
    if other.signature:
        visits.put_in_force(store, new, other.signature, other.to_amend)
    elif own.signature:
        visits.put_in_force(store, new, own.signature, Note("visit.merged"))
    visits.mark_outdated(store, new)


def sign(store: Store, visit: Visit, signature: Signature) -> None:
    """Sign the visit's photos with the reviews that they have. If a signed report stands, this amends it."""
    amends = None
    if before := visits.standing(store, visit.key).signature:
        # One that never got its report passes on the report that it was to amend.
        amends = reports.printed_id(store, before) or visits.signature(store, before).amends
    signature = replace(signature, amends=amends, reason=signature.reason if amends else None)
    covered = [str(capture.photo.sha256) for capture in visit.readable]
    visits.put_in_force(store, visit.key, visits.add_signature(store, visit.key, signature, covered))
    visits.mark_outdated(store, visit.key)


def add_imported_review(store: Store, capture: Capture, review: Review) -> None:
    reviews.add(store, capture, review, imported=True)
    visits.mark_outdated(store, capture.visit_key)


def sign_if_reviewed(store: Store, key: str, reason: str) -> None:
    """Make a visit final if imported reviews have completed it. `reason` is for the case that this amends it."""
    visit = Visit(tuple(photos.of_visit(store, key)))
    unsigned = [capture for capture in visit.captures if capture.state == "preliminary" and capture.review]
    complete = unsigned and all(reviews.is_imported(store, capture.photo.sha256) for capture in unsigned)
    if complete and (signature := imported_signature(visit)):
        # What a physician recorded beside the marks is not lost to a file that cannot speak of it.
        if before := visits.standing(store, key).signature:
            earlier = visits.signature(store, before)
            changers = dict.fromkeys(capture.review.reviewer for capture in unsigned if capture.review)
            signature = replace(
                signature, physician=", ".join(changers), observations=earlier.observations, note=earlier.note
            )
        sign(store, visit, replace(signature, reason=reason))


def _doubt_history(store: Store, photo: str) -> list[reports.Issued]:
    """Flag the signed reports that show the photo as history, and return the unsigned ones."""
    later = [report for report in reports.of_photo(store, photo, own=False) if report.state != "withdrawn"]
    for report in (report for report in later if report.signature and not report.superseded):
        for capture in filter(None, [photos.capture(store, reports.photos_in(store, report.number)[0])]):
            flagged = replace(visits.standing(store, capture.visit_key), to_amend=Note("visit.history_moved"))
            visits.set_standing(store, capture.visit_key, flagged)
    return [report for report in later if not report.signature]


def _answer_retake(store: Store, key: str) -> None:
    store.execute("UPDATE visits SET retake = NULL WHERE visit = ?", key)

"""What the station shows: worklists, visits, pictures and reports."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from tonguereport.archive import events, patients, photos, reports, visits
from tonguereport.archive.reports import Issued
from tonguereport.clinic.clinic import Clinic
from tonguereport.clinic.directory import describe, expected, filing_for, find_patients, parse_key
from tonguereport.clinic.hiding import Veil
from tonguereport.clinic.issuing import Issuer
from tonguereport.clinic.mouths import mouth_of
from tonguereport.common.errors import InputError, NotFoundError
from tonguereport.common.searching import search_words, searchable
from tonguereport.common.verdict import Verdict, verdict_of
from tonguereport.records import Box, Capture, Note, Patient, Signature, Visit, visit_key
from tonguereport.report.worklist import combine

__all__ = ["find_patients"]

NEEDS = ("retake", "conflict", "unidentified", "amendment", "borderline", "unsigned", "photo")
_MOST_OPEN_DAYS = 30


@dataclass(frozen=True)
class VisitRow:
    """`visit` is None while there is no photo, and for a blind reader from whom the row is `hidden`."""

    key: str
    date: datetime.date
    patient: Patient | None
    visit: Visit | None = None
    #: That of the newest report, or "no_photo". A late photo makes it preliminary again, while `signature` stands.
    state: str = "no_photo"
    signature: Signature | None = None
    needs: tuple[str, ...] = ()
    retake: Note | None = None
    notices: tuple[Note, ...] = ()
    suggestions: tuple[Patient, ...] = ()
    #: The signed report's id.
    report_id: str | None = None
    walk_in: bool = False
    hidden: bool = False
    token: str = ""

    @cached_property
    def verdict(self) -> Verdict | None:
        return verdict_of(self.visit) if self.visit else None


def worklist(clinic: Clinic, day: datetime.date, by: str) -> list[VisitRow]:
    """The day's visits and expected patients, with those first that need someone."""
    veil = Veil(clinic.store, by)
    rows = {key: found for key in visits.keys_of_day(clinic.store, day) if (found := _archived(clinic, key, veil))}
    for patient in expected(clinic, day):
        if (key := visit_key(day, patient.id)) not in rows:
            rows[key] = _awaited(clinic, patient, day)
    return sorted(rows.values(), key=_urgency)


def days(clinic: Clinic, around: datetime.date) -> tuple[datetime.date | None, datetime.date | None]:
    """The nearest earlier and later days that have visits."""
    return visits.days_around(clinic.store, around)


def open_days(clinic: Clinic) -> list[tuple[datetime.date, int]]:
    """The latest days that have unsigned visits, each with their number."""
    return visits.unsigned_by_day(clinic.store, _MOST_OPEN_DAYS)


def search(clinic: Clinic, text: str, by: str, limit: int = 50) -> list[VisitRow]:
    if not (words := search_words(text)):
        return []
    rows = {found.key: found for found in _rows(clinic, visits.search(clinic.store, words, limit), by)}
    today = datetime.date.today()
    awaited = chain(clinic.appointments, ((today, patient) for patient in patients.walk_ins(clinic.store, today)))
    for day, patient in awaited:
        key = visit_key(day or today, patient.id)
        if len(rows) < 2 * limit and key not in rows and all(word in searchable(patient) for word in words):
            rows[key] = row(clinic, key, by)
    return sorted(rows.values(), key=lambda found: found.date, reverse=True)[:limit]


def row(clinic: Clinic, key: str, by: str) -> VisitRow:
    date, patient_id = parse_key(key)
    if found := _archived(clinic, key, Veil(clinic.store, by)):
        return found
    if not patient_id or key != visit_key(date, patient_id):
        raise NotFoundError(Note("error.no_visit"))
    patient = filing_for(clinic, patient_id, date).patient
    assert patient
    return _awaited(clinic, patient, date)


def visit(clinic: Clinic, key: str, by: str) -> VisitRow:
    """With its pictures and its history."""
    store, found = clinic.store, row(clinic, key, by)
    Veil(store, by).check(key)
    if not found.visit:
        return found
    _log(clinic, by, "viewed", found.visit)
    return replace(found, visit=visits.with_pictures(store, visits.with_history(store, found.visit)))


def timeline(clinic: Clinic, patient_id: str, by: str) -> list[VisitRow]:
    """The patient's visits, the latest first."""
    rows = _rows(clinic, visits.keys_of_patient(clinic.store, patient_id), by)
    if not rows:
        return [row(clinic, visit_key(datetime.date.today(), patient_id), by)]
    events.log(clinic.store, by, "viewed", patient_id)
    return rows


def capture(clinic: Clinic, photo: str, by: str) -> Capture:
    """With its picture and heat map."""
    found = require_capture(clinic, photo)
    Veil(clinic.store, by).check(found.visit_key)
    return photos.with_picture(clinic.store, found)


def mouth(clinic: Clinic, photo: str) -> tuple[bytes, Box]:
    """A JPEG of the mouth at full resolution, with nothing drawn, and the part of the photo that it shows."""
    return mouth_of(clinic.store, require_capture(clinic, photo))


def report(clinic: Clinic, key: str, kind: str, by: str, report_id: str | None = None) -> bytes:
    """The visit's newest report, or the version with that id. A withdrawn one is never given out."""
    found = row(clinic, key, by)
    Veil(clinic.store, by).check(key)
    if not found.visit:
        raise NotFoundError(Note("error.no_report"))
    if report_id:
        issued = reports.of_photo(clinic.store, found.visit.captures[0].photo.sha256)
        fitting = [
            earlier
            for earlier in (*issued, *versions(clinic, key, by))
            if earlier.id == report_id and earlier.state != "withdrawn"
        ]
        content = _content(clinic, fitting, kind)
    else:
        content = _newest(clinic, found.visit, kind)
    if content is None:
        raise NotFoundError(Note("error.no_report"))
    _log(clinic, by, "printed", found.visit)
    return content


def versions(clinic: Clinic, key: str, by: str) -> list[Issued]:
    """The visit's signed reports, oldest first."""
    parse_key(key)
    Veil(clinic.store, by).check(key)
    return reports.signed_of_visit(clinic.store, key)


def day_pdf(clinic: Clinic, day: datetime.date, by: str, physician: str | None = None) -> bytes:
    """The day's reports as one PDF, by patient id."""
    rows = [
        found for found in worklist(clinic, day, by) if physician in (None, found.patient and found.patient.physician)
    ]
    ordered = sorted((found.visit for found in rows if found.visit), key=lambda shown: (not shown.patient, shown.label))
    pdfs = [(shown, pdf) for shown in ordered if (pdf := _newest(clinic, shown, "pdf"))]
    if not pdfs:
        raise NotFoundError(Note("error.no_report"))
    with clinic.store.transaction(quiet=True):
        for printed, _ in pdfs:
            _log(clinic, by, "printed", printed)
    return combine(pdfs)


def require_capture(clinic: Clinic, photo: str) -> Capture:
    if found := photos.capture(clinic.store, photo):
        return found
    raise NotFoundError(Note("error.no_photo", {"photo": photo[:12]}))


def _rows(clinic: Clinic, keys: Sequence[str], by: str) -> list[VisitRow]:
    veil = Veil(clinic.store, by)
    return [found for key in keys if (found := _archived(clinic, key, veil))]


def _awaited(clinic: Clinic, patient: Patient, day: datetime.date) -> VisitRow:
    walk_in = patients.walk_in(clinic.store, patient.id) is not None
    return VisitRow(visit_key(day, patient.id), day, patient, needs=("photo",), walk_in=walk_in)


def _archived(clinic: Clinic, key: str, veil: Veil) -> VisitRow | None:
    store = clinic.store
    with store.snapshot():
        if not (captures := photos.of_visit(store, key)):
            return None
        shown, standing, token = visits.visit_of(store, captures), visits.standing(store, key), visits.token(store, key)
        walk_in = patients.walk_in(store, captures[0].patient_id) is not None
        if veil.covers(key):
            return VisitRow(key, shown.date, shown.patient, state=shown.state, walk_in=walk_in, hidden=True)
        signature = shown.signature or (visits.signature(store, standing.signature) if standing.signature else None)
        report_id = reports.printed_id(store, standing.signature) if signature else None
        claims = [claim for capture in captures if (claim := patients.open_claim(store, str(capture.photo.sha256)))]
    verdict = verdict_of(shown)
    retake = standing.retake or verdict.retake
    conflicts = [note for note in (captures[0].filing.conflict, *(claim.objection for claim in claims)) if note]
    to_amend = standing.to_amend or (Note("visit.late_photo") if signature and not shown.signature else None)
    reasons = (
        retake and (standing.retake or not shown.signature),
        conflicts,
        not shown.patient,
        to_amend,
        not shown.signature and (verdict.finding == "mixed" or (verdict.borderline and not verdict.review)),
        not shown.signature,
        False,
    )
    suggested = [claim.patient for claim in claims if claim.patient]
    suggested += [describe(clinic, patient_id, shown.date) for patient_id in captures[0].filing.suggestions]
    return VisitRow(
        key,
        shown.date,
        shown.patient,
        shown,
        shown.state,
        signature,
        needs=tuple(need for need, holds in zip(NEEDS, reasons, strict=True) if holds),
        retake=retake,
        notices=(*conflicts, *filter(None, [to_amend])),
        suggestions=tuple(dict.fromkeys(suggested)),
        report_id=report_id,
        walk_in=walk_in,
        token=token,
    )


def _urgency(found: VisitRow) -> tuple[int, str, str]:
    time = (found.patient and found.patient.time) or ""
    return NEEDS.index(found.needs[0]) if found.needs else len(NEEDS), time, found.key


def _newest(clinic: Clinic, shown: Visit, kind: str) -> bytes | None:
    """Made now if the archive has none that shows the visit as it stands."""
    store, key = clinic.store, shown.key

    def stored() -> bytes | None:
        if shown.signature:
            return _content(clinic, reports.of_signature(store, visits.standing(store, key).signature), kind)
        return _content(clinic, reports.preliminary(store, key, visits.basis(store, key)), kind)

    if content := stored():
        return content
    issued = Issuer(clinic).issue_now(key)
    if (content := stored()) is None and issued and issued.failure:
        raise InputError(issued.failure)
    return content


def _content(clinic: Clinic, issued: Sequence[Issued], kind: str) -> bytes | None:
    newest = reports.latest_by_format(issued, [kind]).get(kind)
    return clinic.store.get(newest.files[kind]) if newest else None


def _log(clinic: Clinic, by: str, action: str, shown: Visit) -> None:
    first = shown.captures[0]
    events.log(clinic.store, by, action, first.patient_id, None if first.patient_id else first.photo.sha256)

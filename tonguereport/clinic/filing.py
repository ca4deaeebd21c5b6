"""A person says whose a photo is. No later run undoes it."""

import datetime
from contextlib import suppress
from dataclasses import replace
from itertools import count, groupby

from tonguereport.archive import changes, events, patients, photos, visits
from tonguereport.archive.patients import Claim
from tonguereport.clinic.clinic import Clinic
from tonguereport.clinic.directory import filing_for
from tonguereport.clinic.issuing import catch_up
from tonguereport.clinic.listing import by_photo_hash
from tonguereport.clinic.reconciling import namesake_conflict
from tonguereport.common.errors import InputError, NotFoundError, StaleError
from tonguereport.common.messages import Translator
from tonguereport.common.people import differ, normal_id
from tonguereport.records import Capture, Filing, Note, Patient, split_visit_key, visit_key


def assign(
    clinic: Clinic,
    photo: str,
    patient_id: str | Patient,
    by: str,
    date: datetime.date | None = None,
    seen: str | None = None,
) -> str:
    """File a photo under a known id, or under a patient described in full. Returns its visit's key.

    Where the folder claims the photo for that id, this confirms the claim, with its details and its date.
    """
    store = clinic.store
    with store.transaction():
        capture = _as_seen(clinic, photo, seen)
        claim, day = patients.open_claim(store, photo), date or capture.filing.date
        if isinstance(patient_id, Patient):
            filing = Filing(day, "option", patient_id, "assignment")
        elif claim and claim.patient and claim.patient.id == normal_id(patient_id):
            filing = Filing(date or claim.date, "option", claim.patient, "assignment", hospital_id=claim.hospital_id)
            if claim.patient == Patient(claim.patient.id):
                with suppress(NotFoundError):
                    filing = filing_for(clinic, claim.patient.id, filing.date)
        else:
            filing = filing_for(clinic, normal_id(patient_id), day)
        assert filing.patient
        # A corrected name is confirmed photo by photo.
        disputed = [
            other for other, _ in patients.as_filed(store, filing.patient.id) if patients.open_claim(store, other)
        ]
        renamed = capture.patient_id == filing.patient.id
        if conflict := namesake_conflict(store, filing.patient, [photo, *disputed] if renamed else [photo]):
            raise InputError(conflict)
        return decide(clinic, capture, filing, by)


def unassign(clinic: Clinic, photo: str, by: str, seen: str | None = None) -> str:
    with clinic.store.transaction():
        capture = _as_seen(clinic, photo, seen)
        return decide(clinic, capture, Filing(capture.filing.date, "option", None, "assignment"), by)


def correct(clinic: Clinic, start: str, whom: str | Patient | None, by: str, date: datetime.date | None) -> list[Note]:
    """Assign or unassign the photo whose hash starts so, and reissue at once what that changes."""
    if not (found := by_photo_hash(clinic, start)):
        raise NotFoundError(Note("error.no_photo", {"photo": start}))
    photo = str(found[0].photo.sha256)
    key = assign(clinic, photo, whom, by, date) if whom else unassign(clinic, photo, by)
    date, patient_id = split_visit_key(key)
    values = {"file": found[0].photo.file, "id": patient_id or "", "date": str(date)}
    return [Note("notice.assigned" if patient_id else "notice.unassigned", values), *catch_up(clinic)]


def decide(clinic: Clinic, capture: Capture, filing: Filing, by: str, sign: bool = True) -> str:
    """Record the decision within the caller's transaction. Imported reviews may then make a visit final."""
    store, photo = clinic.store, str(capture.photo.sha256)
    if filing.date == capture.filing.date:
        filing = replace(filing, date_source=capture.filing.date_source)
    _overrule(clinic, capture, filing)
    changes.refile(store, capture, filing)
    moved = replace(capture, filing=filing)
    for patient_id in dict.fromkeys((capture.patient_id, moved.patient_id)):
        if patient_id or not moved.patient_id:
            events.log(
                store,
                by,
                "assigned" if patient_id == moved.patient_id and patient_id else "unassigned",
                patient_id,
                photo,
            )
    for key in (capture.visit_key, moved.visit_key) if sign and moved.patient_id else ():
        changes.sign_if_reviewed(store, key, Translator(clinic.options.lang)("visit.imported_change"))
    return moved.visit_key


def add_walk_in(clinic: Clinic, patient: Patient, day: datetime.date, by: str) -> str:
    """Expect a patient whom no roster has. One without an id is given one. Returns the visit's key."""
    store, patient = clinic.store, replace(patient, id=normal_id(patient.id))
    if not (patient.id or (patient.name or "").strip()):
        raise InputError(Note("error.walk_in_name"))
    with store.transaction():
        listed = {known.id for _, known in clinic.appointments}
        if patient.id in listed or patients.is_known(store, patient.id):
            raise InputError(Note("error.id_taken", {"id": patient.id}))
        if not patient.id:
            # The counter survives an erasure, so that an id which was printed is never another person's.
            ids = (f"W{day:%Y%m%d}-{store.count(f'walk-ins of {day}')}" for _ in count())
            patient = replace(
                patient, id=next(new for new in ids if new not in listed and not patients.is_known(store, new))
            )
        patients.add_walk_in(store, patient, day)
        events.log(store, by, "added_walk_in", patient.id)
    return visit_key(day, patient.id)


def merge(clinic: Clinic, walk_in_id: str, patient_id: str, by: str) -> None:
    """Give a walk-in's visits the real id. If no roster or visit has that id, it takes the walk-in's details.

    A signed report stays, to be amended, unless it has another name, sex or birth date than the id's owner.
    """
    store, patient_id = clinic.store, normal_id(patient_id)
    with store.transaction():
        if (walk_in := patients.walk_in(store, walk_in_id)) is None:
            raise NotFoundError(Note("error.no_walk_in", {"id": walk_in_id}))
        if patient_id in ("", walk_in_id):
            raise InputError(Note("error.merge_id"))
        for date, day in groupby(photos.of_patient(store, walk_in_id), lambda capture: capture.filing.date):
            captures = list(day)
            try:
                filing = filing_for(clinic, patient_id, date)
            except NotFoundError:
                filing = Filing(date, "option", replace(walk_in, id=patient_id), "assignment")
            assert filing.patient
            if conflict := namesake_conflict(store, filing.patient, ()):
                raise InputError(conflict)
            filing = replace(filing, date_source=captures[0].filing.date_source)
            for capture in captures:
                _overrule(clinic, capture, filing)
            if filing.patient and differ(walk_in, filing.patient):
                for capture in captures:
                    changes.refile(store, capture, filing)
            else:
                changes.merge_visit(store, captures, filing)
            visits.mark_outdated(store, *visits.keys_of_patient(store, patient_id, date))
        patients.add_merge(store, walk_in_id, patient_id)
        events.log(store, by, "merged", patient_id)


def _overrule(clinic: Clinic, capture: Capture, filing: Filing) -> None:
    """Remember what the folder said, so that saying it again is no conflict."""
    photo, former = str(capture.photo.sha256), capture.filing
    patients.overrule_claims(clinic.store, photo, filing.patient)
    if former.patient and changes.moves(former, replace(filing, date=former.date)):
        patients.add_claim(clinic.store, photo, Claim(former.patient, former.date, former.hospital_id, None))


def _as_seen(clinic: Clinic, photo: str, seen: str | None) -> Capture:
    if (capture := photos.capture(clinic.store, photo)) is None:
        raise NotFoundError(Note("error.no_photo", {"photo": photo[:12]}))
    if seen not in (None, capture.visit_key):
        raise StaleError(Note("error.photo_moved"))
    return capture

"""Who the clinic's patients are: those of the roster, walk-ins, and those whom the archive has met."""

import datetime
from collections.abc import Iterator

from tonguereport.archive import patients, visits
from tonguereport.clinic.clinic import Clinic
from tonguereport.common.errors import NotFoundError
from tonguereport.common.searching import search_words, searchable
from tonguereport.records import Filing, Note, Patient, split_visit_key


def parse_key(key: str) -> tuple[datetime.date, str | None]:
    try:
        return split_visit_key(key)
    except ValueError as error:
        raise NotFoundError(Note("error.no_visit")) from error


def expected(clinic: Clinic, day: datetime.date) -> list[Patient]:
    """Those who are to have a photo on that day. A roster's row without a date counts for today."""
    rows = [row for row in clinic.appointments if (row[0] or datetime.date.today()) == day]
    listed = {patient.id: patient for _, patient in sorted(rows, key=lambda row: row[0] is not None)}
    return [
        *listed.values(),
        *(patient for patient in patients.walk_ins(clinic.store, day) if patient.id not in listed),
    ]


def filing_for(clinic: Clinic, patient_id: str | None, date: datetime.date) -> Filing:
    """How a person files a photo under this id: with what is known of that visit, or at least of the patient."""
    for patient, of_that_day, hospital_id in _descriptions(clinic, patient_id, date):
        person = patient if of_that_day else Patient(patient.id, patient.name, patient.sex, patient.birth_date)
        return Filing(date, "option", person, "assignment", hospital_id=hospital_id)
    raise NotFoundError(Note("error.no_patient", {"id": patient_id or ""}))


def describe(clinic: Clinic, patient_id: str, date: datetime.date) -> Patient:
    return next((patient for patient, _, _ in _descriptions(clinic, patient_id, date)), Patient(patient_id))


def find_patients(clinic: Clinic, text: str, day: datetime.date, limit: int = 20) -> list[Patient]:
    """That day's patients first, then the rest of the roster, then the archive's."""
    words = search_words(text)
    known = expected(clinic, day) + ([patient for _, patient in clinic.appointments] if words else [])
    found: dict[str, Patient] = {}
    for patient in known:
        if all(word in searchable(patient) for word in words):
            found.setdefault(patient.id, patient)
    keys = visits.search(clinic.store, words, 5 * limit) if words else visits.keys_of_day(clinic.store, day)
    for date, patient_id in map(split_visit_key, keys):
        if patient_id and patient_id not in found and len(found) < limit:
            found[patient_id] = describe(clinic, patient_id, date)
    return list(found.values())[:limit]


def _descriptions(clinic: Clinic, patient_id: str | None, date: datetime.date) -> Iterator[tuple[Patient, bool, bool]]:
    """What is known of an id, the best first: the patient, whether it is of that day, and whether the hospital's."""
    rows = [(day, patient) for day, patient in clinic.appointments if patient.id == patient_id]
    filed = [filing for _, filing in patients.as_filed(clinic.store, patient_id or "")]
    own, today = clinic.options.hospital_ids, date == datetime.date.today()
    yield from ((patient, True, own) for day, patient in rows if day == date)
    yield from (
        (filing.patient, True, filing.hospital_id) for filing in filed if filing.patient and filing.date == date
    )
    yield from ((patient, today, own) for day, patient in rows if day is None)
    if walk_in := patients.walk_in(clinic.store, patient_id):
        yield walk_in, True, False
    yield from ((patient, False, own) for _, patient in rows)
    yield from ((filing.patient, False, filing.hospital_id) for filing in filed if filing.patient)

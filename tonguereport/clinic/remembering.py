"""Without an archive, the output folder's ledgers still know what was signed, entered or assigned, and for whom."""

import datetime
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from tonguereport.clinic.reconciling import new_owner
from tonguereport.records import Filed, Filing, Note, Patient, PhotoFile
from tonguereport.report.outbox import Outbox


def square_with_ledgers(
    outbox: Outbox, proposed: Sequence[Filed], appointments: Collection[tuple[datetime.date | None, Patient]]
) -> list[Filed]:
    filed = [(photo, _as_remembered(outbox, photo, filing)) for photo, filing in proposed]
    dated_rows = {(patient.id, date) for date, patient in appointments}
    by_id = defaultdict(list)
    for photo, filing in filed:
        if filing.patient and (filing.patient.id, filing.date) not in dated_rows:
            by_id[filing.patient.id].append((photo, filing))
    reused = {photo: note for own in by_id.values() for photo, note in _of_former_bearers(outbox, own).items()}
    return [(photo, filing.doubted(reused[photo]) if photo in reused else filing) for photo, filing in filed]


def _as_remembered(outbox: Outbox, photo: PhotoFile, filing: Filing) -> Filing:
    issues = outbox.issues(photo.sha256)
    entered = next((date for date, line in issues if photo.sha256 in line.dated), None)
    if entered and filing.date_source != "option":
        filing = replace(filing, date=entered, date_source="option")
    patient = filing.patient
    if signed := outbox.signed_issue(photo.sha256):
        date, line, names = signed
        if filing.date_source == "file_time":
            filing = replace(filing, date=date)
        if patient and ((patient.id, filing.date) != (line.patient_id, date) or line.names_another(patient)):
            return filing.doubted(Note("conflict.signed_report", {"file": min(names.values())}))
    for _, line in issues:
        if patient and photo.sha256 in line.assigned and patient.id != line.patient_id:
            return filing.doubted(Note("conflict.assigned"))
        before = line.names.get(str(photo.sha256), photo.file)
        if line.patient_id and (other := new_owner(line.patient_id, before, photo.file, filing)):
            ids = f"{line.patient_id}, {other}"
            return filing.doubted(Note("conflict.several_patients", {"ids": ids}), filing.suggestions)
    return filing


def _of_former_bearers(outbox: Outbox, own: Sequence[Filed]) -> dict[PhotoFile, Note]:
    """An id's earlier photos, if a row without a date has brought another name along with a new visit.

    Some clinics number each day's patients from 1. A name that changes for all of an id's visits is a correction.
    """

    def is_renamed(photo: PhotoFile, patient: Patient | None) -> bool:
        lines = (line for _, line in outbox.issues(photo.sha256) if patient and line.patient_id == patient.id)
        return bool(patient and (latest := next(lines, None)) and latest.names_another(patient))

    renamed = {photo: filing for photo, filing in own if is_renamed(photo, filing.patient)}
    newest = max((filing.date for photo, filing in own if photo not in renamed), default=datetime.date.min)
    return {
        photo: Note("conflict.id_reused", {"id": filing.patient.id, "date": str(filing.date)})
        for photo, filing in renamed.items()
        if filing.patient and filing.date < newest
    }

"""Squaring today's filing of photos with what the archive knows.

A run that merely knows less, or has another day's roster, never undoes what is known.
"""

import datetime
from collections.abc import Collection, Sequence
from dataclasses import replace

from tonguereport.archive.catalogue import Catalogue
from tonguereport.intake.roster import Roster, differ
from tonguereport.records import Capture, Filed, Filing, Note, Patient, PhotoFile


def reconcile(
    catalogue: Catalogue, filed: Sequence[Filed], roster: Roster
) -> tuple[dict[str | None, Filing], list[Note]]:
    """One filing for each distinct photo. Archived photos whose filing changes get a new version at once."""
    proposed: dict[str | None, Filed] = {}
    for photo, filing in filed:
        if not photo.problem and (photo.sha256 not in proposed or _rank(filing) > _rank(proposed[photo.sha256][1])):
            proposed[photo.sha256] = photo, filing
    formers = {sha256: catalogue.capture(sha256) for sha256 in proposed}
    visits = {(filing.patient.id, filing.date) for _, filing in proposed.values() if filing.patient}
    dated_rows = {(entry.patient.id, entry.visit_date) for entry in roster.entries if not entry.fault}
    decided: dict[str | None, Filing] = {}
    for sha256, (_, filing) in proposed.items():
        former = formers[sha256]
        decided[sha256] = _against_former(filing, former.filing, visits, dated_rows) if former else filing
    changing = {sha256 for sha256, former in formers.items() if former and former.filing != decided[sha256]}

    notices = []
    with catalogue.store.transaction():
        for sha256, (photo, _) in proposed.items():
            former, filing = formers[sha256], decided[sha256]
            if former and sha256 not in changing:
                notices += _kept_notice(photo, proposed[sha256][1], former.filing)
                continue
            if filing.patient and (conflict := namesake_conflict(catalogue, filing.patient, changing)):
                assigned = former is not None and former.filing.matched_by == "assignment"
                filing = decided[sha256] = former.filing if former and assigned else filing.doubted(conflict)
            if former and filing != former.filing:
                catalogue.refile(replace(former, photo=photo), filing)
                notices += refiling_notice(replace(former, photo=photo), filing)
    return decided, notices


def namesake_conflict(catalogue: Catalogue, patient: Patient, refiled: Collection[str | None]) -> Note | None:
    """Whether the id already belongs to someone else. Photos being refiled do not count, so typos can be mended."""
    for capture in catalogue.captures(patient.id):
        known = capture.filing.patient
        if known and capture.photo.sha256 not in refiled and differ(known, patient):
            return Note("conflict.other_person", {"id": patient.id, "date": str(capture.filing.date)})
    return None


def refiling_notice(former: Capture, filing: Filing) -> list[Note]:
    old, new, file = former.filing.patient, filing.patient, former.photo.file
    if old is None:
        return []
    if new is None:
        return [Note("notice.unfiled", {"file": file, "old": old.id})]
    if new.id != old.id:
        return [Note("notice.refiled", {"file": file, "old": old.id, "new": new.id})]
    if differ(old, new):
        return [Note("notice.renamed", {"file": file, "id": old.id})]
    return (
        [Note("notice.redated", {"file": file, "date": str(filing.date)})] if filing.date != former.filing.date else []
    )


def _kept_notice(photo: PhotoFile, proposed: Filing, former: Filing) -> list[Note]:
    old, new = former.patient, proposed.patient
    contradicted = old and new and (old.id != new.id or differ(old, new))
    return [Note("failure.kept", {"file": photo.file, "date": str(former.date)})] if contradicted else []


def _rank(filing: Filing) -> tuple[bool, bool, bool]:
    return filing.patient is not None, filing.conflict is not None, filing.date_source != "file_time"


def _against_former(
    filing: Filing,
    former: Filing,
    visits: Collection[tuple[str, datetime.date]],
    dated_rows: Collection[tuple[str, datetime.date | None]],
) -> Filing:
    if filing.date_source == "file_time":
        filing = replace(filing, date=former.date, date_source=former.date_source)
    old, new = former.patient, filing.patient
    if old is None:
        return filing
    if new is None:
        # A corrected row gives the patient other photos of that day in place of this one.
        replaced = former.matched_by == "roster_image" and (old.id, former.date) in visits and not filing.conflict
        return filing if (filing.disputed or replaced) and former.matched_by != "assignment" else former
    if filing.date_source == "roster" and filing.date != former.date:
        return former  # Another day's row names a file that the camera has used before.
    if new.id == old.id and filing.date == former.date:
        # A row without a date describes whoever has the id now, so it cannot rename the person of a past visit.
        current = filing.date == datetime.date.today() or (new.id, filing.date) in dated_rows
        latest = not any(patient_id == new.id and date > filing.date for patient_id, date in visits)
        return filing if new != Patient(new.id) and (current or (latest and not differ(old, new))) else former
    return filing

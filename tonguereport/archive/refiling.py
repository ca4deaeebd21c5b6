"""Squaring today's filing of photos with what the archive knows."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from tonguereport.archive.catalogue import Catalogue
from tonguereport.intake.roster import Roster, differ
from tonguereport.records import Capture, Filed, Filing, Note, Patient


def reconcile(
    catalogue: Catalogue, filed: Sequence[Filed], roster: Roster
) -> tuple[dict[str | None, Filing], list[Note]]:
    """One filing for each distinct photo. Archived photos whose filing changes get a new version at once."""
    proposed: dict[str | None, Filing] = {}
    for photo, filing in filed:
        if not photo.problem and (photo.sha256 not in proposed or _rank(filing) > _rank(proposed[photo.sha256])):
            proposed[photo.sha256] = filing
    visits = {(filing.patient.id, filing.date) for filing in proposed.values() if filing.patient}
    identified = {sha256 for sha256, filing in proposed.items() if filing.patient}
    roster_days = {entry.visit_date for entry in roster.entries}
    decided, notices = {}, []
    with catalogue.store.transaction():
        for sha256, filing in proposed.items():
            former = catalogue.capture(sha256)
            if former:
                # The roster speaks for a photo's day if it has rows of that day, or gives its patient other photos.
                speaks = former.filing.date in roster_days or (former.patient_id, former.filing.date) in visits
                filing = _against_former(filing, former.filing, speaks)
            if filing.patient and not (former and former.filing.patient == filing.patient):
                conflict = namesake_conflict(catalogue, filing.patient, identified)
                filing = filing.doubted(conflict) if conflict else filing
            if former and filing != former.filing:
                catalogue.refile(former, filing)
                notices += refiling_notice(former, filing)
            decided[sha256] = filing
    return decided, notices


def namesake_conflict(catalogue: Catalogue, patient: Patient, refiled: Collection[str | None]) -> Note | None:
    """Whether the id already belongs to someone else. Photos being refiled do not count, so typos can be mended."""
    for capture in catalogue.captures(patient.id):
        known = capture.filing.patient
        if known and capture.photo.sha256 not in refiled and differ(known, patient):
            return Note("conflict.other_person", {"id": patient.id, "date": str(capture.filing.date)})
    return None


def refiling_notice(former: Capture, filing: Filing) -> list[Note]:
    if former.patient_id is None or (filing.patient and filing.patient.id == former.patient_id):
        return []
    values = {"file": former.photo.file, "old": former.patient_id}
    return [
        Note("notice.refiled", values | {"new": filing.patient.id})
        if filing.patient
        else Note("notice.unfiled", values)
    ]


def _rank(filing: Filing) -> tuple[bool, bool, bool]:
    return filing.patient is not None, filing.conflict is not None, filing.date_source != "file_time"


def _against_former(filing: Filing, former: Filing, roster_speaks: bool) -> Filing:
    """A run that merely knows less, say with the next day's roster, must not undo what is known."""
    if filing.date_source == "file_time":
        filing = replace(filing, date=former.date, date_source=former.date_source)
    if former.patient is None:
        return filing
    if filing.patient:
        return former if filing.patient == Patient(former.patient.id) and filing.date == former.date else filing
    from_roster = former.matched_by in ("roster_id", "roster_image")
    doubted = filing.disputed or (from_roster and roster_speaks and not filing.conflict)
    return filing if doubted and former.matched_by != "assignment" else former

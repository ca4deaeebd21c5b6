"""The steps that a run and a watched folder share, from surveyed files to issued reports."""

import datetime
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from tonguereport.archive import photos
from tonguereport.clinic.assessing import assess_all
from tonguereport.clinic.clinic import Clinic
from tonguereport.clinic.issuing import Issuer
from tonguereport.clinic.reconciling import reconcile
from tonguereport.clinic.remembering import square_with_ledgers
from tonguereport.common.options import Options
from tonguereport.common.progress import Progress, silent
from tonguereport.intake.filing import Naming
from tonguereport.records import Filed, Filing, Note, PhotoFile
from tonguereport.report.day import Row
from tonguereport.report.outbox import Outbox


def naming_of(options: Options) -> Naming:
    return Naming(options.patient_from, options.patient_pattern, options.date, options.issuer, options.hospital_ids)


def with_known_issuer(clinic: Clinic, naming: Naming) -> Naming:
    """A clinic has one issuer of ids. Unless the settings name it, it is the one that the archive met first."""
    return replace(naming, issuer=naming.issuer or photos.first_issuer(clinic.store)) if clinic.has_archive else naming


def settle(
    clinic: Clinic,
    outbox: Outbox,
    proposed: Sequence[Filed],
    only: Collection[str | None] | None = None,
) -> tuple[list[Filed], list[Note]]:
    """Leave out erased photos, and square the others with what is known. `only` names the photos to look at."""
    if not clinic.has_archive:
        return square_with_ledgers(outbox, proposed, clinic.appointments), []
    wanted = [(photo, filing) for photo, filing in proposed if only is None or photo.sha256 in only]
    erased = {photo.sha256 for photo, _ in wanted if photos.is_barred(clinic.store, photo.sha256)}
    decided, notices = reconcile(
        clinic.store, [pair for pair in proposed if pair[0].sha256 not in erased], clinic.appointments, only
    )
    filed = [(photo, decided.get(photo.sha256, filing)) for photo, filing in wanted if photo.sha256 not in erased]
    return filed, [Note("notice.erased", {"count": len(wanted) - len(filed)})] * bool(erased) + notices


def report_on(
    clinic: Clinic, issuer: Issuer, filed: Sequence[Filed], paths: Mapping[PhotoFile, Path], progress: Progress = silent
) -> Iterator[Row]:
    """Analyse what is new, and issue each visit as soon as its last photo is done."""
    filed = sorted(filed, key=lambda pair: _visit_order(*pair))
    captures = progress(assess_all(clinic, filed, paths), "analysing", len(filed))
    groups = groupby(captures, lambda capture: _visit_order(capture.photo, capture.filing))
    return issuer.issue(plan for _, group in groups for plan in issuer.planner.of_folder(list(group)))


def still_true(notices: Sequence[Note], proposed: Sequence[Filed], settled: Sequence[Filed]) -> list[Note]:
    """Drop complaints about photos and rows that the archive could match, through an assignment or an earlier run."""
    unknown = {photo for photo, filing in proposed if not filing.patient}
    files = {photo.file for photo, filing in settled if filing.patient and photo in unknown}
    ids = {filing.patient.id for _, filing in settled if filing.patient and filing.matched_by == "assignment"}
    return [
        note
        for note in notices
        if note.values.get("file") not in files and not (note.name == "row_without_photo" and note.values["id"] in ids)
    ]


def entered_dates(clinic: Clinic, outbox: Outbox, found: Collection[PhotoFile]) -> dict[str | None, datetime.date]:
    """The dates that people gave these photos, which outrank a camera's."""
    hashes = [photo.sha256 for photo in found if photo.sha256]
    if clinic.has_archive:
        return photos.entered_dates(clinic.store, hashes)
    return {photo: date for photo in hashes for date, line in reversed(outbox.issues(photo)) if photo in line.dated}


def _visit_order(photo: PhotoFile, filing: Filing) -> tuple[object, bool, str]:
    """Earlier days come first, so that they are in the archive when a later day's history is written."""
    return filing.date, filing.patient is None, filing.patient.id if filing.patient else photo.file

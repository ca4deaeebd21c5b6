"""The main job, from a folder of photos to reports. The command line and the Python call are both this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tonguereport.archive import visits
from tonguereport.clinic import admission
from tonguereport.clinic.clinic import Clinic
from tonguereport.clinic.importing import left_in_inbox
from tonguereport.clinic.issuing import Issuer
from tonguereport.clinic.rosters import Rosters
from tonguereport.common.options import Options
from tonguereport.common.progress import Progress, silent
from tonguereport.intake.scan import scan, survey_files
from tonguereport.records import Capture, Filed, Patient
from tonguereport.report import kept_worklists
from tonguereport.report.day import Day
from tonguereport.report.worklist import OVERVIEW_FILES


@dataclass(frozen=True)
class Result:
    """What a run did. `files` maps index.html, results.json, results.csv and `combined` to where each was written."""

    day: Day
    files: Mapping[str, Path]

    @property
    def captures(self) -> list[Capture]:
        """One for every photo found, by file name."""
        return self.day.captures

    @property
    def complete(self) -> bool:
        """Whether everything could be read, filed and reported. A request for a retake is a complete result."""
        faults = (capture.assessment.status == "unreadable" or capture.filing.conflict for capture in self.captures)
        failures = (row.failure for row in self.day.rows)
        return not (any(faults) or any(failures) or any(note.is_fault for note in self.day.notices))


def run(photos: str | Path, options: Options | None = None, progress: Progress = silent) -> Result:
    """Analyse every photo under the folder `photos`, and write reports, a worklist and results to `options.out`.

    A photo that cannot be read or filed is part of the result. Anything that stops the whole job raises a
    `TongueReportError`. Nothing is printed, no photo is changed, and the network is never used.
    """
    with Clinic(options or Options()) as clinic:
        return run_folder(clinic, Path(photos), progress)


def run_folder(clinic: Clinic, folder: Path, progress: Progress = silent) -> Result:
    options = clinic.options
    naming, issuer, model, found = admission.naming_of(options), Issuer(clinic, folder), clinic.model, scan(folder)
    rosters = Rosters(options, folder)
    rosters.read(dict.fromkeys(roster_files := rosters.among(found.others)))
    clinic.use_rosters(rosters)
    (outbox := issuer.outbox).prepare()
    naming = admission.with_known_issuer(clinic, naming)

    paths = survey_files(progress(found.photos, "reading", len(found.photos)), folder, options.encoding)
    proposed, roster_notices = rosters.file(paths, naming, admission.entered_dates(clinic, outbox, paths))
    filed, filing_notices = admission.settle(clinic, outbox, proposed)
    if clinic.has_archive:
        issuer.recall()
    rows = list(admission.report_on(clinic, issuer, filed, paths, progress))
    reissued, done = issuer.reissue() if clinic.has_archive else ([], [])
    issuer.tidy(
        list({row.visit.key: row for row in (*rows, *reissued)}.values()) if reissued else rows, other_days=True
    )

    own = {row.visit.key for row in rows}
    notices = [
        *found.closed,
        *clinic.notices,
        *clinic.look.notices,
        *admission.still_true(roster_notices, proposed, filed),
    ]
    notices += [*filing_notices, *(row.failure for row in reissued if row.failure and row.visit.key not in own)]
    notices += left_in_inbox(clinic, inbox := outbox.folder / "inbox")
    skipped = found.others_than(*roster_files, inbox, *(outbox.folder / name for name in OVERVIEW_FILES))
    day = Day(rows, [photo for photo, _ in filed], model, notices + outbox.notices, skipped, _suggested(clinic, filed))
    if reissued:
        day = kept_worklists.without_dead_links(day.updated(reissued), outbox)
    kept, names = kept_worklists.keep(day, clinic.look, outbox, options.combined)
    changed = [row for row in rows if not outbox.touched.isdisjoint(row.reports.values())]
    newest = list({row.visit.key: row for row in (*changed, *reissued)}.values())
    kept_worklists.renew(outbox, clinic.look, newest, clinic.has_archive, own=kept)
    if done:
        visits.mark_up_to_date(clinic.store, done)
    day = replace(day, notices=notices + outbox.notices)
    return Result(day, {key: outbox.folder / name for key, name in names.items()})


def _suggested(clinic: Clinic, filed: Sequence[Filed]) -> dict[str, Patient]:
    """Only the id and the name of those who are suggested: the rest of the roster is none of a worklist's business."""
    ids = {patient_id for _, filing in filed for patient_id in filing.suggestions}
    named = (patient for _, patient in clinic.appointments if patient.id in ids and patient.name)
    return {patient.id: Patient(patient.id, patient.name) for patient in named}

"""The main job, from a folder of photos to reports. The command line and the Python call are both this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from tonguereport.analysis.modelfile import Model, load_model
from tonguereport.archive.catalogue import Catalogue
from tonguereport.archive.decisions import take_in
from tonguereport.archive.keeper import ArchiveKeeper, open_keeper
from tonguereport.archive.store import open_store
from tonguereport.clinic.assessing import assess_all
from tonguereport.clinic.issuing import Issuer
from tonguereport.common.files import make_folder, printable
from tonguereport.common.options import Options
from tonguereport.common.progress import Progress, silent
from tonguereport.intake.filing import Naming, file_photos
from tonguereport.intake.roster import Roster, find_roster, patients_by_visit, read_roster
from tonguereport.intake.scan import scan, survey_files
from tonguereport.records import Capture, Filed, Filing, Note, PhotoFile
from tonguereport.report.look import Look
from tonguereport.report.outbox import Outbox
from tonguereport.report.pool import RenderPool
from tonguereport.report.worker import Setup
from tonguereport.report.worklist import OVERVIEW_FILES, Day, publish

if TYPE_CHECKING:
    from tonguereport.analysis.analyser import Analyser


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
        faults = (one.assessment.status == "unreadable" or one.filing.conflict for one in self.captures)
        failures = (row.failure for row in self.day.rows)
        return not (any(faults) or any(failures) or any(note.is_fault for note in self.day.notices))


def run(photos: str | Path, options: Options | None = None, progress: Progress = silent) -> Result:
    """Analyse every photo under the folder `photos`, and write reports, a worklist and results to `options.out`.

    A photo that cannot be read or filed is part of the result. Anything that stops the whole job raises a
    `TongueReportError`. Nothing is printed, no photo is changed, and the network is never used.
    """
    folder, options = Path(photos), options or Options()
    naming = Naming(options.patient_from, options.patient_pattern, options.date)
    look, model = Look.of(options), load_model(options.model)
    identity, found = model.info(), scan(folder)
    roster_file = Path(options.roster) if options.roster else find_roster(folder)
    roster = read_roster(roster_file) if roster_file else Roster()
    outbox = Outbox(Path(options.out), folder)
    inbox = Path(options.inbox or outbox.folder / "inbox")

    with RenderPool(Setup(look, options.formats)) as pool, open_keeper(options.archive) as keeper:
        paths = survey_files(progress(found.photos, "reading", len(found.photos)), folder)
        proposed, roster_notices = file_photos(list(paths), folder, roster, naming)
        filed, archive_notices = keeper.admit(proposed, roster, inbox)
        filed = sorted(filed, key=lambda pair: _visit_key(*pair))
        fresh = {photo: paths[photo] for photo, _ in filed if not photo.problem and not keeper.knows(photo, identity)}

        analyser = _analyser(model, options, pool, len(fresh)) if fresh else None
        captures = progress(assess_all(filed, fresh, analyser, identity, keeper), "analysing", len(filed))
        groups = groupby(captures, lambda one: _visit_key(one.photo, one.filing))
        issuer = Issuer(look, options.formats, pool, keeper, outbox, for_review=bool(options.archive))
        rows = list(issuer.issue(keeper.whole_visit(tuple(group)) for _, group in groups))
        reissues = issuer.bring_up_to_date(rows)

        notices = [
            *found.closed,
            *_still_true(roster_notices, proposed, filed),
            *archive_notices,
            *reissues,
            *outbox.notices,
        ]
        skipped = found.others_than(roster_file, inbox, *(outbox.folder / name for name in OVERVIEW_FILES))
        day = Day(rows, [photo for photo, _ in filed], identity, notices, skipped)
        if options.archive:
            make_folder(inbox)
            day = replace(day, patients=patients_by_visit(roster), inbox=printable(str(inbox.resolve())))
        written = len(outbox.notices)
        names = publish(day, look, outbox, options.combined)
    day = replace(day, notices=[*notices, *outbox.notices[written:]])
    return Result(day, {key: outbox.folder / name for key, name in names.items()})


def review(decisions: Path, options: Options) -> list[Note]:
    """Take one file of decisions into `options.archive`, and reissue the reports that it changes."""
    assert options.archive
    look = Look.of(options)
    with open_store(Path(options.archive), "write") as store, RenderPool(Setup(look, options.formats)) as pool:
        catalogue, outbox = Catalogue(store), Outbox(Path(options.out), None)
        notices = take_in(catalogue, decisions) or [Note("notice.decisions_known", {"file": printable(decisions.name)})]
        reissues = Issuer(look, options.formats, pool, ArchiveKeeper(catalogue), outbox).bring_up_to_date([])
    return [*notices, *reissues, *outbox.notices, Note("notice.worklist_waits")]


def _visit_key(photo: PhotoFile, filing: Filing) -> tuple[object, bool, str]:
    """Earlier days come first, so that they are in the archive when a later day's history is written."""
    return filing.date, filing.patient is None, filing.patient.id if filing.patient else photo.file


def _still_true(notices: Sequence[Note], proposed: Sequence[Filed], settled: Sequence[Filed]) -> list[Note]:
    """Drop complaints about photos and rows that the archive could match, through an assignment or an earlier run."""
    unknown = {photo for photo, filing in proposed if not filing.patient}
    files = {photo.file for photo, filing in settled if filing.patient and photo in unknown}
    ids = {filing.patient.id for _, filing in settled if filing.patient and filing.matched_by == "assignment"}
    return [
        note
        for note in notices
        if note.values.get("file") not in files and not (note.name == "row_without_photo" and note.values["id"] in ids)
    ]


def _analyser(model: Model, options: Options, pool: RenderPool, photos: int) -> "Analyser":
    """Load torch, and meanwhile find out whether reports can be made."""
    ready = pool.warm_up(photos) if options.formats else None
    from tonguereport.analysis.analyser import Analyser
    from tonguereport.analysis.device import choose_device

    analyser = Analyser(model, choose_device(options.device))
    if ready:
        ready.result()
    return analyser

"""Photos that come one by one: into a watched folder, or uploaded."""

import datetime
import os
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from tonguereport.archive import events, photos, reviews, visits
from tonguereport.clinic import admission
from tonguereport.clinic.assessing import keep
from tonguereport.clinic.clinic import Clinic
from tonguereport.clinic.directory import filing_for, parse_key
from tonguereport.clinic.issuing import Issuer, catch_up
from tonguereport.common.errors import InputError
from tonguereport.intake.filing import file_photos
from tonguereport.intake.photos import decode_photo
from tonguereport.intake.roster import Roster
from tonguereport.intake.scan import scan, survey_file, survey_files
from tonguereport.records import Capture, Filing, Note, PhotoFile

Stamp = tuple[int, int]
#: A look at a large folder is put off until this many times its own cost has passed.
_REST = 5
_RETRY_SECONDS = 10
_PASSING_CAUSES = ("cannot_open", "changed")


@dataclass(frozen=True)
class Arrivals:
    """How many photos were `taken` now, and are `waiting` for their copy to end. The lists have all that holds."""

    taken: int
    waiting: int
    unreadable: list[Capture]
    notices: list[Note]


class Inflow:
    """A watched folder. A file counts once its size and time have stood still for `settle` seconds."""

    def __init__(self, clinic: Clinic, folder: Path, settle: float = 0.4) -> None:
        self._clinic, self._folder, self._settle = clinic, folder, settle
        self._naming = admission.naming_of(clinic.options)
        self._seen: dict[Path, tuple[Stamp, float]] = {}
        self._surveys: dict[Path, tuple[Stamp, PhotoFile]] = {}
        self._roster_read: tuple[Path | None, Stamp | None] | None = None
        self._filed: dict[PhotoFile, Filing] = {}
        self._unreadable: dict[PhotoFile, Capture] = {}
        self._folder_notices: list[Note] = []
        self._roster_notices: list[Note] = []
        self._output_notices: list[Note] = []
        self._waiting, self._changes = 0, -1
        self._next_look = self._next_retry = 0.0

    def take_in(self) -> Arrivals:
        """Take in what is new, and reissue what decisions have outdated. It costs little when there is neither."""
        retry = time.monotonic() >= self._next_retry
        if retry:
            self._next_retry = time.monotonic() + _RETRY_SECONDS
        # A signed report must not wait for a folder that cannot be read.
        changes = self._clinic.store.changes()
        if changes != self._changes or (retry and self._output_notices):
            self._changes = changes
            self._output_notices = [note for note in catch_up(self._clinic) if note.is_fault]
        taken = self._look(retry) if time.monotonic() >= self._next_look else 0
        notices = [*self._folder_notices, *self._roster_notices, *self._output_notices]
        return Arrivals(taken, self._waiting, list(self._unreadable.values()), notices)

    def _look(self, retry: bool) -> int:
        start = time.monotonic()
        found, roster = scan(self._folder, allow_empty=True), admission.roster_file(self._clinic.options, self._folder)
        if found.closed and not (found.photos or found.others):
            raise InputError(found.closed[0])
        settled = self._settled([*found.photos, *filter(None, [roster])])
        self._next_look = start + min(_REST * (time.monotonic() - start), 2 * self._settle)
        self._folder_notices, self._waiting = found.closed, sum(path not in settled for path in found.photos)
        if roster in self._seen and roster not in settled:
            return 0  # Photos would be filed by half a roster.
        if retry:
            self._forget_passing_faults()
        new_roster = (roster, settled.get(roster) if roster else None) != self._roster_read
        if new_roster:
            self._clinic.use_roster(admission.roster_in(self._clinic.options, roster))
        stamps = {path: settled[path] for path in found.photos if path in settled}
        surveys = {path: known for path, known in self._surveys.items() if stamps.get(path) == known[0]}
        if not new_roster and len(surveys) == len(stamps) == len(self._surveys):
            return 0
        new = survey_files(
            (path for path in stamps if path not in surveys), self._folder, self._clinic.options.encoding
        )
        surveys |= {path: (stamps[path], photo) for photo, path in new.items()}
        taken = self._admit({surveys[path][1]: path for path in stamps})
        self._surveys, self._roster_read = surveys, (roster, settled.get(roster) if roster else None)
        return taken

    def _settled(self, paths: Iterable[Path]) -> dict[Path, Stamp]:
        now, seen = time.monotonic(), {}
        for path in paths:
            with suppress(OSError):
                status = os.stat(path)
                stamp, before = (status.st_size, status.st_mtime_ns), self._seen.get(path)
                seen[path] = before if before and before[0] == stamp else (stamp, now)
        self._seen = seen
        return {path: stamp for path, (stamp, since) in seen.items() if now - since >= self._settle}

    def _forget_passing_faults(self) -> None:
        """A file that another program held open is tried again, though it has not changed."""
        causes = ((photo, capture.assessment.reason) for photo, capture in self._unreadable.items())
        again = {photo for photo, cause in causes if cause and cause.name in _PASSING_CAUSES}
        if again:
            self._surveys = {path: known for path, known in self._surveys.items() if known[1] not in again}
            self._filed = {photo: filing for photo, filing in self._filed.items() if photo not in again}

    def _admit(self, paths: dict[PhotoFile, Path]) -> int:
        """All photos are weighed together, as in a run, and only those go on whose filing that changes."""
        clinic, roster = self._clinic, self._clinic.roster or Roster()
        proposed, _ = file_photos(list(paths), self._folder, roster, admission.with_known_issuer(clinic, self._naming))
        only = {photo.sha256 for photo, filing in proposed if self._filed.get(photo) != filing}
        self._roster_notices = list(roster.notices)
        self._unreadable = {
            photo: capture for photo, capture in self._unreadable.items() if photo in paths and photo.sha256 not in only
        }
        issuer, rows = Issuer(clinic, self._folder), []
        filed, notices = admission.settle(clinic, issuer.outbox, proposed, roster, only)
        issuer.recall()
        for row in admission.report_on(clinic, issuer, filed, paths):
            faulty = (capture for capture in row.visit.captures if capture.assessment.status == "unreadable")
            self._unreadable |= {capture.photo: capture for capture in faulty}
            if row.failure or not issuer.outbox.touched.isdisjoint(row.reports.values()):
                rows.append(row)
        self._output_notices = [note for note in catch_up(clinic, issuer, rows) if note.is_fault]
        overtaken = {note.values["file"] for note in notices if note.name == "overtaken"}
        self._filed = {photo: filing for photo, filing in proposed if photo.file not in overtaken}
        return len(filed)


def upload(clinic: Clinic, key: str | None, content: bytes, name: str, by: str) -> Capture:
    """Analyse and archive one photo, and issue its report. Without a visit's key it is filed as a folder's would be."""
    store, photo = clinic.store, _surveyed(clinic, content, name)
    if photos.is_barred(store, photo.sha256):
        raise InputError(Note("error.erased_photo"))
    filing = _upload_filing(clinic, key, photo)
    if (archived := photos.capture(store, photo.sha256)) is None:
        (assessment,) = clinic.analyser.assess([decode_photo(content)])
        with store.transaction():
            keep(store, capture := Capture(photo, filing, assessment, clinic.model), content)
            if (archived := photos.capture(store, photo.sha256)) is None:
                raise InputError(Note("error.erased_photo"))
            visits.mark_outdated(store, archived.visit_key)
            events.log(store, by, "uploaded", capture.patient_id, photo.sha256)
    if key and archived.visit_key != key:
        raise InputError(archived.filing.conflict or Note("error.filed_elsewhere"))
    Issuer(clinic).issue_now(archived.visit_key)
    return photos.with_picture(store, archived)


def _surveyed(clinic: Clinic, content: bytes, name: str) -> PhotoFile:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "upload")).write_bytes(content)
        photo = survey_file(path, path.parent, clinic.options.encoding)
    if photo.problem:
        raise InputError(photo.problem)
    plain = "".join(filter(str.isprintable, PurePosixPath(name.replace("\\", "/")).name))[-100:]
    return replace(photo, file=plain or "upload", modified=datetime.date.today())


def _upload_filing(clinic: Clinic, key: str | None, photo: PhotoFile) -> Filing:
    if key is None:
        naming = admission.with_known_issuer(clinic, admission.naming_of(clinic.options))
        return file_photos([photo], Path("upload"), clinic.roster or Roster(), naming)[0][0][1]
    date, patient_id = parse_key(key)
    filing = filing_for(clinic, patient_id, date)
    if photo.dicom and photo.dicom.patient and not reviews.is_about(photo.dicom.patient, filing.patient):
        raise InputError(Note("error.header_of_another"))
    return filing

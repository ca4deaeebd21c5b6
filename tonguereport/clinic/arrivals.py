"""Photos that come one by one: into a watched folder, or uploaded."""

import datetime
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from tonguereport.archive import events, photos, reviews, visits
from tonguereport.clinic import admission
from tonguereport.clinic.assessing import keep
from tonguereport.clinic.clinic import Clinic
from tonguereport.clinic.directory import filing_for, parse_key
from tonguereport.clinic.issuing import Issuer, catch_up
from tonguereport.clinic.rosters import Rosters
from tonguereport.clinic.settling import Settling, Stamp
from tonguereport.common.errors import InputError, TongueReportError
from tonguereport.intake.filing import file_photos
from tonguereport.intake.photos import decode_photo
from tonguereport.intake.roster import Roster
from tonguereport.intake.scan import is_photo, survey_file, survey_files
from tonguereport.records import Capture, Filing, Note, PhotoFile

#: A look at a large folder is put off until this many times its own cost has passed.
_REST = 3
_RETRY_SECONDS = 10
_PASSING_CAUSES = ("cannot_open", "changed")
#: The worklist says these things itself, and knows what people have settled since.
_SHOWN_BY_ROWS = ("photo_without_row", "row_without_photo", "no_id_in_path", "name_alone", "shot_number")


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
        self._naming, self._settling = admission.naming_of(clinic.options), Settling(folder, settle)
        #: The files as they were when last taken in, and what those that are photos were found to be.
        self._taken: dict[Path, Stamp] | None = None
        self._photos: dict[Path, PhotoFile] = {}
        self._rosters = Rosters(clinic.options, folder)
        self._filed: dict[PhotoFile, Filing] = {}
        self._unreadable: dict[PhotoFile, Capture] = {}
        self._notices: dict[str, list[Note]] = {}
        self._fault: TongueReportError | None = None
        self._waiting, self._changes = 0, -1
        self._next_look = self._next_retry = 0.0

    def take_in(self) -> Arrivals:
        """Take in what is new, and reissue what decisions have outdated. It costs little when there is neither."""
        now, taken = time.monotonic(), 0
        if retry := now >= self._next_retry:
            self._next_retry = now + _RETRY_SECONDS
            self._forget_passing_faults()
        # This comes first, so that it does not wait for a folder that cannot be read.
        if (changes := self._clinic.store.changes()) != self._changes or (retry and self._notices.get("output")):
            self._notices["output"] = [note for note in catch_up(self._clinic) if note.is_fault]
            self._changes = changes
        if now >= self._next_look:
            try:
                taken, self._fault = self._look(), None
            except TongueReportError as error:
                self._fault, self._next_look = error, time.monotonic() + 2 * self._settle
        if self._fault:
            raise self._fault.with_traceback(None)
        notices = [
            note
            for notes in (self._clinic.notices, self._clinic.look.notices, *self._notices.values())
            for note in notes
        ]
        return Arrivals(taken, self._waiting, list(self._unreadable.values()), notices)

    def _look(self) -> int:
        start, options = time.monotonic(), self._clinic.options
        listing = self._settling.look(Path(options.roster) if options.roster else None)
        self._next_look = start + (_REST * (time.monotonic() - start) if self._settle else 0)
        rosters = self._rosters.among((*listing.settled, *listing.changing))
        self._notices["folder"], self._waiting = listing.closed, len(listing.changing.difference(rosters))
        # Photos must not be filed by half a roster.
        if listing.settled == self._taken or listing.changing.intersection(rosters):
            return 0
        if self._rosters.read({path: listing.settled.get(path) for path in rosters}):
            self._clinic.use_rosters(self._rosters)
        known = {path for path, stamp in listing.settled.items() if (self._taken or {}).get(path) == stamp}
        new = (path for path in listing.settled if path not in known and is_photo(path))
        found = {path: photo for path, photo in self._photos.items() if path in known}
        found |= {path: photo for photo, path in survey_files(new, self._folder, options.encoding).items()}
        taken = self._admit({photo: path for path, photo in found.items()})
        self._taken, self._photos = listing.settled, found
        return taken

    def _forget_passing_faults(self) -> None:
        """A file that another program held open is tried again, though it has not changed."""
        for path, photo in list(self._photos.items()) if self._unreadable else ():
            cause = self._unreadable[photo].assessment.reason if photo in self._unreadable else None
            if self._taken and cause and cause.name in _PASSING_CAUSES:
                del self._taken[path], self._photos[path]
                self._filed.pop(photo, None)

    def _admit(self, paths: dict[PhotoFile, Path]) -> int:
        """All photos are weighed together, as in a run, and only those go on whose filing that changes."""
        clinic, issuer, rows = self._clinic, Issuer(self._clinic, self._folder), []
        entered = admission.entered_dates(clinic, issuer.outbox, paths)
        proposed, said = self._rosters.file(paths, admission.with_known_issuer(clinic, self._naming), entered)
        only = {photo.sha256 for photo, filing in proposed if self._filed.get(photo) != filing}
        self._notices["filing"] = [note for note in said if note.name not in _SHOWN_BY_ROWS]
        self._unreadable = {
            photo: capture for photo, capture in self._unreadable.items() if photo in paths and photo.sha256 not in only
        }
        filed, notices = admission.settle(clinic, issuer.outbox, proposed, only)
        issuer.recall()
        for row in admission.report_on(clinic, issuer, filed, paths):
            faulty = (capture for capture in row.visit.captures if capture.assessment.status == "unreadable")
            self._unreadable |= {capture.photo: capture for capture in faulty}
            if row.failure or not issuer.outbox.touched.isdisjoint(row.reports.values()):
                rows.append(row)
        self._notices["output"] = [note for note in catch_up(clinic, issuer, rows) if note.is_fault]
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
        return file_photos([photo], None, clinic.roster or Roster(), naming)[0][0][1]
    date, patient_id = parse_key(key)
    filing = filing_for(clinic, patient_id, date)
    if photo.dicom and photo.dicom.patient and not reviews.is_about(photo.dicom.patient, filing.patient):
        raise InputError(Note("error.header_of_another"))
    return filing

"""The output folder: where each report goes, and which earlier ones a run replaces or withdraws.

index.html, results.json, results.csv     the latest run
reports-2027-01-02/P001_3fa2b1c4.pdf      one report per visit
worklists/2027-01-02_9c1e/                the three files above, kept for every day and photo folder

Only a report that the product wrote, and that no one has changed, is ever replaced or removed.
"""

import datetime
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath

import msgspec

from tonguereport.common.files import printable, remove, require_writable, spare_names, sweep_partials, write_whole
from tonguereport.records import Capture, Note, Visit
from tonguereport.report.ledger import Ledger, Line, hash_of

_LONGEST_LABEL = 40


def file_stem(visit: Visit) -> str:
    """A name that is safe on every system. Its hash keeps ids apart that differ only in case or unsafe characters."""
    label = visit.patient.id if visit.patient else PurePosixPath(visit.label).stem
    identity = [visit.patient is None, visit.label, _photos(visit)]
    safe = re.sub(r"[^\w-]+", "_", label).strip("_-")[:_LONGEST_LABEL] or "report"
    return f"{safe}_{hash_of(msgspec.json.encode(identity))[:8]}"


class Outbox:
    """One job's use of the folder. `photos` is the photo folder, and `notices` what the assistant should know."""

    def __init__(self, folder: Path, photos: Path | None = None) -> None:
        self.folder = folder
        self.source = hash_of(os.fsencode(photos.resolve()))[:6] if photos else ""
        self.notices: list[Note] = []
        #: The reports that this job wrote or removed, by their names within the folder.
        self.touched: set[str] = set()
        self._swept: set[datetime.date] = set()
        self._ledgers: dict[datetime.date, Ledger] = {}

    def prepare(self) -> None:
        require_writable(self.folder)
        sweep_partials(self.folder)

    def write(self, name: str, content: bytes) -> str:
        """Write a worklist's file unless it is there already, and return its name within the folder."""
        path = self.folder / name
        return name if _holds(path, content) else self._noting_spare(path, write_whole(path, content))

    def discard(self, path: Path, wrong: bool = False) -> None:
        if not path.exists():
            return
        try:
            remove(path)
        except OSError:
            self.notices.append(Note("failure.cannot_withdraw", {"file": self._name_of(path)}))
            return
        self.touched.add(self._name_of(path))
        if wrong:
            self.notices.append(Note("notice.withdrawn", {"file": self._name_of(path)}))

    def save(self, visit: Visit, files: Mapping[str, bytes], stem: str) -> dict[str, str]:
        """Write a visit's report, and return each format's name within the folder."""
        ledger, names = self._ledger(visit.date), {}
        ledger.read()
        if visit.date not in self._swept:
            self._swept.add(visit.date)
            sweep_partials(ledger.folder)
        places = {kind: self._places(ledger, stem, kind, visit, content) for kind, content in files.items()}
        chosen = {kind: next(free) for kind, free in places.items()}
        # The ledger comes first, so that even a killed run leaves no report that cannot be withdrawn.
        line = self._line(visit, stem, {chosen[kind].name: hash_of(content) for kind, content in files.items()})
        ledger.add(line)
        for kind, content in files.items():
            path = chosen[kind]
            if not _holds(path, content):
                if (path := write_whole(path, content, places[kind])) != chosen[kind]:
                    ledger.add(line := replace(line, files=line.files | {path.name: hash_of(content)}))
                self._noting_spare(chosen[kind], path)
                self.touched |= {self._name_of(path), self._name_of(chosen[kind])}
            names[kind] = self._name_of(path)
        self._remove_other_copies(ledger, line, names)
        return names

    def adopt(self, visit: Visit, stem: str, hashes: Mapping[str, str]) -> None:
        """Enter in the ledger what the archive knows of a report that an earlier release wrote here."""
        ledger = self._ledger(visit.date)
        if ledger.paths(stem):
            ledger.add(self._line(visit, stem, {f"{stem}.{kind}": name for kind, name in hashes.items()}))

    def recall(self, date: datetime.date, stem: str, hashes: Collection[str], wrong: bool) -> None:
        """Remove these very files, signed or not. What has been issued under the same name since then stays."""
        ledger = self._ledger(date)
        for path in ledger.paths(stem):
            if hash_of(path.read_bytes()) in hashes:
                self.discard(path, wrong)
            elif wrong and not ledger.origin(stem, path):
                self.notices.append(Note("failure.changed_report", {"file": self._name_of(path)}))

    def signed_issue(self, photo: str | None) -> tuple[datetime.date, Line, dict[str, str]] | None:
        """The signed report of this photo that is in the folder, with each format's name."""
        for ledger, line in ((ledger, line) for ledger, line in self._issues(photo) if line.signature):
            origins = ((path, ledger.origin(line.stem, path)) for path in ledger.paths(line.stem))
            if signed := [path for path, origin in origins if origin and origin.signature == line.signature]:
                return ledger.date, line, {path.suffix[1:]: self._name_of(path) for path in signed}
        return None

    def entered_date(self, photo: str | None) -> datetime.date | None:
        """The date that a person gave this photo, if its report is still here."""
        dated = (ledger.date for ledger, line in self._issues(photo) if line.dated and ledger.paths(line.stem))
        return next(dated, None)

    def remove_stale(self, issued: Sequence[tuple[Visit, Collection[str]]], other_days: bool) -> None:
        """Remove the unsigned reports that these visits contradict, or replace in the formats just written."""
        current = {(visit.date, file_stem(visit)) for visit, _ in issued}
        seen = {(visit.date, visit.captures[0].patient_id) for visit, _ in issued}
        for visit, kinds in issued:
            for capture in visit.readable:
                photo, own = capture.photo.sha256, self._ledger(visit.date)
                issues = self._issues(photo) if other_days else ((own, line) for line in own.of_photo(photo))
                for (ledger, _), line in {(ledger, line.stem): line for ledger, line in issues}.items():
                    if (ledger.date, line.stem) in current:
                        continue
                    displaced = line.source == self.source and (ledger.date, line.patient_id) in seen
                    if _contradicts(capture, ledger.date, line, displaced):
                        self._remove_unsigned(ledger, line.stem, None)
                    elif _replaces(visit, ledger.date, line):
                        self._remove_unsigned(ledger, line.stem, kinds)

    def _remove_unsigned(self, ledger: Ledger, stem: str, replaced: Collection[str] | None) -> None:
        """`replaced` has the formats in which there is a newer report, and is None for a wrong one."""
        for path in ledger.paths(stem):
            origin = ledger.origin(stem, path)
            if origin is None and replaced is None:
                self.notices.append(Note("failure.changed_report", {"file": self._name_of(path)}))
            elif origin and not origin.signature and (replaced is None or path.suffix[1:] in replaced):
                self.discard(path, wrong=replaced is None)

    def _remove_other_copies(self, ledger: Ledger, line: Line, names: Mapping[str, str]) -> None:
        """Spare copies of an earlier issue and, once it is signed, the preliminary report in any format."""
        for path in ledger.paths(line.stem):
            if self._name_of(path) not in names.values() and (line.signature or path.suffix[1:] in names):
                origin = ledger.origin(line.stem, path)
                if origin and (
                    not origin.signature or (origin.signature == line.signature and path.suffix[1:] in names)
                ):
                    self.discard(path)

    def _places(self, ledger: Ledger, stem: str, kind: str, visit: Visit, content: bytes) -> Iterator[Path]:
        """The names that a report may take. Only an amendment takes that of a signed one."""
        first = ledger.folder / f"{stem}.{kind}"
        for path in (first, *spare_names(first)):
            if not path.exists() or _holds(path, content):
                yield path
                continue
            with suppress(PermissionError):
                origin = ledger.origin(stem, path)
                if origin and (origin.signature in (None, visit.signature) or visit.state == "amended"):
                    yield path
        yield first.with_stem(f"{stem} ({hash_of(content)[:8]})")

    def _line(self, visit: Visit, stem: str, files: dict[str, str]) -> Line:
        signed = visit.readable if visit.signature else ()
        reviews = {str(capture.photo.sha256): capture.review for capture in signed if capture.review}
        dated = visit.captures[0].filing.date_source == "option"
        return Line(
            stem, visit.captures[0].patient_id, _photos(visit), self.source, files, dated, visit.signature, reviews
        )

    def _ledger(self, date: datetime.date) -> Ledger:
        if date not in self._ledgers:
            self._ledgers[date] = Ledger(self.folder, date)
        return self._ledgers[date]

    @cached_property
    def _days_of_photos(self) -> dict[str, list[Ledger]]:
        """Where each photo had a report before this job."""
        days: dict[str, list[Ledger]] = {}
        for folder in sorted(self.folder.glob("reports-*")):
            with suppress(ValueError):
                ledger = self._ledger(datetime.date.fromisoformat(folder.name.removeprefix("reports-")))
                for photo in ledger.photos:
                    days.setdefault(photo, []).append(ledger)
        return days

    def _issues(self, photo: str | None) -> Iterator[tuple[Ledger, Line]]:
        ledgers = self._days_of_photos.get(str(photo), ())
        return ((ledger, line) for ledger in ledgers for line in reversed(ledger.of_photo(photo)))

    def _noting_spare(self, wanted: Path, written: Path) -> str:
        if written != wanted:
            self.notices.append(
                Note("notice.held_open", {"file": self._name_of(wanted), "spare": self._name_of(written)})
            )
        return self._name_of(written)

    def _name_of(self, path: Path) -> str:
        return printable(path.relative_to(self.folder).as_posix())


def _photos(visit: Visit) -> tuple[str, ...]:
    return tuple(sorted(str(capture.photo.sha256) for capture in visit.readable))


def _holds(path: Path, content: bytes) -> bool:
    with suppress(OSError):
        return path.stat().st_size == len(content) and path.read_bytes() == content
    return False


def _contradicts(capture: Capture, date: datetime.date, line: Line, displaced: bool) -> bool:
    """Whether the photo is now known to be of another patient or day. Merely lacking the roster proves nothing.

    It is `displaced` if the same photo folder now gives that patient other photos of that day.
    """
    if line.patient_id is None:
        return False
    if capture.patient_id == line.patient_id:
        return date != capture.filing.date and capture.filing.date_source != "file_time"
    return capture.patient_id is not None or capture.filing.disputed or displaced


def _replaces(visit: Visit, date: datetime.date, line: Line) -> bool:
    capture = visit.captures[0]
    if line.patient_id is None:
        return capture.patient_id is not None or (date != visit.date and capture.filing.date_source == "option")
    return (capture.patient_id, visit.date) == (line.patient_id, date) and set(line.photos) <= set(_photos(visit))

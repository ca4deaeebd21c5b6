"""The output folder: where each report goes, and which earlier ones a run replaces or withdraws.

index.html, results.json, results.csv     the latest run
reports-2027-01-02/P001_3fa2b1c4.pdf      one report per visit
worklists/2027-01-02_9c1e/                the three files above, kept for every day and photo folder
"""

import datetime
import hashlib
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePosixPath

import msgspec

from tonguereport.common.errors import OutputError
from tonguereport.common.files import OWN_FOLDER_MARK, printable, require_writable, sweep_partials, write_whole
from tonguereport.records import Capture, Note, Report, Visit

COMBINED = "all-reports.pdf"
_LONGEST_LABEL = 40


@dataclass(frozen=True)
class _Issue:
    """One line of a day's ledger, which is also the file that marks the folder as the product's own."""

    stem: str
    patient_id: str | None
    photos: tuple[str, ...]
    source: str


@dataclass(frozen=True)
class _Listed:
    sha256: str | None
    visit_date: datetime.date
    status: str


@dataclass(frozen=True)
class _Results:
    captures: list[_Listed]


def file_stem(visit: Visit) -> str:
    """A name that is safe on every system. Its hash keeps ids apart that differ only in case or unsafe characters."""
    label = visit.patient.id if visit.patient else PurePosixPath(visit.label).stem
    identity = [visit.patient is None, visit.label, sorted(str(one.photo.sha256) for one in visit.readable)]
    safe = re.sub(r"[^\w-]+", "_", label).strip("_-")[:_LONGEST_LABEL] or "report"
    return f"{safe}_{hashlib.sha256(msgspec.json.encode(identity)).hexdigest()[:8]}"


class Outbox:
    """`source` is the photo folder. `notices` collects what the assistant should know about the files."""

    def __init__(self, folder: Path, source: Path | None) -> None:
        require_writable(folder)
        sweep_partials(folder)
        self.folder = folder
        self.notices: list[Note] = []
        self._source = hashlib.sha256(os.fsencode(source.resolve())).hexdigest()[:6] if source else ""
        self._ledgers: dict[datetime.date, set[_Issue]] = {}

    def write(self, name: str, content: bytes) -> str:
        """Write a file unless it is there already, and return its name within the folder."""
        path = self.folder / name
        with suppress(OSError):
            if path.stat().st_size == len(content) and path.read_bytes() == content:
                return name
        written = write_whole(path, content).relative_to(self.folder).as_posix()
        if written != name:
            self.notices.append(Note("notice.held_open", {"file": name, "spare": written}))
        return written

    def discard(self, path: Path) -> bool:
        try:
            path.unlink(missing_ok=True)
        except OSError:
            self.notices.append(Note("failure.cannot_withdraw", {"file": self._name_of(path)}))
            return False
        return True

    def day_folder(self, date: datetime.date) -> str:
        self._ledger(date)
        return f"reports-{date}"

    def save(self, visit: Visit, report: Report) -> dict[str, str]:
        """Write a visit's report, and return each format's name within the folder."""
        photos = tuple(sorted(str(one.photo.sha256) for one in visit.readable))
        issue = _Issue(file_stem(visit), visit.captures[0].patient_id, photos, self._source)
        day = self.day_folder(visit.date)
        if issue not in self._ledger(visit.date):
            # The ledger comes first, so that even a killed run leaves no report that cannot be withdrawn.
            try:
                with (self.folder / day / OWN_FOLDER_MARK).open("ab") as ledger:
                    ledger.write(b"\n" + msgspec.json.encode(issue))
            except OSError as error:
                raise OutputError(f"Cannot write to {self.folder / day}: {error.strerror}.") from error
            self._ledger(visit.date).add(issue)
        return {kind: self.write(f"{day}/{issue.stem}.{kind}", content) for kind, content in report.files.items()}

    def remove_stale(self, issued: Sequence[tuple[Visit, Collection[str]]]) -> None:
        """Remove the reports that these visits contradict, and those that they replace in the formats just written."""
        current = {(visit.date, file_stem(visit)) for visit, _ in issued}
        seen = {(visit.date, visit.captures[0].patient_id) for visit, _ in issued}
        filed = {(visit.date, one.photo.sha256): (one, kinds) for visit, kinds in issued for one in visit.readable}
        for date in {date for date, _ in current if (self.folder / f"reports-{date}").is_dir()}:
            for issue in (issue for issue in self._ledger(date) if (date, issue.stem) not in current):
                now = [filed[date, photo] for photo in issue.photos if (date, photo) in filed]
                same_source = issue.source == self._source
                wrong = same_source and any(
                    _contradicts(one, issue, (date, issue.patient_id) in seen) for one, _ in now
                )
                replaced = len(now) == len(issue.photos) and all(_replaces(one, issue, same_source) for one, _ in now)
                for path in _copies(self.folder, date, issue.stem) if wrong or replaced else ():
                    if wrong:
                        self._withdraw(path)
                    elif path.suffix[1:] in now[0][1]:
                        self.discard(path)

    def withdraw_copies(
        self, out: Path, date: datetime.date, stem: str, hashes: Mapping[str, str], patient_id: str | None
    ) -> None:
        """Remove a wrong report from here and from the folder `out` that it was issued to. Reissued ones stay."""
        folders = (self.folder, out) if out != self.folder.resolve() else (self.folder,)
        for path in (path for folder in folders for path in _copies(folder, date, stem)):
            if hashlib.sha256(path.read_bytes()).hexdigest() in hashes.values():
                # An unidentified report was not wrong, only incomplete.
                (self._withdraw if patient_id else self.discard)(path)

    def worklist_folder(self, captures: Iterable[Capture]) -> str:
        """Where this run's worklist is kept: over an earlier one only if it covers all the same photos."""
        photos = {(one.photo.sha256, one.filing.date) for one in captures}
        last_day = max((date for _, date in photos), default=datetime.date.today())
        for number in count(1):
            name = f"worklists/{last_day}_{self._source}" + f"_{number}" * (number > 1)
            try:
                listed = msgspec.json.decode((self.folder / name / "results.json").read_bytes(), type=_Results).captures
            except (OSError, msgspec.DecodeError):
                break
            if {(one.sha256, one.visit_date) for one in listed if one.status != "unreadable"} <= photos:
                break
        self.write(f"{name}/{OWN_FOLDER_MARK}", b"")
        return name

    def _ledger(self, date: datetime.date) -> set[_Issue]:
        if date not in self._ledgers:
            path, issues = self.folder / f"reports-{date}" / OWN_FOLDER_MARK, set()
            if not path.exists():
                write_whole(path, b"")
            sweep_partials(path.parent)
            for line in path.read_bytes().splitlines():
                with suppress(msgspec.DecodeError):  # A full disk can leave half a line.
                    issues.add(msgspec.json.decode(line, type=_Issue))
            self._ledgers[date] = issues
        return self._ledgers[date]

    def _withdraw(self, report: Path) -> None:
        """Remove a wrong report, and every combined PDF that holds it."""
        holders = [
            combined
            for combined in report.parent.parent.glob(f"worklists/*/{COMBINED}")
            if any(report.name.encode() in path.read_bytes() for path in combined.parent.glob("results*.json"))
        ]
        for path in filter(self.discard, (*holders, report)):
            self.notices.append(Note("notice.withdrawn", {"file": self._name_of(path)}))

    def _name_of(self, path: Path) -> str:
        return printable(path.relative_to(self.folder).as_posix() if path.is_relative_to(self.folder) else str(path))


def _copies(folder: Path, date: datetime.date, stem: str) -> list[Path]:
    """A report's files, under spare names too."""
    return sorted((folder / f"reports-{date}").glob(f"{stem}*"))


def _contradicts(capture: Capture, issue: _Issue, patient_has_other_report: bool) -> bool:
    """Whether the photo is now known not to be that patient's. A run that merely lacks the roster proves nothing."""
    if issue.patient_id is None or capture.patient_id == issue.patient_id:
        return False
    return capture.patient_id is not None or capture.filing.disputed or patient_has_other_report


def _replaces(capture: Capture, issue: _Issue, same_source: bool) -> bool:
    if issue.patient_id is None:
        return same_source and capture.patient_id is not None
    return capture.patient_id == issue.patient_id

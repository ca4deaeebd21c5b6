"""The output folder: where each report goes, and which earlier ones a run replaces or withdraws.

index.html, results.json, results.csv     the latest run
reports-2027-01-02/P001_3fa2b1c4.pdf      one report per visit
worklists/2027-01-02_9c1e/                the three files above, kept for every day and photo folder

Only a report that the product wrote, and that no one has changed, is ever replaced or removed.
"""

import datetime
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

import msgspec

from tonguereport.common.files import printable, remove, require_writable, spare_names, sweep_partials, write_whole
from tonguereport.records import Note, Visit
from tonguereport.report.ledger import Ledger, Ledgers, Line, hash_of, photos_of
from tonguereport.report.released_reviews import ReleasedReviews

_LONGEST_LABEL = 40


def file_stem(visit: Visit) -> str:
    """A name that is safe on every system. Its hash keeps ids apart that differ only in case or unsafe characters."""
    label = visit.patient.id if visit.patient else PurePosixPath(visit.label).stem
    identity = [visit.patient is None, visit.label, photos_of(visit)]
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
        self.ledgers, self._released = Ledgers(folder), ReleasedReviews(folder)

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
        ledger, names = self.ledgers.of_day(visit.date), {}
        ledger.read()
        if visit.date not in self._swept:
            self._swept.add(visit.date)
            sweep_partials(ledger.folder)
        places = {kind: self._places(ledger, stem, kind, visit, content) for kind, content in files.items()}
        chosen = {kind: next(free) for kind, free in places.items()}
        # The ledger comes first, so that even a killed run leaves no report that cannot be withdrawn.
        line = Line.of(visit, stem, {chosen[kind].name: hash_of(content) for kind, content in files.items()})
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

    def has(self, date: datetime.date, stem: str, hashes: Mapping[str, str]) -> bool:
        """Whether these very files of a report lie here."""
        with suppress(OSError):
            folder = self.folder / f"reports-{date}"
            return all(hash_of((folder / f"{stem}.{kind}").read_bytes()) == name for kind, name in hashes.items())
        return False

    def adopt(self, visit: Visit, stem: str, hashes: Mapping[str, str]) -> None:
        """Enter in the ledger what the archive knows of a report that an earlier release wrote here."""
        ledger = self.ledgers.of_day(visit.date)
        if ledger.paths(stem):
            ledger.add(Line.of(visit, stem, {f"{stem}.{kind}": name for kind, name in hashes.items()}))

    def recall(self, date: datetime.date, stem: str, hashes: Collection[str], wrong: bool) -> None:
        """Remove these very files, signed or not. What has been issued under the same name since then stays."""
        ledger = self.ledgers.of_day(date)
        for path in ledger.paths(stem):
            if hash_of(path.read_bytes()) in hashes:
                self.discard(path, wrong)
            elif wrong and not ledger.origin(stem, path):
                self.name_as_wrong(path)

    def name_as_wrong(self, path: Path) -> None:
        self.notices.append(Note("failure.changed_report", {"file": self._name_of(path)}))

    def issues(self, photo: str | None) -> list[tuple[datetime.date, Line]]:
        """The photo's reports that are still in the folder, the latest first."""
        return [(ledger.date, line) for ledger, line in self.ledgers.issues(photo) if ledger.paths(line.stem)]

    def signed_issue(self, photo: str | None) -> tuple[datetime.date, Line, dict[str, str]] | None:
        """The signed report of this photo that is in the folder, with each format's name."""
        for ledger, line in list(self.ledgers.issues(photo)):
            if not ledger.has_hashes(line.stem) and (paths := ledger.paths(line.stem)):
                visit = self._released.signed_visit(paths, line.photos)
                if visit:
                    self.adopt(visit, line.stem, {path.suffix[1:]: hash_of(path.read_bytes()) for path in paths})
        for ledger, line in ((ledger, line) for ledger, line in self.ledgers.issues(photo) if line.signature):
            origins = ((path, ledger.origin(line.stem, path)) for path in ledger.paths(line.stem))
            if signed := [path for path, origin in origins if origin and origin.signature == line.signature]:
                return ledger.date, line, {path.suffix[1:]: self._name_of(path) for path in signed}
        return None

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

    def _noting_spare(self, wanted: Path, written: Path) -> str:
        if written != wanted:
            self.notices.append(
                Note("notice.held_open", {"file": self._name_of(wanted), "spare": self._name_of(written)})
            )
        return self._name_of(written)

    def _name_of(self, path: Path) -> str:
        return printable(path.relative_to(self.folder).as_posix())


def _holds(path: Path, content: bytes) -> bool:
    with suppress(OSError):
        return path.stat().st_size == len(content) and path.read_bytes() == content
    return False

"""What a run remembers. `Keeper` remembers nothing, so the pipeline reads the same with and without an archive."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tonguereport.archive.catalogue import Catalogue, Issued
from tonguereport.archive.decisions import take_in_folder
from tonguereport.archive.refiling import reconcile
from tonguereport.archive.store import open_store
from tonguereport.common.files import printable
from tonguereport.intake.roster import Roster
from tonguereport.records import Capture, Filed, Filing, ModelInfo, Note, PhotoFile, Report, Visit


class Keeper:
    def admit(self, filed: Sequence[Filed], roster: Roster, inbox: Path) -> tuple[Sequence[Filed], list[Note]]:
        """Take in new decisions, leave out erased photos, and settle whose the others are."""
        return filed, []

    def knows(self, photo: PhotoFile, model: ModelInfo) -> bool:
        return False

    def recall(self, photo: PhotoFile, filing: Filing, model: ModelInfo) -> Capture:
        raise LookupError(photo.file)

    def keep(self, capture: Capture, original: bytes) -> Capture:
        """Store a new result, and return it with the review that stands."""
        return capture

    def whole_visit(self, captures: tuple[Capture, ...]) -> Visit:
        return Visit(captures)

    def issued(self, visit: Visit, id_of: Callable[[Visit], str], formats: Collection[str]) -> Report | None:
        return None

    def keep_report(self, visit: Visit, report: Report, stem: str, out: Path, lang: str) -> None:
        pass

    def outdated(self, done: Collection[str | None]) -> Iterator[Visit]:
        """The visits whose reports need reissuing, besides those of the photos `done`."""
        return iter(())

    def withdrawn(self) -> list[Issued]:
        """The reports that refiling has made wrong since the archive was last up to date."""
        return []

    def mark_up_to_date(self) -> None:
        pass


class ArchiveKeeper(Keeper):
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._store = catalogue, catalogue.store

    def admit(self, filed: Sequence[Filed], roster: Roster, inbox: Path) -> tuple[Sequence[Filed], list[Note]]:
        notices = take_in_folder(self._catalogue, inbox)
        allowed = [(photo, filing) for photo, filing in filed if not self._store.latest("barred", photo.sha256)]
        if len(allowed) < len(filed):
            notices.append(Note("notice.erased", {"count": len(filed) - len(allowed)}))
        decided, refilings = reconcile(self._catalogue, allowed, roster)
        return [(photo, decided.get(photo.sha256, filing)) for photo, filing in allowed], notices + refilings

    def knows(self, photo: PhotoFile, model: ModelInfo) -> bool:
        return any(version.model.sha256 == model.sha256 for _, version in self._catalogue.versions(photo.sha256))

    def recall(self, photo: PhotoFile, filing: Filing, model: ModelInfo) -> Capture:
        capture = self._catalogue.capture(photo.sha256)
        assert capture
        if capture.model.sha256 != model.sha256:
            with self._store.transaction():
                self._catalogue.reinstate(capture, model)
            return self.recall(photo, filing, model)
        return replace(self._catalogue.with_picture(capture), photo=photo, filing=filing)

    def keep(self, capture: Capture, original: bytes) -> Capture:
        if self.knows(capture.photo, capture.model):  # A copy under another name came first.
            return self.recall(capture.photo, capture.filing, capture.model)
        with self._store.transaction():
            self._catalogue.add(capture, original)
        return replace(capture, review=self._catalogue.review(capture.photo.sha256, capture.patient_id))

    def whole_visit(self, captures: tuple[Capture, ...]) -> Visit:
        return self._catalogue.whole_visit(captures)

    def issued(self, visit: Visit, id_of: Callable[[Visit], str], formats: Collection[str]) -> Report | None:
        earlier = self._catalogue.issued(visit.readable[0].photo.sha256)
        report_id = id_of(visit) if earlier else ""
        for _, report in reversed(earlier):
            if report.id == report_id and set(formats) <= report.files.keys():
                stored = {kind: report.files[kind] for kind in formats}
                return Report(report_id, {kind: self._store.get(name) for kind, name in stored.items()}, stored=stored)
        return None

    def keep_report(self, visit: Visit, report: Report, stem: str, out: Path, lang: str) -> None:
        own = tuple(str(one.photo.sha256) for one in visit.readable)
        history = tuple(str(one.photo.sha256) for earlier in visit.earlier for one in earlier.captures)
        with self._store.transaction():
            files = report.stored or {kind: self._store.put(content) for kind, content in report.files.items()}
            place = printable(str(out.resolve()))
            issued = Issued(report.id, stem, visit.captures[0].patient_id, visit.date, own, history, files, place, lang)
            if issued not in (earlier for _, earlier in self._catalogue.issued(own[0])):
                self._catalogue.add_issued(visit, issued)

    def outdated(self, done: Collection[str | None]) -> Iterator[Visit]:
        captures = filter(None, (self._catalogue.capture(photo) for photo in self._outdated() if photo not in done))
        leads = {(one.patient_id or one.photo.sha256, one.filing.date): one for one in captures}
        return (self.whole_visit((self._catalogue.with_picture(lead),)) for lead in leads.values())

    def withdrawn(self) -> list[Issued]:
        reports = (report for photo in self._outdated() for _, report in self._catalogue.issued(photo))
        return list(filter(self._catalogue.is_withdrawn, reports))

    def mark_up_to_date(self) -> None:
        if self._outdated():
            with self._store.transaction():
                self._store.database.execute("DELETE FROM outdated")

    def _outdated(self) -> list[str]:
        return [photo for (photo,) in self._store.database.execute("SELECT photo FROM outdated")]


@contextmanager
def open_keeper(archive: str | Path | None) -> Iterator[Keeper]:
    if archive is None:
        yield Keeper()
    else:
        with open_store(Path(archive), "create") as store:
            yield ArchiveKeeper(Catalogue(store))

"""Issuing reports: rendered, or taken from the archive if nothing changed, then kept and written out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tonguereport.archive.keeper import Keeper
from tonguereport.common.batches import mapped_ahead
from tonguereport.common.verdict import verdict_of
from tonguereport.records import Note, Report, Visit
from tonguereport.report.figures import thumbnail
from tonguereport.report.look import Look
from tonguereport.report.outbox import Outbox, file_stem
from tonguereport.report.pool import RenderPool
from tonguereport.report.worklist import Row

_NO_REPORT = Report("", {})


@dataclass(frozen=True)
class Issuer:
    """`for_review` also writes the large pictures that the worklist's review page shows."""

    look: Look
    formats: tuple[str, ...]
    pool: RenderPool
    keeper: Keeper
    outbox: Outbox
    for_review: bool = False

    def issue(self, visits: Iterable[Visit]) -> Iterator[Row]:
        rendered = self.pool.render((visit, self._known(visit)) for visit in visits)
        for visit, report, small in mapped_ahead(_with_thumbnail, rendered, threads=1):
            names = {}
            if report.files:
                self.keeper.keep_report(visit, report, file_stem(visit), self.outbox.folder, self.look.lang)
                names = self.outbox.save(visit, report)
            light = Visit(tuple(one.without_pictures() for one in visit.captures))
            yield Row(light, small, names, report.failure, self._pictures(visit))

    def bring_up_to_date(self, rows: Sequence[Row]) -> list[Note]:
        """Reissue other visits that decisions or refiled photos have outdated, and withdraw what is now wrong."""
        reissued = list(
            self.issue(self.keeper.outdated({one.photo.sha256 for row in rows for one in row.visit.captures}))
        )
        for report in self.keeper.withdrawn():
            self.outbox.withdraw_copies(Path(report.out), report.date, report.stem, report.files, report.patient_id)
        self.outbox.remove_stale([(row.visit, row.reports.keys()) for row in (*rows, *reissued)])
        if (
            self.formats
            and not any(row.failure for row in reissued)
            and not any(one.is_fault for one in self.outbox.notices)
        ):
            self.keeper.mark_up_to_date()
        notices = [Note("notice.reissued", {"file": name}) for row in reissued for name in row.reports.values()]
        return notices + [row.failure for row in reissued if row.failure]

    def _known(self, visit: Visit) -> Report | None:
        if not self.formats or not visit.readable:
            return _NO_REPORT
        return self.keeper.issued(visit, self.look.report_id, self.formats)

    def _pictures(self, visit: Visit) -> dict[str, tuple[str, Sequence[int]]]:
        pictures: dict[str, tuple[str, Sequence[int]]] = {}
        for capture in visit.readable if self.for_review else ():
            photo, exhibit = str(capture.photo.sha256), capture.assessment.exhibit
            assert exhibit
            name = f"{self.outbox.day_folder(visit.date)}/pictures/{photo[:12]}_{capture.model.sha256[:6]}.jpg"
            pictures[photo] = self.outbox.write(name, exhibit.picture), exhibit.window
        return pictures


def _with_thumbnail(rendered: tuple[Visit, Report]) -> tuple[Visit, Report, bytes | None]:
    exhibit = verdict_of(rendered[0]).lead.assessment.exhibit
    return *rendered, thumbnail(exhibit) if exhibit else None

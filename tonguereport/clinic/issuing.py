"""Issuing reports: rendered or taken from the archive, then kept and written out. Also recalling the wrong ones."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from tonguereport.archive import pacs, reports, visits
from tonguereport.archive.reports import Issued
from tonguereport.clinic.clinic import Clinic
from tonguereport.clinic.editions import Edition, Plan, Planner, flags_of
from tonguereport.common.batches import mapped_ahead
from tonguereport.common.files import printable
from tonguereport.records import Delivery, Note, Report, Visit
from tonguereport.report import kept_worklists
from tonguereport.report.day import Row
from tonguereport.report.figures import thumbnail
from tonguereport.report.outbox import Outbox
from tonguereport.report.stale_reports import remove_stale

_NOTHING = Report("", {})


class Issuer:
    """One job's issuing. `photos` is the folder that the job reads, if it reads one."""

    def __init__(self, clinic: Clinic, photos: Path | None = None) -> None:
        self._clinic = clinic
        self.outbox = Outbox(Path(clinic.options.out), photos)
        self.planner = Planner(clinic, self.outbox)
        self._place = printable(str(self.outbox.folder.resolve()))

    def issue(self, plans: Iterable[Plan]) -> Iterator[Row]:
        for plan, made, small in mapped_ahead(_with_thumbnail, self._rendered(plans), threads=1):
            yield self._finish(plan, made, small)

    def issue_now(self, key: str) -> Row | None:
        """One archived visit's reports, ahead of any batch."""
        if reports.recalled(self._clinic.store):  # A withdrawn report may still hold the name that this one needs.
            catch_up(self._clinic)
        if (plan := self.planner.of_visit(key)) is None:
            return None
        made = [self._clinic.renderer.make(edition.visit) if edition.to_make else _NOTHING for edition in plan.editions]
        return self._finish(plan, made, None)

    def recall(self) -> None:
        """Remove withdrawn and amended reports from every folder that they went to."""
        store, others = self._clinic.store, dict[str, Outbox]()
        for report in reports.recalled(store):
            elsewhere = [folder for folder in reports.folders(store, report.number) if folder != self._place]
            outboxes = [self.outbox, *(others.setdefault(folder, Outbox(Path(folder))) for folder in elsewhere)]
            before = sum(map(_held_open, outboxes))
            for outbox in outboxes:
                # An unidentified report was not wrong, only incomplete.
                wrong = report.state == "withdrawn" and report.patient is not None
                outbox.recall(report.date, report.stem, report.files.values(), wrong)
            if report.state == "withdrawn":
                held = pacs.holdings(store, [report.id])
                self.outbox.notices += [note for note in held if note not in self.outbox.notices]
            if sum(map(_held_open, outboxes)) == before:
                reports.end_recall(store, report.number)
        for folder, outbox in others.items():
            kept_worklists.renew(outbox, self._clinic.look, [], archived=False, combine=False)
            named = (
                replace(note, values={**note.values, "file": f"{folder}/{note.values['file']}"})
                for note in outbox.notices
            )
            self.outbox.notices += named

    def reissue(self) -> tuple[list[Row], list[int]]:
        """Issue the visits that wait for it. Returns their rows, and the stamps of those that are done."""
        self.recall()
        waiting, before = visits.outdated(self._clinic.store), set(self.outbox.touched)
        rows = list(self.issue(filter(None, map(self.planner.of_visit, waiting))))
        self.recall()
        written = {name for row in rows for name in row.reports.values()} & (self.outbox.touched - before)
        self.outbox.notices += [Note("notice.reissued", {"file": name}) for name in sorted(written)]
        failed = {row.visit.key for row in rows if row.failure}
        return rows, [stamp for key, stamp in waiting.items() if key not in failed and self._clinic.options.formats]

    def tidy(self, rows: Sequence[Row], other_days: bool) -> None:
        """The archive recalls its own reports. The ledgers also know those of runs that were made without it."""
        remove_stale(self.outbox, [(row.visit, row.reports.keys()) for row in rows], other_days)

    def _rendered(self, plans: Iterable[Plan]) -> Iterator[tuple[Plan, list[Report]]]:
        started: deque[Plan] = deque()

        def jobs() -> Iterator[tuple[Visit, Report | None]]:
            for plan in plans:
                started.append(plan)
                yield plan.visit, _NOTHING  # It announces the plan, which may have no edition.
                yield from ((edition.visit, None if edition.to_make else _NOTHING) for edition in plan.editions)

        results = self._clinic.renderer.render(jobs())
        for _ in results:
            plan = started.popleft()
            yield plan, [report for _, report in islice(results, len(plan.editions))]

    def _finish(self, plan: Plan, made: Sequence[Report], small: bytes | None) -> Row:
        names = [self._save(plan, edition, report) for edition, report in zip(plan.editions, made, strict=True)]
        self.outbox.notices += [note for report in made for note in report.notices if note not in self.outbox.notices]
        if plan.standing.to_amend:
            flagged = Note("notice.to_amend", {"id": plan.visit.label, "date": str(plan.visit.date)})
            self.outbox.notices += [flagged] * (flagged not in self.outbox.notices)
        failure = next((report.failure for report in made if report.failure), None)
        light = replace(plan.visit, captures=tuple(capture.without_pictures() for capture in plan.visit.captures))
        signed = names[0] if len(names) > 1 else {}
        return Row(
            light, small, names[-1] if names else {}, failure, signed, flags_of(plan.standing), self._delivery(plan)
        )

    def _delivery(self, plan: Plan) -> Delivery | None:
        if not (self._clinic.options.pacs and plan.standing.signature):
            return None
        store = self._clinic.store
        signed = reports.latest_by_format(reports.of_signature(store, plan.standing.signature), ["pdf"]).values()
        return next(iter(pacs.deliveries(store, [report.id for report in signed]).values()), None)

    def _save(self, plan: Plan, edition: Edition, report: Report) -> Mapping[str, str]:
        if not self._clinic.has_archive:
            return self.outbox.save(edition.visit, report.files, edition.stem) if report.files else edition.placed
        store = self._clinic.store
        with store.transaction():
            if not plan.holds(store, edition):
                visits.mark_outdated(store, plan.visit.key)
                return {}
            stored = self._keep(plan, edition, report) if report.files else edition.stored
            for number in {issued.number for issued in stored.values()}:
                reports.add_folder(store, number, self._place)
        files = {kind: store.get(issued.files[kind]) for kind, issued in stored.items()}
        # This turn writes nothing to the archive. It keeps a withdrawal from slipping in ahead of the file.
        with store.transaction():
            return self.outbox.save(edition.visit, files, edition.stem) if files and plan.holds(store, edition) else {}

    def _keep(self, plan: Plan, edition: Edition, report: Report) -> dict[str, Issued]:
        """Store what was made, unless another process was first."""
        store, formats, visit = self._clinic.store, self._clinic.options.formats, edition.visit
        if edition.signature:
            stored = reports.latest_by_format(reports.of_signature(store, edition.signature), formats)
        else:
            same = [issued for issued in reports.preliminary(store, visit.key, plan.basis) if issued.id == report.id]
            stored = reports.latest_by_format(same, formats)
        if files := {kind: store.put(content) for kind, content in report.files.items() if kind not in stored}:
            history = [capture.photo.sha256 for earlier in visit.earlier for capture in earlier.captures]
            making = replace(self.planner.making, basis=plan.basis)
            number = reports.add(store, visit, report.id, edition.stem, files, making, edition.signature, history)
            stored |= dict.fromkeys(files, reports.by_number(store, number))
            for capture in visit.readable if edition.signature else ():
                for amended in (
                    issued for issued in reports.of_photo(store, capture.photo.sha256) if issued.superseded
                ):
                    reports.recall(store, amended.number)
        return stored


def catch_up(clinic: Clinic, issuer: Issuer | None = None, issued: Sequence[Row] = ()) -> list[Note]:
    """Reissue what decisions have outdated, and renew the worklists that name it or the rows just `issued`."""
    issuer = issuer or Issuer(clinic)
    rows, done = issuer.reissue()
    newest = list({row.visit.key: row for row in (*issued, *rows)}.values())
    issuer.tidy(newest, other_days=False)
    kept_worklists.renew(issuer.outbox, clinic.look, newest, archived=True)
    visits.mark_up_to_date(clinic.store, done)
    return [*issuer.outbox.notices, *(row.failure for row in newest if row.failure)]


def _with_thumbnail(rendered: tuple[Plan, list[Report]]) -> tuple[Plan, list[Report], bytes | None]:
    exhibit = rendered[0].exhibit
    return *rendered, thumbnail(exhibit) if exhibit else None


def _held_open(outbox: Outbox) -> int:
    return sum(note.name == "cannot_withdraw" for note in outbox.notices)

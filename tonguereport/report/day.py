"""What a worklist shows: a run's visits, each with its reports."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from tonguereport.common.verdict import Verdict, verdict_of
from tonguereport.records import Capture, Delivery, ModelInfo, Note, Patient, PhotoFile, State, Visit


@dataclass(frozen=True)
class Row:
    """A finished visit, without its large pictures. Names are relative to the output folder."""

    visit: Visit
    thumbnail: bytes | None = field(repr=False)
    reports: Mapping[str, str]
    failure: Note | None = None
    #: The signed report, where a later photo has put a preliminary one beside it.
    signed_reports: Mapping[str, str] = field(default_factory=dict)
    #: Why the signed report needs amending, or a physician's request for a retake.
    flags: tuple[Note, ...] = ()
    #: How far the signed report is on its way to the PACS, if the clinic has one.
    delivery: Delivery | None = None

    @cached_property
    def verdict(self) -> Verdict:
        return verdict_of(self.visit)

    @property
    def state(self) -> State:
        states = {capture.state for capture in self.visit.readable}
        return states.pop() if len(states) == 1 else "preliminary"

    @property
    def needs(self) -> tuple[bool, ...]:
        """The reasons to look at a row first, the most pressing first."""
        verdict = self.verdict
        return (
            verdict.retake is not None or any(flag.name == "retake_asked" for flag in self.flags),
            bool(self.failure) or any(capture.assessment.status == "unreadable" for capture in self.visit.captures),
            verdict.lead.filing.conflict is not None,
            self.visit.patient is None,
            bool(self.signed_reports or self.flags or (self.delivery and self.delivery.state == "refused")),
            verdict.finding == "mixed" or (verdict.borderline and not verdict.review),
        )

    def reports_of(self, capture: Capture) -> Mapping[str, str]:
        return self.signed_reports if self.signed_reports and capture.state != "preliminary" else self.reports


@dataclass(frozen=True)
class Day:
    """What one run found. `suggested` has the patients whom unidentified photos may show."""

    rows: Sequence[Row]
    photos: Sequence[PhotoFile]
    model: ModelInfo
    notices: Sequence[Note]
    skipped: Mapping[str, int]
    suggested: Mapping[str, Patient] = field(default_factory=dict)

    @property
    def captures(self) -> list[Capture]:
        return [capture for capture, _ in self.found]

    @property
    def found(self) -> list[tuple[Capture, Row]]:
        """The folder's own photos. A visit may also hold archived ones from elsewhere."""
        rows = {capture.photo: (capture, row) for row in self.rows for capture in row.visit.captures}
        return [rows[photo] for photo in sorted(self.photos, key=lambda photo: photo.file) if photo in rows]

    @property
    def skipped_tally(self) -> str:
        return ", ".join(f"{count} {kind}" for kind, count in self.skipped.items())

    @property
    def counts(self) -> Counter[str]:
        """Visits by the finding that stands, by their report's state, and by the flags that cut across both."""
        counts: Counter[str] = Counter()
        for row in self.rows:
            verdict = row.verdict
            counts.update(["retake" if verdict.retake else verdict.finding, row.state])
            counts.update(borderline=verdict.borderline and not verdict.review, unidentified=row.visit.patient is None)
        return counts

    def updated(self, newer: Sequence[Row]) -> Day:
        """The same files, with these rows in place of what the list said of their photos."""
        moved = {capture.photo.sha256 for row in newer for capture in row.visit.readable}
        keys = {row.visit.key for row in newer}
        files: dict[str | None, list[PhotoFile]] = {}
        for photo in self.photos:
            files.setdefault(photo.sha256, []).append(photo)
        rows, unreadable, links = [], {}, {}
        for row in self.rows:
            left = tuple(capture for capture in row.visit.captures if capture.photo.sha256 not in moved)
            if row.visit.key in keys and len(left) < len(row.visit.captures):
                unreadable[row.visit.key] = [capture for capture in left if capture.assessment.status == "unreadable"]
                links[row.visit.key] = row.reports
            elif left:
                rows.append(replace(row, visit=replace(row.visit, captures=left)))
        for row in newer:
            if any(capture.photo.sha256 in files for capture in row.visit.captures):
                captures = [
                    replace(capture, photo=photo)
                    for capture in row.visit.readable
                    for photo in files.get(capture.photo.sha256, [capture.photo])
                ]
                visit = replace(row.visit, captures=(*captures, *unreadable.get(row.visit.key, ())))
                rows.append(replace(row, visit=visit, reports={**links.get(visit.key, {}), **row.reports}))
        return replace(self, rows=sorted(rows, key=lambda row: order_of(row.visit.captures[0])))


def order_of(capture: Capture) -> tuple[object, bool, str]:
    return capture.filing.date, capture.patient_id is None, capture.patient_id or capture.photo.file

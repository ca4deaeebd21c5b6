"""The archive's records as captures, visits and issued reports."""

import datetime
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby

import msgspec

from tonguereport.archive.store import Record, Store
from tonguereport.common.verdict import verdict_of
from tonguereport.records import Capture, Filing, ModelInfo, Review, Visit

_IS_CURRENT = """kind = 'capture' AND id = (
    SELECT max(id) FROM records AS later WHERE later.photo = records.photo AND later.kind = 'capture')"""


@dataclass(frozen=True)
class Issued:
    """A report as issued. `files` maps formats to hashes, and `history` has the earlier photos that it speaks of."""

    id: str
    stem: str
    patient_id: str | None
    date: datetime.date
    photos: tuple[str, ...]
    history: tuple[str, ...]
    files: Mapping[str, str]
    out: str
    lang: str


class Catalogue:
    def __init__(self, store: Store) -> None:
        self.store = store

    def capture(self, photo: str | None) -> Capture | None:
        """A photo's current version, without its picture."""
        record = self.store.latest("capture", photo) if photo else None
        return self._reviewed(record) if record else None

    def captures(
        self, patient_id: str | None = None, first: datetime.date | None = None, last: datetime.date | None = None
    ) -> Iterator[Capture]:
        """Current versions by date, without their pictures."""
        span = [str(first or datetime.date.min), str(last or datetime.date.max)]
        whose = [] if patient_id is None else [patient_id]
        where = f"{'patient = ? AND' * len(whose)} date BETWEEN ? AND ? AND {_IS_CURRENT} ORDER BY date, id"
        return map(self._reviewed, self.store.select(where, *whose, *span))

    def versions(self, photo: str | None) -> list[tuple[Record, Capture]]:
        records = self.store.select("photo = ? AND kind = 'capture' ORDER BY id", photo)
        return [(record, msgspec.json.decode(record.body, type=Capture)) for record in records]

    def review(self, photo: str | None, patient_id: str | None) -> Review | None:
        """A review written about another patient does not follow a refiled photo: its note may speak of them."""
        where = "photo = ? AND kind = 'review' AND coalesce(+patient, ?2) IS ?2 ORDER BY id DESC LIMIT 1"
        record = next(self.store.select(where, photo, patient_id), None)
        return msgspec.json.decode(record.body, type=Review) if record else None

    def with_picture(self, capture: Capture) -> Capture:
        record, exhibit = self.store.latest("capture", capture.photo.sha256), capture.assessment.exhibit
        assert record and exhibit
        exhibit = replace(exhibit, picture=self.store.get(record.files.split()[1]))
        return replace(capture, assessment=replace(capture.assessment, exhibit=exhibit))

    def add(self, capture: Capture, original: bytes) -> None:
        exhibit = capture.assessment.exhibit
        assert exhibit
        files = [self.store.put(original), self.store.put(exhibit.picture)]
        assessment = replace(capture.assessment, exhibit=replace(exhibit, picture=b""))
        self._add_version(replace(capture, assessment=assessment), files)

    def refile(self, capture: Capture, filing: Filing) -> None:
        """Add a version under another filing, and note which reports that outdates."""
        photo, former = capture.photo.sha256, capture.filing
        record = self.store.latest("capture", photo)
        assert record
        self._add_version(replace(capture, filing=filing), record.files.split())
        patient_id = filing.patient.id if filing.patient else None
        moved = (capture.patient_id, former.date) != (patient_id, filing.date)
        self.mark_outdated(photo)
        for owner in filter(None, {capture.patient_id, patient_id} if moved else ()):
            for other in list(self.captures(owner, min(former.date, filing.date))):
                self.mark_outdated(other.photo.sha256)

    def reinstate(self, capture: Capture, model: ModelInfo) -> None:
        """Make what a model found before the current version again, without analysing anew."""
        record, version = next(
            one for one in self.versions(capture.photo.sha256) if one[1].model.sha256 == model.sha256
        )
        self._add_version(replace(capture, assessment=version.assessment, model=version.model), record.files.split())

    def mark_outdated(self, photo: str | None) -> None:
        """Kept in the database, so that a run that is killed still leaves the reissuing to the next."""
        self.store.database.execute("REPLACE INTO outdated VALUES (?)", (photo,))

    def whole_visit(self, captures: tuple[Capture, ...]) -> Visit:
        """These captures, with the visit's other archived photos and the patient's earlier visits."""
        patient_id, date = captures[0].patient_id, captures[0].filing.date
        if patient_id is None:
            return Visit(captures)
        have = {one.photo.sha256 for one in captures}
        known = [one for one in self.captures(patient_id, last=date) if one.photo.sha256 not in have]
        same_day = tuple(self.with_picture(one) for one in known if one.filing.date == date)
        days = groupby((one for one in known if one.filing.date < date), lambda one: one.filing.date)
        earlier = [Visit(tuple(day)) for _, day in days]
        if earlier:
            earlier[-1] = Visit(tuple(map(self.with_picture, earlier[-1].captures)))
        return Visit(captures + same_day, tuple(reversed(earlier)))

    def issued(self, photo: str | None) -> list[tuple[Record, Issued]]:
        """The reports of this photo's own visit, oldest first."""
        records = self.store.select("photo = ? AND kind = 'report' ORDER BY id", photo)
        reports = ((record, msgspec.json.decode(record.body, type=Issued)) for record in records)
        return [(record, report) for record, report in reports if photo in report.photos]

    def add_issued(self, visit: Visit, report: Issued) -> None:
        # The last visit's photo gets the record too, so that erasing it finds every report that shows it.
        shown = [verdict_of(earlier).lead.photo.sha256 for earlier in visit.earlier[:1]]
        for photo in (*report.photos, *shown):
            self.store.add("report", report, photo, report.patient_id, visit.date, list(report.files.values()))

    def last_options(self) -> dict[str, str]:
        """The folder, language and format of the latest report, as options of a run."""
        record = next(self.store.select("+kind = 'report' ORDER BY id DESC LIMIT 1"), None)
        if record is None:
            return {"format": "none"}
        report = msgspec.json.decode(record.body, type=Issued)
        return {
            "out": report.out,
            "lang": report.lang,
            "format": "both" if len(report.files) > 1 else min(report.files),
        }

    def is_withdrawn(self, report: Issued) -> bool:
        """Whether the report speaks of a photo that has since turned out to be someone else's, or of another day."""
        now = {photo: self.store.latest("capture", photo) for photo in (*report.photos, *report.history)}
        return not all(
            record
            and record.patient == report.patient_id
            and (record.date == str(report.date) or photo in report.history)
            for photo, record in now.items()
        )

    def _add_version(self, capture: Capture, files: list[str]) -> None:
        body = replace(capture, review=None)
        self.store.add("capture", body, capture.photo.sha256, capture.patient_id, capture.filing.date, files)

    def _reviewed(self, record: Record) -> Capture:
        capture = msgspec.json.decode(record.body, type=Capture)
        review = self.review(record.photo, record.patient)
        return replace(capture, review=review) if review else capture

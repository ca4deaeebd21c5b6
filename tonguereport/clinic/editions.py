"""Which reports a visit has: a signed one, a preliminary one, or both. Each is stored already, or still to be made."""

import datetime
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import msgspec

from tonguereport import __version__
from tonguereport.archive import photos, reports, visits
from tonguereport.archive.reports import Issued, Making
from tonguereport.archive.store import Store
from tonguereport.clinic.clinic import Clinic
from tonguereport.common.verdict import verdict_of
from tonguereport.records import Capture, Exhibit, Note, Visit
from tonguereport.report.outbox import Outbox, file_stem


@dataclass(frozen=True)
class Edition:
    """One report. `stored` has the formats that the archive holds, and `placed` the names of files to leave alone."""

    visit: Visit
    stem: str
    to_make: bool
    signature: int | None = None
    stored: Mapping[str, Issued] = field(default_factory=dict)
    placed: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    """A visit as it stood, with its editions, the newest last. `basis` and `standing` tell whether it still does."""

    visit: Visit
    exhibit: Exhibit | None
    editions: tuple[Edition, ...]
    basis: str = ""
    standing: visits.Standing = field(default_factory=visits.Standing)

    def holds(self, store: Store, edition: Edition) -> bool:
        same_signature = visits.standing(store, self.visit.key).signature == self.standing.signature
        return same_signature and (bool(edition.signature) or visits.basis(store, self.visit.key) == self.basis)


class Planner:
    def __init__(self, clinic: Clinic, outbox: Outbox) -> None:
        self._clinic, self._outbox, self._formats = clinic, outbox, clinic.options.formats
        options, look = clinic.options, clinic.look
        letterhead = _digest(options.paper, options.clinic_name, options.footer, look.logo)
        self.making = Making(look.lang, "", letterhead, _digest(__version__, look.templates))

    def of_folder(self, captures: Sequence[Capture]) -> Iterator[Plan]:
        """The plan for a folder's photos of one visit. There are several if someone has just moved one of them."""
        unreadable = [capture for capture in captures if capture.assessment.status == "unreadable"]
        if len(unreadable) == len(captures) and not (self._clinic.has_archive and captures[0].patient_id):
            yield Plan(Visit(tuple(captures)), None, ())
        elif not self._clinic.has_archive:
            yield self._without_archive(captures)
        else:
            readable = [capture.photo.sha256 for capture in captures if capture.assessment.status != "unreadable"]
            keys = [key for photo in readable if (key := visits.key_of(self._clinic.store, photo))]
            plans = [self.of_visit(key, captures) for key in dict.fromkeys(keys or [captures[0].visit_key])]
            yield from filter(None, plans)
            if unreadable and not any(plan and plan.visit.key == unreadable[0].visit_key for plan in plans):
                yield Plan(Visit(tuple(unreadable)), None, ())

    def of_visit(self, key: str, in_folder: Sequence[Capture] = ()) -> Plan | None:
        """An archived visit, with its photos under the names that they have `in_folder`."""
        store = self._clinic.store
        with store.snapshot():
            if not (archived := photos.of_visit(store, key)):
                return None
            basis, standing = visits.basis(store, key), visits.standing(store, key)
            visit = visits.visit_of(store, _as_in_folder(archived, in_folder))
            editions = [self._signed(standing.signature)] if standing.signature else []
            if not visit.signature:
                editions.append(self._preliminary(visit, basis))
        lead = photos.with_picture(store, verdict_of(visit).lead)
        ready = (
            replace(edition, visit=visits.with_pictures(store, edition.visit)) if edition.to_make else edition
            for edition in editions
        )
        return Plan(visit, lead.assessment.exhibit, tuple(ready), basis, standing)

    def _signed(self, signature: int) -> Edition:
        """A signature's report is made once in each format, whatever has changed since."""
        store = self._clinic.store
        issued = reports.of_signature(store, signature)
        visit, stored = visits.signed_visit(store, signature), reports.latest_by_format(issued, self._formats)
        to_make = len(stored) < len(self._formats)
        stem = issued[-1].stem if issued else file_stem(visit)
        return Edition(visits.with_history(store, visit) if to_make else visit, stem, to_make, signature, stored)

    def _preliminary(self, visit: Visit, basis: str) -> Edition:
        store, stem = self._clinic.store, file_stem(visit)
        fitting = [
            issued
            for issued in reports.preliminary(store, visit.key, basis)
            if issued.stem == stem and self._fits(issued)
        ]
        stored = reports.latest_by_format(fitting, self._formats)
        if len(stored) == len(self._formats):
            return Edition(visit, stem, False, stored=stored)
        return Edition(visits.with_history(store, visit), stem, True)

    def _fits(self, issued: Issued) -> bool:
        """A new release or a changed template leaves past visits as they are."""
        then, now = issued.making, self.making
        same_design = then.design == now.design or issued.date < datetime.date.today()
        return then.lang == now.lang and then.letterhead in (None, now.letterhead) and same_design

    def _without_archive(self, captures: Sequence[Capture]) -> Plan:
        """The output folder's ledger says which photos a physician has signed."""
        signed, known = None, []
        for capture in captures:
            issue = self._outbox.signed_issue(capture.photo.sha256)
            if issue and (issue[0], issue[1].patient_id) == (capture.filing.date, capture.patient_id):
                _, line, names = issue
                signed = Edition(Visit((capture,), signature=line.signature), line.stem, False, placed=names)
                review = line.reviews.get(str(capture.photo.sha256))
                capture = replace(capture, review=review, state=signed.visit.state)
            known.append(capture)
        visit, editions = Visit(tuple(known)), [signed] if signed else []
        if signed and all(capture.state != "preliminary" for capture in visit.readable):
            visit = replace(visit, signature=signed.visit.signature)
        else:
            editions.append(Edition(visit, file_stem(visit), bool(self._formats)))
        return Plan(visit, verdict_of(visit).lead.assessment.exhibit, tuple(editions))


def flags_of(standing: visits.Standing) -> tuple[Note, ...]:
    return tuple(filter(None, (standing.retake, standing.to_amend)))


def _as_in_folder(archived: Sequence[Capture], in_folder: Sequence[Capture]) -> list[Capture]:
    by_hash, key = {capture.photo.sha256: capture for capture in archived}, archived[0].visit_key
    captures = []
    for capture in in_folder:
        if capture.assessment.status != "unreadable" and capture.photo.sha256 in by_hash:
            captures.append(replace(by_hash[capture.photo.sha256], photo=capture.photo))
        elif capture.assessment.status == "unreadable" and capture.visit_key == key:
            captures.append(replace(capture, filing=archived[0].filing))
    here = {capture.photo.sha256 for capture in captures}
    return captures + [capture for capture in archived if capture.photo.sha256 not in here]


def _digest(*values: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(values, order="deterministic")).hexdigest()[:12]

"""Removing the unsigned reports that a run's visits contradict or replace, by what the ledgers say of them."""

import datetime
from collections.abc import Collection, Sequence

from tonguereport.records import Capture, Visit
from tonguereport.report.ledger import Ledger, Line, details_of, photos_of
from tonguereport.report.outbox import Outbox, file_stem


def remove_stale(outbox: Outbox, issued: Sequence[tuple[Visit, Collection[str]]], other_days: bool) -> None:
    """Each visit comes with the formats that were just written."""
    current = {(visit.date, file_stem(visit)) for visit, _ in issued}
    seen = {(visit.date, visit.captures[0].patient_id) for visit, _ in issued}
    for visit, kinds in issued:
        for capture in visit.readable:
            issues = list(outbox.ledgers.issues(capture.photo.sha256, None if other_days else visit.date))
            for (ledger, stem), line in {(ledger, line.stem): line for ledger, line in issues}.items():
                displaced = (ledger.date, line.patient_id) in seen
                if (ledger.date, stem) not in current and _contradicts(capture, ledger.date, line, displaced):
                    _withdraw(outbox, ledger, stem)
                    continue
                replaced = kinds if (ledger.date, stem) not in current and _replaces(visit, ledger.date, line) else ()
                if replaced or any(_is_corrected(visit, earlier) for _, earlier in issues):
                    _discard(outbox, ledger, stem, visit, replaced)


def _withdraw(outbox: Outbox, ledger: Ledger, stem: str) -> None:
    for path in ledger.paths(stem):
        if (origin := ledger.origin(stem, path)) is None:
            outbox.name_as_wrong(path)
        elif not origin.signature:
            outbox.discard(path, wrong=True)


def _discard(outbox: Outbox, ledger: Ledger, stem: str, visit: Visit, replaced: Collection[str]) -> None:
    """A report with details that have been corrected goes in every format, whether or not there is a newer one."""
    for path in ledger.paths(stem):
        origin = ledger.origin(stem, path)
        if origin and not origin.signature and (path.suffix[1:] in replaced or _is_corrected(visit, origin)):
            outbox.discard(path)


def _is_corrected(visit: Visit, line: Line) -> bool:
    now = details_of(visit.patient)
    return bool(now and line.details) and now != line.details and line.patient_id == visit.captures[0].patient_id


def _contradicts(capture: Capture, date: datetime.date, line: Line, displaced: bool) -> bool:
    """Whether the photo is now known to be of another patient or day. Merely lacking the roster proves nothing.

    It is `displaced` if this run gives that patient other photos of that day.
    """
    filing = capture.filing
    if line.patient_id is None:
        return False
    if capture.patient_id == line.patient_id:
        return date != filing.date and filing.date_source != "file_time"
    if capture.photo.sha256 in line.assigned and filing.matched_by != "assignment":
        return False
    return capture.patient_id is not None or filing.disputed or filing.matched_by == "assignment" or displaced


def _replaces(visit: Visit, date: datetime.date, line: Line) -> bool:
    capture = visit.captures[0]
    if line.patient_id is None:
        return capture.patient_id is not None or (date != visit.date and capture.filing.date_source == "option")
    return (capture.patient_id, visit.date) == (line.patient_id, date) and set(line.photos) <= set(photos_of(visit))

"""The worklists of earlier runs: where each is kept, and renewing those whose reports have changed."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count, groupby
from pathlib import Path
from typing import NamedTuple

import msgspec

from tonguereport.common.entries import Results, capture_from
from tonguereport.common.files import OWN_FOLDER_MARK
from tonguereport.common.messages import verbatim
from tonguereport.records import Delivery, Note, Patient, Visit
from tonguereport.report.day import Day, Row, order_of
from tonguereport.report.look import Look
from tonguereport.report.outbox import Outbox
from tonguereport.report.worklist import COMBINED, publish

_REDATED = ".later-days"


class _RowExtras(NamedTuple):
    thumbnail: bytes | None = None
    failure: Note | None = None
    flags: tuple[Note, ...] = ()
    delivery: Delivery | None = None


@dataclass(frozen=True)
class _Extras:
    """What the page shows and results.json does not say. It is stored in the folder's mark."""

    rows: dict[str, _RowExtras] = field(default_factory=dict)
    suggested: dict[str, str | None] = field(default_factory=dict)


def keep(day: Day, look: Look, outbox: Outbox, combined: bool) -> tuple[str, dict[str, str]]:
    """Publish a run's worklist, over an earlier one only if it covers all the same photos."""
    photos = {(capture.photo.sha256, capture.filing.date) for capture in day.captures}
    last_day = max((date for _, date in photos), default=datetime.date.today())
    for number in count(1):
        name = f"worklists/{last_day}_{outbox.source}" + f"_{number}" * (number > 1)
        results = _results_in(outbox.folder / name)
        listed = results.captures if results else ()
        if {(entry.sha256, entry.visit_date) for entry in listed if entry.status != "unreadable"} <= photos:
            break
    return name, _publish(day, look, outbox, name, combined, latest=True)


def renew(outbox: Outbox, look: Look, rows: Sequence[Row], archived: bool, own: str = "", combine: bool = True) -> None:
    """Bring every list but `own` up to date that names one of these visits' photos, or a report that was touched.

    Unless the rows are `archived` they may know less than a list does, and only replace those whose report changed.
    """
    photos = {capture.photo.sha256 for row in rows for capture in row.visit.readable} if archived else set()
    dates = [name.removeprefix("reports-")[:10] for name in outbox.touched if name.startswith("reports-")]
    dates += [str(row.visit.date) for row in rows if archived]
    for name, results in _lists_since(outbox, min(dates), own) if dates else ():
        changed = {
            entry.sha256
            for entry in results.captures
            if entry.sha256 in photos or not outbox.touched.isdisjoint((entry.report or {}).values())
        }
        if changed:
            folder = outbox.folder / name
            newer = [row for row in rows if any(capture.photo.sha256 in changed for capture in row.visit.readable)]
            day = without_dead_links(_day_of(results, folder).updated(newer), outbox)
            if any(str(row.visit.date) > folder.name for row in day.rows):
                outbox.write(f"{name}/{_REDATED}", b"")
            latest = _content(folder / "results.json") == _content(outbox.folder / "results.json")
            lang = "zh" if b'<html lang="zh' in _content(folder / "index.html")[:500] else "en"
            _publish(day, replace(look, lang=lang), outbox, name, combine and (folder / COMBINED).exists(), latest)


def without_dead_links(day: Day, outbox: Outbox) -> Day:
    def alive(names: Mapping[str, str]) -> dict[str, str]:
        return {kind: name for kind, name in names.items() if (outbox.folder / name).is_file()}

    rows = [replace(row, reports=alive(row.reports), signed_reports=alive(row.signed_reports)) for row in day.rows]
    return replace(day, rows=rows)


def _publish(day: Day, look: Look, outbox: Outbox, name: str, combined: bool, latest: bool) -> dict[str, str]:
    rows = {row.visit.key: _RowExtras(row.thumbnail, row.failure, row.flags, row.delivery) for row in day.rows}
    extras = _Extras(rows, {patient.id: patient.name for patient in day.suggested.values()})
    outbox.write(f"{name}/{OWN_FOLDER_MARK}", msgspec.msgpack.encode(extras))
    return publish(day, look, outbox, name, combined, latest)


def _lists_since(outbox: Outbox, date: str, own: str) -> Iterator[tuple[str, Results]]:
    """A list's name starts with its last day, unless one of its photos has since moved to a later one."""
    redated = {path.parent for path in outbox.folder.glob(f"worklists/*/{_REDATED}")}
    for folder in sorted(outbox.folder.glob("worklists/*")):
        name = f"worklists/{folder.name}"
        if (folder.name >= date or folder in redated) and name != own and (results := _results_in(folder)):
            yield name, results


def _results_in(folder: Path) -> Results | None:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(_content(folder / "results.json"), type=Results)
    return None


def _day_of(results: Results, folder: Path) -> Day:
    extras, model = _Extras(), results.model.info()
    with suppress(msgspec.DecodeError):  # The first release left the mark empty.
        extras = msgspec.msgpack.decode(_content(folder / OWN_FOLDER_MARK), type=_Extras)
    found = sorted(
        ((capture_from(entry, model), entry) for entry in results.captures), key=lambda pair: order_of(pair[0])
    )
    rows = []
    for _, group in groupby(found, lambda pair: order_of(pair[0])):
        captures, entries = zip(*group, strict=True)
        links = {
            entry.state: {kind: name for kind, name in entry.report.items() if name}
            for entry in entries
            if entry.report and entry.status != "unreadable"
        }
        preliminary, signed = links.pop("preliminary", {}), next(iter(links.values()), {})
        more = extras.rows.get(captures[0].visit_key, _RowExtras())._asdict()
        rows.append(Row(Visit(captures), reports=preliminary or signed, signed_reports=preliminary and signed, **more))
    suggested = {patient_id: Patient(patient_id, name) for patient_id, name in extras.suggested.items()}
    notices = [verbatim("notice", text) for text in results.notices]
    return Day(rows, [capture.photo for capture, _ in found], model, notices, results.skipped, suggested)


def _content(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes()
    return b""

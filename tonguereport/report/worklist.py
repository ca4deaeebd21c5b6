"""The day's overview: the worklist page, results.json, results.csv and, on request, one PDF of all reports."""

import datetime
import io
import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec

from tonguereport.common.entries import document, entry
from tonguereport.common.messages import Translator, catalogue
from tonguereport.common.verdict import Verdict, verdict_of
from tonguereport.records import Capture, ModelInfo, Note, Patient, PhotoFile, Visit
from tonguereport.report.look import Look
from tonguereport.report.outbox import COMBINED, Outbox
from tonguereport.report.spreadsheet import to_csv
from tonguereport.report.templating import Templates, percent

# results.json is written last, so that a program that waits for it finds everything else in place.
OVERVIEW_FILES = ("index.html", "results.csv", "results.json")
# Stands for the way to the output folder, in which alone the two copies of the page differ.
_BASE = secrets.token_hex()
_COLUMNS = (
    *("file", "patient_id", "patient_name", "physician", "visit_date", "status", "finding", "borderline", "grade"),
    *("probability", "regions", "reason", "identified", "matched_by", "conflict", "pdf", "html", "sha256"),
)


@dataclass(frozen=True)
class Row:
    """A finished visit, without its large pictures. Names are relative to the output folder."""

    visit: Visit
    thumbnail: bytes | None = field(repr=False)
    reports: Mapping[str, str]
    failure: Note | None = None
    #: For the review page: each photo's picture by its hash, as a name and the part of the photo that it shows.
    pictures: Mapping[str, tuple[str, Sequence[int]]] = field(default_factory=dict)

    @cached_property
    def verdict(self) -> Verdict:
        return verdict_of(self.visit)

    @property
    def needs(self) -> tuple[bool, ...]:
        """The reasons to look at a row first, the most pressing first."""
        verdict = self.verdict
        return (
            verdict.state == "retake",
            bool(self.failure) or any(one.assessment.status == "unreadable" for one in self.visit.captures),
            verdict.lead.filing.conflict is not None,
            self.visit.patient is None,
            (verdict.borderline or verdict.state == "mixed") and not verdict.review,
        )


@dataclass(frozen=True)
class Day:
    """What one run found. `patients` is the roster, for assigning photos, and `inbox` is None without an archive."""

    rows: Sequence[Row]
    photos: Sequence[PhotoFile]
    model: ModelInfo
    notices: Sequence[Note]
    skipped: Mapping[str, int]
    patients: Sequence[tuple[datetime.date | None, Patient]] = ()
    inbox: str | None = None

    @property
    def captures(self) -> list[Capture]:
        return [capture for capture, _ in self.found]

    @property
    def found(self) -> list[tuple[Capture, Row]]:
        """The folder's own photos. A visit may also hold archived ones from elsewhere."""
        rows = {one.photo: (one, row) for row in self.rows for one in row.visit.captures}
        return [rows[photo] for photo in sorted(self.photos, key=lambda photo: photo.file)]

    @property
    def skipped_tally(self) -> str:
        return ", ".join(f"{count} {kind}" for kind, count in self.skipped.items())

    @property
    def counts(self) -> Counter[str]:
        """Visits by the model's verdict, and by the flags that cut across verdicts."""
        counts: Counter[str] = Counter()
        for row in self.rows:
            verdict = row.verdict
            counts.update([verdict.state])
            counts.update(borderline=verdict.borderline, unidentified=row.visit.patient is None)
        return counts


def publish(day: Day, look: Look, outbox: Outbox, combined: bool) -> dict[str, str]:
    """Write the overview files, and return the name that each got."""
    say, templates = Translator(look.lang), Templates(look)
    entries = [
        entry(one, say) | {"report": {"pdf": None, "html": None, **row.reports} if row.reports else None}
        for one, row in day.found
    ]
    kept = outbox.worklist_folder(day.captures)
    names = {}
    if combined:
        names["combined"] = outbox.write(f"{kept}/{COMBINED}", _combine(day, outbox))
    else:
        outbox.discard(outbox.folder / kept / COMBINED)  # It would no longer match the worklist beside it.
    results = document(day.model, entries, notices=list(map(say, day.notices)), skipped=day.skipped)
    table = to_csv(_COLUMNS, (one | (one["report"] or {}) | {"regions": _region_count(one)} for one in entries))
    rows = sorted(day.rows, key=lambda row: row.needs, reverse=True)
    review = _review_data(day, rows, say) if day.inbox else None
    variables = {"day": day, "rows": rows, "review": review, "combined": names.get("combined")}
    text = templates.render("worklist.html", base=_BASE, **variables)
    for folder, base in ((f"{kept}/", "../../"), ("", "./")):
        page = text.replace(_BASE, base).encode()
        for name, content in zip(OVERVIEW_FILES, (page, table, results), strict=True):
            names[name] = outbox.write(folder + name, content)
    return names


def _region_count(one: Mapping[str, Any]) -> int | None:
    return len(one["regions"]) if one["status"] == "assessed" else None


def _combine(day: Day, outbox: Outbox) -> bytes:
    import pypdf

    writer, content = pypdf.PdfWriter(), io.BytesIO()
    for row in (row for row in day.rows if "pdf" in row.reports):
        name = row.visit.patient.name if row.visit.patient else None
        title = " ".join(filter(None, [row.visit.label, name, str(row.visit.date)]))
        writer.append(outbox.folder / row.reports["pdf"], outline_item=title, import_outline=False)
    writer.page_mode = "/UseOutlines"
    writer.write(content)
    return content.getvalue()


def _review_data(day: Day, rows: Sequence[Row], say: Translator) -> Any:
    photos = [
        {
            **{key: value for key, value in entry(one, say).items() if key not in ("tongue", "regions")},
            "row": number,
            "model": one.model.sha256,
            "percent": None if one.assessment.probability is None else percent(one.assessment.probability),
            "boxes": [region.box for region in one.assessment.regions],
            "struck": one.struck,
            "picture": row.pictures[str(one.photo.sha256)],
        }
        for number, row in enumerate(rows)
        for one in row.visit.readable
    ]
    sections = {name: catalogue(say.language)[name] for name in ("finding", "grade", "report", "review")}
    text = {f"{name}.{key}": message for name, section in sections.items() for key, message in section.items()}
    return msgspec.to_builtins({"photos": photos, "patients": day.patients, "inbox": day.inbox, "text": text})

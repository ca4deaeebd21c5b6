"""The day's overview: the worklist page, results.json, results.csv and, on request, one PDF of all reports."""

import io
import secrets
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

lazy import pypdf

from tonguereport.common.entries import document, entry
from tonguereport.common.messages import Translator
from tonguereport.records import Capture, Visit
from tonguereport.report.day import Day
from tonguereport.report.look import Look
from tonguereport.report.outbox import Outbox
from tonguereport.report.spreadsheet import to_csv
from tonguereport.report.templating import Templates

COMBINED = "all-reports.pdf"
# results.json is written last, so that a program that waits for it finds everything else in place.
OVERVIEW_FILES = ("index.html", "results.csv", "results.json")
# Stands for the way to the output folder, in which alone the two copies of the page differ.
_BASE = secrets.token_hex()
_COLUMNS = (
    *("file", "patient_id", "patient_name", "physician", "visit_date", "status", "finding", "borderline", "grade"),
    *("probability", "regions", "reason", "identified", "matched_by", "conflict", "pdf", "html", "sha256"),
    *("state", "reviewer", "model_finding", "model_grade", "model_regions"),
)


def publish(day: Day, look: Look, outbox: Outbox, kept: str, combined: bool, latest: bool = True) -> dict[str, str]:
    """Write the overview to the folder `kept` and, if it is the `latest`, to the top. Returns each file's name."""
    say, names = Translator(look.lang), {}
    if combined:
        names["combined"] = outbox.write(f"{kept}/{COMBINED}", combine(_pdfs(day, outbox)))
    else:
        outbox.discard(outbox.folder / kept / COMBINED)  # It would no longer match the worklist beside it.
    entries = [
        (capture, entry(capture, say) | {"report": {"pdf": None, "html": None, **files} if files else None})
        for capture, files in ((capture, row.reports_of(capture)) for capture, row in day.found)
    ]
    listed = (values | {"model_sha256": capture.model.sha256} for capture, values in entries)
    results = document(day.model, listed, notices=list(map(say, day.notices)), skipped=day.skipped)
    table = to_csv(_COLUMNS, (_table_row(capture, values) for capture, values in entries))
    rows = sorted(day.rows, key=lambda row: row.needs, reverse=True)
    variables = {"day": day, "rows": rows, "review": None, "combined": names.get("combined")}
    text = Templates(look).render("worklist.html", base=_BASE, **variables)
    for folder, base in ((f"{kept}/", "../../"), ("", "./"))[: 1 + latest]:
        page = text.replace(_BASE, base).encode()
        for name, content in zip(OVERVIEW_FILES, (page, table, results), strict=True):
            names[name] = outbox.write(folder + name, content)
    return names


def combine(reports: Iterable[tuple[Visit, bytes]]) -> bytes:
    """One PDF for printing, with a bookmark for each visit."""
    writer, content = pypdf.PdfWriter(), io.BytesIO()
    for visit, pdf in reports:
        title = " ".join(filter(None, [visit.label, visit.patient.name if visit.patient else None, str(visit.date)]))
        writer.append(io.BytesIO(pdf), outline_item=title, import_outline=False)
    writer.page_mode = "/UseOutlines"
    writer.write(content)
    return content.getvalue()


def _pdfs(day: Day, outbox: Outbox) -> Iterable[tuple[Visit, bytes]]:
    for row in (row for row in day.rows if "pdf" in row.reports):
        with suppress(FileNotFoundError):  # Another process has just withdrawn it, and will renew this list.
            yield row.visit, (outbox.folder / row.reports["pdf"]).read_bytes()


def _table_row(capture: Capture, values: Mapping[str, Any]) -> dict[str, object]:
    """The finding, the grade and the count are the physician's where there is a review."""
    result, review = capture.assessment, capture.review
    model = {
        "finding": result.finding,
        "grade": result.grade,
        "regions": len(result.regions) if result.finding else None,
    }
    cells = {**values, **(values["report"] or {}), **model, **{f"model_{name}": cell for name, cell in model.items()}}
    if review:
        grade = "none" if review.finding == "not_tooth_marked" else review.grade
        count = None if review.finding == "unassessable" else len(capture.marks)
        cells |= {"finding": review.finding, "grade": grade, "regions": count, "reviewer": review.reviewer}
    return cells

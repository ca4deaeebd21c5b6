"""The commands of a clinic's day: run, init and doctor."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from tonguereport.cli import common
from tonguereport.cli.common import PATH, ExitCode, echo
from tonguereport.common.errors import UsageError
from tonguereport.common.messages import Translator
from tonguereport.common.options import choices
from tonguereport.records import Capture, Note
lazy from tonguereport.clinic import pipeline
lazy from tonguereport.clinic.installation import run_checks, write_starter_files
lazy from tonguereport.clinic.pipeline import Result
lazy from tonguereport.common.settings import options_from

_MOST_ROUTINE_LINES = 20


@click.command()
@click.argument("photos", type=PATH)
@click.option("--out", type=PATH, help="Where reports go [reports].")
@click.option("--format", type=click.Choice(choices("format")), help="Which reports to make [both].")
@common.lang_option
@click.option("--combined", is_flag=True, default=None, help="Also write all reports as one PDF, for printing.")
@click.option("--roster", type=PATH, help="A CSV or Excel list of patients [patients.csv, .xlsx or .xls in PHOTOS].")
@click.option("--encoding", metavar="NAME", help="The roster's encoding, such as big5 [UTF-8, GBK or Western].")
@click.option("--patient-from", type=click.Choice(choices("patient_from")), help="Which name is the patient's id.")
@click.option("--patient-pattern", metavar="REGEX", help="Finds the id in a photo's path, as a group named id.")
@click.option("--date", type=common.date, help="The visit date of every photo [each photo's own].")
@common.archive_option
@click.option("--inbox", hidden=True)
@click.option("--templates", type=PATH, help="A folder of templates to use in place of the shipped ones.")
@common.model_option
@common.device_option
@common.settings_option
def run(photos: Path, settings: Path | None, inbox: str | None, **given: Any) -> None:
    """Make a report for each patient from the folder PHOTOS.

    Exits with 0 if every photo was read, 3 if some could not be read or filed, and 1 if the job could not be done.
    """
    if inbox:
        raise UsageError(Note("error.inbox"))
    options = options_from(settings, **given)
    say = Translator(options.lang)
    result = pipeline.run(photos, options, common.progress_bars(say))
    for line in _summary(result, say):
        echo(line)
    sys.exit(ExitCode.DONE if result.complete else ExitCode.PARTLY_DONE)


def _summary(result: Result, say: Translator) -> Iterator[str]:
    day, captures = result.day, result.captures
    for capture in captures:
        unreadable = capture.assessment.reason if capture.assessment.status == "unreadable" else None
        yield from (f"{capture.photo.file}: {say(note)}" for note in (unreadable, capture.filing.conflict) if note)
    yield from (f"{row.visit.label}: {say(row.failure)}" for row in day.rows if row.failure)
    routine = ("photo_without_row", "row_without_photo", "no_id_in_path", "reissued")
    yield from (say(note) for note in day.notices if note.name not in routine)
    verdicts = [row.verdict for row in day.rows]
    lines = [f"{verdict.lead.photo.file}: {say(verdict.retake)}" for verdict in verdicts if verdict.retake]
    lines += [say(note) for note in day.notices if note.name in routine]
    yield from lines[:_MOST_ROUTINE_LINES]
    if len(lines) > _MOST_ROUTINE_LINES:
        yield say("summary.more", count=len(lines) - _MOST_ROUTINE_LINES)
    if day.skipped:
        yield say("summary.skipped", tally=day.skipped_tally)

    yield say("summary.found", count=len(captures))
    counts = Counter(map(_tally, captures))
    for state in ("tooth_marked", "not_tooth_marked", "borderline", "retake", "unreadable"):
        if counts[state]:
            yield f"{counts[state]:6}  {say(f'finding.{state}')}"
    if unidentified := sum(
        not capture.patient_id and capture.assessment.status != "unreadable" for capture in captures
    ):
        named = any(capture.patient_id or capture.filing.suggestions or capture.filing.conflict for capture in captures)
        advice = "summary.how_to_match" if named else "summary.how_to_name"
        yield say("report.between_sentences").join([say("summary.unidentified", count=unidentified), say(advice)])
    if reports := sum(bool(row.reports) for row in day.rows):
        yield say("summary.reports", count=reports, folder=result.files["index.html"].parent)
    for name, key in (("combined", "combined"), ("results.json", "results"), ("index.html", "worklist")):
        if name in result.files:
            yield say(f"summary.{key}", file=result.files[name])


def _tally(capture: Capture) -> str:
    if capture.assessment.borderline and not capture.review:
        return "borderline"
    return "retake" if capture.finding == "unassessable" else capture.finding


@click.command()
@click.argument("folder", type=PATH, default=".")
@common.lang_option
def init(folder: Path, lang: str | None) -> None:
    """Write a settings file and an empty roster to FOLDER, or here."""
    say = Translator(lang or "en")
    for path, written in write_starter_files(folder, say.language).items():
        echo(say("summary.wrote" if written else "summary.left", file=path))
    echo(say("summary.next"))


@click.command()
@click.option("--out", type=PATH, help="The output folder to check [reports].")
@common.archive_option
@common.model_option
@common.device_option
@common.lang_option
@common.settings_option
def doctor(settings: Path | None, **given: Any) -> None:
    """Check PDF support, fonts, models, device, folders and the PACS."""
    options, healthy = options_from(settings, **given), True
    for check in run_checks(options):
        echo(
            Translator(options.lang)(
                "doctor.ok" if check.passed else "doctor.failed", name=check.name, detail=check.detail
            )
        )
        healthy &= check.passed
    sys.exit(ExitCode.DONE if healthy else ExitCode.FAILED)

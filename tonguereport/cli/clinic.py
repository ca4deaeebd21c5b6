"""The commands of a clinic's day: run, init and doctor."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tonguereport.cli import common
from tonguereport.cli.common import PATH, ExitCode, echo
from tonguereport.common.messages import Translator
from tonguereport.common.options import choices

if TYPE_CHECKING:
    from tonguereport.clinic.pipeline import Result

_MOST_ROUTINE_LINES = 20


@click.command()
@click.argument("photos", type=PATH)
@click.option("--out", type=PATH, help="Where reports go [reports].")
@click.option("--format", type=click.Choice(choices("format")), help="Which reports to make [both].")
@common.lang_option
@click.option("--combined", is_flag=True, default=None, help="Also write all reports as one PDF, for printing.")
@click.option("--roster", type=PATH, help="A CSV or XLSX list of patients [patients.csv or .xlsx in PHOTOS].")
@click.option("--patient-from", type=click.Choice(choices("patient_from")), help="Which name is the patient's id.")
@click.option("--patient-pattern", metavar="REGEX", help="Finds the id in a photo's path, as a group named id.")
@click.option("--date", type=common.date, help="The visit date of every photo [each photo's own].")
@common.archive_option
@click.option("--inbox", type=PATH, help="Where files of decisions are taken from [inbox in the output folder].")
@click.option("--templates", type=PATH, help="A folder of templates to use in place of the shipped ones.")
@common.model_option
@common.device_option
@common.settings_option
def run(photos: Path, settings: Path | None, **given: Any) -> None:
    """Make a report for each patient from the folder PHOTOS.

    Exits with 0 if every photo was read, 3 if some could not be read or filed, and 1 if the job could not be done.
    """
    from tonguereport.clinic import pipeline
    from tonguereport.common.settings import options_from

    options = options_from(settings, **given)
    say = Translator(options.lang)
    result = pipeline.run(photos, options, common.progress_bars(say))
    for line in _summary(result, say):
        echo(line)
    sys.exit(ExitCode.DONE if result.complete else ExitCode.PARTLY_DONE)


def _summary(result: "Result", say: Translator) -> Iterator[str]:
    day, captures = result.day, result.captures
    for one in captures:
        unreadable = one.assessment.reason if one.assessment.status == "unreadable" else None
        yield from (f"{one.photo.file}: {say(note)}" for note in (unreadable, one.filing.conflict) if note)
    yield from (f"{row.visit.label}: {say(row.failure)}" for row in day.rows if row.failure)
    routine = ("photo_without_row", "row_without_photo", "no_id_in_path", "reissued")
    yield from (say(note) for note in day.notices if note.name not in routine)
    retakes = [row.verdict.lead for row in day.rows if row.verdict.state == "retake"]
    lines = [f"{one.photo.file}: {say(one.assessment.reason)}" for one in retakes if one.assessment.reason]
    lines += [say(note) for note in day.notices if note.name in routine]
    yield from lines[:_MOST_ROUTINE_LINES]
    if len(lines) > _MOST_ROUTINE_LINES:
        yield say("summary.more", count=len(lines) - _MOST_ROUTINE_LINES)
    if day.skipped:
        yield say("summary.skipped", tally=day.skipped_tally)

    yield say("summary.found", count=len(captures))
    counts = Counter(
        "borderline" if one.assessment.borderline else one.assessment.finding or one.assessment.status
        for one in captures
    )
    for state in ("tooth_marked", "not_tooth_marked", "borderline", "retake", "unreadable"):
        if counts[state]:
            yield f"{counts[state]:6}  {say(f'finding.{state}')}"
    if unidentified := sum(not one.patient_id and one.assessment.status != "unreadable" for one in captures):
        yield f"{say('summary.unidentified', count=unidentified)} {say('summary.how_to_name')}"
    if reports := sum(bool(row.reports) for row in day.rows):
        yield say("summary.reports", count=reports, folder=result.files["index.html"].parent)
    for name, key in (("combined", "combined"), ("results.json", "results"), ("index.html", "worklist")):
        if name in result.files:
            yield say(f"summary.{key}", file=result.files[name])


@click.command()
@click.argument("folder", type=PATH, default=".")
@common.lang_option
def init(folder: Path, lang: str | None) -> None:
    """Write a settings file and an empty roster to FOLDER, or here."""
    from tonguereport.clinic.installation import write_starter_files

    for path, written in write_starter_files(folder, lang or "en").items():
        echo(f"Wrote {path}" if written else f"{path} exists, and was left as it is")
    echo("Edit the settings, and put a filled-in copy of the roster in each day's photo folder.")


@click.command()
@click.option("--out", type=PATH, help="The output folder to check [reports].")
@common.archive_option
@common.model_option
@common.device_option
@common.settings_option
def doctor(settings: Path | None, **given: Any) -> None:
    """Check PDF support, fonts, models, device and folders."""
    from tonguereport.clinic.installation import run_checks
    from tonguereport.common.settings import options_from

    healthy = True
    for check in run_checks(options_from(settings, **given)):
        echo(f"{'ok    ' if check.passed else 'FAILED'}  {check.name}: {check.detail}")
        healthy &= check.passed
    sys.exit(ExitCode.DONE if healthy else ExitCode.FAILED)

"""The archive's commands that only read it. None loads a model or needs the photo folder."""

import datetime
import sys
from pathlib import Path
from typing import Any

import click

from tonguereport.cli import common
from tonguereport.cli.common import PATH, Day, ExitCode, echo, opened, print_json, user
from tonguereport.records import Capture
lazy from tonguereport.clinic import agreement_page, blind, listing, upkeep

_json_option = click.option("--json", "as_json", is_flag=True, help="Print a JSON array, one object per photo.")


@click.group()
def archive() -> None:
    """Look into, correct, check, copy and erase from the archive."""


def line_of(capture: Capture) -> str:
    review, result = capture.review, capture.assessment
    source = "borderline" if result.borderline else "not reviewed"
    if review:
        source = f"reviewed by {review.reviewer} (model: {result.finding or result.status})"
    who = f"{capture.filing.date}  {str(capture.photo.sha256)[:12]}  {capture.patient_id or '(unidentified)':<14}"
    return f"{who}  {capture.finding:<16}  {capture.state:<11}  {source:<12}  {capture.photo.file}"


@archive.command("list")
@common.selection
@click.option(
    "--finding",
    type=click.Choice(["tooth_marked", "not_tooth_marked", "retake", "unassessable"]),
    help="The physician's finding where there is one, and otherwise the model's.",
)
@click.option("--reviewed/--unreviewed", default=None, help="Only photos with, or without, a physician's review.")
@_json_option
@common.location
def list_photos(
    patient: str | None,
    first: Day,
    last: Day,
    finding: str | None,
    reviewed: bool | None,
    as_json: bool,
    **location: Any,
) -> None:
    """List archived photos by date."""
    with opened("read", **location) as clinic:
        captures = listing.select(clinic, patient, first, last, finding, reviewed)
        if as_json:
            return print_json([listing.summary(capture) for capture in captures])
        for line in list(map(line_of, captures)) or ["No archived photo fits."]:
            echo(line)


@archive.command()
@click.argument("wanted", metavar="PATIENT|PHOTO|REPORT")
@_json_option
@common.location
def show(wanted: str, as_json: bool, **location: Any) -> None:
    """Show every version, review and report of a patient id, photo hash or report id."""
    with opened("read", **location) as clinic:
        found = [(capture, listing.full_record(clinic, capture)) for capture in listing.look_up(clinic, wanted)]
    if as_json:
        return print_json([record for _, record in found])
    for capture, record in found:
        echo(line_of(capture))
        if record["to_amend"]:
            echo(f"  {common.translator()('notice.to_amend', id=capture.patient_id, date=capture.filing.date)}")
        for version in record["versions"]:
            result = f"{version['finding']} {version['probability']}" if version["finding"] else version["reason"]
            model = f"{version['model']['name']} {version['model']['sha256'][:12]}"
            whose = version["patient_id"] or "unidentified"
            echo(f"  {_local(version['recorded'])}  result  {result}, model {model}, patient {whose}")
        for review in record["reviews"]:
            conclusion = f"{review['finding']} {review['grade'] or ''}"
            echo(f"  {_local(review['at'])}  review  {conclusion} by {review['reviewer']}  {review['note']}")
        for report in record["reports"]:
            state = report["state"] + ", since amended" * report["superseded"]
            echo(f"  {_local(report['issued'])}  report  {report['id']} {state}  {', '.join(report['files'])}")


@archive.command()
@click.option("--patient", metavar="ID", help="Only what concerns this patient.")
@click.option("--limit", type=click.IntRange(1, 10**9), default=200, help="How many of the latest events [200].")
@common.location
def log(patient: str | None, limit: int, **location: Any) -> None:
    """Show who viewed, signed, refiled, exported or erased what."""
    with opened("read", **location) as clinic:
        events = upkeep.audit_log(clinic, patient, limit=limit)
    for event in reversed(events):
        about = " ".join(filter(None, [event.patient_id, (event.photo or "")[:12], event.detail]))
        echo(f"{_local(event.at.isoformat())}  {event.by:<16}  {event.action:<13}  {about}")


@archive.command()
@common.period
@click.option("--out", type=PATH, default="agreement.html", help="The page to write [agreement.html].")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON, and write no page.")
@common.lang_option
@common.location
def agreement(first: Day, last: Day, out: Path, as_json: bool, **location: Any) -> None:
    """Measure the model against the physicians, and the physicians against each other."""
    with opened("read", **location) as clinic:
        study = blind.agreement(clinic, user(), first, last)
        if as_json:
            return print_json(study)
        for line in agreement_page.summary(study, clinic.options.lang):
            echo(line)
        echo(str(agreement_page.write(clinic, study, out)))


@archive.command()
@common.lang_option
@common.location
def verify(lang: str | None, **location: Any) -> None:
    """Name every changed, missing or stray file and every altered record."""
    with opened("as_is", **location) as clinic:
        damage, records = upkeep.verify(clinic)
    say = common.translator()
    for line in [say(note) for note in damage] or [say("damage.none", count=records)]:
        echo(line)
    sys.exit(ExitCode.FAILED if damage else ExitCode.DONE)


@archive.command()
@common.new_folder_option
@common.location
def backup(out: Path, **location: Any) -> None:
    """Copy the archive, even while it is in use. The copy is an archive."""
    with opened("as_is", **location) as clinic:
        echo(common.translator()("summary.backed_up", count=upkeep.back_up(clinic, out, user()), folder=out))


def _local(moment: str) -> str:
    return datetime.datetime.fromisoformat(moment).astimezone().isoformat(timespec="seconds")

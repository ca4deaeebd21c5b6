"""The command that sends signed reports to the PACS."""

import sys
from typing import Any

import click

from tonguereport.cli import common
from tonguereport.cli.archive_changes import clinic_as_last_run
from tonguereport.cli.common import Day, ExitCode, echo, user
from tonguereport.common.errors import UsageError
from tonguereport.common.messages import Translator
from tonguereport.records import Note
lazy from tonguereport.clinic import pacs


@click.command()
@click.option("--patient", metavar="ID", help="Also send this patient's held reports. You vouch for the id.")
@common.period
@click.option("--again", is_flag=True, help="Also send the reports that the PACS has refused.")
@common.lang_option
@common.location
def send(patient: str | None, first: Day, last: Day, again: bool, **options: Any) -> None:
    """Send signed reports to the PACS of the settings."""
    if (first or last) and not patient:
        raise UsageError(Note("error.period_needs_patient"))
    with clinic_as_last_run(**options) as clinic:
        sending = pacs.send_all(clinic, user(), again, patient, first, last)
    say = Translator(clinic.options.lang)
    for report, delivery in sending.outcomes:
        state, cause = say(f"delivery.{delivery.state}"), say(delivery.cause) if delivery.cause else ""
        whose = report.patient.id if report.patient else ""
        echo(say("delivery.line", id=whose, date=report.date, report=report.id, state=state, cause=cause).strip())
    counts = {state: sending.count(state) for state in ("sent", "waiting", "refused")}
    echo(say("delivery.totals", **counts, held=sending.held))
    hints = [Note("delivery.how_to_request")] * bool(sending.held)
    hints += [Note("delivery.how_to_retry")] * bool(counts["refused"])
    for note in (*hints, *sending.notices):
        echo(say(note))
    sys.exit(ExitCode.PARTLY_DONE if counts["waiting"] or counts["refused"] else ExitCode.DONE)

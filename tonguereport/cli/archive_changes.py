"""The archive's commands that write to it."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import click

from tonguereport.cli import common
from tonguereport.cli.archive import line_of
from tonguereport.cli.common import PATH, Day, ExitCode, echo, opened, user
from tonguereport.common.errors import UsageError
from tonguereport.common.messages import Translator
from tonguereport.common.options import choices
from tonguereport.records import Note, Patient
lazy from tonguereport.clinic import filing, upkeep
lazy from tonguereport.clinic.clinic import Clinic
lazy from tonguereport.clinic.dicom_reports import export_dicom
lazy from tonguereport.clinic.exports import export_reports
lazy from tonguereport.clinic.importing import import_decisions
lazy from tonguereport.clinic.labelling import export_labels
lazy from tonguereport.common.settings import options_from


def _reissuing(command: Callable[..., None]) -> Callable[..., None]:
    where = "Where reissued reports go [as in the settings, or as the last report]."
    formats = click.option("--format", type=click.Choice(choices("format")), help="Which reports to make [likewise].")
    return click.option("--out", type=PATH, help=where)(formats(common.lang_option(common.location(command))))


def clinic_as_last_run(archive: Path | None, settings: Path | None, **given: Any) -> Clinic:
    with opened("write", archive, settings, **given) as clinic:
        options = options_from(settings, upkeep.last_options(clinic), archive=clinic.options.archive, **given)
    return Clinic(options, "write")


def _finish(notices: Sequence[Note], lang: str) -> NoReturn:
    for note in notices:
        echo(Translator(lang)(note))
    sys.exit(ExitCode.PARTLY_DONE if any(note.is_fault for note in notices) else ExitCode.DONE)


@click.command()
@click.argument("decisions", metavar="FILE", type=PATH)
@_reissuing
def review(decisions: Path, **options: Any) -> None:
    """Record the reviews and assignments in a FILE of decisions, and reissue their reports."""
    with clinic_as_last_run(**options) as clinic:
        notices = import_decisions(clinic, decisions, user())
    _finish(notices, clinic.options.lang)


@click.command()
@click.argument("photo")
@click.argument("patient", required=False)
@click.option("--name", help="The patient's name, for an id that is new to the archive.")
@click.option("--date", "day", type=common.date, help="The visit's date [as it is, or as the roster now says].")
@click.option("--nobody", is_flag=True, help="Take the photo from its patient, and leave it unidentified.")
@_reissuing
def assign(photo: str, patient: str | None, name: str | None, day: Day, nobody: bool, **options: Any) -> None:
    """File a PHOTO, given by the start of its hash, under a PATIENT's id. A signed report of it is withdrawn."""
    if bool(patient) == nobody:
        raise UsageError(Note("error.assign_whom"))
    with clinic_as_last_run(**options) as clinic:
        whom = Patient(patient, name) if patient and name else patient
        notices = filing.correct(clinic, photo, whom, user(), day)
    _finish(notices, clinic.options.lang)


@click.command()
@common.selection
@common.new_folder_option
@click.option("--dicom", is_flag=True, help="Write only the signed reports, as DICOM files for a PACS.")
@common.location
def export(patient: str | None, first: Day, last: Day, out: Path, dicom: bool, **location: Any) -> None:
    """Copy out a patient's or a period's reports as issued, with photos and records."""
    if dicom:
        with opened("write", **location) as clinic:
            _finish(export_dicom(clinic, out, user(), patient, first, last), clinic.options.lang)
    if not (patient or first or last):
        raise UsageError(Note("error.export_what"))
    with opened("write", **location) as clinic:
        reports, photos = export_reports(clinic, out, user(), patient, first, last)
    echo(common.translator()("summary.exported", reports=reports, photos=photos, folder=out))


@click.command()
@common.new_folder_option
@common.location
def labels(out: Path, **location: Any) -> None:
    """Write the reviewed mouths and their marks as a data set for train and evaluate."""
    with opened("write", **location) as clinic:
        count = export_labels(clinic, out, user())
    echo(common.translator()("summary.labelled", count=count, table=out / "labels.csv", marks=out / "annotations.json"))


@click.command()
@click.argument("patient_argument", metavar="[PATIENT]", required=False)
@click.option("--patient", metavar="ID", help="The patient's id.")
@click.option("--photo", metavar="HASH", help="One photo, by the start of its hash, in place of a patient.")
@click.option("--yes", is_flag=True, help="Do not ask for confirmation.")
@common.lang_option
@common.location
def erase(patient_argument: str | None, patient: str | None, photo: str | None, yes: bool, **location: Any) -> None:
    """Remove one patient for good, and name the copies that remain elsewhere."""
    if sum(map(bool, (patient_argument, patient, photo))) != 1:
        raise UsageError(Note("error.erase_what"))
    patient = patient or patient_argument
    with opened("read", **location) as clinic:
        say, captures = Translator(clinic.options.lang), upkeep.to_erase(clinic, patient, photo)
    for capture in captures:
        echo(line_of(capture))
    if not yes:
        click.confirm(say("summary.erase"), abort=True)
    with opened("write", **location) as clinic:
        erasure = upkeep.erase(clinic, user(), patient, photo, seen=captures)
    echo(say("summary.erased", photos=erasure.photos, records=erasure.records))
    for place in erasure.elsewhere:
        echo(f"  {say(place)}")


COMMANDS = (review, assign, export, labels, erase)

"""The archive's commands. None loads a model or needs the photo folder."""

import datetime
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from tonguereport.cli import common
from tonguereport.cli.common import PATH, ExitCode, echo
from tonguereport.common.errors import InputError, UsageError
from tonguereport.common.messages import Translator
from tonguereport.common.options import choices
from tonguereport.records import Capture

if TYPE_CHECKING:
    from tonguereport.archive.catalogue import Catalogue

Day = datetime.date | None
_json_option = click.option("--json", "as_json", is_flag=True, help="Print a JSON array, one object per photo.")
_out_option = click.option("--out", type=PATH, required=True, help="A new or empty folder.")


def _location(command: Callable[..., None]) -> Callable[..., None]:
    return common.archive_option(common.settings_option(command))


def _selection(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option("--to", "last", type=common.date, help="The last visit date.")(command)
    command = click.option("--from", "first", type=common.date, help="The first visit date.")(command)
    return click.option("--patient", metavar="ID", help="One patient's photos.")(command)


def _folder(archive: Path | None, settings: Path | None) -> Path:
    if archive:
        return archive
    from tonguereport.common.settings import options_from

    if stored := options_from(settings).archive:
        return Path(stored)
    raise UsageError("Name the archive with --archive, TONGUEREPORT_ARCHIVE or the settings file.")


@contextmanager
def _opened(access: Literal["read", "hold", "write"], **location: Any) -> Iterator["Catalogue"]:
    from tonguereport.archive.catalogue import Catalogue
    from tonguereport.archive.store import open_store

    with open_store(_folder(**location), access) as store:
        yield Catalogue(store)


def _print_json(value: object) -> None:
    import msgspec

    click.echo(msgspec.json.encode(value))


def _line(capture: Capture) -> str:
    from tonguereport.archive.listing import conclusion

    review, result = capture.review, capture.assessment
    source = f"reviewed by {review.reviewer}" if review else "borderline" if result.borderline else "not reviewed"
    who = f"{capture.filing.date}  {str(capture.photo.sha256)[:12]}  {capture.patient_id or '(unidentified)':<14}"
    return f"{who}  {conclusion(capture):<16}  {source:<12}  {capture.photo.file}"


@click.group()
def archive() -> None:
    """Look into, check, copy and erase from the archive."""


@archive.command("list")
@_selection
@click.option(
    "--finding",
    type=click.Choice(["tooth_marked", "not_tooth_marked", "retake", "unassessable"]),
    help="The physician's finding where there is one, and otherwise the model's.",
)
@click.option("--reviewed/--unreviewed", default=None, help="Only photos with, or without, a physician's review.")
@_json_option
@_location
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
    from tonguereport.archive.listing import conclusion, summary

    with _opened("read", **location) as catalogue:
        captures = (
            one
            for one in catalogue.captures(patient, first, last)
            if finding in (None, conclusion(one)) and reviewed in (None, one.review is not None)
        )
        # Everything is read before anything is printed, since a pager that waits would hold up writers.
        listed = [summary(one) if as_json else _line(one) for one in captures]
    if as_json:
        _print_json(listed)
    else:
        for line in listed or ["No archived photo fits."]:
            echo(str(line))


@archive.command()
@click.argument("wanted", metavar="PATIENT|PHOTO|REPORT")
@_json_option
@_location
def show(wanted: str, as_json: bool, **location: Any) -> None:
    """Show every version, review and report of a patient id, photo hash or report id."""
    from tonguereport.archive.listing import full_record, look_up

    with _opened("read", **location) as catalogue:
        found = [(one, full_record(catalogue, one)) for one in look_up(catalogue, wanted)]
    if as_json:
        return _print_json([record for _, record in found])
    for capture, record in found:
        echo(_line(capture))
        for one in record["versions"]:
            result = f"{one['finding']} {one['probability']}" if one["finding"] else one["reason"]
            model = f"{one['model']['name']} {one['model']['sha256'][:12]}"
            echo(f"  {one['recorded']}  result  {result}, model {model}, patient {one['patient_id'] or 'unidentified'}")
        for one in record["reviews"]:
            echo(f"  {one['at']}  review  {one['finding']} {one['grade'] or ''} by {one['reviewer']}  {one['note']}")
        for one in record["reports"]:
            echo(f"  {one['issued']}  report  {one['id']}{' withdrawn' * one['withdrawn']}  {', '.join(one['files'])}")


@archive.command()
@_selection
@_out_option
@_location
def export(patient: str | None, first: Day, last: Day, out: Path, **location: Any) -> None:
    """Copy out a patient's or a period's reports as issued, with photos and records."""
    from tonguereport.archive.exports import export_reports

    if not (patient or first or last):
        raise UsageError("Choose what to export with --patient, --from or --to.")
    with _opened("write", **location) as catalogue:
        captures = list(catalogue.captures(patient, first, last))
        echo(f"Exported {export_reports(catalogue, captures, out)} reports and {len(captures)} photos to {out}")


@archive.command()
@click.argument("decisions", metavar="FILE", type=PATH)
@click.option("--out", type=PATH, help="Where reissued reports go [as in the settings, or as the last report].")
@click.option("--format", type=click.Choice(choices("format")), help="Which reports to make [likewise].")
@common.lang_option
@_location
def review(decisions: Path, archive: Path | None, settings: Path | None, **given: Any) -> None:
    """Take in a FILE of decisions saved from the worklist, and reissue its reports."""
    from tonguereport.clinic import pipeline
    from tonguereport.common.settings import options_from

    with _opened("read", archive=archive, settings=settings) as catalogue:
        options = options_from(settings, catalogue.last_options(), archive=catalogue.store.folder, **given)
    notices = pipeline.review(decisions, options)
    for note in notices:
        echo(Translator(options.lang)(note))
    sys.exit(ExitCode.PARTLY_DONE if any(note.is_fault for note in notices) else ExitCode.DONE)


@archive.command()
@_out_option
@_location
def labels(out: Path, **location: Any) -> None:
    """Write the reviewed photos as a data set for train and evaluate."""
    from tonguereport.archive.exports import export_labels

    with _opened("write", **location) as catalogue:
        echo(f"Wrote {export_labels(catalogue, out)} labelled photos and {out / 'labels.csv'}")


@archive.command()
@_location
def verify(**location: Any) -> None:
    """Name every changed, missing or stray file and every altered record."""
    from tonguereport.archive.upkeep import find_damage

    with _opened("hold", **location) as catalogue:
        damage, records = list(find_damage(catalogue.store)), catalogue.store.last_id()
    for line in damage or [f"The archive is intact: {records} records."]:
        echo(line)
    sys.exit(ExitCode.FAILED if damage else ExitCode.DONE)


@archive.command()
@_out_option
@_location
def backup(out: Path, **location: Any) -> None:
    """Copy the archive, even while a run is writing. The copy is an archive."""
    from tonguereport.archive.upkeep import back_up

    with _opened("read", **location) as catalogue:
        echo(f"Copied the database and {back_up(catalogue.store, out)} files to {out}")


@archive.command()
@click.argument("patient_argument", metavar="[PATIENT]", required=False)
@click.option("--patient", metavar="ID", help="The patient's id.")
@click.option("--photo", metavar="HASH", help="One photo, by the start of its hash, in place of a patient.")
@click.option("--yes", is_flag=True, help="Do not ask for confirmation.")
@_location
def erase(patient_argument: str | None, patient: str | None, photo: str | None, yes: bool, **location: Any) -> None:
    """Remove one patient for good, and name the copies that remain elsewhere."""
    from tonguereport.archive import upkeep

    if sum(map(bool, (patient_argument, patient, photo))) != 1:
        raise UsageError("Name one patient, or one photo with --photo.")
    patient = patient or patient_argument
    with _opened("read", **location) as catalogue:
        for capture in (captures := upkeep.to_erase(catalogue, patient, photo)):
            echo(_line(capture))
    if not yes:
        click.confirm("Erase these photos with all their records and reports? This cannot be undone.", abort=True)
    with _opened("write", **location) as catalogue:
        if len(upkeep.to_erase(catalogue, patient, photo)) != len(captures):
            raise InputError("A run changed this patient's photos in the meantime. Nothing was erased. Try again.")
        erasure = upkeep.erase(catalogue, patient, captures)
    echo(f"Erased {erasure.photos} photos and {erasure.records} records. Copies that you must remove yourself:")
    for place in erasure.elsewhere:
        echo(f"  {place}")

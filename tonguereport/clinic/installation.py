"""Setting a clinic up: the starter files of `init`, and the checks of `doctor`."""

import io
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from jinja2 import Template
lazy from openpyxl import Workbook
lazy from openpyxl.styles import Font

from tonguereport.analysis.modelfile import SHIPPED, load_model
from tonguereport.archive.store import DATABASE
from tonguereport.archive.upkeep import count_records
from tonguereport.clinic.clinic import Clinic
from tonguereport.common.errors import InputError, OutputError, TongueReportError
from tonguereport.common.files import require_writable, write_whole
from tonguereport.common.messages import Translator
from tonguereport.common.options import Options
from tonguereport.common.resources import TEMPLATES
from tonguereport.common.settings import FILE_NAME
from tonguereport.intake.roster import read_roster
from tonguereport.records import Note
from tonguereport.report.pages import ReportMaker
lazy from tonguereport.analysis.device import choose_device, device_notice
lazy from tonguereport.clinic.pacs import echo

_ROSTER_HEADINGS = {
    "en": ("patient_id", "name", "sex", "birth_date", "physician", "visit_date", "image", "notes"),
    "zh": ("病历号", "姓名", "性别", "出生日期", "医师", "就诊日期", "照片", "备注"),
}
_ROSTER_ROWS = 500


@dataclass(frozen=True)
class Check:
    """`detail` is what was found or, if the check failed, how to mend it."""

    name: str
    passed: bool
    detail: str


def write_starter_files(folder: Path, lang: str) -> dict[Path, bool]:
    """Write the settings and an empty roster. Returns whether each was written: existing files are left alone."""
    settings = Template((TEMPLATES / FILE_NAME).read_text(encoding="utf-8"), keep_trailing_newline=True).render(
        t=Translator(lang)
    )
    contents = {folder / FILE_NAME: settings.encode(), folder / "patients.xlsx": _empty_roster(lang)}
    return {path: not path.exists() and bool(write_whole(path, content)) for path, content in contents.items()}


def _empty_roster(lang: str) -> bytes:
    book, content = Workbook(), io.BytesIO()
    sheet = book.worksheets[0]
    sheet.append(_ROSTER_HEADINGS[lang])
    sheet.freeze_panes = "A2"
    # Text cells keep Excel from dropping leading zeros and rounding long ids.
    for heading, *cells in sheet.iter_cols(max_row=_ROSTER_ROWS):
        heading.font, column = Font(bold=True), sheet.column_dimensions[heading.column_letter]
        column.width, column.number_format = 20, "@"
        for cell in cells:
            cell.number_format = "@"
    book.save(content)
    return content.getvalue()


def run_checks(options: Options) -> Iterator[Check]:
    say = Translator(options.lang)
    checks: dict[str, Callable[[], Note]] = {
        say("doctor.pdf"): partial(_pdf, options),
        **{say("doctor.model", name=name): partial(_model, name) for name in dict.fromkeys((*SHIPPED, options.model))},
        say("doctor.device"): partial(_device, options.device),
        say("doctor.out"): partial(_folder, Path(options.out)),
    }
    if options.archive:
        checks[say("doctor.archive")] = partial(_archive, options, Path(options.archive))
    if options.photos:
        checks[say("doctor.photos")] = partial(_photos, Path(options.photos))
    if options.roster:
        checks[say("doctor.roster")] = partial(_roster, options, Path(options.roster))
    if options.pacs:
        checks["PACS"] = partial(echo, options.pacs)
    for name, check in checks.items():
        try:
            yield Check(name, True, say(check()))
        except OutputError as error:
            yield Check(name, False, f"{error.said(say)} {say('doctor.other_folder')}")
        except TongueReportError as error:
            yield Check(name, False, error.said(say))


def _pdf(options: Options) -> Note:
    ReportMaker(Clinic(replace(options, lang="zh")).look, ["pdf"])
    return Note("doctor.pdf_works")


def _model(name: str | Path) -> Note:
    return Note("doctor.intact", {"identity": load_model(name).info().sha256[:12]})


def _device(name: str) -> Note:
    return device_notice(name) or Note("doctor.selects", {"name": name, "device": str(choose_device(name))})


def _folder(folder: Path) -> Note:
    """Checks the nearest folder that exists, so that a check leaves nothing behind."""
    existing = (path for path in (folder.absolute(), *folder.absolute().parents) if os.path.exists(path))
    require_writable(next(existing, folder))  # On a missing drive there is none.
    return Note("doctor.writable", {"folder": str(folder)})


def _archive(options: Options, folder: Path) -> Note:
    _folder(folder)
    if not os.path.exists(folder / DATABASE):
        return Note("doctor.new_archive", {"folder": str(folder)})
    with Clinic(options, "as_is") as clinic:
        return Note("doctor.records", {"count": count_records(clinic.store), "folder": str(folder)})


def _photos(folder: Path) -> Note:
    if not folder.is_dir():
        raise InputError(Note("error.no_folder", {"folder": str(folder)}))
    return Note("doctor.present", {"folder": str(folder)})


def _roster(options: Options, path: Path) -> Note:
    return Note(
        "doctor.rows", {"count": len(read_roster(path, options.columns, options.encoding).entries), "file": str(path)}
    )

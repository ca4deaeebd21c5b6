"""Setting a clinic up: the starter files of `init`, and the checks of `doctor`."""

import io
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tonguereport.analysis.modelfile import SHIPPED, load_model
from tonguereport.archive.store import DATABASE, open_store
from tonguereport.common.errors import OutputError, TongueReportError
from tonguereport.common.files import require_writable, write_whole
from tonguereport.common.options import Options
from tonguereport.common.resources import TEMPLATES
from tonguereport.common.settings import FILE_NAME
from tonguereport.intake.roster import read_roster
from tonguereport.report.look import Look
from tonguereport.report.pages import ReportMaker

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
    settings = (TEMPLATES / FILE_NAME).read_text(encoding="utf-8").replace("lang = 'en'", f"lang = '{lang}'")
    contents = {folder / FILE_NAME: settings.encode(), folder / "patients.xlsx": _empty_roster(lang)}
    return {path: not path.exists() and bool(write_whole(path, content)) for path, content in contents.items()}


def _empty_roster(lang: str) -> bytes:
    from openpyxl import Workbook
    from openpyxl.styles import Font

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
    checks: dict[str, Callable[[], str]] = {
        "PDF and fonts": partial(_pdf, options),
        **{f"Model {name}": partial(_model, name) for name in dict.fromkeys((*SHIPPED, options.model))},
        "Device": partial(_device, options.device),
        "Output folder": partial(_folder, Path(options.out)),
    }
    if options.archive:
        checks["Archive"] = partial(_archive, Path(options.archive))
    if roster := options.roster:
        checks["Roster"] = lambda: f"{len(read_roster(Path(roster)).entries)} rows in {roster}"
    for name, check in checks.items():
        try:
            yield Check(name, True, check())
        except TongueReportError as error:
            yield Check(name, False, str(error))


def _pdf(options: Options) -> str:
    ReportMaker(Look.of(replace(options, lang="zh")), ["pdf"])
    return "Pango works, and the fonts cover English and Chinese"


def _model(name: str | Path) -> str:
    return f"intact, identity {load_model(name).info().sha256[:12]}"


def _device(name: str) -> str:
    from tonguereport.analysis.device import choose_device

    return f"{name} selects {choose_device(name)}"


def _folder(folder: Path) -> str:
    """Checks the nearest folder that exists, so that a check leaves nothing behind."""
    try:
        require_writable(next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.exists(path)))
    except OutputError as error:
        raise OutputError(f"{error} Choose another folder, or give this user the right to write there.") from error
    return f"{folder} can be written"


def _archive(folder: Path) -> str:
    if not os.path.exists(folder / DATABASE):
        return f"{_folder(folder)}, and the first run will create the archive"
    with open_store(folder, "read") as store:
        return f"{store.last_id()} records, and {_folder(folder)}"

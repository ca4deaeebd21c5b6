"""Everything besides the records that decides how a report looks."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec
import numpy as np

from tonguereport import __version__
from tonguereport.common.errors import InputError
from tonguereport.common.files import printable
from tonguereport.common.geometry import Window
from tonguereport.common.options import Options
from tonguereport.common.pictures import fitted, to_jpeg
from tonguereport.common.resources import TEMPLATES
from tonguereport.records import Note, Visit

_LOGO_SIDE = 480
_SUFFIXES = (".html", ".css", ".js")
_LEFT_BY_WINDOWS = ("thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class Look:
    """`templates` maps each template's name to its text, with the clinic's own in place of the shipped ones."""

    lang: str
    paper: str
    clinic_name: str | None
    footer: str | None
    logo: bytes | None
    templates: dict[str, str]
    #: The names of the clinic's own templates.
    overrides: tuple[str, ...] = ()
    #: Names each file of the clinic's templates that has no effect.
    notices: tuple[Note, ...] = ()

    @classmethod
    def of(cls, options: Options, logo: np.ndarray | None = None) -> Self:
        """`logo` is the RGB pixels of the file that the options name."""
        shipped = _templates_among(_files_in(TEMPLATES))
        files = _files_in(Path(options.templates)) if options.templates else []
        own = _templates_among(files)
        used = tuple(name for name in own if name in shipped or any(_quotes(text, name) for text in own.values()))
        idle = (printable(str(path)) for path in files if path.name not in used)
        return cls(
            options.lang,
            options.paper,
            options.clinic_name,
            options.footer,
            None if logo is None else _reduced(logo),
            templates=shipped | own,
            overrides=used,
            notices=tuple(Note("notice.idle_template", {"file": file}) for file in idle),
        )

    def report_id(self, visit: Visit) -> str:
        """The same records in the same look always get the same id, and any change gets another."""
        look = vars(self) | {"notices": None}
        content = msgspec.msgpack.encode([__version__, look, visit], order="deterministic")
        return hashlib.sha256(content).hexdigest()[:12]


def _files_in(folder: Path) -> list[Path]:
    try:
        visible = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
        files = [path for path in visible if path.is_file() and path.name.lower() not in _LEFT_BY_WINDOWS]
    except OSError as error:
        raise _unreadable(folder, error) from error
    if not files:
        raise InputError(Note("error.no_templates", {"folder": printable(str(folder))}))
    return files


def _templates_among(files: list[Path]) -> dict[str, str]:
    return {path.name: _text_of(path) for path in files if path.suffix in _SUFFIXES}


def _text_of(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(Note("error.template_encoding", {"file": printable(str(path))})) from error
    except OSError as error:
        raise _unreadable(path, error) from error


def _unreadable(path: Path, error: OSError) -> InputError:
    return InputError(Note("error.templates_unreadable", {"path": printable(str(path)), "cause": str(error.strerror)}))


def _quotes(template: str, name: str) -> bool:
    """Whether a template names another, as it does to include it."""
    return f'"{name}"' in template or f"'{name}'" in template


def _reduced(logo: np.ndarray) -> bytes:
    whole = Window.whole(logo)
    return to_jpeg(whole.cut(logo, fitted(whole.width, whole.height, _LOGO_SIDE)), 25)

"""Everything besides the records that decides how a report looks."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec

from tonguereport import __version__
from tonguereport.common.errors import InputError
from tonguereport.common.geometry import Window
from tonguereport.common.options import Options
from tonguereport.common.pictures import fitted, to_jpeg
from tonguereport.common.resources import TEMPLATES
from tonguereport.intake.photos import UnreadablePhotoError, read_photo
from tonguereport.records import Visit

_LOGO_SIDE = 480


@dataclass(frozen=True)
class Look:
    """`templates` maps each template's name to its text, with the clinic's own in place of the shipped ones."""

    lang: str
    paper: str
    clinic_name: str | None
    footer: str | None
    logo: bytes | None
    templates: dict[str, str]

    @classmethod
    def of(cls, options: Options) -> Self:
        logo = _logo(Path(options.logo)) if options.logo else None
        templates = _templates_in(TEMPLATES)
        if options.templates:
            templates |= _own_templates(Path(options.templates), templates)
        return cls(options.lang, options.paper, options.clinic_name, options.footer, logo, templates)

    def report_id(self, visit: Visit) -> str:
        """The same records in the same look always get the same id, and any change gets another."""
        content = msgspec.msgpack.encode([__version__, self, visit], order="deterministic")
        return hashlib.sha256(content).hexdigest()[:12]


def _templates_in(folder: Path) -> dict[str, str]:
    paths = (path for path in sorted(folder.iterdir()) if path.suffix in (".html", ".css", ".js"))
    return {path.name: path.read_text(encoding="utf-8-sig") for path in paths if not path.name.startswith(".")}


def _own_templates(folder: Path, shipped: dict[str, str]) -> dict[str, str]:
    try:
        own = _templates_in(folder)
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"The templates in {folder} cannot be read as UTF-8 files: {error}.") from error
    if not own.keys() & shipped.keys():
        raise InputError(f"{folder} overrides no template. Their names are {', '.join(shipped)}.")
    return own


def _logo(path: Path) -> bytes:
    try:
        pixels = read_photo(path).pixels
    except UnreadablePhotoError as error:
        raise InputError(f"The logo {path} cannot be used. {error} Give a PNG or JPEG file.") from error
    whole = Window.whole(pixels)
    return to_jpeg(whole.cut(pixels, fitted(whole.width, whole.height, _LOGO_SIDE)), 25)

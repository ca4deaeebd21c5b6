"""PDF/A-3b through WeasyPrint, which is allowed to fetch nothing but the report's own pictures."""

import contextlib
import datetime
import io
import logging
import re
from collections.abc import Mapping
from typing import Any

from tonguereport.common.errors import SetupError
from tonguereport.report.fonts import FAMILY, chinese_in, everyday_characters, reduced_fonts

# Indentation between tags shows nowhere, and the parser reads it character by character.
_INDENT = re.compile(r"(?<=>\n) +(?=<)")
PANGO_ADVICE = (
    "PDF reports need the Pango library. On Debian or Ubuntu: sudo apt install libpango-1.0-0 libpangoft2-1.0-0 "
    "libharfbuzz-subset0. On macOS: brew install pango. On Windows: install MSYS2, then run pacman -S "
    "mingw-w64-x86_64-pango. Until then, --format html works."
)


class MissingGlyphsError(SetupError):
    def __init__(self, characters: str) -> None:
        super().__init__(characters)
        self.characters = characters


class _GlyphWatch(logging.Handler):
    """WeasyPrint only logs a character that it drew as an empty box."""

    def __init__(self) -> None:
        super().__init__()
        self.missing: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if ".notdef" in str(record.msg) and isinstance(record.args, tuple):
            self.missing.append(str(record.args[0]))


class PdfPrinter:
    """Parses the stylesheet and finds the fonts once, for all reports."""

    def __init__(self, stylesheet: str) -> None:
        try:
            with contextlib.redirect_stdout(io.StringIO()):  # Without Pango, it prints advice of its own.
                import weasyprint
        except (OSError, ImportError) as error:
            raise SetupError(PANGO_ADVICE) from error
        from weasyprint.urls import URLFetcher, URLFetcherResponse

        self._weasyprint, self._stylesheet = weasyprint, stylesheet
        self._assets: Mapping[str, bytes] = {}
        self._watch = _GlyphWatch()
        logging.getLogger("weasyprint").addHandler(self._watch)

        def fetch(url: str, headers: Any = None) -> Any:
            return URLFetcherResponse(url, self._assets[url])

        self._fetcher = URLFetcher(allowed_protocols=())
        self._fetcher.fetch = fetch
        self._chinese: set[str] = set()
        self._parse_style()

    def _parse_style(self) -> None:
        from weasyprint.text.fonts import FontConfiguration

        fonts = reduced_fonts(self._chinese) if self._chinese else {}
        self._assets = {f"font:{weight}": content for weight, content in fonts.items()}
        faces = (f"@font-face {{ font-family: {FAMILY}; font-weight: {one}; src: url(font:{one}) }}" for one in fonts)
        self._fonts = FontConfiguration()
        self._style = self._weasyprint.CSS(
            string=self._stylesheet + "".join(faces), font_config=self._fonts, url_fetcher=self._fetcher
        )

    def print(self, html: str, pictures: Mapping[str, bytes], record: bytes, date: datetime.date) -> bytes:
        """`pictures` maps the page's URLs to JPEGs. `record` is attached as JSON."""
        if unseen := chinese_in(html) - self._chinese:
            self._chinese |= unseen | everyday_characters()
            self._parse_style()
        self._assets, self._watch.missing = pictures, []
        stamp = datetime.datetime.combine(date, datetime.time())
        attachment = self._weasyprint.Attachment(
            file_obj=io.BytesIO(record),
            url_fetcher=self._fetcher,
            name="record.json",
            relationship="Data",
            created=stamp,
            modified=stamp,
        )
        pdf = self._weasyprint.HTML(string=_INDENT.sub("", html), url_fetcher=self._fetcher).write_pdf(
            stylesheets=[self._style], font_config=self._fonts, pdf_variant="pdf/a-3b", attachments=[attachment]
        )
        if self._watch.missing:
            raise MissingGlyphsError("".join(dict.fromkeys(self._watch.missing)))
        return bytes(pdf)

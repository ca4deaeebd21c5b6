"""PDF/A-3b through WeasyPrint, which is allowed to fetch nothing but the report's own pictures."""

import contextlib
import datetime
import io
import logging
import re
import zlib
from collections.abc import Mapping
from typing import Any

from tonguereport.common.errors import SetupError
from tonguereport.records import Note
from tonguereport.report.fonts import FAMILY, chinese_in, everyday_characters, reduced_fonts

_VARIANT = "pdf/a-3b"
# Space before or at the end of a block shows nowhere, yet each stretch of it is parsed and given a style.
_IDLE_SPACE = re.compile(r"(?<=>)\s+(?=</?(?:html|head|meta|title|body|header|h1|h2|section|p|div|figure|footer)\b)")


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


def _compress_quickly(_document: Any, pdf: Any) -> None:
    """WeasyPrint asks zlib for its best, which spends 8 ms on a Chinese font to save 2 KB."""
    for part in pdf.objects:
        if getattr(part, "compress", False) and all(isinstance(item, bytes) for item in part.stream):
            part.stream, part.compress = [zlib.compress(b"\n".join(part.stream), 2)], False
            part.extra["Filter"] = "/FlateDecode"


class PdfPrinter:
    """Parses the stylesheet and finds the fonts once, for all reports."""

    def __init__(self, stylesheet: str) -> None:
        try:
            with contextlib.redirect_stdout(io.StringIO()):  # Without Pango, it prints advice of its own.
                import weasyprint
        except (OSError, ImportError) as error:
            raise SetupError(Note("error.no_pango")) from error
        from weasyprint.urls import URLFetcher, URLFetcherResponse

        self._weasyprint, self._stylesheet = weasyprint, stylesheet
        self._assets: Mapping[str, bytes] = {}
        self._watch = _GlyphWatch()
        logging.getLogger("weasyprint").addHandler(self._watch)

        self._fetcher = URLFetcher(allowed_protocols=["data"])
        inline_only = self._fetcher.fetch

        def fetch(url: str, headers: Any = None) -> Any:
            return URLFetcherResponse(url, self._assets[url]) if url in self._assets else inline_only(url, headers)

        self._fetcher.fetch = fetch
        self._chinese: set[str] = set()
        self._parse_style()

    def _parse_style(self) -> None:
        from weasyprint.text.fonts import FontConfiguration

        fonts = reduced_fonts(self._chinese) if self._chinese else {}
        self._assets = {f"font:{weight}": content for weight, content in fonts.items()}
        faces = (
            f"@font-face {{ font-family: {FAMILY}; font-weight: {weight}; src: url(font:{weight}) }}"
            for weight in fonts
        )
        self._fonts = FontConfiguration()
        self._style = self._weasyprint.CSS(
            string=self._stylesheet + "".join(faces), font_config=self._fonts, url_fetcher=self._fetcher
        )

    def lay_out(self, html: str, pictures: Mapping[str, bytes]) -> Any:
        """A WeasyPrint document. `pictures` maps the page's URLs to JPEGs."""
        if unseen := chinese_in(html) - self._chinese:
            self._chinese |= unseen | everyday_characters()
            self._parse_style()
        self._assets = pictures
        return self._weasyprint.HTML(string=_IDLE_SPACE.sub("", html), url_fetcher=self._fetcher).render(
            stylesheets=[self._style], font_config=self._fonts, pdf_variant=_VARIANT
        )

    def write(self, laid_out: Any, record: bytes, date: datetime.date) -> bytes:
        """`record` is attached as JSON."""
        self._watch.missing = []
        stamp = datetime.datetime.combine(date, datetime.time())
        attachment = self._weasyprint.Attachment(
            file_obj=io.BytesIO(record),
            url_fetcher=self._fetcher,
            name="record.json",
            relationship="Data",
            created=stamp,
            modified=stamp,
        )
        pdf = laid_out.write_pdf(pdf_variant=_VARIANT, attachments=[attachment], finisher=_compress_quickly)
        if self._watch.missing:
            raise MissingGlyphsError("".join(dict.fromkeys(self._watch.missing)))
        return bytes(pdf)

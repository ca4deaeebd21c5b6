"""One visit's report, as HTML and as PDF, from the same template."""

import datetime
import hashlib
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from markupsafe import escape

from tonguereport.common.entries import document, entry, model_entry
from tonguereport.common.errors import SetupError
from tonguereport.common.messages import Translator
from tonguereport.records import Note, Report, Visit
from tonguereport.report.look import Look
from tonguereport.report.panels import Panel
from tonguereport.report.pdf import MissingGlyphsError, PdfPrinter
from tonguereport.report.sheet import Sheet, sheets_for
from tonguereport.report.templating import TemplateError, Templates, data_url
from tonguereport.report.variables import variables_of
from tonguereport.report.wording import without_controls

_MOST_CHARACTERS_NAMED = 8
_PARTS = [f"{part}.html" for part in ("report", "header", "finding", "photo", "closing", "signature", "words", "parts")]
_SCREEN_PARTS = ["report.css", "layout.css", "screen.css", "report.js"]
_SIGNATURE = 'id="signature"'
_MARKUP = re.compile(r"<style.*?</style>|<[^>]*>", re.DOTALL)
_OUTSIDE_ADDRESS = re.compile(r"""(?:\bsrc=|\burl\()\s*(?:"|'|&#3[49];)?+(?!data:|picture:|#)([^"'>)&]+)""")


class ReportMaker:
    def __init__(self, look: Look, formats: Sequence[str]) -> None:
        self._look, self._formats, self._say = look, formats, Translator(look.lang)
        self._templates = Templates(look)
        # While the caller still loads its model, and so that a broken template stops the job before any report.
        for name in (*look.overrides, *_PARTS, *(_SCREEN_PARTS if "html" in formats else ())):
            self._templates.compile(name)
        self._stylesheet = ""
        if "pdf" in formats:
            self._stylesheet = self._templates.render("report.css") + self._templates.render("pdf.css")
            self._printer = PdfPrinter(self._stylesheet)
            self._require_glyphs(f"{self._say('report.title')} {look.clinic_name or ''} {look.footer or ''}")

    def make(self, visit: Visit, panels: list[Panel] | None = None) -> Report:
        """`panels` are the visit's own, where their pictures have been drawn already."""
        report_id = self._look.report_id(visit)
        variables: dict[str, Any] = {**variables_of(visit, self._say, panels), "report_id": report_id}
        sheets = sheets_for(self._look, visit, variables["panels"])
        files: dict[str, bytes] = {}
        failure, page = None, ""
        try:
            if "pdf" in self._formats:
                try:
                    files["pdf"], page = self._pdf(variables, sheets)
                except MissingGlyphsError as error:
                    failure = _no_font(error)
            if "html" in self._formats:
                page = self._page({"sheet": sheets[0], **variables}, "html", data_url)
                files["html"] = page.encode()
        except TemplateError as error:
            where = {**error.cause.values, "visit": f"{visit.label} ({visit.date})"}
            return Report(report_id, {}, Note("failure.template", where))
        return Report(report_id, files, failure, notices=self._lost_pictures(page))

    def _require_glyphs(self, text: str) -> None:
        try:
            self._printer.write(self._printer.lay_out(escape(without_controls(text)), {}), b"{}", datetime.date.today())
        except MissingGlyphsError as error:
            raise SetupError(_no_font(error)) from error

    def _page(self, variables: dict[str, Any], medium: str, url: Callable[[bytes], str]) -> str:
        """A signed report says what was signed, also in a clinic's templates that know nothing of it."""
        render = partial(self._templates.render, medium=medium, url=url, **variables)
        page = render("report.html")
        if variables["visit"].signature and _SIGNATURE not in page:
            body, end, rest = page.partition("</body>")
            return body + render("signature.html") + end + rest
        return page

    def _pdf(self, variables: dict[str, Any], sheets: Sequence[Sheet]) -> tuple[bytes, str]:
        """Leaves in `variables` the sheet that it settled on, so that the HTML report prints as the PDF does."""
        pictures: dict[str, bytes] = {}

        def register(jpeg: bytes) -> str:
            url = f"picture:{hashlib.sha256(jpeg).hexdigest()[:16]}"
            pictures[url] = jpeg
            return url

        page = ""
        for sheet in sheets:
            variables["sheet"] = sheet
            tried, page = page, self._page(variables, "pdf", register)
            if page != tried:  # A clinic's own templates may take no notice of the sheet.
                laid_out = self._printer.lay_out(page, pictures)
            if len(laid_out.pages) == 1:
                break
        visit = variables["visit"]
        entries = (entry(capture, self._say) | {"model": model_entry(capture.model)} for capture in visit.captures)
        record = document(variables["verdict"].lead.model, entries, report_id=variables["report_id"])
        return self._printer.write(laid_out, record, visit.date), page

    def _lost_pictures(self, page: str) -> tuple[Note, ...]:
        """Neither kind of report can load a file or a web address, which a clinic's template may well ask for."""
        if not self._look.overrides:
            return ()
        addresses = _OUTSIDE_ADDRESS.findall("".join(_MARKUP.findall(page)) + self._stylesheet)
        return tuple(Note("notice.lost_picture", {"address": address}) for address in dict.fromkeys(addresses))


def _no_font(error: MissingGlyphsError) -> Note:
    named = (f"{character} (U+{ord(character):04X})" for character in error.characters[:_MOST_CHARACTERS_NAMED])
    return Note("failure.no_font", {"characters": ", ".join(named)})

"""One visit's report, as HTML and as PDF, from the same template."""

import datetime
import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from markupsafe import escape

from tonguereport.common.entries import document, entry, model_entry
from tonguereport.common.errors import SetupError
from tonguereport.common.messages import Translator, english
from tonguereport.common.verdict import verdict_of
from tonguereport.records import Capture, Note, Report, Visit
from tonguereport.report.figures import Figures, draw_figures, heat_legend, thumbnail
from tonguereport.report.look import Look
from tonguereport.report.pdf import MissingGlyphsError, PdfPrinter
from tonguereport.report.templating import Templates, data_url

_MOST_CHARACTERS_NAMED = 8
_HISTORY_SIDE = 320


@dataclass(frozen=True)
class Panel:
    """One photo's part of a report. `figures` is None for a retake."""

    capture: Capture
    figures: Figures | None

    @property
    def sides(self) -> Counter[str]:
        return Counter(region.side for region in self.capture.assessment.regions)


class ReportMaker:
    def __init__(self, look: Look, formats: Sequence[str]) -> None:
        self._look, self._formats, self._say = look, formats, Translator(look.lang)
        self._templates = Templates(look)
        if "pdf" in formats:
            self._printer = PdfPrinter(self._templates.render("report.css") + self._templates.render("pdf.css"))
            self.require_glyphs(f"{self._say('report.title')} {look.clinic_name or ''} {look.footer or ''}")

    def require_glyphs(self, text: str) -> None:
        try:
            self._printer.print(str(escape(text)), {}, b"{}", datetime.date.today())
        except MissingGlyphsError as error:
            raise SetupError(english(_no_font(error))) from error

    def make(self, visit: Visit) -> Report:
        verdict, report_id = verdict_of(visit), self._look.report_id(visit)
        panels = [Panel(one, draw_figures(one.assessment)) for one in verdict.assessed]
        panels = panels or [Panel(one, None) for one in visit.readable]
        shown = [panel.capture for panel in panels]
        variables: dict[str, Any] = {
            "visit": visit,
            "verdict": verdict,
            "panels": panels,
            "unused": [one for one in visit.captures if one.assessment.reason and one not in shown],
            "report_id": report_id,
            "legend": heat_legend(),
            "small": partial(thumbnail, side=_HISTORY_SIDE),
        }

        def page(medium: str, url: Callable[[bytes], str]) -> str:
            return self._templates.render("report.html", medium=medium, url=url, **variables)

        files, failure = {}, None
        if "html" in self._formats:
            files["html"] = page("html", data_url).encode()
        if "pdf" in self._formats:
            pictures: dict[str, bytes] = {}

            def register(jpeg: bytes) -> str:
                url = f"picture:{hashlib.sha256(jpeg).hexdigest()[:16]}"
                pictures[url] = jpeg
                return url

            entries = (entry(one, self._say) | {"model": model_entry(one.model)} for one in visit.captures)
            record = document(verdict.lead.model, entries, report_id=report_id)
            try:
                files["pdf"] = self._printer.print(page("pdf", register), pictures, record, visit.date)
            except MissingGlyphsError as error:
                failure = _no_font(error)
        return Report(report_id, files, failure)


def _no_font(error: MissingGlyphsError) -> Note:
    named = (f"{one} (U+{ord(one):04X})" for one in error.characters[:_MOST_CHARACTERS_NAMED])
    return Note("failure.no_font", {"characters": ", ".join(named)})

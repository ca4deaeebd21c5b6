"""What a report's templates are told of a visit. docs/templates.md lists it, and clinics' own templates rely on it."""

from functools import partial
from typing import Any

from tonguereport.common.messages import Translator
from tonguereport.common.verdict import verdict_of
from tonguereport.records import Visit
from tonguereport.report.figures import heat_legend, thumbnail
from tonguereport.report.panels import Panel, panels_of

_SMALL_SIDE = 320
# In characters, so that the line fits beside the page number.
_LONGEST_NAME, _LONGEST_LABEL = 24, 40


def variables_of(visit: Visit, say: Translator, panels: list[Panel] | None) -> dict[str, Any]:
    verdict = verdict_of(visit)
    panels = panels or panels_of(visit, verdict)
    shown = [panel.capture for panel in panels]
    return {
        "visit": visit,
        "verdict": verdict,
        "panels": panels,
        "unused": [capture for capture in visit.captures if capture.assessment.reason and capture not in shown],
        "age": _age(visit),
        "running_foot": _running_foot(visit, say),
        "legend": heat_legend(),
        "small": partial(thumbnail, side=_SMALL_SIDE),
    }


def _age(visit: Visit) -> str | None:
    """As the roster gives it, or else in whole years on the day of the visit."""
    if not visit.patient:
        return None
    born, day = visit.patient.birth_date, visit.date
    years = day.year - born.year - ((day.month, day.day) < (born.month, born.day)) if born else 0
    return visit.patient.age or (str(years) if years > 0 else None)


def _running_foot(visit: Visit, say: Translator) -> str:
    name = _shortened(visit.patient.name, _LONGEST_NAME) if visit.patient and visit.patient.name else None
    parts = (name, _shortened(visit.label, _LONGEST_LABEL), str(visit.date), say(f"state.{visit.state}"))
    return " · ".join(filter(None, parts))


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"

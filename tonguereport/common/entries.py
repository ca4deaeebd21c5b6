"""The public JSON form of a capture, as results.json, a PDF's attachment and the archive's listings give it."""

import datetime
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from tonguereport import __version__
from tonguereport.common.messages import Translator, verbatim
from tonguereport.records import (
    Agreement,
    Assessment,
    Capture,
    DateSource,
    Filing,
    Finding,
    Grade,
    Match,
    ModelInfo,
    Patient,
    PhotoFile,
    Region,
    Review,
    State,
    Status,
    Tongue,
)

FORMAT_VERSION = 1


def entry(capture: Capture, say: Translator) -> dict[str, Any]:
    filing, result = capture.filing, capture.assessment
    patient = filing.patient or Patient("")
    return {
        "file": capture.photo.file,
        "sha256": capture.photo.sha256,
        "patient_id": capture.patient_id,
        "patient_name": patient.name,
        "physician": patient.physician,
        "identified": filing.patient is not None,
        "matched_by": filing.matched_by,
        "conflict": filing.conflict and say(filing.conflict),
        "visit_date": filing.date,
        "date_source": filing.date_source,
        "status": result.status,
        "reason": result.reason and say(result.reason),
        "reason_code": result.reason and result.reason.name,
        "advice": say(f"advice.{result.reason.name}") if result.reason and result.status == "retake" else None,
        "finding": result.finding,
        "borderline": result.borderline,
        "localised": result.localised,
        "probability": result.probability,
        "grade": result.grade,
        "tongue": result.tongue and {"box": result.tongue.box, "outline": result.tongue.outline},
        "regions": result.regions,
        "review": capture.review,
        "state": capture.state,
        "suggestions": filing.suggestions,
    }


def model_entry(model: ModelInfo) -> dict[str, Any]:
    return {"name": model.name, "sha256": model.sha256, "threshold": model.threshold, "borderline": model.borderline}


def document(model: ModelInfo, entries: Iterable[Mapping[str, Any]], **more: Any) -> bytes:
    header = {"format_version": FORMAT_VERSION, "software": __version__, "model": model_entry(model), **more}
    # One capture a line keeps the file readable without spending a line on every coordinate.
    captures = b",\n".join(map(msgspec.json.encode, entries))
    return msgspec.json.encode(header)[:-1] + b',"captures":[\n' + captures + b"\n]}\n"


class ListedModel(msgspec.Struct):
    name: str
    sha256: str
    threshold: float
    borderline: tuple[float, float]

    def info(self) -> ModelInfo:
        return ModelInfo(
            self.name, self.sha256, self.threshold, self.borderline, Agreement(0, None, None, None, None, None)
        )


class Entry(msgspec.Struct):
    """An entry of results.json, read back. The first release, or a PDF's attachment, lacks those with defaults."""

    file: str
    sha256: str | None
    patient_id: str | None
    patient_name: str | None
    physician: str | None
    matched_by: Match | None
    conflict: str | None
    visit_date: datetime.date
    date_source: DateSource
    status: Status
    reason: str | None
    reason_code: str | None
    finding: Finding | None
    borderline: bool | None
    probability: float | None
    grade: Grade | None
    tongue: Tongue | None
    regions: tuple[Region, ...]
    review: Review | None
    report: dict[str, str | None] | None = None
    state: State = "preliminary"
    suggestions: tuple[str, ...] = ()
    model_sha256: str | None = None


class Results(msgspec.Struct):
    model: ListedModel
    notices: list[str]
    skipped: dict[str, int]
    captures: list[Entry]


def capture_from(listed: Entry, model: ModelInfo) -> Capture:
    """As much of a capture as gives the same entry again."""
    patient = Patient(listed.patient_id, listed.patient_name, physician=listed.physician) if listed.patient_id else None
    conflict = verbatim("conflict", listed.conflict) if listed.conflict else None
    reason = verbatim(str(listed.reason_code), listed.reason) if listed.reason else None
    figures = listed.finding, listed.borderline, listed.probability, listed.grade
    return Capture(
        PhotoFile(listed.file, listed.sha256, listed.visit_date),
        Filing(listed.visit_date, listed.date_source, patient, listed.matched_by, conflict, listed.suggestions),
        Assessment(listed.status, reason, *figures, listed.tongue, listed.regions),
        replace(model, sha256=listed.model_sha256 or model.sha256),
        listed.review,
        listed.state,
    )

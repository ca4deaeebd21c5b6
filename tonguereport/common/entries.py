"""The public JSON form of a capture, as results.json, a PDF's attachment and the archive's listings give it."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from tonguereport import __version__
from tonguereport.common.messages import Translator
from tonguereport.records import Capture, ModelInfo, Patient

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
        "tongue": result.tongue,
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

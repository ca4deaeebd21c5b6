"""The options of a run. The command line, the clinic's settings file and the Python call all use these names."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args, get_type_hints

from tonguereport.common.errors import UsageError
from tonguereport.common.pacs import Pacs
from tonguereport.records import Note


@dataclass(frozen=True, kw_only=True)
class Options:
    """docs/reference.md describes each option. Paths may be given as text."""

    out: str | Path = "reports"
    format: Literal["pdf", "html", "both", "none"] = "both"
    lang: Literal["en", "zh"] = "en"
    combined: bool = False

    model: str | Path = "default"
    device: str = "auto"

    roster: str | Path | None = None
    patient_from: Literal["name", "folder"] | None = None
    patient_pattern: str | None = None
    date: datetime.date | None = None
    columns: Mapping[str, str] = field(default_factory=dict, hash=False)
    encoding: str | None = None
    issuer: str | None = None
    hospital_ids: bool = False
    pacs: Pacs | None = None

    archive: str | Path | None = None

    clinic_name: str | None = None
    logo: str | Path | None = None
    footer: str | None = None
    paper: Literal["A4", "A5", "Letter"] = "A4"
    templates: str | Path | None = None

    photos: str | Path | None = None
    host: str = "127.0.0.1"
    port: int = 8750
    names: str | None = None
    certificate: str | Path | None = None
    private_key: str | Path | None = None
    backups: str | Path | None = None

    def __post_init__(self) -> None:
        for name in ("format", "lang", "paper", "patient_from"):
            value = getattr(self, name)
            if value not in choices(name) and (name, value) != ("patient_from", None):
                values = {"name": name, "choices": ", ".join(choices(name)), "value": repr(value)}
                raise UsageError(Note("error.choice", values))
        if self.date is not None and type(self.date) is not datetime.date:
            raise UsageError(f"date must be a datetime.date, not {self.date!r}.")
        if self.combined and "pdf" not in self.formats:
            raise UsageError(Note("error.combined_needs_pdf"))

    @property
    def formats(self) -> tuple[str, ...]:
        return {"both": ("pdf", "html"), "none": ()}.get(self.format, (self.format,))


def choices(name: str) -> tuple[str, ...]:
    """The values that an option of fixed choices may have."""
    arguments = get_args(get_type_hints(Options)[name])
    return get_args(arguments[0]) or arguments

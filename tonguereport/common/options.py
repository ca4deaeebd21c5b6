"""The options of a run. The command line, the clinic's settings file and the Python call all use these names."""

import datetime
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args, get_type_hints

from tonguereport.common.errors import UsageError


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

    archive: str | Path | None = None
    inbox: str | Path | None = None

    clinic_name: str | None = None
    logo: str | Path | None = None
    footer: str | None = None
    paper: Literal["A4", "A5", "Letter"] = "A4"
    templates: str | Path | None = None

    def __post_init__(self) -> None:
        for name in ("format", "lang", "paper", "patient_from"):
            value = getattr(self, name)
            if value not in choices(name) and (name, value) != ("patient_from", None):
                raise UsageError(f"{name} must be one of {', '.join(choices(name))}, not {value!r}.")
        if self.date is not None and type(self.date) is not datetime.date:
            raise UsageError(f"date must be a datetime.date, not {self.date!r}.")
        if self.combined and "pdf" not in self.formats:
            raise UsageError("--combined joins the PDF reports, so it needs --format pdf or both.")
        if self.inbox and not self.archive:
            raise UsageError("--inbox takes decisions into an archive, so it needs --archive.")

    @property
    def formats(self) -> tuple[str, ...]:
        return {"both": ("pdf", "html"), "none": ()}.get(self.format, (self.format,))


def choices(name: str) -> tuple[str, ...]:
    """The values that an option of fixed choices may have."""
    arguments = get_args(get_type_hints(Options)[name])
    return get_args(arguments[0]) or arguments

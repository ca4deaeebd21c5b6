"""One labelled photo."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from tonguereport.records import Grade

View = Literal["top", "underside", "none"]


class Mark(NamedTuple):
    """An indentation's centre and length in the photo's pixels. One that is not `certain` need not be found."""

    x: float
    y: float
    length: float | None
    certain: bool = True


@dataclass(frozen=True)
class Example:
    """`marks` is their number, and `source` the data set. `mask` and `box` (x, y, width, height) teach the segmenter.

    A photo without a `label` is either unclear, with a `chance` of marks, or does not show the top of a tongue.
    """

    path: Path
    sha256: str = ""
    label: bool | None = None
    chance: float | None = None
    grade: Grade | None = None
    grade_source: str | None = None
    marks: int | None = None
    places: tuple[Mark, ...] = ()
    view: View = "top"
    patient_id: str | None = None
    split: str | None = None
    source: str = ""
    mask: Path | None = None
    box: tuple[float, ...] | None = None

    @property
    def mark_count(self) -> int | None:
        """On a marked tongue, if it is known."""
        return self.marks or len(self.places) or None

"""What a model made of one labelled photo: a row of predictions.csv, from which every figure follows."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from tonguereport.records import Assessment, Finding, Grade, Status
from tonguereport.training.data.example import Example

# As shares of the tongue's width: how near a region's centre must be to a mark, and to the border.
_ON_MARK, _ON_BORDER = 0.06, 0.08


@dataclass(frozen=True)
class Outcome:
    """`marks_placed` counts the certain marks whose places are labelled. Lengths are shares of the tongue's width."""

    image: str
    label: bool | None
    status: Status
    reason: str | None
    finding: Finding | None
    probability: float | None
    borderline: bool | None
    grade: Grade | None
    regions: int
    source: str
    labelled_view: str
    labelled_grade: Grade | None
    grade_source: str | None
    labelled_count: int | None
    marks_placed: int | None
    marks_found: int | None
    regions_on_marks: int | None
    regions_on_border: int
    region_lengths: tuple[float, ...]

    @classmethod
    def of(cls, example: Example, result: Assessment) -> Self:
        boxes = np.reshape([region.box for region in result.regions], (-1, 4))
        centres, width = boxes[:, :2] + (boxes[:, 2:] - 1) / 2, result.tongue.box[2] if result.tongue else 1
        places = np.reshape([mark[:2] for mark in example.places], (-1, 1, 2))
        near = np.linalg.norm(places - centres, axis=2) <= _ON_MARK * width
        certain = np.array([mark.certain for mark in example.places], bool)
        outline = np.array(result.tongue.outline if result.tongue else (), np.float32)
        depths = [abs(cv2.pointPolygonTest(outline, centre, True)) / width for centre in centres.tolist()]
        placed = bool(example.places)
        return cls(
            image=str(example.path),
            label=example.label,
            status=result.status,
            reason=result.reason.name if result.reason else None,
            finding=result.finding,
            probability=result.probability,
            borderline=result.borderline,
            grade=result.grade,
            regions=len(boxes),
            source=example.source,
            labelled_view=example.view,
            labelled_grade=example.grade,
            grade_source=example.grade_source,
            labelled_count=example.mark_count,
            marks_placed=int(certain.sum()) if placed else None,
            marks_found=int(near[certain].any(1).sum()) if placed else None,
            regions_on_marks=int(near.any(0).sum()) if placed else None,
            regions_on_border=sum(depth <= _ON_BORDER for depth in depths),
            region_lengths=tuple((boxes[:, 2:].max(1) / width).round(3).tolist()),
        )

    @property
    def is_right(self) -> bool:
        return self.finding == ("tooth_marked" if self.label else "not_tooth_marked")

    @property
    def is_wrong(self) -> bool:
        """A photo that was not assessed is neither right nor wrong."""
        return self.label is not None and self.finding is not None and not self.is_right

    def as_row(self) -> dict[str, object]:
        label = None if self.label is None else int(self.label)
        return vars(self) | {"label": label, "region_lengths": " ".join(map(str, self.region_lengths))}

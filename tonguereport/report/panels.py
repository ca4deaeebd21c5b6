"""Which of a visit's photos a report shows, and what it shows of each."""

from collections import Counter
from typing import get_args

import numpy as np

from tonguereport.common.geometry import side_of
from tonguereport.common.verdict import Verdict
from tonguereport.records import Capture, Side, Visit
from tonguereport.report.figures import Figures
from tonguereport.report.marks import corners_of, standing_marks


class Panel:
    """One photo's part of a report. `figures` is None for a retake, which a physician may still have marked."""

    def __init__(self, capture: Capture) -> None:
        self.capture, self.marks = capture, standing_marks(capture)
        self._figures = Figures(capture.assessment, self.marks)
        self.figures = self._figures if capture.assessment.status == "assessed" else None

    @property
    def marked(self) -> bytes:
        return self._figures.marked

    def close_ups(self, columns: int) -> bytes:
        return self._figures.contact_sheet(columns)

    def draw(self, columns: int) -> None:
        """Draw now what the usual report shows, so that another process need not."""
        self._figures.draw(heat=self.figures is not None, columns=columns)

    @property
    def sides(self) -> Counter[str]:
        """The model's regions."""
        return Counter(region.side for region in self.capture.assessment.regions)

    @property
    def marks_by_side(self) -> dict[Side, int]:
        """The marks that stand, on the sides that have any. Without the tongue's outline, there are no sides."""
        result = self.capture.assessment
        if not result.tongue:
            return {}
        known = {region.box: region.side for region in result.regions}
        outline, lean = np.array(result.tongue.outline), result.tongue.lean
        counts = Counter(known.get(mark.box) or side_of(corners_of(mark.box), outline, lean) for mark in self.marks)
        return {side: counts[side] for side in get_args(Side) if counts[side]}


def panels_of(visit: Visit, verdict: Verdict) -> list[Panel]:
    """The photos that the model or a physician could judge or, if there is none, all that can be shown."""
    judged = [
        capture
        for capture in visit.readable
        if capture in verdict.assessed or (capture.review and capture.review.finding != "unassessable")
    ]
    return [Panel(capture) for capture in judged or visit.readable]

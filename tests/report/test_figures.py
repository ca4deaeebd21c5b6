import io
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from report.samples import CLEAN, SEVERE
from support import made_up_capture
from tonguereport.archive.columns import tongue_column, tongue_of
from tonguereport.common.pictures import decode
from tonguereport.records import Tongue
from tonguereport.report.figures import heat_legend, marked_tongue
from tonguereport.report.panels import Panel

GREY = made_up_capture(regions=2, pixels=np.full((800, 720, 3), 128, np.uint8))
LEFT, RIGHT = (region.box for region in GREY.assessment.regions)
ADDED = (330, 420, 60, 60)


def drawn_on(pixels):
    return np.abs(pixels.astype(int) - 128).max(2) > 40


def test_outlines_cover_neither_the_region_nor_the_tongues_edge():
    outline = ((180, 200), (550, 200), (550, 650), (180, 650))
    result = replace(GREY.assessment, tongue=replace(GREY.assessment.tongue, outline=outline))
    drawn = drawn_on(marked_tongue(replace(GREY, assessment=result)))
    edge = np.linspace(outline[0], outline[3], 300)
    x, y = np.rint(np.vstack([edge, edge - (3, 0), result.regions[0].contour]) * len(drawn) / 800).astype(int).T
    assert drawn.any() and not drawn[y, x].any()


@pytest.mark.parametrize(
    ("review", "expected"),
    [
        (None, [LEFT, RIGHT]),
        (replace(SEVERE, struck=(1,)), [RIGHT]),
        (replace(SEVERE, marks=(LEFT, ADDED)), [LEFT, ADDED]),
        (CLEAN, []),
    ],
)
def test_only_the_marks_that_stand_are_drawn(review, expected):
    capture = replace(GREY, review=review)
    panel = Panel(capture)
    for pixels in (marked_tongue(capture), decode(panel.marked), decode(panel.figures.outlined)):
        drawn = drawn_on(pixels)

        def near(x, y, width, height, drawn=drawn):
            left, top, right, bottom = np.multiply((x - 15, y - 15, x + width + 15, y + height + 15), len(drawn)) // 800
            return drawn[top:bottom, left:right].any()

        assert [box for box in (LEFT, RIGHT, ADDED) if near(*box)] == expected


@given(st.tuples(*[st.integers(-50, 900)] * 2, *[st.integers(1, 900)] * 2))
def test_any_box_that_a_physician_leaves_can_be_shown(box):
    panel = Panel(replace(GREY, review=replace(SEVERE, marks=(box,))))
    assert decode(panel.close_ups(1)).shape == (180, 180, 3)
    assert drawn_on(decode(panel.marked)).any() and sum(panel.marks_by_side.values()) == 1


@pytest.mark.parametrize(("lean", "side"), [(0, "tip"), (45, "left"), (-45, "right")])
def test_an_added_marks_side_follows_the_archived_lean(lean, side):
    disc = cv2.ellipse2Poly((360, 400), (200, 200), 0, 0, 360, 5).tolist()
    result = replace(GREY.assessment, tongue=tongue_of(tongue_column(Tongue((160, 200, 401, 401), disc, lean))))
    at_the_bottom = replace(SEVERE, marks=((350, 575, 20, 20),))
    assert Panel(replace(GREY, assessment=result, review=at_the_bottom)).marks_by_side == {side: 1}


def test_more_heat_is_lighter_in_black_and_white():
    grey = np.asarray(Image.open(io.BytesIO(heat_legend())).convert("L"), int)[4, 128::16]
    assert (np.diff(grey) > 0).all()

"""The HTML report, in Chromium."""

from collections import Counter
from pathlib import Path

import pytest

from report.samples import MARKUP, every_kind, fullest_visit, maker, visit_of
from support import pdf_pages
from tonguereport.records import Patient


def show(page, visit, **options):
    files = maker(("pdf", "html"), **options).make(visit).files
    Path("report.html").write_bytes(files["html"])
    page.goto(Path("report.html").resolve().as_uri())
    return files


def opacities(page):
    return page.eval_on_selector_all(".outlined, .heat", "all => all.map((image) => getComputedStyle(image).opacity)")


def test_on_a_phone_each_control_is_beside_the_one_picture_that_it_changes(page):
    page.set_viewport_size({"width": 360, "height": 700})
    photo = {"regions": 10, "patient": Patient("P1" * 30, MARKUP)}
    show(page, visit_of(photo, photo))
    assert MARKUP in page.inner_text("body")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    for control, picture in zip(page.locator("input").all(), page.locator(".outlined, .heat").all(), strict=True):
        above = picture.bounding_box()
        assert 0 < control.bounding_box()["y"] - above["y"] - above["height"] < 60
    page.uncheck("#outlines")
    page.fill("#fade", "0.5")
    assert opacities(page) == ["0", "0.5", "1", "1"]


@pytest.mark.parametrize(
    ("visit", "options"),
    [(fullest_visit, {"paper": "A5"}), (lambda: every_kind()["disagreeing"], {})],
    ids=["fullest", "several"],
)
def test_printed_it_says_what_the_pdf_says_whatever_was_hidden(page, visit, options):
    pdf = pdf_pages(show(page, visit(), **options)["pdf"])
    page.uncheck("#outlines")
    page.fill("#fade", "0")
    printed = pdf_pages(page.pdf(prefer_css_page_size=True))
    assert Counter("".join(printed).replace(" ", "")) == Counter("".join(pdf).replace(" ", ""))
    assert len(printed) == len(pdf) and all(visit().label in sheet for sheet in printed)
    page.emulate_media(media="print")
    assert set(opacities(page)) == {"1"}

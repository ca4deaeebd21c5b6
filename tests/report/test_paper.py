"""How a report lies on its sheets, and the PDF as a file."""

import io
import json
import re
import shutil
import subprocess
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pypdf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from report.samples import FULL_ROW, SEVERE, SIGNED, earlier_visit, every_kind, fullest_visit, maker, pages, visit_of
from support import made_up_capture, phantom
from tonguereport.common.options import Options
from tonguereport.records import Patient
from tonguereport.report.fonts import reduced_fonts
from tonguereport.report.look import Look
from tonguereport.report.pages import ReportMaker

MILLIMETRES = 25.4 / 72


def read(visit, **options):
    return pypdf.PdfReader(io.BytesIO(maker(**options).make(visit).files["pdf"]))


def picture_boxes(sheet):
    """Left, bottom, right and top, in millimetres."""
    boxes = []

    def note(operator, _operands, matrix, _text):
        if operator == b"Do":
            width, _, _, height, left, bottom = matrix
            boxes.append(np.multiply((left, bottom, left + width, bottom + height), MILLIMETRES))

    sheet.extract_text(visitor_operand_before=note)
    return boxes


def picture_widths(visit):
    return [round(right - left) for left, _, right, _ in picture_boxes(read(visit).pages[0])]


@pytest.mark.parametrize("paper", ["A4", "Letter", "A5"])
@pytest.mark.parametrize("lang", ["en", "zh"])
def test_one_photo_takes_one_sheet_and_no_id_or_date_breaks(lang, paper):
    for visit in (fullest_visit(), every_kind()["positive"], every_kind()["negative"]):
        (sheet,) = read(visit, lang=lang, paper=paper, clinic_name="Clinic", footer="Road 1\nTel. 2").pages
        words = sheet.extract_text()
        assert words.count(visit.label) == words.count("2027-01-02") == 2
        assert all(line in words.splitlines() for line in ("Road 1", "Tel. 2"))


def test_the_pictures_are_large_and_none_is_repeated():
    plain, marked, heat, _close_ups = picture_widths(visit_of())
    assert plain == marked >= 85 > 50 > heat
    plain, heat = picture_widths(visit_of({"probability": 0.01}))
    assert plain >= 100 > heat
    plain, _heat, last = picture_widths(every_kind()["negative"])
    assert plain == last >= 65
    assert picture_widths(every_kind()["final"])[-1] >= 50


def test_notes_too_long_for_one_sheet_cost_neither_words_nor_the_pictures_size():
    visit = visit_of({"patient": replace(FULL_ROW, notes="Line.\n" * 40), "review": SEVERE}, signature=SIGNED)
    first, second = pages(visit)
    assert first.count("Line.") == 40 and "Signed by" in second


def test_eight_photos_flow_onto_numbered_sheets():
    sheets = pages(visit_of(*[{}] * 8))
    assert len(sheets) == 5
    assert all(f"page {number} of 5" in sheet and "王芳 · P001" in sheet for number, sheet in enumerate(sheets, 1))
    assert re.findall(r"Photo (\d) of 8", " ".join(sheets)) == list("12345678")


def test_a_character_without_a_font_stops_that_pdf_and_says_what_to_install():
    report = maker(("pdf", "html")).make(visit_of({"patient": Patient("P1", "王\U0010fffd")}))
    assert (list(report.files), report.failure.name) == (["html"], "no_font")
    assert "U+10FFFD" in report.failure.values["characters"]


def test_the_pdf_carries_its_record_and_stays_small_for_the_grainiest_photo():
    noise = np.random.default_rng(0).integers(0, 256, (680, 680, 3), np.uint8)
    visit = visit_of({"regions": 12, "pixels": noise, "patient": Patient("P1", "王喆", notes="朱镕")})
    reader = read(visit, lang="zh")
    (record,) = json.loads(reader.attachments["record.json"][0])["captures"]
    assert (record["patient_name"], len(record["regions"]), record["regions"][0]["score"]) == ("王喆", 12, 0.8)
    assert len(reader.stream.getvalue()) < 400_000


@pytest.mark.skipif(not shutil.which("verapdf"), reason="veraPDF is not installed")
def test_every_kind_is_pdf_a_3b_in_both_languages():
    for lang in ("en", "zh"):
        with_logo = ReportMaker(Look.of(Options(lang=lang), phantom("clean").pixels), ["pdf"])
        for kind, visit in every_kind().items():
            Path(f"{kind}_{lang}.pdf").write_bytes(with_logo.make(visit).files["pdf"])
    files = list(Path().glob("*.pdf"))
    check = subprocess.run(["verapdf", "-f", "3b", "--format", "text", "-v", *files], capture_output=True, text=True)
    assert [line.split()[0] for line in check.stdout.splitlines()] == ["PASS"] * 10, check.stdout


def test_the_small_chinese_font_is_made_where_fontconfig_is_only_beside_pango(monkeypatch):
    monkeypatch.setenv("WEASYPRINT_DLL_DIRECTORIES", str(Path(shutil.which("fc-match")).parent))
    monkeypatch.setenv("PATH", "nowhere")
    assert sorted(reduced_fonts({"舌"})) == ["bold", "normal"]
    monkeypatch.delenv("WEASYPRINT_DLL_DIRECTORIES")
    assert reduced_fonts({"舌"}) == {}


@settings(max_examples=25)
@given(
    paper=st.sampled_from(["A4", "Letter", "A5"]),
    shape=st.sampled_from([(720, 300), (720, 600), (720, 800), (400, 800)]),
    probability=st.sampled_from([0.95, 0.6, 0.1, None]),
    regions=st.integers(1, 12),
    earlier=st.integers(0, 5),
    words=st.integers(0, 60),
    signed=st.booleans(),
)
def test_pictures_of_any_shape_keep_apart_on_one_sheet(paper, shape, probability, regions, earlier, words, signed):
    photo = {"probability": probability, "regions": regions, "patient": replace(FULL_ROW, notes="Notes. " * words)}
    capture = made_up_capture(**photo, pixels=phantom("severe").pixels[: shape[1], : shape[0]])
    exhibit = replace(capture.assessment.exhibit, window=(0, 0, *shape))
    photo |= {"assessment": replace(capture.assessment, exhibit=exhibit), "review": SEVERE if signed else None}
    history = tuple(earlier_visit(7 + days) for days in range(earlier))
    (sheet,) = read(visit_of(photo, earlier=history, signature=SIGNED if signed else None), paper=paper).pages
    boxes = picture_boxes(sheet)
    assert all(0 < left < right < 210 and 0 < bottom < top for left, bottom, right, top in boxes)
    for first, second in combinations(boxes, 2):
        overlap = np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])
        assert overlap.min() <= 0

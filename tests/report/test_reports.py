import datetime
import io
import json
import re
import shutil
import string
import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pypdf
import pytest
from PIL import Image

from support import DATE, MODEL, PATIENT, made_up_capture, pdf_pages, phantom
from tonguereport.common.errors import InputError
from tonguereport.common.messages import catalogue
from tonguereport.common.options import Options
from tonguereport.common.pictures import decode
from tonguereport.records import Patient, Review, Visit
from tonguereport.report.figures import draw_figures, heat_legend
from tonguereport.report.look import Look
from tonguereport.report.pages import ReportMaker

HOSTILE = "<img src=file:///etc/passwd> {{7*7}} </style><script>x()</script>"
REVIEW = Review(
    "r",
    "Dr Chen",
    datetime.datetime(2027, 1, 2, 9, tzinfo=datetime.UTC),
    "tooth_marked",
    "severe",
    MODEL.sha256,
    (2,),
    "Seen.",
)


@cache
def maker(**options):
    return ReportMaker(Look.of(Options(**options)), ("pdf", "html"))


def pdf(*captures, earlier=(), **options):
    return maker(**options).make(Visit(captures, earlier)).files["pdf"]


def text(*captures, **options):
    return " ".join(pdf_pages(pdf(*captures, **options)))


def earlier_visit(days, probability, **changes):
    return Visit((made_up_capture(probability, number=100 + days, date=DATE - datetime.timedelta(days), **changes),))


def test_a_usual_visit_is_one_page_with_everything_on_it():
    (page,) = pdf_pages(pdf(made_up_capture(), clinic_name="Green Hill", footer="Tel. 123"))
    for words in (
        *("Green Hill", "Tel. 123", "王芳", "P001", "2027-01-02", "from the camera", "Dr Li", "page 1 of 1"),
        *("Tooth-marked, light", "3 marked regions: 2 left, 1 right", "95%", "Threshold 50%", "30% to 70%"),
        *(
            "Not yet reviewed",
            "Signature",
            "does not mean normal",
            "88% of 200",
            "mirrored",
            "aaaaaaaaaaaa",
            "000000000001",
        ),
    ):
        assert words in page


@pytest.mark.parametrize(
    ("captures", "present", "absent"),
    [
        ([{"probability": 0.001}], ["Not tooth-marked", "<1%"], ["Borderline", " 0%"]),
        ([{"probability": 0.45}], ["Borderline", "often wrong"], []),
        ([{"regions": 0}], ["Borderline", "Not localised"], []),
        ([{"probability": None}], ["Could not assess", "blurred", "wipe the lens"], ["ot tooth-marked", "%"]),
        ([{"probability": None}, {}], ["Tooth-marked, light", "Not used: photo1.jpg"], ["Could not assess"]),
        ([{"probability": 0.1}, {}], ["Photos disagree", "1 of 2 photos"], []),
        (
            [{"review": REVIEW}, {"review": replace(REVIEW, finding="not_tooth_marked")}],
            ["conclusion Photos disagree"],
            [],
        ),
        ([{"probability": None, "review": replace(REVIEW, finding="unassessable")}, {}], ["Not yet reviewed"], []),
        ([{"patient": None}], ["Unidentified photo", "photo1.jpg"], ["王芳"]),
        ([{"review": REVIEW}], ["conclusion Tooth-marked, severe", "Dr Chen", "Seen.", "struck"], ["Not yet reviewed"]),
    ],
)
def test_each_outcome_is_stated_in_words(captures, present, absent):
    words = text(*(made_up_capture(number=number, **changes) for number, changes in enumerate(captures, 1)))
    assert [one for one in present if one not in words] == []
    assert [one for one in absent if one in words] == []


@pytest.mark.parametrize(("lang", "paper"), [("en", "A4"), ("zh", "A4"), ("en", "Letter")])
def test_a_long_name_and_ten_regions_still_fit_one_page(lang, paper):
    name = "Wolfeschlegelsteinhausenbergerdorff" + "欧阳" * 12 + "娜"
    capture = made_up_capture(0.6, regions=10, patient=replace(PATIENT, name=name, notes="Second visit."))
    (page,) = pdf_pages(pdf(capture, lang=lang, paper=paper, clinic_name="Clinic", footer="Footer"))
    assert name in page.replace(" ", "") and len(re.findall(r"0\.80", page)) == 10


def test_eight_photos_flow_onto_numbered_pages():
    pages = pdf_pages(pdf(*(made_up_capture(number=number) for number in range(1, 9))))
    assert 4 <= len(pages) <= 5
    assert all(f"page {number} of {len(pages)}" in page and "P001" in page for number, page in enumerate(pages, 1))
    assert re.findall(r"Photo (\d) of 8", " ".join(pages)) == list("12345678")


@pytest.mark.parametrize(
    ("last", "statement"),
    [
        (earlier_visit(7, 0.75), "is the same as"),
        (earlier_visit(7, 0.05), "differs from the last"),
        (earlier_visit(7, 0.45), "no change can be stated"),
        (earlier_visit(7, 0.05, model=replace(MODEL, sha256="b" * 64)), "another model, so no change"),
    ],
)
def test_history_claims_no_change_within_the_models_error(last, statement):
    (page,) = pdf_pages(pdf(made_up_capture(regions=6), earlier=(last, earlier_visit(30, 0.9, review=REVIEW))))
    assert statement in page and "2026-12-03 physician: Tooth-marked, severe" in page
    assert ("model changed" in page) == (last.captures[0].model != MODEL)


def test_the_chinese_report_has_no_english_left():
    words = text(made_up_capture(0.6, patient=Patient("001", "王芳", "female")), lang="zh").replace(" ", "")
    assert "齿痕舌（轻度）" in words and "尚未审核" in words
    assert set(re.findall("[A-Za-z]{3,}", re.sub("a{12}", "", words))) - {
        "Grad",
        "CAM",
        "Example",
        "tonguereport",
        "test",
    } <= set(re.findall("[a-f]{3,}", words))


def test_the_catalogues_have_the_same_keys_and_values():
    def fields(language):
        return {
            (section, key): {name for _, name, _, _ in string.Formatter().parse("".join(message)) if name}
            for section, messages in catalogue(language).items()
            for key, message in messages.items()
        }

    assert fields("zh") == fields("en")


def test_users_text_prints_as_typed():
    capture = made_up_capture(patient=Patient('"; content: "x', HOSTILE, notes=HOSTILE))
    words = text(capture, clinic_name=HOSTILE).replace(" ", "")
    assert words.count(HOSTILE.replace(" ", "")) == 3 and "root:" not in words


def test_even_a_template_cannot_fetch_a_file(tmp_path):
    Image.new("RGB", (33, 33)).save("secret.jpg")
    secret = (tmp_path / "secret.jpg").as_uri()
    Path("own").mkdir()
    Path("own/header.html").write_text(
        f'Own {{{{ visit.label }}}} <img src="{secret}"><link rel="attachment" href="{secret}">'
    )
    reader = pypdf.PdfReader(io.BytesIO(pdf(made_up_capture(), templates=tmp_path / "own")))
    assert "Own P001" in reader.pages[0].extract_text()
    assert (33, 33) not in [one.image.size for one in reader.pages[0].images]
    assert list(reader.attachments) == ["record.json"]


def test_a_faulty_template_is_named(tmp_path):
    (tmp_path / "header.html").write_text("\n{% if %}")
    with pytest.raises(InputError, match=r"header\.html, line 2"):
        pdf(made_up_capture(), templates=tmp_path)


def test_a_character_without_a_font_stops_that_pdf_and_says_what_to_install():
    report = maker().make(Visit((made_up_capture(patient=Patient("P1", "王\U0010fffd")),)))
    assert (list(report.files), report.failure.name) == (["html"], "no_font")
    assert "U+10FFFD" in report.failure.values["characters"]


def test_the_pdf_carries_its_record_and_stays_small_for_the_grainiest_photo():
    noise = np.random.default_rng(0).integers(0, 256, (680, 680, 3), np.uint8)
    content = pdf(made_up_capture(regions=12, pixels=noise, patient=Patient("P1", "王喆", notes="朱镕")), lang="zh")
    (record,) = json.loads(pypdf.PdfReader(io.BytesIO(content)).attachments["record.json"][0])["captures"]
    assert (record["patient_name"], len(record["regions"])) == ("王喆", 12)
    assert len(content) < 400_000


@pytest.mark.skipif(not shutil.which("verapdf"), reason="veraPDF is not installed")
def test_pdf_a_3b_in_both_languages(tmp_path):
    phantom("clean").save("logo.jpg")
    for lang in ("en", "zh"):
        Path(f"{lang}.pdf").write_bytes(pdf(made_up_capture(0.6), lang=lang, logo=tmp_path / "logo.jpg"))
    check = subprocess.run(
        ["verapdf", "-f", "3b", "--format", "text", "-v", "en.pdf", "zh.pdf"], capture_output=True, text=True
    )
    assert [line.split()[0] for line in check.stdout.splitlines()] == ["PASS", "PASS"], check.stdout


def test_outlines_cover_neither_the_region_nor_the_tongues_edge():
    capture = made_up_capture(regions=1, pixels=np.full((800, 720, 3), 128, np.uint8))
    outlined = decode(draw_figures(capture.assessment).outlined).astype(int)
    drawn, result = np.abs(outlined - 128).max(2) > 40, capture.assessment
    edge = np.linspace(result.tongue.outline[0], result.tongue.outline[2], 300)
    x, y = np.rint(np.vstack([edge, result.regions[0].contour]) * len(outlined) / 800).astype(int).T
    assert drawn.any() and not drawn[y, x].any()


def test_more_heat_is_lighter_in_black_and_white():
    grey = np.asarray(Image.open(io.BytesIO(heat_legend())).convert("L"), int)[4, 128::16]
    assert (np.diff(grey) > 0).all()


def test_the_html_report_works_offline_on_a_phone(page, tmp_path):
    report = maker().make(Visit((made_up_capture(regions=10, patient=Patient("P1", HOSTILE)),)))
    (tmp_path / "report.html").write_bytes(report.files["html"])
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((tmp_path / "report.html").as_uri())
    assert HOSTILE in page.inner_text("body")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    page.uncheck("#outlines")
    page.fill("#fade", "0.5")
    opacities = page.eval_on_selector_all(".outlined, .heat", "all => all.map((one) => getComputedStyle(one).opacity)")
    assert opacities == ["0", "0.5"]

"""A clinic's own templates."""

import base64
import io
import shutil
from pathlib import Path

import pypdf
import pytest
from PIL import Image

from report.samples import AMENDED, RELEASED_TEMPLATES, SEVERE, earlier_visit, every_kind, text, visit_of
from support import pdf_pages
from tonguereport.common.errors import InputError
from tonguereport.common.messages import english
from tonguereport.common.options import Options
from tonguereport.report.look import Look
from tonguereport.report.pages import ReportMaker


def look_with(templates):
    Path("own").mkdir()
    for name, content in templates.items():
        Path("own", name).write_text(content, encoding="utf-8")
    return Look.of(Options(templates="own"))


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_released_templates_still_make_every_kind(lang):
    look = Look.of(Options(templates=RELEASED_TEMPLATES, lang=lang))
    reports = list(map(ReportMaker(look, ["html"]).make, every_kind().values()))
    assert [(report.failure, report.notices) for report in reports] == [(None, ())] * 5
    assert all(b'class="statement"' in report.files["html"] for report in reports) and look.notices == ()


@pytest.mark.parametrize("names", ["*", "report.*", "header.html", "finding.html", "photo.html", "closing.html"])
def test_a_released_template_among_the_shipped_ones_loses_nothing_that_was_signed(names, tmp_path):
    for template in RELEASED_TEMPLATES.glob(names):
        shutil.copy(template, tmp_path)
    words = text(visit_of({"review": SEVERE}, earlier=(earlier_visit(7),), signature=AMENDED), templates=tmp_path)
    for phrase in ("王芳", "Tooth-marked, severe", "Earlier visits", "enlarged, fissured", "Signed by: Dr Wu"):
        assert phrase in words
    assert words.count("Replaces report 3fa2b1c4d5e6") == 1


def test_a_fault_at_one_visit_is_named_and_costs_only_that_report():
    maker = ReportMaker(look_with({"header.html": "<p>\n{{ visit.patient.name.upper() }}"}), ["pdf", "html"])
    lost, made = maker.make(visit_of({"patient": None})), maker.make(visit_of())
    assert not lost.files and lost.failure.is_fault and sorted(made.files) == ["html", "pdf"]
    assert "photo1.jpg (2027-01-02)" in english(lost.failure) and "header.html, line 2" in english(lost.failure)


@pytest.mark.parametrize("name", ["history.html", "report.css"])
def test_a_template_that_can_never_work_is_named_before_any_report(name):
    with pytest.raises(InputError, match=f"{name}, line 2"):
        ReportMaker(look_with({name: "\n{% if %}"}), ["html"])


def test_files_that_have_no_effect_are_named():
    idle = dict.fromkeys(["Closing.html", "finding.html.txt", "heading.html"], "")
    look = look_with({"header.html": "{% include 'crest.html' %}", "crest.html": "", "Thumbs.db": "", **idle})
    assert sorted(Path(notice.values["file"]).name for notice in look.notices) == list(idle)


def test_a_template_in_another_encoding_is_named(tmp_path):
    (tmp_path / "header.html").write_text("青山中医", encoding="gbk")
    with pytest.raises(InputError, match=r"header\.html is not UTF-8"):
        Look.of(Options(templates=tmp_path))


@pytest.mark.parametrize("format", ["pdf", "html"])
def test_a_picture_from_a_file_is_not_fetched_but_named_and_an_inline_one_shows(format, tmp_path):
    Image.new("RGB", (33, 33)).save("outside.jpg")
    Image.new("RGB", (44, 44)).save("inline.png")
    outside, inline = (tmp_path / "outside.jpg").as_uri(), base64.b64encode(Path("inline.png").read_bytes()).decode()
    header = f"""Own {{{{ visit.label }}}} <img src="{outside}"><link rel="attachment" href="{outside}">
        <img src='data:image/png;base64,{inline}'>"""
    look = look_with({"header.html": header, "report.css": "body { background: url( 'crest.png') }"})
    report = ReportMaker(look, [format]).make(visit_of())
    assert {notice.values["address"] for notice in report.notices} == {outside, "crest.png"}
    if format == "pdf":
        reader = pypdf.PdfReader(io.BytesIO(report.files["pdf"]))
        sizes = [picture.image.size for picture in reader.pages[0].images]
        assert "Own P001" in pdf_pages(report.files["pdf"])[0] and list(reader.attachments) == ["record.json"]
        assert (44, 44) in sizes and (33, 33) not in sizes

"""The worklist, in Chromium."""

from dataclasses import replace

from support import DATE, MODEL, cli, made_up_capture
from tonguereport.common.options import Options
from tonguereport.records import Patient, Visit
from tonguereport.report.day import Day, Row
from tonguereport.report.figures import thumbnail
from tonguereport.report.look import Look
from tonguereport.report.outbox import Outbox
from tonguereport.report.worklist import publish


def shown(page):
    return page.eval_on_selector_all("tbody tr:not([hidden])", "rows => rows.map((row) => row.dataset.patient)")


def test_sorting_filtering_and_searching(page, day, tmp_path):
    (day / "broken.jpg").touch()
    cli("run", day, "--format", "html", "--date", "2027-01-02", expect=3)
    page.goto((tmp_path / "reports/index.html").as_uri())
    assert shown(page)[:3] == ["S005", "broken.jpg", "IMG_0042.jpg"]
    page.fill("[name=search]", "示例")
    assert shown(page) == ["S003"]
    page.fill("[name=search]", "")
    page.select_option("[name=physician]", "Example A")
    assert shown(page) == ["S002", "S004"]
    page.select_option("[name=physician]", "")
    page.select_option("[name=state]", "tooth_marked")
    for _ in range(2):
        page.click("[data-sort=patient]")
    assert shown(page) == ["S003", "S001", "IMG_0042.jpg"]

    page.goto(next(tmp_path.glob("reports/worklists/*/index.html")).as_uri())
    page.click("tr[data-patient=S001] a")
    assert "Phantom 1" in page.inner_text("body")


def test_three_thousand_rows(page, tmp_path):
    base = made_up_capture()
    picture, base = thumbnail(base.assessment.exhibit), base.without_pictures()
    captures = [
        replace(
            base,
            photo=replace(base.photo, file=f"{number}.jpg"),
            filing=replace(
                base.filing, patient=Patient(f"P{number}", "<b>{{7*7}}"), date=DATE.replace(day=1 + number % 3)
            ),
        )
        for number in range(3000)
    ]
    day = Day(
        [Row(Visit((capture,)), picture, {}) for capture in captures],
        [capture.photo for capture in captures],
        MODEL,
        [],
        {},
    )
    publish(day, Look.of(Options()), Outbox(tmp_path), "worklists/kept", combined=False)
    page.goto((tmp_path / "index.html").as_uri())
    page.select_option("[name=date]", "2027-01-02")
    assert len(shown(page)) == 1000
    page.fill("[name=search]", "p2998 <b>{{7*7}}")
    assert shown(page) == ["P2998"]

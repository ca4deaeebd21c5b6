"""What a run may and must remove from the output folder, and the worklists that it keeps there."""

import csv
import json
import re
import shutil
from pathlib import Path

import pytest

from clinics import EARLIER, PLAIN_RUN, RUN, archive, contents, decide, holds, report_path, roster, shot
from support import cli, pdf_pages, results


def reports():
    return sorted(path.name.rsplit("_", 1)[0] for path in Path("reports").glob("reports-*/*.html"))


def dead_links():
    pages = (path.read_text("utf-8") for path in Path("reports").rglob("index.html"))
    names = [name for page in pages for name in re.findall(r'<a href="([^"]+)"', page)]
    for path in Path("reports").rglob("results.json"):
        names += [
            name for entry in json.loads(path.read_bytes())["captures"] for name in (entry["report"] or {}).values()
        ]
    assert names
    return [name for name in names if name and not Path("reports", name).exists()]


@pytest.mark.parametrize("run", [RUN, PLAIN_RUN])
@pytest.mark.parametrize("change", ["another photo", "another patient", "another language"])
def test_only_unchanged_files_of_its_own_are_removed(run, change, quick):
    shot("in/a.jpg")
    roster("P1,Wangfang,a.jpg")
    cli(*run)
    report = report_path("a.jpg")
    for suffix in ("_signed", " (2)", " - Copy"):
        shutil.copy(report, report.with_stem(report.stem + suffix))
    report.write_text("with the physician's remarks")
    before = {path: content for path, content in contents(report.parent).items() if path.suffix == ".html"}
    if change == "another photo":
        shot("in/P1.jpg")
    elif change == "another patient":
        roster("P2,Liwei,a.jpg")
    output = cli(*run, *["--lang", "zh"] * (change == "another language"), expect=3 * (change == "another patient"))
    assert before.items() <= contents(report.parent).items() and report_path("a.jpg") not in before
    assert ("Remove it yourself" in output) == (change == "another patient")


@pytest.mark.parametrize(("folder", "date"), [("renamed", "2027-01-02"), ("in", "2027-01-03")])
def test_without_an_archive_a_wrong_report_goes_whatever_the_folder_or_date(folder, date, quick):
    shot("in/a.jpg", taken=None)
    roster("P1,a.jpg,2027-01-02", columns="patient_id,image,visit_date")
    cli(*PLAIN_RUN)
    Path("in").rename(folder)
    roster(f"P2,a.jpg,{date}", columns="patient_id,image,visit_date", folder=folder)
    assert "Withdrew" in cli("run", folder, "--format", "html")
    assert reports() == ["P2"] and dead_links() == []
    assert {results(kept)["a.jpg"]["patient_id"] for kept in Path("reports/worklists").iterdir()} == {"P2"}


def test_without_an_archive_a_corrected_row_takes_the_report_in_every_format(quick):
    shot("in/a.jpg")
    shot("in/b.jpg")
    roster("P1,Liwei,a.jpg")
    cli("run", "in")
    roster("P1,Wangfang,a.jpg")
    cli(*PLAIN_RUN)
    assert [path.suffix for path in Path("reports").glob("*/P1_*")] == [".html"]
    roster("P1,Wangfang,b.jpg")
    cli("run", Path("in").rename("renamed"), "--format", "html")
    assert list(Path("reports").glob("*/P1_*")) == [report_path("b.jpg")]


def test_a_list_still_follows_a_photo_that_has_moved_to_a_later_day(two_visits):
    cli(*RUN, "--date", "2027-01-03")
    archive("review", decide("other.jpg"))
    assert [results(kept)["other.jpg"]["state"] for kept in Path("reports/worklists").iterdir()] == ["final"] * 2


def test_a_missing_roster_withdraws_nothing(quick):
    shot("in/a.jpg")
    cli(*PLAIN_RUN)
    roster("P2,Liwei,a.jpg")
    cli(*PLAIN_RUN)
    shot("in/P2.jpg")
    cli("run", "in", "--format", "none")
    assert reports() == ["P2"]
    cli(*PLAIN_RUN)
    assert reports() == ["P2"]
    Path("in/patients.csv").unlink()
    cli(*PLAIN_RUN)
    assert reports() == ["P2", "P2", "a"]


def test_later_runs_keep_other_patients_and_days(quick):
    for day in (1, 2, 2):
        shot("in/IMG_0001.jpg", taken=EARLIER.replace(day=day))
        for _ in range(2):
            cli(*PLAIN_RUN)
    assert reports() == ["IMG_0001"] * 3 and dead_links() == []
    assert len({path.read_bytes() for path in Path("reports").glob("worklists/*/results.json")}) == 3


def test_an_earlier_days_list_follows_its_reports(quick):
    shot("monday/P1.jpg", taken=EARLIER)
    shot("monday/P2.jpg", taken=EARLIER)
    Path("monday/broken.jpg").touch()
    shot("tuesday/P3.jpg")
    shot("late/P2/b.jpg", taken=EARLIER)
    common = ("--archive", "archive", "--format", "pdf", "--patient-from")
    cli("run", "monday", *common, "name", "--combined", "--lang", "zh", expect=3)
    (kept,) = Path("reports/worklists").iterdir()
    before = results(kept)
    cli("run", "late", *common, "folder")
    cli("run", "tuesday", *common, "name")
    archive("review", decide("P1.jpg", note="Seen on Monday"))

    after = results(kept)
    assert dead_links() == [] and list(results()) == ["P3.jpg"] and after["broken.jpg"] == before["broken.jpg"]
    assert after["P1.jpg"]["state"] == "final" and after["P2.jpg"]["report"] != before["P2.jpg"]["report"]
    assert "Seen on Monday" in " ".join(pdf_pages((kept / "all-reports.pdf").read_bytes()))
    page = (kept / "index.html").read_text("utf-8")
    assert "正式报告" in page and "Dr A" in page and page.count("data:image/jpeg") == 2


def test_the_worklist_holds_no_more_of_the_roster_than_it_shows(quick):
    shot("in/P1.jpg")
    shot("in/王芳 舌面.jpg")
    rows = ("P1,Liwei,Hepatitis", "P2,王芳,Pregnant", "P3,Absent,Depressed")
    roster(*(f"{row},2027-01-02" for row in rows), columns="patient_id,name,notes,visit_date")
    cli(*RUN)
    page = Path("reports/index.html").read_text("utf-8")
    assert results()["王芳 舌面.jpg"]["suggestions"][0] == "P2" and "<b>P2</b> 王芳" in page
    assert not any(words in page for words in ("Hepatitis", "Pregnant", "Absent", "Depressed"))
    assert not holds("archive", "Absent", "Pregnant")


def test_awkward_ids_get_safe_distinct_names_and_stay_text_in_excel(quick):
    ids = ["../x", "CON", "ab", "AB", "=1+1", "0012", "长" * 200]
    for number in range(len(ids)):
        shot(f"in/photo{number}.jpg")
    roster(*(f"{patient_id},@{number},photo{number}.jpg" for number, patient_id in enumerate(ids)))
    cli(*RUN)
    names = [Path(entry["report"]["html"]) for entry in results().values()]
    assert len({name.name.lower() for name in names}) == 7 and {len(name.parts) for name in names} == {2}
    assert "CON" not in [name.stem for name in names]
    assert Path("reports/results.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    table = list(csv.DictReader(Path("reports/results.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [row["patient_id"] for row in table] == ["../x", "CON", "ab", "AB", "'=1+1", "'0012", "长" * 200]
    assert table[0]["patient_name"] == "'@0"


def test_without_an_archive_todays_bearer_of_an_id_gets_no_earlier_photo(quick):
    shot("in/2026-12-01/1.jpg", taken=None)
    roster("1,Wangfang,")
    cli(*PLAIN_RUN)
    earlier = report_path("2026-12-01/1.jpg")
    shot("in/2027-01-02/1.jpg", taken=None)
    roster("1,Liwei,")
    for _ in range(2):
        assert "another name" in cli(*PLAIN_RUN, expect=3)
        assert [entry["patient_name"] for entry in results().values()] == [None, "Liwei"]
        assert "Wangfang" in earlier.read_text("utf-8") and not holds(earlier.parent, "Liwei")
    roster("1,Liwei,2026-12-01", "1,Liwei,2027-01-02", columns="patient_id,name,visit_date")
    cli(*PLAIN_RUN)
    assert "Liwei" in earlier.read_text("utf-8")
    roster("1,Li Wen,")
    cli(*PLAIN_RUN)
    assert [entry["patient_name"] for entry in results().values()] == ["Li Wen"] * 2


def test_without_an_archive_a_signed_report_is_not_listed_under_another_name(quick):
    shot("in/P1.jpg")
    roster("P1,Wangfang,")
    cli(*RUN)
    archive("review", decide("P1.jpg"))
    roster("P1,Liwei,")
    assert "signed report" in cli(*PLAIN_RUN, expect=3)
    assert results()["P1.jpg"]["patient_name"] is None and not holds("reports/reports-2027-01-02", "Liwei")

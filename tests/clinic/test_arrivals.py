"""A watched folder, uploads, and what the station shows of them."""

import datetime
import io
import shutil
import time
from pathlib import Path

import pypdf
import pytest
from PIL import Image

from clinics import DAY, EARLIER, RUN, archive, contents, hash_of, listed, opened, roster, shot, sign
from support import cli
from tonguereport.clinic import arrivals, browsing, filing, upkeep
from tonguereport.common.errors import InputError, NotFoundError
from tonguereport.records import visit_key

TODAY = datetime.date.today()


@pytest.fixture
def watched(quick):
    Path("in").mkdir()
    with opened() as clinic:
        yield clinic, arrivals.Inflow(clinic, Path("in"), settle=0)


def shown(clinic, day=TODAY):
    return [(row.patient and row.patient.id, row.needs) for row in browsing.worklist(clinic, day, "Ann")]


def test_only_what_is_new_is_taken_in(watched, quick):
    clinic, inflow = watched
    assert inflow.take_in().taken == 0
    roster("P1,Wangfang,", "P2,Liwei,", "P3,Zhao,", "P4,Qian,")
    for name, kind in (("P1", "clean"), ("P2", "borderline"), ("P3", "blurred"), ("IMG_1", "clean")):
        shot(f"in/{name}.jpg", kind, TODAY)
        before = clinic.changes()
        assert inflow.take_in().taken == 1 and clinic.changes() > before
    assert shown(clinic) == [
        ("P3", ("retake", "unsigned")),
        (None, ("unidentified", "unsigned")),
        ("P2", ("borderline", "unsigned")),
        ("P1", ("unsigned",)),
        ("P4", ("photo",)),
    ]
    stored = contents("archive"), contents("reports")
    assert inflow.take_in().taken == 0 and arrivals.Inflow(clinic, Path("in"), 0).take_in().taken == 4
    assert (contents("archive"), contents("reports")) == stored and quick.analysed == 4
    roster("P1,Wangfang,", "P2,Liwei,", "P3,Zhao,", "P4,Qian,IMG_1.jpg")
    assert inflow.take_in().taken == 1
    assert sorted(path.name[:2] for path in Path("reports").glob("*/*.html")) == ["P1", "P2", "P3", "P4"]


def test_each_days_folder_may_have_its_own_roster(watched):
    clinic, inflow = watched
    for day, name in ((EARLIER, "Wangfang"), (DAY, "Liwei")):
        roster(f"{name}1,{name},IMG_1.jpg", f"{name}2,Absent,", folder=f"in/{day}")
        shot(f"in/{day}/card/IMG_1.jpg", taken=day)
        assert inflow.take_in().taken == 1
        assert shown(clinic, day) == [(f"{name}1", ("unsigned",)), (f"{name}2", ("photo",))]
    assert shown(clinic) == []
    cli(*RUN)
    roster("Liwei1,Another,IMG_1.jpg", folder="in/afternoon")
    shot("in/afternoon/IMG_1.jpg")
    roster("x", columns="no heading", folder="in/faulty")
    output = cli("run", "in", "--format", "none", expect=3)
    assert output.count("Two rosters give") == 2 and "faulty" in output


def test_a_file_waits_until_its_copy_has_ended(watched, monkeypatch):
    clinic, clock = watched[0], [100.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    inflow, content = arrivals.Inflow(clinic, Path("in"), settle=1), shot("whole.jpg", taken=TODAY).read_bytes()
    for length in (100, 2000, len(content)):
        Path("in/a.jpg").write_bytes(content[:length])
        clock[0] += 2
        assert inflow.take_in() == arrivals.Arrivals(0, 1, [], [])
    clock[0] += 2
    assert inflow.take_in() == arrivals.Arrivals(1, 0, [], [])


def test_faults_are_named_until_they_are_mended(watched):
    clinic, inflow = watched
    Path("in/a.jpg").write_bytes(shot("whole.jpg", taken=TODAY).read_bytes()[:2000])
    for _ in range(2):
        assert [capture.photo.file for capture in inflow.take_in().unreadable] == ["a.jpg"]
    Path("in").rename("away")
    with pytest.raises(InputError, match="does not exist"):
        inflow.take_in()
    Path("away").rename("in")
    shutil.copy("whole.jpg", "in/a.jpg")
    assert inflow.take_in().unreadable == [] and len(shown(clinic)) == 1


def test_an_upload_goes_to_its_visit_and_nowhere_else(watched):
    clinic, inflow = watched
    roster("P1,Wangfang,", "P2,Liwei,")
    inflow.take_in()
    content, key = shot("phone.jpg", "blurred", EARLIER).read_bytes(), visit_key(TODAY, "P1")
    for _ in range(2):
        capture = arrivals.upload(clinic, key, content, "..\\..\\P2.jpg", "Ann")
    assert (capture.visit_key, capture.photo.file, capture.assessment.reason.name) == (key, "P2.jpg", "blurred")
    assert b"Wangfang" in browsing.report(clinic, key, "html", "Ann") and len(listed()) == 1
    for target, bad, words in (
        (visit_key(TODAY, "P2"), content, "already"),
        (key, b"text", "photo"),
        ("x", content, "visit"),
    ):
        with pytest.raises(InputError, match=words):
            arrivals.upload(clinic, target, bad, "a.jpg", "Ann")
    assert arrivals.upload(clinic, None, shot("b.jpg").read_bytes(), "P2.jpg", "Ann").patient_id == "P2"
    upkeep.erase(clinic, "Ann", "P1")
    with pytest.raises(InputError, match="erased"):
        arrivals.upload(clinic, key, content, "a.jpg", "Ann")


def test_a_suggestion_is_confirmed_with_the_rosters_details(watched):
    clinic, inflow = watched
    roster(f"P1,王芳,Dr Li,{TODAY}", columns="patient_id,name,physician,visit_date")
    shot("in/王芳 舌面.jpg", taken=TODAY)
    inflow.take_in()
    unknown, _ = browsing.worklist(clinic, TODAY, "Ann")
    filing.assign(clinic, unknown.visit.captures[0].photo.sha256, unknown.suggestions[0].id, "Ann", seen=unknown.key)
    inflow.take_in()
    (row,) = browsing.worklist(clinic, TODAY, "Ann")
    assert row.patient.physician == "Dr Li" and [path.name[:2] for path in Path("reports").glob("*/*.html")] == ["P1"]


@pytest.mark.parametrize(
    ("text", "found"), [("p1", 2), ("FANG wang", 2), ("nguyen duc", 1), ("ｐ３", 1), ("%", 0), ("' OR 1=1", 0)]
)
def test_search_ignores_case_width_and_accents(text, found, clinic):
    shot("in/P3.jpg")
    roster("P3,Nguyễn Văn Đức,")
    cli(*RUN)
    assert len(browsing.search(clinic, text, "Ann")) == found
    assert len(browsing.find_patients(clinic, text, datetime.date(2020, 1, 1))) == min(found, 1)


def test_timeline_pictures_days_and_the_log(clinic):
    sign(clinic, "P1", EARLIER)
    assert [(row.date, row.state) for row in browsing.timeline(clinic, "P1", "Ann")] == [
        (DAY, "preliminary"),
        (EARLIER, "final"),
    ]
    visit = browsing.visit(clinic, visit_key(DAY, "P1"), "Dr B").visit
    assert visit.captures[0].assessment.exhibit.picture and visit.earlier[0].signature.physician == "Dr A"
    picture, window = browsing.mouth(clinic, hash_of("new.jpg"))
    assert Image.open(io.BytesIO(picture)).size == window[2:] == (720, 800)
    assert (browsing.days(clinic, DAY), browsing.open_days(clinic)) == ((EARLIER, None), [(DAY, 2)])
    events = [(event.by, event.action) for event in upkeep.audit_log(clinic, "P1")]
    assert events == [("Dr B", "viewed"), ("Ann", "viewed"), ("Dr A", "signed")] and "signed" in archive("log")
    for key in ("", "2027-01-02-pzz", visit_key(DAY, "P9"), "2027-01-02-uabc"):
        with pytest.raises(NotFoundError):
            browsing.visit(clinic, key, "Ann")


def test_the_days_pdf_is_made_even_if_the_run_made_none(two_visits):
    with opened(format="pdf") as clinic:
        combined = pypdf.PdfReader(io.BytesIO(browsing.day_pdf(clinic, DAY, "Ann")))
    assert [mark.title for mark in combined.outline] == ["P1 Wangfang 2027-01-02", "P2 Liwei 2027-01-02"]

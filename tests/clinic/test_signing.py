"""A report's states: what signing settles, and what may still change it."""

import csv
import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from clinics import (
    DAY,
    EARLIER,
    PLAIN_RUN,
    RUN,
    archive,
    contents,
    decide,
    entry_of,
    hash_of,
    listed,
    opened,
    report_of,
    report_path,
    roster,
    shot,
    sign,
)
from support import cli, pdf_pages, results
from tonguereport.clinic import browsing, signing
from tonguereport.clinic.issuing import catch_up
from tonguereport.common.errors import InputError, StaleError
from tonguereport.records import Observations, visit_key

P1, P2 = visit_key(DAY, "P1"), visit_key(DAY, "P2")


def states():
    return {file: entry["state"] for file, entry in results().items()}


def table():
    return {row["file"]: row for row in csv.DictReader(Path("reports/results.csv").read_text("utf-8-sig").splitlines())}


def test_signing_makes_the_final_pdf_with_the_physicians_words(two_visits):
    with opened(format="both") as clinic:
        row = sign(
            clinic, "P1", marks=((200, 300, 40, 40),), note="Sleeps badly.", observations=Observations("crimson")
        )
        (page,) = pdf_pages(pdf := browsing.report(clinic, P1, "pdf", "Dr A"))
        catch_up(clinic)
    assert (row.state, row.needs, row.verdict.finding, row.verdict.state) == (
        "final",
        (),
        "tooth_marked",
        "not_tooth_marked",
    )
    assert all(words in page for words in ("Dr A", "Sleeps badly.", row.report_id)) and "crimson" in page.lower()
    assert report_path("new.jpg", "pdf").read_bytes() == pdf
    assert results()["new.jpg"]["review"]["marks"] == [[200, 300, 40, 40]]
    cells = table()["new.jpg"]
    assert [cells[name] for name in ("state", "finding", "grade", "regions", "reviewer", "model_finding")] == [
        *("final", "tooth_marked", "severe", "1", "Dr A", "not_tooth_marked")
    ]
    assert [entry["file"] for entry in listed("--finding", "tooth_marked", "--patient", "P1")] == ["old.jpg", "new.jpg"]


@pytest.mark.parametrize(
    "run",
    [
        (*RUN, "--model", "paper"),
        (*RUN, "--lang", "zh"),
        (*RUN, "--templates", "own"),
        (*PLAIN_RUN, "--lang", "zh"),
        ("run", "in", "--archive", "another", "--format", "html"),
    ],
)
def test_no_run_replaces_a_signed_report(run, two_visits, quick):
    archive("review", decide("new.jpg"))
    path = report_path("new.jpg")
    signed = path.read_bytes()
    Path("own").mkdir()
    Path("own/report.html").write_text("Another design")
    quick.release = "2"
    cli(*run)
    assert path.read_bytes() == signed
    if "another" not in run:
        assert report_path("new.jpg") == path and results()["new.jpg"]["review"]["reviewer"] == "Dr A"
        assert states() == {"new.jpg": "final", "old.jpg": "preliminary", "other.jpg": "preliminary"}


def test_a_new_release_or_template_leaves_past_visits_alone_but_not_todays(two_visits, quick):
    shot("in/P2.jpg", taken=None)
    cli(*RUN)
    before, quick.release, quick.analysed = contents("reports/reports-2027-01-02"), "2", 0
    Path("own").mkdir()
    Path("own/report.html").write_text("Another design")
    cli(*RUN, "--templates", "own")
    assert (quick.analysed, report_of("P2.jpg")) == (1, "Another design")
    assert contents("reports/reports-2027-01-02") == before


@pytest.mark.parametrize("run", [RUN, PLAIN_RUN])
def test_a_late_photo_reopens_the_visit_and_leaves_the_signed_report(run, clinic):
    sign(clinic, "P2")
    signed = (path := report_path("other.jpg")).read_bytes()
    shot("in/P2_late.jpg")
    cli(*run)
    assert (states()["other.jpg"], states()["P2_late.jpg"]) == ("final", "preliminary")
    assert report_path("other.jpg") == path != report_path("P2_late.jpg") and path.read_bytes() == signed


@pytest.mark.parametrize("run", [RUN, PLAIN_RUN])
def test_an_unreadable_file_does_not_reopen_a_signed_visit(run, clinic):
    sign(clinic, "P2")
    Path("in/P2_2027-01-02.jpg").touch()
    cli(*run, expect=3)
    assert results()["P2_2027-01-02.jpg"]["patient_id"] == "P2" and states()["other.jpg"] == "final"
    assert list(Path("reports").glob("*/P2_*")) == [report_path("other.jpg")]


def test_an_amendment_names_the_report_before_which_stays_in_the_archive(clinic):
    first = sign(clinic, "P2")
    signed = report_path("other.jpg").read_bytes()
    shot("in/P2_late.jpg")
    cli(*RUN)
    assert browsing.row(clinic, P2, "Dr B").needs[0] == "amendment"
    with pytest.raises(InputError, match="reason"):
        sign(clinic, "P2", by="Dr B")
    assert sign(clinic, "P2", by="Dr B", grade="light", reason="Better photo").state == "amended"
    catch_up(clinic)
    assert all(words in report_of("other.jpg") for words in (first.report_id, "Dr B", "Better photo"))
    assert list(Path("reports").glob("*/P2_*")) == [report_path("P2_late.jpg")]
    assert browsing.report(clinic, P2, "html", "Dr B", first.report_id) == signed
    assert [(report.state, report.superseded) for report in browsing.versions(clinic, P2, "Dr B")] == [
        ("final", True),
        ("amended", False),
    ]


@pytest.mark.parametrize("change", ["photo", "name", "model", "signature"])
def test_a_signature_is_refused_if_what_was_shown_has_changed(change, clinic):
    shown = browsing.visit(clinic, P2, "Dr A")
    if change == "photo":
        shot("in/P2.jpg")
    elif change == "name":
        roster("P2,Li Wen,other.jpg,2027-01-02", columns="patient_id,name,image,visit_date")
    elif change == "signature":
        sign(clinic, "P2", by="Dr B")
    cli(*RUN, *["--model", "paper"] * (change == "model"))
    with pytest.raises(StaleError):
        signing.sign(
            clinic, P2, shown.token, "Dr A", {hash_of("other.jpg"): signing.Decision("not_tooth_marked")}, reason="x"
        )
    assert all(entry["review"]["reviewer"] == "Dr B" for entry in listed("--reviewed"))


def test_a_signature_that_still_waits_for_its_report_gets_it_before_an_amendment(clinic):
    with opened(format="none") as interrupted:
        sign(interrupted, "P2")
    assert sign(clinic, "P2", by="Dr B", reason="Second opinion").state == "amended"
    assert [report.state for report in browsing.versions(clinic, P2, "")] == ["final", "amended"]


def test_of_two_physicians_who_sign_at_once_one_is_refused(clinic):
    token, decisions = browsing.row(clinic, P2, "").token, {hash_of("other.jpg"): signing.Decision("not_tooth_marked")}
    with ThreadPoolExecutor(4) as threads:
        tries = [threads.submit(signing.sign, clinic, P2, token, f"Dr {number}", decisions) for number in range(4)]
    assert sorted(type(attempt.exception()).__name__ for attempt in tries) == ["NoneType", *["StaleError"] * 3]


@pytest.mark.parametrize(
    "decision",
    [
        signing.Decision("not_tooth_marked", "severe"),
        signing.Decision("purple"),
        signing.Decision("tooth_marked", "light", ((5000, 5000, 10, 10),)),
        signing.Decision("tooth_marked", "light", ((200, 300, 0, 10),)),
        None,
    ],
)
def test_an_unsound_decision_signs_nothing(decision, clinic):
    with pytest.raises(InputError):
        signing.sign(
            clinic, P2, browsing.row(clinic, P2, "").token, "Dr A", {hash_of("other.jpg"): decision} if decision else {}
        )
    assert listed("--reviewed") == []


def test_a_changed_roster_withdraws_a_signed_report_only_once_a_person_confirms(clinic):
    sign(clinic, "P1", EARLIER, note="Grinds her teeth.")
    sign(clinic, "P1")
    wrong, later = report_path("old.jpg"), report_path("new.jpg").read_bytes()
    roster("P2,Liwei,old.jpg", "P1,Wangfang,new.jpg", "P2,Liwei,other.jpg")
    for _ in range(2):
        assert f"archive assign {hash_of('old.jpg')[:12]} P2" in cli(*RUN, expect=3)
    assert "signed report" in cli(*PLAIN_RUN, expect=3)
    assert wrong.exists() and entry_of("old.jpg")["patient_id"] == "P1"
    assert browsing.row(clinic, visit_key(EARLIER, "P1"), "").suggestions[0].name == "Liwei"

    output = archive("assign", hash_of("old.jpg")[:12], "P2")
    assert "Withdrew" in output and "P1 on 2027-01-02 needs amending" in output
    cli(*RUN)
    moved = entry_of("old.jpg")
    assert not wrong.exists() and (moved["patient_name"], moved["state"], moved["review"]) == (
        "Liwei",
        "preliminary",
        None,
    )
    assert "final" not in [
        report["state"] for report in json.loads(archive("show", moved["sha256"], "--json"))[0]["reports"]
    ]
    assert report_path("new.jpg").read_bytes() == later and browsing.row(clinic, P1, "").needs == ("amendment",)
    archive("review", decide("other.jpg"))
    assert "It needs amending" in Path("reports/index.html").read_text("utf-8")
    sign(clinic, "P1", reason="Wrong history")
    assert "2026-12-01" not in report_of("new.jpg")


def test_a_visit_is_final_once_all_its_usable_photos_have_imported_reviews(two_visits):
    shot("in/P2_b.jpg", "marked")
    shot("in/P2_c.jpg", "blurred")
    cli(*RUN)
    archive("review", decide("other.jpg"))
    archive("review", decide("P2_c.jpg", finding="unassessable", grade=None, note="She moved."))
    assert states()["other.jpg"] == "preliminary"
    archive("review", decide("P2_b.jpg", reviewer="Dr B", grade="light"))
    assert {states()[file] for file in ("other.jpg", "P2_b.jpg", "P2_c.jpg")} == {"final"}
    assert all(words in report_of("other.jpg") for words in ("severe", "Dr A", "Dr B", "She moved.", "not verified"))
    with opened() as clinic:
        assert browsing.row(clinic, P2, "").verdict.grade == "severe"


def test_conflicting_imports_are_named_and_a_replacement_amends(two_visits):
    first, second, stale = decide("new.jpg"), decide("new.jpg", reviewer="Dr B", grade="light"), decide("other.jpg")
    archive("review", first)
    assert "already taken in" in archive("review", first)
    assert "conflicts" in archive("review", second, expect=3)
    standing = entry_of("new.jpg")["review"]
    assert standing["reviewer"] == "Dr A"
    assert "incomplete" in archive("review", decide("new.jpg", replaces=standing["id"], struck=[9]), expect=3)
    archive("review", decide("new.jpg", reviewer="Dr B", replaces=standing["id"]))
    assert (entry_of("new.jpg")["review"]["reviewer"], states()["new.jpg"]) == ("Dr B", "amended")
    cli(*RUN, "--model", "paper")
    assert "has changed since" in archive("review", stale, expect=3)


def test_a_file_cannot_replace_a_signature_by_giving_the_physicians_name(clinic):
    sign(clinic, "P2")
    assert "conflicts" in archive("review", decide("other.jpg", at="2999-01-01T00:00:00Z", grade="light"), expect=3)


def test_a_file_may_review_and_assign_an_unidentified_photo(two_visits):
    shot("in/IMG_1.jpg")
    cli(*RUN)
    path = decide("IMG_1.jpg")
    assignment = {"id": "a", "photo": hash_of("IMG_1.jpg"), "patient_id": None, "patient": {"id": "P7"}, "by": "Ann"}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"assignments": [assignment]}), encoding="utf-16")
    assert "Recorded 2 decisions" in archive("review", path)
    assert (results()["IMG_1.jpg"]["patient_id"], states()["IMG_1.jpg"]) == ("P7", "final")
    assert not list(Path("reports").glob("*/IMG_1*"))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"tonguereport_decisions": 1, "x": ' + "[" * 10**6, "20 levels"),
        ('{"tonguereport_decisions": 1, "x": ' + '[{"a":' * 11 + "1" + "}]" * 11 + "}", "20 levels"),
        (" " * (20 * 10**6 + 1), "20 MB"),
        ("[]", "not a file of decisions"),
    ],
    ids=range(4),
)
def test_a_file_past_the_limits_is_refused(content, words, two_visits):
    Path("decisions.json").write_text(content)
    assert words in archive("review", "decisions.json", expect=1)


def test_brackets_in_a_note_are_not_nesting(two_visits):
    assert "Recorded 1" in archive("review", decide("new.jpg", note='\\"' + "[" * 50))


def test_review_times_are_local_and_labelled(two_visits, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Shanghai")
        time.tzset()
        archive("review", decide("new.jpg", at="2027-01-01T18:41:00Z"))
        shown = archive("show", "P1")
    time.tzset()
    assert "2027-01-02 02:41 UTC+08:00" in report_of("new.jpg").replace("\xa0", " ")
    assert "2027-01-02T02:41:00+08:00" in shown


def test_the_inbox_is_not_read_and_says_what_to_do(two_visits):
    Path("reports/inbox").mkdir()
    waiting = shutil.copy(decide("new.jpg"), "reports/inbox")
    assert "archive review" in cli(*RUN) and listed("--reviewed") == []
    archive("review", waiting)
    assert "archive review" not in cli(*RUN)
    assert "archive review" in cli(*RUN, "--inbox", "x", expect=2)
    Path("tonguereport.toml").write_text("inbox = 'reports/inbox'")
    assert "archive review" in cli(*RUN, expect=1)


def test_a_retake_that_a_physician_asks_for_stands_until_the_next_photo(clinic):
    signing.ask_retake(clinic, P2, "Dr A", "More light")
    first, *_ = browsing.worklist(clinic, DAY, "")
    assert (first.key, first.needs[0], first.retake.values["note"]) == (P2, "retake", "More light")
    shot("in/P2.jpg")
    cli(*RUN)
    assert browsing.row(clinic, P2, "").retake is None


def test_an_underside_needs_a_retake_only_without_a_good_top_view(quick):
    shot("in/P1/under.jpg", "underside")
    shot("in/P1/top.jpg")
    shot("in/P2/under.jpg", "underside")
    output = cli(*RUN, "--patient-from", "folder")
    assert "P2/under.jpg" in output and "P1/under.jpg" not in output
    with opened() as clinic:
        assert [row.needs for row in browsing.worklist(clinic, DAY, "")] == [("retake", "unsigned"), ("unsigned",)]
    archive("review", decide("P1/top.jpg"))
    assert states()["P1/under.jpg"] == "final"

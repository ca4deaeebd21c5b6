"""Whose a photo is, when the folder, the roster, the archive and people say different things."""

import datetime
import json
from pathlib import Path

import pytest

from clinics import (
    DAY,
    EARLIER,
    PLAIN_RUN,
    RUN,
    archive,
    contents,
    entry_of,
    hash_of,
    holds,
    listed,
    report_of,
    report_path,
    roster,
    shot,
    sign,
)
from support import cli, results
from tonguereport.clinic import browsing, filing, upkeep
from tonguereport.clinic.issuing import catch_up
from tonguereport.common.errors import InputError, NotFoundError, StaleError
from tonguereport.records import Patient, visit_key

DATED = "patient_id,name,image,visit_date"


def test_a_corrected_roster_refiles_the_photo_everywhere(two_visits):
    Path("in/new.jpg").unlink()
    roster("P2,Liwei,old.jpg", "P2,Liwei,other.jpg")
    output = cli(*RUN)
    assert "refiled from patient P1 to patient P2" in output and "Withdrew reports-2026-12-01/P1" in output
    assert [entry["file"] for entry in listed("--patient", "P1")] == ["new.jpg"]
    (remaining,) = Path("reports").glob("*/P1_*")
    assert "2026-12-01" not in remaining.read_text(encoding="utf-8") and "2026-12-01" in report_of("other.jpg")
    for patient, foreign in (("P1", "2026-12-01"), ("P2", "Wangfang")):
        archive("export", "--patient", patient, "--out", patient)
        assert list(Path(patient).rglob("*.html")) and not holds(patient, foreign)


def test_the_next_days_roster_does_not_unfile_earlier_photos(two_visits):
    shot("in/next.jpg", taken=datetime.date(2027, 1, 3))
    roster("P1,Wangfang,next.jpg,2027-01-03", columns=DATED)
    assert "matches no roster row" not in cli(*RUN)
    assert [entry["patient_id"] for entry in listed()] == ["P1", "P1", "P2", "P1"]


def test_an_id_that_returns_under_another_name_is_not_linked(two_visits):
    shot("in/P2.jpg", taken=datetime.date(2027, 1, 3))
    Path("in/other.jpg").unlink()
    roster("P2,Somebody Else,")
    assert "under another name" in cli(*RUN, expect=3)
    assert not results()["P2.jpg"]["identified"] and len(listed("--patient", "P2")) == 1


def test_a_name_is_mended_only_by_rows_of_those_days(two_visits):
    Path("in/new.jpg").unlink()
    for row, columns in (("P1,Else,old.jpg", "patient_id,name,image"), ("P1,Else,old.jpg,2026-12-01", DATED)):
        roster(row, columns=columns)
        assert "stays as it was filed" in cli(*RUN, expect=3)
        assert [entry["patient_name"] for entry in listed("--patient", "P1")] == ["Wangfang"] * 2
    roster("P2,Li Wen,other.jpg,2027-01-02", columns=DATED)
    assert "was changed" in cli(*RUN)
    assert entry_of("other.jpg")["patient_name"] == "Li Wen"


@pytest.mark.parametrize(
    ("row", "code"), [("P1,a.jpg,3/2/2027", 0), ("P2,a.jpg,2027-01-03", 3), ("P3,b.jpg,2027-01-02", 0)]
)
def test_a_faulty_later_or_afternoon_roster_moves_no_photo(row, code, quick):
    shot("in/a.jpg", taken=None)
    for rows, expected in (("P1,a.jpg,2027-01-02", 0), (row, code)):
        roster(rows, columns="patient_id,image,visit_date")
        cli(*RUN, expect=expected)
    assert [(entry["patient_id"], entry["visit_date"]) for entry in listed()] == [("P1", "2027-01-02")]
    assert len(list(Path("reports").glob("*/P1_*"))) == 1


def test_a_photo_that_two_rows_claim_leaves_its_patient(two_visits):
    roster("P1,Wangfang,other.jpg", "P2,Liwei,other.jpg")
    assert "no longer filed under patient P2" in cli(*RUN, expect=3)
    assert listed("--patient", "P2") == [] and not list(Path("reports").glob("*/P2_*"))


def test_a_wrong_report_is_withdrawn_in_every_format_and_folder(two_visits):
    cli(*RUN, "--out", "first", "--format", "pdf", "--combined")
    Path("in/old.jpg").rename("in/P2.jpg")
    roster("P1,Wangfang,new.jpg", "P2,Liwei,other.jpg")
    cli(*RUN)
    assert [path.name[:2] for path in Path("first").rglob("*.pdf")] == ["P2"]
    assert results("first")["old.jpg"]["report"] is None
    archive("export", "--patient", "P2", "--out", "export")
    assert b"old.jpg" not in Path("export/records.json").read_bytes()


@pytest.mark.parametrize(
    ("name", "code"), [("P009.jpg", 3), ("P009/front.jpg", 3), ("IMG_0009.jpg", 0), ("P001_c.jpg", 0)]
)
def test_a_photo_renamed_for_an_id_without_a_row_is_a_conflict(name, code, quick):
    path = shot("in/P001_b.jpg")
    roster("P001,Wangfang,")
    cli(*RUN)
    Path("in", name).parent.mkdir(exist_ok=True)
    path.rename(Path("in", name))
    assert ("now points to P009" in cli(*RUN, expect=code)) == bool(code)
    if code:
        archive("assign", listed()[0]["sha256"], "P009")
        cli(*RUN)
    assert results()[name]["patient_id"] == ("P009" if code else "P001")


@pytest.mark.parametrize("run", [RUN, PLAIN_RUN])
@pytest.mark.parametrize("name", ["P009.jpg", "李明.jpg"])
def test_a_photo_renamed_for_someone_else_never_stays_silently(name, run, quick):
    path = shot("in/P001_b.jpg")
    roster("P001,王芳,", "P002,李明,")
    cli(*run)
    path.rename(Path("in", name))
    cli(*run, expect=3)
    assert run == RUN or not list(Path("reports").glob("*/P001_*"))


def test_a_run_without_the_archive_does_not_undo_an_assignment(two_visits):
    archive("assign", hash_of("other.jpg"), "P1")
    assert "by hand" in cli(*PLAIN_RUN, expect=3) and not list(Path("reports").glob("*/P2_*"))
    cli(*RUN)
    assert sorted(path.name[:2] for path in Path("reports").glob("*/*.html")) == ["P1", "P1"]


@pytest.mark.parametrize("run", [RUN, PLAIN_RUN])
def test_a_date_that_was_entered_outlasts_plain_runs(run, quick):
    shot("in/P1.jpg")
    roster("P1,Wangfang,")
    for date, expected in (
        (None, "2027-01-02"),
        ("2026-12-30", "2026-12-30"),
        (None, "2026-12-30"),
        ("2026-12-31",) * 2,
    ):
        cli(*run, *(["--date", date] if date else []))
        assert results()["P1.jpg"]["visit_date"] == expected
        assert [path.parent.name for path in Path("reports").glob("*/P1_*")] == [f"reports-{expected}"]


@pytest.mark.parametrize("run", [RUN, PLAIN_RUN])
def test_a_row_of_the_entered_date_goes_on_fitting(run, quick):
    shot("in/P1.jpg")
    roster("P1,Wangfang,")
    cli(*run, "--date", "2027-01-03")
    roster("P1,Wangfang,,2027-01-03", columns=DATED)
    assert "has no photo" not in cli(*run) and results()["P1.jpg"]["patient_name"] == "Wangfang"


@pytest.mark.parametrize("names", [("Wangfang", "Liwei"), ("", "")])
def test_details_given_to_the_wrong_id_follow_their_person(names, quick):
    shot("in/P1.jpg")
    shot("in/P2.jpg")
    people = [f"{names[0]},Pregnant", f"{names[1]},Hepatitis"]
    for first, second in (people[::-1], people):
        roster(f"P1,{first},2027-01-02", f"P2,{second},2027-01-02", columns="patient_id,name,notes,visit_date")
        cli(*RUN)
    archive("export", "--patient", "P1", "--out", "export")
    assert holds("export", "Pregnant") and not holds("export", "Liwei", "Hepatitis")
    archive("erase", "P2", "--yes")
    assert holds("archive", "Pregnant") and not holds("archive", "Liwei", "Hepatitis")
    assert "intact" in archive("verify") and "Pregnant" in report_of("P1.jpg")


def test_a_persons_decision_outlasts_the_folder(clinic):
    photo = hash_of("other.jpg")
    with pytest.raises(StaleError):
        filing.assign(clinic, photo, "P1", "Ann", seen=visit_key(DAY, "P3"))
    with pytest.raises(NotFoundError):
        filing.assign(clinic, photo, "P77", "Ann")
    filing.assign(clinic, photo, "P1", "Ann", seen=visit_key(DAY, "P2"))
    cli(*RUN)
    assert results()["other.jpg"]["patient_name"] == "Wangfang" and not list(Path("reports").glob("*/P2_*"))
    filing.unassign(clinic, photo, "Ann")
    cli(*RUN)
    assert not results()["other.jpg"]["identified"]
    archive("assign", photo, "P5", "--name", "Zhao")
    roster("P6,Qian,other.jpg")
    assert "by hand" in cli(*RUN, expect=3)
    archive("assign", photo, "P5")
    cli(*RUN)
    assert results()["other.jpg"]["patient_name"] == "Zhao"
    assert [event.action for event in upkeep.audit_log(clinic, "P2")] == ["unassigned"]


def test_a_walk_in_is_merged_with_its_signature_and_erased_with_its_patient(clinic):
    shot("in/IMG_1.jpg", taken=datetime.date(2027, 1, 3))
    cli(*RUN)
    day = datetime.date(2027, 1, 3)
    key = filing.add_walk_in(clinic, Patient("", "LI WEI"), day, "Ann")
    assert [(row.state, row.walk_in) for row in browsing.worklist(clinic, day, "")] == [
        ("preliminary", False),
        ("no_photo", True),
    ]
    with pytest.raises(InputError, match="in use"):
        filing.add_walk_in(clinic, Patient("P1", "Other"), day, "Ann")
    assert filing.assign(clinic, hash_of("IMG_1.jpg"), "W20270103-1", "Ann") == key
    first = sign(clinic, "W20270103-1", day)
    catch_up(clinic)
    signed = report_path("IMG_1.jpg").read_bytes()

    filing.merge(clinic, "W20270103-1", "P2", "Ann")
    cli(*RUN)
    (row,) = browsing.worklist(clinic, day, "")
    assert (row.patient.name, row.state, row.needs) == ("Liwei", "final", ("amendment",))
    assert report_path("IMG_1.jpg").read_bytes() == signed
    sign(clinic, "P2", day, reason="Real id")
    catch_up(clinic)
    assert first.report_id in report_of("IMG_1.jpg") and not list(Path("reports").glob("*/W2027*"))
    archive("erase", "P2", "--yes")
    assert not holds("archive", "W20270103", "LI WEI", "Liwei") and "intact" in archive("verify")


def test_a_walk_ins_signed_report_does_not_pass_to_someone_of_another_name(clinic):
    day = datetime.date(2027, 1, 3)
    filing.add_walk_in(clinic, Patient("W1", "Zhao"), day, "Ann")
    filing.assign(clinic, hash_of("other.jpg"), "W1", "Ann", day)
    sign(clinic, "W1", day)
    filing.merge(clinic, "W1", "P1", "Ann")
    catch_up(clinic)
    assert entry_of("other.jpg")["state"] == "preliminary" and not list(Path("reports").glob("*/W1_*"))


def test_a_rerun_analyses_and_stores_nothing_but_restores_the_outputs(two_visits, quick):
    stored, written, quick.analysed = contents("archive"), contents("reports"), 0
    Path("reports").rename("gone")
    cli(*RUN)
    assert (contents("archive"), contents("reports"), quick.analysed) == (stored, written, 0)


def test_another_model_adds_a_version_and_going_back_analyses_nothing(two_visits, quick):
    cli(*RUN, "--model", "paper")
    cli(*RUN)
    versions = json.loads(archive("show", "P2", "--json"))[0]["versions"]
    assert [version["model"]["name"] for version in versions] == ["default", "paper", "default"]
    assert (versions[1]["previous"], quick.analysed) == (versions[0]["record"], 6)
    assert str(EARLIER) in report_of("new.jpg")

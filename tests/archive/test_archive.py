import errno
import json
import os
import re
import shutil
import sqlite3
import stat
import subprocess
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
from PIL import Image

from support import COMMAND, ROOT, cli, put_photo, results
from tonguereport.analysis.analyser import Analyser
from tonguereport.training.data.dataset import read_examples

RUN = ("run", "in", "--archive", "archive", "--format", "html")
_decision_numbers = count()


def archive(*arguments, folder="archive", **keywords):
    return cli("archive", *arguments, "--archive", folder, **keywords)


def listed(*arguments, **keywords):
    return json.loads(archive("list", "--json", *arguments, **keywords))


def sql(statement, *values):
    with closing(sqlite3.connect("archive/archive.sqlite")) as database, database:
        return database.execute(statement, values).fetchall()


def roster(*rows):
    Path("in/patients.csv").write_text("\n".join(["patient_id,name,image", *rows]), encoding="utf-8")


def report_of(file):
    return Path("reports", results()[file]["report"]["html"]).read_text(encoding="utf-8")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def decide(file, reviewer="Dr A", replaces=None, **changes):
    """Write a file of decisions as the worklist does."""
    (photo,) = (one for one in listed() if one["file"] == file)
    number = next(_decision_numbers)
    review = {"id": f"r{number}", "reviewer": reviewer, "at": f"2027-01-02T09:{number:02}:00+08:00"}
    review |= {"finding": "tooth_marked", "grade": "severe", "model": photo["model"]["sha256"], **changes}
    entry = {"photo": photo["sha256"], "patient_id": photo["patient_id"], "replaces": replaces, "review": review}
    Path(f"{number}.json").write_text(json.dumps({"tonguereport_decisions": 1, "reviews": [entry]}))
    return f"{number}.json"


@pytest.fixture
def two_visits():
    """P1 came on two days, and P2 on the second."""
    put_photo("in/old.jpg", "severe", taken="2026-12-01")
    put_photo("in/new.jpg", taken="2027-01-02")
    put_photo("in/other.jpg", "light", taken="2027-01-02")
    roster("P1,Wangfang,old.jpg", "P1,Wangfang,new.jpg", "P2,Liwei,other.jpg")
    cli(*RUN)


def test_a_rerun_analyses_and_stores_nothing_but_restores_the_outputs(two_visits, monkeypatch):
    stored, written = contents("archive"), contents("reports")
    shutil.rmtree("reports")
    monkeypatch.setattr(Analyser, "__init__", None)
    cli(*RUN)
    assert (contents("archive"), contents("reports")) == (stored, written)
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (Path("archive"), *Path("archive").rglob("*")))


def test_history_and_listing_need_no_source_folder(two_visits):
    assert "2026-12-01" in report_of("new.jpg") and "Earlier visits" not in report_of("other.jpg")
    issued, photo = report_of("old.jpg"), Path("in/old.jpg").read_bytes()
    shutil.rmtree("in")
    Path("archive").rename("moved")
    assert [one["file"] for one in listed("--patient", "P1", folder="moved")] == ["old.jpg", "new.jpg"]
    assert [one["file"] for one in listed("--from", "2027-01-01", "--finding", "tooth_marked", folder="moved")] == [
        "other.jpg"
    ]
    assert listed("--reviewed", folder="moved") == listed("--patient", "' OR 1=1 --", folder="moved") == []
    archive("export", "--to", "2026-12-31", "--out", "export", folder="moved")
    assert [path.read_text(encoding="utf-8") for path in Path("export").rglob("*.html")] == [issued]
    assert [path.read_bytes() for path in Path("export").rglob("*.jpg")] == [photo]
    (record,) = json.loads(Path("export/records.json").read_bytes())
    for name in (record["sha256"][:12], record["reports"][0]["id"]):
        assert "old.jpg" in archive("show", name, folder="moved")


def test_a_new_model_adds_a_version_and_the_review_stands(two_visits):
    archive("review", decide("new.jpg", note="Clear marks."))
    assert "Clear marks." in report_of("new.jpg")
    stale = decide("other.jpg")
    cli(*RUN, "--model", "paper")
    first, second = json.loads(archive("show", "P2", "--json"))[0]["versions"]
    assert (second["previous"], first["model"]["name"], second["model"]["name"]) == (
        first["record"],
        "default",
        "paper",
    )
    assert "has changed since" in archive("review", stale, expect=3)
    put_photo("in/P1.jpg", variant=5, taken="2027-01-02")
    cli(*RUN)
    assert "Clear marks." in report_of("P1.jpg")
    assert {one["model"]["name"] for one in listed()} == {"default"}


def test_conflicting_reviews_are_named_and_the_first_stands(two_visits):
    first, second = decide("new.jpg"), decide("new.jpg", "Dr B", grade="light")
    archive("review", first)
    assert "already taken in" in archive("review", first)
    assert "conflicts" in archive("review", second, expect=3)
    (standing,) = (one["review"] for one in listed("--reviewed"))
    assert standing["reviewer"] == "Dr A"
    assert "incomplete" in archive("review", decide("new.jpg", replaces=standing["id"], struck=[9]), expect=3)
    archive("review", decide("new.jpg", "Dr B", replaces=standing["id"]))
    assert listed("--reviewed")[0]["review"]["reviewer"] == "Dr B"


def test_a_corrected_roster_refiles_the_photo_everywhere(two_visits):
    Path("in/new.jpg").unlink()
    roster("P2,Liwei,old.jpg", "P2,Liwei,other.jpg")
    output = cli(*RUN)
    assert "refiled from patient P1 to patient P2" in output and "Withdrew reports-2026-12-01/P1" in output
    assert [one["file"] for one in listed("--patient", "P1")] == ["new.jpg"]
    (remaining,) = Path("reports").glob("*/P1_*")
    assert "2026-12-01" not in remaining.read_text(encoding="utf-8") and "2026-12-01" in report_of("other.jpg")
    for patient, foreign in (("P1", b"2026-12-01"), ("P2", b"Wangfang")):
        archive("export", "--patient", patient, "--out", patient)
        assert list(Path(patient).rglob("*.html")) and not any(foreign in one for one in contents(patient).values())


def test_the_next_days_roster_does_not_unfile_earlier_photos(two_visits):
    put_photo("in/next.jpg", variant=1, taken="2027-01-03")
    Path("in/patients.csv").write_text("patient_id,name,image,visit_date\nP1,Wangfang,next.jpg,2027-01-03")
    assert "matches no roster row" not in cli(*RUN)
    assert [one["patient_id"] for one in listed()] == ["P1", "P1", "P2", "P1"]


def test_an_id_that_returns_under_another_name_is_not_linked(two_visits):
    put_photo("in/P2.jpg", variant=1, taken="2027-02-01")
    Path("in/other.jpg").unlink()
    roster("P2,Somebody Else,")
    assert "under another name" in cli(*RUN, expect=3)
    assert not results()["P2.jpg"]["identified"] and len(listed("--patient", "P2")) == 1


def test_a_name_is_mended_only_by_a_row_of_that_day(two_visits):
    roster("P1,Somebody Else,old.jpg", "P1,Somebody Else,new.jpg")
    Path("in/new.jpg").unlink()
    assert "stays as it was filed" in cli(*RUN, expect=3)
    assert {one["patient_name"] for one in listed("--patient", "P1")} == {"Wangfang"}
    Path("in/patients.csv").write_text("patient_id,name,image,visit_date\nP2,Li Wen,other.jpg,2027-01-02")
    assert "was changed" in cli(*RUN)
    assert listed("--patient", "P2")[0]["patient_name"] == "Li Wen"


@pytest.mark.parametrize(
    ("row", "code"), [("P1,a.jpg,3/2/2027", 0), ("P2,a.jpg,2027-01-03", 3), ("P3,b.jpg,2027-01-02", 0)]
)
def test_a_faulty_later_or_afternoon_roster_moves_no_photo(row, code):
    put_photo("in/a.jpg")
    for rows, expected in (("P1,a.jpg,2027-01-02", 0), (row, code)):
        Path("in/patients.csv").write_text(f"patient_id,image,visit_date\n{rows}")
        cli(*RUN, expect=expected)
    assert [(one["patient_id"], one["visit_date"]) for one in listed()] == [("P1", "2027-01-02")]
    assert len(list(Path("reports").glob("*/P1_*"))) == 1


def test_a_wrong_report_is_withdrawn_in_every_format_and_folder(two_visits):
    cli(*RUN, "--out", "first", "--format", "pdf", "--combined")
    Path("in/old.jpg").rename("in/P2.jpg")
    roster("P1,Wangfang,new.jpg", "P2,Liwei,other.jpg")
    cli(*RUN)
    assert [path.name[:2] for path in Path("first").rglob("*.pdf")] == ["P2"]
    archive("export", "--patient", "P2", "--out", "export")
    assert b"old.jpg" not in Path("export/records.json").read_bytes()


def test_labels_are_a_data_set_without_names_or_metadata(two_visits):
    archive("review", decide("old.jpg"))
    archive("review", decide("new.jpg", finding="not_tooth_marked", grade="none"))
    archive("review", decide("other.jpg", finding="unassessable", grade=None))
    archive("labels", "--out", "set")
    examples = read_examples(Path("set"))
    assert sorted((one.label, one.grade) for one in examples) == [(False, "none"), (True, "severe")]
    assert examples[0].patient_id == examples[1].patient_id != "P1"
    assert not any(Image.open(one.path).getexif() for one in examples)


def test_verify_names_each_kind_of_damage(two_visits):
    assert "intact" in archive("verify")
    changed, missing, _ = (Path("archive/files", one["sha256"][:2], one["sha256"]) for one in listed())
    changed.write_bytes(b"other")
    missing.unlink()
    Path("archive/files/stray.jpg").touch()
    sql("UPDATE details SET name = 'Other'")
    sql("DELETE FROM reports WHERE id = (SELECT max(id) FROM reports)")
    output = archive("verify", expect=1)
    for words in (f"{changed} has changed", f"{missing} is missing", "stray.jpg", "was altered"):
        assert words in output
    assert re.search(r"record \d+ is missing", output)


def test_erase_leaves_no_trace_and_the_photos_stay_out(two_visits):
    archive("review", decide("old.jpg", note="private remark"))
    archive("export", "--patient", "P1", "--out", "export")
    photo = Path("in/old.jpg").read_bytes()
    archive("erase", "P1", input="n\n", expect=1)
    assert len(listed()) == 3
    output = archive("erase", "--patient", "P1", input="y\n")
    assert all(words in output for words in ("old.jpg", "reports-2026-12-01/P1_", "export"))
    assert "2 photos were passed over" in cli(*RUN)
    assert [one["patient_id"] for one in listed()] == ["P2"] and "intact" in archive("verify")
    assert not any(
        trace in one for one in contents("archive").values() for trace in (b"Wangfang", b"private remark", photo)
    )
    assert len(sql("SELECT * FROM events WHERE action = 'erased'")) == 1
    archive("erase", "P1", "--yes", expect=1)


def test_a_newer_archive_or_a_foreign_folder_is_refused_untouched(two_visits):
    sql("PRAGMA user_version = 3")
    before = contents("archive"), contents("in")
    assert "newer tonguereport" in cli(*RUN, expect=1) + archive("verify", expect=1)
    assert "holds other files" in cli("run", "in", "--archive", "in", expect=1)
    assert before == (contents("archive"), contents("in"))


@pytest.mark.parametrize("writes", [1, 2, 5, 8])
def test_after_a_full_disk_the_rerun_ends_with_one_record_per_photo(writes, day, monkeypatch):
    day.rename("in")
    allowance = iter(range(writes))

    def filling(_):
        if next(allowance, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", filling)
        cli(*RUN, expect=1)
    archive("verify")
    cli(*RUN)
    assert sql("SELECT count(*), count(DISTINCT photo) FROM versions") == [(7, 7)]


def test_two_runs_at_once_and_a_backup_meanwhile():
    for number in range(12):
        put_photo(f"in/{number}.jpg", variant=number)
    runs = [subprocess.Popen([*COMMAND, *RUN], stdout=subprocess.DEVNULL) for _ in range(2)]
    while not any(Path("archive").glob("files/*/*")) and runs[0].poll() is None:
        pass
    archive("backup", "--out", "backup")
    assert [one.wait() for one in runs] == [0, 0]
    assert sql("SELECT (SELECT count(*) FROM versions), count(*) FROM reports") == [(12, 12)]
    assert "intact" in archive("verify") and "intact" in archive("verify", folder="backup")
    cli("run", "in", "--archive", "backup", "--format", "html")
    assert len(listed(folder="backup")) == 12


def test_an_archive_of_format_1_opens_whole():
    shutil.copytree(ROOT / "tests/fixtures/archive-1", "archive")
    assert "intact" in archive("verify")
    assert [(one["patient_id"], one["visit_date"], one["finding"], one["reviewed"]) for one in listed()] == [
        ("S001", "2026-12-01", "tooth_marked", True),
        ("S001", "2027-01-02", "not_tooth_marked", False),
        (None, "2027-01-02", None, False),
    ]
    archive("export", "--patient", "S001", "--out", "export")
    assert len(list(Path("export").rglob("*.html"))) == 3
    put_photo("in/S001.jpg", taken="2027-02-01")
    cli(*RUN, "--patient-from", "name")
    assert "physician: Tooth-marked, severe" in report_of("S001.jpg")

"""The archive's commands, and what it survives."""

import errno
import hashlib
import json
import os
import re
import shutil
import stat
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from clinics import (
    EARLIER,
    RUN,
    archive,
    contents,
    decide,
    hash_of,
    holds,
    listed,
    opened,
    report_of,
    roster,
    shot,
    sign,
    sql,
)
from support import COMMAND, cli, process, put_photo, results
from tonguereport.archive.opening import open_store
from tonguereport.clinic import blind, browsing, filing, pipeline, upkeep


def test_history_and_listing_need_no_source_folder(two_visits):
    assert "2026-12-01" in report_of("new.jpg") and "2026-12-01" not in report_of("other.jpg")
    issued, photo = report_of("old.jpg"), Path("in/old.jpg").read_bytes()
    shutil.rmtree("in")
    moved = Path("archive").rename("moved #1?%20")
    assert [entry["file"] for entry in listed("--patient", "P1", folder=moved)] == ["old.jpg", "new.jpg"]
    assert [entry["file"] for entry in listed("--from", "2027-01-01", "--finding", "tooth_marked", folder=moved)] == [
        "other.jpg"
    ]
    assert listed("--reviewed", folder=moved) == listed("--patient", "' OR 1=1 --", folder=moved) == []
    archive("export", "--to", "2026-12-31", "--out", "export", folder=moved)
    assert [path.read_text(encoding="utf-8") for path in Path("export").rglob("*.html")] == [issued]
    assert [path.read_bytes() for path in Path("export").rglob("*.jpg")] == [photo]
    (record,) = json.loads(Path("export/records.json").read_bytes())
    for name in (record["sha256"][:12], record["reports"][0]["id"]):
        assert "old.jpg" in archive("show", name, folder=moved)
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (moved, *moved.rglob("*")))


def test_json_survives_any_code_page(quick):
    shot("in/P1.jpg")
    roster("P1,王芳𠮷é,")
    cli(*RUN)
    assert archive("list", "--json").isascii() and listed()[0]["patient_name"] == "王芳𠮷é"


def test_verify_names_changed_missing_and_stray_files_but_not_clutter(two_visits):
    for name in (".DS_Store", "Thumbs.db", "files/.DS_Store", "files/desktop.ini", "files/._x"):
        Path("archive", name).touch()
    assert "intact" in archive("verify")
    changed, missing, _ = (Path("archive/files", entry["sha256"][:2], entry["sha256"]) for entry in listed())
    changed.write_bytes(b"other")
    missing.unlink()
    Path("archive/files/stray.jpg").touch()
    output = archive("verify", expect=1)
    assert all(words in output for words in (f"{changed} has changed", f"{missing} is missing", "stray.jpg"))
    assert len(output.splitlines()) == 3


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("UPDATE details SET name = 'Other'", "was altered"),
        ("UPDATE analyses SET probability = 0.5", "was altered"),
        ("UPDATE signatures SET physician = 'Other'", "was altered"),
        ("UPDATE photos SET patient_id = 'P2'", "filing of photo .* was altered"),
        ("UPDATE photos SET review = NULL", "review of photo .* was altered"),
        ("DELETE FROM reviews", r"record \d+ is missing"),
        ("DELETE FROM seals WHERE id = (SELECT max(id) FROM seals)", r"record \d+ is missing"),
    ],
)
def test_verify_names_altered_and_missing_records(statement, words, clinic):
    sign(clinic, "P2")
    sql(statement)
    assert re.search(words, archive("verify", expect=1))


def test_erase_leaves_no_trace_and_the_photos_stay_out(clinic):
    patient = "ID-4711"
    shot("in/third.jpg")
    shot("in/Qiu.jpg")
    shot("in/both.jpg")
    rows = (f"{patient},Qiu,third.jpg", f"{patient},Qiu,both.jpg", "P2,Liwei,both.jpg")
    roster(*(f"{row},2027-01-02" for row in rows), columns="patient_id,name,image,visit_date")
    cli(*RUN, expect=3)
    key = sign(clinic, patient, note="private remark").key
    browsing.visit(clinic, key, "Ann")
    blind.draw_sample(clinic, "Admin", ["Dr B"], 10, 1)
    blind.record_reading(clinic, "Dr B", hash_of("third.jpg"), "tooth_marked")
    archive("export", "--patient", patient, "--out", "export")
    photo = Path("in/third.jpg").read_bytes()
    archive("erase", patient, input="n\n", expect=1)
    assert len(listed("--patient", patient)) == 1

    output = archive("erase", "--patient", patient, input="y\n")
    assert all(words in output for words in ("third.jpg", f"reports-2027-01-02/{patient}_", "export"))
    assert "(Qiu.jpg), which may be this patient's" in output
    assert not holds("archive", patient, patient.encode().hex(), "private remark")
    assert photo not in contents("archive").values() and "intact" in archive("verify")
    assert [event.action for event in upkeep.audit_log(clinic)][:2] == ["erased", "exported"]
    Path("in/patients.csv").unlink()
    assert "1 photo was passed over" in cli(*RUN) and "third.jpg" not in results()
    archive("erase", patient, "--yes", expect=1)


def test_erasing_one_photo_takes_every_report_that_shows_it(clinic):
    sign(clinic, "P1")
    archive("erase", "--photo", hash_of("old.jpg")[:8], "--yes")
    assert not holds("archive/files", str(EARLIER)) and "intact" in archive("verify")
    cli(*RUN)
    assert results()["new.jpg"]["state"] == "final" and str(EARLIER) not in report_of("new.jpg")
    assert len(list(Path("reports").glob("reports-2027-01-02/P1_*"))) == 1


def test_a_backup_is_an_archive_and_its_time_is_kept(clinic):
    archive("review", decide("new.jpg"))
    assert upkeep.last_backup(clinic) is None
    assert "new or empty" in archive("backup", "--out", "in", expect=1)
    archive("backup", "--out", "backup")
    assert upkeep.last_backup(clinic) and listed(folder="backup") == listed()
    assert "intact" in archive("verify", folder="backup")


def test_a_newer_archive_or_a_foreign_folder_is_refused_untouched(two_visits):
    sql("PRAGMA user_version = 3")
    before = contents("archive"), contents("in")
    assert "newer tonguereport" in cli(*RUN, expect=1) + archive("verify", expect=1)
    assert "holds other files" in cli("run", "in", "--archive", "in", expect=1)
    assert before == (contents("archive"), contents("in"))


@pytest.mark.parametrize("writes", [0, 1, 2, 4, 6, 8])
def test_after_a_full_disk_the_rerun_ends_with_one_record_per_photo(writes, quick, monkeypatch):
    for number in range(3):
        shot(f"in/{number}.jpg", "marked" if number else "clean")
    allowance = iter(range(writes))

    def filling(_):
        if next(allowance, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", filling)
        assert "No space left" in cli(*RUN, expect=1)
    archive("verify")
    cli(*RUN)
    assert sql("SELECT (SELECT count(*) FROM versions), count(*) FROM reports") == [(3, 3)]
    assert not contents("archive/staging") and len(list(Path("reports").glob("*/*.html"))) == 3


@pytest.mark.parametrize("committed", [False, True])
def test_a_writer_killed_around_a_commit_leaves_nothing_stray(committed, two_visits):
    script = f"""
import os, pathlib
from tonguereport.archive.opening import open_store
store = open_store(pathlib.Path("archive"), "write")
with store.transaction():
    texts = dict.fromkeys(("report_id", "visit", "date", "state", "stem", "lang", "basis"), "")
    store.add("reports", pdf=store.put(b"half way"), **texts)
    {committed} and store.execute("COMMIT")
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    archive("verify")
    with closing(open_store(Path("archive"), "write")) as store:
        assert store.shelf(hashlib.sha256(b"half way").hexdigest()).exists() == committed
    assert not contents("archive/staging")


def test_others_sign_and_refile_in_the_middle_of_a_run(two_visits):

    def progress(items, stage, total):
        for number, item in enumerate(items):
            if (stage, number) == ("analysing", 2):
                sign(station, "P1")
                filing.assign(station, hash_of("old.jpg"), "P2", "Ann")
                assert len(json.loads(process("archive", "list", "--json", "--archive", "archive").stdout)) == 3
            yield item

    with opened() as station, opened(lang="zh") as batch:
        pipeline.run_folder(batch, Path("in"), progress)
    assert (results()["old.jpg"]["patient_id"], results()["new.jpg"]["state"]) == ("P2", "final")
    assert sorted(path.name[:2] for path in Path("reports").glob("*/*.html")) == ["P1", "P2", "P2"]
    assert 'lang="en"' in report_of("new.jpg")


def test_two_runs_at_once_and_a_backup_meanwhile():
    for number in range(12):
        put_photo(f"in/{number}.jpg", variant=number)
    runs = [subprocess.Popen([*COMMAND, *RUN], stdout=subprocess.DEVNULL) for _ in range(2)]
    while not any(Path("archive").glob("files/*/*")) and runs[0].poll() is None:
        time.sleep(0.01)
    archive("backup", "--out", "backup")
    assert "intact" in archive("verify")
    assert [run.wait() for run in runs] == [0, 0]
    assert sql("SELECT (SELECT count(*) FROM versions), count(*) FROM reports") == [(12, 12)]
    assert "intact" in archive("verify") and "intact" in archive("verify", folder="backup")

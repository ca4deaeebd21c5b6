"""Archives as earlier releases wrote them. tests/fixtures/README.md says what is in each."""

import csv
import json
import shutil
import subprocess
import sys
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
    holds,
    listed,
    opened,
    report_of,
    report_path,
    roster,
    shot,
    sql,
)
from support import ROOT, cli, results
from tonguereport.clinic import blind, browsing
from tonguereport.records import visit_key

FIXTURES = ROOT / "tests/fixtures"


@pytest.fixture
def old_clinic(quick):
    shutil.copytree(FIXTURES / "clinic-1/archive", "archive")
    shutil.copytree(FIXTURES / "clinic-1/out", "reports")


def migrate():
    archive("export", "--from", "2000-01-01", "--out", "export")
    assert sql("PRAGMA user_version") == [(2,)]


def restore_photo(file):
    Path("in").mkdir(exist_ok=True)
    shutil.copy(Path("archive/files", hash_of(file)[:2], hash_of(file)), Path("in", file))


def reports_of(wanted):
    return [
        (report["state"], report["superseded"])
        for report in json.loads(archive("show", wanted, "--json"))[0]["reports"]
    ]


def test_format_1_is_read_verified_and_backed_up_without_a_write(old_clinic):
    before = contents("archive")
    assert "intact" in archive("verify") and len(listed()) == 9 and "Second thoughts" in archive("show", "P1")
    archive("backup", "--out", "backup")
    assert contents("archive") == before and sql("PRAGMA user_version", folder="backup") == [(1,)]
    assert listed(folder="backup") == listed()


def test_the_migration_keeps_every_record_review_erasure_and_byte(old_clinic):
    files, read_before = contents("archive/files"), listed()
    ((versions, reviews, reports),) = sql(
        """SELECT sum(kind = 'capture'), sum(kind = 'review'),
        count(DISTINCT CASE kind WHEN 'report' THEN json_extract(body, '$.id') END) FROM records"""
    )
    ((erased,),) = sql("SELECT photo FROM records WHERE kind = 'barred'")
    migrate()
    assert contents("archive/files") == files and "intact" in archive("verify") and listed() == read_before
    for old in json.loads((FIXTURES / "clinic-1/list.json").read_bytes()):
        new = entry_of(old["file"])
        if new["review"]:
            new["review"] = {name: new["review"][name] for name in old["review"]}
        assert old == {name: new[name] for name in old}
    counts = [sql(f"SELECT count(*) FROM {table}")[0][0] for table in ("versions", "reviews", "reports")]
    assert counts == [versions, reviews, reports]
    assert sql("SELECT sha256 FROM barred") == [(erased,)] and "erased" in archive("log")
    archive("labels", "--out", "set")
    old, new = (
        {(row["image"], row["patient_id"]) for row in csv.DictReader(path.read_text("utf-8-sig").splitlines())}
        for path in (FIXTURES / "clinic-1/labels.csv", Path("set/labels.csv"))
    )
    assert old < new


def test_reviewed_reports_become_final_and_wrong_ones_stay_withdrawn(old_clinic):
    migrate()
    final = {entry["file"] for entry in listed() if entry["state"] == "final"}
    assert final == {"first.jpg", "early.jpg", "pending.jpg", "typo.jpg"}
    assert reports_of(hash_of("first.jpg"))[:3] == [("preliminary", False), ("final", True), ("final", False)]
    assert [state for state, _ in reports_of("P4")] == ["withdrawn"] * 2 + ["preliminary"] * 2
    # The region was struck from another model's drawing than the one that stands.
    first = json.loads(archive("show", hash_of("first.jpg"), "--json"))[0]
    assert first["review"]["marks"] == [region["box"] for region in first["versions"][0]["regions"][1:]]
    archive("export", "--patient", "P6", "--out", "P6")
    assert not holds("P6", "Liwei")
    archive("erase", "P2", "--yes")
    assert not holds("archive", "Liwei") and "intact" in archive("verify")


def test_the_first_run_after_an_upgrade_redoes_nothing_and_finishes_what_waited(old_clinic, quick):
    for file in ("first.jpg", "second.jpg", "early.jpg", "late.jpg"):
        restore_photo(file)
    before = {path: path.read_bytes() for path in Path("reports").glob("*/P[12]_*")}
    cli(*RUN, "--model", "paper")
    assert quick.analysed == 0 and all(path.read_bytes() == content for path, content in before.items())
    assert report_path("first.jpg") in before and report_path("early.jpg") not in before
    (pending,) = Path("reports").glob("*/P8_*")
    assert "not verified" in pending.read_text("utf-8")
    (kept,) = (folder for folder in Path("reports/worklists").iterdir() if "pending.jpg" in results(folder))
    assert results(kept)["pending.jpg"]["state"] == "final"


def test_of_a_reviewed_reports_languages_the_one_in_the_folder_becomes_final(old_clinic):
    (path,) = Path("reports").glob("reports-2026-12-01/P1_*")
    (chinese,) = (file.read_bytes() for file in Path("archive/files").glob("*/c154b0a1*"))
    path.write_bytes(chinese)
    restore_photo("first.jpg")
    cli(*RUN)
    assert report_path("first.jpg").read_bytes() == chinese and "intact" in archive("verify")


@pytest.mark.parametrize("migrated", [False, True])
def test_a_reviewed_report_is_safe_from_a_run_without_the_archive(migrated, old_clinic):
    if migrated:
        migrate()
    restore_photo("first.jpg")
    roster("P1,Wangfang,first.jpg")
    (path,) = Path("reports").glob("reports-2026-12-01/P1_*")
    signed = path.read_bytes()
    cli(*PLAIN_RUN)
    assert path.read_bytes() == signed and results()["first.jpg"]["state"] == "final"
    archive(
        "review", decide("first.jpg", replaces=entry_of("first.jpg")["review"]["id"], grade="light"), "--out", "reports"
    )
    assert signed.split()[0].decode() in report_of("first.jpg") and results()["first.jpg"]["state"] == "amended"


@pytest.mark.parametrize(
    "statement", ["CREATE TABLE photos", "INSERT INTO reports", "DROP TABLE outdated", "PRAGMA user_version = "]
)
def test_a_killed_migration_leaves_format_1_whole(statement, old_clinic):
    records = sql("SELECT * FROM records")
    script = f"""
import os, pathlib
from tonguereport.archive import opening, store
execute = store.Store.execute
def dying(self, sql, *values):
    execute(self, "PRAGMA cache_size = 1")
    done = execute(self, sql, *values)
    return os._exit(9) if {statement!r} in sql else done
store.Store.execute = dying
opening.open_store(pathlib.Path("archive"), "write")
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert "intact" in archive("verify")
    assert (sql("PRAGMA user_version"), sql("SELECT * FROM records")) == ([(1,)], records)
    migrate()
    assert "intact" in archive("verify")


def test_the_migration_does_not_vouch_for_earlier_damage(old_clinic):
    sql("UPDATE records SET body = replace(body, 'Second thoughts', 'Other words')")
    assert "was altered" in archive("verify", expect=1)
    migrate()
    assert "before the upgrade, record" in archive("verify", expect=1)


def test_a_record_that_cannot_be_read_stops_the_migration_whole(old_clinic):
    sql("UPDATE records SET body = '{' WHERE kind = 'review'")
    before = contents("archive")
    assert "archive verify" in archive("labels", "--out", "set", expect=1)
    assert before.items() <= contents("archive").items()


def test_the_first_releases_own_fixture_opens_whole(quick):
    shutil.copytree(FIXTURES / "archive-1", "archive")
    assert [(entry["patient_id"], entry["visit_date"], entry["finding"], entry["state"]) for entry in listed()] == [
        ("S001", "2026-12-01", "tooth_marked", "final"),
        ("S001", "2027-01-02", "not_tooth_marked", "preliminary"),
        (None, "2027-01-02", None, "preliminary"),
    ]
    archive("export", "--patient", "S001", "--out", "export")
    assert len(list(Path("export").rglob("*.html"))) == 3
    shot("in/S001.jpg", taken=None)
    cli(*RUN, "--patient-from", "name")
    assert "Tooth-marked, severe" in report_of("S001.jpg") and "intact" in archive("verify")


def test_an_archive_of_format_2_opens_whole(quick):
    shutil.copytree(FIXTURES / "archive-2", "archive")
    assert "intact" in archive("verify")
    for old, new in zip(json.loads((FIXTURES / "archive-2.json").read_bytes()), listed(), strict=True):
        assert old == {name: new[name] for name in old}
    assert reports_of(hash_of("first.jpg")) == [("preliminary", False), ("final", True), ("amended", False)]
    assert ("withdrawn", False) in reports_of(hash_of("moved.jpg"))
    with opened() as clinic:
        signed = browsing.visit(clinic, visit_key(EARLIER, "P1"), "Ann").signature
        assert (signed.reason, signed.observations.coating) == ("Second opinion", ("thin", "moist"))
        assert b"Second opinion" in browsing.report(clinic, visit_key(EARLIER, "P1"), "html", "Ann")
        assert browsing.worklist(clinic, DAY, "Ann")[0].walk_in and blind.samples(clinic)[0].read == {"Example B": 1}
    with opened(archive="new") as clinic:
        tables = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c ORDER BY 1, 2"
        assert list(map(tuple, clinic.store.rows(tables))) == sql(tables), "a new column needs a migration"

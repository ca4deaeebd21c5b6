"""Whatever a clinic does, in whatever order, signed reports stay, wrong ones go, and every worklist is true."""

import datetime
import hashlib
import random
from contextlib import suppress
from pathlib import Path

import pytest

import tonguereport
from clinics import DAY, EARLIER, archive, holds, listed, opened, roster, shot, sign
from support import results
from tonguereport.archive import reports
from tonguereport.clinic import filing
from tonguereport.common.errors import InputError

NAMES = {"P1": "Wangfang", "P2": "Liwei", "P3": "Zhaolei"}


def run(rows, **options):
    lines = (f"{patient},{NAMES[patient]},{file},{date}" for file, (patient, date) in rows.items())
    roster(*lines, columns="patient_id,name,image,visit_date")
    tonguereport.run("in", tonguereport.Options(**{"archive": "archive", "format": "html", **options}))


def act(chance, clinic, rows):
    photo, patient, date = chance.choice(listed()), chance.choice(list(NAMES)), chance.choice((EARLIER, DAY))
    match chance.choice(["add", "correct", "sign", "sign", "assign", "unassign", "redate", "no archive"]):
        case "add":
            rows[shot(f"in/s{len(rows)}x.jpg", chance.choice(["marked", "blurred"]), date).name] = patient, date
        case "correct":
            rows[photo["file"]] = patient, rows[photo["file"]][1]
        case "sign" if photo["patient_id"]:
            sign(clinic, photo["patient_id"], datetime.date.fromisoformat(photo["visit_date"]), reason="Again")
        case "assign":
            filing.assign(clinic, photo["sha256"], patient, "Ann")
        case "unassign":
            filing.unassign(clinic, photo["sha256"], "Ann")
        case "redate":
            run(rows, date=date)
        case "no archive":
            run(rows, archive=None)


def check(clinic):
    written = {hashlib.sha256(path.read_bytes()).hexdigest() for path in Path("reports").glob("reports-*/*.html")}
    issued = list(reports.everything(clinic.store))
    standing = [report for report in issued if report.state != "withdrawn" and not report.superseded]
    assert {report.files["html"] for report in standing if report.signature} <= written
    gone = {report.files["html"] for report in issued} - {report.files["html"] for report in standing}
    assert not gone & written
    archived = {entry["file"]: entry for entry in listed()}
    for folder in (Path("reports"), *Path("reports/worklists").iterdir()):
        for file, entry in results(folder).items():
            assert all(entry[name] == archived[file][name] for name in ("patient_id", "visit_date", "state"))
            assert not entry["report"] or Path("reports", entry["report"]["html"]).exists()


@pytest.mark.parametrize("seed", range(4))
def test_any_order_of_events(seed, quick):
    chance = random.Random(seed)
    rows = {shot(f"in/s{number}x.jpg").name: (patient, DAY) for number, patient in enumerate(NAMES)}
    run(rows)
    with opened() as clinic:
        for _ in range(7):
            with suppress(InputError):
                act(chance, clinic, rows)
            run(rows)
            check(clinic)
    patient = next(filter(None, (entry["patient_id"] for entry in listed())))
    archive("erase", patient, "--yes")
    assert not holds("archive", NAMES[patient]) and "intact" in archive("verify")

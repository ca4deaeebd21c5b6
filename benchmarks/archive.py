"""The archive under `kill -9`, and at 100,000 records. Runs on Linux and macOS.

usage: archive.py kills|size PHOTOS [COUNT]
"""

import datetime
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from tonguereport.archive import photos, reports, visits
from tonguereport.archive.opening import open_store
from tonguereport.records import Patient, Visit

COMMAND = [sys.executable, "-m", "tonguereport"]
KILLS, RECORDS, VISITS_PER_PATIENT, ROUNDS = 20, 100_000, 5, 2


def timed(*arguments):
    start = time.perf_counter()
    done = subprocess.run([*COMMAND, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start, done.stdout


def run_arguments(work, name):
    return ["run", work / "photos", "--patient-from", "name", "--out", work / f"{name}-out", "--archive", work / name]


def kills(work, count):
    arguments, chance, database = run_arguments(work, "archive"), random.Random(0), work / "archive/archive.sqlite"
    for number in range(KILLS):
        before = database.stat().st_mtime if database.exists() else 0
        with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL) as running:
            # Most of a short run is start-up, so the clock starts at its first write.
            while running.poll() is None and (not database.exists() or database.stat().st_mtime == before):
                time.sleep(0.005)
            time.sleep(chance.uniform(0, 0.3))
            running.kill()
        assert running.returncode == -9, f"run {number} ended before it could be killed: give more photos"
        timed("archive", "verify", "--archive", work / "archive")
    timed(*arguments)
    timed("archive", "verify", "--archive", work / "archive")
    with closing(open_store(work / "archive", "read")) as store:
        archived = [capture.photo.sha256 for capture in photos.captures(store)]
        assert len(archived) == count
        assert all(len(photos.versions(store, photo)) == len(reports.of_photo(store, photo)) == 1 for photo in archived)
    assert len(json.loads((work / "archive-out/results.json").read_bytes())["captures"]) == count
    print(f"verify passed after each of {KILLS} kills, and {count} photos have one record and one report each")


def fill(source, folder, records=RECORDS):
    """Copies of one real photo's records and report, under other photos, patients and days."""
    with closing(open_store(source, "read")) as store:
        sample = photos.with_picture(store, next(photos.captures(store)))
    with closing(open_store(folder, "create")) as store, store.transaction():
        picture = store.put(sample.assessment.exhibit.picture)
        for number in range(records):
            photo, date = random.randbytes(32).hex(), datetime.date(2020, 1, 1) + datetime.timedelta(number // 100)
            patient = number % (records // VISITS_PER_PATIENT)
            filing = replace(sample.filing, patient=Patient(f"F{patient}", f"Name {patient}"), date=date)
            capture = replace(sample, photo=replace(sample.photo, sha256=photo), filing=filing)
            photos.add_analysis(store, capture, picture)
            photos.add_version(store, capture)
            making = reports.Making("en", visits.basis(store, capture.visit_key))
            reports.add(store, Visit((capture,)), photo[:12], photo[:8], {"pdf": picture}, making, None, [])


def size(work, count):
    seconds = {"empty": [], "full": []}
    for _ in range(ROUNDS):
        for name, times in seconds.items():
            for folder in (name, f"{name}-out"):
                shutil.rmtree(work / folder, ignore_errors=True)
            if name == "full":
                if not (work / "filled").exists():
                    fill(work / "empty", work / "filled")
                shutil.copytree(work / "filled", work / name)
                subprocess.run(["sync"], check=True)
            times.append(timed(*run_arguments(work, name))[0])
    empty, full = map(min, seconds.values())
    print(f"{count} photos: {empty:.1f} s with no records, {full:.1f} s with {RECORDS:,}, ratio {full / empty:.2f}")
    listings = [timed("archive", "list", "--patient", "F77", "--json", "--archive", work / "full") for _ in range(3)]
    assert len(json.loads(listings[0][1])) == VISITS_PER_PATIENT
    rerun, _ = timed(*run_arguments(work, "full"))
    print(f"list --patient: {min(listings)[0]:.2f} s; rerun with nothing new: {rerun:.2f} s")


def main(test, source, count=100):
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "photos").mkdir()
        paths = sorted(Path(source).glob("*.jpg"))[: int(count)]
        for path in paths:
            shutil.copy(path, Path(folder) / "photos")
        {"kills": kills, "size": size}[test](Path(folder), len(paths))


if __name__ == "__main__":
    main(*sys.argv[1:])

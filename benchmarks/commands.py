"""Seconds for every other command, as a whole process, on a small and a large input.

usage: commands.py LABELS.csv [PHOTOS...]
The inputs are photos of `val` and then `train`, in class folders: yes-or-no labels alone. 40 and 3,000 by default.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tonguereport.training.data.dataset import read_examples

SIZES, MOST_TRAINED = (40, 3000), 300
CALL = "import sys, tonguereport; tonguereport.run(sys.argv[1], tonguereport.Options(out=sys.argv[2]))"


def timed(*arguments):
    """The seconds, and whether torch was loaded."""
    start = time.perf_counter()
    command = [sys.executable, "-X", "importtime", *map(str, arguments)]
    imports = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    return time.perf_counter() - start, " torch._C\n" in imports


def decisions(out, path):
    """A file that confirms every finding, for `archive review`."""
    results = json.loads((out / "results.json").read_bytes())
    common = {"reviewer": "benchmark", "at": "2027-01-01T00:00:00Z", "model": results["model"]["sha256"]}
    reviews = [
        {
            "photo": entry["sha256"],
            "patient_id": entry["patient_id"],
            "replaces": None,
            "review": common | {"id": entry["sha256"], "finding": entry["finding"], "grade": entry["grade"]},
        }
        for entry in results["captures"]
        if entry["finding"]
    ]
    path.write_text(json.dumps({"tonguereport_decisions": 1, "reviews": reviews}))
    return path


def commands(work, first_photo, size):
    photos, out, archive = work / "photos", work / "out", ("--archive", work / "archive")
    run = ("run", photos, "--out", out, "--patient-from", "name", *archive)
    patient = first_photo.stem
    yield "--help", ("--help",)
    yield "run --archive", run
    yield "the same again", run
    yield "archive list", ("archive", "list", *archive)
    yield "archive show", ("archive", "show", patient, *archive)
    yield "archive export", ("archive", "export", "--from", "2000-01-01", "--out", work / "exported", *archive)
    yield "archive review", ("archive", "review", decisions(out, work / "decisions.json"), *archive)
    yield "archive labels", ("archive", "labels", "--out", work / "labels", *archive)
    yield "archive agreement", ("archive", "agreement", "--out", work / "agreement.html", *archive)
    yield "archive verify", ("archive", "verify", *archive)
    yield "archive backup", ("archive", "backup", "--out", work / "backup", *archive)
    yield "archive erase", ("archive", "erase", patient, "--yes", *archive)
    yield "explain", ("explain", first_photo, "--out", work / "sheet.png")
    yield "evaluate", ("evaluate", photos, "--out", work / "measured")
    if size <= MOST_TRAINED:
        yield "train --init default", ("train", photos, "--init", "default", "--out", work / "own.safetensors")


def main(labels, *sizes):
    examples = [*read_examples(Path(labels), split="val"), *read_examples(Path(labels), split="train")]
    for size in map(int, sizes or SIZES):
        with tempfile.TemporaryDirectory() as folder:
            work = Path(folder)
            for example in examples[:size]:
                (target := work / "photos" / ("marked" if example.label else "unmarked")).mkdir(
                    parents=True, exist_ok=True
                )
                shutil.copy(example.path, target)
            for name, arguments in commands(work, examples[0].path, size):
                seconds, torch = timed("-m", "tonguereport", *arguments)
                print(f"{size} photos, {name}: {seconds:.2f} s{'' if torch else ', without torch'}", flush=True)
            print(f"{size} photos, the Python call: {timed('-c', CALL, work / 'photos', work / 'called')[0]:.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])

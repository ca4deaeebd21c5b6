"""What a clinic gains by teaching a model its own camera, through the documented commands alone.

usage: fine_tuning.py DATA TABLES MODEL WORK
MODEL never learnt from the booth photos, and TABLES is what weights/recipe/training_tables.py wrote. The booth photos'
model-labelled findings and marks stand in for a physician's.
"""

import csv
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

from tonguereport.training.data.dataset import read_examples

FIGURES = ("recall", "specificity", "auc", "accuracy", "mark_recall", "mark_precision")


def tonguereport(*arguments):
    subprocess.run([sys.executable, "-m", "tonguereport", *map(str, arguments)], check=True)


def review_of(example, model):
    corners = [
        (mark.x - mark.length / 2, mark.y - mark.length / 2, mark.length, mark.length) for mark in example.places
    ]
    review = {
        "id": example.sha256,
        "reviewer": "Model-labelled",
        "at": "2027-01-02T08:00:00Z",
        "finding": {True: "tooth_marked", False: "not_tooth_marked", None: "unassessable"}[example.label],
        "grade": None,
        "model": model,
        "marks": [[max(0, round(number)) for number in box] for box in corners],
    }
    return {"photo": example.sha256, "patient_id": None, "replaces": None, "review": review}


def teach(tables, model, work):
    examples = read_examples(tables / "train/booth.csv", marks=[tables / "marks.csv"])
    (work / "photos").mkdir(parents=True)
    for example in examples:
        shutil.copy(example.path, work / "photos")
    archive = ("--archive", work / "archive")
    tonguereport("run", work / "photos", *archive, "--out", work / "reports", "--model", model, "--format", "none")
    identity = json.loads((work / "reports/results.json").read_bytes())["model"]["sha256"]
    decisions = {"tonguereport_decisions": 1, "reviews": [review_of(example, identity) for example in examples]}
    (work / "decisions.json").write_text(json.dumps(decisions))
    tonguereport("archive", "review", work / "decisions.json", *archive)
    tonguereport("archive", "labels", *archive, "--out", work / "labels")
    tonguereport("train", work / "labels", "--init", model, "--out", work / "tuned.safetensors")
    return len(list(csv.reader((work / "labels/labels.csv").read_text("utf-8-sig").splitlines()))) - 1


def main(data, tables, model, work):
    started = time.perf_counter()
    photos = teach(tables, model, work)
    lines = [f"From photos to a model that has learnt from {photos} of them: {time.perf_counter() - started:.0f} s"]
    models = ("--model", model, "--model", work / "tuned.safetensors", "--marks", tables / "marks.csv")
    for name, *source in (("booth", tables / "set-aside/booth.csv"), ("val", data / "tonguexpert", "--split", "val")):
        tonguereport("evaluate", *source, *models, "--out", work / name)
        before, after = json.loads((work / name / "metrics.json").read_bytes())["models"]
        lines += [f"{name}, {figure}: {before[figure]} before, {after[figure]} after" for figure in FIGURES]
    print("\n".join(lines))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

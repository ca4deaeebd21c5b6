"""Guards against regressions on real photos that no model was trained on. The model card has the full figures."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from support import cli, results
from tonguereport.analysis.modelfile import load_model
from tonguereport.common.progress import silent
from tonguereport.common.resources import WEIGHTS
from tonguereport.training.data.dataset import read_examples
from tonguereport.training.data.example import Example
from tonguereport.training.evaluation.metrics import measure
from tonguereport.training.evaluation.scoring import measure_segmenter, outcomes_of

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def validation(real_data):
    return read_examples(real_data / "tonguexpert", split="val")[::4]


@pytest.mark.parametrize(("model", "least_auc"), [("default", 0.89), ("paper", 0.8)])
def test_agreement_with_tonguexpert(model, least_auc, validation):
    shipped = load_model(model)
    assert not {one.sha256[:12] for one in validation} & set(shipped.description.training_photos)
    figures = measure(outcomes_of(shipped, validation, CPU, silent))
    assert figures["auc"] > least_auc and figures["not_assessed"] < 0.02


def test_the_default_model_on_the_set_aside_photos_of_other_cameras(real_data):
    subprocess.run([sys.executable, WEIGHTS / "recipe/training_tables.py", real_data, "tables"], check=True)
    examples = read_examples(*sorted(Path("tables/set-aside").iterdir()), marks=[Path("tables/marks.csv")])
    shipped = load_model("default")
    assert not {one.sha256[:12] for one in examples} & set(shipped.description.training_photos)
    figures = measure(outcomes_of(shipped, [one for one in examples if one.chance is None], CPU, silent))
    floors = {
        "auc": 0.975,
        "recall": 0.87,
        "specificity": 0.88,
        "mark_recall": 0.77,
        "mark_precision": 0.72,
        "undersides_refused": 0.8,
    }
    assert {name: figures[name] for name, floor in floors.items() if figures[name] < floor} == {}
    assert 0.1 <= figures["region_length"] <= 0.16 and figures["regions_on_border"] >= 0.98


def test_segmentation_on_set_aside_biohit_photos(real_data):
    photos = [path for path in (real_data / "biohit/images").iterdir() if int(path.stem) > 240]
    examples = [Example(path, mask=real_data / "biohit/masks" / f"{path.stem}.png") for path in photos]
    assert measure_segmenter(load_model("default"), examples, CPU, silent)["biohit/images"]["dice"]["value"] > 0.97


def test_set_aside_faces_without_a_tongue_are_refused(real_data):
    Path("in").mkdir()
    for path in (path for path in (real_data / "booth/no_tongue").iterdir() if int(path.stem) >= 620):
        shutil.copy(path, "in")
    cli("run", "in", "--format", "none")
    assert [one["reason_code"] for one in results().values()] == ["no_tongue"] * 75


def test_handheld_photos_make_small_reports(real_data):
    cli("run", real_data / "handheld")
    assert sum(one["tongue"] is not None for one in results().values()) == 12
    assert max(path.stat().st_size for path in Path("reports").rglob("*.pdf")) < 400_000

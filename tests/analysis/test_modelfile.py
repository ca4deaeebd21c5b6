import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from support import EXAMPLE_DAY, analyser, cli
from tonguereport.analysis import modelfile, quality
from tonguereport.analysis.modelfile import load_model
from tonguereport.common.errors import ModelError
from tonguereport.common.resources import WEIGHTS
from tonguereport.intake.photos import read_photo

HERE = Path(__file__).parent
RELEASED = {"default": HERE / "default-0.1.0.safetensors", "paper": "paper"}


def flipped(content, position):
    return content[:position] + bytes([content[position] ^ 1]) + content[position + 1 :]


DAMAGE = {
    "truncated": lambda content: content[:-100],
    "one bit of a weight": lambda content: flipped(content, len(content) - 50),
    "the threshold": lambda content: content.replace(b'\\"threshold\\": 0.5', b'\\"threshold\\": 0.9'),
    "newer": lambda content: content.replace(b'\\"format_version\\": 1', b'\\"format_version\\": 2'),
    "someone else's": lambda content: safetensors.numpy.save({"weight": np.zeros(3)}),
    "a pickle": lambda content: pickle.dumps({}),
    "empty": lambda content: b"",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_model_makes_no_report(damage, day):
    Path("model.safetensors").write_bytes(DAMAGE[damage]((WEIGHTS / "paper.safetensors").read_bytes()))
    output = cli("run", day, "--model", "model.safetensors", expect=1)
    assert ("newer tonguereport" if damage == "newer" else "damaged") in output
    assert not Path("reports").exists()


def test_a_missing_model_is_named():
    with pytest.raises(ModelError, match=r"nowhere\.safetensors does not exist"):
        load_model("nowhere.safetensors")


@pytest.mark.parametrize("name", modelfile.SHIPPED)
def test_a_shipped_file_describes_itself_and_survives_a_round_trip(name):
    model = load_model(name)
    assert model.to_bytes() == (WEIGHTS / f"{name}.safetensors").read_bytes()
    assert model.info().agreement.photos == 844 and len(model.description.training_photos) >= 4156


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_file_keeps_its_identity_and_its_findings(name):
    """The expected values are what release 0.1.0 gave. Archives and reviews know a model by its identity."""
    expected = json.loads((HERE / "findings-0.1.0.json").read_text())[name]
    assert load_model(RELEASED[name]).info().sha256 == expected["identity"]
    found = analyser(RELEASED[name]).assess([read_photo(EXAMPLE_DAY / file) for file in expected["photos"]])
    for result, (finding, probability, grade, boxes) in zip(found, expected["photos"].values(), strict=True):
        assert (result.finding or result.reason.name, result.grade) == (finding, grade)
        assert result.probability == pytest.approx(probability, abs=1e-3)
        assert [region.box for region in result.regions] == [pytest.approx(box, abs=2) for box in boxes]


def test_fine_tuning_a_released_default_is_refused_with_advice(labelled):
    assert "with --init default" in cli("train", labelled, "--init", RELEASED["default"], "--out", "own", expect=2)


def test_the_identity_covers_every_network_every_limit_and_the_code(monkeypatch):
    model = load_model("paper")
    identities = [model.info().sha256]
    for key in ("segmenter.outputs.bias", "classifier.classes.bias"):
        identities.append(replace(model, tensors=model.tensors | {key: model.tensors[key] + 1}).info().sha256)
    stricter = replace(model.description, calibration=replace(model.calibration, mark_level=0.99))
    identities.append(replace(model, description=stricter).info().sha256)
    for change in ((quality, "LIMITS", quality.Limits(min_width_pixels=1)), (modelfile, "ANALYSIS_VERSION", 0)):
        monkeypatch.setattr(*change)
        identities.append(model.info().sha256)
    assert len(set(identities)) == 6

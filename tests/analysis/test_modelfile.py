import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from support import cli
from tonguereport.analysis import modelfile
from tonguereport.analysis.modelfile import load_model
from tonguereport.common.errors import ModelError
from tonguereport.common.resources import WEIGHTS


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
    assert (model.description.architecture, model.info().agreement.photos) == (name, 844)
    assert len(model.description.training_photos) == 4156


def test_the_identity_covers_every_network_every_limit_and_the_code(monkeypatch):
    model = load_model("paper")
    identities = [model.info().sha256]
    for key in ("segmenter.outputs.bias", "classifier.classes.bias"):
        identities.append(replace(model, tensors=model.tensors | {key: model.tensors[key] + 1}).info().sha256)
    stricter = replace(model.description, calibration=replace(model.calibration, mark_level=0.99))
    identities.append(replace(model, description=stricter).info().sha256)
    for name, value in (("LIMITS", replace(modelfile.LIMITS, min_width_pixels=1)), ("ANALYSIS_VERSION", 0)):
        monkeypatch.setattr(modelfile, name, value)
        identities.append(model.info().sha256)
    assert len(set(identities)) == 6

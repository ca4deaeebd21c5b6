"""`make gpu` runs these. Without a CUDA device they are skipped."""

from pathlib import Path

import pytest
import torch

from support import cli, put_photo, results
from tonguereport.analysis.modelfile import load_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("model", ["default", "paper"])
def test_cuda_gives_the_processors_findings(model):
    for number in range(40):
        put_photo(f"in/{number}.jpg", ("clean", "closed", "severe", "light")[number % 4], number)
    for device in ("cpu", "auto"):
        cli("run", "in", "--model", model, "--device", device, "--format", "none", "--out", device)
    assert torch.cuda.max_memory_allocated() > 0
    for ours, expected in zip(results("auto").values(), results("cpu").values(), strict=True):
        assert (ours["finding"], ours["grade"]) == (expected["finding"], expected["grade"])
        assert ours["probability"] == pytest.approx(expected["probability"], abs=0.02)


@pytest.mark.parametrize("model", ["default", "paper"])
def test_training_on_cuda_changes_the_weights_and_keeps_the_skill(model, labelled):
    cli("train", labelled, "--arch", model, "--init", model, "--steps", 5, "--device", "cuda", "--out", "own")
    own, parent = load_model(Path("own")), load_model(model)
    assert any((own.tensors[key] != tensor).any() for key, tensor in parent.tensors.items())
    assert own.description.figures["auc"] == 1

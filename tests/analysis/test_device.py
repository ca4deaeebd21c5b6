"""A GPU's faults, simulated on the processor."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from support import analyser, assess, phantom
from tonguereport.analysis import device, gradcam
from tonguereport.analysis.analyser import Analyser
from tonguereport.analysis.modelfile import load_model
from tonguereport.common.errors import SetupError
from tonguereport.common.photo import Photo

CPU = torch.device("cpu")


def photos(*kinds):
    return [Photo(phantom(kind).pixels, (720, 800)) for kind in kinds]


@pytest.fixture
def gpu_without_kernels(monkeypatch):
    def ones(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nCompile with ...")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", ones)
    device._trial_fault.cache_clear()
    yield
    device._trial_fault.cache_clear()


def test_a_gpu_that_cannot_compute_is_passed_over_and_named(gpu_without_kernels):
    assert device.choose_device("auto") == CPU
    assert device.device_notice("auto").values["cause"].endswith("for execution on the device")
    assert device.device_notice("cpu") is None
    with pytest.raises(SetupError, match=r"cuda cannot compute.*no kernel image"):
        device.choose_device("cuda")


def test_the_trial_batch_runs():
    assert device._trial_fault(CPU) is None


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError(),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
        RuntimeError("MPS backend out of memory (MPS allocated: 9.01 GB)"),
    ],
)
def test_a_device_that_runs_out_of_memory_gets_smaller_batches(error):
    batch, cramped, room = photos("clean", "closed", "severe", "light"), Analyser(load_model("default"), CPU), [1]

    def overflow(_, inputs):
        if len(inputs[0]) > room[0]:
            raise error

    cramped.segmenter.register_forward_pre_hook(overflow)
    assert [one.finding for one in cramped.assess(batch)] == [one.finding for one in analyser().assess(batch)]
    assert cramped.batch_size == 1
    room[0] = 0
    with pytest.raises(SetupError, match="out of memory"):
        cramped.assess(batch)


def test_other_faults_are_not_taken_for_a_lack_of_memory():
    assert not device.is_out_of_memory(RuntimeError("CUDA error: an illegal memory access was encountered"))


def in_half_precision(monkeypatch):
    monkeypatch.setattr(gradcam, "half_precision", lambda _, half: torch.autocast("cpu", torch.float16, enabled=half))


def test_half_precision_leaves_the_finding_alone(monkeypatch):
    (expected,) = assess(phantom("light").pixels)
    in_half_precision(monkeypatch)
    (halved,) = assess(phantom("light").pixels)
    assert halved.exhibit.heat != expected.exhibit.heat
    assert (len(halved.regions), halved.probability) == (3, pytest.approx(expected.probability, abs=0.02))


def test_a_photo_that_overflows_half_precision_is_analysed_in_full(monkeypatch):
    own = Analyser(load_model("default"), CPU)
    own.classifier.mix.register_forward_hook(lambda _, __, out: out * torch.inf if out.dtype == torch.half else out)
    expected = own.assess(photos("light"))
    in_half_precision(monkeypatch)
    assert own.assess(photos("light")) == expected and expected[0].finding == "tooth_marked"


@pytest.mark.parametrize(("name", "layer"), [("default", "mix"), ("default", "answers"), ("paper", "classes")])
def test_an_answer_that_is_no_number_is_never_a_finding(name, layer):
    model, key = load_model(name), f"classifier.{layer}.bias"
    broken = replace(model, tensors=model.tensors | {key: model.tensors[key] * np.nan})
    for result in Analyser(broken, CPU).assess(photos("clean", "severe")):
        assert (result.status, result.reason.name) == ("retake", "not_analysed")
        assert (result.finding, result.probability, result.regions) == (None, None, ())

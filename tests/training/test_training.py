import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn import metrics as reference

from support import cli, made_up_capture, phantom, put_photo, results
from tonguereport.analysis import rim
from tonguereport.analysis.crops import crop_tongue
from tonguereport.analysis.modelfile import load_model
from tonguereport.analysis.networks.loading import classifier_of
from tonguereport.analysis.networks.paper import PaperCnn
from tonguereport.common.geometry import outlines
from tonguereport.common.progress import silent
from tonguereport.training import loop, marknet_lesson, overview_lesson
from tonguereport.training.conv_pool import pooled_features
from tonguereport.training.data.dataset import Example, read_examples
from tonguereport.training.data.splits import cross_validation
from tonguereport.training.dents import press_dents
from tonguereport.training.evaluation.metrics import compare, measure
from tonguereport.training.marknet_lesson import count_loss
from tonguereport.training.options import TrainOptions
from tonguereport.training.recipes import paper as paper_lesson
from tonguereport.training.trainer import train


def test_the_paper_cnn_has_the_papers_shape_loss_and_schedule():
    network = PaperCnn()
    assert [tuple(layer.weight.shape) for layer in network.convolutions] == [
        (64, 3, 3, 3),
        (128, 64, 3, 3),
        *[(128, 128, 3, 3)] * 3,
    ]
    assert (network.hidden.in_features, network.classes.out_features) == (128 * 7 * 7, 2)
    loss = paper_lesson.weighted_cross_entropy(torch.logit(torch.tensor([0.9, 0.2])), torch.tensor([1, 0]), 0.25)
    assert loss.item() == pytest.approx(-(0.75 * math.log(0.9) + 0.25 * math.log(0.8)) / 2)
    assert [paper_lesson.rate_factor(step) for step in (1999, 2000, 11_999)] == pytest.approx([1, 0.8, 0.8**5])


@pytest.mark.parametrize(("kernel", "side"), [(3, 48), (3, 124), (5, 28)])
def test_the_fast_convolution_equals_torchs_own(kernel, side):
    torch.manual_seed(0)
    network, images = PaperCnn(kernel, depth=4, width=32).initialise(), torch.randn(2, 3, side, side)
    images[..., :5] = 0
    for layer in network.convolutions:
        torch.nn.init.normal_(layer.bias, 0, 0.3)
    parameters = list(network.convolutions.parameters())
    plain = images
    for layer in network.convolutions:
        plain = torch.max_pool2d(layer(plain).relu(), 2)
    fast = pooled_features(images, network.convolutions)
    torch.testing.assert_close(fast, plain, rtol=1e-3, atol=1e-3)
    gradients = (torch.autograd.grad(one.square().mean(), parameters) for one in (fast, plain))
    torch.testing.assert_close(*gradients, rtol=1e-2, atol=1e-2)


def test_the_count_loss_is_the_chance_of_that_many_of_the_peaks_being_marks():
    along = torch.full((1, 64), -30.0)
    along[0, [10, 11, 30, 50]] = torch.logit(torch.tensor([0.9, 0.8, 0.5, 0.2]))  # The second is only a shoulder.
    chances = [math.exp(-count_loss(along, torch.tensor([count]))) for count in range(5)]
    assert chances == pytest.approx([0.04, 0.41, 0.46, 0.09, 0], abs=1e-4)
    assert count_loss(along, torch.tensor([-1])) == 0


def test_a_marked_tongue_without_a_count_teaches_only_that_it_is_marked():
    at_least = torch.zeros((3, 7), requires_grad=True)
    overview_lesson.ladder_loss(at_least, torch.tensor([0, 2, -1])).backward()
    assert (-at_least.grad.sign()).tolist() == [[-1] * 7, [1, 1, *[-1] * 5], [1, *[0] * 6]]


@pytest.mark.parametrize("part", ["rim", "overview"])
def test_mixed_precision_gives_nearly_the_same_loss(part):
    network, tongue = classifier_of(load_model("default")), phantom("light")
    crop = crop_tongue(tongue.pixels, outlines(tongue.mask)[0], marknet_lesson.PREPROCESSING)
    course = [Example(Path(), label=True, marks=1, grade="severe")], 1, False
    if part == "rim":
        lesson = marknet_lesson.lesson(network, [crop.layers], *course)
    else:
        lesson = overview_lesson.lesson(network.overview, [crop.overview], *course)
    batch = [torch.from_numpy(np.stack([one])) for one in lesson.draw(np.random.default_rng(0))]
    with torch.autocast("cpu", torch.bfloat16):
        mixed = lesson.loss(*batch)
    assert mixed.item() == pytest.approx(lesson.loss(*batch).item(), rel=0.1)
    mixed.backward()
    assert all(one.grad.isfinite().all() for group in lesson.optimiser.param_groups for one in group["params"])


@given(st.integers(0, 9999))
def test_made_up_dents_lie_where_they_are_said_to(seed):
    strip = np.full((rim.DEPTH, rim.LENGTH, 3), 150, np.uint8)
    strip[: rim.OUTSIDE] = 0
    dented, columns = press_dents(strip, np.random.default_rng(seed))
    lost = (150 - dented[rim.OUTSIDE :, :, 0].astype(int)).sum(0)
    far = np.abs(np.arange(rim.LENGTH) - columns[:, None]).min(0) > 40
    assert lost[columns.round().astype(int)].min() > 100 and not lost[far].any()


@given(pairs=st.lists(st.tuples(st.booleans(), st.integers(1, 9)), min_size=4, max_size=30))
def test_metrics_agree_with_scikit_learn(pairs, monkeypatch):
    monkeypatch.setattr("tonguereport.training.evaluation.metrics._RESAMPLES", 30)
    labels, probabilities = np.transpose([*pairs, *[(True, 9), (False, 1)] * 3]) / [[1], [10]]
    results = {one: made_up_capture(one, pixels=np.zeros((8, 8, 3), np.uint8)).assessment for one in set(probabilities)}
    figures = measure(
        [(Example(Path(), label=bool(label)), results[one]) for label, one in zip(labels, probabilities, strict=True)]
    )
    calls = probabilities >= 0.5
    expected = {
        "accuracy": reference.accuracy_score(labels, calls),
        "precision": reference.precision_score(labels, calls),
        "recall": reference.recall_score(labels, calls),
        "f1": reference.f1_score(labels, calls),
        "f2": reference.fbeta_score(labels, calls, beta=2),
        "auc": reference.roc_auc_score(labels, probabilities),
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected, abs=1e-4)


def test_a_retake_counts_as_an_error_whatever_the_label():
    retake = made_up_capture(None).assessment
    figures = measure([(Example(Path(), label=label), retake) for label in (True, False)])
    assert (figures["accuracy"], figures["specificity"], figures["not_assessed"], figures["auc"]) == (0, 0, 1, None)


def test_the_result_is_the_mean_of_the_averaged_steps():
    network = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(network.weight)
    course = 6, lambda step: 1, lambda random: [np.ones(1, np.float32)], lambda batch: -network(batch).mean(), 1, 1
    lesson = loop.Lesson(network, torch.optim.SGD(network.parameters(), 1), *course, averaged_steps=frozenset({3, 6}))
    for _ in ("run", "resumed when it was done"):
        loop.fit(lesson, torch.device("cpu"), 0, loop.Checkpoint(Path("checkpoint"), "run"), silent)
        assert network.weight.item() == pytest.approx(4.5, abs=0.05)


def test_an_interrupted_run_resumes_to_the_same_file(labelled, monkeypatch):
    options = TrainOptions(labelled, Path("whole.safetensors"), "paper", steps=3, device="cpu")
    whole, steps_done = train(options), []

    def interrupted_once(items, stage, total):
        for item in items:
            if stage == "training":
                steps_done.append(item)
                if steps_done == [0, 1, 2]:
                    raise KeyboardInterrupt
            yield item

    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    options = replace(options, out=Path("resumed.safetensors"))
    with pytest.raises(KeyboardInterrupt):
        train(options, interrupted_once)
    assert train(options, interrupted_once).to_bytes() == whole.to_bytes()
    assert steps_done == [0, 1, 2, 2] and not options.checkpoint().exists()


@pytest.mark.parametrize(("won", "lost", "better"), [(12, 1, "new"), (1, 12, "old"), (4, 0, None), (0, 0, None)])
def test_a_model_is_called_better_only_on_enough_evidence(won, lost, better):
    right, wrong = ((Example(Path(), label=True), made_up_capture(one).assessment) for one in (0.9, 0.1))
    assert (
        compare([right] * (20 + won) + [wrong] * lost, [right] * 20 + [wrong] * won + [right] * lost)["better"]
        == better
    )


def test_cross_validation_tests_each_photo_once(labelled):
    examples = read_examples(labelled)
    assert sorted(one.sha256 for parts in cross_validation(examples, 3, 0) for one in parts.test) == sorted(
        one.sha256 for one in examples
    )
    output = cli("train", labelled, "--arch", "paper", "--steps", 1, "--folds", 2, "--out", "folds")
    assert [line[:7].strip() for line in output.splitlines()[1:4]] == ["Fold 1", "Fold 2", "Average"]
    assert [path.name for path in Path().iterdir()] == ["folds"]


def test_a_fine_tuned_model_is_its_own_and_runs(labelled, day):
    command = ("train", labelled, "--init", "default", "--steps", 2, "--out", "own.safetensors")
    assert "too few photos to tell" in cli(*command)
    assert "--overwrite" in cli(*command, expect=1)
    own, parent = load_model("own.safetensors"), load_model("default")
    assert own.calibration != parent.calibration and own.description.figures["n"] < 10
    assert not np.array_equal(own.tensors["classifier.mix.bias"], parent.tensors["classifier.mix.bias"])
    cli("run", day, "--model", "own.safetensors", "--format", "html")
    kept = results()["S001.jpg"]
    assert (kept["finding"], kept["grade"], len(kept["regions"])) == ("tooth_marked", "severe", 6)

    output = cli("evaluate", labelled, "--model", "own.safetensors", "--model", "default", "--out", "measured")
    first, second = json.loads(Path("measured/metrics.json").read_text())["models"]
    assert (first["trained_on"], second["trained_on"]) == (24 - own.description.figures["n"], 0)
    assert (second["n"], second["accuracy"], second["auc"]) == (24, 1, 1)
    assert "was trained on" in output and "was trained on" in Path("measured/report.html").read_text(encoding="utf-8")


def test_the_segmenter_trains_on_masks_boxes_and_empty_photos(day):
    for name, kind in (("mask", "clean"), ("box", "light"), ("none", "closed"), ("held", "severe")):
        put_photo(f"set/{name}.jpg", kind)
        Image.fromarray(phantom(kind).mask).save(f"set/{name}.png")
    rows = ["mask.jpg,mask.png", "box.jpg,,170,200,380,450", "none.jpg,,,,,,no", "held.jpg,held.png,,,,,,val"]
    Path("set/labels.csv").write_text("\n".join(["image,mask,x,y,w,h,tongue,split", *rows]))
    assert "found in 1/1, Dice 0.9" in cli(
        "train", "set", "--arch", "segmenter", "--init", "paper", "--steps", 1, "--out", "s"
    )
    assert "only finds tongues" in cli("run", day, "--model", "s", expect=1)


@pytest.mark.parametrize("model", ["default", "paper"])
def test_explain_draws_every_stage(model):
    cli("explain", put_photo("a.jpg", "severe"), "--out", "sheet.png", "--model", model)
    assert Image.open("sheet.png").size == (1048, {"default": 898, "paper": 1138}[model])
    assert "photo itself" in cli("explain", "a.jpg", "--out", "a.jpg", expect=2)
    assert "No tongue" in cli("explain", put_photo("b.jpg", "closed"), "--out", "sheet.png", expect=1)

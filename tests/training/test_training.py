import json
import math
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from support import analyser, cli, phantom, put_photo, results
from tonguereport.analysis.modelfile import load_model
from tonguereport.analysis.networks.loading import classifier_of
from tonguereport.analysis.networks.markmap import MarkMap
from tonguereport.analysis.networks.paper import PaperCnn
from tonguereport.common.progress import silent
from tonguereport.training import loop
from tonguereport.training.data.dataset import read_examples
from tonguereport.training.data.example import Example, Mark
from tonguereport.training.data.preparation import prepare_course
from tonguereport.training.data.splits import cross_validation
from tonguereport.training.options import TrainOptions
from tonguereport.training.recipes import default, draws, paper
from tonguereport.training.trainer import train

CPU = torch.device("cpu")


def test_the_paper_cnn_has_the_papers_shape_loss_and_schedule():
    network = PaperCnn()
    assert [tuple(layer.weight.shape) for layer in network.convolutions] == [
        (64, 3, 3, 3),
        (128, 64, 3, 3),
        *[(128, 128, 3, 3)] * 3,
    ]
    assert (network.hidden.in_features, network.classes.out_features) == (128 * 7 * 7, 2)
    loss = paper.weighted_cross_entropy(torch.logit(torch.tensor([0.9, 0.2])), torch.tensor([1, 0]), 0.25)
    assert loss.item() == pytest.approx(-(0.75 * math.log(0.9) + 0.25 * math.log(0.8)) / 2)
    assert [paper.rate_factor(step) for step in (1999, 2000, 11_999)] == pytest.approx([1, 0.8, 0.8**5])


def test_a_marked_tongue_without_a_count_teaches_only_that_it_is_marked():
    at_least = torch.zeros((4, 7), requires_grad=True)
    default.ladder_loss(at_least, torch.tensor([0.0, 1, 1, -1]), torch.tensor([0, 2, -1, -1])).backward()
    assert (-at_least.grad.sign()).tolist() == [[-1] * 7, [1, 1, *[-1] * 5], [1, *[0] * 6], [0] * 7]


def test_a_count_without_places_raises_or_lowers_the_map():
    maps = torch.full((3, 26, 26), -30.0)
    maps[:, 5:8, 5:9] = 0  # About two marks' worth.
    default.count_loss(maps.requires_grad_(), torch.tensor([0, 5, draws.UNKNOWN])).backward()
    assert (-maps.grad[:, 6, 6].sign()).tolist() == [-1, 1, 0]


def test_a_retaken_photo_follows_its_original_and_never_the_other_way():
    own, retaken = (torch.full((1, 26, 26), level, requires_grad=True) for level in (-4.0, -7.0))
    default.steadiness_loss(own, retaken, torch.ones((1, 208, 208))).backward()
    assert own.grad is None and (retaken.grad < 0).all()


def test_only_the_smaller_sources_are_relit():
    photo = put_photo("a.jpg", "clean")
    with course_of(*[Example(photo, label=False, source="large")] * 3, Example(photo, label=True)) as course:
        drawer = draws.Drawer(course)
        drawn = [drawer(np.random.default_rng(seed)) for seed in range(80)]
    large, small = ([one.pixels[80:130, 80:130].mean() for one in drawn if one.marked == label] for label in (0, 1))
    assert np.std(large) < 2 and np.std(small) > 5


def course_of(*examples):
    return closing(prepare_course(examples, analyser().segmenter, draws.crop_of, CPU, silent))


@pytest.mark.parametrize("scale", [1, 4])
def test_a_labelled_mark_stays_on_its_spot_through_cropping_and_augmentation(scale):
    spot = phantom("light").marks[0]
    spotted = Image.fromarray(cv2.circle(phantom("light").pixels.copy(), spot, 9, (0, 255, 0), -1))
    spotted.resize((720 * scale, 800 * scale)).save("a.jpg")
    example = Example(Path("a.jpg"), label=True, places=(Mark(*(scale * np.array([*spot, 50]))),))
    with course_of(example) as course:
        for seed in range(12):
            drawn = draws.draw_tongue(example, course.crops[0], course.marks[0], np.random.default_rng(seed))
            green = np.argwhere(drawn.pixels[..., 1] > drawn.pixels[..., 0].astype(int) + 40).mean(0)
            moments = cv2.moments(drawn.heat)
            warm = (np.array([moments["m01"], moments["m10"]]) / moments["m00"] + 0.5) * 8 - 0.5
            assert warm == pytest.approx(green, abs=2) and drawn.map_weight == 1


def test_a_box_around_a_whole_side_teaches_the_finding_alone():
    with course_of(Example(put_photo("a.jpg", "light"), label=True, places=(Mark(200, 450, 250),))) as course:
        drawn = draws.draw_tongue(course.examples[0], course.crops[0], course.marks[0], np.random.default_rng(0))
    assert (drawn.map_weight, drawn.marked, drawn.marks) == (0, 1, draws.UNKNOWN)


def test_a_small_camera_is_drawn_more_often_than_its_share():
    chances = draws.chances_of([Example(Path(), source="large")] * 990 + [Example(Path(), source="small")] * 10)
    assert 0.015 < chances[990:].sum() < 0.1 and chances.sum() == pytest.approx(1)


def test_mixed_precision_gives_nearly_the_same_loss():
    network = classifier_of(load_model("default"))
    with course_of(Example(put_photo("a.jpg", "light"), label=False)) as course:
        recipe = default.recipe(network, course, 1, False)
        batch = [loop._stacked([part]) for part in recipe.draw(np.random.default_rng(0))]
    with torch.autocast("cpu", torch.bfloat16):
        mixed = recipe.loss(*batch)
    assert mixed.item() == pytest.approx(recipe.loss(*batch).item(), rel=0.1)
    mixed.backward()
    assert all(one.grad.isfinite().all() for group in recipe.optimiser.param_groups for one in group["params"])


def test_the_result_is_the_mean_of_the_averaged_steps():
    network = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(network.weight)
    course = 6, lambda step: 1, lambda random: [np.ones(1, np.float32)], lambda batch: -network(batch).mean(), 1, 1
    recipe = loop.Recipe(network, torch.optim.SGD(network.parameters(), 1), *course, averaged_steps=frozenset({3, 6}))
    for _ in ("run", "resumed when it was done"):
        loop.fit(recipe, torch.device("cpu"), 0, loop.Checkpoint(Path("checkpoint"), "run"), silent)
        assert network.weight.item() == pytest.approx(4.5, abs=0.05)


def test_an_interrupted_run_resumes_to_the_same_file(labelled, monkeypatch):
    options = TrainOptions([labelled], Path("whole.safetensors"), "paper", steps=3, device="cpu", width=16)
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


def test_cross_validation_tests_each_photo_once(labelled):
    examples = read_examples(labelled)
    assert sorted(one.sha256 for parts in cross_validation(examples, 3, 0) for one in parts.test) == sorted(
        one.sha256 for one in examples
    )
    output = cli("train", labelled, "--arch", "paper", "--width", 16, "--steps", 1, "--folds", 2, "--out", "folds")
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


def test_training_from_scratch_learns_findings_places_and_undersides(monkeypatch):
    """With a network of random weights in place of ImageNet's, and a green picture in place of an underside."""
    monkeypatch.setattr("timm.create_model", lambda *_, **__: MarkMap().encoder)
    labels, marks = ["image,label,tongue,split", "set/under.jpg,,underside,"], ["image,x,y,length"]
    for number, kind in enumerate(["severe", "clean"] * 12):
        put_photo(f"set/{number}.jpg", kind, moved=3 * number)
        labels.append(f"set/{number}.jpg,{int(kind == 'severe')},,{'val' if number >= 20 else ''}")
        marks += [f"set/{number}.jpg,{x + 3 * number},{y},50" for x, y in phantom(kind).marks]
    Image.new("RGB", (300, 300), "green").save("set/under.jpg")
    Path("labels.csv").write_text("\n".join(labels)), Path("marks.csv").write_text("\n".join(marks))
    cli("train", "labels.csv", "--marks", "marks.csv", "--steps", 100, "--out", "own")
    model = load_model("own")
    assert model.description.figures["accuracy"] == 1 and model.description.figures["mark_precision"] > 0.8
    assert model.calibration.severe_threshold is None and model.tensors["classifier.underside.weight"].any()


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

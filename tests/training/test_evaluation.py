import csv
import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn import metrics as reference

from support import cli, made_up_capture, phantom, put_photo
from tonguereport.training.data.example import Example, Mark
from tonguereport.training.evaluation import explanation, job
from tonguereport.training.evaluation.metrics import compare, measure
from tonguereport.training.evaluation.outcome import Outcome


@cache
def outcome(label, probability, *places):
    result = made_up_capture(probability, pixels=np.zeros((8, 8, 3), np.uint8)).assessment
    return Outcome.of(Example(Path(), label=label, places=places), result)


@given(pairs=st.lists(st.tuples(st.booleans(), st.integers(1, 9)), min_size=4, max_size=30))
def test_metrics_agree_with_scikit_learn(pairs, monkeypatch):
    monkeypatch.setattr("tonguereport.training.evaluation.metrics._RESAMPLES", 30)
    labels, probabilities = np.transpose([*pairs, *[(True, 9), (False, 1)] * 3]) / [[1], [10]]
    figures = measure([outcome(bool(label), one) for label, one in zip(labels, probabilities, strict=True)])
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


def test_a_retake_is_never_right_and_never_a_call():
    figures = measure([outcome(True, None), outcome(False, None), outcome(True, 0.9), outcome(False, 0.1)])
    names = ("accuracy", "recall", "specificity", "not_assessed", "precision", "auc")
    assert [figures[name] for name in names] == [0.5, 0.5, 0.5, 0.5, 1, 1]


def test_marks_are_found_within_six_hundredths_of_the_tongues_width():
    """The tongue is 380 wide, and its regions are centred at (195, 300), (515, 300) and (195, 360)."""
    places = Mark(217, 300, 40), Mark(515, 324, 40), Mark(195, 360, 40, certain=False), Mark(0, 0, 40, certain=False)
    detail = measure([outcome(True, 0.9, *places), outcome(True, 0.1, places[0]), outcome(True, 0.9)])["detail"]
    assert [(detail[name]["k"], detail[name]["n"]) for name in ("mark_recall", "mark_precision")] == [(1, 3), (2, 3)]


@pytest.mark.parametrize(("won", "lost", "better"), [(12, 1, "new"), (1, 12, "old"), (4, 0, None), (0, 0, None)])
def test_a_model_is_called_better_only_on_enough_evidence(won, lost, better):
    right, wrong = outcome(True, 0.9), outcome(True, 0.1)
    new, old = [right] * (20 + won) + [wrong] * lost, [right] * 20 + [wrong] * won + [right] * lost
    assert compare(new, old)["better"] == better


def test_every_error_is_named_and_every_figure_follows_from_the_predictions(monkeypatch):
    monkeypatch.setattr(job, "_WORST_SHOWN", 1)
    kinds = {"marked/P1": "light", "marked/P2": "clean", "unmarked/P3": "severe", "unmarked/P4": "closed"}
    for folder, kind in kinds.items():
        put_photo(f"set/{folder}/front.jpg", kind, moved=9 * int(folder[-1]))
    rows = [f"marked/P1/front.jpg,{x + 9},{y}" for x, y in [*phantom("light").marks, (360, 640)]]
    Path("set/marks.csv").write_text("\n".join(["image,x,y", *rows]))
    cli("evaluate", "set", "--out", "measured")
    figures = json.loads(Path("measured/metrics.json").read_text())
    assert [figures[name] for name in ("precision", "mark_recall", "mark_precision")] == [0.5, 0.75, 1]
    first, *_, last = csv.DictReader(Path("measured/predictions.csv").read_text("utf-8-sig").splitlines())
    assert [first[name] for name in ("labelled_count", "regions", "marks_placed", "marks_found")] == list("4343")
    assert (last["label"], last["status"], last["reason"], last["finding"]) == ("0", "retake", "no_tongue", "")
    page = Path("measured/report.html").read_text("utf-8")
    assert [f">{folder}/front.jpg<" in page for folder in kinds] == [False, True, True, True]
    assert "Errors: 2" in page and "other 1 errors" in page and "Not assessed: 1" in page and "Untouched" in page


def test_an_underside_counts_in_its_own_figure_alone():
    underside = replace(outcome(None, None), labelled_view="underside", reason="underside")
    figures = measure([underside, replace(underside, reason="turned"), outcome(True, 0.9)])
    assert (figures["n"], figures["not_assessed"], figures["undersides_refused"]) == (1, 0, 0.5)


@pytest.mark.parametrize(("model", "tiles", "last"), [("default", 5, "marks, 26 x 26"), ("paper", 6, "conv5, 14 x 14")])
def test_explain_draws_every_stage_and_its_last_lies_on_the_marks(model, tiles, last, monkeypatch):
    drawn, sheet = {}, explanation._sheet
    monkeypatch.setattr(explanation, "_sheet", lambda *parts: drawn.update(parts[-1]) or sheet(*parts))
    cli("explain", put_photo("a.jpg", "light"), "--out", "sheet.png", "--model", model)
    *_, (caption, heat) = drawn.items()
    assert len(drawn) == tiles and caption.startswith(last) and Image.open("sheet.png").width == 1048
    row, column = np.unravel_index(heat.astype(int).sum(2).argmax(), heat.shape[:2])
    assert row > len(heat) / 2 and abs(column / len(heat) - 0.5) > 0.2


def test_explain_refuses_to_overwrite_the_photo_or_explain_a_retake():
    assert "photo itself" in cli("explain", put_photo("a.jpg"), "--out", "a.jpg", expect=2)
    assert "No tongue" in cli("explain", put_photo("b.jpg", "closed"), "--out", "sheet.png", expect=1)

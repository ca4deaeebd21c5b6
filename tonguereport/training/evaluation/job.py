"""The `evaluate` job: metrics.json, per-photo predictions and a page, for one model or several."""

import heapq
import io
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_curve

from tonguereport.analysis.device import choose_device
from tonguereport.analysis.modelfile import SHORT_HASH, Model, load_model
from tonguereport.common.entries import model_entry
from tonguereport.common.files import printable, require_writable, write_whole
from tonguereport.common.options import Options
from tonguereport.common.progress import Progress, silent
from tonguereport.records import Assessment, ModelInfo
from tonguereport.report.figures import Figures, draw_figures
from tonguereport.report.look import Look
from tonguereport.report.spreadsheet import to_csv
from tonguereport.report.templating import Templates
from tonguereport.training.data.dataset import read_examples
from tonguereport.training.data.example import Example
from tonguereport.training.evaluation.metrics import NAMES, measure
from tonguereport.training.evaluation.outcome import Outcome
from tonguereport.training.evaluation.scoring import assess_examples

_WORST_SHOWN = 24


@dataclass(frozen=True)
class Evaluation:
    """`worst` has the most confident errors, each with its untouched picture and its drawn ones."""

    model: ModelInfo
    outcomes: list[Outcome]
    metrics: dict[str, Any]
    worst: list[tuple[Outcome, bytes, Figures]]

    @property
    def other_errors(self) -> list[Outcome]:
        shown = {outcome for outcome, *_ in self.worst}
        errors = (outcome for outcome in self.outcomes if outcome.is_wrong and outcome not in shown)
        return sorted(errors, key=_confidence, reverse=True)

    @property
    def unassessed(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.label is not None and not outcome.finding]


def evaluate(
    data: Sequence[Path],
    out: Path,
    models: Sequence[str | Path] = ("default",),
    marks: Sequence[Path] = (),
    mark_class: str | None = None,
    split: str | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> list[Evaluation]:
    """Measure each model on the labelled photos. The top level of metrics.json has the first model's figures."""
    loaded, chosen = [load_model(model) for model in models], choose_device(device)
    examples = read_examples(*data, marks=marks, mark_class=mark_class, split=split, progress=progress)
    require_writable(out)
    evaluations = [_evaluate(model, examples, chosen, progress) for model in loaded]
    title = ", ".join([*(source.name for source in data), *([f"split {split}"] if split else [])])
    # What all paths share tells no photo from another.
    paths = [example.path.absolute().parts for example in examples]
    shared = next((at for at, names in enumerate(zip(*paths, strict=False)) if len(set(names)) > 1), -1)
    page = Templates(Look.of(Options())).render(
        "evaluation.html",
        data=title,
        evaluations=evaluations,
        names=NAMES,
        curves=_curves(evaluations),
        captions={
            str(example.path): printable("/".join(path[shared:])) for example, path in zip(examples, paths, strict=True)
        },
    )
    write_whole(out / "report.html", page.encode())
    rows = [
        {"model": evaluation.model.name} | outcome.as_row()
        for evaluation in evaluations
        for outcome in evaluation.outcomes
    ]
    write_whole(out / "predictions.csv", to_csv(list(rows[0]), rows))
    metrics = evaluations[0].metrics | {"models": [evaluation.metrics for evaluation in evaluations]}
    write_whole(out / "metrics.json", json.dumps(metrics, indent=1).encode())
    return evaluations


def _evaluate(model: Model, examples: Sequence[Example], device: torch.device, progress: Progress) -> Evaluation:
    outcomes: list[Outcome] = []
    worst: list[tuple[Outcome, Assessment]] = []
    for example, result in assess_examples(model, examples, device, progress):
        outcomes.append(outcome := Outcome.of(example, result))
        if outcome.is_wrong:
            worst = heapq.nlargest(_WORST_SHOWN, [*worst, (outcome, result)], lambda error: _confidence(error[0]))
    info, seen = model.info(), set(model.description.training_photos)
    tally: Counter[tuple[bool | None, str | None]] = Counter((outcome.label, outcome.finding) for outcome in outcomes)
    findings, sources = (
        ("tooth_marked", "not_tooth_marked", None),
        dict.fromkeys(outcome.source for outcome in outcomes),
    )
    metrics = {
        "model": model_entry(info),
        "trained_on": sum(example.sha256[:SHORT_HASH] in seen for example in examples),
        **measure(outcomes),
        "confusion": {
            name: {finding or "not_assessed": tally[label, finding] for finding in findings}
            for label, name in zip((True, False), findings, strict=False)
        },
    }
    if len(sources) > 1:
        metrics["sources"] = {
            name: measure([outcome for outcome in outcomes if outcome.source == name]) for name in sources
        }
    shown = [(outcome, result.exhibit.picture, draw_figures(result)) for outcome, result in worst if result.exhibit]
    return Evaluation(info, outcomes, metrics, shown)


def _confidence(outcome: Outcome) -> float:
    return abs((outcome.probability or 0) - 0.5)


def _curves(evaluations: Sequence[Evaluation]) -> bytes:
    figure = Figure((10, 4.4), layout="constrained")
    roc, calibration = figure.subplots(1, 2)
    roc.set(title="ROC", xlabel="1 - specificity", ylabel="Recall")
    calibration.set(title="Calibration", xlabel="Probability given", ylabel="Share labelled tooth-marked")
    for evaluation in evaluations:
        if evaluation.metrics["auc"] is not None:
            scored = [
                (photo.label, photo.probability)
                for photo in evaluation.outcomes
                if photo.finding and photo.label is not None
            ]
            labels, probabilities = zip(*scored, strict=True)
            roc.plot(*roc_curve(labels, probabilities)[:2], label=evaluation.model.name.replace("$", r"\$"))
            calibration.plot(*calibration_curve(labels, probabilities, n_bins=10, strategy="uniform")[::-1], "o-")
            roc.legend(loc="lower right")
    for axes in (roc, calibration):
        axes.plot((0, 1), (0, 1), ":", color="grey")
    content = io.BytesIO()
    figure.savefig(content, format="jpeg", dpi=100, pil_kwargs={"quality": 92})
    return content.getvalue()

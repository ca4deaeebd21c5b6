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
from tonguereport.common.files import require_writable, write_whole
from tonguereport.common.options import Options
from tonguereport.common.progress import Progress, silent
from tonguereport.records import Assessment, ModelInfo
from tonguereport.report.figures import Figures, draw_figures
from tonguereport.report.look import Look
from tonguereport.report.spreadsheet import to_csv
from tonguereport.report.templating import Templates
from tonguereport.training.data.dataset import Example, read_examples
from tonguereport.training.evaluation.metrics import NAMES, Outcome, is_right, measure
from tonguereport.training.evaluation.scoring import assess_examples, without_pictures

_WORST_SHOWN = 9
_COLUMNS = ("model", "image", "label", "status", "reason", "finding", "probability", "borderline", "grade", "regions")


@dataclass(frozen=True)
class Evaluation:
    model: ModelInfo
    outcomes: list[Outcome]
    metrics: dict[str, Any]
    worst: list[tuple[Example, Assessment, Figures]]


def evaluate(
    data: Path,
    out: Path,
    models: Sequence[str | Path] = ("default",),
    split: str | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> list[Evaluation]:
    """Measure each model on the labelled photos. The top level of metrics.json has the first model's figures."""
    loaded, chosen = [load_model(model) for model in models], choose_device(device)
    examples = read_examples(data, split=split, progress=progress)
    require_writable(out)
    evaluations = [_evaluate(model, examples, chosen, progress) for model in loaded]
    title = f"{data.name}, split {split}" if split else data.name
    page = Templates(Look.of(Options())).render(
        "evaluation.html", data=title, evaluations=evaluations, names=NAMES, curves=_curves(evaluations)
    )
    write_whole(out / "report.html", page.encode())
    rows = (_prediction(one.model, *outcome) for one in evaluations for outcome in one.outcomes)
    write_whole(out / "predictions.csv", to_csv(_COLUMNS, rows))
    metrics = evaluations[0].metrics | {"models": [one.metrics for one in evaluations]}
    write_whole(out / "metrics.json", json.dumps(metrics, indent=1).encode())
    return evaluations


def _evaluate(model: Model, examples: Sequence[Example], device: torch.device, progress: Progress) -> Evaluation:
    outcomes: list[Outcome] = []
    worst: list[Outcome] = []
    for outcome in assess_examples(model, examples, device, progress):
        outcomes.append(without_pictures(outcome))
        if outcome[1].finding and not is_right(outcome):
            worst = heapq.nlargest(_WORST_SHOWN, [*worst, outcome], lambda one: abs((one[1].probability or 0) - 0.5))
    info, seen = model.info(), set(model.description.training_photos)
    tally: Counter[tuple[bool | None, str | None]] = Counter(
        (example.label, result.finding) for example, result in outcomes
    )
    findings = ("tooth_marked", "not_tooth_marked", None)
    metrics = {
        "model": model_entry(info),
        "trained_on": sum(example.sha256[:SHORT_HASH] in seen for example in examples),
        **measure(outcomes),
        "confusion": {
            name: {finding or "not_assessed": tally[label, finding] for finding in findings}
            for label, name in zip((True, False), findings, strict=False)
        },
    }
    return Evaluation(info, outcomes, metrics, [(*outcome, draw_figures(outcome[1])) for outcome in worst])


def _prediction(model: ModelInfo, example: Example, result: Assessment) -> dict[str, object]:
    return vars(result) | {
        "model": model.name,
        "image": str(example.path),
        "label": int(bool(example.label)),
        "reason": result.reason and result.reason.name,
        "regions": len(result.regions),
    }


def _curves(evaluations: Sequence[Evaluation]) -> bytes:
    figure = Figure((10, 4.4), layout="constrained")
    roc, calibration = figure.subplots(1, 2)
    roc.set(title="ROC", xlabel="1 - specificity", ylabel="Recall")
    calibration.set(title="Calibration", xlabel="Probability given", ylabel="Share labelled tooth-marked")
    for one in evaluations:
        if one.metrics["auc"] is not None:
            scored = [(example.label, result.probability) for example, result in one.outcomes if result.finding]
            labels, probabilities = zip(*scored, strict=True)
            roc.plot(*roc_curve(labels, probabilities)[:2], label=one.model.name.replace("$", r"\$"))
            calibration.plot(*calibration_curve(labels, probabilities, n_bins=10)[::-1], "o-")
            roc.legend(loc="lower right")
    for axes in (roc, calibration):
        axes.plot((0, 1), (0, 1), ":", color="grey")
    content = io.BytesIO()
    figure.savefig(content, format="jpeg", dpi=100, pil_kwargs={"quality": 92})
    return content.getvalue()

"""The paper's experiments (4.3 to 4.5), on the product's own training code and a subset of the paper's size.

WORK keeps every finished fold and the running one's checkpoint, so the same command resumes. The tables are printed,
and the ROC figure is written to WORK/roc.png.
"""

import json
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure
from sklearn import metrics

from other_methods import Border, Li, Shao, Wang
from tonguereport.analysis.device import choose_device
from tonguereport.analysis.modelfile import load_model
from tonguereport.analysis.networks.loading import for_inference, segmenter_of
from tonguereport.analysis.networks.paper import PaperCnn
from tonguereport.cli.common import progress_bars
from tonguereport.common.files import write_whole
from tonguereport.common.messages import english
from tonguereport.common.progress import silent
from tonguereport.common.tuning import tune_process
from tonguereport.training.data.dataset import read_examples
from tonguereport.training.data.preparation import with_tongues
from tonguereport.training.data.splits import cross_validation
from tonguereport.training.evaluation.scoring import assess_examples
from tonguereport.training.options import TrainOptions
from tonguereport.training.recipes.paper import STEPS
from tonguereport.training.trainer import Job

MARKED, UNMARKED, FOLDS, SEED = 299, 346, 5, 0
PROCESSOR_STEPS, DEFAULT_STEPS = 5000, 200
VARIANTS = [{"kernel": 5}, {"kernel": 7}, {"depth": 3}, {"depth": 4}, {"depth": 6}, {"width": 64}, {"width": 256}]
PARTS = ("methods", "default", "paper", "variants")
METRICS = {
    "Accuracy": metrics.accuracy_score,
    "Precision": partial(metrics.precision_score, zero_division=0),
    "Recall": metrics.recall_score,
    "F1": metrics.f1_score,
    "F2": partial(metrics.fbeta_score, beta=2),
}


def subset(examples):
    random = np.random.default_rng(SEED)
    for label, count in ((True, MARKED), (False, UNMARKED)):
        own = [example for example in examples if example.label == label]
        yield from (own[index] for index in sorted(random.permutation(len(own))[:count]))


def kept(path, work_out):
    if not path.exists():
        write_whole(path, json.dumps(work_out()).encode())
    return json.loads(path.read_bytes())


def network_scores(options, parts):
    """Each test photo's probability less the threshold, or None for a retake."""
    job = Job.of(options, progress_bars(english))
    model = job.train_classifier(parts)
    results = (result for _, result in assess_examples(model, parts.test, job.device, silent))
    scores = [result.probability - model.calibration.threshold if result.finding else None for result in results]
    options.remove_checkpoints()
    return scores


def method_scorer(kind, examples, device):
    @cache
    def described():
        method, segmenter = kind(), for_inference(segmenter_of(load_model("default")), device)

        def describe(example, photo, tongues):
            return tongues and (example, method.describe(Border.of(photo.pixels, tongues[0].outline)))

        return method, dict(filter(None, with_tongues(describe, examples, segmenter, device, silent)))

    def scores(_, parts):
        method, features = described()
        learning, test = (
            [example for example in part if example in features]
            for part in (parts.fitting + parts.calibration, parts.test)
        )
        labels = np.array([example.label for example in learning])
        found = method.score(
            [features[example] for example in learning], labels, [features[example] for example in test]
        )
        return list(map(dict(zip(test, found.tolist(), strict=True)).get, parts.test))

    return scores


def labelled(parts, scores):
    """Labels and scores. A photo without a score counts as the worst possible error."""
    labels = np.array([example.label for example in parts.test])
    return labels, np.array(
        [(-1e9 if label else 1e9) if score is None else score for label, score in zip(labels, scores, strict=True)]
    )


def figures(labels, scores):
    return [*(metric(labels, scores >= 0) for metric in METRICS.values()), metrics.roc_auc_score(labels, scores)]


def print_table(rows):
    print("\n| | " + " | ".join([*METRICS, "AUC"]) + " |\n" + "|---" * 7 + "|")
    for name, values in rows.items():
        print(f"| {name} | " + " | ".join(f"{value:.3f}" for value in values) + " |")


def draw_roc(results, path):
    """Each curve is the mean of its five folds' curves."""
    figure, grid = Figure((6, 5), layout="constrained"), np.linspace(0, 1, 201)
    axes = figure.subplots(subplot_kw={"xlabel": "1 - specificity", "ylabel": "Recall"})
    for name, folds in results.items():
        axes.plot(grid, np.mean([np.interp(grid, *metrics.roc_curve(*fold)[:2]) for fold in folds], 0), label=name)
    axes.plot((0, 1), (0, 1), ":", color="grey")
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=90)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("work", type=click.Path(path_type=Path))
@click.option("--part", "chosen", type=click.Choice(PARTS), multiple=True, help="[all; without a GPU, no variants]")
@click.option("--steps", type=int, help="For the paper's CNN [12000; without a GPU, 5000].")
def main(data, work, chosen, steps):
    tune_process()
    device = choose_device("auto")
    chosen = chosen or (PARTS if device.type == "cuda" else PARTS[:-1])
    steps = steps or (STEPS if device.type == "cuda" else PROCESSOR_STEPS)
    examples = list(subset(read_examples(data, split="train")))
    folds = cross_validation(examples, FOLDS, SEED)
    paper = TrainOptions([data], work, "paper", steps=steps, seed=SEED)

    def trained(options):
        return lambda path, parts: network_scores(replace(options, out=path), parts)

    def variant(shape):
        ((option, value),) = shape.items()
        return f"{option} {value}, field {PaperCnn(**shape).receptive_field}, {steps} steps"

    experiments = {
        "methods": {kind.name: method_scorer(kind, examples, device) for kind in (Wang, Shao, Li)},
        "default": {
            f"Default recipe, {DEFAULT_STEPS} steps": trained(replace(paper, arch="default", steps=DEFAULT_STEPS))
        },
        "paper": {f"Paper CNN, {steps} steps": trained(paper)},
        "variants": {variant(shape): trained(replace(paper, **shape)) for shape in VARIANTS},
    }
    results = {}
    for name, score in (pair for part in chosen for pair in experiments[part].items()):
        paths = (work / f"{name}, fold {number}.json" for number in range(1, FOLDS + 1))
        results[name] = [
            labelled(parts, kept(path, partial(score, path, parts))) for path, parts in zip(paths, folds, strict=True)
        ]
        print_table({f"{name}, fold {number}": figures(*fold) for number, fold in enumerate(results[name], 1)})
    print_table({name: np.mean([figures(*fold) for fold in folds], 0) for name, folds in results.items()})
    draw_roc({name: folds for name, folds in results.items() if name not in experiments["variants"]}, work / "roc.png")


if __name__ == "__main__":
    main()

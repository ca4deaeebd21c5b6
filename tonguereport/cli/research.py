"""The commands for researchers: train, evaluate and explain."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

import click

from tonguereport.cli import common
from tonguereport.cli.common import PATH, echo
from tonguereport.common.errors import SetupError
from tonguereport.common.messages import english
lazy from tonguereport.analysis.device import device_notice
lazy from tonguereport.training.evaluation import explanation
lazy from tonguereport.training.evaluation.metrics import NAMES

_marks_option = click.option(
    "--marks", type=PATH, multiple=True, help="A table or COCO file with the places of marks. May be repeated."
)
_mark_class_option = click.option("--mark-class", metavar="NAME", help="The COCO class of tooth marks.")


@contextmanager
def _train_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        advice = "In a checkout, run: pip install '.[train]'"
        raise SetupError(f"This command needs {error.name}, from the train extra. {advice}") from error


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None and value != ()}


def _say_which_device(given: Mapping[str, Any]) -> None:
    if notice := device_notice(given["device"] or "auto"):
        echo(english(notice))


def _print_figures(figures: Mapping[str, Any]) -> None:
    for key, name in NAMES.items():
        if (detail := figures["detail"][key])["value"] is not None:
            (low, high), counts = detail["interval"], f"  {detail['k']}/{detail['n']}" if "k" in detail else ""
            echo(f"  {name:<33}{detail['value']:.3f}  ({low:.3f} to {high:.3f}){counts}")


def _print_folds(folds: Sequence[Mapping[str, Any]]) -> None:
    columns = ("accuracy", "precision", "recall", "f1", "f2", "auc")
    rows = {f"Fold {number}": [fold[name] for name in columns] for number, fold in enumerate(folds, 1)}
    rows["Average"] = [None if None in column else fmean(column) for column in zip(*rows.values(), strict=True)]
    echo(" " * 8 + "".join(f"{name:>11}" for name in columns))
    for name, values in rows.items():
        echo(f"{name:<8}" + "".join("-".rjust(11) if value is None else f"{value:11.3f}" for value in values))


def _print_comparison(comparison: Mapping[str, Any], parent: str) -> None:
    new, old, (low, high) = comparison["only_new_right"], comparison["only_old_right"], comparison["interval"]
    echo(f"Only the new model was right on {new} of these photos, and only {parent} on {old}.")
    echo(f"Where they differ, the new one is right {low:.0%} to {high:.0%} of the time (95% interval).")
    verdicts = {"new": "The new model is better.", "old": f"{parent} is better: keep using it."}
    echo(verdicts.get(comparison["better"], "There are too few photos to tell which is better."))


def _print_measured(figures: Mapping[str, Any], parent: str) -> None:
    if not figures["n"]:
        echo(f"It is unmeasured: {parent} was trained on the patients that were kept apart. Add new patients' photos.")
        return
    echo(f"On {figures['n']} photos that it never saw, with 95% intervals:")
    _print_figures(figures)
    if "against_parent" in figures:
        _print_comparison(figures["against_parent"], parent)


@click.command()
@click.argument("data", type=PATH, nargs=-1, required=True)
@_marks_option
@_mark_class_option
@click.option("--out", type=PATH, required=True, help="The model file to write.")
@click.option("--arch", type=click.Choice(["default", "paper", "segmenter"]), help="What to train [default].")
@click.option("--init", metavar="MODEL", help="Fine-tune this model, with no download.")
@click.option("--segmenter", metavar="MODEL", help="Take the segmenter from this model [that of --init, or default].")
@click.option("--steps", type=click.IntRange(min=1), help="How many batches to train on [the recipe's own number].")
@click.option("--folds", type=click.IntRange(2, 10), help="Cross-validate in this many folds first.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="Repeats a run on the same processor [0].")
@click.option("--labels-name", metavar="TEXT", help="What reports call the labels that the model was measured on.")
@click.option("--kernel", type=click.Choice([3, 5, 7]), help="The paper CNN's kernel size [3].")
@click.option("--depth", type=click.IntRange(3, 6), help="The paper CNN's number of convolutions [5].")
@click.option("--width", type=click.IntRange(16, 512), help="The paper CNN's channels after the first layer [128].")
@click.option("--overwrite", is_flag=True, help="Replace the model file if it exists.")
@common.device_option
def train(**given: Any) -> None:
    """Train a model on the labelled photos DATA: one or more tables, COCO files or sets of class folders.

    An interrupted run resumes when the same command is given again.
    """
    with _train_extra():
        from tonguereport.training import trainer
        from tonguereport.training.options import TrainOptions

        _say_which_device(given)
        options = TrainOptions(**_given(given))
        description = trainer.train(options, common.progress_bars(english)).description
    if left_out := description.training.get("photos_without_one_tongue"):
        echo(f"{left_out} photos were left out, since they do not show exactly one tongue.")
    if options.arch == "segmenter":
        for folder, figures in description.figures.items():
            found, dice = figures["tongue_found"], figures["dice"]["value"]
            echo(f"{folder}: a tongue found in {found['k']}/{found['n']}" + (f", Dice {dice:.3f}" if dice else ""))
    else:
        if "folds" in description.figures:
            _print_folds(description.figures["folds"])
        _print_measured(description.figures, str(options.init))
    echo(f"Wrote {options.out}")


@click.command()
@click.argument("data", type=PATH, nargs=-1, required=True)
@_marks_option
@_mark_class_option
@click.option("--out", type=PATH, required=True, help="The folder for metrics.json, predictions.csv and report.html.")
@click.option("--model", "models", multiple=True, metavar="default|paper|FILE", help="Repeat to compare [default].")
@click.option("--split", help="Use only the rows of this split.")
@common.device_option
def evaluate(**given: Any) -> None:
    """Measure how well models agree with the labelled photos DATA."""
    with _train_extra():
        from tonguereport.training.evaluation import job as evaluation

    _say_which_device(given)
    for measured in evaluation.evaluate(**_given(given), progress=common.progress_bars(english)):
        echo(f"{measured.model.name}, on {measured.metrics['n']} photos, with 95% intervals:")
        _print_figures(measured.metrics)
        if seen := measured.metrics["trained_on"]:
            echo(f"  Warning: it was trained on {seen} of these photos, so these figures are too good.")
    echo(f"Report: {given['out'] / 'report.html'}")


@click.command()
@click.argument("photo", type=PATH)
@click.option("--out", type=PATH, required=True, help="The PNG, JPEG or PDF file to write.")
@common.model_option
@common.device_option
def explain(photo: Path, **given: Any) -> None:
    """Draw Grad-CAM at every convolutional stage for one PHOTO."""
    explanation.explain(photo, **_given(given))
    echo(f"Wrote {given['out']}")

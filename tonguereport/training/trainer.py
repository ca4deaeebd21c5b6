"""The `train` job: from labelled photos to a model file with its own calibration and figures."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Self

import torch

from tonguereport import __version__
from tonguereport.analysis.device import choose_device
from tonguereport.analysis.modelfile import SHORT_HASH, Description, Model, load_model
from tonguereport.analysis.networks.loading import classifier_of, for_inference, segmenter_of, stored_tensors
from tonguereport.analysis.networks.markmap import MarkMap
from tonguereport.analysis.networks.paper import PaperCnn
from tonguereport.analysis.networks.segmenter import Segmenter
from tonguereport.common.errors import InputError, OutputError, UsageError
from tonguereport.common.files import require_writable, write_whole
from tonguereport.common.progress import Progress, silent
from tonguereport.records import Assessment
from tonguereport.training.calibration import calibrate, calibration_samples
from tonguereport.training.data.dataset import read_examples
from tonguereport.training.data.example import Example, Mark
from tonguereport.training.data.preparation import prepare_course, segmenter_source
from tonguereport.training.data.splits import Parts, cross_validation, divide, given_split
from tonguereport.training.data.store import PictureStore
from tonguereport.training.evaluation.metrics import compare, measure
from tonguereport.training.evaluation.scoring import assess_examples, measure_segmenter, outcomes_of
from tonguereport.training.loop import Checkpoint, Recipe, fit
from tonguereport.training.options import TrainOptions
from tonguereport.training.recipes import default, paper
from tonguereport.training.recipes import segmenter as segmenter_recipe
from tonguereport.training.recipes.pretrained import load_imagenet

#: What a model file calls the network of each --arch.
_ARCHITECTURES = {"default": "mark_map", "paper": "paper", "segmenter": "segmenter"}


def train(options: TrainOptions, progress: Progress = silent) -> Model:
    """Train, calibrate, measure on photos that were kept apart, and write the model file. Resumes if interrupted."""
    if options.out.is_dir():
        raise OutputError(f"{options.out} is a folder. Give --out the name of a file.")
    if options.out.exists() and not options.overwrite:
        raise OutputError(f"{options.out} exists. Choose another name, or pass --overwrite.")
    if options.folds and options.arch == "segmenter":
        raise UsageError("--folds is for classifiers.")
    if options.shape and (options.arch != "paper" or options.init):
        raise UsageError("--kernel, --depth and --width shape a new paper CNN. Pass --arch paper, and no --init.")
    job = Job.of(options, progress)
    examples = read_examples(
        *options.data,
        marks=options.marks,
        mark_class=options.mark_class,
        for_segmenter=options.arch == "segmenter",
        progress=progress,
    )
    require_writable(options.out.parent)
    model = job.train_segmenter(examples) if options.arch == "segmenter" else job.train_and_validate(examples)
    write_whole(options.out, model.to_bytes())
    options.remove_checkpoints()
    return model


@dataclass(frozen=True)
class Job:
    """The steps of `train`. `fold` is 0 for the model itself."""

    options: TrainOptions
    device: torch.device
    parent: Model | None
    progress: Progress
    fold: int = 0

    @classmethod
    def of(cls, options: TrainOptions, progress: Progress = silent) -> Self:
        parent = load_model(options.init) if options.init else None
        if parent and options.arch != "segmenter":
            _require_trainable(parent, options)
        return cls(options, choose_device(options.device), parent, progress)

    def train_segmenter(self, examples: Sequence[Example]) -> Model:
        learning, test = given_split(examples)
        if not learning:
            raise InputError("No row is in the train split.")
        torch.manual_seed(self.options.seed)
        network = segmenter_of(self.parent) if self.parent else Segmenter()
        if not self.parent:
            load_imagenet(network.encoder, segmenter_recipe.IMAGENET_START)
        with closing(PictureStore()) as sources:
            for example in self.progress(learning, "reading", len(learning)):
                sources.append(segmenter_source(example))
            origins = [example.path.parent for example in learning]
            recipe = segmenter_recipe.recipe(network, sources, origins, self.options.steps, self.parent is not None)
            record = self._fit(recipe, learning)
        description = Description("segmenter", training=record, training_photos=self._seen(learning))
        model = Model(self.options.out.name, description, stored_tensors("segmenter", network))
        return _described(model, figures=measure_segmenter(model, test, self.device, self.progress))

    def train_and_validate(self, examples: Sequence[Example]) -> Model:
        seed, seen = self.options.seed, self._seen([])
        folds = cross_validation(examples, self.options.folds, seed, seen) if self.options.folds else []
        in_turn = self.progress(folds, "folds", len(folds)) if folds else []
        jobs = ((replace(self, fold=number), parts) for number, parts in enumerate(in_turn, 1))
        by_fold = [job.train_classifier(parts).description.figures for job, parts in jobs]
        model = self.train_classifier(divide(examples, seed, seen))
        return _described(model, figures={**model.description.figures, "folds": by_fold}) if folds else model

    def train_classifier(self, parts: Parts) -> Model:
        torch.manual_seed(self.options.seed)
        network, finder = self._classifier(), load_model(self.options.segmenter or self.options.init or "default")
        method = paper if isinstance(network, PaperCnn) else default
        segmenter = for_inference(segmenter_of(finder), self.device)
        fitting, calibration = map(self._detailed, (parts.fitting, parts.calibration))
        with closing(prepare_course(fitting, segmenter, method.crop_of, self.device, self.progress)) as course:
            if not {example.label for example in course.examples} >= {True, False}:
                raise InputError("Too few of the photos show a tongue: one of the two classes has none left.")
            plan = course, self.options.steps, self.parent is not None
            recipe = paper.recipe(network, *plan) if isinstance(network, PaperCnn) else default.recipe(network, *plan)
            record = self._fit(recipe, fitting, photos=len(course.examples), segmenter=_segmenter_record(finder))
        record |= {
            "photos_without_one_tongue": sum(example.view == "top" for example in fitting) - len(course.examples),
            "calibration_photos": len(parts.calibration),
        }
        description = Description(
            _ARCHITECTURES[self.options.arch],
            options=self.parent.description.options if self.parent else self.options.shape,
            preprocessing=method.PREPROCESSING,
            training=record,
            training_photos=self._seen(parts.fitting + parts.calibration),
        )
        tensors = stored_tensors("segmenter", segmenter_of(finder)) | stored_tensors("classifier", network)
        model = Model(self.options.out.name, description, tensors)
        grades = {example.grade for example in course.examples} >= {"light", "severe"} or self._parent_grades()
        samples = calibration_samples(model, segmenter, calibration, self.device, self.progress)
        return self._measured(_described(model, calibration=calibrate(samples, method.THRESHOLD, grades)), parts.test)

    def _measured(self, model: Model, test: Sequence[Example]) -> Model:
        outcomes = outcomes_of(model, test, self.device, self.progress)
        figures = {"labels": self.options.labels_name, **measure(outcomes)}
        if self.parent:
            figures["against_parent"] = compare(outcomes, outcomes_of(self.parent, test, self.device, self.progress))
        return _described(model, figures=figures)

    def _parent_grades(self) -> bool:
        return self.parent is not None and self.parent.calibration.severe_threshold is not None

    def _detailed(self, examples: Sequence[Example]) -> list[Example]:
        """Fill in the places and grades that the labels lack with the parent's, so that fine-tuning keeps both."""
        if not self.parent or self.options.arch == "paper":
            return list(examples)
        lacking = [example for example in examples if example.label and not (example.places and example.grade)]
        filled = {
            example: replace(example, places=example.places or _places_of(result), grade=example.grade or result.grade)
            for example, result in assess_examples(self.parent, lacking, self.device, self.progress)
            if result.finding == "tooth_marked"
        }
        return [filled.get(example, example) for example in examples]

    def _classifier(self) -> PaperCnn | MarkMap:
        if self.parent:
            network = classifier_of(self.parent)
            assert isinstance(network, PaperCnn | MarkMap)
            return network
        if self.options.arch == "paper":
            return PaperCnn(**self.options.shape).initialise()
        network = MarkMap()
        load_imagenet(network.encoder, default.IMAGENET_START)
        return network

    def _fit(self, recipe: Recipe, examples: Sequence[Example], **more: Any) -> dict[str, Any]:
        """Train, and return the model file's record of how. Only a run with the same record resumes a checkpoint."""
        record = {
            "software": __version__,
            "steps": [recipe.steps],
            "batch_size": recipe.batch_size,
            "seed": self.options.seed,
            "photos": len(examples),
            "parent": self.parent and hashlib.sha256(self.parent.to_bytes()).hexdigest(),
            **more,
        }
        run = json.dumps([self.options.arch, self.options.shape, record, [repr(example) for example in examples]])
        checkpoint = Checkpoint(self.options.checkpoint(self.fold), hashlib.sha256(run.encode()).hexdigest())
        fit(recipe, self.device, self.options.seed, checkpoint, self.progress)
        return record

    def _seen(self, examples: Sequence[Example]) -> list[str]:
        inherited = self.parent.description.training_photos if self.parent else ()
        return sorted({*inherited, *(example.sha256[:SHORT_HASH] for example in examples)})


def _require_trainable(parent: Model, options: TrainOptions) -> None:
    own = next((arch for arch, name in _ARCHITECTURES.items() if name == parent.description.architecture), None)
    if own is None:
        raise UsageError(
            f"--init {options.init} has the architecture of an earlier release, which still runs but no longer "
            "trains. Fine-tune the new default on the same photos, with --init default."
        )
    if own != options.arch:
        raise UsageError(f"--init {options.init} has the architecture {own}. Pass --arch {own}.")


def _places_of(result: Assessment) -> tuple[Mark, ...]:
    boxes = (region.box for region in result.regions)
    return tuple(Mark(x + (width - 1) / 2, y + (height - 1) / 2, max(width, height)) for x, y, width, height in boxes)


def _described(model: Model, **changes: Any) -> Model:
    return replace(model, description=replace(model.description, **changes))


def _segmenter_record(finder: Model) -> dict[str, Any]:
    own = finder.description
    if own.architecture == "segmenter":
        return {"training": own.training, "figures": own.figures, "training_photos": own.training_photos}
    return dict(own.training["segmenter"])

"""The `train` job: from labelled photos to a model file with its own calibration and figures."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import torch

from tonguereport import __version__
from tonguereport.analysis.analyser import read_crops
from tonguereport.analysis.crops import Crop, centre
from tonguereport.analysis.device import choose_device, in_batches
from tonguereport.analysis.modelfile import SHORT_HASH, Description, Model, load_model
from tonguereport.analysis.networks.classifier import Classifier
from tonguereport.analysis.networks.loading import classifier_of, for_inference, segmenter_of, stored_tensors
from tonguereport.analysis.networks.marknet import MarkNet
from tonguereport.analysis.networks.paper import PaperCnn
from tonguereport.analysis.networks.segmenter import Segmenter
from tonguereport.analysis.regions import peak_heights
from tonguereport.common.errors import InputError, OutputError, UsageError
from tonguereport.common.files import require_writable, write_whole
from tonguereport.common.progress import Progress, silent
from tonguereport.training import marknet_lesson, overview_lesson
from tonguereport.training.calibration import Sample, calibrate
from tonguereport.training.data.dataset import Example, read_examples
from tonguereport.training.data.preparation import cropped, segmenter_source
from tonguereport.training.data.splits import Parts, cross_validation, divide, given_split
from tonguereport.training.data.store import PictureStore
from tonguereport.training.evaluation.metrics import Outcome, compare, measure
from tonguereport.training.evaluation.scoring import assess_examples, measure_segmenter, without_pictures
from tonguereport.training.loop import Checkpoint, Lesson, fit
from tonguereport.training.options import TrainOptions
from tonguereport.training.recipes import paper as paper_lesson
from tonguereport.training.recipes import segmenter as segmenter_lesson
from tonguereport.training.recipes.pretrained import CONVNEXT, load_imagenet

T = TypeVar("T")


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
    examples = read_examples(options.data, for_segmenter=options.arch == "segmenter", progress=progress)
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
        return cls(options, choose_device(options.device), load_model(options.init) if options.init else None, progress)

    def train_segmenter(self, examples: Sequence[Example]) -> Model:
        learning, test = given_split(examples)
        if not learning:
            raise InputError(f"{self.options.data} has no rows in the train split.")
        torch.manual_seed(self.options.seed)
        network = segmenter_of(self.parent) if self.parent else Segmenter()
        if not self.parent:
            load_imagenet(network.encoder, segmenter_lesson.IMAGENET_START)
        with closing(PictureStore()) as sources:
            for example in self.progress(learning, "reading", len(learning)):
                sources.append(segmenter_source(example))
            origins = [example.path.parent for example in learning]
            lesson = segmenter_lesson.lesson(network, sources, origins, self.options.steps, self.parent is not None)
            record = self._fit([lesson], learning)
        description = Description("segmenter", training=record, training_photos=self._seen(learning))
        model = Model(self.options.out.name, description, stored_tensors("segmenter", network))
        return _described(model, figures=measure_segmenter(model, test, self.device, self.progress))

    def train_and_validate(self, examples: Sequence[Example]) -> Model:
        seed, seen = self.options.seed, self._seen([])
        folds = cross_validation(examples, self.options.folds, seed, seen) if self.options.folds else []
        jobs = ((replace(self, fold=number), parts) for number, parts in enumerate(self._in_turn(folds, "folds"), 1))
        by_fold = [job.train_classifier(parts).description.figures for job, parts in jobs]
        model = self.train_classifier(divide(examples, seed, seen))
        return _described(model, figures={**model.description.figures, "folds": by_fold}) if folds else model

    def train_classifier(self, parts: Parts) -> Model:
        torch.manual_seed(self.options.seed)
        network = self._classifier()
        recipe = paper_lesson if isinstance(network, PaperCnn) else marknet_lesson
        finder = load_model(self.options.segmenter or self.options.init or "default")
        segmenter = for_inference(segmenter_of(finder), self.device)
        fitting, calibration = map(self._detailed, (parts.fitting, parts.calibration))
        with closing(PictureStore()) as crops, closing(PictureStore()) as overviews:
            usable = []
            for example, crop in cropped(fitting, segmenter, recipe.PREPROCESSING, self.device, self.progress):
                usable.append(example)
                crops.append(crop.layers)
                if crop.overview is not None:
                    overviews.append(crop.overview)
            if len({example.label for example in usable}) < 2:
                raise InputError("Too few of the photos show a tongue: one of the two classes has none left.")
            course = usable, self.options.steps, self.parent is not None
            lessons = [recipe.lesson(network, crops, *course)]
            if network.overview:
                lessons.append(overview_lesson.lesson(network.overview, overviews, *course))
            record = self._fit(lessons, usable, segmenter=_segmenter_record(finder))
        record |= {
            "photos_without_one_tongue": len(parts.fitting) - len(usable),
            "calibration_photos": len(parts.calibration),
        }
        description = Description(
            self.options.arch,
            options=self.parent.description.options if self.parent else self.options.shape,
            preprocessing=recipe.PREPROCESSING,
            training=record,
            training_photos=self._seen(parts.fitting + parts.calibration),
        )
        tensors = stored_tensors("segmenter", segmenter_of(finder)) | stored_tensors("classifier", network)
        model = Model(self.options.out.name, description, tensors)
        grades = {example.grade for example in usable} >= {"light", "severe"} or self._parent_grades()
        samples = self._samples(model, segmenter, calibration)
        model = _described(model, calibration=calibrate(samples, grades and isinstance(network, MarkNet)))
        outcomes = self._outcomes(model, parts.test)
        figures = {"labels": self.options.labels_name, **measure(outcomes)}
        if self.parent:
            figures["against_parent"] = compare(outcomes, self._outcomes(self.parent, parts.test))
        return _described(model, figures=figures)

    def _in_turn(self, items: Sequence[T], stage: str) -> Iterable[T]:
        """Where training repeats, a bar above its own shows how much of the whole is left."""
        return self.progress(items, stage, len(items)) if len(items) > 1 else items

    def _parent_grades(self) -> bool:
        return self.parent is not None and self.parent.calibration.severe_threshold is not None

    def _detailed(self, examples: Sequence[Example]) -> list[Example]:
        """Fill in the counts and grades that the labels lack with the parent's, so that fine-tuning keeps both."""
        if not self.parent or self.options.arch == "paper":
            return list(examples)
        lacking = [one for one in examples if one.label and not (one.marks and one.grade)]
        filled = {
            one: replace(one, marks=one.marks or len(result.regions) or None, grade=one.grade or result.grade)
            for one, result in self._outcomes(self.parent, lacking)
            if result.finding == "tooth_marked"
        }
        return [filled.get(one, one) for one in examples]

    def _outcomes(self, model: Model, examples: Sequence[Example]) -> list[Outcome]:
        return list(map(without_pictures, assess_examples(model, examples, self.device, self.progress)))

    def _classifier(self) -> Classifier:
        if self.parent:
            if (own := self.parent.description.architecture) != self.options.arch:
                raise UsageError(f"--init {self.options.init} has the architecture {own}. Pass --arch {own}.")
            return classifier_of(self.parent)
        if self.options.arch == "paper":
            return PaperCnn(**self.options.shape).initialise()
        network = MarkNet()
        load_imagenet(network.encoder, CONVNEXT)
        network.overview.encoder.load_state_dict(network.encoder.state_dict())
        return network

    def _fit(self, lessons: Sequence[Lesson], examples: Sequence[Example], **sources: Any) -> dict[str, Any]:
        """Train, and return the model file's record of how. Only a run with the same record resumes a checkpoint."""
        record = {
            "software": __version__,
            "steps": [lesson.steps for lesson in lessons],
            "batch_size": lessons[0].batch_size,
            "seed": self.options.seed,
            "photos": len(examples),
            "parent": self.parent and hashlib.sha256(self.parent.to_bytes()).hexdigest(),
            **sources,
        }
        run = json.dumps([self.options.arch, self.options.shape, record, [repr(example) for example in examples]])
        fingerprint = hashlib.sha256(run.encode()).hexdigest()
        for number, lesson in enumerate(self._in_turn(lessons, "networks")):
            checkpoint = Checkpoint(self.options.checkpoint(self.fold, number), fingerprint)
            fit(lesson, self.device, self.options.seed, checkpoint, self.progress)
        return record

    def _samples(self, model: Model, segmenter: Segmenter, examples: Sequence[Example]) -> list[Sample]:
        """Read the calibration photos with the weights as they will be stored, rounding included."""
        network, preprocessing = for_inference(classifier_of(model), self.device), model.description.preprocessing
        assert preprocessing is not None

        def read(batch: list[tuple[Example, Crop]]) -> Iterator[Sample]:
            readings = read_crops(network, [crop for _, crop in batch], self.device)
            for (example, crop), reading in zip(batch, readings, strict=True):
                peaks = peak_heights(reading.cam, centre(crop.layers)[..., 3])
                yield Sample(example, reading.marked, reading.severe, peaks, reading.count)

        prepared = cropped(examples, segmenter, preprocessing, self.device, self.progress)
        return list(in_batches(read, prepared, self.device))

    def _seen(self, examples: Sequence[Example]) -> list[str]:
        inherited = self.parent.description.training_photos if self.parent else ()
        return sorted({*inherited, *(example.sha256[:SHORT_HASH] for example in examples)})


def _described(model: Model, **changes: Any) -> Model:
    return replace(model, description=replace(model.description, **changes))


def _segmenter_record(finder: Model) -> dict[str, Any]:
    own = finder.description
    if own.architecture == "segmenter":
        return {"training": own.training, "figures": own.figures, "training_photos": own.training_photos}
    return dict(own.training["segmenter"])

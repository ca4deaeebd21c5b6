"""Running a model over labelled photos exactly as `run` would."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tonguereport.analysis.analyser import Analyser
from tonguereport.analysis.device import in_batches
from tonguereport.analysis.modelfile import Model
from tonguereport.analysis.networks.loading import for_inference, segmenter_of
from tonguereport.analysis.segmentation import Sighting
from tonguereport.common.geometry import Window, filled
from tonguereport.common.progress import Progress
from tonguereport.intake.photos import Photo
from tonguereport.training.data.dataset import Example
from tonguereport.training.data.preparation import mask_of, photo_of, sighted
from tonguereport.training.evaluation.metrics import Outcome, estimate, rate


def assess_examples(
    model: Model, examples: Sequence[Example], device: torch.device, progress: Progress
) -> Iterator[Outcome]:
    analyser = Analyser(model, device)

    def assess(batch: list[Example]) -> Iterator[Outcome]:
        return zip(batch, analyser.assess([photo_of(example) for example in batch]), strict=True)

    return in_batches(assess, progress(examples, "measuring", len(examples)), device)


def without_pictures(outcome: Outcome) -> Outcome:
    return outcome[0], replace(outcome[1], exhibit=None, tongue=None)


def measure_segmenter(
    model: Model, examples: Sequence[Example], device: torch.device, progress: Progress
) -> dict[str, Any]:
    """For each folder of photos: how often exactly one tongue was found, and the mean Dice where there are masks."""
    folders: dict[Path, tuple[list[bool], list[float]]] = {}
    segmenter = for_inference(segmenter_of(model), device)
    for folder, one_tongue, dice in sighted(_judge, examples, segmenter, device, progress):
        found, overlaps = folders.setdefault(folder, ([], []))
        found.append(one_tongue)
        if dice is not None:
            overlaps.append(dice)
    return {
        "/".join(folder.parts[-2:]): {"tongue_found": rate(found), "dice": estimate(np.mean, overlaps)}
        for folder, (found, overlaps) in folders.items()
    }


def _judge(example: Example, photo: Photo, sightings: list[Sighting]) -> tuple[Path, bool, float | None]:
    dice = (_dice(example.mask, photo, sightings[0]) if sightings else 0) if example.mask else None
    return example.path.parent, len(sightings) == 1, dice


def _dice(mask: Path, photo: Photo, sighting: Sighting) -> float:
    size = Window.whole(photo.pixels)[2:]
    truth, found = mask_of(mask, size) > 127, filled(sighting.outline, size) > 0
    return float(2 * (truth & found).sum() / (truth.sum() + found.sum()))

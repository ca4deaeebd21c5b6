"""Running a model over labelled photos exactly as `run` would."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tonguereport.analysis.analyser import Analyser
from tonguereport.analysis.device import in_batches
from tonguereport.analysis.modelfile import Model
from tonguereport.analysis.networks.loading import for_inference, segmenter_of
from tonguereport.analysis.segmentation import Candidate
from tonguereport.common.geometry import Window, filled
from tonguereport.common.progress import Progress
from tonguereport.intake.photos import Photo
from tonguereport.records import Assessment
from tonguereport.training.data.example import Example
from tonguereport.training.data.preparation import mask_of, photo_of, with_tongues
from tonguereport.training.evaluation.metrics import estimate, rate
from tonguereport.training.evaluation.outcome import Outcome


def assess_examples(
    model: Model, examples: Sequence[Example], device: torch.device, progress: Progress
) -> Iterator[tuple[Example, Assessment]]:
    analyser = Analyser(model, device)

    def assess(batch: Sequence[Example]) -> Iterator[tuple[Example, Assessment]]:
        return zip(batch, analyser.assess([photo_of(example) for example in batch]), strict=True)

    return in_batches(assess, progress(examples, "measuring", len(examples)), device)


def outcomes_of(model: Model, examples: Sequence[Example], device: torch.device, progress: Progress) -> list[Outcome]:
    return [Outcome.of(*assessed) for assessed in assess_examples(model, examples, device, progress)]


def measure_segmenter(
    model: Model, examples: Sequence[Example], device: torch.device, progress: Progress
) -> dict[str, Any]:
    """For each folder of photos: how often exactly one tongue was found, and the mean Dice where there are masks."""
    folders: dict[Path, tuple[list[bool], list[float]]] = {}
    segmenter = for_inference(segmenter_of(model), device)
    for folder, one_tongue, dice in with_tongues(_judge, examples, segmenter, device, progress):
        found, overlaps = folders.setdefault(folder, ([], []))
        found.append(one_tongue)
        if dice is not None:
            overlaps.append(dice)
    return {
        "/".join(folder.parts[-2:]): {"tongue_found": rate(found), "dice": estimate(np.mean, overlaps)}
        for folder, (found, overlaps) in folders.items()
    }


def _judge(example: Example, photo: Photo, tongues: list[Candidate]) -> tuple[Path, bool, float | None]:
    dice = (_dice(example.mask, photo, tongues[0]) if tongues else 0) if example.mask else None
    return example.path.parent, len(tongues) == 1, dice


def _dice(mask: Path, photo: Photo, candidate: Candidate) -> float:
    size = Window.whole(photo.pixels)[2:]
    truth, found = mask_of(mask, size) > 127, filled(candidate.outline, size) > 0
    return float(2 * (truth & found).sum() / (truth.sum() + found.sum()))

"""Running a model over labelled photos exactly as `run` would."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tonguereport.analysis.analyser import Analyser, batch_size
from tonguereport.analysis.modelfile import Model
from tonguereport.analysis.networks.loading import for_inference, segmenter_of
from tonguereport.analysis.segmentation import Sighting
from tonguereport.batches import batched
from tonguereport.geometry import Window, filled
from tonguereport.intake.photos import Photo
from tonguereport.progress import Progress
from tonguereport.training.dataset import Example
from tonguereport.training.metrics import Outcome, estimate, rate
from tonguereport.training.preparation import mask_of, photo_of, sighted


def assess_examples(
    model: Model, examples: Sequence[Example], device: torch.device, progress: Progress
) -> Iterator[Outcome]:
    analyser = Analyser(model, device)
    for batch in batched(progress(examples, "measuring", len(examples)), batch_size(device)):
        yield from zip(batch, analyser.assess([photo_of(example) for example in batch]), strict=True)


def without_pictures(outcome: Outcome) -> Outcome:
    return outcome[0], replace(outcome[1], exhibit=None, tongue=None)


def measure_segmenter(
    model: Model, examples: Sequence[Example], device: torch.device, progress: Progress
) -> dict[str, Any]:
    """For each folder of photos: how often exactly one tongue was found, and the mean Dice where there are masks."""
    folders: dict[Path, tuple[list[bool], list[float]]] = {}
    for example, photo, sightings in sighted(examples, for_inference(segmenter_of(model), device), device, progress):
        found, overlaps = folders.setdefault(example.path.parent, ([], []))
        found.append(len(sightings) == 1)
        if example.mask:
            overlaps.append(_dice(example.mask, photo, sightings[0]) if sightings else 0)
    return {
        "/".join(folder.parts[-2:]): {"tongue_found": rate(found), "dice": estimate(np.mean, overlaps)}
        for folder, (found, overlaps) in folders.items()
    }


def _dice(mask: Path, photo: Photo, sighting: Sighting) -> float:
    size = Window.whole(photo.pixels)[2:]
    truth, found = mask_of(mask, size) > 127, filled(sighting.outline, size) > 0
    return float(2 * (truth & found).sum() / (truth.sum() + found.sum()))

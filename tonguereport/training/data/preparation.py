"""Turning labelled photos into what the networks learn from, with the product's own decoding and segmentation."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
import torch

from tonguereport.analysis.crops import Crop, Preprocessing, crop_tongue
from tonguereport.analysis.device import in_batches
from tonguereport.analysis.networks.segmenter import Segmenter
from tonguereport.analysis.segmentation import Sighting, find_tongues
from tonguereport.common.geometry import Window
from tonguereport.common.progress import Progress
from tonguereport.intake.photos import Photo, require_photo
from tonguereport.training.data.dataset import Example
from tonguereport.training.recipes.scenes import BACKGROUND, SOURCE_SIZE
from tonguereport.training.recipes.segmenter import box_target

T = TypeVar("T")


def photo_of(example: Example) -> Photo:
    return require_photo(example.path)


def mask_of(path: Path, size: tuple[int, int]) -> np.ndarray:
    """A mask file at `size`, 255 on the tongue. Masks may be drawn in 0 and 1, or in black and any colour."""
    levels = require_photo(path).pixels.max(2)
    return cv2.resize((levels > levels.max() // 2).astype(np.uint8) * 255, size, interpolation=cv2.INTER_AREA)


def segmenter_source(example: Example) -> np.ndarray:
    photo, size = photo_of(example), (SOURCE_SIZE, SOURCE_SIZE)
    if example.mask:
        target = mask_of(example.mask, size)
    elif example.box:
        target = box_target(np.divide(example.box, photo.size * 2).tolist())
    else:
        target = np.full(size, BACKGROUND, np.uint8)
    return np.dstack([Window.whole(photo.pixels).cut(photo.pixels, size), target])


def sighted(
    use: Callable[[Example, Photo, list[Sighting]], T],
    examples: Sequence[Example],
    segmenter: Segmenter,
    device: torch.device,
    progress: Progress,
) -> Iterator[T]:
    """What `use` makes of each photo and the tongues in it."""

    def look(batch: list[Example]) -> Iterator[T]:
        photos = [photo_of(example) for example in batch]
        return map(use, batch, photos, find_tongues(segmenter, [photo.pixels for photo in photos], device))

    return in_batches(look, progress(examples, "finding_tongues", len(examples)), device)


def cropped(
    examples: Sequence[Example],
    segmenter: Segmenter,
    preprocessing: Preprocessing,
    device: torch.device,
    progress: Progress,
) -> Iterator[tuple[Example, Crop]]:
    """The crop of each photo that shows exactly one tongue."""

    def crop(example: Example, photo: Photo, sightings: list[Sighting]) -> tuple[Example, Crop] | None:
        if len(sightings) != 1:
            return None
        return example, crop_tongue(photo.pixels, sightings[0].outline, preprocessing)

    return filter(None, sighted(crop, examples, segmenter, device, progress))

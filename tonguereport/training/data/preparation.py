"""Turning labelled photos into what the networks learn from, with the product's own decoding and segmentation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch

from tonguereport.analysis.crops import CROP_SIZE, Crop
from tonguereport.analysis.device import in_batches
from tonguereport.analysis.networks.segmenter import Segmenter
from tonguereport.analysis.segmentation import Candidate, find_tongues
from tonguereport.common.geometry import Window
from tonguereport.common.progress import Progress
from tonguereport.intake.photos import Photo, require_photo
from tonguereport.training.data.course import Course
from tonguereport.training.data.example import Example
from tonguereport.training.recipes.scenes import BACKGROUND, SOURCE_SIZE
from tonguereport.training.recipes.segmenter import box_target

# As shares of the tongue's width.
_USUAL_LENGTH, _LONGEST_MARK = 0.13, 0.35
_SCENES_PER_SOURCE = 150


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


def with_tongues[T](
    use: Callable[[Example, Photo, list[Candidate]], T],
    examples: Sequence[Example],
    segmenter: Segmenter,
    device: torch.device,
    progress: Progress,
) -> Iterator[T]:
    """What `use` makes of each photo and the tongues in it."""

    def look(batch: Sequence[Example]) -> Iterator[T]:
        photos = [photo_of(example) for example in batch]
        return map(use, batch, photos, find_tongues(segmenter, [photo.pixels for photo in photos], device), strict=True)

    return in_batches(look, progress(examples, "finding_tongues", len(examples)), device)


def prepare_course(
    examples: Sequence[Example],
    segmenter: Segmenter,
    crop_of: Callable[[np.ndarray, np.ndarray], Crop],
    device: torch.device,
    progress: Progress,
) -> Course:
    """The crop of each top view that shows exactly one tongue and, if there are undersides, whole photos too."""
    course, tops = Course(), [example for example in examples if example.view == "top"]

    def crop(example: Example, photo: Photo, tongues: list[Candidate]) -> tuple[Example, np.ndarray, np.ndarray] | None:
        if len(tongues) != 1:
            return None
        cut = crop_of(photo.pixels, tongues[0].outline)
        marks = _marks_in(cut, example, photo, tongues[0].box.width)
        return example if len(marks) else replace(example, places=()), cut.layers, marks

    for example, layers, marks in filter(None, with_tongues(crop, tops, segmenter, device, progress)):
        course.examples.append(example)
        course.crops.append(layers)
        course.marks.append(marks)
    if any(example.view == "underside" for example in examples):
        for example in (*(other for other in examples if other.view != "top"), *_some_of_each_source(tops)):
            pixels = photo_of(example).pixels
            course.scenes.append(Window.whole(pixels).cut(pixels, (CROP_SIZE, CROP_SIZE)))
            course.undersides.append(example.view == "underside")
    return course


def _marks_in(crop: Crop, example: Example, photo: Photo, tongue_width: int) -> np.ndarray:
    """Rows of x, y and length in the crop. Boxes around a whole side or tongue say nothing of single marks."""
    reduced = photo.pixels.shape[1] / photo.size[0]
    lengths = np.array([reduced * (mark.length or 0) or _USUAL_LENGTH * tongue_width for mark in example.places])
    if not len(lengths) or lengths.max() > _LONGEST_MARK * tongue_width:
        return np.empty((0, 3))
    origin, across, down = crop.located(np.array([(0, 0), (1, 0), (0, 1)]))
    scale = np.sqrt(np.linalg.norm(across - origin) * np.linalg.norm(down - origin))
    return np.column_stack([crop.located(reduced * np.array([mark[:2] for mark in example.places])), scale * lengths])


def _some_of_each_source(examples: Sequence[Example]) -> Iterator[Example]:
    for source in dict.fromkeys(example.source for example in examples):
        own = [example for example in examples if example.source == source]
        yield from own[:: 1 + len(own) // _SCENES_PER_SOURCE]

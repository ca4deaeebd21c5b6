"""Labelled photos from any number of sources. Every fault in the labels is named before training starts."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from tonguereport.common.batches import mapped_ahead, usable_cores
from tonguereport.common.errors import InputError
from tonguereport.common.progress import Progress, silent
from tonguereport.exchange.coco_reading import coco_files_in
from tonguereport.intake.photos import UnreadablePhotoError, read_photo
from tonguereport.training.data.copies import first_copies, thumbnail_of
from tonguereport.training.data.example import Example
from tonguereport.training.data.labels import from_folders, from_table
from tonguereport.training.data.marks import Drawing, identity, read_marks
from tonguereport.training.data.vocabulary import SPLITS, split_name

_MOST_NAMED = 10


def read_examples(
    *sources: Path,
    marks: Sequence[Path] = (),
    mark_class: str | None = None,
    for_segmenter: bool = False,
    split: str | None = None,
    progress: Progress = silent,
) -> list[Example]:
    """Each source is a table, a COCO file, a folder that holds either, or class folders. `split` keeps one part."""
    reader, named = _Reader(mark_class, for_segmenter), ", ".join(map(str, sources))
    examples = [replace(example, source=str(source)) for source in sources for example in reader.source(source)]
    faults = reader.faults
    for file in marks:
        if not {identity(drawing.photo) for drawing in reader.marks(file)} & {identity(e.path) for e in examples}:
            faults.append(f"{file} names none of these photos. Its paths start from its own folder")
    if split and not faults:
        splits = ", ".join(sorted({example.split for example in examples if example.split})) or "none"
        if not (examples := [example for example in examples if example.split == split_name(split)]):
            raise InputError(f"{named} has no split named {split!r}. Its splits: {splits}.")
    examples = _distinct(examples, reader.drawings, faults, progress)
    if faults or not examples:
        more = [f"and {len(faults) - _MOST_NAMED} more"] if len(faults) > _MOST_NAMED else []
        listed = faults[:_MOST_NAMED] or ["it has no photos"]
        raise InputError("\n  ".join([f"{named} cannot be used:", *listed, *more]))
    return examples


class _Reader:
    """Gathers the places of marks, by photo, and the faults of all sources."""

    def __init__(self, mark_class: str | None, for_segmenter: bool) -> None:
        self._mark_class, self._for_segmenter = mark_class, for_segmenter
        self.drawings: dict[str, Drawing] = {}
        self.faults: list[str] = []

    def source(self, data: Path) -> list[Example]:
        is_coco, table = data.suffix.lower() == ".json", _table_in(data, "labels")
        if self._for_segmenter:
            if is_coco or (data.is_dir() and not table):
                raise InputError("The segmenter learns from a table with the columns image and mask.")
            return from_table(table or data, True, self.faults)
        if not data.is_dir():
            return list(self._coco(data, data.parent)) if is_coco else from_table(data, False, self.faults)
        coco_files = coco_files_in(data)
        if coco_files and not table:
            return [example for file in coco_files for example in self._coco(file, data)]
        for file in filter(None, [_table_in(data, "marks"), *coco_files]):
            self.marks(file)
        return from_table(table, False, self.faults) if table else from_folders(data, self.faults)

    def marks(self, file: Path) -> list[Drawing]:
        drawings = read_marks(file, self._mark_class, self.faults)
        for drawing in (drawing for drawing in drawings if drawing.spots):
            if not drawing.photo.is_file():
                self.faults.append(f"{file.name} has marks on {drawing.photo}, which does not exist")
            elif self.drawings.setdefault(identity(drawing.photo), drawing).spots != drawing.spots:
                self.faults.append(f"{drawing.photo} has other marks in {file.name} than before")
        return drawings

    def _coco(self, file: Path, folder: Path) -> Iterator[Example]:
        """Its split is in its path: valid/_annotations.coco.json, or annotations/instances_train2017.json."""
        splits = {SPLITS.meaning(word) for word in re.split(r"[\W\d_]+", str(file.relative_to(folder)))} - {None}
        split = splits.pop() if len(splits) == 1 else None
        return (Example(drawing.photo, label=bool(drawing.spots), split=split) for drawing in self.marks(file))


def _table_in(folder: Path, stem: str) -> Path | None:
    tables = [path for suffix in (".csv", ".xlsx") if (path := folder / f"{stem}{suffix}").is_file()]
    if len(tables) > 1:
        raise InputError(f"{folder} holds both {stem}.csv and {stem}.xlsx. Name the one to use.")
    return tables[0] if tables else None


def _distinct(
    examples: Sequence[Example], drawings: Mapping[str, Drawing], faults: list[str], progress: Progress
) -> list[Example]:
    """One of each photo, with its hash. All are decoded now, so that a damaged one cannot end a job an hour later."""
    readable, thumbnails = [], []
    listed = progress(examples, "reading", len(examples))
    for looked in mapped_ahead(partial(_look_at, drawings), listed, usable_cores()):
        if isinstance(looked, str):
            faults.append(looked)
        else:
            readable.append(looked[0])
            thumbnails.append(looked[1])
    distinct = []
    for example, first in zip(readable, (readable[index] for index in first_copies(thumbnails)), strict=True):
        if example is first:
            distinct.append(example)
        for what in ("label", "split", "patient_id"):
            if getattr(first, what) != getattr(example, what):
                faults.append(f"{first.path} and {example.path} are the same photo, but differ in {what}")
    return distinct


def _look_at(drawings: Mapping[str, Drawing], example: Example) -> tuple[Example, np.ndarray] | str:
    drawing = drawings.get(identity(example.path))
    try:
        photo = read_photo(example.path)
        if drawing and example.label is False:
            raise ValueError("it has marks, but is labelled as having none")
        places = drawing.on_photo(*photo.size) if drawing else ()
    except (UnreadablePhotoError, ValueError) as error:
        return f"{example.path}: {error}"
    return replace(example, sha256=photo.sha256, places=places), thumbnail_of(photo.pixels)

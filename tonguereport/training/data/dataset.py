"""Labelled photos, from class folders or a table. Every fault in the labels is named before training starts."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tonguereport.common.batches import mapped_ahead, usable_cores
from tonguereport.common.errors import InputError
from tonguereport.common.messages import english
from tonguereport.common.progress import Progress, silent
from tonguereport.intake.photos import UnreadablePhotoError, read_photo
from tonguereport.intake.roster import normal_id
from tonguereport.intake.scan import scan
from tonguereport.intake.tables import IMAGE_HEADINGS, PATIENT_ID_HEADINGS, is_placeholder, read_table
from tonguereport.records import Grade
from tonguereport.training.data.copies import first_copies, thumbnail_of
from tonguereport.training.data.vocabulary import ANSWERS, GRADES, SPLITS, split_name

Cells = dict[str, str]
_MOST_NAMED = 10
_HEADINGS = {
    "image": IMAGE_HEADINGS,
    "label": ("label", "tooth marked", "marked", "class", "标签", "齿痕", "是否齿痕", "类别"),
    "grade": ("grade", "severity", "程度", "分级"),
    "grade_source": ("grade source",),
    "marks": ("marks", "mark count", "齿痕数", "齿痕数量"),
    "patient_id": PATIENT_ID_HEADINGS,
    "split": ("split", "set", "划分", "数据集"),
    "mask": ("mask", "掩膜"),
    "tongue": ("tongue",),
    **{edge: (edge,) for edge in "xywh"},
}


@dataclass(frozen=True)
class Example:
    """One labelled photo. The last three fields teach the segmenter; `box` is x, y, width and height in pixels."""

    path: Path
    sha256: str = ""
    label: bool | None = None
    grade: Grade | None = None
    grade_source: str | None = None
    marks: int | None = None
    patient_id: str | None = None
    split: str | None = None
    mask: Path | None = None
    box: tuple[float, ...] | None = None
    has_tongue: bool = True


def read_examples(
    data: Path, for_segmenter: bool = False, split: str | None = None, progress: Progress = silent
) -> list[Example]:
    """Read a table, a folder that holds labels.csv or labels.xlsx, or class folders. `split` keeps only that part."""
    tables = [path for name in ("labels.csv", "labels.xlsx") if (path := data / name).is_file()]
    if len(tables) > 1:
        raise InputError(f"{data} holds both labels.csv and labels.xlsx. Name the one to use.")
    faults: list[str] = []
    if tables or not data.is_dir():
        examples = _from_table(tables[0] if tables else data, for_segmenter, faults)
    elif for_segmenter:
        raise InputError("The segmenter learns from a table with the columns image and mask.")
    else:
        examples = _from_folders(data, faults)
    if split and not faults:
        splits = ", ".join(sorted({example.split for example in examples if example.split})) or "none"
        if not (examples := [example for example in examples if example.split == split_name(split)]):
            raise InputError(f"{data} has no split named {split!r}. Its splits: {splits}.")
    examples = _distinct(examples, faults, progress)
    if faults or not examples:
        more = [f"and {len(faults) - _MOST_NAMED} more"] if len(faults) > _MOST_NAMED else []
        raise InputError(
            "\n  ".join([f"{data} cannot be used:", *(faults[:_MOST_NAMED] or ["it has no photos"]), *more])
        )
    return examples


def _from_folders(data: Path, faults: list[str]) -> list[Example]:
    found, examples = scan(data), []
    faults += map(english, found.closed)
    for path in found.photos:
        folders = path.relative_to(data).parts[:-1]
        try:
            if (label := ANSWERS.of_folders(folders)) is None:
                raise ValueError("it is not in a class folder such as marked or unmarked")
            examples.append(Example(path, label=label, split=SPLITS.of_folders(folders)))
        except ValueError as error:
            faults.append(f"{path}: {error}")
    return examples


def _from_table(table: Path, for_segmenter: bool, faults: list[str]) -> list[Example]:
    examples = []
    for row in read_table(table, _HEADINGS, "image").rows:
        cells = {column: text for column, text in row.cells.items() if _says_something(column, text)}
        try:
            if "image" not in cells:
                raise ValueError("the image is empty")
            example = Example(
                _beside(table, cells["image"]),
                patient_id=normal_id(cells.get("patient_id", "")) or None,
                split=split_name(cells.get("split", "")) or None,
            )
            examples.append(_with_outline(example, cells, table) if for_segmenter else _with_label(example, cells))
        except ValueError as error:
            faults.append(f"row {row.line}: {error}")
    return examples


def _says_something(column: str, text: str) -> bool:
    is_an_answer = column in ("label", "tongue") or (column == "grade" and GRADES.meaning(text) is not None)
    return is_an_answer or not is_placeholder(text)


def _beside(table: Path, name: str) -> Path:
    return table.parent / name.replace("\\", os.sep)


def _with_label(example: Example, cells: Cells) -> Example:
    label, grade = ANSWERS.of_cell("label", cells.get("label")), GRADES.of_cell("grade", cells.get("grade"))
    marks = _number(cells, "marks")
    if label is None:
        raise ValueError("the label is empty")
    if marks is not None and (marks < 0 or not marks.is_integer()):
        raise ValueError(f"marks is {cells['marks']!r}, which is not a count")
    if (grade and (grade != "none") != label) or (marks is not None and (marks > 0) != label):
        raise ValueError("the label contradicts the grade or the number of marks")
    source = cells.get("grade_source", "").casefold() or None
    return replace(example, label=label, grade=grade, marks=None if marks is None else int(marks), grade_source=source)


def _with_outline(example: Example, cells: Cells, table: Path) -> Example:
    if "mask" in cells:
        if not (mask := _beside(table, cells["mask"])).is_file():
            raise ValueError(f"the mask {mask} does not exist")
        return replace(example, mask=mask)
    if len(box := [value for edge in "xywh" if (value := _number(cells, edge)) is not None]) == 4:
        return replace(example, box=tuple(box))
    if ANSWERS.of_cell("tongue", cells.get("tongue")) is False:
        return replace(example, has_tongue=False)
    raise ValueError("it needs a mask, a box in x, y, w and h, or 'no' under tongue")


def _number(cells: Cells, column: str) -> float | None:
    try:
        return float(cells[column].replace(",", ".")) if column in cells else None
    except ValueError:
        raise ValueError(f"{column} is {cells[column]!r}, which is not a number") from None


def _distinct(examples: Sequence[Example], faults: list[str], progress: Progress) -> list[Example]:
    """One of each photo, with its hash. All are decoded now, so that a damaged one cannot end a job an hour later."""
    readable, thumbnails = [], []
    for looked in mapped_ahead(_look_at, progress(examples, "reading", len(examples)), usable_cores()):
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


def _look_at(example: Example) -> tuple[Example, np.ndarray] | str:
    try:
        photo = read_photo(example.path)
    except UnreadablePhotoError as error:
        return f"{example.path}: {error}"
    return replace(example, sha256=photo.sha256), thumbnail_of(photo.pixels)

"""Labelled photos, from class folders or a table. Every fault in the labels is named before training starts."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from tonguereport.errors import InputError
from tonguereport.intake.photos import UnreadablePhotoError, survey
from tonguereport.intake.scan import scan
from tonguereport.intake.tables import IMAGE_HEADINGS, PATIENT_ID_HEADINGS, Row, folded, read_table
from tonguereport.records import Grade

T = TypeVar("T")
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
_YES = (
    "1",
    "yes",
    "y",
    "true",
    "positive",
    "pos",
    "marked",
    "toothmarked",
    "有",
    "是",
    "阳性",
    "齿痕",
    "有齿痕",
    "齿痕舌",
)
_NO = ("0", "no", "n", "false", "negative", "neg", "unmarked", "notmarked", "nottoothmarked", "nontoothmarked")
_NO += ("normal", "无", "否", "阴性", "正常", "无齿痕", "非齿痕", "非齿痕舌")  # type: ignore[assignment]
_ANSWERS = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
_GRADES: dict[str, Grade] = {"none": "none", "light": "light", "mild": "light", "severe": "severe"}
_GRADES |= {"无": "none", "轻": "light", "轻度": "light", "重": "severe", "重度": "severe"}
_SPLITS = {"training": "train", "训练": "train", "训练集": "train", "validation": "val", "valid": "val", "验证": "val"}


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


def split_name(text: str) -> str:
    return _SPLITS.get(folded(text), folded(text))


def read_examples(data: Path, for_segmenter: bool = False, split: str | None = None) -> list[Example]:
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
    examples = _distinct(examples, faults)
    if faults or not examples:
        more = [f"and {len(faults) - _MOST_NAMED} more"] if len(faults) > _MOST_NAMED else []
        raise InputError(
            "\n  ".join([f"{data} cannot be used:", *(faults[:_MOST_NAMED] or ["it has no photos"]), *more])
        )
    return examples


def _from_folders(data: Path, faults: list[str]) -> list[Example]:
    examples = []
    for path in scan(data).photos:
        folders = [split_name(part) for part in path.relative_to(data).parts[:-1]]
        label = next((_ANSWERS[name] for name in folders if name in _ANSWERS), None)
        if label is None:
            faults.append(f"{path} is not in a class folder such as marked or unmarked")
        split = next((name for name in folders if name in ("train", "val", "test")), None)
        examples.append(Example(path, label=label, split=split))
    return examples


def _from_table(table: Path, for_segmenter: bool, faults: list[str]) -> list[Example]:
    examples = []
    for row in read_table(table, _HEADINGS, "image").rows:
        try:
            if "image" not in row.cells:
                raise ValueError("the image is empty")
            example = Example(
                table.parent / row.cells["image"].replace("\\", os.sep),
                patient_id=row.cells.get("patient_id"),
                split=split_name(row.cells.get("split", "")) or None,
            )
            examples.append(_with_outline(example, row, table.parent) if for_segmenter else _with_label(example, row))
        except ValueError as error:
            faults.append(f"row {row.line}: {error}")
    return examples


def _with_label(example: Example, row: Row) -> Example:
    label, grade = _choice(row, "label", _ANSWERS), _choice(row, "grade", _GRADES)
    marks = _number(row, "marks")
    if label is None:
        raise ValueError("the label is empty")
    if marks is not None and (marks < 0 or not marks.is_integer()):
        raise ValueError(f"marks is {row.cells['marks']!r}, which is not a count")
    if (grade and (grade != "none") != label) or (marks is not None and (marks > 0) != label):
        raise ValueError("the label contradicts the grade or the number of marks")
    source = row.cells.get("grade_source", "").casefold() or None
    return replace(example, label=label, grade=grade, marks=None if marks is None else int(marks), grade_source=source)


def _with_outline(example: Example, row: Row, folder: Path) -> Example:
    if "mask" in row.cells:
        mask = folder / row.cells["mask"].replace("\\", os.sep)
        if not mask.is_file():
            raise ValueError(f"the mask {mask} does not exist")
        return replace(example, mask=mask)
    if len(box := [value for edge in "xywh" if (value := _number(row, edge)) is not None]) == 4:
        return replace(example, box=tuple(box))
    if _choice(row, "tongue", _ANSWERS) is False:
        return replace(example, has_tongue=False)
    raise ValueError("it needs a mask, a box in x, y, w and h, or 'no' under tongue")


def _choice(row: Row, column: str, choices: Mapping[str, T]) -> T | None:
    if (text := row.cells.get(column)) is None:
        return None
    try:
        key = f"{_number(row, column):g}"  # Not folded, which would turn -1 into 1.
    except ValueError:
        key = folded(text)
    if key not in choices:
        raise ValueError(f"the {column} {text!r} is unknown")
    return choices[key]


def _number(row: Row, column: str) -> float | None:
    try:
        return float(row.cells[column].replace(",", ".")) if column in row.cells else None
    except ValueError:
        raise ValueError(f"{column} is {row.cells[column]!r}, which is not a number") from None


def _distinct(examples: Sequence[Example], faults: list[str]) -> list[Example]:
    """Hash every photo, and keep one of each."""
    distinct: dict[str, Example] = {}
    for example in examples:
        try:
            sha256, _ = survey(example.path)
        except UnreadablePhotoError as error:
            faults.append(f"{example.path}: {error}")
            continue
        first = distinct.setdefault(sha256, replace(example, sha256=sha256))
        for what in ("label", "split", "patient_id"):
            if getattr(first, what) != getattr(example, what):
                faults.append(f"{first.path} and {example.path} are the same photo, but differ in {what}")
    return list(distinct.values())

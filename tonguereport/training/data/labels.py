"""What a table of labels or a tree of class folders says of each photo."""

from dataclasses import replace
from pathlib import Path

from tonguereport.common.messages import english
from tonguereport.common.people import normal_id
from tonguereport.intake.scan import scan
from tonguereport.intake.tables import IMAGE_HEADINGS, PATIENT_ID_HEADINGS, is_placeholder, read_table
from tonguereport.training.data.example import Example
from tonguereport.training.data.vocabulary import ANSWERS, GRADES, SPLITS, VIEWS, Cells, beside, number, split_name

_HEADINGS = {
    "image": IMAGE_HEADINGS,
    "label": ("label", "tooth marked", "marked", "class", "标签", "齿痕", "是否齿痕", "类别"),
    "chance": ("chance",),
    "grade": ("grade", "severity", "程度", "分级"),
    "grade_source": ("grade source",),
    "marks": ("marks", "mark count", "齿痕数", "齿痕数量"),
    "patient_id": PATIENT_ID_HEADINGS,
    "split": ("split", "set", "划分", "数据集"),
    "mask": ("mask", "掩膜"),
    "tongue": ("tongue",),
    **{edge: (edge,) for edge in "xywh"},
}


def from_folders(data: Path, faults: list[str]) -> list[Example]:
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


def from_table(table: Path, for_segmenter: bool, faults: list[str]) -> list[Example]:
    examples = []
    for row in read_table(table, _HEADINGS, "image").rows:
        cells = {column: text for column, text in row.cells.items() if _says_something(column, text)}
        try:
            example = Example(
                beside(table, cells),
                patient_id=normal_id(cells.get("patient_id", "")) or None,
                split=split_name(cells.get("split", "")) or None,
            )
            examples.append(_with_outline(example, cells, table) if for_segmenter else _with_label(example, cells))
        except ValueError as error:
            faults.append(f"{table.name}, row {row.line}: {error}")
    return examples


def _says_something(column: str, text: str) -> bool:
    is_an_answer = column in ("label", "tongue") or (column == "grade" and GRADES.meaning(text) is not None)
    return is_an_answer or not is_placeholder(text)


def _with_label(example: Example, cells: Cells) -> Example:
    label, grade = ANSWERS.of_cell("label", cells.get("label")), GRADES.of_cell("grade", cells.get("grade"))
    if label is None:
        return _without_label(example, cells)
    marks = number(cells, "marks")
    if marks is not None and (marks < 0 or not marks.is_integer()):
        raise ValueError(f"marks is {cells['marks']!r}, which is not a count")
    if (grade and (grade != "none") != label) or (marks is not None and (marks > 0) != label):
        raise ValueError("the label contradicts the grade or the number of marks")
    source = cells.get("grade_source", "").casefold() or None
    return replace(example, label=label, grade=grade, marks=None if marks is None else int(marks), grade_source=source)


def _without_label(example: Example, cells: Cells) -> Example:
    view, chance = VIEWS.of_cell("tongue", cells.get("tongue")) or "top", number(cells, "chance")
    if view != "top":
        return replace(example, view=view)
    if chance is None:
        raise ValueError("the label is empty")
    if not 0 <= chance <= 1:
        raise ValueError(f"chance is {cells['chance']!r}, which is not between 0 and 1")
    return replace(example, chance=chance)


def _with_outline(example: Example, cells: Cells, table: Path) -> Example:
    if "mask" in cells:
        if not (mask := beside(table, cells, "mask")).is_file():
            raise ValueError(f"the mask {mask} does not exist")
        return replace(example, mask=mask)
    if len(box := [value for edge in "xywh" if (value := number(cells, edge)) is not None]) == 4:
        return replace(example, box=tuple(box))
    if VIEWS.of_cell("tongue", cells.get("tongue")) == "none":
        return replace(example, view="none")
    raise ValueError("it needs a mask, a box in x, y, w and h, or 'no' under tongue")

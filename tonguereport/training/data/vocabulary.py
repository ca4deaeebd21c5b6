"""The words in which people write labels, grades and splits, in cells and in the names of folders."""

import math
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tonguereport.records import Grade
from tonguereport.training.data.example import View

Cells = dict[str, str]


def word(text: str) -> str:
    """Text without case, width and joining marks. Other marks stay, since "齿痕(-)" and "no?" mean other things."""
    text = unicodedata.normalize("NFKC", text).casefold().rstrip(".。")
    with suppress(ValueError):
        return f"{float(text.replace(',', '.')):g}"
    return re.sub(r"[\s_]|(?<=\w)-(?=\w)", "", text)


@dataclass(frozen=True)
class Vocabulary[T]:
    """`spellings` has each meaning's words, with spaces between them."""

    spellings: Mapping[T, str]
    advice: str

    def meaning(self, text: str) -> T | None:
        return next((meaning for meaning, words in self.spellings.items() if word(text) in words.split()), None)

    def of_cell(self, column: str, text: str | None) -> T | None:
        if text is not None and self.meaning(text) is None:
            raise ValueError(f"the {column} {text!r} is unknown. Write {self.advice}")
        return None if text is None else self.meaning(text)

    def of_folders(self, folders: Sequence[str]) -> T | None:
        """Names may be numbered, as 0_normal is. A bare number counts only where no folder has a word."""
        named = [re.sub(r"^\d+[\s._、-]*", "", folder) for folder in folders]
        for names in (named, folders):
            meanings = {meaning for name in names if (meaning := self.meaning(name)) is not None}
            if len(meanings) > 1:
                raise ValueError("its folders contradict each other")
            if meanings:
                return meanings.pop()
        return None


ANSWERS = Vocabulary(
    {
        True: "1 yes y true positive pos present marked toothmarked teethmarked toothmark toothmarks teethmarks "
        "scalloped crenated 有 是 阳性 陽性 齿痕 齒痕 有齿痕 有齒痕 齿痕舌 齒痕舌",
        False: "0 no n false negative neg absent normal unmarked notmarked nonmarked nomarks nottoothmarked "
        "nontoothmarked nonteethmarked notoothmark notoothmarks noteethmarks 无 無 否 没有 阴性 陰性 正常 正常舌 "
        "无齿痕 無齒痕 非齿痕 非齒痕 无齿痕舌 非齿痕舌 非齒痕舌",
    },
    "1 or 0, yes or no, or 有 or 无",
)
VIEWS = Vocabulary[View](
    {
        "top": f"top 舌面 {ANSWERS.spellings[True]}",
        "underside": "underside 舌底 舌下",
        "none": ANSWERS.spellings[False],
    },
    "yes, no or underside",
)
MARK_CLASSES = {
    *("toothmark", "toothmarks", "toothmarked", "teethmark", "teethmarks", "teethmarked", "scalloped", "crenated"),
    *("齿痕", "齒痕", "齿痕舌", "齒痕舌", "chihen", "chihenshe"),
}
GRADES = Vocabulary[Grade](
    {"none": "none 无 無", "light": "light mild 轻 轻度 輕 輕度", "severe": "severe 重 重度"}, "none, light or severe"
)
SPLITS = Vocabulary(
    {
        "train": "train training trainset trainingset 训练 训练集",
        "val": "val valid validation valset validationset 验证 验证集",
        "test": "test testing testset 测试 测试集",
    },
    "train, val or test",
)


def split_name(text: str) -> str:
    """Any name may stand for photos to measure on."""
    return SPLITS.meaning(text) or word(text)


def number(cells: Cells, column: str) -> float | None:
    if column not in cells:
        return None
    with suppress(ValueError):
        if math.isfinite(value := float(unicodedata.normalize("NFKC", cells[column]).replace(",", "."))):
            return value
    raise ValueError(f"{column} is {cells[column]!r}, which is not a number")


def beside(table: Path, cells: Cells, column: str = "image") -> Path:
    """The file that a cell names, by its path from the table's folder."""
    if column not in cells:
        raise ValueError(f"the {column} is empty")
    return table.parent / cells[column].replace("\\", os.sep)

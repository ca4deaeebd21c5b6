"""Reading boxes from COCO files, as public data sets and labelling tools lay them out."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import msgspec

from tonguereport.common.errors import InputError

MAX_MEGABYTES = 200
_USUAL_PLACES = ("annotations.json", "result.json", "*.coco.json", "*/*.coco.json", "instances*.json")
_ANNOTATION_FOLDERS = ("annotations/*.json", "*/annotations/*.json")


@dataclass(frozen=True)
class CocoImage:
    """`boxes` has x, y, width and height by class name, in a picture of `size`, if the file states one."""

    path: Path
    size: tuple[float, float] | None
    boxes: dict[str, list[tuple[float, ...]]]


@dataclass(frozen=True)
class Coco:
    classes: list[str]
    images: list[CocoImage]


class _Image(msgspec.Struct):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class _Annotation(msgspec.Struct):
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]


class _Category(msgspec.Struct):
    id: int | str
    name: str


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def coco_files_in(folder: Path) -> list[Path]:
    return sorted({path for pattern in (*_USUAL_PLACES, *_ANNOTATION_FOLDERS) for path in folder.glob(pattern)})


def read_coco(path: Path) -> Coco:
    content = _parsed(path)
    names = {str(category.id): category.name for category in content.categories}
    boxes: dict[str, dict[str, list[tuple[float, ...]]]] = {str(image.id): {} for image in content.images}
    if len(boxes) < len(content.images):
        raise InputError(f"{path} gives several images the same id.")
    for box in content.annotations:
        if str(box.image_id) not in boxes or str(box.category_id) not in names:
            raise InputError(f"{path} has a box of image {box.image_id} and class {box.category_id}, and lacks one.")
        boxes[str(box.image_id)].setdefault(names[str(box.category_id)], []).append(box.bbox)
    files = _Files(path)
    images = [
        CocoImage(
            files.named(image.file_name),
            (image.width, image.height) if image.width and image.height else None,
            boxes[str(image.id)],
        )
        for image in content.images
    ]
    return Coco(list(dict.fromkeys(names.values())), images)


def _parsed(path: Path) -> _File:
    try:
        if path.stat().st_size > MAX_MEGABYTES * 10**6:
            raise InputError(f"{path} is larger than the {MAX_MEGABYTES} MB that a COCO file may have.")
        return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=_File, strict=False)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not a COCO file of boxes in UTF-8 ({error}).") from error


class _Files:
    """Tools write a bare name, a path from some folder above, or a path on the labeller's own computer."""

    def __init__(self, annotations: Path) -> None:
        self._annotations = annotations
        folder = annotations.absolute().parent
        self._root = folder.parent if folder.name.casefold() == "annotations" else annotations.parent
        self._by_name = defaultdict(list)
        for path in self._root.rglob("*"):
            self._by_name[path.name].append(path)

    def named(self, file_name: str) -> Path:
        parts = re.split(r"[\\/]", file_name)
        if (plain := self._root.joinpath(*parts)).is_file() or not (namesakes := self._by_name[parts[-1]]):
            return plain

        def fit(path: Path) -> tuple[int, bool]:
            """How much of the path's end agrees, and whether its folder is the subset that the file is named for."""
            shared = max(count for count in range(1, len(parts) + 1) if list(path.parts[-count:]) == parts[-count:])
            return shared, path.parent.name in self._annotations.stem

        best, *others = sorted(namesakes, key=fit, reverse=True)
        if others and fit(others[0]) == fit(best):
            raise InputError(f"In {self._annotations}, {file_name} fits both {best} and {others[0]}.")
        return best

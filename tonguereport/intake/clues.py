"""What a photo's path says about its patient. Each function reports every fit, and leaves the deciding to `filing`."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from tonguereport.intake.dates import NESTED_DATE, date_in_path, is_only_a_date, without_dates
from tonguereport.intake.roster import normal_id
from tonguereport.records import PhotoFile

_CAMERA_FOLDER = re.compile(r"DCIM|Camera|[1-9]\d\d[A-Z_][A-Z0-9_]{4}", re.IGNORECASE)
# Chinese is written without spaces, so a change of script ends a token too: P001王芳.
_TOKEN = re.compile(r"[\u3400-\u9fff]+|[^\W_\u3400-\u9fff]+")
_LONGEST_ID_IN_TOKENS = 6


def path_parts(file: str) -> list[str]:
    """The folders and the stem, without folders that only spell a date."""
    path = PurePosixPath(NESTED_DATE.sub("", file))
    return [normal_id(part) for part in (*path.parent.parts, path.stem)]


def named_folders(photo: PhotoFile, known_ids: Collection[str]) -> list[str]:
    """The photo's folders, down to the last one that neither a camera made nor a day named."""
    folders = path_parts(photo.file)[:-1]
    while folders and (folder := folders[-1]) not in known_ids:
        day = date_in_path(folder) if folder[:1].isdigit() else None
        if day and (not is_only_a_date(folder) or (folder.isdigit() and day not in (photo.taken, photo.modified))):
            return []  # 20240315 or "2027-01-02 Wang" may name a day or a patient.
        if not day and not _CAMERA_FOLDER.fullmatch(folder):
            break
        folders.pop()
    return folders


class IdIndex:
    """Finds the roster's ids in paths."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._by_fold: dict[str, list[str]] = defaultdict(list)
        self._by_likeness: dict[str, list[str]] = defaultdict(list)
        for patient_id in ids:
            self._by_fold[patient_id.casefold()].append(patient_id)
            self._by_likeness[likeness(patient_id)].append(patient_id)

    def in_path(self, file: str) -> list[str]:
        """The ids that stand in the path as whole tokens. Case only matters between ids that differ in nothing else."""
        found = []
        for piece in _pieces(file):
            fits = self._by_fold.get(piece.casefold(), [])
            found += [piece] if piece in fits else fits
        return list(dict.fromkeys(found))

    def lookalike(self, file: str, stated: str | None) -> str | None:
        """An id that would fit but for leading zeros or case."""
        pieces = [stated] if stated else _pieces(file)
        return next((one for piece in pieces for one in self._by_likeness.get(likeness(piece), [])), None)


def likeness(patient_id: str) -> str:
    """An id without its case and leading zeros."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", patient_id.casefold())


def tokens(path: str) -> list[str]:
    """The words and numbers of the folders and the stem, in order, without dates."""
    return [token for part in path_parts(path) for token in _TOKEN.findall(without_dates(part))]


def _pieces(file: str) -> Iterator[str]:
    for part in path_parts(file):
        yield part
        spans = [match.span() for match in _TOKEN.finditer(part)]
        for index, (start, _) in enumerate(spans):
            for _, end in spans[index : index + _LONGEST_ID_IN_TOKENS]:
                # Cameras count their files, so a bare number inside a name is nobody's id.
                if any(character.isalpha() for character in part[start:end]):
                    yield part[start:end]


class FileIndex:
    """Finds the files that a roster's `image` cell names: with or without folders and extension, in any case."""

    def __init__(self, folder: Path, files: Sequence[str]) -> None:
        self._root = _comparable(Path(os.path.abspath(folder)).name)
        self._by_ending: dict[str, set[str]] = defaultdict(set)
        for file in files:
            path = PurePosixPath(self._root, _comparable(file))
            for parts in (path.parts, path.with_suffix("").parts):
                for start in range(len(parts)):
                    self._by_ending["/".join(parts[start:])].add(file)

    def named_by(self, cell: str) -> list[set[str]]:
        """For each name in the cell, the files that it fits."""
        if whole := self._fits(cell):
            return [whole]
        return [self._fits(name) for name in re.split(r"[;,|；，、\n]", cell) if name.strip()]

    def _fits(self, name: str) -> set[str]:
        name = _comparable(name).removeprefix("./")
        # A full path may come from another computer, where only the part from the photo folder on is the same.
        _, inside, rest = name.rpartition(f"/{self._root}/")
        return self._by_ending.get(name) or self._by_ending.get(f"{self._root}/{rest}" if inside else "", set())


def _comparable(name: str) -> str:
    return normal_id(name).strip('"').replace("\\", "/").casefold()

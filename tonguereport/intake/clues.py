"""What a photo's path says about its patient. Each function reports every fit, and leaves the deciding to `filing`."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from pathlib import PurePosixPath

from tonguereport.common.people import EAST_ASIAN, normal_id
from tonguereport.intake.dates import NESTED_DATE, date_in_path, is_only_a_date, without_dates
from tonguereport.intake.vocabulary import is_ordinary
from tonguereport.records import PhotoFile

_CAMERA_FOLDER = re.compile(r"DCIM|Camera|[1-9]\d\d[A-Z_][A-Z0-9_]{4}", re.IGNORECASE)
# Chinese is written without spaces, so a change of script ends a token too: P001王芳.
_TOKEN = re.compile(rf"[{EAST_ASIAN}]+|[^\W_{EAST_ASIAN}]+")
_LONGEST_ID_IN_TOKENS = 6
LONG_NUMBER = 6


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
    """Finds the roster's ids in the parts of a path."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._by_fold: dict[str, list[str]] = defaultdict(list)
        self._by_likeness: dict[str, list[str]] = defaultdict(list)
        for patient_id in ids:
            self._by_fold[patient_id.casefold()].append(patient_id)
            self._by_likeness[likeness(patient_id)].append(patient_id)
        self._shapes = {shape(patient_id) for patient_id in self._by_fold} - {None}
        self.in_part, self.strangers_in = cache(self._in_part), cache(self._strangers_in)

    def _in_part(self, part: str) -> tuple[str, ...]:
        """The ids that are the whole name, or stand in it unmistakably. Case matters only between twins."""
        pieces = [part, *_pieces(part), *(number for number in _numbers(part) if _is_long(number, part))]
        return tuple(dict.fromkeys(patient_id for piece in pieces for patient_id in self._fits(piece)))

    def numbers_in(self, part: str) -> list[str]:
        """The ids that stand in the name as a number, which may as well be a count or a date."""
        return [token for token in _TOKEN.findall(part) if token.isdigit() and token in self._by_fold]

    def _strangers_in(self, part: str) -> tuple[str, ...]:
        """Words that are built like the roster's ids but have no row: P009 among P001 and P002."""
        known = " ".join(self.in_part(part)).casefold()
        words = _TOKEN.findall(without_dates(part))
        return tuple(word for word in words if shape(word) in self._shapes and word.casefold() not in known)

    def lookalikes(self, parts: Sequence[str]) -> list[str]:
        """Ids that would fit but for leading zeros or case."""
        pieces = [piece for part in parts for piece in (part, *_pieces(part), *_numbers(part))]
        pieces = [piece for piece in pieces if piece in parts or not piece.isdigit() or len(piece) >= LONG_NUMBER]
        return list(dict.fromkeys(fit for piece in pieces for fit in self._by_likeness.get(likeness(piece), [])))

    def _fits(self, piece: str) -> list[str]:
        fits = self._by_fold.get(piece.casefold(), [])
        return [piece] if piece in fits else fits


def shape(word: str) -> str | None:
    """What the ids of one series share: p000 for P017, and six zeros and more for a hospital's padded numbers."""
    if re.fullmatch(r"[a-z]+\d{2,}|00\d{5,}", word, re.IGNORECASE):
        return re.sub(r"\d", "0", word.casefold())
    return None


def is_small_number(word: str) -> bool:
    """Whether it may count shots or visits."""
    return bool(re.fullmatch(r"0*\d\d?", word)) and len(word) < LONG_NUMBER


def is_short_number(word: str) -> bool:
    """Whether it may be a camera's count or a year."""
    return word.isdigit() and len(word) < LONG_NUMBER


def is_device_count(name: str) -> bool:
    """Whether it is how a DICOM device numbers its files and folders: PA000001, 00000012."""
    return bool(re.fullmatch(r"[A-Z]{0,3}0{4,}\d{1,3}", name))


def is_year_or_month(name: str, photo: PhotoFile) -> bool:
    """Whether a folder seems to be named after the time of the photo: 2027 or 202701."""
    return any(name in (f"{day:%Y}", f"{day:%Y%m}") for day in (photo.taken, photo.modified) if day)


def is_nobodys_folder(name: str) -> bool:
    return bool(_CAMERA_FOLDER.fullmatch(name)) or is_ordinary(without_dates(name).replace(" 日", ""))


def likeness(patient_id: str) -> str:
    """An id without its case and leading zeros."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", patient_id.casefold())


def tokens(path: str) -> list[str]:
    """The words and numbers of the folders and the stem, in order, without dates."""
    return [token for part in path_parts(path) for token in _TOKEN.findall(without_dates(part))]


def _pieces(part: str) -> Iterator[str]:
    spans = [match.span() for match in _TOKEN.finditer(part)]
    for index, (start, _) in enumerate(spans):
        for _, end in spans[index : index + _LONGEST_ID_IN_TOKENS]:
            if any(character.isalpha() for character in part[start:end]):
                yield part[start:end]


def _numbers(part: str) -> list[str]:
    return [token for token in _TOKEN.findall(without_dates(part)) if token.isdigit()]


def _is_long(number: str, part: str) -> bool:
    """A number inside a name is an id only if it is long, and neither a camera's count nor the time after a date."""
    is_count = re.search(rf"(?i)(?:IMG|DSC|PXL|image|photo|图片)[-_ ]?{number}", part)
    is_time = re.fullmatch(r"[0-2]\d[0-5]\d[0-5]\d", number) and re.search(rf"[0-3]\d[-_ T]{number}", part)
    return len(number) >= LONG_NUMBER and not is_count and not is_time


class FileIndex:
    """Finds the files that a roster's `image` cell names: with or without folders and extension, in any case."""

    def __init__(self, folder_name: str, files: Sequence[str]) -> None:
        self._root = _comparable(folder_name)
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

"""Walking a folder for photos, and telling them from everything else that gathers there."""

import datetime
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tonguereport.common.batches import mapped_ahead
from tonguereport.common.errors import InputError
from tonguereport.common.files import OWN_FOLDER_MARK, printable
from tonguereport.intake.photos import UnreadablePhotoError, is_dicom, survey
from tonguereport.records import Note, PhotoFile
lazy from tonguereport.intake import dicom

_PHOTO_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".heic", ".heif", ".hif", ".tif", ".tiff"}
_PHOTO_SUFFIXES |= {".bmp", ".webp", ".avif", ".dcm", ".dicom"}
_RAW_SUFFIXES = {".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".srf", ".sr2", ".orf", ".rw2", ".raf"}
_RAW_SUFFIXES |= {".pef", ".srw", ".x3f", ".raw", ".rwl", ".3fr"}
# Unfinished downloads and copies. The finished file arrives under its real name.
_UNFINISHED_SUFFIXES = {".part", ".partial", ".crdownload", ".tmp", ".thm"}
_SYSTEM_NAMES = {"thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "@eadir", "#recycle", "#snapshot"}
_SYSTEM_NAMES |= {"$recycle.bin", "system volume information", "lost+found"}
_SIGNATURES = (
    (0, b"\xff\xd8\xff"),
    (0, b"\x89PNG"),
    (0, b"II*\0"),
    (0, b"MM\0*"),
    (8, b"WEBP"),
    *((4, b"ftyp" + brand) for brand in (b"hei", b"avif", b"mif1")),
)
_WINDOWS_HIDDEN = 2
# Reading and hashing release Python's lock, and a network share answers several requests as fast as one.
_READERS = 4


@dataclass
class Scan:
    """`others` are the files that are not photos. `closed` names folders that cannot be listed."""

    photos: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)
    closed: list[Note] = field(default_factory=list)

    def others_than(self, *own: Path | None) -> Counter[str]:
        """The files that were passed over, tallied by extension, without these files and those in these folders."""
        known = {os.path.realpath(path) for path in own if path}
        skipped = (path for path in self.others if known.isdisjoint(map(os.path.realpath, (path, path.parent))))
        return Counter(map(_kind, skipped))


def scan(folder: Path, allow_empty: bool = False) -> Scan:
    if not folder.is_dir():
        raise InputError(Note("error.not_a_folder" if folder.exists() else "error.no_folder", {"folder": str(folder)}))
    found = Scan()
    for path in sorted(walk(folder, found.closed)):
        (found.photos if is_photo(path) else found.others).append(path)
    if not found.photos and not allow_empty:
        raise InputError(found.closed[0] if found.closed else Note("error.no_photos", {"folder": str(folder)}))
    return found


def survey_files(paths: Iterable[Path], folder: Path, encoding: str | None = None) -> dict[PhotoFile, Path]:
    return dict(mapped_ahead(lambda path: (survey_file(path, folder, encoding), path), paths, _READERS))


def survey_file(path: Path, folder: Path, encoding: str | None = None) -> PhotoFile:
    """What can be known of a photo before decoding it, which includes most reasons why it cannot be."""
    file = printable(path.relative_to(folder).as_posix())
    try:
        modified = datetime.date.fromtimestamp(path.stat().st_mtime)
    except OSError, ValueError, OverflowError:
        modified = datetime.date.today()
    if path.suffix.lower() in _RAW_SUFFIXES:
        return PhotoFile(file, None, modified, problem=Note("unreadable.raw"))
    try:
        sha256, taken, header = survey(path, encoding)
    except UnreadablePhotoError as error:
        return PhotoFile(file, error.sha256, modified, problem=error.note)
    return PhotoFile(file, sha256, modified, taken, dicom=header)


def walk(root: Path, closed: list[Note]) -> Iterator[Path]:
    """Every file that may be a photo, without opening any. Folders that cannot be listed are added to `closed`."""
    # Linked folders wait until all real ones are done, so that a folder is known by its own name.
    waiting, seen = [root], set()
    while waiting:
        folder = waiting.pop()
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            closed.append(
                Note("failure.closed_folder", {"folder": printable(str(folder)), "cause": str(error.strerror)})
            )
            continue
        if folder != root and any(entry.name == OWN_FOLDER_MARK for entry in entries):
            continue
        for path in (Path(entry) for entry in entries if not _is_clutter(entry)):
            if not os.path.isdir(path):
                yield path
            elif os.path.realpath(path) == os.path.join(real, path.name):  # Windows' junctions are not symlinks.
                waiting.append(path)
            elif not root.resolve().is_relative_to(path.resolve()):  # A link upwards would pull in the neighbours.
                waiting.insert(0, path)


def _is_clutter(entry: os.DirEntry[str]) -> bool:
    hidden = os.name == "nt" and getattr(entry.stat(follow_symlinks=False), "st_file_attributes", 0) & _WINDOWS_HIDDEN
    return bool(hidden) or entry.name.startswith((".", "~$")) or entry.name.lower() in _SYSTEM_NAMES


def _start(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(512)
    except OSError:
        return b""


def is_photo(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in _UNFINISHED_SUFFIXES or (os.path.exists(path) and not os.path.isfile(path)):
        return False
    if suffix in (".jpg", ".jpeg"):
        return True
    if is_dicom(start := _start(path)):
        return dicom.is_photo(path)
    if suffix in _PHOTO_SUFFIXES or suffix in _RAW_SUFFIXES:
        return True
    is_bitmap = start[:2] == b"BM" and start[6:10] == bytes(4)
    return is_bitmap or any(start.startswith(signature, offset) for offset, signature in _SIGNATURES)


def _kind(path: Path) -> str:
    # DICOM files are often named by a UID, so each would have an extension of its own.
    return "DICOM" if path.is_file() and is_dicom(_start(path)) else printable(path.suffix.lower() or path.name)

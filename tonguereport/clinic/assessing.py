"""Turning filed photos into captures: recalled where the archive has them, decoded and analysed where not."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tonguereport.archive.keeper import Keeper
from tonguereport.intake.photos import Photo, UnreadablePhotoError, read_photo
from tonguereport.records import Assessment, Capture, Filed, ModelInfo, Note, PhotoFile

if TYPE_CHECKING:
    from tonguereport.analysis.analyser import Analyser


def assess_all(
    filed: Sequence[Filed], fresh: dict[PhotoFile, Path], analyser: "Analyser | None", model: ModelInfo, keeper: Keeper
) -> Iterator[Capture]:
    """A capture for each photo, in order. `fresh` has those that need the analyser, in the same order."""
    analysed = _analysed(fresh, analyser) if analyser else iter(())
    for photo, filing in filed:
        if photo.problem:
            yield Capture(photo, filing, Assessment("unreadable", photo.problem), model)
        elif photo in fresh:
            assessment, original = next(analysed)
            capture = Capture(photo, filing, assessment, model)
            yield keeper.keep(capture, original) if original else capture
        else:
            yield keeper.recall(photo, filing, model)


def _analysed(fresh: dict[PhotoFile, Path], analyser: "Analyser") -> Iterator[tuple[Assessment, bytes | None]]:
    from tonguereport.analysis.device import in_batches

    def analyse(batch: list[tuple[PhotoFile, Path]]) -> Iterator[tuple[Assessment, bytes | None]]:
        decoded = [_decode(*item) for item in batch]
        assessments = iter(analyser.assess([one for one in decoded if isinstance(one, Photo)]))
        for one in decoded:
            yield (next(assessments), one.content) if isinstance(one, Photo) else (Assessment("unreadable", one), None)

    return in_batches(analyse, fresh.items(), analyser.device)


def _decode(file: PhotoFile, path: Path) -> Photo | Note:
    try:
        photo = read_photo(path)
    except UnreadablePhotoError as error:
        return error.note
    # It was filed by the bytes that the survey saw.
    return photo if photo.sha256 == file.sha256 else Note("unreadable.changed")

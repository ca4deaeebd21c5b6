"""Turning filed photos into captures: recalled where the archive has them, decoded and analysed where not."""

import datetime
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from tonguereport.analysis.modelfile import SHIPPED
from tonguereport.archive import changes, photos
from tonguereport.archive.store import Store
from tonguereport.clinic.clinic import Clinic
from tonguereport.clinic.reconciling import namesake_conflict
from tonguereport.common.batches import usable_cores
from tonguereport.common.photo import Photo
from tonguereport.intake.photos import UnreadablePhotoError, read_photo
from tonguereport.records import Assessment, Capture, Filed, ModelInfo, Note, PhotoFile
lazy from tonguereport.analysis.analyser import Analyser
lazy from tonguereport.analysis.device import in_batches

_LARGE_SIDE = 2000


def assess_all(clinic: Clinic, filed: Sequence[Filed], paths: Mapping[PhotoFile, Path]) -> Iterator[Capture]:
    """A capture for each photo, in order. Of one that the archive had already, only its file and filing are given."""
    fresh = {photo: paths[photo] for photo, _ in filed if not photo.problem and _needs_analysis(clinic, photo)}
    # A PDF takes twice as long as a small photo's analysis, so more networks at once would only get in its way.
    at_once = max(1, usable_cores() // (2 if "pdf" in clinic.options.formats else 1))
    analysed = _analysed(fresh, clinic.warm_up(len(fresh)), at_once) if fresh else iter(())

    def captures() -> Iterator[Capture]:
        for photo, filing in filed:
            capture = Capture(photo, filing, Assessment("unreadable", photo.problem), clinic.model)
            if photo in fresh:
                assessment, original = next(analysed)
                capture = replace(capture, assessment=assessment)
                if original and clinic.has_archive:
                    keep(clinic.store, capture, original)
            elif not photo.problem:
                capture = replace(capture, assessment=Assessment("assessed"))
            yield capture

    return captures()


def keep(store: Store, capture: Capture, original: bytes) -> None:
    """Store a new analysis. What another process has decided of the photo meanwhile stands."""
    photo, filing = str(capture.photo.sha256), capture.filing
    with store.transaction():
        if photos.is_barred(store, photo) or photos.was_analysed(store, photo, capture.model):
            return
        if archived := photos.capture(store, photo):
            filing = archived.filing
        elif filing.patient and (conflict := namesake_conflict(store, filing.patient, ())):
            filing = filing.doubted(conflict)
        changes.add_photo(store, replace(capture, filing=filing), original)


def _needs_analysis(clinic: Clinic, photo: PhotoFile) -> bool:
    """Also makes what this model found before the photo's current analysis again."""
    if not clinic.has_archive:
        return True
    store, model = clinic.store, clinic.model
    if (archived := photos.capture(store, photo.sha256)) is None:
        return True
    is_past = archived.filing.date < datetime.date.today() or archived.state != "preliminary"
    if archived.model.sha256 == model.sha256 or (is_past and _same_but_for_the_release(archived.model, model)):
        return False
    if not photos.was_analysed(store, str(photo.sha256), model):
        return True
    with store.transaction():
        if archived := photos.capture(store, photo.sha256):
            photos.add_version(store, replace(archived, model=model))
    return False


def _same_but_for_the_release(old: ModelInfo, new: ModelInfo) -> bool:
    """A release may change a shipped model, and changes every model's identity along with the analysis code."""
    return old.name == new.name and (new.name in SHIPPED or replace(old, sha256=new.sha256) == new)


def _analysed(
    fresh: dict[PhotoFile, Path], analyser: Analyser, at_once: int
) -> Iterator[tuple[Assessment, bytes | None]]:
    turns = threading.Semaphore(at_once)

    def analyse(batch: Sequence[tuple[PhotoFile, Path]]) -> Iterator[tuple[Assessment, bytes | None]]:
        decoded = [_decode(*item) for item in batch]
        readable = [photo for photo in decoded if isinstance(photo, Photo)]
        with turns if all(max(photo.size) < _LARGE_SIDE for photo in readable) else nullcontext():
            assessments = iter(analyser.assess(readable))
        for photo in decoded:
            if isinstance(photo, Photo):
                yield next(assessments), photo.content
            else:
                yield Assessment("unreadable", photo), None

    return in_batches(analyse, fresh.items(), analyser.device)


def _decode(file: PhotoFile, path: Path) -> Photo | Note:
    try:
        photo = read_photo(path)
    except UnreadablePhotoError as error:
        return error.note
    # It was filed by the bytes that the survey saw.
    return photo if photo.sha256 == file.sha256 else Note("unreadable.changed")

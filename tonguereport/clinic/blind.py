"""Blind reading: physicians judge a sample without seeing the model's answer, and the two are then compared."""

import datetime
import random
from collections.abc import Sequence

from tonguereport.archive import blind, events
from tonguereport.archive.blind import Sample
from tonguereport.clinic.agreement import Study, compare
from tonguereport.clinic.clinic import Clinic
from tonguereport.clinic.hiding import Veil
from tonguereport.clinic.soundness import GRADES
from tonguereport.common.errors import HiddenError, InputError, StaleError
from tonguereport.records import Note

Day = datetime.date | None
LARGEST_SAMPLE = 2000


def draw_sample(
    clinic: Clinic, by: str, readers: Sequence[str], size: int, seed: int, first: Day = None, last: Day = None
) -> Sample:
    """Draw at most one photo of a visit, from those that no sample has had. The same seed draws the same."""
    if not readers or not 0 < size <= LARGEST_SAMPLE or not 0 <= seed < 2**63:
        raise InputError(Note("error.sample", {"most": LARGEST_SAMPLE}))
    store, candidates = clinic.store, blind.assessed_photos(clinic.store, first, last)
    random.Random(seed).shuffle(candidates)
    drawn = list({key: photo for photo, key in candidates}.values())[:size]
    if not drawn:
        raise InputError(Note("error.empty_sample"))
    with store.transaction():
        number = blind.add_sample(store, by, seed, (first, last), dict.fromkeys(readers), drawn)
        events.log(store, by, "drew_sample")
    return next(sample for sample in samples(clinic) if sample.id == number)


def samples(clinic: Clinic) -> list[Sample]:
    return blind.samples(clinic.store)


def to_read(clinic: Clinic, reader: str) -> list[str]:
    return [photo for photo, _ in blind.unread(clinic.store, reader)]


def record_reading(clinic: Clinic, reader: str, photo: str, finding: str, grade: str | None = None) -> None:
    """A reading is given once, since the reader may see the model's answer afterwards."""
    if grade not in GRADES.get(finding, ()):
        raise InputError(Note("error.unsound_decision", {"file": photo[:12]}))
    with clinic.store.transaction():
        if photo not in to_read(clinic, reader):
            raise StaleError(Note("error.not_to_read"))
        blind.add_reading(clinic.store, reader, photo, finding, grade)
        events.log(clinic.store, reader, "read_blind", photo=photo)


def agreement(clinic: Clinic, by: str, first: Day = None, last: Day = None) -> Study:
    """For visits of that period. Even a total would tell a reader something, so it waits for their last reading."""
    store = clinic.store
    if Veil(store, by):
        raise HiddenError(Note("error.hidden"))
    return Study(
        first, last, compare(blind.blind_calls(store, first, last)), compare(blind.review_calls(store, first, last))
    )

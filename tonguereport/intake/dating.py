"""The day on which a photo was taken, from a camera's clock that may be wrong and a path that may hold other dates."""

import datetime
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tonguereport.intake.dates import PathDate, dates_in_path, without_dates
from tonguereport.intake.roster import Entry
from tonguereport.records import DateSource, Note, Patient, PhotoFile

_YEAR, _MONTH = datetime.timedelta(366), datetime.timedelta(31)
_OLDEST_CAMERA = datetime.date(2005, 1, 1)
_OLDEST_UNCONFIRMED = 5 * _YEAR


@dataclass(frozen=True)
class Dating:
    """What the photo itself says of its day, if anything, and the birth dates in its path."""

    date: datetime.date | None
    source: DateSource
    births: tuple[datetime.date, ...] = ()
    notice: Note | None = None


class Calendar:
    def __init__(self, photos: Sequence[PhotoFile], folder_name: str) -> None:
        self._folder_name = folder_name
        folder_days: dict[datetime.date, set[datetime.date]] = defaultdict(set)
        for photo in photos:
            if photo.taken:
                folder_days[photo.taken].update(found.date for found in self._dates(photo, ()) if found.names_folder)
        self._in_series = _in_series([photo.file for photo in photos])
        # A camera without a clock battery starts every session on the same day.
        self._stuck_on = {taken for taken, days in folder_days.items() if len(days) > 1 and taken < min(days) - _MONTH}

    def date(self, photo: PhotoFile, ids: Sequence[str], rows: Collection[Entry]) -> Dating:
        """`rows` are the roster's for those whose photo it may be."""
        in_path, header = self._dates(photo, ids), photo.dicom and photo.dicom.patient
        people = [*(row.patient for row in rows), *([header] if header else [])]
        birthdays = {person.birth_date for person in people}
        births = tuple(found.date for found in in_path if found.of_birth or found.date in birthdays)
        if photo.dicom and photo.dicom.study_date:
            return Dating(photo.dicom.study_date, "dicom", births)
        in_path = [found for found in in_path if found.date not in births]
        latest = max((found.date for found in in_path), default=None)
        # Of two dates years apart, the earlier is a birth or a reset clock.
        in_path = [found for found in in_path if latest and latest - found.date <= _YEAR]
        visits = {row.visit_date for row in rows}
        usable = [
            found.date
            for found in in_path
            if found.date in visits
            or (ids and photo.file in self._in_series)
            or _could_be_a_visit(found, photo, people)
        ]
        if photo.taken and not self._was_reset(photo, latest):
            return Dating(photo.taken, "exif", births)
        notice = None
        if photo.taken:
            usable = [date for date in usable if date != photo.taken]
            notice = Note("notice.clock_reset", {"file": photo.file, "taken": str(photo.taken)})
        elif in_path and not usable:
            notice = Note("notice.date_not_taken", {"file": photo.file, "date": str(in_path[-1].date)})
        return Dating(usable[-1] if usable else None, "path", births, notice)

    def _dates(self, photo: PhotoFile, ids: Sequence[str]) -> list[PathDate]:
        return dates_in_path(f"{self._folder_name}|/{photo.file}", ids)

    def _was_reset(self, photo: PhotoFile, path_date: datetime.date | None) -> bool:
        """A clock restarts on the first of January of some past year, and runs on from there."""
        taken = photo.taken
        assert taken
        if taken < _OLDEST_CAMERA or taken in self._stuck_on:
            return True
        if path_date and path_date != taken:
            return (taken.month == 1 and path_date - taken > _YEAR - _MONTH) or path_date - taken > _OLDEST_UNCONFIRMED
        return (taken.month, taken.day) == (1, 1) and not path_date and photo.modified - taken > _YEAR


def _in_series(files: Sequence[str]) -> set[str]:
    """The files whose paths differ from another's by the date alone. Nobody has two birth dates."""
    by_rest = defaultdict(list)
    for file in files:
        if len(found := dates_in_path(file)) == 1:
            by_rest[without_dates(file)].append((file, found[0].date))
    return {file for series in by_rest.values() if len({date for _, date in series}) > 1 for file, _ in series}


def _could_be_a_visit(found: PathDate, photo: PhotoFile, people: Collection[Patient]) -> bool:
    """A bare date in a file's name is taken for a birth if it is years old, or as old as the patient."""
    if found.date < _OLDEST_CAMERA:
        return False
    if found.timed or found.names_folder:
        return True
    ago = photo.modified - found.date
    ages = {person.age.removesuffix("岁") for person in people if person.age}
    return ago <= _OLDEST_UNCONFIRMED and (ago < _YEAR or str(ago.days // 365) not in ages)

"""What a blind reader may not see yet."""

from tonguereport.archive import blind
from tonguereport.archive.store import Store
from tonguereport.common.errors import HiddenError
from tonguereport.records import Note, split_visit_key


class Veil:
    """Covers each visit with a photo that the reader has yet to read, and the later ones, whose reports show it."""

    def __init__(self, store: Store, reader: str) -> None:
        self._keys = {key for _, key in blind.unread(store, reader)}
        self._since = {patient_id: date for date, patient_id in map(split_visit_key, sorted(self._keys, reverse=True))}

    def __bool__(self) -> bool:
        return bool(self._keys)

    def covers(self, key: str) -> bool:
        date, patient_id = split_visit_key(key)
        return key in self._keys or (
            patient_id is not None and patient_id in self._since and date >= self._since[patient_id]
        )

    def check(self, key: str) -> None:
        if self.covers(key):
            raise HiddenError(Note("error.hidden"))

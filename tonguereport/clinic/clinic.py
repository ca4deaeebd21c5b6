"""The one object that every use case works on. It opens each part at the first need, and keeps it open."""

import datetime
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from pathlib import Path
from typing import Any, Self

from tonguereport.archive.opening import Access, open_store
from tonguereport.archive.store import Store
from tonguereport.common.errors import InputError, UsageError
from tonguereport.common.options import Options
from tonguereport.records import ModelInfo, Note, Patient
lazy from tonguereport.analysis.analyser import Analyser
lazy from tonguereport.analysis.device import choose_device, device_notice
lazy from tonguereport.analysis.modelfile import Model, load_model
lazy from tonguereport.clinic.rosters import Rosters
lazy from tonguereport.clinic.upgrading import protect_issued_files
lazy from tonguereport.intake.photos import UnreadablePhotoError, read_photo
lazy from tonguereport.intake.roster import Roster
lazy from tonguereport.report.look import Look
lazy from tonguereport.report.pool import RenderPool

#: Visits that a roster expects, with the date where it is known.
Appointments = list[tuple[datetime.date | None, Patient]]


def _once[T](make: Callable[[Clinic], T]) -> Callable[[Clinic], T]:
    """Each part has a lock of its own, so that no page waits for torch to load."""

    @wraps(make)
    def get(clinic: Clinic) -> Any:
        with clinic._locks.setdefault(make, threading.Lock()):
            if make not in clinic._parts:
                clinic._parts[make] = make(clinic)
            return clinic._parts[make]

    return get


class Clinic:
    """Any thread may use it, beside other processes that have the same archive open."""

    def __init__(self, options: Options, access: Access = "create") -> None:
        self.options, self.access = options, access
        #: The latest roster, and the sound rows of all. Those patients enter the archive only with a photo.
        self.roster: Roster | None = None
        self.appointments: Appointments = []
        #: What there is to say of this computer, once the model has loaded.
        self.notices: list[Note] = []
        self._rosters_read = 0
        self._parts: dict[object, Any] = {}
        self._locks: dict[object, threading.Lock] = {}
        self._closing = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closing.close()

    @property
    def has_archive(self) -> bool:
        return bool(self.options.archive)

    @property
    @_once
    def store(self) -> Store:
        if not self.options.archive:
            raise UsageError(Note("error.name_archive"))
        store = open_store(Path(self.options.archive), self.access)
        self._closing.callback(store.close)
        if self.access in ("write", "create"):
            protect_issued_files(store, Path(self.options.out))
        return store

    @property
    @_once
    def look(self) -> Look:
        return Look.of(self.options, _logo(Path(self.options.logo)) if self.options.logo else None)

    @property
    @_once
    def renderer(self) -> RenderPool:
        return self._closing.enter_context(RenderPool(self.look, self.options.formats))

    @property
    @_once
    def _model_file(self) -> Model:
        return load_model(self.options.model)

    @property
    @_once
    def model(self) -> ModelInfo:
        return self._model_file.info()

    @property
    @_once
    def analyser(self) -> Analyser:
        self.notices += filter(None, [device_notice(self.options.device)])
        return Analyser(self._model_file, choose_device(self.options.device))

    def warm_up(self, photos: int = 1) -> Analyser:
        """Load torch, and meanwhile find out whether reports can be made."""
        ready = self.renderer.warm_up(photos) if self.options.formats else None
        analyser = self.analyser
        if ready:
            ready.result()
        return analyser

    def use_rosters(self, rosters: Rosters) -> None:
        self.roster, self.appointments = rosters.latest, rosters.appointments()
        self._rosters_read += 1

    def changes(self) -> int:
        """A number that grows whenever a worklist may have changed, through any process."""
        return self.store.changes() + self._rosters_read


def _logo(path: Path) -> Any:
    try:
        return read_photo(path).pixels
    except UnreadablePhotoError as error:
        raise InputError(Note("error.logo", {"file": str(path), "cause": str(error)})) from error

"""What is left to do in the output folders once an archive of format 1 has been migrated."""

from contextlib import suppress
from pathlib import Path

from tonguereport.archive import photos, reports, visits
from tonguereport.archive.store import Store
from tonguereport.common.errors import OutputError
from tonguereport.records import Visit
from tonguereport.report.outbox import Outbox


def protect_issued_files(store: Store) -> None:
    """Tell each folder's ledger which of its reports are final, and what their bytes are."""
    outboxes: dict[str, Outbox] = {}
    for report in reports.take_unledgered(store):
        for folder in (folder for folder in reports.folders(store, report.number) if Path(folder).is_dir()):
            if report.signature:
                visit = visits.signed_visit(store, report.signature)
            else:
                own = (photos.capture(store, photo) for photo in reports.photos_in(store, report.number))
                visit = Visit(tuple(filter(None, own)))
            with suppress(OutputError, OSError):  # What cannot be written to cannot lose a report either.
                outboxes.setdefault(folder, Outbox(Path(folder))).adopt(visit, report.stem, report.files)

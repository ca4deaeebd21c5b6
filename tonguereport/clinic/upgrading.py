"""What is left to do in the output folders once an archive of format 1 has been migrated."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from tonguereport.archive import photos, reports, visits
from tonguereport.archive.reports import Issued
from tonguereport.archive.store import Store
from tonguereport.common.errors import OutputError
from tonguereport.common.files import printable
from tonguereport.records import Visit
from tonguereport.report.outbox import Outbox


def protect_issued_files(store: Store, out: Path) -> None:
    """Tell each folder's ledger which of its reports are final, and what their bytes are.

    `out` is the present output folder, which may have been moved since the archive recorded its path.
    """
    outbox_of, handed_over = cache(Outbox), {}
    for report in reports.take_unledgered(store):
        recorded = [folder for folder in map(Path, reports.folders(store, report.number)) if folder.is_dir()]
        holders = [
            folder for folder in (*recorded, out) if outbox_of(folder).has(report.date, report.stem, report.files)
        ]
        for folder in dict.fromkeys(recorded + holders):
            with suppress(OutputError, OSError):  # What cannot be written to cannot lose a report either.
                outbox_of(folder).adopt(_visit_of(store, report), report.stem, report.files)
        if report.signature and holders:
            handed_over[report.signature] = report, holders[-1]
    for report, folder in handed_over.values():
        _make_final(store, report, folder)


def _make_final(store: Store, report: Issued, folder: Path) -> None:
    """Format 1 had a reviewed report for each language and model. The one that lies in the folder is the last word."""
    with store.transaction():
        latest = reports.latest_by_format(reports.of_signature(store, report.signature), report.files)
        if any(issued.files[kind] != report.files[kind] for kind, issued in latest.items()):
            made = report.id, report.stem, report.files, report.making, report.signature
            history = reports.photos_in(store, report.number, own=False)
            number = reports.add(store, _visit_of(store, report), *made, history)
            reports.add_folder(store, number, printable(str(folder.resolve())))


def _visit_of(store: Store, report: Issued) -> Visit:
    if report.signature:
        return visits.signed_visit(store, report.signature)
    own = (photos.capture(store, photo) for photo in reports.photos_in(store, report.number))
    return Visit(tuple(filter(None, own)))

"""Sending signed reports to the hospital's PACS, from a queue in the archive."""

import datetime
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from tonguereport.archive import events, pacs, patients, reports, visits
from tonguereport.archive.reports import Issued
from tonguereport.archive.store import Store
from tonguereport.clinic.clinic import Clinic
from tonguereport.clinic.dicom_reports import cause_of, objects_of, patient_id_of, standing_reports
from tonguereport.clinic.issuing import catch_up
from tonguereport.common.errors import ArchiveError, InputError, NotFoundError, UsageError
from tonguereport.common.pacs import Pacs
from tonguereport.exchange.dicom_network import Connection, PacsAwayError, connect
from tonguereport.records import Delivery, Note

_FIRST_DELAY_SECONDS, _LONGEST_DELAY_SECONDS = 5, 300


@dataclass(frozen=True)
class Sending:
    """The reports that were tried or stand refused, and how many are `held` until someone asks."""

    outcomes: list[tuple[Issued, Delivery]]
    held: int
    notices: list[Note]

    def count(self, state: str) -> int:
        return sum(delivery.state == state for _, delivery in self.outcomes)


def echo(settings: Pacs) -> Note:
    """Raise a TongueReportError unless the PACS answers a C-ECHO."""
    with connect(settings) as connection:
        connection.echo()
    return Note("dicom.answers", {"pacs": str(settings)})


def deliveries(clinic: Clinic, report_ids: Collection[str]) -> dict[str, Delivery]:
    """How far each signed report among these is on its way."""
    return pacs.deliveries(clinic.store, report_ids)


def still_held(clinic: Clinic, report_ids: Collection[str] | None = None) -> list[Note]:
    """What the PACS has of these reports, or else of all withdrawn ones. Only its administrator can remove that."""
    return pacs.holdings(clinic.store, pacs.withdrawn(clinic.store) if report_ids is None else report_ids)


def request(clinic: Clinic, report_id: str, by: str) -> None:
    """Queue a report that is held or refused. The person vouches that its id is the hospital's."""
    store = clinic.store
    with store.transaction():
        report = reports.by_id(store, report_id)
        if not (report and report.patient and report.state in ("final", "amended")):
            raise NotFoundError(Note("error.nothing_signed"))
        pacs.enqueue(store)
        pacs.request(store, [report_id])
        events.log(store, by, "send_requested", report.patient.id, detail=report_id)


def send_due(clinic: Clinic) -> None:
    """Send what has waited long enough. It costs little when nothing has, and a PACS that is down raises nothing."""
    if clinic.options.pacs:
        pacs.enqueue(clinic.store)
        _send(clinic, clinic.options.pacs, pacs.in_state(clinic.store, "waiting", only_due=True))


def send_all(
    clinic: Clinic,
    by: str,
    again: bool = False,
    patient_id: str | None = None,
    first: datetime.date | None = None,
    last: datetime.date | None = None,
) -> Sending:
    """Send all that waits, whatever its delay. Also `again` what was refused, and one patient's held reports."""
    store, settings = clinic.store, clinic.options.pacs
    if settings is None:
        raise UsageError(Note("error.no_pacs"))
    with store.transaction():
        pacs.enqueue(store)
        if again:
            pacs.request(store, pacs.in_state(store, "refused"))
        for report in standing_reports(store, patient_id, first, last) if patient_id else ():
            if not report.superseded:
                request(clinic, report.id, by)
    queue = pacs.in_state(store, "waiting")
    _send(clinic, settings, queue)
    shown = [reports.by_id(store, report_id) for report_id in queue | pacs.in_state(store, "refused")]
    states = deliveries(clinic, [report.id for report in shown if report])
    outcomes = [(report, states[report.id]) for report in shown if report and report.id in states]
    notices = catch_up(clinic) if outcomes else []
    held = [note for note in still_held(clinic) if note not in notices]
    if count := pacs.count_without_pdf(store):
        notices.append(Note("delivery.html_only", {"count": count}))
    return Sending(outcomes, pacs.count_held(store), [*notices, *held])


def _send(clinic: Clinic, settings: Pacs, queue: Mapping[str, int]) -> None:
    if not queue:
        return
    left = dict(queue)
    try:
        with connect(settings) as connection:
            for report_id in queue:
                if report := reports.by_id(clinic.store, report_id):
                    _send_one(clinic, connection, report)
                del left[report_id]
    except PacsAwayError as error:
        _postpone(clinic.store, left, cause_of(error))


def _send_one(clinic: Clinic, connection: Connection, report: Issued) -> None:
    store = clinic.store
    if not report.superseded and _is_disputed(store, report):
        return _postpone(store, [report.id], Note("delivery.disputed"))
    try:
        objects = objects_of(clinic, report)
    except (InputError, ArchiveError) as error:
        with store.transaction():
            return pacs.record(store, report.id, Delivery("refused", cause_of(error)), certain=False)
    in_doubt = any(note.name == "maybe_held" for note in pacs.holdings(store, [report.id]))
    if not pacs.offer(store, report.id, connection.pacs, [str(dataset.SOPInstanceUID) for dataset in objects]):
        return None
    stored = pacs.deliveries(store, [report.id]).get(report.id, Delivery("waiting")).uids
    delivery = connection.deliver(objects, stored)
    with store.transaction():
        pacs.record(store, report.id, delivery, certain=delivery.state == "sent" or not in_doubt)
        if delivery.state == "waiting" and delivery.cause:
            _postpone(store, [report.id], delivery.cause)
        elif delivery.state == "sent" and reports.by_id(store, report.id):
            events.log(store, connection.pacs, "sent", patient_id_of(report), detail=report.id)
    return None


def _postpone(store: Store, report_ids: Collection[str], cause: Note) -> None:
    with store.transaction():
        pacs.postpone(store, report_ids, cause, _FIRST_DELAY_SECONDS, _LONGEST_DELAY_SECONDS)


def _is_disputed(store: Store, report: Issued) -> bool:
    """Whether the roster now gives one of its photos to someone else, and no person has settled that."""
    return any(patients.open_claim(store, photo) for photo in visits.signed_photos(store, report.signature))

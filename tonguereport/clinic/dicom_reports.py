"""The archive's signed reports as DICOM objects, and their export as files."""

import datetime
from pathlib import Path

from pydicom import Dataset

from tonguereport.archive import reports, visits
from tonguereport.archive.reports import Issued
from tonguereport.archive.store import Store
from tonguereport.clinic import exports
from tonguereport.clinic.clinic import Clinic
from tonguereport.clinic.hiding import Veil
from tonguereport.common.errors import InputError, NotFoundError, TongueReportError
from tonguereport.common.files import write_whole
from tonguereport.common.people import normal_id
from tonguereport.common.verdict import verdict_of
from tonguereport.exchange.dicom_objects import Origin, SignedReport, as_file, report_objects
from tonguereport.records import Note
from tonguereport.report.figures import marked_tongue


def export_dicom(
    clinic: Clinic,
    target: Path,
    by: str,
    patient_id: str | None = None,
    first: datetime.date | None = None,
    last: datetime.date | None = None,
) -> list[Note]:
    """Write each signed report's two objects. The notes name those that had to be left out."""
    chosen, veil = standing_reports(clinic.store, patient_id, first, last), Veil(clinic.store, by)
    for report in chosen:
        veil.check(report.key)
    exports.begin(clinic, target, by, {patient_id_of(report) for report in chosen})
    written, left_out = 0, []
    for report in chosen:
        try:
            objects = objects_of(clinic, report)
        except InputError as error:
            left_out += [
                Note("failure.not_exported", {"report": report.id, "id": patient_id_of(report)}),
                cause_of(error),
            ]
            continue
        for kind, dataset in zip(("report", "tongue"), objects, strict=True):
            write_whole(target / f"{report.date}_{report.stem}_{report.id}_{kind}.dcm", as_file(dataset))
            written += 1
    return [Note("dicom.exported", {"count": written, "folder": str(target)}), *left_out]


def standing_reports(
    store: Store, patient_id: str | None, first: datetime.date | None, last: datetime.date | None
) -> list[Issued]:
    """The final and amended reports of identified patients."""
    signed = reports.signed(store, patient_id and normal_id(patient_id), first, last)
    by_signature = {report.signature: report for report in sorted(signed, key=lambda report: "pdf" in report.files)}
    if found := [report for report in by_signature.values() if report.patient and report.state != "withdrawn"]:
        return found
    raise NotFoundError(Note("error.nothing_signed"))


def objects_of(clinic: Clinic, report: Issued) -> list[Dataset]:
    store, signed = clinic.store, _signed_report(clinic.store, report)
    if signed is None:
        raise InputError(Note("delivery.no_pdf"))
    picture = marked_tongue(verdict_of(visits.with_pictures(store, signed.visit)).lead)
    origin = Origin(clinic.options.clinic_name, clinic.options.issuer)
    return report_objects(signed, store.get(signed.pdf_hash), picture, origin)


def _signed_report(store: Store, report: Issued | None) -> SignedReport | None:
    if not (report and report.signature and report.patient):
        return None
    # A signature's HTML and PDF are separate records if they were made at different times.
    pdf = next(
        (issued for issued in (report, *reports.of_signature(store, report.signature)) if "pdf" in issued.files), None
    )
    if pdf is None:
        return None
    visit = visits.signed_visit(store, report.signature)
    amends = visit.signature.amends if visit.signature else None
    earlier = _signed_report(store, reports.by_id(store, amends)) if amends else None
    return SignedReport(pdf.id, pdf.files["pdf"], visit, pdf.lang, earlier)


def patient_id_of(report: Issued) -> str:
    assert report.patient
    return report.patient.id


def cause_of(error: TongueReportError) -> Note:
    return error.cause if isinstance(error.cause, Note) else Note("delivery.fault", {"cause": str(error)})

"""A signed report as DICOM: an Encapsulated PDF, and a Secondary Capture for the viewers that show no PDF."""

import datetime
import hashlib
import io
import re
import uuid
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from tonguereport import __version__
from tonguereport.common.errors import InputError
from tonguereport.common.messages import Translator
from tonguereport.common.people import differ, folded
from tonguereport.common.verdict import verdict_of
from tonguereport.records import DicomHeader, Note, Patient, Signature, Visit

_SHORT_STRING, _LONG_STRING, _LONG_TEXT = 16, 64, 10_240
# High, so that viewers list the report after the study's photos.
_SERIES_NUMBERS = {"pdf": 901, "picture": 902}
_CLASSES = {"pdf": uid.EncapsulatedPDFStorage, "picture": uid.SecondaryCaptureImageStorage}


@dataclass(frozen=True)
class SignedReport:
    """`pdf_hash` names the report for ever, so all UIDs come from it. `replaces` is the version that it amends."""

    id: str
    pdf_hash: str
    visit: Visit = field(repr=False)
    lang: str = "en"
    replaces: SignedReport | None = None

    @property
    def patient(self) -> Patient:
        assert self.visit.patient
        return self.visit.patient

    @property
    def signature(self) -> Signature:
        assert self.visit.signature
        return self.visit.signature

    def uid(self, role: str) -> str:
        digest = hashlib.sha256(f"{self.pdf_hash} {self.patient.id} {role}".encode()).digest()
        return f"2.25.{uuid.UUID(bytes=digest[:16], version=4).int}"


@dataclass(frozen=True)
class Origin:
    """The clinic's name and its issuer of patient ids."""

    institution: str | None = None
    issuer: str | None = None


def report_objects(report: SignedReport, pdf: bytes, picture: np.ndarray, origin: Origin) -> list[Dataset]:
    return [_pdf_object(report, pdf, origin), _picture_object(report, picture, origin)]


def as_file(dataset: Dataset) -> bytes:
    content = io.BytesIO()
    dataset.save_as(content, enforce_file_format=True)
    return content.getvalue()


def study_uid(report: SignedReport, issuer: str | None) -> str:
    if photo := _own_photo(report, issuer):
        return str(photo.study_uid)
    earlier = report.replaces
    return study_uid(earlier, issuer) if earlier and earlier.patient.id == report.patient.id else report.uid("study")


def _own_photo(report: SignedReport, issuer: str | None) -> DicomHeader | None:
    """The header of a photo whose study the report may join, because it is this very patient's."""
    for header in (capture.photo.dicom for capture in report.visit.captures):
        if not (header and header.patient and _is_uid(header.study_uid)):
            continue
        foreign = issuer and header.issuer and folded(issuer) != folded(header.issuer)
        if header.patient.id == report.patient.id and not differ(header.patient, report.patient) and not foreign:
            return header
    return None


def _pdf_object(report: SignedReport, pdf: bytes, origin: Origin) -> Dataset:
    dataset = _common(report, "pdf", origin)
    dataset.update(
        _item(
            Modality="DOC",
            AcquisitionDateTime="",
            BurnedInAnnotation="YES",
            DocumentTitle=dataset.SeriesDescription,
            ConceptNameCodeSequence=[],
            VerificationFlag="UNVERIFIED" if report.signature.imported else "VERIFIED",
            MIMETypeOfEncapsulatedDocument="application/pdf",
            # Values have an even length, so a reader needs the true one to get the signed bytes back.
            EncapsulatedDocument=pdf + bytes(len(pdf) % 2),
            EncapsulatedDocumentLength=len(pdf),
        )
    )
    if (photo := _own_photo(report, origin.issuer)) and _is_uid(photo.instance_uid) and _is_uid(photo.class_uid):
        dataset.SourceInstanceSequence = [_reference(photo.class_uid, photo.instance_uid)]
    if earlier := report.replaces:
        instances = [_reference(_CLASSES["pdf"], earlier.uid("pdf"))]
        series = _item(SeriesInstanceUID=earlier.uid("pdf series"), ReferencedSOPSequence=instances)
        study = _item(StudyInstanceUID=study_uid(earlier, origin.issuer), ReferencedSeriesSequence=[series])
        dataset.PredecessorDocumentsSequence = [study]
    return dataset


def _picture_object(report: SignedReport, picture: np.ndarray, origin: Origin) -> Dataset:
    dataset = _common(report, "picture", origin)
    dataset.set_pixel_data(picture, "RGB", 8, generate_instance_uid=False)
    dataset.update(
        _item(
            Modality="OT",
            BodyPartExamined="TONGUE",
            ImageType=["DERIVED", "SECONDARY"],
            PatientOrientation="",
            LossyImageCompression="01",
            BurnedInAnnotation="NO",
            ImageComments=_text(_summary(report), _LONG_TEXT),
        )
    )
    if earlier := report.replaces:
        dataset.ReferencedImageSequence = [_reference(_CLASSES["picture"], earlier.uid("picture"))]
    return dataset


def _common(report: SignedReport, role: str, origin: Origin) -> Dataset:
    say, signed_at = Translator(report.lang), report.signature.at.astimezone()
    photo = _own_photo(report, origin.issuer)
    dataset = _item(
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=_CLASSES[role],
        SOPInstanceUID=report.uid(role),
        StudyInstanceUID=study_uid(report, origin.issuer),
        SeriesInstanceUID=report.uid(f"{role} series"),
        SeriesNumber=_SERIES_NUMBERS[role],
        SeriesDescription=_text(say(f"dicom.{role}", state=say(f"state.{report.visit.state}")), _LONG_STRING),
        InstanceNumber=1,
        ContentDate=f"{signed_at:%Y%m%d}",
        ContentTime=f"{signed_at:%H%M%S}",
        TimezoneOffsetFromUTC=f"{signed_at:%z}",
        Manufacturer="tonguereport",
        SoftwareVersions=__version__,
        InstitutionName=_text(origin.institution, _LONG_STRING),
        ConversionType="WSD",
    )
    dataset.update(_item(**_patient(report.patient, photo, origin.issuer), **_study(report, photo)))
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def _patient(patient: Patient, photo: DicomHeader | None, issuer: str | None) -> dict[str, Any]:
    """In a photo's study, the patient as that study has them, since a PACS compares the two."""
    if _text(patient.id, _LONG_STRING) != patient.id:
        # A shortened id could be someone else's.
        raise InputError(Note("delivery.unfit_id", {"id": patient.id}))
    person = photo.patient if photo and photo.patient else patient
    name = photo.person_name if photo else _person_name(patient.name)
    elements = {
        "PatientID": patient.id,
        "PatientName": "=".join(_text(group, _LONG_STRING) for group in (name or "").split("=")[:3]),
        "PatientBirthDate": _date(person.birth_date),
        "PatientSex": {"female": "F", "male": "M"}.get(person.sex or "", ""),
    }
    issuer = photo.issuer if photo else issuer
    return elements | ({"IssuerOfPatientID": _text(issuer, _LONG_STRING)} if issuer else {})


def _study(report: SignedReport, photo: DicomHeader | None) -> dict[str, Any]:
    visit = photo.patient if photo and photo.patient else report.patient
    time = (photo.study_time if photo else (visit.time or "").replace(":", "")) or ""
    accession = visit.accession or ""
    elements = {
        "StudyDate": _date(photo.study_date if photo else report.visit.date),
        "StudyTime": time if re.fullmatch(r"[0-2]\d([0-5]\d([0-5]\d(\.\d{1,6})?)?)?", time) else "",
        "StudyID": _text(photo.study_id if photo else "1", _SHORT_STRING),
        "AccessionNumber": accession if _text(accession, _SHORT_STRING) == accession else "",
        "ReferringPhysicianName": _text(_person_name(visit.physician), _LONG_STRING),
    }
    return elements if photo else elements | {"StudyDescription": Translator(report.lang)("dicom.study")}


def _summary(report: SignedReport) -> str:
    say, verdict = Translator(report.lang), verdict_of(report.visit)
    conclusion = [say(f"finding.{verdict.finding}"), *(say(f"grade.{grade}") for grade in verdict.standing_grades)]
    summary = say(
        "dicom.summary", conclusion=" / ".join(conclusion), physician=report.signature.physician, id=report.id
    )
    return f"{summary} {say('dicom.replaces', id=report.replaces.id)}" if report.replaces else summary


def _person_name(name: str | None) -> str:
    """A roster does not say which part is the family name, so the whole name stands in its place."""
    return re.sub("[=^]", " ", name or "")


def _text(text: str | None, limit: int) -> str:
    """Text without DICOM's separator and control characters, cut to a number of bytes."""
    return re.sub(r"[\\\x00-\x1f\x7f-\x9f]", " ", text or "").encode()[:limit].decode(errors="ignore").strip()


def _date(date: datetime.date | None) -> str:
    return date.isoformat().replace("-", "") if date else ""


def _is_uid(text: str | None) -> bool:
    return bool(text and len(text) <= _LONG_STRING and re.fullmatch(r"[012](\.(0|[1-9]\d*))+", text))


def _reference(class_uid: str | None, instance_uid: str | None) -> Dataset:
    return _item(ReferencedSOPClassUID=class_uid, ReferencedSOPInstanceUID=instance_uid)


def _item(**elements: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in elements.items():
        setattr(dataset, keyword, value)
    return dataset

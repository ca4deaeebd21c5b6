import datetime
import io
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import pytest

from dicom_support import put_dicom
from support import made_up_capture
from tonguereport.common.errors import InputError
from tonguereport.exchange.dicom_objects import Origin, SignedReport, as_file, report_objects
from tonguereport.intake.scan import scan, survey_file
from tonguereport.records import Patient, Review, Signature, Visit

PDF = b"%PDF-1.7 of an odd length"
PICTURE = np.random.default_rng(0).integers(0, 255, (31, 33, 3), np.uint8)
AT = datetime.datetime(2027, 1, 2, 2, 41, tzinfo=datetime.UTC)
WANG = Patient("0000482913", "王芳", "female")


def signed(patient=WANG, header=None, replaces=None, lang="zh"):
    review = Review("r", "何医生", AT, "tooth_marked", "light", "model")
    capture = made_up_capture(patient=patient, review=review)
    capture = replace(capture, photo=replace(capture.photo, dicom=header))
    visit = Visit((capture,), signature=Signature("何医生", AT, amends=replaces and replaces.id))
    return SignedReport("second" if replaces else "first", f"hash {bool(replaces)}", visit, lang, replaces)


def header(**elements):
    return survey_file(put_dicom("photo", PICTURE, **elements), Path()).dicom


def objects(report, issuer=None):
    made = report_objects(report, PDF, PICTURE, Origin("中医院" * 30, issuer))
    return [pydicom.dcmread(io.BytesIO(as_file(dataset))) for dataset in made]


def test_the_objects_hold_the_signed_bytes_and_the_picture():
    pdf, picture = objects(signed())
    assert pdf.EncapsulatedDocument[: pdf.EncapsulatedDocumentLength] == PDF
    assert np.array_equal(picture.pixel_array, PICTURE) and "轻度" in picture.ImageComments
    assert (pdf.PatientID, pdf.PatientName, pdf.StudyDate) == (WANG.id, "王芳", "20270102")
    assert pdf.StudyInstanceUID == picture.StudyInstanceUID and pdf.SeriesInstanceUID != picture.SeriesInstanceUID
    assert objects(signed()) == [pdf, picture]


def test_a_report_joins_the_photos_study_only_if_that_is_its_patients():
    photo = header(PatientName="Wang^Fang=王^芳", IssuerOfPatientID="OURS")
    pdf, _ = objects(signed(header=photo))
    assert (pdf.StudyInstanceUID, pdf.AccessionNumber, pdf.IssuerOfPatientID) == (photo.study_uid, "A123", "OURS")
    assert pdf.PatientName == "Wang^Fang=王^芳"
    assert pdf.SourceInstanceSequence[0].ReferencedSOPInstanceUID == photo.instance_uid
    for patient, issuer in ((replace(WANG, id="P2"), None), (replace(WANG, name="李明"), None), (WANG, "THEIRS")):
        for dataset in objects(signed(patient, photo), issuer):
            assert photo.study_uid not in str(dataset) and photo.instance_uid not in str(dataset)
            assert (dataset.PatientName, dataset.AccessionNumber) == (patient.name, "")


def test_an_amended_report_refers_to_the_one_that_it_replaces():
    (old, old_picture), (new, new_picture) = objects(signed()), objects(signed(replaces=signed()))
    (series,) = new.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == old.SOPInstanceUID != new.SOPInstanceUID
    assert new_picture.ReferencedImageSequence[0].ReferencedSOPInstanceUID == old_picture.SOPInstanceUID
    assert new.StudyInstanceUID == old.StudyInstanceUID
    merged, _ = objects(signed(replaces=signed(Patient("W1"))))
    assert merged.StudyInstanceUID != merged.PredecessorDocumentsSequence[0].StudyInstanceUID


@pytest.mark.parametrize("patient_id", ["a\\b", "1" * 65])
def test_an_id_is_never_altered_to_fit(patient_id):
    with pytest.raises(InputError, match="DICOM does not allow"):
        objects(signed(Patient(patient_id)))


def test_they_are_not_taken_for_photos():
    for number, dataset in enumerate(objects(signed())):
        dataset.save_as(f"{number}.dcm")
    assert scan(Path(), allow_empty=True).others_than() == {"DICOM": 2}


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="dicom3tools is not installed")
@pytest.mark.parametrize(
    "report",
    [
        lambda: signed(Patient("P1"), lang="en"),
        lambda: signed(header=header(), replaces=signed()),
        lambda: signed(header=header(StudyInstanceUID="1.02.x", StudyTime="9:15")),
        lambda: signed(
            Patient("王 1", "阿依古丽·买买提\\^=" * 9, "未知", None, "3", "A; B" * 30, time="上午", accession="9" * 17)
        ),
    ],
    ids=["bare", "amended in a study", "faulty header", "overlong"],
)
@pytest.mark.filterwarnings("ignore:Invalid value")
def test_dciodvfy_finds_no_error(report):
    for dataset in objects(report(), "OURS"):
        dataset.save_as("object.dcm")
        verdict = subprocess.run(["dciodvfy", "object.dcm"], capture_output=True, text=True, errors="replace").stderr
        assert "Error" not in verdict and ("EncapsulatedPDF" in verdict or "SCImage" in verdict)

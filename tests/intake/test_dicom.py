"""DICOM photos give the pixels of the same picture in any other format, and the patient in their header."""

import datetime
import io
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imagecodecs import jpegls_encode
from PIL import Image, ImageCms
from pydicom import uid
from pydicom.encaps import encapsulate

from dicom_support import put_dicom
from support import DATE, phantom
from tonguereport.intake.filing import Naming, file_photos
from tonguereport.intake.photos import UnreadablePhotoError, decode_photo, read_photo
from tonguereport.intake.roster import Roster, read_roster
from tonguereport.intake.scan import scan, survey_file, survey_files
from tonguereport.records import Patient

SAMPLES = Path(pydicom.__file__).parent / "data" / "test_files"
TINY = np.full((8, 8, 3), 200, np.uint8)


@pytest.fixture(scope="module")
def pixels():
    return np.ascontiguousarray(phantom("severe").pixels[300:601, 150:451])


def saved(pixels, kind, **options):
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, kind, **options)
    return content.getvalue()


def distance(path, pixels):
    return np.abs(read_photo(Path(path)).pixels.astype(int) - pixels).mean()


def test_a_wrapped_jpeg_gives_the_very_pixels_of_that_jpeg(pixels):
    jpeg = saved(np.tile(pixels, (1, 10, 1)), "JPEG")
    for colours in ("YBR_FULL_422", "RGB"):  # Devices call a camera's JPEG either.
        dataset = pydicom.dcmread(put_dicom("a.dcm", jpeg=jpeg, PhotometricInterpretation=colours))
        assert dataset.Columns == 3010 and distance("a.dcm", decode_photo(jpeg).pixels) == 0


@pytest.mark.skipif(not shutil.which("dcmconv"), reason="DCMTK is not installed")
@pytest.mark.parametrize(
    "command",
    [
        *("dcmconv +ti", "dcmconv +tb", "dcmconv +td", "dcmconv +ti -F", "dcmconv +te -F", "dcmcrle"),
        *("dcmcjpls +il", "dcmcjpls +is", "dcmcjpls +in", "dcmcjpls +en"),
        *("dcmcjpeg", "dcmcjpeg +el", "dcmcjpeg +eb", "dcmcjpeg +eb +cr", "dcmcjpeg +eb +s4", "dcmcjpeg +ee"),
        *("dcmcjpeg +ep", "dcmcjpeg +eb +fs 1"),
    ],
)
@pytest.mark.parametrize("colours", ["RGB", "YBR_FULL"])
def test_files_converted_by_dcmtk(command, colours, pixels):
    stored = np.asarray(Image.fromarray(pixels).convert("YCbCr")) if colours == "YBR_FULL" else pixels
    put_dicom("a.dcm", stored, PhotometricInterpretation=colours)
    Path("in").mkdir()
    subprocess.run([*command.split(), "a.dcm", "in/IM0001"], check=True)
    (path,) = scan(Path("in")).photos
    assert survey_file(path, Path("in")).dicom.patient.name == "王芳"
    assert distance(path, pixels) < 2.8


@pytest.mark.parametrize(
    ("colours", "options"), [("RGB", {}), ("YBR_RCT", {"mct": 1}), ("YBR_ICT", {"mct": 1, "irreversible": True})]
)
def test_jpeg_2000(colours, options, pixels):
    dataset = pydicom.dcmread(put_dicom("a.dcm", pixels, PhotometricInterpretation=colours))
    dataset.PixelData = encapsulate([saved(pixels, "JPEG2000", no_jp2=True, **options)])
    dataset.file_meta.TransferSyntaxUID = uid.JPEG2000
    dataset.save_as("a.dcm")
    assert distance("a.dcm", pixels) < 1


@given(share=st.floats(0.01, 0.99))
def test_jpeg_ls_is_read_whole_or_not_at_all(share, pixels):
    dataset, frame = pydicom.dcmread(put_dicom("a.dcm", pixels)), bytes(jpegls_encode(pixels))
    dataset.file_meta.TransferSyntaxUID = uid.JPEGLSLossless
    for name, part in (("whole.dcm", frame), ("cut.dcm", frame[: int(share * len(frame))])):
        dataset.PixelData = encapsulate([part])
        dataset.save_as(name)
    assert distance("whole.dcm", pixels) == 0
    with pytest.raises(UnreadablePhotoError):
        read_photo(Path("cut.dcm"))


@pytest.mark.parametrize(
    "path", [*sorted(SAMPLES.glob("SC_*.dcm")), SAMPLES / "GDCMJ2K_TextGBR.dcm"], ids=lambda path: path.name
)
def test_pydicoms_colour_files(path):
    picture = read_photo(path).pixels
    if len(picture) == 100:
        assert np.abs(picture[[5, 25, 45, 95], 50].astype(int) - [*np.eye(3) * 255, [255] * 3]).max() < 12
    elif len(picture) == 256:
        assert picture.mean(axis=(0, 1)).min() > 240  # An empty slide, which the wrong colour space turns pink.
    else:
        assert np.abs(picture.astype(int) - pydicom.pixels.pixel_array(path)).max() < 3


def test_the_icc_profile_is_applied():
    linear = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    at = linear.index(b"para")
    linear[at + 8 : at + 16] = b"\0\0\0\0\0\1\0\0"  # A gamma of 1.
    assert distance(put_dicom("a.dcm", TINY, ICCProfile=bytes(linear)), 229) < 2


@given(share=st.floats(0.002, 0.7), padded=st.booleans(), compressed=st.booleans())
def test_a_half_copied_file_is_never_decoded_in_part(share, padded, compressed, pixels):
    content = put_dicom("a.dcm", pixels, jpeg=saved(pixels, "JPEG") if compressed else None).read_bytes()
    part = content[: int(share * len(content))]
    with pytest.raises(UnreadablePhotoError):
        decode_photo(part.ljust(len(content), b"\0") if padded else part)


def test_the_limit_on_pixels_applies():
    assert survey_file(put_dicom("a", TINY, Rows=9000, Columns=9000), Path()).problem.name == "too_many_pixels"


def test_other_objects_are_passed_over_and_tallied():
    put_dicom("in/photo", TINY, SOPClassUID=uid.SecondaryCaptureImageStorage)
    put_dicom("in/1.2.3", TINY, SOPClassUID=uid.SecondaryCaptureImageStorage, Modality="CT")
    for name in ("CT_small.dcm", "rtplan.dcm", "dicomdirtests/DICOMDIR", "image_dfl.dcm"):
        shutil.copy(SAMPLES / name, "in")
    found = scan(Path("in"))
    assert (found.photos, found.others_than()) == ([Path("in/photo")], {"DICOM": 5})


@pytest.mark.parametrize(
    ("character_set", "name", "setting", "printed"),
    [
        ("GB18030", "Wang^XiaoDong=王^小东=", None, "王小东"),
        ("GB18030", "刘^\U00020164", None, "刘\U00020164"),
        ("ISO_IR 192", "Wang^Fang", None, "Wang Fang"),
        (["", "ISO 2022 IR 149"], "Hong^Gildong=洪^吉洞=홍^길동", None, "洪吉洞"),
        (["", "ISO 2022 IR 58"], b"Zhang^XiaoDong=\x1b$)A\xd5\xc5^\x1b$)A\xd0\xa1\xb6\xab=", None, "张小东"),
        ("GBK", "王昞^\u4e57".encode("gbk"), None, "王昞\u4e57"),  # These end in the bytes of ^ and \.
        ("ISO_IR 100", "Buc^Jérôme", None, "Buc Jérôme"),
        ("ISO_IR 100", "Müller^Jürgen", None, "Müller Jürgen"),
        ("ISO_IR 100", "王^芳".encode("gbk"), None, "王芳"),
        ("ISO_IR 100", "郑伟".encode("gbk"), None, "郑伟"),
        ("ISO_IR 100", "王芳".encode(), None, "王芳"),
        ("", "王芳".encode("gbk"), None, "王芳"),
        ("ISO_IR 100", "陳志明".encode("big5"), "big5", "陳志明"),
        ("ISO_IR 100", "陳志明".encode("big5"), None, None),
    ],
)
def test_names_print_properly_or_not_at_all(character_set, name, setting, printed):
    path = put_dicom("a", TINY, SpecificCharacterSet=character_set, PatientName=name, ReferringPhysicianName="")
    photo = survey_file(path, Path(), setting)
    assert photo.dicom.patient.name == printed if printed else photo.problem.name == "dicom_encoding"


@given(
    st.from_regex(
        "[王李张刘陈杨黄赵周吴郑谢陆][芳娜敏静丽强磊军洋勇艳杰娟涛明超秀霞平刚桂英喆镕伟]{1,2}", fullmatch=True
    )
)
def test_gbk_under_a_western_label(name):
    header = {"SpecificCharacterSet": "ISO_IR 100", "PatientName": name.encode("gbk"), "ReferringPhysicianName": ""}
    assert survey_file(put_dicom("a", TINY, **header), Path()).dicom.patient.name == name


def filings(roster="", **naming):
    Path("roster.csv").write_text(roster, encoding="utf-8")
    photos = list(survey_files(scan(Path("in")).photos, Path("in")))
    rows = read_roster(Path("roster.csv")) if roster else Roster()
    return [filing for _, filing in file_photos(photos, Path("in"), rows, Naming(**naming))[0]]


@pytest.mark.parametrize("naming", [{}, {"patient_from": "name"}, {"patient_from": "folder"}])
def test_the_header_files_the_photo_without_a_roster(naming):
    put_dicom("in/SE01/IM0001", TINY)
    (filing,) = filings(**naming)
    born = datetime.date(1980, 3, 4)
    assert filing.patient == Patient(
        "0000482913", "王芳", "female", born, physician="何医生", time="09:15", accession="A123"
    )
    assert (filing.date, filing.date_source, filing.matched_by, filing.hospital_id) == (DATE, "dicom", "dicom", True)


def test_the_roster_adds_to_a_header_that_agrees():
    put_dicom("in/1/2.dcm", TINY, PatientName="WANG^FANG")
    (filing,) = filings("病历号,姓名,主诉\n0000482913,王芳,乏力\n1,李明,\n2,陈静,")
    assert (filing.patient.name, filing.patient.complaint, filing.patient.accession) == ("王芳", "乏力", "A123")


@pytest.mark.parametrize(
    ("file", "roster", "naming", "conflict"),
    [
        ("a", "id,name\n0000482913,李明", {}, "header_differs"),
        ("a", "id,sex\n0000482913,M", {}, "header_differs"),
        ("a", "id,name,dob\nP1,王芳,1980-03-04", {}, "header_differs"),
        ("a", "id,date\n0000482913,2027-01-01", {}, "other_day"),
        ("a", "id,image\nP1,a", {}, "several_patients"),
        ("P1/a", "id\nP1", {}, "several_patients"),
        ("0000482914", "", {"patient_from": "name"}, "several_patients"),
        ("李明.dcm", "", {}, "other_name"),
        ("a", "", {"issuer": "OURS"}, "other_issuer"),
    ],
)
def test_whatever_disagrees_with_the_header_is_a_conflict(file, roster, naming, conflict):
    put_dicom(f"in/{file}", TINY, IssuerOfPatientID="THEIRS")
    (filing,) = filings(roster, **naming)
    assert (filing.patient, filing.conflict.name, filing.hospital_id) == (None, conflict, False)


def test_headers_that_disagree_with_each_other():
    put_dicom("in/a", TINY, IssuerOfPatientID="OURS")
    put_dicom("in/b", TINY, IssuerOfPatientID="THEIRS", PatientName="李^明")
    assert [filing.conflict.name for filing in filings()] == ["other_issuer"] * 2
    assert [bool(filing.patient) for filing in filings(issuer="ours")] == [True, False]
    put_dicom("in/b", TINY, PatientName="李^明")
    assert [filing.conflict.name for filing in filings()] == ["headers_differ"] * 2


def test_a_header_without_an_id_leaves_it_to_the_path():
    put_dicom("in/P1.dcm", TINY, PatientID="ANONYMOUS")
    (filing,) = filings("id\nP1")
    assert (filing.patient.id, filing.hospital_id) == ("P1", False)


@pytest.mark.parametrize(
    ("file", "patient_id", "name", "expected"),
    [
        ("PA000001/ST000001/IM000001", "PA123456", "Smith^John", "PA123456"),
        ("00000001.dcm", "00482913", "Smith^John", "00482913"),
        ("00482999.dcm", "00482913", "Smith^John", None),
        ("a.dcm", "H1", "Smith^John^Paul", "H1"),
        ("a.dcm", "H1", "Smith^Jane^John", None),
    ],
)
def test_a_devices_own_numbers_and_a_middle_name_contradict_no_roster(file, patient_id, name, expected):
    photo = survey_file(put_dicom(Path("in", file), TINY, PatientID=patient_id, PatientName=name), Path("in"))
    Path("roster.csv").write_text(f"id,name\n{patient_id},John Smith")
    ((_, filing),), _ = file_photos([photo], Path("in"), read_roster(Path("roster.csv")), Naming())
    assert (filing.patient and filing.patient.id) == expected

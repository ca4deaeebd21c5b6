"""Which DICOM files are photos, and what their headers say."""

import datetime
import io
import re
import warnings
import zlib
from collections.abc import Sequence
from pathlib import Path

from pydicom import Dataset, uid
from pydicom.charset import convert_encodings, decode_bytes
from pydicom.filereader import read_partial
from pydicom.valuerep import PN_DELIMS, TEXT_VR_DELIMS

from tonguereport.common.people import folded, full_name, is_east_asian, normal_id
from tonguereport.common.text import encoding_of
from tonguereport.intake.dates import parse_date
from tonguereport.intake.formats import MAX_MEGABYTES, UnreadablePhotoError, require_size
from tonguereport.intake.garbling import is_misread
from tonguereport.intake.grid import tidy
from tonguereport.intake.tables import is_placeholder
from tonguereport.records import DicomHeader, Patient

_CAPTURES = (uid.SecondaryCaptureImageStorage, uid.MultiFrameTrueColorSecondaryCaptureImageStorage)
# A secondary capture of these is a screenshot of some scanner's.
_SCANNERS = ("CT", "MR", "US", "PT", "NM", "CR", "DX", "MG", "XA", "RF", "ECG")
_PHOTOMETRIC_INTERPRETATION, _COLUMNS, _PIXEL_DATA = 0x0028_0004, 0x0028_0011, 0x7FE0_0010
_HEADER_BYTES = 2**20
_MOST_ELEMENTS = 100_000
# Under these labels, devices write whatever their own Windows uses.
_UNTRUSTED_CHARACTER_SETS: tuple[list[str], ...] = ([], [""], ["ISO_IR 6"], ["ISO_IR 100"])
_TEXTS = ("PatientName", "PatientID", "IssuerOfPatientID", "AccessionNumber", "StudyID", "AdmissionID")
_PHYSICIANS = ("ReferringPhysicianName", "PerformingPhysicianName")
_NOBODY = ("anonymous", "anonymized", "anon", "unknown", "noid", "0", "匿名", "未知")

# pydicom warns of each small departure from the standard, and devices make many.
warnings.filterwarnings("ignore", module=r"pydicom\.")


def is_photo(path: Path) -> bool:
    """Whether a DICOM file is a photo. One too damaged to tell counts as one, so that it is named as unreadable."""
    try:
        with path.open("rb") as file:
            dataset = read_dataset(file.read(_HEADER_BYTES), _PHOTOMETRIC_INTERPRETATION)
        return _is_photo(dataset)
    except Exception:  # pydicom raises many kinds on damaged data.
        return True


def read_dataset(content: bytes, last_tag: int = _PIXEL_DATA) -> Dataset:
    """The elements up to `last_tag`."""
    if uid.DeflatedExplicitVRLittleEndian.encode() in content[:1024]:
        packed = memoryview(content)[144 + int.from_bytes(content[140:144], "little") :]
        if len(zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, MAX_MEGABYTES * 10**6)) == MAX_MEGABYTES * 10**6:
            raise UnreadablePhotoError("too_many_bytes", limit=MAX_MEGABYTES)
    budget = iter(range(_MOST_ELEMENTS, 0, -1))
    # The zeros of a half-copied file read as endless empty elements.
    return read_partial(io.BytesIO(content), lambda tag, *_: tag > last_tag or not next(budget, 0), force=True)


def require_photo(dataset: Dataset) -> None:
    if not _is_photo(dataset):
        raise UnreadablePhotoError("dicom_object")
    require_size(dataset.Columns, dataset.Rows)


def read_header(content: bytes, encoding: str | None) -> DicomHeader:
    dataset = read_dataset(content, 0x0038_0010)
    require_photo(dataset)
    texts = _texts(dataset, encoding)
    patient_id = normal_id(texts["PatientID"])
    day = next(filter(None, (_date(dataset, key) for key in ("StudyDate", "AcquisitionDate", "ContentDate"))), None)
    time = _plain(dataset, "StudyTime").replace(":", "")
    age = re.fullmatch(r"(\d{3})Y", _plain(dataset, "PatientAge"))
    patient = Patient(
        patient_id,
        _printed_name(texts["PatientName"]),
        {"F": "female", "M": "male"}.get(_plain(dataset, "PatientSex").upper()),
        _date(dataset, "PatientBirthDate"),
        str(int(age[1])) if age else None,
        next(filter(None, (_printed_name(texts[key]) for key in _PHYSICIANS)), None),
        encounter=texts["AdmissionID"] or None,
        time=f"{time[:2]}:{time[2:4]}" if re.match(r"\d{4}", time) and int(time[:4]) else None,
        accession=texts["AccessionNumber"] or None,
    )
    return DicomHeader(
        None if is_placeholder(patient_id) or folded(patient_id) in _NOBODY else patient,
        issuer=texts["IssuerOfPatientID"] or None,
        study_date=day,
        study_time=time or None,
        study_id=texts["StudyID"] or None,
        study_uid=_plain(dataset, "StudyInstanceUID") or None,
        series_uid=_plain(dataset, "SeriesInstanceUID") or None,
        instance_uid=_plain(dataset, "SOPInstanceUID") or None,
        class_uid=_plain(dataset, "SOPClassUID") or None,
        person_name=texts["PatientName"] or None,
    )


def _is_photo(dataset: Dataset) -> bool:
    kind = dataset.get("SOPClassUID") or dataset.file_meta.MediaStorageSOPClassUID
    if kind not in _CAPTURES:
        return bool(kind == uid.VLPhotographicImageStorage)
    is_grey = _plain(dataset, "PhotometricInterpretation").startswith("MONOCHROME")
    is_ours = _plain(dataset, "Manufacturer") == "tonguereport"
    return not (is_grey or is_ours or _plain(dataset, "Modality") in _SCANNERS)


def _plain(dataset: Dataset, keyword: str) -> str:
    """A value that is ASCII by the standard, taken as it stands, so that a malformed one costs nothing else."""
    value = element.value if (element := dataset.get_item(keyword)) is not None else None
    return tidy(value.decode("ascii", "ignore") if isinstance(value, bytes) else str(value or ""))


def _date(dataset: Dataset, keyword: str) -> datetime.date | None:
    date = parse_date(_plain(dataset, keyword))
    return date if date and date > datetime.date(1900, 1, 1) else None  # Devices write 19000101 for "unknown".


def _texts(dataset: Dataset, setting: str | None) -> dict[str, str]:
    elements = {key: dataset.get_item(key) for key in (*_TEXTS, *_PHYSICIANS)}
    raw = {key: (element.value if element is not None else None) or b"" for key, element in elements.items()}
    label = dataset.get("SpecificCharacterSet") or []
    labels = [label] if isinstance(label, str) else list(label)
    if labels in _UNTRUSTED_CHARACTER_SETS:
        encoding = _true_encoding(raw, setting)
        return {key: tidy(value.decode(encoding, "replace")) for key, value in raw.items()}
    if "ISO 2022 IR 58" in labels:  # pydicom leaves this one's escape sequence in the text.
        return {
            key: tidy(re.sub(rb"\x1b(\$\)A|\(B)", b"", value).decode("gb18030", "replace"))
            for key, value in raw.items()
        }
    encodings = convert_encodings(labels)
    delimiters = {key: PN_DELIMS | {ord("=")} if key.endswith("Name") else TEXT_VR_DELIMS for key in raw}
    return {key: tidy(decode_bytes(value, encodings, delimiters[key])) for key, value in raw.items()}


def _true_encoding(raw: dict[str, bytes], setting: str | None) -> str:
    name, everything = raw["PatientName"].rstrip(b"\0"), b"\n".join(raw.values()).replace(b"\0", b"")
    if everything.isascii():
        return "ascii"
    # One name is little to go by: 郑伟 in GBK is also sound UTF-8, and Jérôme in Latin-1 is sound GBK.
    for encoding in (encoding_of(everything, setting), setting or "gb18030", "latin-1"):
        try:
            everything.decode(encoding)
            printed = _printed_name(name.decode(encoding)) or ""
        except UnicodeError, LookupError:
            continue
        if not is_misread([printed]) or encoding == setting:
            return encoding
    raise UnreadablePhotoError("dicom_encoding")


def _printed_name(person_name: str) -> str | None:
    """Of Wang^Fang=王^芳, the Chinese form. The family name stays first, as a PACS lists it."""
    groups: Sequence[str] = [group for group in person_name.split("\\")[0].split("=") if folded(group)]
    group = next((group for group in groups if is_east_asian(group)), groups[0] if groups else "")
    return full_name(*(part.strip() for part in group.split("^")[:3]))

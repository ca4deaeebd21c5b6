"""DICOM photos, as a capture device writes them."""

import io
from pathlib import Path

import numpy as np
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

from support import phantom

HEADER = {
    "SpecificCharacterSet": "ISO_IR 192",
    "PatientID": "0000482913",
    "PatientName": "王^芳",
    "PatientSex": "F",
    "PatientBirthDate": "19800304",
    "StudyDate": "20270102",
    "StudyTime": "091500",
    "StudyID": "77",
    "AccessionNumber": "A123",
    "ReferringPhysicianName": "何医生",
    "Modality": "XC",
}


def put_dicom(path, pixels=None, jpeg=None, **header):
    """Save a VL Photographic Image of these pixels, or around this JPEG. Bytes in the header stay as they are."""
    pixels = phantom("severe").pixels if pixels is None else pixels
    pixels = np.asarray(Image.open(io.BytesIO(jpeg))) if jpeg else pixels
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SOPClassUID = uid.VLPhotographicImageStorage
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
    dataset.set_pixel_data(pixels, "RGB", 8)
    if jpeg:
        dataset.file_meta.TransferSyntaxUID, dataset.PhotometricInterpretation = uid.JPEGBaseline8Bit, "YBR_FULL_422"
        dataset.PixelData = encapsulate([jpeg])
    dataset.update(HEADER | header)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return Path(path)

"""The picture in a DICOM file."""

import struct

import numpy as np
from imagecodecs import jpegls_decode
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import get_frame
from pydicom.pixels import apply_color_lut, get_decoder

from tonguereport.intake import formats
from tonguereport.intake.dicom import read_dataset, require_photo
from tonguereport.intake.formats import UnreadablePhotoError

_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)
_PROGRESSIVE_JPEG = "1.2.840.10008.1.2.4.55"
_CODESTREAM_START, _JPEG_LS_FRAME = b"\xff\x4f\xff\x51", b"\xff\xf7"


def open_picture(content: bytes) -> Image.Image:
    """The first frame, with the file's ICC profile."""
    dataset = read_dataset(content)
    require_photo(dataset)
    syntax = dataset.file_meta.get("TransferSyntaxUID") or uid.ImplicitVRLittleEndian
    if syntax in (*_JPEG, _PROGRESSIVE_JPEG):
        image = _jpeg(dataset, lossless=syntax in _JPEG[2:])
    elif syntax in uid.JPEGLSTransferSyntaxes:
        image = _jpeg_ls(dataset)
    else:
        image = _decoded(dataset, syntax, content)
    if profile := dataset.get("ICCProfile"):
        image.info["icc_profile"] = profile
    return image


def _first_frame(dataset: Dataset) -> bytes:
    return get_frame(dataset.PixelData, 0, number_of_frames=int(dataset.get("NumberOfFrames") or 1))


def _jpeg(dataset: Dataset, lossless: bool) -> Image.Image:
    """Opened as any JPEG is, so that it gives the same pixels as the file that the device wrapped."""
    frame = _first_frame(dataset)
    image = formats.whole(formats.open_picture(frame, ("JPEG",)), frame)
    formats.require_size(*image.size)
    is_subsampled = len({layer[1:3] for layer in image.layer}) > 1  # type: ignore[attr-defined]
    # Devices call a camera's ordinary JPEG "RGB" too, so the header counts only where the JPEG does not say.
    is_ycbcr = "jfif" in image.info or image.info.get("adobe_transform") or is_subsampled
    if image.mode == "RGB" and (lossless or (dataset.PhotometricInterpretation == "RGB" and not is_ycbcr)):
        image.tile = [image.tile[0]._replace(args=("RGB", "RGB"))]  # The channels as they are stored.
    if lossless:
        image.load()  # At full size: only lossy JPEG can be decoded smaller.
        return _picture(np.asarray(image), dataset.PhotometricInterpretation)
    return image


def _jpeg_ls(dataset: Dataset) -> Image.Image:
    """Not through pydicom's libjpeg plugin, which makes a picture of damaged data."""
    frame = _first_frame(dataset)
    precision, *size = struct.unpack_from(">4xB2H", frame, frame.index(_JPEG_LS_FRAME))
    formats.require_size(*size)
    bits = min(precision, int(dataset.BitsStored))
    return _in_eight_bits(jpegls_decode(frame), dataset.PhotometricInterpretation, bits, dataset)


def _decoded(dataset: Dataset, syntax: uid.UID, content: bytes) -> Image.Image:
    try:
        decoder = get_decoder(syntax)
    except NotImplementedError:
        decoder = None
    if decoder is None or not decoder.is_available:
        raise UnreadablePhotoError("dicom_compression", syntax=syntax.name)
    if syntax in uid.JPEG2000TransferSyntaxes:
        frame = _first_frame(dataset)
        formats.open_picture(
            frame[frame.index(_CODESTREAM_START) :], ("JPEG2000",)
        )  # Its size may not be the header's.
    elif not syntax.is_compressed:
        formats.require_unpadded(content, plain=True)
    dataset.file_meta.TransferSyntaxUID = syntax
    pixels, layout = decoder.as_array(dataset, index=0, raw=True)
    return _in_eight_bits(pixels, str(layout["photometric_interpretation"]), int(layout["bits_stored"]), dataset)


def _in_eight_bits(pixels: np.ndarray, colours: str, bits: int, dataset: Dataset) -> Image.Image:
    if colours == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, dataset)
        bits = 8 * pixels.itemsize
    return _picture((pixels >> (bits - 8)).astype(np.uint8) if bits > 8 else pixels, colours)


def _picture(pixels: np.ndarray, colours: str) -> Image.Image:
    if colours.startswith("YBR_FULL"):
        return Image.frombytes("YCbCr", pixels.shape[1::-1], np.ascontiguousarray(pixels).data)
    return Image.fromarray(255 - pixels if colours == "MONOCHROME1" else pixels)

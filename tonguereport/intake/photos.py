"""Reading a photo file: upright, in sRGB, at no more than the size that analysis needs, and whole or not at all."""

import datetime
import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from tonguereport.common.errors import InputError
from tonguereport.common.photo import Photo
from tonguereport.intake import formats
from tonguereport.intake.colours import in_srgb
from tonguereport.intake.formats import MAX_MEGABYTES, MAX_MEGAPIXELS, UnreadablePhotoError
from tonguereport.records import Box, DicomHeader
lazy from tonguereport.intake.dicom import read_header
lazy from tonguereport.intake.dicom_pixels import open_picture

__all__ = [
    "Photo",
    "UnreadablePhotoError",
    "decode_part",
    "decode_photo",
    "is_dicom",
    "read_photo",
    "require_photo",
    "survey",
]

# A photo is halved until its longer side is below twice this.
_WORKING_SIDE, _FULL_SIDE = 1400, 5000
_STRIP_ROWS = 256
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def survey(path: Path, encoding: str | None = None) -> tuple[str, datetime.date | None, DicomHeader | None]:
    """A photo's hash, the date it was taken and its DICOM header, without decoding it."""
    content = _content_of(path)
    with _naming_faults(content) as sha256:
        if is_dicom(content):
            header = read_header(content, encoding)
            return sha256, header.study_date, header
        return sha256, _date_taken(formats.open_picture(content)), None


def read_photo(path: Path) -> Photo:
    return decode_photo(_content_of(path))


def require_photo(path: Path) -> Photo:
    """Read a photo that the job cannot go on without, naming it in the error."""
    try:
        return read_photo(path)
    except UnreadablePhotoError as error:
        raise InputError(f"{path}: {error}") from error


def decode_photo(content: bytes, full_size: bool = False) -> Photo:
    """`full_size` keeps every pixel of a photo below 10,000 pixels a side, and halves a larger one."""
    with _naming_faults(content) as sha256:
        image = _picture(content)
        size = image.size
        shrink = 1 << max(0, (max(size) // (_FULL_SIDE if full_size else _WORKING_SIDE)).bit_length() - 1)
        image.draft(None, (max(1, size[0] // shrink), max(1, size[1] // shrink)))
        # WeasyPrint switches this on for the whole process when a caller imports it.
        ImageFile.LOAD_TRUNCATED_IMAGES = False
        image.load()
        # The orientation is read only now, because Pillow turns a TIFF upright while loading it.
        turn = _UPRIGHT.get(_exif(image).get(ExifTags.Base.Orientation, 1))
        colours = image.info.get("icc_profile"), formats.nclx(image, content)
        image = _reduced(image, round(shrink * max(image.size) / max(size)))
        image = in_srgb(image, *colours)
        image = image if turn is None else image.transpose(turn)
        sideways = turn is not None and turn not in (_UPRIGHT[2], _UPRIGHT[3], _UPRIGHT[4])
        return Photo(np.asarray(image), size[::-1] if sideways else size, sha256, content)


def decode_part(content: bytes, box: Box) -> np.ndarray:
    """A box of the upright photo, with as many pixels as it has there."""
    photo = decode_photo(content, full_size=True)
    scale = photo.pixels.shape[1] / photo.size[0]
    x, y, width, height = (round(scale * value) for value in box)
    return np.asarray(Image.fromarray(photo.pixels[y : y + height, x : x + width]).resize(box[2:]))


def is_dicom(start: bytes) -> bool:
    """Whether a file begins as DICOM does, with its preamble or, as old devices write it, without."""
    return start[128:132] == b"DICM" or (start[:2] in (b"\2\0", b"\x08\0") and b"1.2.840.10008." in start[:512])


def _picture(content: bytes) -> Image.Image:
    if is_dicom(content):
        return open_picture(content)
    return formats.whole(formats.open_picture(content), content)


def _content_of(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_MEGABYTES * 10**6:
            raise UnreadablePhotoError("too_many_bytes", limit=MAX_MEGABYTES)
        return path.read_bytes()
    except OSError as error:
        raise UnreadablePhotoError("cannot_open", cause=error.strerror or str(error)) from error


@contextmanager
def _naming_faults(content: bytes) -> Iterator[str]:
    """Give the content's hash, and turn whatever goes wrong into its cause."""
    sha256 = hashlib.sha256(content).hexdigest()
    try:
        if not content:
            raise UnreadablePhotoError("empty")
        yield sha256
    except Exception as error:  # Decoders raise nearly every built-in kind on damaged data.
        refusal = _refusal(error)
        refusal.sha256 = sha256
        raise refusal from error


def _refusal(error: Exception) -> UnreadablePhotoError:
    if isinstance(error, UnreadablePhotoError):
        return UnreadablePhotoError(error.note.name, **error.note.values)
    if isinstance(error, Image.DecompressionBombError):
        return UnreadablePhotoError("too_many_pixels", limit=MAX_MEGAPIXELS)
    return UnreadablePhotoError("not_a_photo" if isinstance(error, UnidentifiedImageError) else "damaged")


def _exif(image: Image.Image) -> Image.Exif:
    try:
        return image.getexif()
    except Exception:  # Damaged metadata must not cost the photo.
        return Image.Exif()


def _date_taken(image: Image.Image) -> datetime.date | None:
    if image.format == "PNG" and "exif" not in image.info:
        return None  # Pillow would decode the whole picture to look behind it.
    with suppress(Exception):
        # The plain DateTime tag is left alone: editors set it to the day of the edit.
        tags = _exif(image).get_ifd(ExifTags.IFD.Exif)
        stamp = tags.get(ExifTags.Base.DateTimeOriginal) or tags[ExifTags.Base.DateTimeDigitized]
        return datetime.date(*map(int, re.findall(r"\d+", stamp)[:3]))
    return None


def _reduced(image: Image.Image, shrink: int) -> Image.Image:
    """The picture, opaque and in eight bits. A large one is converted by strips, so that it is never held twice."""
    if shrink == 1:
        return _eight_bit(image)
    if image.mode == "RGB" and not image.has_transparency_data:
        return image.reduce(shrink)
    rows = max(_STRIP_ROWS, shrink)
    reduced = Image.new(
        _eight_bit(image.crop((0, 0, 1, 1))).mode, (-(-image.width // shrink), -(-image.height // shrink))
    )
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        reduced.paste(_eight_bit(strip).reduce(shrink), (0, top // shrink))
    return reduced


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    return image if image.mode in ("RGB", "CMYK", "L") else image.convert("RGB")

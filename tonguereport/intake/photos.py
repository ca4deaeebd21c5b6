"""Reading a photo file: upright, in sRGB, at no more than the size that analysis needs, and whole or not at all."""

import datetime
import hashlib
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageFile, UnidentifiedImageError

from tonguereport.common.errors import InputError
from tonguereport.common.messages import english
from tonguereport.common.photo import Photo
from tonguereport.records import Note

MAX_MEGAPIXELS, MAX_MEGABYTES = 210, 200
_WORKING_SIDE = 1400
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "HEIF")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
# Pillow's own limit would refuse the 200-megapixel photos of current phones.
Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or 0, MAX_MEGAPIXELS * 10**6) if Image.MAX_IMAGE_PIXELS else None
# Pillow warns of damaged metadata and huge pictures. Both are dealt with here.
warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin|JpegImagePlugin)$")


class UnreadablePhotoError(InputError):
    """`sha256` is known if the file's bytes could be read, whatever they held."""

    def __init__(self, kind: str, sha256: str | None = None, **values: str | int) -> None:
        self.note, self.sha256 = Note(f"unreadable.{kind}", values), sha256
        super().__init__(english(self.note))


def survey(path: Path) -> tuple[str, datetime.date | None]:
    """A photo's hash and the date it was taken, without decoding it."""
    with _opened(_content_of(path)) as (image, sha256):
        return sha256, _date_taken(image)


def read_photo(path: Path) -> Photo:
    return decode_photo(_content_of(path))


def require_photo(path: Path) -> Photo:
    """Read a photo that the job cannot go on without, naming it in the error."""
    try:
        return read_photo(path)
    except UnreadablePhotoError as error:
        raise InputError(f"{path}: {error}") from error


def decode_photo(content: bytes, full_size: bool = False) -> Photo:
    with _opened(content) as (image, sha256):
        _require_ending(image, content)
        size = image.size
        shrink = 1 if full_size else 1 << max(0, (max(size) // _WORKING_SIDE).bit_length() - 1)
        image.draft(None, (max(1, size[0] // shrink), max(1, size[1] // shrink)))
        # WeasyPrint switches this on for the whole process when a caller imports it.
        ImageFile.LOAD_TRUNCATED_IMAGES = False
        image.load()
        # The orientation is read only now, because Pillow turns a TIFF upright while loading it.
        turn = _UPRIGHT.get(_exif(image).get(ExifTags.Base.Orientation, 1))
        remaining = round(shrink * max(image.size) / max(size))
        picture = _in_srgb(_eight_bit(image), remaining, image.info.get("icc_profile"))
        picture = picture if turn is None else picture.transpose(turn)
        sideways = turn is not None and turn not in (_UPRIGHT[2], _UPRIGHT[3], _UPRIGHT[4])
        return Photo(np.asarray(picture), size[::-1] if sideways else size, sha256, content)


def _content_of(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_MEGABYTES * 10**6:
            raise UnreadablePhotoError("too_many_bytes", limit=MAX_MEGABYTES)
        return path.read_bytes()
    except OSError as error:
        raise UnreadablePhotoError("cannot_open", cause=error.strerror or str(error)) from error


@contextmanager
def _opened(content: bytes) -> Iterator[tuple[Image.Image, str]]:
    sha256 = hashlib.sha256(content).hexdigest()
    if not content:
        raise UnreadablePhotoError("empty", sha256)
    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as image:
            if image.width * image.height > MAX_MEGAPIXELS * 10**6:
                raise Image.DecompressionBombError
            yield image, sha256
    except Image.DecompressionBombError as error:
        raise UnreadablePhotoError("too_many_pixels", sha256, limit=MAX_MEGAPIXELS) from error
    except UnidentifiedImageError as error:
        raise UnreadablePhotoError("not_a_photo", sha256) from error
    except Exception as error:  # Decoders raise nearly every built-in kind on damaged data.
        raise UnreadablePhotoError("damaged", sha256) from error


def _require_ending(image: Image.Image, content: bytes) -> None:
    """A half-copied file may have its full length, padded with zeros, and those decode without complaint."""
    if image.format in ("JPEG", "MPO"):
        whole = content.find(b"\xff\xd9", image.fp.tell()) > 0  # type: ignore[attr-defined]
    elif image.format == "PNG":
        whole = b"IEND\xaeB`\x82" in content
    else:
        # These have no end marker. Compressed data never ends in a run of zeros. Plain pixels do where the photo
        # has a black border, so for them only a blank quarter counts.
        plain = image.format == "BMP" or image.info.get("compression") == "raw"
        whole = len(content) - len(content.rstrip(b"\0")) < (len(content) / 4 if plain else 4096)
    if not whole:
        raise EOFError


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


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    return image if image.mode in ("RGB", "CMYK", "L") else image.convert("RGB")


def _in_srgb(image: Image.Image, shrink: int, profile: bytes | None) -> Image.Image:
    image = image.reduce(shrink) if shrink > 1 else image
    if profile:
        # A damaged profile, or one for another colour space, is ignored as viewers ignore it.
        with suppress(ImageCms.PyCMSError, OSError):
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            if "sRGB" not in (source.profile.profile_description or ""):
                return (
                    ImageCms.profileToProfile(image, source, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
                )
    return image if image.mode == "RGB" else image.convert("RGB")

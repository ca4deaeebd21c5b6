"""Opening the file formats of photos: within the limits, whole or not at all, and forgiving what loses no content."""

import io
import re
import warnings
import zlib

import pillow_heif
from PIL import Image, ImageFile, PngImagePlugin, UnidentifiedImageError

from tonguereport.common.errors import InputError
from tonguereport.records import Note

MAX_MEGABYTES, MAX_MEGAPIXELS = 200, 210
# Only plain JPEG can be decoded at a fraction of its size. Other decoders hold the whole picture, most several times.
MAX_MEGAPIXELS_COSTLY = 52
_MEGAPIXELS = {"JPEG": MAX_MEGAPIXELS, "MPO": MAX_MEGAPIXELS, "PNG": 110, "HEIF": 110, "JPEG2000": 36}
_LONGEST_SIDE = 65_535
_PNG_START, _PNG_END = b"\x89PNG\r\n\x1a\n", b"IEND\xaeB`\x82"
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_USED_SEGMENT = re.compile(rb"Exif\0\0.{8}|ICC_PROFILE\0.{3}|Adobe.{7}", re.DOTALL)
# libjpeg reads a few bytes ahead of the last pixel.
_JPEG_LOOKAHEAD = bytes(8)

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
# Pillow's own limit would refuse the 200-megapixel photos of current phones.
Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or 0, MAX_MEGAPIXELS * 10**6) if Image.MAX_IMAGE_PIXELS else None
# Editors keep their whole history in a PNG's text, and Pillow refuses a megabyte of it.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, 32 * 2**20)
# Pillow warns of damaged metadata and huge pictures. Both are dealt with here.
warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin|JpegImagePlugin|PngImagePlugin)$")


class UnreadablePhotoError(InputError):
    """`sha256` is known if the file's bytes could be read, whatever they held."""

    def __init__(self, kind: str, **values: str | int) -> None:
        self.note = Note(f"unreadable.{kind}", values)
        self.sha256: str | None = None
        super().__init__(self.note)


def open_picture(
    content: bytes, formats: tuple[str, ...] = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "AVIF", "HEIF")
) -> ImageFile.ImageFile:
    """The picture with only its header read."""
    try:
        image = Image.open(io.BytesIO(content), formats=formats)
    except UnidentifiedImageError, ValueError:
        if not content.startswith((_PNG_START, _JPEG_START)):
            raise
        bare = _bare_png(content) if content.startswith(_PNG_START) else _bare_jpeg(content)
        image = Image.open(io.BytesIO(bare), formats=formats)
    is_costly = image.info.get("progressive") or (image.format == "HEIF" and image.mode != "RGB")
    require_size(*image.size, MAX_MEGAPIXELS_COSTLY if is_costly else _MEGAPIXELS.get(str(image.format)))
    return image


def require_size(width: int, height: int, megapixels: int | None = None) -> None:
    limit = megapixels or MAX_MEGAPIXELS_COSTLY
    if width * height > limit * 10**6 or max(width, height) > _LONGEST_SIDE:
        raise UnreadablePhotoError("too_many_pixels", limit=limit)


def whole(image: ImageFile.ImageFile, content: bytes) -> ImageFile.ImageFile:
    """The opened picture, made to fail on loading unless all of it is there.

    A half-copied file may have its full length, padded with zeros, and those decode without complaint. Some programs
    leave out the end marker, so a file without one is given to the decoder less its padding. A progressive JPEG then
    fails, as it should: one that is cut between two scans looks whole.
    """
    if image.format in ("JPEG", "MPO"):
        has_end = content.rfind(_JPEG_END, image.fp.tell()) > 0  # type: ignore[union-attr]
        return image if has_end else open_picture(content.rstrip(b"\0") + _JPEG_LOOKAHEAD)
    if image.format == "PNG":
        return image if _PNG_END in content else open_picture(content.rstrip(b"\0"))
    if image.format == "WEBP":
        content = content[: 8 + int.from_bytes(content[4:8], "little")]
    elif image.format in ("HEIF", "AVIF") and content.rstrip(b"\0").endswith((b"free", b"skip")):
        return image  # The zeros are a box of padding.
    require_unpadded(content, plain=image.format == "BMP" or image.info.get("compression") == "raw")
    return image


def require_unpadded(content: bytes, plain: bool) -> None:
    """Compressed data never ends in a run of zeros. Plain pixels do at a black border: there a quarter counts."""
    zeros = len(content) // 4 if plain else 4096
    if 0 < zeros <= len(content) and content.count(0, -zeros) == zeros:
        raise EOFError


def nclx(image: Image.Image, content: bytes) -> tuple[int, int] | None:
    """The codes of a HEIC or AVIF picture's primaries and transfer curve."""
    if codes := image.info.get("nclx_profile"):
        return codes["color_primaries"], codes["transfer_characteristics"]
    if image.format == "AVIF" and (at := content.find(b"colrnclx", 0, 2**16)) > 0:  # Pillow does not pass them on.
        return int.from_bytes(content[at + 8 : at + 10]), int.from_bytes(content[at + 10 : at + 12])
    return None


def _bare_jpeg(content: bytes) -> bytes:
    """The file with no metadata but its EXIF, profile and colour transform. Pillow refuses a short segment."""
    kept, at = [_JPEG_START], len(_JPEG_START)
    while b"\xff\xc0" <= (marker := content[at : at + 2]) < b"\xff\xff" and marker != b"\xff\xda":
        segment = content[at : at + 2 + int.from_bytes(content[at + 2 : at + 4])]
        if marker < b"\xff\xe0" or _USED_SEGMENT.match(segment, 4):
            kept.append(segment)
        at += len(segment)
    return b"".join([*kept, content[at:]])


def _bare_png(content: bytes) -> bytes:
    """The file with no metadata but its transparency, and its profile and EXIF if those are sound.

    Pillow's option for faulty metadata is global, and would let other threads decode half-copied files.
    """
    kept, at = [_PNG_START], len(_PNG_START)
    while (kind := content[at + 4 : at + 8]).isalnum() and kind != b"IDAT":
        chunk = content[at : at + 12 + int.from_bytes(content[at : at + 4])]
        is_sound = zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:])
        if kind[:1].isupper() or (kind in (b"tRNS", b"iCCP", b"eXIf") and is_sound):
            kept.append(chunk)
        at += len(chunk)
    return b"".join([*kept, content[at:]])

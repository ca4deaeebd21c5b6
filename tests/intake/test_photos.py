"""The same picture gives the same pixels in every ordinary encoding, and a broken file gives none."""

import io
import os
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageFile

from support import DATE, phantom, put_photo
from tonguereport.common.errors import InputError
from tonguereport.intake.photos import UnreadablePhotoError, decode_part, decode_photo, read_photo, survey
from tonguereport.intake.scan import scan, survey_file

TURNS = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_90",
    7: "TRANSVERSE",
    8: "ROTATE_270",
}
# Red, green and blue in D50 XYZ, and the gamma.
WIDE_GAMUTS = {
    "adobe": (((0.6097, 0.3111, 0.0195), (0.2053, 0.6257, 0.0609), (0.1492, 0.0632, 0.7446)), 2.2),
    "p3": (((0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)), 2.2),
}


def encoded(image, kind, **options):
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


def turned(image, orientation, kind):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return encoded(image.transpose(Image.Transpose[TURNS[orientation]]), kind, exif=exif.tobytes())


def in_gamut(image, name, description=None):
    wide, profile = widened(image, name, description)
    return encoded(wide, "JPEG", quality=95, icc_profile=profile)


def by_nclx(image, kind):
    wide, _ = widened(image, "p3")
    wide.info.clear()
    if kind == "AVIF":
        return encoded(wide, kind, quality=90, speed=10).replace(b"colrnclx\0\1", b"colrnclx\0\x0c")
    codes = {"color_primaries": 12, "transfer_characteristics": 13, "matrix_coefficients": 6, "full_range_flag": 1}
    return encoded(wide, kind, quality=90, enc_params={"preset": "ultrafast"}, **codes)


def chunk(kind, body, damage=0):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body) ^ damage)


def png_with(image, extra):
    content = encoded(image, "PNG", compress_level=1)
    return content[:33] + extra + content[33:]


def widened(image, name, description=None):
    primaries, gamma = WIDE_GAMUTS[name]
    tags = {b"wtpt": (0.9642, 1, 0.8249), **dict(zip((b"rXYZ", b"gXYZ", b"bXYZ"), primaries, strict=True))}
    tags = {tag: b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(v * 65536) for v in xyz)) for tag, xyz in tags.items()}
    tags |= dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), b"curv\0\0\0\0" + struct.pack(">IH6x", 1, round(gamma * 256)))
    if description:
        tags[b"desc"] = struct.pack(">4s4xI", b"desc", len(description) + 1) + description + bytes(79)
    start = 132 + 12 * len(tags)
    table = b"".join(struct.pack(">4sII", tag, start + 20 * at, len(tags[tag])) for at, tag in enumerate(tags))
    size = start + sum(map(len, tags.values()))
    header = struct.pack(">I4xI12s12x4s88xI", size, 0x02100000, b"mntrRGB XYZ ", b"acsp", len(tags))
    profile = header + table + b"".join(tags.values())
    wide = ImageCms.profileToProfile(image, ImageCms.createProfile("sRGB"), io.BytesIO(profile))
    assert np.abs(np.asarray(wide, int) - np.asarray(image)).mean() > 3
    return wide, profile


def sixteen_bit(image):
    import cv2

    return cv2.imencode(".png", np.asarray(image)[..., ::-1].astype(np.uint16) * 257)[1].tobytes()


ENCODINGS = {
    "progressive": lambda image: encoded(image, "JPEG", quality=95, progressive=True),
    "cmyk": lambda image: encoded(image.convert("CMYK"), "JPEG", quality=95),
    "mpo": lambda image: encoded(image, "MPO", quality=95, save_all=True, append_images=[image.rotate(90)]),
    "damaged exif": lambda image: encoded(image, "JPEG", quality=95, exif=b"Exif\0\0II*\0\xff\xff\xff\x7fjunk"),
    "exif of no kind": lambda image: encoded(image, "JPEG", quality=95, exif=b"Exif\0\0nonsense"),
    "damaged profile": lambda image: encoded(image, "JPEG", quality=95, icc_profile=b"nonsense"),
    "trailing bytes": lambda image: encoded(image, "JPEG", quality=95) + bytes(9000),
    "heic": lambda image: encoded(image, "HEIF", quality=90, enc_params={"preset": "ultrafast"}),
    "avif": lambda image: encoded(image, "AVIF", quality=90, speed=10),
    "android's p3": lambda image: in_gamut(image, "p3", b"Display P3 Gamut with sRGB Transfer"),
    **{f"nclx {kind}": lambda image, kind=kind: by_nclx(image, kind) for kind in ("HEIF", "AVIF")},
    "jpeg without its end": lambda image: encoded(image, "JPEG", quality=95)[:-2],
    "padded webp": lambda image: encoded(image, "WEBP", quality=95) + bytes(9000),
    "padded avif": lambda image: ENCODINGS["avif"](image) + struct.pack(">I4s9000x", 9008, b"free"),
    "short chunk": lambda image: png_with(image, chunk(b"sRGB", b"")),
    "png without its end": lambda image: encoded(image, "PNG", compress_level=1)[:-12],
    "wrong checksum": lambda image: png_with(image, chunk(b"pHYs", bytes(9), damage=1)),
    "long text": lambda image: png_with(image, chunk(b"zTXt", b"history\0\0" + zlib.compress(b"a" * 5_000_000))),
    "alpha": lambda image: encoded(image.convert("RGBA"), "PNG", compress_level=1),
    "palette": lambda image: encoded(image.quantize(256), "PNG"),
    "16-bit": sixteen_bit,
    "tiff": lambda image: encoded(image, "TIFF", compression="tiff_lzw"),
    "bmp": lambda image: encoded(image, "BMP"),
    "webp": lambda image: encoded(image, "WEBP", quality=95),
    **{name: lambda image, name=name: in_gamut(image, name) for name in WIDE_GAMUTS},
    **{f"orientation {n}": lambda image, n=n: turned(image, n, "JPEG") for n in TURNS},
    **{f"sideways {kind}": lambda image, kind=kind: turned(image, 6, kind) for kind in ("TIFF", "PNG", "WEBP", "HEIF")},
}


@pytest.fixture(scope="module")
def original():
    return decode_photo(encoded(Image.fromarray(phantom("severe").pixels), "BMP"))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_gives_the_same_picture(encoding, original):
    photo = decode_photo(ENCODINGS[encoding](Image.fromarray(original.pixels)))
    assert photo.size == original.size
    assert np.abs(photo.pixels.astype(int) - original.pixels).mean() < 2.8


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_a_large_sideways_photo_is_reduced_but_keeps_full_size_coordinates(kind, original):
    photo = decode_photo(turned(Image.fromarray(original.pixels).resize((2880, 3200)), 6, kind))
    assert (photo.size, photo.pixels.shape) == ((2880, 3200), (1600, 1440, 3))
    assert np.abs(photo.pixels[::2, ::2].astype(int) - original.pixels).mean() < 2.8


@given(
    kind=st.sampled_from(["JPEG", "PNG", "TIFF", "BMP", "WEBP", "AVIF"]),
    share=st.floats(0.01, 0.7),
    padded=st.booleans(),
)
def test_a_half_copied_file_is_never_decoded_in_part(kind, share, padded, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)  # As importing WeasyPrint does.
    content = encoded(Image.fromarray(np.random.default_rng(0).integers(1, 255, (200, 200, 3), np.uint8)), kind)
    part = content[: int(share * len(content))]
    with pytest.raises(UnreadablePhotoError):
        decode_photo(part.ljust(len(content), b"\0") if padded else part)


@given(kind=st.sampled_from(["JPEG", "progressive", "PNG"]), missing=st.integers(100, 3000), padded=st.booleans())
def test_forgiving_a_missing_end_marker_forgives_no_missing_content(kind, missing, padded):
    noise = Image.fromarray(np.random.default_rng(0).integers(1, 255, (200, 200, 3), np.uint8))
    content = ENCODINGS[kind](noise) if kind in ENCODINGS else encoded(noise, kind)
    with pytest.raises(UnreadablePhotoError):
        decode_photo(content[:-missing] + bytes(missing * padded))


def test_an_ordinary_jpeg_keeps_its_pixels_at_any_size():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    content = encoded(Image.fromarray(phantom("severe").pixels).resize((2800, 300)), "JPEG", icc_profile=profile)
    assert np.array_equal(decode_photo(content, full_size=True).pixels, Image.open(io.BytesIO(content)))
    assert decode_photo(content).pixels.shape == (150, 1400, 3)


def png_header(width, height):
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
        + chunk(b"IDAT", b"")
    )


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jpg", b"", "empty"),
        ("a.jpg", b"hello", "not_a_photo"),
        ("a.png", png_header(11_000, 10_100), "too_many_pixels"),
        ("a.png", png_header(90_000, 90_000), "too_many_pixels"),
        ("a.png", png_header(12_000, 9_000), None),
        ("a.NEF", b"II*\0", "raw"),
        ("IM0001", bytes(128) + b"DICM", "damaged"),
    ],
)
def test_the_survey_names_the_cause_from_the_header(name, content, cause, tmp_path):
    (tmp_path / name).write_bytes(content)
    (path,) = scan(tmp_path).photos
    problem = survey_file(path, tmp_path).problem
    assert (problem and problem.name) == cause


def test_an_oversized_or_vanished_file_is_refused():
    os.truncate(put_photo("big.jpg"), 201 * 10**6)
    with pytest.raises(UnreadablePhotoError, match="200 MB"):
        read_photo(Path("big.jpg"))
    with pytest.raises(UnreadablePhotoError, match="cannot be opened"):
        read_photo(Path("gone.jpg"))


def test_the_date_comes_from_exif():
    assert survey(put_photo("a.jpg", taken="2027-01-02"))[1] == DATE
    assert survey(put_photo("b.jpg", taken="0000-00-00"))[1] is None


def test_scanning_finds_photos_by_content_and_passes_over_clutter(tmp_path):
    wanted = ["A.JPG", "deep/er/舌 象.png", "no_extension", "wrong.txt", f"{'x' * 240}.jpg"]
    for name in [*wanted, "._A.JPG", "~$a.jpg", ".hidden/a.jpg", "@eaDir/a.jpg", "Thumbs.db", "own/a.jpg"]:
        put_photo(f"photos/{name}")
    put_photo("neighbour.jpg")
    folder = tmp_path / "photos"
    for name in ("own/.tonguereport", "notes.docx", "clip.mp4"):
        (folder / name).write_text("x")
    os.mkfifo(folder / "pipe.jpg")
    for link, target in (
        ("deep/loop", folder),
        ("a_link", folder / "deep"),
        ("up", tmp_path),
        ("self", folder / "self"),
    ):
        (folder / link).symlink_to(target)
    found = scan(folder)
    assert [path.relative_to(folder).as_posix() for path in found.photos] == wanted
    assert found.others_than() == {".docx": 1, ".mp4": 1, ".jpg": 1, "self": 1}


def test_a_folder_without_photos_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no photos"):
        scan(tmp_path)


@pytest.mark.parametrize(
    ("marker", "body"),
    [
        (0xE0, b"JFIF\0"),
        (0xEE, b"Adobe"),
        (0xE2, b"ICC_PROFILE\0"),
        (0xED, b"Photoshop 3.0\x008BIM\4\4"),
        (0xE1, b"Exif\0\0II"),
    ],
)
def test_a_jpeg_whose_metadata_ends_early_is_read(marker, body):
    sound = turned(Image.fromarray(phantom("light").pixels), 6, "JPEG")
    end = sound.index(b"\xff\xdb")
    flawed = sound[:end] + struct.pack(">2BH", 0xFF, marker, len(body) + 2) + body + sound[end:]
    assert np.array_equal(decode_photo(flawed).pixels, decode_photo(sound).pixels)


def test_a_junction_that_leads_upwards_is_not_followed(monkeypatch):
    put_photo("clinic/in/own.jpg")
    put_photo("clinic/neighbour/other.jpg")
    Path("clinic/in/up").symlink_to("..")
    monkeypatch.setattr(Path, "is_symlink", lambda _: False)
    assert scan(Path("clinic/in")).photos == [Path("clinic/in/own.jpg")]


@pytest.mark.parametrize("width", [900, 12_000])
def test_a_part_is_where_its_box_says_at_any_size(width):
    image = Image.new("RGB", (width, 200))
    image.paste("red", (width - 300, 40, width - 100, 160))
    part = decode_part(encoded(image, "PNG"), (width - 300, 40, 200, 120))
    assert part.shape == (120, 200, 3) and (part == (255, 0, 0)).all()

"""Bringing a picture's colours to sRGB, from an ICC profile or from the nclx codes of HEIC and AVIF."""

import io
from contextlib import suppress
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms, ImageFilter

# From linear light in each set of primaries to linear sRGB, by their codes in ITU-T H.273.
_P3 = ((1.2249, -0.2249, 0), (-0.0421, 1.0421, 0), (-0.0196, -0.0786, 1.0983))
_BT2020 = ((1.6605, -0.5876, -0.0728), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1187))
_TO_SRGB = {9: _BT2020, 11: _P3, 12: _P3}
_PQ, _HLG = 16, 18
_PROBE_COLOURS = bytes((200, 80, 80, 80, 200, 80, 80, 80, 200, 128, 128, 128))
_SAME_COLOUR_WITHIN = 5
_TABLE_SIDE = 33


def in_srgb(image: Image.Image, profile: bytes | None, nclx: tuple[int, int] | None) -> Image.Image:
    """`nclx` has the codes of the primaries and the transfer curve. A profile goes before it."""
    if profile:
        # A damaged profile, or one for another colour space, is ignored as viewers ignore it.
        with suppress(ImageCms.PyCMSError, OSError):
            if not _is_srgb(profile):
                return _converted(image, profile)
    image = image if image.mode == "RGB" else image.convert("RGB")
    if nclx and not profile and (nclx[0] in _TO_SRGB or nclx[1] in (_PQ, _HLG)):
        return image.filter(_nclx_table(*nclx))
    return image


def _converted(image: Image.Image, profile: bytes) -> Image.Image:
    srgb = ImageCms.createProfile("sRGB")
    return ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image


@lru_cache(maxsize=8)
def _is_srgb(profile: bytes) -> bool:
    """Its name is not enough: Android calls Display P3 "Display P3 Gamut with sRGB Transfer"."""
    if "sRGB" not in (ImageCms.ImageCmsProfile(io.BytesIO(profile)).profile.profile_description or ""):
        return False
    probe = _converted(Image.frombytes("RGB", (4, 1), _PROBE_COLOURS), profile).tobytes()
    return all(abs(new - old) <= _SAME_COLOUR_WITHIN for new, old in zip(probe, _PROBE_COLOURS, strict=True))


@lru_cache(maxsize=4)
def _nclx_table(primaries: int, transfer: int) -> ImageFilter.Color3DLUT:
    steps = _linear(np.linspace(0, 1, _TABLE_SIDE), transfer)
    blue, green, red = np.meshgrid(steps, steps, steps, indexing="ij")
    light = (np.stack([red, green, blue], -1) @ np.transpose(_TO_SRGB.get(primaries, np.eye(3)))).clip(0, 1)
    table = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return ImageFilter.Color3DLUT(_TABLE_SIDE, table.astype(np.float32))


def _linear(signal: np.ndarray, transfer: int) -> np.ndarray:
    """Light, where 1 is the white of paper. HDR puts that at 203 cd/m² (PQ) or 75% of the signal (HLG)."""
    if transfer == _PQ:
        power = signal ** (1 / 78.84375)
        return ((power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125) * 10_000 / 203
    if transfer == _HLG:
        return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.559911) / 0.178833) + 0.284669) / 12) / 0.265
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)

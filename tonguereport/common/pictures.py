"""Encoding pictures for records and reports. Nothing but pixels is written, so no camera metadata can follow."""

import cv2
import numpy as np


def to_jpeg(pixels: np.ndarray, kilobytes: int) -> bytes:
    """Encode RGB pixels, lowering the quality if a grainy picture would exceed its share of the report's size."""
    blue_first = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    for quality in (88, 75, 55, 30, 12):
        encoded = cv2.imencode(".jpg", blue_first, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        if len(encoded) <= 1000 * kilobytes:
            break
    return encoded.tobytes()


def to_png(grey: np.ndarray) -> bytes:
    return cv2.imencode(".png", grey)[1].tobytes()


def decode(content: bytes) -> np.ndarray:
    """The pixels of a picture from `to_jpeg` or `to_png`."""
    pixels = np.asarray(cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED))
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def fitted(width: float, height: float, longest: float) -> tuple[int, int]:
    """The size with the same proportions whose longer side is `longest`."""
    scale = longest / max(width, height)
    return max(1, round(width * scale)), max(1, round(height * scale))

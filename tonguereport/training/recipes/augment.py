"""Random changes that a different camera, lamp or hand would make."""

import cv2
import numpy as np
from numpy.random import Generator

_LEVELS = np.arange(256, dtype=np.float32)[:, None] / 255


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def mirroring(random: Generator) -> np.ndarray:
    """Factors for x and y that swap left and right half of the time."""
    return np.array([random.choice([-1, 1]), 1])


def placement(source: np.ndarray, target: np.ndarray, scale: np.ndarray, degrees: float) -> np.ndarray:
    """The affine matrix that scales x and y, turns, and puts the point `source` at `target`."""
    linear = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2] * scale
    return np.column_stack([linear, target - linear @ source])


def recolour(pixels: np.ndarray, random: Generator, strength: float) -> np.ndarray:
    """Change saturation, contrast, exposure and white balance. A strength of 1 spans very poor lighting."""
    grey = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    saturation = 1 + strength * random.uniform(-0.7, 0.5)
    pixels = cv2.addWeighted(pixels, saturation, grey, 1 - saturation, 0)
    gamma = np.exp(strength * random.uniform(-0.5, 0.6))
    gain = np.exp(strength * (random.uniform(-0.8, 0.35) + random.normal(0, 0.09, 3)))
    haze = strength * max(0, random.uniform(-0.3, 0.15))
    curves = np.clip(255 * (_LEVELS**gamma * gain * (1 - haze) + haze), 0, 255)
    return cv2.LUT(pixels, curves.astype(np.uint8)[None])


def shade(pixels: np.ndarray, random: Generator, depth: float) -> np.ndarray:
    """Light the picture unevenly."""
    coarse = np.exp(random.normal(0, depth, (3, 3))).astype(np.float32)
    light = cv2.resize(coarse, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    return cv2.multiply(pixels, cv2.merge([light] * 3), dtype=cv2.CV_8U)


def degrade(pixels: np.ndarray, random: Generator, chance: float) -> np.ndarray:
    """Blur or sharpen, add sensor noise and compress, each with the given chance."""
    if random.random() < chance:
        soft = cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.4, 1.2))
        pixels = soft if random.random() < 0.7 else cv2.addWeighted(pixels, 1.6, soft, -0.6, 0)
    if random.random() < chance:
        noise = random.standard_normal(pixels.shape, np.float32) * random.uniform(1, 6)
        pixels = cv2.add(pixels, noise, dtype=cv2.CV_8U)
    if random.random() < chance:
        encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(45, 95))])[1]
        pixels = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return pixels


def coarsen(pixels: np.ndarray, random: Generator, chance: float, smallest: float) -> np.ndarray:
    """With the given chance, lose the detail that a photo of down to `smallest` times the size would lack."""
    if random.random() >= chance:
        return pixels
    share = random.uniform(smallest, 1)
    small = cv2.resize(pixels, None, fx=share, fy=share, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)


def hazy(pixels: np.ndarray, random: Generator) -> np.ndarray:
    haze = random.uniform(0.1, 0.4)
    return cv2.convertScaleAbs(pixels, alpha=1 - haze, beta=haze * random.uniform(130, 255))


def relight(pixels: np.ndarray, random: Generator) -> np.ndarray:
    """The differences between clinics' lamps and cameras."""
    pixels = recolour(shade(pixels, random, random.uniform(0, 0.08)), random, random.uniform(0, 0.5))
    pixels = hazy(pixels, random) if random.random() < 0.1 else pixels
    return degrade(coarsen(pixels, random, 0.12, 0.6), random, 0.25)


def retaken(pixels: np.ndarray, random: Generator) -> np.ndarray:
    """The same view with one thing gone wrong: haze, exposure and white balance, tone or focus."""
    kind = random.random()
    if kind < 0.35:
        pixels = hazy(pixels, random)
    elif kind < 0.75:
        pixels = cv2.transform(pixels, np.diag(np.exp(random.uniform(-0.4, 0.22) + random.normal(0, 0.08, 3))))
    elif kind < 0.85:
        pixels = recolour(pixels, random, 0.5)
    else:
        pixels = cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.4, 0.9))
    return degrade(pixels, random, 0.12)

"""Synthetic tongue photos, drawn from formulas. No real person or photo went into them.

A phantom is a height map of a lower face with the tongue out, coloured, textured and lit. Its indentations are at
known places. Running this file draws the example clinic day into the folder `day` beside it.
"""

import csv
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image

WIDTH, HEIGHT = 720, 800
_Y, _X = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)
_LIGHT = np.array([0.0, -0.3, 0.95])

#: Indentations by their angle from the tip, in degrees. Negative angles are on the picture's left.
LIGHT_MARKS = (-72, -50, 60)
SEVERE_MARKS = (-88, -66, -44, 42, 64, 86)


@dataclass(frozen=True)
class Phantom:
    """`marks` has the x and y of each indentation, and `mask` is true on the tongue."""

    pixels: np.ndarray
    mask: np.ndarray
    marks: list[tuple[int, int]]

    def save(self, path, **options):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(self.pixels).save(path, quality=88, **options)


def _blur(values, sigma):
    return cv2.GaussianBlur(values.astype(np.float32), (0, 0), sigma)


def _noise(random, size):
    cells = random.standard_normal((int(HEIGHT / size) + 2, int(WIDTH / size) + 2), np.float32)
    return cv2.resize(cells, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)


def _ramp(values, start, stop):
    share = np.clip((values - start) / (stop - start), 0, 1)
    return share * share * (3 - 2 * share)


def _over(below, colour, opacity):
    return below + (np.asarray(colour, np.float32) - below) * opacity[..., None]


def _lit(colour, height, gloss):
    down, across = np.gradient(height.astype(np.float32))
    facing = np.clip((-across * _LIGHT[0] - down * _LIGHT[1] + _LIGHT[2]) / np.sqrt(1 + across**2 + down**2), 0, 1)
    # Flesh scatters red light into its shadows.
    shade = np.float32([0.5, 0.33, 0.34])
    return colour * (shade + (1 - shade) * facing[..., None]) + (gloss * facing**160)[..., None]


def _face(random, x, mouth_y, half_width, opening):
    """Skin, lips, upper teeth and the dark of the mouth. Also returns how far each pixel is below the upper lip."""
    skin = np.float32([214, 163, 134]) * random.uniform(0.88, 1.05) * (1 + 0.015 * _noise(random, 40))[..., None]
    below = _Y - mouth_y
    ring = np.hypot(x / half_width, below / np.where(below < 0, opening, 2.3 * opening))
    lips = _ramp(np.hypot(x / half_width / 1.11, below / (np.where(below < 0, 1, 2.3) * opening + 38)), 1.03, 0.95)
    height = -(x**2) / 750 - np.maximum(below - 330, 0) ** 2 / 200 + 14 * _blur(lips, 9) + 0.25 * _noise(random, 2.5)
    height += 0.7 * lips * cv2.resize(random.standard_normal((14, 150), np.float32), (WIDTH, HEIGHT))
    picture = _lit(_over(skin, (192, 108, 106), lips), height, 25 * lips)
    inside = _ramp(ring, 1.03, 0.96)
    picture = _over(picture, (46, 17, 19), inside)
    tooth = np.abs(np.sin(np.pi * x / 52)) ** 0.25
    teeth = inside * _ramp(below + opening * (0.98 - 0.35 * (x / half_width) ** 2) - 30 * tooth, 2, -2)
    picture = _over(picture, (222, 208, 184) * (0.6 + 0.4 * tooth[..., None]), teeth * _ramp(np.abs(x), 135, 95))
    return picture, np.where(below < 0, (1 - ring) * opening, opening)


def draw_phantom(seed, mark_angles=(), depth=1.0, tongue=True):
    random = np.random.default_rng(seed)
    centre_x, centre_y = WIDTH / 2 + random.uniform(-20, 20), 370 + random.uniform(-15, 15)
    half_width, length = random.uniform(175, 200), random.uniform(250, 285)
    x, y = _X - centre_x, _Y - centre_y
    picture, below_lip = _face(random, x, centre_y - 105, half_width * 1.17, 105 if tongue else 22)
    if not tongue:
        return Phantom(_photographed(picture, random), np.zeros((HEIGHT, WIDTH), bool), [])

    reach = np.where(y > 0, length, 1.7 * length)
    angle = np.degrees(np.arctan2(x / half_width, y / length))
    radius = (np.abs(x / half_width) ** 2.2 + np.abs(y / reach) ** 2.2) ** (1 / 2.2)
    inward = (1 - radius) * half_width
    dents, marks = np.zeros_like(x), []
    for mark in mark_angles:
        dents += random.uniform(0.85, 1.15) * depth * np.exp(-(((angle - mark) / 6.5) ** 2))
        row, column = np.unravel_index(np.argmin(np.abs(angle - mark) + np.abs(inward - 18)), x.shape)
        marks.append((int(column), int(row)))
    inward -= 10 * dents * _ramp(inward, 70, 0)
    hollows = dents * _ramp(inward, 42, 6)
    root = y + 168 - 12 * np.exp(-((x / 45) ** 2))
    cover = _ramp(inward, -1.5, 1.5) * _ramp(root, -5, 6) * _ramp(below_lip, 4, 12)

    groove = np.exp(-(((x + 3 * _noise(random, 60)) / 13) ** 2)) * _ramp(y, 150, 0)
    height = 62 * np.sqrt(1 - (1 - np.clip(inward / 75, 0.004, 1)) ** 2) - x**2 / 1500 - 4 * groove - 7 * hollows
    papillae = _noise(random, 2.6)
    height += 1.5 * _noise(random, 55) + 0.22 * papillae * _ramp(inward, 5, 50)
    flesh = np.float32([222, 134, 138]) + random.uniform(-7, 7, 3).astype(np.float32)
    coating = _ramp(inward, 25, 130) * _ramp(y, length, -40) * (0.62 + 0.12 * papillae + 0.08 * _noise(random, 22))
    colour = _over(flesh * (1 + 0.018 * papillae)[..., None], (226, 200, 190), coating.clip(0, 1))
    colour = _over(colour, (196, 88, 98), 0.5 * _ramp(_noise(random, 3.5), 1.7, 2.4))
    colour = _over(colour, (168, 84, 98), (0.42 * hollows + 0.15 * groove).clip(0, 1))
    body = _lit(colour, height, 55 * _ramp(_noise(random, 4), 0, 1.4)) * (0.45 + 0.55 * _ramp(root, -10, 90))[..., None]
    picture *= (1 - 0.6 * _blur(np.roll(cover, 9, 0), 10))[..., None]
    return Phantom(_photographed(_over(picture, body, cover), random), cover > 0.5, marks)


def _photographed(picture, random):
    return (_blur(picture, 0.7) + random.normal(0, 1.5, picture.shape)).clip(0, 255).astype(np.uint8)


def draw_day(folder):
    """Five patients, one of whom needed a second photo and one of whom still does, and a photo with no name."""
    blurred = draw_phantom(4)
    photos = {
        "S001.jpg": draw_phantom(1, SEVERE_MARKS, 1.3),
        "S002.jpg": draw_phantom(2),
        "S003.jpg": draw_phantom(3, LIGHT_MARKS),
        "S004_first.jpg": Phantom(cv2.GaussianBlur(blurred.pixels, (0, 0), 9), blurred.mask, []),
        "S004_second.jpg": blurred,
        "S005.jpg": draw_phantom(5, tongue=False),
        "IMG_0042.jpg": draw_phantom(6, (-60, 48, 72)),
    }
    # The others get their date from the roster.
    dated = Image.Exif()
    dated.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2027:01:02 09:30:00"
    for name, phantom in photos.items():
        phantom.save(folder / name, exif=dated if name.startswith("IMG") else b"")
    with open(folder / "patients.csv", "w", newline="", encoding="utf-8") as file:
        roster = csv.writer(file, lineterminator="\n")
        roster.writerow(["patient_id", "name", "sex", "age", "physician", "visit_date", "notes"])
        for number, (sex, age) in enumerate(zip("FMFMF", (52, 34, 41, 67, 29), strict=True), 1):
            name = f"Phantom {number}" if number != 3 else "合成示例三"
            physician = f"Example {'AB'[number % 2]}"
            roster.writerow(
                [f"S00{number}", name, sex, age, physician, "2027-01-02", "Synthetic picture, not a person"]
            )


if __name__ == "__main__":
    draw_day(Path(__file__).parent / "day")

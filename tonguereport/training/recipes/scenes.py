"""Training scenes for the segmenter: labelled photos moved, shrunk and turned over changing backgrounds.

The public photos are framed tightly and evenly lit. Users' photos are neither.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from tonguereport.analysis.networks.segmenter import INPUT_SIZE
from tonguereport.training.data.store import PictureStore
from tonguereport.training.recipes import augment

SOURCE_SIZE = 256
BACKGROUND, UNKNOWN, TONGUE = 0, 128, 255
_CANVAS = (INPUT_SIZE, INPUT_SIZE)


@dataclass(frozen=True)
class Scenes:
    """`sources` holds RGB plus a target of the three values above. `chances` says how often each is drawn."""

    sources: PictureStore
    chances: np.ndarray
    tongueless: list[int]

    def draw(self, random: Generator) -> tuple[np.ndarray, np.ndarray]:
        """One scene as RGB plus target, and the unit vector from its tongue's root to the tip."""
        scene = self._backdrop(random)
        degrees = random.normal(0, 10) + (90 * random.integers(1, 4) if random.random() < 0.25 else 0)
        for _ in range(random.choice(3, p=(0.06, 0.91, 0.03))):
            source = self.sources[random.choice(len(self.sources), p=self.chances)]
            scene = _paste(scene, source, degrees, random)
        pixels = np.ascontiguousarray(scene[..., :3])
        pixels = augment.shade(pixels, random, random.uniform(0, 0.35))
        pixels = augment.recolour(pixels, random, random.uniform(0.2, 1.1))
        if random.random() < 0.04:
            pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        angle = np.radians(degrees)
        direction = np.array([np.sin(angle), np.cos(angle)], np.float32)
        return np.dstack([augment.degrade(pixels, random, 0.2), scene[..., 3]]), direction

    def _backdrop(self, random: Generator) -> np.ndarray:
        scene = np.dstack([clutter(random), np.full(_CANVAS, BACKGROUND, np.uint8)])
        if self.tongueless and random.random() < 0.5:
            scene = _paste(scene, self.sources[random.choice(self.tongueless)], random.uniform(-180, 180), random)
        return scene


def clutter(random: Generator) -> np.ndarray:
    """Overlapping shapes, many in skin and lip colours, so that a pink patch alone is not a tongue."""
    pixels = cv2.resize(random.integers(0, 256, (2, 2, 3), np.uint8), _CANVAS)
    for _ in range(random.integers(0, 25)):
        tint = random.choice(np.array([(1, 0.62, 0.62), (1, 0.75, 0.6), (1, 1, 1), random.random(3)]))
        colour = (tint * random.uniform(15, 255)).tolist()
        centre, reach = random.uniform(0, INPUT_SIZE, 2), augment.log_uniform(random, 4, 70)
        if random.random() < 0.4:
            axes = 2 * reach * random.uniform(0.4, 1, 2)
            cv2.ellipse(pixels, (centre.tolist(), axes.tolist(), random.uniform(0, 180)), colour, -1, cv2.LINE_AA)
        else:
            corners = [(centre + random.normal(0, reach, (4, 2))).astype(np.int32)]
            if random.random() < 0.5:
                cv2.fillPoly(pixels, corners, colour, cv2.LINE_AA)
            else:
                cv2.polylines(pixels, corners, False, colour, int(random.integers(1, 4)), cv2.LINE_AA)
    cells = int(augment.log_uniform(random, 4, 120))
    texture = cv2.resize(random.standard_normal((cells, cells), np.float32) * random.uniform(0, 22), _CANVAS)
    return cv2.add(pixels, cv2.merge([texture] * 3), dtype=cv2.CV_8U)


def _paler(pixels: np.ndarray, random: Generator) -> np.ndarray:
    share = random.uniform(0, 0.55)
    return cv2.convertScaleAbs(pixels, alpha=1 - share / 2, beta=190 * share)


def _paste(scene: np.ndarray, source: np.ndarray, degrees: float, random: Generator) -> np.ndarray:
    x, y, width, height = map(float, cv2.boundingRect(np.ascontiguousarray(source[..., 3])))
    if not width:
        # Any part of a face, stretched to fill the view as a false candidate would be.
        width, height = random.uniform(0.12, 0.55, 2) * SOURCE_SIZE
        x, y = random.uniform(0.2, 0.8, 2) * SOURCE_SIZE - (width / 2, height / 2)
    close_up = random.random() < 0.55
    share = random.uniform(0.58, 0.98) if close_up else augment.log_uniform(random, 0.12, 0.65)
    stretch = augment.log_uniform(random, *((0.9, 1.1) if close_up else (0.6, 1.67)))
    extent = np.array([width, height]) if close_up else np.full(2, np.sqrt(width * height))
    scale = share * INPUT_SIZE / extent * (stretch, 1 / stretch)
    target = INPUT_SIZE * (0.5 + random.uniform(-1, 1, 2) * (1.08 - share) / 2)
    centre = np.array([x + width / 2, y + height / 2])
    while scale.max() < 0.6:
        source, centre, scale = cv2.pyrDown(source), centre / 2, scale * 2
    matrix = augment.placement(centre, target, scale * augment.mirroring(random), degrees)

    pixels = cv2.warpAffine(source[..., :3], matrix, _CANVAS, borderMode=cv2.BORDER_REPLICATE)
    labels = cv2.warpAffine(source[..., 3], matrix, _CANVAS)
    if random.random() < 0.5 and np.mean(labels == UNKNOWN) < 0.002:
        # A tongue may be far darker or paler than the skin around it.
        inside = (labels / TONGUE).astype(np.float32)
        pixels = cv2.blendLinear(augment.recolour(pixels, random, 0.7), _paler(pixels, random), inside, 1 - inside)
    cover = cv2.warpAffine(np.ones(source.shape[:2], np.float32), matrix, _CANVAS)
    if random.random() < 0.7:
        # A hard frame around every tongue would be a clue that real photos lack.
        feather = (2 * int(share * random.uniform(4, 25)) + 1,) * 2
        cover = np.maximum(np.clip(2 * cv2.blur(cover, feather) - 1, 0, 1), (labels > 0).astype(np.float32))
    return cv2.blendLinear(np.dstack([pixels, labels]), scene, cover, 1 - cover)

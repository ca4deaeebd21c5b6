"""Made-up indentations, pressed into the unrolled border of an unmarked tongue.

No data set says where its marks are. These show the network where a peak belongs: on the hollow, not beside it.
"""

import cv2
import numpy as np
from numpy.random import Generator

from tonguereport.analysis import rim

MOST_DENTS = 6
_CLEAR_OF_ENDS = 50


def press_dents(pixels: np.ndarray, random: Generator) -> tuple[np.ndarray, np.ndarray]:
    """The strip with one or two runs of dents in it, and the column of each dent."""
    pitch = random.uniform(27, 46)
    columns = _columns(random, pitch)
    y, x = np.ogrid[: rim.DEPTH, : rim.LENGTH]
    half_widths = pitch * random.uniform(0.4, 0.58, (len(columns), 1))
    offsets = np.clip((x - columns[:, None]) / half_widths, -1, 1)
    hollows = np.cos(offsets * np.pi / 2) ** random.uniform(0.8, 2) * random.uniform(0.7, 1.2, (len(columns), 1))
    profile = cv2.blur(hollows.max(0, keepdims=True), (3, 1))
    inside = y - rim.OUTSIDE - random.uniform(1.5, 5.5) * profile
    reach = random.uniform(8, 20)
    fade = np.exp(-((inside.clip(0) / reach) ** 2))
    pushed = y - (y - rim.OUTSIDE - inside) * fade
    sources = np.dstack(np.broadcast_arrays(x, pushed)).astype(np.float32)
    moved = cv2.remap(pixels, sources, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    # A hollow lies in shadow, and a lamp to one side lights one of its walls.
    shadow = random.uniform(0.04, 0.2) * (profile - 0.15) + random.normal(0, 0.35) * np.gradient(profile, axis=1)
    shadow *= cv2.blur(cv2.dilate(profile, np.ones((1, 15), np.uint8)), (9, 1)).clip(0, 1)
    tint = (1, random.uniform(1, 1.7), random.uniform(1, 1.5))
    light = 1 - (shadow * fade * (inside / 3 + 1).clip(0, 1))[..., None] * tint
    return cv2.multiply(moved, light.astype(np.float32), dtype=cv2.CV_8U), columns


def _columns(random: Generator, pitch: float) -> np.ndarray:
    runs = []
    for side in random.permutation(2)[: random.integers(1, 3)]:
        run = np.cumsum(pitch * random.uniform(0.9, 1.4, random.integers(1, MOST_DENTS // 2 + 1)))
        run -= run[0]
        run += random.uniform(_CLEAR_OF_ENDS, (rim.LENGTH - pitch) / 2 - run[-1])
        runs.append(rim.LENGTH - run if side else run)
    return np.concatenate(runs)

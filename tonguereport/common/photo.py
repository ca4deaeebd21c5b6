"""A decoded photo, as intake hands it to analysis."""

from dataclasses import dataclass

import numpy as np

from tonguereport.common.geometry import Window
from tonguereport.records import Box, Points


@dataclass(frozen=True)
class Photo:
    """RGB pixels, reduced if the photo is large. `size` is the width and height before that, and `content` the file."""

    pixels: np.ndarray
    size: tuple[int, int]
    sha256: str = ""
    content: bytes = b""

    def full_size_points(self, points: np.ndarray) -> Points:
        scaled = Window(0, 0, *self.size).from_cut(points, Window.whole(self.pixels)[2:])
        return tuple((x, y) for x, y in np.rint(scaled).clip(0, np.subtract(self.size, 1)).astype(int).tolist())

    def full_size_box(self, window: Window) -> Box:
        scale = np.tile(np.divide(self.size, Window.whole(self.pixels)[2:]), 2)
        x, y, width, height = np.rint(scale * window).astype(int).tolist()
        return x, y, width, height

"""Recognising one photo in several files, also after a messenger or an editor has resized or recompressed it."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.spatial import KDTree

# At this size, such a copy is within 2 grey levels of its original everywhere.
# Different photos from one fixed camera are over 30 apart somewhere.
_SIZE, _COPY_WITHIN = (24, 24), 3


def thumbnail_of(pixels: np.ndarray) -> np.ndarray:
    return cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), _SIZE, interpolation=cv2.INTER_AREA).ravel()


def first_copies(thumbnails: Sequence[np.ndarray]) -> list[int]:
    """For each thumbnail, the index of the first that shows the same photo."""
    if not thumbnails:
        return []
    tree = KDTree(thumbnails)
    return [min(tree.query_ball_point(thumbnail, _COPY_WITHIN, p=np.inf)) for thumbnail in thumbnails]

"""The tongue's border, unrolled into a strip: from the root down the picture's left, round the tip and up again.

Marks lie nowhere else, so the strip holds all the evidence in half the pixels of a square crop. Every mark stands the
same way up in it, however the tongue leans.
"""

import cv2
import numpy as np

#: Rows and columns of the strip, and how many of its rows lie outside the tongue.
DEPTH, LENGTH, OUTSIDE = 48, 512, 10
# The rest of the outline is the root, where the tongue only passes under the lip.
_SHARE_OF_OUTLINE = 0.8
_STATIONS, _SMOOTHING = 256, 4


def rim_places(outline: np.ndarray, spare: int) -> np.ndarray:
    """The photo's (x, y) for each pixel of the strip, with `spare` more pixels on every side.

    The strip follows the convex hull and not the outline itself, which would iron the indentations flat.
    """
    hull = cv2.convexHull(outline.astype(np.float32), clockwise=True)[:, 0].astype(float)
    even = _at_shares(_from_root(hull), np.arange(_STATIONS) / _STATIONS)
    smooth = cv2.GaussianBlur(np.tile(even, (3, 1)), (1, 0), 0, sigmaY=_SMOOTHING)[_STATIONS:-_STATIONS]
    columns = np.arange(-spare, LENGTH + spare) + 0.5
    line = _at_shares(smooth, 0.5 + _SHARE_OF_OUTLINE * (columns / LENGTH - 0.5))
    inward = cv2.blur(np.gradient(line, axis=0), (1, 5))[:, ::-1] * (1, -1)
    rows = np.arange(-spare, DEPTH + spare) - OUTSIDE
    return (line.ravel() + np.outer(rows, inward)).astype(np.float32).reshape(len(rows), -1, 2)


def _from_root(hull: np.ndarray) -> np.ndarray:
    """The hull, starting straight above its middle."""
    dense = _at_shares(hull, np.arange(8 * _STATIONS) / (8 * _STATIONS))
    across, down = (dense - dense.mean(0)).T
    return np.roll(dense, -int(np.argmin(np.abs(np.arctan2(across, -down)))), axis=0)


def _at_shares(loop: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The points at these shares of the way round a closed line."""
    closed = np.vstack([loop, loop[:1]])
    walked = np.concatenate([[0], np.linalg.norm(np.diff(closed, axis=0), axis=1).cumsum()])
    return np.column_stack([np.interp(shares * walked[-1], walked, axis) for axis in closed.T])

"""Approximations of the three methods that the paper compares itself with, from its few lines on each (2.1, 4.4).

None is its authors' code. Each learns its thresholds from the training folds, and scores so that 0 is the threshold.
"""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
import timm
import torch
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from tonguereport.common.geometry import Window, filled

WIDTH, MARGIN, ROOT = 256, 32, 0.2
PATCH, PATCHES = 64, 12
# Li et al. used VGG16, which is twelve times the download and eight times the work.
PATCH_NETWORK = "resnet18.a1_in1k"


@dataclass(frozen=True)
class Border:
    """A tongue at a standard width, and the points along its sides and tip with their depth below the convex hull."""

    pixels: np.ndarray
    mask: np.ndarray
    points: np.ndarray
    depth: np.ndarray

    @classmethod
    def of(cls, pixels, outline):
        box = Window.around(outline)
        window = box.padded(*[MARGIN * box.width / WIDTH] * 2)
        size = (WIDTH + 2 * MARGIN, round(window.height * WIDTH / box.width))
        mask = filled(window.to_cut(outline, size), size)
        edge = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)[:, 0]
        points = gaussian_filter1d(edge.astype(np.float32), 2, axis=0, mode="wrap")
        hull = cv2.convexHull(points)
        points = points[points[:, 1] > MARGIN + ROOT * (size[1] - 2 * MARGIN)]
        depth = np.array([cv2.pointPolygonTest(hull, point.tolist(), True) for point in points])
        return cls(window.cut(pixels, size), mask, points, depth)

    def hollows(self):
        """Where the border lies deepest, most prominent first."""
        places, found = find_peaks(self.depth, prominence=0, distance=PATCH // 4)
        return places[np.argsort(-found["prominences"])]


def best_threshold(scores, labels):
    """The best accuracy, and the threshold that gives it, midway between two scores."""
    values = np.unique([*scores, scores.max() + 1])
    return max((np.mean((scores >= cut) == labels), cut) for cut in (values[1:] + values[:-1]) / 2)


class TwoThresholds:
    """Counts the places on the border whose two measures both pass a threshold."""

    def score(self, learning, labels, test):
        def counts(tongues, limits):
            return np.array([np.all(places > limits, axis=1).sum() for places in tongues])

        choices = product(*np.quantile(np.vstack(learning), np.linspace(0, 0.95, 12), axis=0).T)
        (_, threshold), limits = max((best_threshold(counts(learning, pair), labels), pair) for pair in choices)
        return counts(test, limits) - threshold


class Wang(TwoThresholds):
    """Concavity alone: hollows that are steep and long enough."""

    name = "Wang (approximation)"

    def describe(self, border):
        _, found = find_peaks(border.depth, prominence=0.1, width=0, wlen=PATCH)
        return np.column_stack([found["prominences"] / found["widths"], found["widths"]])


class Shao(TwoThresholds):
    """Places that both curve inwards and are darker than the border around them."""

    name = "Shao (approximation)"

    def describe(self, border):
        (dx, dy), (ddx, ddy) = (gaussian_filter1d(border.points, 5, 0, order).T for order in (1, 2))
        speed = np.hypot(dx, dy) + 1e-6
        curvature = (dx * ddy - dy * ddx) / speed**3
        inside = (border.mask > 0).astype(np.float32)
        grey = cv2.cvtColor(border.pixels, cv2.COLOR_RGB2GRAY) * inside
        local = cv2.GaussianBlur(grey, (0, 0), 4) / (cv2.GaussianBlur(inside, (0, 0), 4) + 1e-6)
        x, y = (border.points + 6 * np.column_stack([dy, -dx]) / speed[:, None]).round().astype(int).T
        darkness = 1 - local[y, x] / gaussian_filter1d(local[y, x], 20)
        places = find_peaks(curvature, distance=PATCH // 4)[0]
        return np.column_stack([curvature, darkness])[places]


class Li:
    """Pretrained CNN features of a patch at each hollow. A tongue is marked if any patch is (multiple instances)."""

    name = "Li (approximation)"

    def __init__(self, network=None):
        self.network = (network or timm.create_model(PATCH_NETWORK, pretrained=True, features_only=True)).eval()

    def describe(self, border):
        centres = border.points[[*border.hollows()[:PATCHES]] or [0]]
        patches = np.stack([cv2.getRectSubPix(border.pixels, (PATCH, PATCH), centre.tolist()) for centre in centres])
        with torch.no_grad():
            levels = self.network((torch.from_numpy(patches).permute(0, 3, 1, 2) - 115.0) / 58)
        return torch.cat([level.mean((2, 3)) for level in levels[2:4]], 1).numpy()

    def score(self, learning, labels, test):
        scale = StandardScaler().fit(np.vstack(learning)).transform
        bags, model = [scale(bag) for bag in learning], LogisticRegression(alpha=1 / 0.003, class_weight="balanced")
        negatives = np.vstack([bag for bag, label in zip(bags, labels, strict=True) if not label])
        positives = [bag for bag, label in zip(bags, labels, strict=True) if label]
        # Every patch of a marked tongue starts as a mark. Then only the two likeliest of each are kept.
        witnesses = np.vstack(positives)
        for _ in range(3):
            model.fit(np.vstack([negatives, witnesses]), np.repeat([0, 1], [len(negatives), len(witnesses)]))
            witnesses = np.vstack([bag[np.argsort(model.decision_function(bag))[-2:]] for bag in positives])

        def highest(tongues):
            return np.array([model.decision_function(scale(bag)).max() for bag in tongues])

        return highest(test) - best_threshold(highest(learning), labels)[1]

"""Finding tongues: a look at the whole photo, then closer looks at each candidate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch

from tonguereport.analysis.device import colour_planes, upload
from tonguereport.analysis.networks.segmenter import INPUT_SIZE, Segmenter
from tonguereport.analysis.quality import LIMITS
from tonguereport.common.geometry import Window, outlines

_TRACE_SIZE = (2 * INPUT_SIZE, 2 * INPUT_SIZE)
_MOST_CANDIDATES, _MOST_LOOKS = 3, 4
_SMALLEST_CANDIDATE = 0.001
_CRACK = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (11, 11))
_CLOSE_UP_MARGIN = 1.35
# A look counts as a close-up when it shares this much with the ideal one.
_SETTLED = 0.68


@dataclass(frozen=True)
class Candidate:
    """A possible tongue. `upright` is 1 with its tip downwards, 0 on its side and -1 upside down."""

    outline: np.ndarray
    confidence: float
    upright: float

    @property
    def box(self) -> Window:
        return Window.around(self.outline)

    @property
    def convinces(self) -> bool:
        """Stretched to fill a close-up, an upper lip can pass for a tongue. No tongue that is well out is so flat."""
        long_enough = self.box.height >= LIMITS.min_length_over_width * self.box.width
        return long_enough and self.confidence >= LIMITS.min_confidence


def find_tongues(network: Segmenter, photos: Sequence[np.ndarray], device: torch.device) -> list[list[Candidate]]:
    """Each photo's tongues, largest first, in the photo's pixels. Only what a close-up confirms is a tongue."""
    found: list[list[Candidate]] = [[] for _ in photos]
    looks = [(index, Window.whole(photo)) for index, photo in enumerate(photos)]
    for done in range(_MOST_LOOKS):
        if not looks:
            break
        cuts = [window.cut(photos[index], (INPUT_SIZE, INPUT_SIZE)) for index, window in looks]
        maps = _look(network, cuts, device)
        closer = []
        for (index, window), own_maps in zip(looks, maps, strict=True):
            for candidate in _trace(own_maps, window, 1 if done else _MOST_CANDIDATES):
                close_up = candidate.box.grown(_CLOSE_UP_MARGIN).within(Window.whole(photos[index]))
                if _overlap(close_up, window) < _SETTLED:
                    closer.append((index, close_up))
                elif candidate.convinces:
                    found[index].append(candidate)
        looks = closer
    return [
        [_righted(network, photo, tongue, device) for tongue in _distinct(tongues)]
        for photo, tongues in zip(photos, found, strict=True)
    ]


def _look(network: Segmenter, cuts: Sequence[np.ndarray], device: torch.device) -> np.ndarray:
    with torch.no_grad():
        return np.asarray(network(colour_planes(upload(cuts, device))).permute(0, 2, 3, 1).cpu())


def _righted(network: Segmenter, photo: np.ndarray, candidate: Candidate, device: torch.device) -> Candidate:
    """Settle an unsure direction."""
    if not 0 < candidate.upright < LIMITS.min_upright:
        return candidate
    window = candidate.box.grown(_CLOSE_UP_MARGIN).within(Window.whole(photo))
    return replace(candidate, upright=uprightness(network, window, photo, device))


def uprightness(network: Segmenter, close_up: Window, picture: np.ndarray, device: torch.device) -> float:
    """The cosine of a tongue's turn. Looks at all four quarter turns cancel what the lighting adds to each."""
    cut = close_up.cut(picture, (INPUT_SIZE, INPUT_SIZE))
    maps = _look(network, [np.rot90(cut, turns) for turns in range(4)], device)
    own, left, inverted, right = np.average(maps[..., 2], (1, 2), (maps[..., 0] > 0) + 1e-6)
    return float(np.cos(np.arctan2(left - right, own - inverted)))


def _trace(maps: np.ndarray, window: Window, most: int) -> list[Candidate]:
    logits = cv2.resize(maps[..., 0], _TRACE_SIZE, interpolation=cv2.INTER_CUBIC)
    tongues = []
    # Hairline cracks in the mask are noise, and would look like indentations.
    mask = cv2.morphologyEx((logits > 0).astype(np.uint8), cv2.MORPH_CLOSE, _CRACK)
    for contour in outlines(mask)[:most]:
        if cv2.contourArea(contour) < _SMALLEST_CANDIDATE * logits.size:
            break
        inside = maps[cv2.fillPoly(np.zeros(_TRACE_SIZE, np.uint8), [contour], 1)[2::4, 2::4] > 0]
        if len(inside):
            confidence = float(np.mean(1 + np.tanh(inside[:, 0] / 2)) / 2)
            outline = window.from_cut(cv2.approxPolyDP(contour, 0.7, True)[:, 0], _TRACE_SIZE)
            tongues.append(Candidate(outline, confidence, float(inside[:, 2].mean())))
    return tongues


def _overlap(first: Window, second: Window) -> float:
    shared = first.within(second).area
    return shared / (first.area + second.area - shared)


def _distinct(tongues: list[Candidate]) -> list[Candidate]:
    kept: list[Candidate] = []
    for candidate in sorted(tongues, key=lambda tongue: -tongue.box.area):
        if all(candidate.box.within(other.box).area < candidate.box.area / 2 for other in kept):
            kept.append(candidate)
    return kept

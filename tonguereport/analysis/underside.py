"""Recognising a tongue's underside in a photo that failed the photo check, as most undersides do."""

from collections.abc import Sequence

import torch

from tonguereport.analysis.crops import STRAIGHT_SIZE
from tonguereport.analysis.device import colour_planes, upload
from tonguereport.analysis.networks.markmap import MarkMap
from tonguereport.analysis.segmentation import Candidate
from tonguereport.common.geometry import Window
from tonguereport.common.photo import Photo

#: The log-odds above which a picture shows an underside.
UNDERSIDE_FROM = 0.0
_MIDDLE, _MOUTH = 0.6, 1.5
# In pixels. A smaller picture, stretched to the network's size, is only streaks.
_SMALLEST_SIDE = 32


def shows_underside(network: MarkMap, photo: Photo, tongues: Sequence[Candidate], device: torch.device) -> bool:
    """Looks at the whole photo, and closer: at what was taken for a tongue, or else at the middle."""
    whole = Window.whole(photo.pixels)
    if min(whole.width, whole.height) < _SMALLEST_SIDE:
        return False
    closer = tongues[0].box.grown(_MOUTH).within(whole) if tongues else whole.grown(_MIDDLE)
    pictures = [window.cut(photo.pixels, (STRAIGHT_SIZE, STRAIGHT_SIZE)) for window in (whole, closer) if window.area]
    with torch.no_grad():
        _, impression = network.look(colour_planes(upload(pictures, device)))
    return impression.underside is not None and impression.underside.max().item() > UNDERSIDE_FROM

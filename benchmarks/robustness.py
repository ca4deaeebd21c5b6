"""How often ordinary changes to a photo turn a clear finding, and how often usable photos are sent back.

usage: robustness.py DATA [MODEL] [EVERY]
DATA is laid out as weights/README.md describes. EVERY takes only each n-th validation photo.
"""

import sys
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from common import analyser_of, assess, compressed, gained, hazy, share, tilted, widened
from tonguereport.intake.photos import read_photo
from tonguereport.training.data.dataset import read_examples
from tonguereport.training.data.preparation import photo_of

CHANGES = {
    "mirrored": np.fliplr,
    "20% more exposure": lambda pixels: gained(pixels, 1.2),
    "20% less exposure": lambda pixels: gained(pixels, 0.8),
    "warm cast": lambda pixels: gained(pixels, (1.1, 1, 0.9)),
    "cool cast": lambda pixels: gained(pixels, (0.9, 1, 1.1)),
    "JPEG quality 60": lambda pixels: compressed(pixels, 60),
    "10° tilt": lambda pixels: tilted(pixels, 10),
    "30° tilt": lambda pixels: tilted(pixels, 30),
    "40° tilt the other way": lambda pixels: tilted(pixels, -40),
    "50° tilt": lambda pixels: tilted(pixels, 50),
    "haze that takes a fifth of the contrast": lambda pixels: hazy(pixels, 0.8),
    "haze that takes 35%": lambda pixels: hazy(pixels, 0.65),
    "wide margin": lambda pixels: widened(pixels, 0.75),
}
MISTAKES = {
    "on its side": np.rot90,
    "upside down": lambda pixels: np.rot90(pixels, 2),
    "greyscale": lambda pixels: np.dstack([cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)] * 3),
    "two tongues": lambda pixels: np.hstack([pixels, np.fliplr(pixels)]),
}
# Every set-aside photo in these folders was judged usable, by a model's eye, before the limits were set.
SET_ASIDE_FROM = {"biohit/images": 241, "booth/tongue": 620}


def main(data, model="default", every=1):
    data, analyser = Path(data), analyser_of(model)
    for folder, first in SET_ASIDE_FROM.items():
        paths = [path for path in sorted((data / folder).glob("*.jpg")) if int(path.stem) >= first]
        results = assess(analyser, (read_photo(path).pixels for path in paths))
        reasons = Counter(result.reason.name for result in results if result.reason)
        print(f"{folder}: retakes {share(result.reason for result in results)} {dict(reasons)}", flush=True)

    examples = read_examples(data / "tonguexpert", split="val")[:: int(every)]
    pairs = zip(examples, assess(analyser, (photo_of(example).pixels for example in examples)), strict=True)
    clear = [(example, result.finding) for example, result in pairs if result.borderline is False]
    for changes, photos in ((CHANGES, clear), (MISTAKES, clear[::5])):
        for name, change in changes.items():
            results = assess(analyser, (change(photo_of(example).pixels) for example, _ in photos))
            turned = (result.finding not in (None, before) for (_, before), result in zip(photos, results, strict=True))
            reasons = dict(Counter(result.reason.name for result in results if result.reason))
            print(f"{name}: turned {share(turned)}, retakes {sum(reasons.values())} {reasons}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

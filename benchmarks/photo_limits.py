"""Where findings stop being reliable as photos get worse, which is where the limits in analysis/quality.py belong.

usage: photo_limits.py LABELS.csv [PHOTOS]

It uses the calibration part of the train split. For each degree of damage, with the photo check switched off, it
prints the median of the measure that should notice, and how many clear findings turned to the opposite.
"""

import sys
from itertools import batched
from pathlib import Path

import cv2
import numpy as np

from common import analyser_of, assess, compressed, gained, hazy, share, tilted
from tonguereport.analysis.crops import crop_tongue
from tonguereport.analysis.findings import sigmoid
from tonguereport.analysis.outputs import classify
from tonguereport.analysis.quality import measure_quality
from tonguereport.analysis.segmentation import find_tongues
from tonguereport.training.data.dataset import read_examples
from tonguereport.training.data.preparation import photo_of
from tonguereport.training.data.splits import divide


def shrunk(pixels, box, width):
    return compressed(cv2.resize(pixels, None, fx=width / box[2], fy=width / box[2], interpolation=cv2.INTER_AREA), 90)


def darkened(pixels, box, gain):
    noise = np.random.default_rng(0).normal(0, 1.5, pixels.shape)
    return compressed((pixels * gain + noise).clip(0, 255).astype(np.uint8), 90)


DAMAGE = {
    "width_pixels": (shrunk, (160, 120, 90)),
    "border_cut": (lambda pixels, box, part: pixels[:, box[0] + round(part * box[2]) :], (0.01, 0.04, 0.1)),
    "sharpness": (
        lambda pixels, box, part: cv2.GaussianBlur(pixels, (0, 0), part * box[2]),
        (0.004, 0.007, 0.01, 0.015),
    ),
    "brightness": (darkened, (0.5, 0.4, 0.3, 0.2)),
    "glare": (lambda pixels, box, gain: gained(pixels, gain), (1.2, 1.35, 1.5, 1.7)),
    "contrast": (
        lambda pixels, box, left: hazy(pixels, left),
        (0.8, 0.65, 0.5, 0.35),
    ),
    "colour": (lambda pixels, box, left: cv2.transform(pixels, left * np.eye(3) + (1 - left) / 3), (0.3, 0.1, 0)),
    "upright": (lambda pixels, box, degrees: tilted(pixels, degrees), (20, 35, 50, 65)),
}


def unchecked(analyser, pictures):
    """The quality and the finding of each picture in which a tongue is found, with no limit applied."""
    calibration = analyser.calibration
    for batch in batched(enumerate(pictures), analyser.batch_size):
        tongues = find_tongues(analyser.segmenter, [pixels for _, pixels in batch], analyser.device)
        found = [(*item, seen[0]) for item, seen in zip(batch, tongues, strict=True) if seen]
        crops = [crop_tongue(pixels, tongue.outline, analyser.preprocessing) for _, pixels, tongue in found]
        for (index, pixels, tongue), output in zip(
            found, classify(analyser.classifier, crops, analyser.device), strict=True
        ):
            marked = sigmoid(calibration.slope * output.marked + calibration.offset) >= calibration.threshold
            yield index, measure_quality(pixels, tongue.outline, tongue.upright), marked


def main(labels, count=120):
    analyser = analyser_of("default")
    pictures = [photo_of(example).pixels for example in divide(read_examples(Path(labels)), 0).calibration[::3]]
    pairs = zip(pictures, assess(analyser, pictures), strict=True)
    clear = [(pixels, result) for pixels, result in pairs if result.borderline is False][: int(count)]
    for measure, (damage, degrees) in DAMAGE.items():
        for degree in degrees:
            spoiled = (np.ascontiguousarray(damage(pixels, result.tongue.box, degree)) for pixels, result in clear)
            found = list(unchecked(analyser, spoiled))
            median = np.median([getattr(quality, measure) for _, quality, _ in found])
            turned = (marked != (clear[index][1].finding == "tooth_marked") for index, _, marked in found)
            refused = sum(quality.fault(analyser.limits) is not None for _, quality, _ in found)
            print(f"{measure} {median:.4g} (damage {degree}): turned {share(turned)}, refused {refused}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Two tests of whether regions are what a finding rests on. `evaluate` says whether they lie on labelled marks.

usage: regions.py LABELS.csv [PHOTOS]
Each shipped model stands beside boxes of the same number and size at random places on the border.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import torch

from common import analyser_of, assess, share
from tonguereport.analysis.crops import centre, crop_tongue
from tonguereport.analysis.outputs import classify
from tonguereport.common.geometry import filled, outlines
from tonguereport.training.data.dataset import read_examples
from tonguereport.training.data.preparation import mask_of, photo_of
from tonguereport.training.evaluation.metrics import estimate


def border(mask):
    """Points just inside the sides and tip of the reference mask."""
    _, top, width, height = cv2.boundingRect(mask)
    edge = cv2.findContours(
        filled(outlines(mask > 127)[0], mask.shape[::-1]), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
    )[0][0][:, 0]
    edge = edge[edge[:, 1] > top + 0.3 * height]
    down, across = np.gradient(cv2.GaussianBlur(mask.astype(np.float32), (0, 0), width / 30))
    normals = np.column_stack([across[edge[:, 1], edge[:, 0]], down[edge[:, 1], edge[:, 0]]])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9
    return edge + 0.04 * width * normals


def scattered(boxes, mask, random):
    points = border(mask)
    return [(*(random.choice(points) - np.divide(box[2:], 2)).astype(int), *box[2:]) for box in boxes]


def holds(box, point):
    return box[0] <= point[0] <= box[0] + box[2] and box[1] <= point[1] <= box[1] + box[3]


def smoothed(pixels, boxes, width):
    cover = np.zeros(pixels.shape[:2], np.float32)
    for box in boxes:
        cv2.rectangle(cover, tuple(map(int, box)), 1, -1)
    cover = np.minimum(2 * cv2.GaussianBlur(cover, (0, 0), width / 50), 1)
    return cv2.blendLinear(cv2.GaussianBlur(pixels, (0, 0), width / 25), pixels, cover, 1 - cover)


def mean(values):
    figure = estimate(np.mean, list(values))
    return f"{figure['value']:.2f} ({figure['interval'][0]:.2f} to {figure['interval'][1]:.2f}), n = {figure['n']}"


def placed_boxes(results, masks, random):
    own = [[region.box for region in result.regions] for result in results]
    return {"its own": own, "random": [scattered(boxes, mask, random) for boxes, mask in zip(own, masks, strict=True)]}


def check_smoothing(analyser, pictures, masks, results):
    for name, boxes in placed_boxes(results, masks, np.random.default_rng(0)).items():
        changed = (
            smoothed(*parts, result.tongue.box[2]) for *parts, result in zip(pictures, boxes, results, strict=True)
        )
        pairs = zip(results, assess(analyser, changed), strict=True)
        falls = (before.probability - after.probability for before, after in pairs if after.finding)
        print(f"  smoothing {name} boxes: probability falls by {mean(falls)}")


def check_random_weights(analyser, pictures, results):
    outlined = zip(pictures, results, strict=True)
    crops = [
        crop_tongue(pixels, np.array(result.tongue.outline), analyser.preprocessing) for pixels, result in outlined
    ]

    def hottest_places():
        for crop in crops:
            cam, band = classify(analyser.classifier, [crop], analyser.device)[0].cam, centre(crop.layers)[..., 3]
            heat = cv2.resize(cam, band.shape[::-1], interpolation=cv2.INTER_CUBIC) * (band > 0)
            yield centre(crop.places)[np.unravel_index(heat.argmax(), heat.shape)] if heat.any() else (-1, -1)

    def in_a_box():
        pairs = zip(results, hottest_places(), strict=True)
        return share(any(holds(region.box, place) for region in result.regions) for result, place in pairs)

    trained = in_a_box()
    torch.manual_seed(0)
    for weight in analyser.classifier.parameters():
        weight.copy_(weight.flatten()[torch.randperm(weight.numel())].view_as(weight))
    print(f"  the hottest place is in a box: trained weights {trained}; shuffled {in_a_box()}")


def main(labels, count=100):
    marked = [example for example in read_examples(Path(labels), split="val") if example.label]
    marked = marked[:: len(marked) // int(count)][: int(count)]
    photos = [photo_of(example).pixels for example in marked]
    paths = (Path(labels).parent / "masks" / f"{example.path.stem}.png" for example in marked)
    references = [mask_of(path, pixels.shape[1::-1]) for path, pixels in zip(paths, photos, strict=True)]
    for name in ("default", "paper"):
        print(name, flush=True)
        analyser = analyser_of(name)
        found = (
            result for result in zip(photos, references, assess(analyser, photos), strict=True) if result[2].regions
        )
        pictures, masks, results = zip(*found, strict=True)
        check_smoothing(analyser, pictures, masks, results)
        check_random_weights(analyser, pictures, results)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""What the model benchmarks share: photos in, assessments out, and the ways in which photos get spoiled."""

from itertools import batched

import cv2
import numpy as np
import torch

from tonguereport.analysis.analyser import Analyser
from tonguereport.analysis.modelfile import load_model
from tonguereport.intake.photos import Photo
from tonguereport.training.evaluation.metrics import rate


def analyser_of(name):
    return Analyser(load_model(name), torch.device("cpu"))


def as_photo(pixels):
    return Photo(np.ascontiguousarray(pixels), pixels.shape[1::-1])


def assess(analyser, pictures):
    batches = batched(map(as_photo, pictures), analyser.batch_size)
    return [result for batch in batches for result in analyser.assess(batch)]


def share(flags):
    figure = rate(flags)
    if not figure["n"]:
        return "0/0"
    low, high = figure["interval"]
    return f"{figure['k']}/{figure['n']} = {figure['value']:.1%} ({low:.1%} to {high:.1%})"


def gained(pixels, gains):
    return cv2.transform(pixels, np.diag(np.broadcast_to(gains, 3)).astype(float))


def compressed(pixels, quality):
    encoded = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB)


def widened(pixels, factor):
    """Surround the photo with its own mean edge colour, `factor` times its width on each side."""
    margin = round(factor * pixels.shape[1])
    colour = np.concatenate([pixels[:, 0], pixels[:, -1], pixels[-1]]).mean(0).tolist()
    return cv2.copyMakeBorder(pixels, *[margin] * 4, cv2.BORDER_CONSTANT, value=colour)


def tilted(pixels, degrees):
    """Turn the photo on a canvas that is large enough to keep the tongue."""
    pixels = widened(pixels, 0.08)
    height, width = pixels.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    return cv2.warpAffine(pixels, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def hazy(pixels, left):
    """Mix in white light, which leaves this share of the contrast."""
    return compressed(cv2.convertScaleAbs(pixels, None, left, 235 * (1 - left)), 90)

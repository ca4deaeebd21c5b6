"""Photos a second in training the paper's CNN: the product's loop against a plain float32 one.

usage: training_speed.py LABELS.csv [STEPS]
The product's step skips silent units, so it is timed on new weights, where half are active, and on trained ones.
"""

import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import nn

from tonguereport.analysis.crops import centre
from tonguereport.analysis.device import choose_device
from tonguereport.analysis.modelfile import load_model
from tonguereport.analysis.networks.loading import for_inference, segmenter_of
from tonguereport.analysis.networks.paper import PaperCnn
from tonguereport.common.progress import silent
from tonguereport.common.tuning import tune_process
from tonguereport.training.data.dataset import read_examples
from tonguereport.training.data.preparation import prepare_course
from tonguereport.training.loop import Checkpoint, fit
from tonguereport.training.recipes import paper

BATCH, WARM_UP = 16, 2


def plain_rate(course, steps, device):
    examples, crops = course.examples, [course.crops[index] for index in range(len(course.crops))]
    blocks = (
        (nn.Conv2d(*pair, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)) for pair in pairwise((3, 64, 128, 128, 128, 128))
    )
    dense = (nn.Flatten(), nn.Dropout(0.7), nn.Linear(128 * 49, 256), nn.ReLU(), nn.Linear(256, 2))
    network = nn.Sequential(*(layer for block in blocks for layer in block), *dense).to(device)
    optimiser, times = torch.optim.Adam(network.parameters()), []
    images = torch.from_numpy(np.stack([centre(crop)[..., :3] for crop in crops])).permute(0, 3, 1, 2).contiguous()
    labels = torch.tensor([int(example.label) for example in examples])
    for _ in range(steps):
        times.append(time.perf_counter())
        chosen = torch.randint(len(crops), (BATCH,))
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(images[chosen].to(device) / 255), labels[chosen].to(device)).backward()
        optimiser.step()
    return BATCH / np.mean(np.diff(times[WARM_UP:]))


def own_rate(network, course, steps, device):
    times = []

    def timed(items, *_):
        for item in items:
            times.append(time.perf_counter())
            yield item

    with tempfile.TemporaryDirectory() as folder:
        recipe = paper.recipe(network, course, steps, fine_tuning=False)
        fit(recipe, device, 0, Checkpoint(Path(folder, "checkpoint"), ""), timed)
    return BATCH / np.mean(np.diff(times[WARM_UP:]))


def main(labels, steps=12):
    shipped, device = load_model("paper"), choose_device("auto")
    segmenter, some = for_inference(segmenter_of(shipped), device), read_examples(Path(labels), split="train")[::64]
    work = prepare_course(some, segmenter, paper.crop_of, device, silent), int(steps), device
    plain = plain_rate(*work)
    tune_process()
    own = own_rate(PaperCnn().initialise(), *work)
    print(f"{own:.1f} photos a second against {plain:.1f}, {own / plain:.1f} times as fast")


if __name__ == "__main__":
    main(*sys.argv[1:])

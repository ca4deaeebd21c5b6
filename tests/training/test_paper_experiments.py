import numpy as np
import pytest
import timm
import torch

from other_methods import Border, Li, Shao, Wang
from paper_experiments import VARIANTS
from phantoms import SEVERE_MARKS, draw_phantom
from support import cli, phantom
from tonguereport.analysis.crops import crop_tongue
from tonguereport.analysis.modelfile import load_model
from tonguereport.analysis.networks.loading import classifier_of
from tonguereport.analysis.networks.paper import PaperCnn
from tonguereport.common.geometry import outlines
from tonguereport.training.data.course import Course
from tonguereport.training.data.example import Example
from tonguereport.training.recipes import paper


@pytest.mark.parametrize(
    ("kernel", "depth", "field"), [(3, 5, 94), (5, 5, 156), (7, 5, 218), (3, 3, 22), (3, 4, 46), (3, 6, 190)]
)
def test_receptive_fields_are_the_papers(kernel, depth, field):
    network, image = PaperCnn(kernel, depth, width=2), torch.ones((1, 3, 1, 512), requires_grad=True)
    features = image
    for layer in network.convolutions:
        features = torch.nn.functional.conv2d(features, torch.ones_like(layer.weight), padding=layer.padding)
        features = torch.nn.functional.avg_pool2d(features, (1, 2))
    features[..., features.shape[-1] // 2].sum().backward()
    assert network.receptive_field == image.grad[0, 0].count_nonzero() == field


@pytest.mark.parametrize("shape", VARIANTS, ids=str)
def test_each_variant_learns(shape):
    torch.manual_seed(0)
    network, tongue = PaperCnn(**shape).initialise(), phantom("severe")
    layers = crop_tongue(tongue.pixels, outlines(tongue.mask)[0], paper.PREPROCESSING).layers
    recipe = paper.recipe(network, Course([Example(None, label=one) for one in (True, False)], [layers] * 2), 1, False)
    batch = [torch.from_numpy(np.stack([part])) for part in recipe.draw(np.random.default_rng(0))]
    (before := recipe.loss(*batch)).backward()
    assert all(parameter.grad.any() for parameter in network.parameters())
    torch.optim.SGD(network.parameters(), 1e-4).step()
    assert recipe.loss(*batch) < before


def test_a_variant_is_stored_with_its_shape(labelled):
    cli("train", labelled, "--arch", "paper", "--depth", 4, "--width", 16, "--steps", 1, "--out", "small")
    assert [layer.out_channels for layer in classifier_of(load_model("small")).convolutions] == [64, 16, 16, 16]
    assert "--arch paper" in cli("train", labelled, "--depth", 4, "--out", "other", expect=2)


@pytest.fixture(scope="module")
def borders():
    """Unmarked and marked in turn."""
    tongues = (draw_phantom(seed, SEVERE_MARKS if seed % 2 else ()) for seed in range(8))
    return [Border.of(one.pixels, outlines(one.mask)[0]) for one in tongues]


@pytest.mark.parametrize("method", [Wang, Shao, lambda: Li(timm.create_model("resnet18", features_only=True))])
def test_each_comparison_method_tells_phantoms_apart(method, borders):
    torch.manual_seed(0)
    method = method()
    features = list(map(method.describe, borders))
    clean, marked = method.score(features[:6], np.arange(6) % 2 == 1, features[6:])
    assert clean < 0 <= marked

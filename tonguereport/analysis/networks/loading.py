"""Between networks and the tensors of a model file."""

import numpy as np
import torch
from torch import nn

from tonguereport.analysis.device import moved
from tonguereport.analysis.modelfile import Model
from tonguereport.analysis.networks.classifier import Classifier
from tonguereport.analysis.networks.markmap import MarkMap
from tonguereport.analysis.networks.paper import PaperCnn
from tonguereport.analysis.networks.rimnet import RimNet
from tonguereport.analysis.networks.segmenter import Segmenter
from tonguereport.common.errors import ModelError
from tonguereport.records import Note

# By the architecture that a model file names. Release 0.1 called its own `default`.
CLASSIFIERS: dict[str, type[Classifier]] = {"mark_map": MarkMap, "default": RimNet, "paper": PaperCnn}


def stored_tensors(role: str, network: nn.Module) -> dict[str, np.ndarray]:
    """Kernels and matrices go in half precision. Statistics and biases are few, and need their range."""
    return {
        f"{role}.{key}": (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous().numpy().copy()
        for key, tensor in network.state_dict().items()
    }


def segmenter_of(model: Model) -> Segmenter:
    return _filled(Segmenter(), "segmenter", model)


def classifier_of(model: Model) -> Classifier:
    description = model.description
    if description.architecture not in CLASSIFIERS:
        raise ModelError(Note("error.unknown_classifier", {"model": model.name}))
    return _filled(CLASSIFIERS[description.architecture](**description.options), "classifier", model)


def for_inference[Network: nn.Module](network: Network, device: torch.device) -> Network:
    """Freeze the network, fold each batch norm into the convolution before it, and move it to the device."""
    network.eval()
    for block in list(network.modules()):
        if isinstance(block, nn.Sequential) and len(block) > 1:
            convolution, norm = block[0], block[1]
            if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                block[0], block[1] = nn.utils.fuse_conv_bn_eval(convolution, norm), nn.Identity()
    return moved(network.requires_grad_(False), device)


def _filled[Network: nn.Module](network: Network, role: str, model: Model) -> Network:
    prefix = f"{role}."
    own = {key.removeprefix(prefix): torch.tensor(x) for key, x in model.tensors.items() if key.startswith(prefix)}
    try:
        network.load_state_dict(own)
    except RuntimeError as error:
        raise ModelError(Note("error.unfit_weights", {"model": model.name})) from error
    return network

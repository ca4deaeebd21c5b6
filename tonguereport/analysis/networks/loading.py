"""Between networks and the tensors of a model file."""

from typing import TypeVar

import numpy as np
import torch
from torch import nn

from tonguereport.analysis.modelfile import Model
from tonguereport.analysis.networks.classifier import Classifier
from tonguereport.analysis.networks.marknet import MarkNet
from tonguereport.analysis.networks.paper import PaperCnn
from tonguereport.analysis.networks.segmenter import Segmenter
from tonguereport.common.errors import ModelError

CLASSIFIERS: dict[str, type[Classifier]] = {"default": MarkNet, "paper": PaperCnn}
Network = TypeVar("Network", bound=nn.Module)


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
        raise ModelError(f"The model {model.name} holds no classifier that this release knows.")
    return _filled(CLASSIFIERS[description.architecture](**description.options), "classifier", model)


def for_inference(network: Network, device: torch.device) -> Network:
    """Freeze the network, fold each batch norm into the convolution before it, and move it to the device."""
    network.eval()
    for block in list(network.modules()):
        if isinstance(block, nn.Sequential) and len(block) > 1:
            convolution, norm = block[0], block[1]
            if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                block[0], block[1] = nn.utils.fuse_conv_bn_eval(convolution, norm), nn.Identity()
    network.requires_grad_(False).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def _filled(network: Network, role: str, model: Model) -> Network:
    prefix = f"{role}."
    own = {key.removeprefix(prefix): torch.tensor(x) for key, x in model.tensors.items() if key.startswith(prefix)}
    try:
        network.load_state_dict(own)
    except RuntimeError as error:
        raise ModelError(f"The weights in the model {model.name} do not fit its {role}.") from error
    return network

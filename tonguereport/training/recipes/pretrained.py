"""ImageNet starting weights, fetched through timm."""

from torch import nn
lazy import timm

from tonguereport.common.errors import SetupError


def load_imagenet(encoder: nn.Module, name: str) -> None:
    """Fill an encoder whose tensors come in the same order as the first tensors of the timm model `name`."""
    try:
        source = timm.create_model(name, pretrained=True).state_dict().values()
    except (OSError, RuntimeError) as error:
        raise SetupError(
            f"The starting weights timm/{name} could not be downloaded ({error}). "
            "Connect to the internet, or start from a shipped model with --init."
        ) from error
    own = encoder.state_dict().items()
    encoder.load_state_dict({key: new.view_as(old) for (key, old), new in zip(own, source, strict=False)})

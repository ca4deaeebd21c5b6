"""ImageNet starting weights, fetched through timm, and how they are trained further."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from torch import nn

from tonguereport.common.errors import SetupError
from tonguereport.training.loop import Lesson, warm_cosine

CONVNEXT = "convnext_atto.d2_in1k"
BATCH, _SHARD = 16, 8
# At four times this rate, ConvNeXt loses more of what it knows than it learns.
_ENCODER_RATE, _HEAD_RATE, _FINE_TUNING = 1e-4, 1.5e-3, 0.3


def load_imagenet(encoder: nn.Module, name: str) -> None:
    """Fill an encoder whose tensors come in the same order as the first tensors of the timm model `name`."""
    import timm

    try:
        source = timm.create_model(name, pretrained=True).state_dict().values()
    except (OSError, RuntimeError) as error:
        raise SetupError(
            f"The starting weights timm/{name} could not be downloaded ({error}). "
            "Connect to the internet, or start from a shipped model with --init."
        ) from error
    own = encoder.state_dict().items()
    encoder.load_state_dict({key: new.view_as(old) for (key, old), new in zip(own, source, strict=False)})


def convnext_lesson(
    network: nn.Module,
    parameters: Iterable[tuple[str, nn.Parameter]],
    steps: int,
    fine_tuning: bool,
    draw: Callable[[np.random.Generator], Sequence[np.ndarray | float]],
    loss: Callable[..., torch.Tensor],
) -> Lesson:
    """Slow for the pretrained encoder, and fast for the new layers above it."""
    kinds = [((name.startswith("encoder"), one.ndim > 1), one) for name, one in parameters]
    groups = [
        {
            "params": [one for kind, one in kinds if kind == (known, decays)],
            "lr": (_ENCODER_RATE if known else _HEAD_RATE) * (_FINE_TUNING if fine_tuning else 1),
            "weight_decay": 0.05 if decays else 0,
        }
        for known in (True, False)
        for decays in (True, False)
    ]
    # Halfway between its start and its end, a fine-tuned network has learnt most and forgotten little.
    averaged = frozenset({1, steps} if fine_tuning else ())
    optimiser = torch.optim.AdamW(groups, fused=True)
    return Lesson(
        network,
        optimiser,
        steps,
        warm_cosine(steps),
        draw,
        loss,
        BATCH,
        _SHARD,
        max_gradient_norm=3,
        averaged_steps=averaged,
    )

"""What the default model's two networks are asked to say of a labelled photo."""

from torch import Tensor
from torch.nn import functional

from tonguereport.training.data.dataset import Example

UNKNOWN = -1


def targets_of(example: Example) -> tuple[int, int]:
    """The number of marks, and 1 for severe or 0 for light. A marked tongue may leave either unknown."""
    count = (example.marks or UNKNOWN) if example.label else 0
    return count, {"light": 0, "severe": 1}.get(example.grade or "", UNKNOWN)


def grade_loss(log_odds: Tensor, severe: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(log_odds, (severe == 1).float(), (severe != UNKNOWN).float())

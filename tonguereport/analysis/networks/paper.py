"""The CNN of Sun et al. (2019), section 3.2."""

from itertools import pairwise
from typing import Self, cast

from torch import Tensor, nn
from torch.nn import functional

from tonguereport.analysis.crops import INPUT_SIZE, TONGUE_COLOUR
from tonguereport.analysis.networks.classifier import Classifier, Scores
from tonguereport.analysis.networks.layers import Standardise

# The paper leaves this open, as it does the padding, which here keeps each map's size.
_HIDDEN_UNITS = 256


class PaperCnn(Classifier):
    """Convolution, ReLU and 2x2 pooling `depth` times, then two dense layers. The defaults are the paper's best."""

    def __init__(self, kernel: int = 3, depth: int = 5, width: int = 128) -> None:
        super().__init__()
        self.standardise = Standardise(TONGUE_COLOUR, 40)
        widths = [3, 64, *[width] * (depth - 1)]
        self.kernel = kernel
        self.convolutions = nn.ModuleList(nn.Conv2d(*pair, kernel, padding=kernel // 2) for pair in pairwise(widths))
        self.hidden = nn.Linear(width * (INPUT_SIZE >> depth) ** 2, _HIDDEN_UNITS)
        self.classes = nn.Linear(_HIDDEN_UNITS, 2)

    @property
    def receptive_field(self) -> int:
        """How many pixels across one output of the last pooling sees, as in the paper's Tables 2 and 3."""
        return 1 + sum(self.kernel << index for index in range(len(self.convolutions)))

    def initialise(self) -> Self:
        """He's initialisation, with each unit's weights summing to zero so that none starts out silent."""
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                weight = nn.init.kaiming_normal_(layer.weight).data
                weight -= weight.mean(tuple(range(1, weight.ndim)), keepdim=True)
                nn.init.zeros_(cast(Tensor, layer.bias))
        # The two class scores start as exact opposites and stay so. Grad-CAM of their difference is then
        # Grad-CAM of the tooth-marked score.
        self.classes.weight.data = self.classes.weight.data[1] * Tensor([[-0.05], [0.05]])
        return self

    def look(self, images: Tensor) -> tuple[dict[str, Tensor], None]:
        features, stages = self.standardise(images), {}
        for index, convolution in enumerate(self.convolutions):
            features = convolution(functional.max_pool2d(features, 2) if index else features).relu_()
            stages[f"conv{index + 1}"] = features
        return stages, None

    def head(self, features: Tensor, band: Tensor) -> Scores:
        return Scores(self.dense(functional.max_pool2d(features, 2).flatten(1)), None)

    def dense(self, pooled: Tensor) -> Tensor:
        """The log-odds of the two-way softmax."""
        unmarked, marked = self.classes(self.hidden(pooled).relu()).float().unbind(1)
        return marked - unmarked

"""What Grad-CAM and the training loop need from a tooth-mark classifier."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor, nn

from tonguereport.analysis.networks.overview import Overview


class Scores(NamedTuple):
    """Log-odds per photo. `severe` is against light, given marks, and is None for a network that does not grade."""

    marked: Tensor
    severe: Tensor | None


class Classifier(nn.Module, ABC):
    """A network split at its Grad-CAM layer, so that only the head is ever differentiated to explain a photo."""

    #: A second network, where there is one, whose opinion is averaged with this one's.
    overview: Overview | None

    @abstractmethod
    def stages(self, images: Tensor) -> dict[str, Tensor]:
        """The output of every convolutional stage, in order. The last is the Grad-CAM layer."""

    @abstractmethod
    def head(self, features: Tensor, band: Tensor) -> Scores:
        """Score the Grad-CAM layer's output. `band` is nonzero along the tongue's border, at the input's size."""

    def features(self, images: Tensor) -> Tensor:
        return self.stages(images).popitem()[1]

    def forward(self, images: Tensor, band: Tensor) -> Scores:
        return self.head(self.features(images), band)

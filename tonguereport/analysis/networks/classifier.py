"""What Grad-CAM and the training loop need from a tooth-mark classifier."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor, nn

MOST_COUNTED = 7


class Scores(NamedTuple):
    """Log-odds per photo. `severe` is against light, given marks, and is None for a head that does not grade."""

    marked: Tensor
    severe: Tensor | None


class Impression(NamedTuple):
    """Log-odds per photo, from the whole picture: of at least one mark, two and so on, of severe, of an underside."""

    at_least: Tensor
    severe: Tensor
    underside: Tensor | None = None

    @property
    def count_if_marked(self) -> Tensor:
        chances = self.at_least.sigmoid().cummin(1).values + 1e-6
        return chances.sum(1) / chances[:, 0]


class Classifier(nn.Module, ABC):
    """A network split at its Grad-CAM layer, so that only the head is ever differentiated to explain a photo."""

    @abstractmethod
    def look(self, images: Tensor) -> tuple[dict[str, Tensor], Impression | None]:
        """The output of every convolutional stage, in order. The last is the Grad-CAM layer."""

    @abstractmethod
    def head(self, features: Tensor, band: Tensor) -> Scores:
        """Score the Grad-CAM layer's output. `band` is nonzero along the tongue's border, at the input's size."""

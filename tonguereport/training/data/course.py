"""The prepared photos that a classifier learns from."""

from dataclasses import dataclass, field

import numpy as np

from tonguereport.training.data.example import Example
from tonguereport.training.data.store import PictureStore


@dataclass(frozen=True)
class Course:
    """Each of `examples` has a crop, and its `marks` as rows of x, y and length in that crop's pixels.

    `scenes` are whole photos, which teach what an underside is and is not. `undersides` says which each shows.
    """

    examples: list[Example] = field(default_factory=list)
    crops: PictureStore = field(default_factory=PictureStore)
    marks: list[np.ndarray] = field(default_factory=list)
    scenes: PictureStore = field(default_factory=PictureStore)
    undersides: list[bool] = field(default_factory=list)

    def close(self) -> None:
        self.crops.close()
        self.scenes.close()

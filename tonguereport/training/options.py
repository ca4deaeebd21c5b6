"""What `train` can be asked for, and where it keeps its progress."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Literal

_MOST_LESSONS = 2


@dataclass(frozen=True)
class TrainOptions:
    """The options of `tonguereport train`, under the same names."""

    data: Path
    out: Path
    arch: Literal["default", "paper", "segmenter"] = "default"
    init: str | Path | None = None
    segmenter: str | Path | None = None
    steps: int | None = None
    folds: int | None = None
    seed: int = 0
    device: str = "auto"
    labels_name: str | None = None
    overwrite: bool = False
    kernel: int | None = None
    depth: int | None = None
    width: int | None = None

    @property
    def shape(self) -> dict[str, int]:
        """The paper architecture's options, as far as they were given."""
        return {name: value for name in ("kernel", "depth", "width") if (value := getattr(self, name))}

    def checkpoint(self, fold: int = 0, lesson: int = 0) -> Path:
        """Each fold and each network keeps its own until the end, so that resuming repeats none."""
        return self.out.with_name(f"{self.out.name}.{fold}-{lesson}.checkpoint")

    def remove_checkpoints(self) -> None:
        for fold, lesson in product(range(1 + (self.folds or 0)), range(_MOST_LESSONS)):
            self.checkpoint(fold, lesson).unlink(missing_ok=True)

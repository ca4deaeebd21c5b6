"""What `train` can be asked for, and where it keeps its progress."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class TrainOptions:
    """The options of `tonguereport train`, under the same names."""

    data: Sequence[Path]
    out: Path
    arch: Literal["default", "paper", "segmenter"] = "default"
    init: str | Path | None = None
    marks: Sequence[Path] = ()
    mark_class: str | None = None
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

    def checkpoint(self, fold: int = 0) -> Path:
        """Each fold keeps its own until the end, so that resuming repeats none."""
        return self.out.with_name(f"{self.out.name}.{fold}.checkpoint")

    def remove_checkpoints(self) -> None:
        for fold in range(1 + (self.folds or 0)):
            self.checkpoint(fold).unlink(missing_ok=True)

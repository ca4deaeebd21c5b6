"""What `train` can be asked for, and where it keeps its progress."""

import glob
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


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
        for path in self.out.parent.glob(f"{glob.escape(self.out.name)}.*-?.checkpoint"):
            path.unlink()

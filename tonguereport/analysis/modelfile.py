"""The model file: safetensors, with everything else that is needed to use it as JSON in its metadata.

A classifier's file holds the segmenter that it was calibrated with, so that it stands alone. Reading needs no torch.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from tonguereport.analysis.crops import Preprocessing
from tonguereport.analysis.quality import limits_for
from tonguereport.common.errors import ModelError
from tonguereport.common.resources import WEIGHTS
from tonguereport.records import Agreement, ModelInfo, Note

FORMAT_VERSION = 1
#: Raise this with any change to decoding or analysis that can alter a result, so that the model's identity changes.
ANALYSIS_VERSION = 2
SHIPPED = ("default", "paper")
SHORT_HASH = 12
_METADATA_KEY = "tonguereport"


@dataclass(frozen=True)
class Calibration:
    """How a classifier's raw outputs become findings.

    The probability is sigmoid(slope * log-odds + offset). Grad-CAM values are divided by `heat_scale`, the same for
    every photo. On that scale, a peak is a mark with the chance sigmoid((height - mark_level) / mark_softness).
    """

    slope: float
    offset: float
    threshold: float
    borderline_from: float
    borderline_to: float
    heat_scale: float
    mark_level: float
    mark_softness: float
    severe_threshold: float | None


@dataclass(frozen=True)
class Description:
    """`training_photos` has the first characters of the SHA-256 of every photo that was trained or calibrated on."""

    architecture: str
    options: Mapping[str, int] = field(default_factory=dict)
    preprocessing: Preprocessing | None = None
    calibration: Calibration | None = None
    figures: Mapping[str, Any] = field(default_factory=dict)
    training: Mapping[str, Any] = field(default_factory=dict)
    training_photos: Sequence[str] = ()


@dataclass(frozen=True)
class Model:
    name: str
    description: Description
    tensors: Mapping[str, np.ndarray]

    @property
    def calibration(self) -> Calibration:
        if self.description.calibration is None:
            raise ModelError(Note("error.only_segmenter", {"model": self.name}))
        return self.description.calibration

    @property
    def preprocessing(self) -> Preprocessing:
        if self.description.preprocessing is None:
            raise ModelError(Note("error.only_segmenter", {"model": self.name}))
        return self.description.preprocessing

    def info(self) -> ModelInfo:
        calibration, figures = self.calibration, self.description.figures
        limits = limits_for(self.preprocessing.view)
        identity = [_checksum(asdict(self.description), self.tensors), asdict(limits), ANALYSIS_VERSION]
        return ModelInfo(
            self.name,
            hashlib.sha256(json.dumps(identity).encode()).hexdigest(),
            calibration.threshold,
            (calibration.borderline_from, calibration.borderline_to),
            Agreement(
                figures["n"],
                figures["labels"],
                *(figures[name] for name in ("accuracy", "recall", "specificity", "model_labelled")),
            ),
        )

    def to_bytes(self) -> bytes:
        description = asdict(self.description)
        header = {"format_version": FORMAT_VERSION, "checksum": _checksum(description, self.tensors), **description}
        return safetensors.numpy.save(dict(self.tensors), {_METADATA_KEY: json.dumps(header)})


def load_model(source: str | Path) -> Model:
    """Read a shipped model by its name, or a model file by its path."""
    path = WEIGHTS / f"{source}.safetensors" if source in SHIPPED else Path(source)
    named = {"file": str(path)}
    if not path.is_file():
        raise ModelError(Note("error.shipped_model_missing" if source in SHIPPED else "error.model_missing", named))
    try:
        with safetensors.safe_open(path, "np") as file:
            header = json.loads(file.metadata()[_METADATA_KEY])
            if header.pop("format_version") > FORMAT_VERSION:
                raise ModelError(Note("error.model_newer", named))
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        if header.pop("checksum") != _checksum(header, tensors):
            raise ModelError(Note("error.model_checksum", named))
        for key, kind in (("preprocessing", Preprocessing), ("calibration", Calibration)):
            header[key] = header[key] and kind(**header[key])
        # A file cannot pass for a shipped model, since its name keeps its extension.
        return Model(str(source) if source in SHIPPED else path.name, Description(**header), tensors)
    except (
        safetensors.SafetensorError,
        OSError,
        AttributeError,
        KeyError,
        TypeError,
        ValueError,
        RecursionError,
    ) as error:
        raise ModelError(Note("error.model_damaged", named | {"cause": str(error)})) from error


def _checksum(description: Mapping[str, Any], tensors: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for key, tensor in sorted(tensors.items()):
        digest.update(f"{key} {tensor.dtype} {tensor.shape}".encode() + tensor.tobytes())
    return digest.hexdigest()

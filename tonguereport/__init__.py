"""Explained tooth-mark reports from tongue photos.

import tonguereport

result = tonguereport.run("photos", tonguereport.Options(out="reports", lang="zh"))
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tonguereport.common.errors import TongueReportError
from tonguereport.common.options import Options

if TYPE_CHECKING:
    from tonguereport.clinic.pipeline import Result, run

__version__ = "0.2.0"
__all__ = ["Options", "Result", "TongueReportError", "__version__", "run"]


def __getattr__(name: str) -> Any:
    # The pipeline loads the imaging libraries, which `--help` and the archive's listings should not wait for.
    if name in ("Result", "run"):
        return getattr(import_module("tonguereport.clinic.pipeline"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

"""Explained tooth-mark reports from tongue photos.

import tonguereport

result = tonguereport.run("photos", tonguereport.Options(out="reports", lang="zh"))
"""

from tonguereport.common.errors import TongueReportError
from tonguereport.common.options import Options
lazy from tonguereport.clinic.pipeline import Result, run

__version__ = "0.2.0"
__all__ = ["Options", "Result", "TongueReportError", "__version__", "run"]

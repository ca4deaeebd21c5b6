"""Where the shipped templates and weights are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# A wheel carries both folders inside the package. A checkout has them beside it.
_HOME = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

TEMPLATES = _HOME / "templates"
WEIGHTS = _HOME / "weights"

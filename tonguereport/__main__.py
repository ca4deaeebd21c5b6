"""The `tonguereport` command, as a process of its own."""

import atexit
import os
import sys
from typing import Any

from tonguereport.cli import main


def start() -> None:
    """Ends without taking torch apart object by object, which would be a tenth of a short run."""
    code: Any = 1

    @atexit.register  # Before any command's own handlers, and so run after them.
    def leave() -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code or 0)

    try:
        main()
    except SystemExit as end:
        code = end.code
        raise


if __name__ == "__main__":
    start()

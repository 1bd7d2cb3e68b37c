"""What saves time in a process that is loomlog's own, and would be an intrusion in any other."""

import atexit
import os

from loomlog.startup import compiled, xdsl_classes


def prepare(purpose: str) -> None:
    """Before the bulk of the imports. Processes of one `purpose` import much the same."""
    compiled.keep_in_cache(purpose)
    xdsl_classes.adjust_on_import()


def skip_teardown(status: int) -> None:
    """Once threads and exit functions are done, Python would take every module apart: a tenth of a small command."""
    atexit.register(id, _Exit(status))


class _Exit:
    """`atexit` lets go of its functions' arguments when it has called them all."""

    def __init__(self, status: int) -> None:
        self._status = status

    def __del__(self) -> None:
        os._exit(self._status)

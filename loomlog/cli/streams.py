"""Standard streams that take all that is written to them, or raise."""

import io
import os
import sys
from typing import TextIO

from loomlog.files import WholeWriter


def _replacement(descriptor: int, given: TextIO | None) -> TextIO:
    file = WholeWriter(descriptor)
    return io.TextIOWrapper(file, given.encoding if given else "utf-8", "backslashreplace", write_through=True)


def install() -> None:
    # A closed descriptor would go to the next file that is opened. With these, input and output still fail.
    for stream, mode in ((sys.stdin, os.O_WRONLY), (sys.stdout, os.O_RDONLY), (sys.stderr, os.O_WRONLY)):
        if stream is None:
            os.set_inheritable(os.open(os.devnull, mode), True)
    sys.stdin = sys.stdin or open(0, closefd=False)  # noqa: SIM115
    sys.stdout, sys.stderr = _replacement(1, sys.stdout), _replacement(2, sys.stderr)

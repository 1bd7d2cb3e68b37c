"""Standard streams that take all that is written to them, or raise."""

import io
import os
import sys
from select import select
from typing import TYPE_CHECKING, TextIO

from loomlog.files import OutputError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _Whole(io.FileIO):
    """Python's own drops the rest of a short write under `-u`, and otherwise keeps it to fail again at exit."""

    def write(self, data: "ReadableBuffer") -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while rest:
                if (written := super().write(rest)) is None:  # another process made it non-blocking
                    select([], [self], [])
                rest = rest[written:]
        except BrokenPipeError:  # click ends quietly
            raise
        except OSError as error:
            raise OutputError(error.errno, error.strerror) from error
        return len(whole)


def _replacement(descriptor: int, given: TextIO | None) -> TextIO:
    file = _Whole(descriptor, "w", closefd=False)
    return io.TextIOWrapper(file, given.encoding if given else "utf-8", "backslashreplace", write_through=True)


def install() -> None:
    # A closed descriptor would go to the next file that is opened. With these, input and output still fail.
    for stream, mode in ((sys.stdin, os.O_WRONLY), (sys.stdout, os.O_RDONLY), (sys.stderr, os.O_WRONLY)):
        if stream is None:
            os.set_inheritable(os.open(os.devnull, mode), True)
    sys.stdin = sys.stdin or open(0, closefd=False)  # noqa: SIM115
    sys.stdout, sys.stderr = _replacement(1, sys.stdout), _replacement(2, sys.stderr)

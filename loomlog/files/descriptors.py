"""Files that are open already, and the paths that name them."""

import io
import os
import re
import select
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

STANDARD_STREAM = "-"

_MOST_LINKS = 40  # as in Linux


class OutputError(OSError):
    """An open descriptor, such as standard output, takes no more."""


class Descriptor(NamedTuple):
    number: int
    is_ours: bool = True  # or else another process's


def descriptor_of(output: str | Path) -> Descriptor | None:
    """That of `-`, /dev/stdout, /dev/fd/3 or a link to one. `realpath` would go on to the file behind it."""
    if output == STANDARD_STREAM:
        return Descriptor(1)
    path = output if isinstance(output, Path) else Path(output)
    if not (path.name.isdigit() or ".." in path.parts or os.path.islink(path)):  # noqa: PTH114
        return None  # as most are; the rest takes a system call for each folder on the way
    for _ in range(_MOST_LINKS):
        path = Path(os.path.realpath(path.parent), path.name)
        if found := re.fullmatch(r"(/proc/[0-9]+)(?:/task/[0-9]+)?/fd/([0-9]{1,9})", str(path)):
            return Descriptor(int(found[2]), found[1] == os.path.realpath("/proc/self"))
        try:
            path = path.parent / path.readlink()
        except OSError:
            break
    return None


def is_standard_output(output: str | Path) -> bool:
    return descriptor_of(output) == Descriptor(1)


class WholeWriter(io.FileIO):
    """Python's own drops the rest of a short write under `-u`, and otherwise keeps it to fail again at exit."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor, "w", closefd=False)

    def write(self, data: "ReadableBuffer") -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while rest:
                if (written := super().write(rest)) is None:  # another process made it non-blocking
                    room = select.poll()
                    room.register(self, select.POLLOUT)
                    room.poll()
                rest = rest[written:]
        except BrokenPipeError:  # click ends quietly
            raise
        except OSError as error:
            raise OutputError(error.errno, error.strerror) from error
        return len(whole)

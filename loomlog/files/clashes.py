"""What one command reads and writes, so that no output is also an input or another output.

Whichever of the two is noted second raises. Outside `guarded`, as in the Python API, nothing is kept.
"""

import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from loomlog.diagnostics import LoomlogError, Span
from loomlog.files.descriptors import STANDARD_STREAM, descriptor_of

_Identity = tuple[int, int]
Place = Callable[[], Span] | None  # asked only for a message


class Clash(LoomlogError):
    """It ends the command, also where a file that cannot be read would not."""


@dataclass
class _Files:
    """Each has the name under which it first came."""

    read: dict[_Identity, str] = field(default_factory=dict)
    replaced: dict[_Identity, str] = field(default_factory=dict)
    streamed: dict[_Identity, str] = field(default_factory=dict)
    rewritten: set[str] = field(default_factory=set)


_files: ContextVar[_Files | None] = ContextVar("files", default=None)


@contextmanager
def guarded() -> Iterator[None]:
    token = _files.set(_Files())
    try:
        yield
    finally:
        _files.reset(token)


def status_of(path: Path) -> os.stat_result:
    """Of the file that writing would replace, also where `..` follows a folder that is not there yet."""
    try:
        return path.stat()
    except FileNotFoundError:
        if ".." not in path.parts and not path.is_symlink():
            raise
        return Path(os.path.realpath(path)).stat()


def _status(path: str | Path) -> os.stat_result:
    try:
        return os.stat(path)  # noqa: PTH116
    except OSError:  # a `Path` costs several times as much, and drops a final slash
        return status_of(Path(path))


def _identity(path: str | Path, standard: IO[Any]) -> _Identity | None:
    """None unless it is a regular file: a terminal or a pipe loses nothing by being read and written."""
    try:
        found = os.fstat(standard.fileno()) if path == STANDARD_STREAM else _status(path)
    except (OSError, ValueError):
        return None
    return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None


def note_input(path: str | Path, mentioned_at: Span | None = None) -> None:
    files = _files.get()
    if files and str(path) not in files.rewritten and (identity := _identity(path, sys.stdin)):
        name = files.read.setdefault(identity, "standard input" if path == STANDARD_STREAM else str(path))
        if output := files.replaced.get(identity) or files.streamed.get(identity):
            raise _destroys(output, name, mentioned_at)


def note_output(path: str | Path, place: Place = None) -> None:
    if not (files := _files.get()) or not (identity := _identity(path, sys.stdout)):
        return
    name = "standard output" if path == STANDARD_STREAM else str(path)
    if identity in files.read:
        raise _destroys(name, files.read[identity], place() if place else None)
    if descriptor_of(path):
        files.streamed.setdefault(identity, name)
    else:
        files.replaced.setdefault(identity, name)
        if identity == _identity(STANDARD_STREAM, sys.stderr):
            files.streamed.setdefault(identity, "standard error")
    if identity in files.replaced and identity in files.streamed:
        raise _shared(files.replaced[identity], files.streamed[identity], place)


def note_outputs(outputs: Iterable[tuple[Path, Place]]) -> None:
    """Of files that are written together. A descriptor, a pipe or a device takes one after the other."""
    seen: dict[str, Path] = {}
    for path, place in outputs:
        note_output(path, place)
        if descriptor_of(path) or (os.path.exists(path) and not _identity(path, sys.stdout)):  # noqa: PTH110
            continue
        if (real := os.path.realpath(path)) in seen:
            raise _shared(str(path), str(seen[real]), place)
        seen[real] = path


def permit_rewriting(path: str, output: str | None) -> bool:
    """Notes an input that `output` may replace, and says whether it will. Any other use of that file still clashes."""
    identity = _identity(path, sys.stdin)
    if not (identity and output) or descriptor_of(output) or identity != _identity(output, sys.stdout):
        note_input(path)
        return False
    if files := _files.get():
        files.rewritten.add(path)
    return True


def _destroys(output: str, given: str, place: Span | None) -> Clash:
    cause = "it is an input" if output == given else f"it is the same file as {given}, which is an input"
    return Clash("file", f"cannot write {output}: {cause}", place, help="write to another file")


def _shared(output: str, other: str, place: Place) -> Clash:
    cause = "two outputs name it" if output == other else f"it is the same file as {other}, which is an output too"
    span = place() if place else None
    return Clash("file", f"cannot write {output}: {cause}", span, help="give each output a file of its own")

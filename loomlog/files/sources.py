"""Finds the file of C, Triton, HIP or OpenCL that debug information names, which may name anything."""

import os
import re
import stat
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from loomlog.dependencies import lookup
from loomlog.diagnostics import Frame, Source
from loomlog.files.clashes import note_input

_SUFFIXES = {".py", ".hip", ".cu", ".cuh", ".cl", ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx", ".inl"}
_MOST_BYTES = 4 << 20
_MOST_FOLDERS = 8  # of the end of a path, that a moved file is looked for under
_TOKEN_START = re.compile(rb"\b\w|[^\w\s]")


class _File(NamedTuple):
    source: Source
    lines: list[bytes]  # a compiler counts columns in bytes
    checksums: set[str]
    modified: int


@lookup
def find_source(frame: Frame, beside: str) -> Source | None:
    """`beside` is the input whose debug information has the `frame`. The result is named by a path that exists.

    None if the file cannot be read, or has changed in a way that shows. One that is found is an input of the command.
    """
    with suppress(OSError, ValueError):  # the working folder may be gone, and a name may have a null byte
        for path in _candidates(frame, Path(os.path.abspath(beside))):  # noqa: PTH100, which would keep `..`
            if file := _read(path):
                if _is_unchanged(file, frame, beside):
                    note_input(file.source.name)
                    return file.source
                if not frame.checksum:  # one further away is more likely to be another file
                    break
    return None


def is_source(name: str) -> bool:
    """Whether it is named as a file that people write, rather than as IR."""
    return Path(name).suffix in _SUFFIXES


def seconds_newer(source: Source, frame: Frame, beside: str) -> float:
    """How long after `beside` the `source` of its `frame` was written. 0 if a checksum shows that it is the same."""
    try:
        return 0 if frame.checksum else max(Path(source.name).stat().st_mtime - Path(beside).stat().st_mtime, 0)
    except (OSError, ValueError):  # code that was compiled here is no file
        return 0


def _candidates(frame: Frame, given: Path) -> Iterator[Path]:
    """Only a checksum can tell that a file under a shorter path, or a bare name in another folder, is the same."""
    stated = Path(frame.folder, frame.file)
    if stated.suffix not in _SUFFIXES:
        return
    near = [given, *given.parents] if os.path.isdir(given) else list(given.parents)  # noqa: PTH112
    folders = [*(near if frame.checksum or stated.parts[1:] else near[:1]), Path.cwd()]
    parts = stated.parts[stated.is_absolute() :][-_MOST_FOLDERS:]
    endings = [Path(*parts[start:]) for start in range(len(parts))] if frame.checksum else []
    yield from dict.fromkeys(folder / path for path in (stated, *endings) for folder in folders)


def _read(path: Path) -> _File | None:
    try:
        status = path.stat()
        real = path.resolve()
        if not stat.S_ISREG(status.st_mode) or status.st_size > _MOST_BYTES or real.suffix not in _SUFFIXES:
            return None
        here = Path.cwd()
        names = [real] if ".." in path.parts else [path, real]
        name = next((each.relative_to(here) for each in names if each.is_relative_to(here)), names[0])
        return _loaded(str(name), real, status.st_mtime_ns, status.st_size)
    except OSError:
        return None


@lru_cache(32)
def _loaded(name: str, path: Path, modified: int, size: int) -> _File | None:
    import hashlib  # it loads OpenSSL

    with path.open("rb") as file:
        data = file.read(size)
    clean = with_plain_lines(data)
    checksums = {hashlib.md5(each, usedforsecurity=False).hexdigest() for each in (data, clean)}
    source = Source(name, clean.decode(errors="replace"))
    return None if b"\0" in data else _File(source, clean.splitlines(), checksums, modified)


def with_plain_lines(data: bytes) -> bytes:
    """Without a byte-order mark, and with one kind of line ending."""
    return re.sub(rb"\r\n?", b"\n", data.removeprefix(BOM_UTF8))


def _is_unchanged(file: _File, frame: Frame, beside: str) -> bool:
    if frame.line > len(file.lines):
        return False
    if frame.checksum or not frame.line:
        return not frame.checksum or frame.checksum in file.checksums
    line = file.lines[frame.line - 1].rstrip()
    if not line or line.lstrip().startswith((b"# ", b"//")) or frame.column > len(line) + 1:
        return False
    # Older Triton counts columns from 0, and from the indentation of the kernel.
    if not frame.column or any(_TOKEN_START.match(line, frame.column - base) for base in (0, 1)):
        return True
    return os.path.exists(beside) and file.modified <= Path(beside).stat().st_mtime_ns  # noqa: PTH110

"""Reading text as people save it."""

import io
import os
import sys
from contextlib import nullcontext
from pathlib import Path

from loomlog.diagnostics import LoomlogError, Source, Span
from loomlog.files.clashes import note_input
from loomlog.files.descriptors import STANDARD_STREAM

MOST_BYTES = 64 << 20
BITCODE = b"BC\xc0\xde"

_FIRST_BYTES = 1 << 16  # a read sets aside all that it asks for, and most files are small
_BINARY_KINDS = {
    b"ML\xefR": ("MLIR bytecode", "give MLIR text, which `mlir-opt FILE` prints"),
    b"\x7fELF": (
        "a code object or another ELF file",
        "this takes text; `report`, `check` and `query` take code objects",
    ),
    BITCODE: ("LLVM bitcode", "this takes text; `build`, `opt`, `report`, `check` and `query` take bitcode"),
}


def shown_name(path: str | Path) -> str:
    return "<stdin>" if path == STANDARD_STREAM else str(path)


def is_present(path: str | Path) -> bool:
    """A broken link is, so that reading it is an error. So is what a folder that cannot be searched may hold."""
    try:
        os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        pass
    return True


def read_bytes(path: str | Path, mentioned_at: Span | None = None, *, most: int | None = MOST_BYTES) -> bytes:
    """`-` is standard input."""
    note_input(path, mentioned_at)
    return _contents(path, mentioned_at, most)


def read_regular_file(path: str) -> bytes | None:
    """For a file that another one names. None if it is missing, or is a pipe or a device, which may never end."""
    return read_bytes(Path(path)) if os.path.isfile(path) else None  # noqa: PTH113


def read_side_file(path: Path, mark: bytes) -> bytes:
    """A file that is only looked for beside an input. It is one itself if it has `mark`, and else gives nothing."""
    if mark not in (data := _contents(path, None, MOST_BYTES) if os.path.isfile(path) else b""):  # noqa: PTH113
        return b""
    note_input(path)
    return data


def _contents(path: str | Path, mentioned_at: Span | None, most: int | None) -> bytes:
    try:
        with nullcontext(sys.stdin.buffer) if path == STANDARD_STREAM else _opened(path) as file:
            data = file.read(-1 if most is None else min(most + 1, _FIRST_BYTES))
            if most is not None and len(data) == _FIRST_BYTES:
                data += file.read(most + 1 - _FIRST_BYTES)
    except OSError as error:
        raise LoomlogError("file", f"cannot read {shown_name(path)}: {error.strerror}", mentioned_at) from error
    if most is not None and len(data) > most:
        raise LoomlogError("limit", f"{shown_name(path)} is larger than {most >> 20} MiB", mentioned_at)
    return data


def _opened(path: str | Path) -> io.BufferedReader:
    return (path if isinstance(path, Path) else Path(path)).open("rb")


def read_source(path: str | Path, mentioned_at: Span | None = None, *, most: int | None = MOST_BYTES) -> Source:
    return decoded(shown_name(path), read_bytes(path, mentioned_at, most=most), mentioned_at)


def decoded(name: str, data: bytes, mentioned_at: Span | None = None, *, newline: str | None = None) -> Source:
    """Takes UTF-8 with any line ending and an optional byte-order mark. `newline` is as for `open`."""
    for start, (kind, advice) in _BINARY_KINDS.items():
        if data.startswith(start):
            raise LoomlogError("file", f"{name} is {kind}", mentioned_at, help=advice)
    if data.isascii() and b"\r" not in data:
        return Source(name, data.decode())
    try:
        return Source(name, io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline=newline).read())
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise LoomlogError(
            "file",
            f"{name} is not UTF-8 text: line {line} has the byte {error.object[error.start]:#04x}",
            mentioned_at,
            help="give a text file, saved as UTF-8",
        ) from error

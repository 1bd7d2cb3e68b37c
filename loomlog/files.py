"""Reading text as people save it, and writing files whole or not at all."""

import io
import os
import re
import stat
import sys
from collections.abc import Iterable, Mapping
from contextlib import nullcontext, suppress
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO

from loomlog import signals
from loomlog.diagnostics import LoomlogError, Source, Span

STANDARD_STREAM = "-"
MOST_BYTES = 64 << 20
BITCODE = b"BC\xc0\xde"

_BINARY_KINDS = {
    b"ML\xefR": ("MLIR bytecode", "give MLIR text, which `mlir-opt FILE` prints"),
    b"\x7fELF": ("a code object or another ELF file", "give the assembly or LLVM IR that it was made from"),
    BITCODE: ("LLVM bitcode", "this takes text; `build`, `opt`, `report`, `check` and `query` take bitcode"),
}
# Controls but tab and newline, marks that reorder a line, and bytes that are no UTF-8.
_OBEYED = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\udc80-\udcff]"


class OutputError(OSError):
    """Standard output or standard error takes no more."""


def system_failure(error: OSError) -> LoomlogError:
    cause = error.strerror or error
    if isinstance(error, OutputError):
        return LoomlogError("file", f"cannot write the output: {cause}")
    if error.filename:
        return LoomlogError("file", f"cannot use {error.filename}: {cause}")
    return LoomlogError("system", f"the operating system refused: {cause}")


def shown_name(path: str | Path) -> str:
    return "<stdin>" if path == STANDARD_STREAM else str(path)


def user_folder(variable: str, default: str) -> Path:
    """Ours, in one of XDG's base folders. `platformdirs` would add a twentieth to a small run's memory."""
    return Path(os.environ.get(variable) or os.path.expanduser(default), "loomlog")  # noqa: PTH111, which can raise


def is_present(path: Path) -> bool:
    """A broken link is, so that reading it is an error. So is what a folder that cannot be searched may hold."""
    try:
        path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        pass
    return True


def read_bytes(path: str | Path, mentioned_at: Span | None = None, *, most: int | None = MOST_BYTES) -> bytes:
    """`-` is standard input."""
    try:
        with nullcontext(sys.stdin.buffer) if path == STANDARD_STREAM else Path(path).open("rb") as file:
            data = file.read(-1 if most is None else most + 1)
    except OSError as error:
        raise LoomlogError("file", f"cannot read {shown_name(path)}: {error.strerror}", mentioned_at) from error
    if most is not None and len(data) > most:
        raise LoomlogError("limit", f"{shown_name(path)} is larger than {most >> 20} MiB", mentioned_at)
    return data


def read_source(path: str | Path, mentioned_at: Span | None = None, *, most: int | None = MOST_BYTES) -> Source:
    return decoded(shown_name(path), read_bytes(path, mentioned_at, most=most), mentioned_at)


def decoded(name: str, data: bytes, mentioned_at: Span | None = None) -> Source:
    """Takes UTF-8 with any line ending and an optional byte-order mark."""
    for start, (kind, advice) in _BINARY_KINDS.items():
        if data.startswith(start):
            raise LoomlogError("file", f"{name} is {kind}", mentioned_at, help=advice)
    try:
        return Source(name, io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read())
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise LoomlogError(
            "file",
            f"{name} is not UTF-8 text: line {line} has the byte {error.object[error.start]:#04x}",
            mentioned_at,
            help="give a text file, saved as UTF-8",
        ) from error


def write_output(path: str, data: bytes | Iterable[bytes]) -> None:
    if path == STANDARD_STREAM:
        _write(sys.stdout.buffer, data)
    else:
        write_files({Path(path): data})


def _write(file: BinaryIO, data: bytes | Iterable[bytes]) -> None:
    """A terminal is shown the characters that it would obey. A file or a pipe gets the bytes as they are."""
    is_terminal = file.isatty()
    for portion in [data] if isinstance(data, bytes) else data:
        file.write(escaped(portion.decode(errors="surrogateescape")).encode() if is_terminal else portion)
    file.flush()


def escaped(text: str) -> str:
    """What a terminal would obey is written as in Python."""
    return re.sub(_OBEYED, lambda found: ascii(found[0])[1:-1], text)


def draft_name() -> str:
    return f".loomlog-{os.urandom(8).hex()}"


def write_files(contents: Mapping[Path, bytes | Iterable[bytes]], *, make_folders: bool = False) -> None:
    """Replaces no file until the new contents of all of them are on disk, and then no signal stops it halfway."""
    drafts: dict[Path, Path] = {}
    made: list[Path] = []
    try:
        for path, data in contents.items():
            draft, mode = path, _mode(path)
            if make_folders and mode is None:
                made += reversed([*takewhile(lambda folder: not is_present(folder), path.parents)])
                path.parent.mkdir(parents=True, exist_ok=True)
            if mode is None or stat.S_ISREG(mode):  # a device or a pipe cannot be replaced
                target = Path(os.path.realpath(path))
                draft = drafts.setdefault(target, target.with_name(draft_name()))
            with draft.open("wb") as file:
                if mode is not None and draft != path:
                    draft.chmod(stat.S_IMODE(mode))
                _write(file, data)
        with signals.deferred():
            for path, draft in drafts.items():
                draft.replace(path)
            drafts, made = {}, []
    except OSError as error:
        raise LoomlogError("file", f"cannot write {path}: {error.strerror}") from error
    finally:
        with signals.deferred():
            for remove in (*(draft.unlink for draft in drafts.values()), *(folder.rmdir for folder in made[::-1])):
                with suppress(OSError):
                    remove()


def _mode(path: Path) -> int | None:
    """None if there is no such file yet. `exists` would say the same of a loop of links."""
    try:
        return path.stat().st_mode
    except FileNotFoundError:
        return None

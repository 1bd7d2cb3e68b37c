"""Reading text as people save it, and writing files whole or not at all."""

import io
import os
import stat
import sys
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path

from loomlog.diagnostics import LoomlogError, Source, Span

STANDARD_STREAM = "-"
MOST_BYTES = 64 << 20
BITCODE = b"BC\xc0\xde"

_BINARY_KINDS = {
    b"ML\xefR": ("MLIR bytecode", "give MLIR text, which `mlir-opt FILE` prints"),
    b"\x7fELF": ("a code object or another ELF file", "give the assembly or LLVM IR that it was made from"),
    BITCODE: ("LLVM bitcode", "this takes text; `build`, `opt`, `report`, `check` and `query` take bitcode"),
}


def shown_name(path: str | Path) -> str:
    return "<stdin>" if path == STANDARD_STREAM else str(path)


def user_folder(variable: str, default: str) -> Path:
    """Ours, in one of XDG's base folders. `platformdirs` would add a twentieth to a small run's memory."""
    return Path(os.environ.get(variable) or os.path.expanduser(default), "loomlog")  # noqa: PTH111, which can raise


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


def write_output(path: str, data: bytes) -> None:
    if path == STANDARD_STREAM:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    else:
        write_files({Path(path): data})


def write_files(contents: Mapping[Path, bytes | Iterable[bytes]], *, make_folders: bool = False) -> None:
    """Replaces no file until the new contents of all of them are on disk."""
    drafts: dict[Path, Path] = {}
    try:
        for path, data in contents.items():
            if make_folders:
                path.parent.mkdir(parents=True, exist_ok=True)
            draft = path
            if path.is_file() or not path.exists():  # a device or a pipe cannot be replaced
                target = path.resolve()
                draft = drafts.setdefault(target, target.with_name(f".loomlog-{os.urandom(8).hex()}"))
            with draft.open("wb") as file:
                file.writelines([data] if isinstance(data, bytes) else data)
            if path.is_file():
                draft.chmod(stat.S_IMODE(path.stat().st_mode))
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise LoomlogError("file", f"cannot write {path}: {error.strerror}") from error
    finally:
        for draft in drafts.values():
            if os.path.lexists(draft):
                draft.unlink()

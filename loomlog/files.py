"""Reading text as people save it, and writing files whole or not at all."""

import io
import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from loomlog.diagnostics import LoomlogError, Source, Span

STANDARD_STREAM = "-"


def read_source(path: str | Path, mentioned_at: Span | None = None) -> Source:
    """Reads UTF-8 with any line ending and an optional byte-order mark; `-` is standard input."""
    name = "<stdin>" if path == STANDARD_STREAM else str(path)
    try:
        data = sys.stdin.buffer.read() if path == STANDARD_STREAM else Path(path).read_bytes()
        return Source(name, io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read())
    except OSError as error:
        raise LoomlogError("file", f"cannot read {name}: {error.strerror}", mentioned_at) from error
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


def write_files(contents: Mapping[Path, bytes], *, make_folders: bool = False) -> None:
    """Replaces no file until the new contents of all of them are on disk."""
    drafts: dict[Path, Path] = {}
    try:
        for path, data in contents.items():
            if make_folders:
                path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists() and not path.is_file():
                path.write_bytes(data)  # a device or a pipe cannot be replaced
                continue
            target = path.resolve()
            draft = drafts[target] = target.with_name(f".loomlog-{os.urandom(8).hex()}")
            draft.write_bytes(data)
            if target.exists():
                shutil.copymode(target, draft)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise LoomlogError("file", f"cannot write {path}: {error.strerror}") from error
    finally:
        for draft in drafts.values():
            if os.path.lexists(draft):
                draft.unlink()

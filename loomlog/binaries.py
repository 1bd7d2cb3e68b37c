"""Files that hold several code objects. They are not read whole, since a library may have gigabytes."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

from loomlog.diagnostics import LoomlogError
from loomlog.files import STANDARD_STREAM, is_present, note_input
from loomlog.frontend.signatures import BINARY_STARTS, ELF, HEAD_BYTES, is_code_object, is_container

if TYPE_CHECKING:
    from loomlog.frontend.code_objects.containers import Part

CODE_OBJECT_SUFFIXES = (".hsaco", ".co")
SUFFIXES = (*CODE_OBJECT_SUFFIXES, ".o", ".so")


def parts_in(path: str, target: str | None, data: bytes | None = None) -> "list[Part] | None":
    """Those for `target`, or the one that `FILE#KEY` names. None for any other kind of file, and for a pipe."""
    file, key = path, None
    if data is None and "#" in path and not is_present(Path(path)):
        file, _, key = path.rpartition("#")
    if not is_container(head(file) if data is None else data):
        return None
    from loomlog.frontend.code_objects.containers import parts

    if data is not None:
        return parts(path, io.BytesIO(data), target)
    note_input(file)
    with _opened(file) as stream:
        return parts(file, stream, target, key)


def is_worth_reading(path: Path) -> bool:
    """In a folder. Other programs use `.co` too, and a host's file that is damaged is none of our concern."""
    if path.suffix == ".hsaco":
        return True
    start = head(str(path))
    if path.suffix == ".co" or is_code_object(start) or not start.startswith(ELF):
        return start.startswith(BINARY_STARTS)
    from loomlog.frontend.code_objects.containers import has_bundles

    try:
        with _opened(str(path)) as stream:
            return has_bundles(str(path), stream)
    except LoomlogError:
        return False


def head(path: str) -> bytes:
    """Nothing of a pipe, which can be read only once, or of a file that fails, which is reported when it is read."""
    if path == STANDARD_STREAM or not os.path.isfile(path):  # noqa: PTH113, which can raise
        return b""
    try:
        with _opened(path) as stream:
            return stream.read(HEAD_BYTES)
    except LoomlogError:
        return b""


@contextmanager
def _opened(path: str) -> Iterator[IO[bytes]]:
    try:
        with Path(path).open("rb") as stream:
            yield stream
    except OSError as error:
        raise LoomlogError("file", f"cannot read {path}: {error.strerror}") from error

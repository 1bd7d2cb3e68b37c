"""Writing files whole or not at all."""

import errno
import io
import os
import re
import stat
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO

from loomlog import signals
from loomlog.diagnostics import LoomlogError
from loomlog.files.clashes import note_output, note_outputs, status_of
from loomlog.files.descriptors import STANDARD_STREAM, WholeWriter, descriptor_of, is_standard_output
from loomlog.files.permissions import copy_permissions
from loomlog.files.reading import is_present

Contents = bytes | Iterable[bytes]

# Controls but tab and newline, marks that reorder a line, and bytes that are no UTF-8.
_OBEYED = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\udc80-\udcff]"


def announce_output(path: str) -> None:
    """Refuses before the work what could not be written after it."""
    note_output(path)
    if path != STANDARD_STREAM:
        with _writing(path):
            _replaced(Path(path))


def write_output(path: str, data: Contents) -> None:
    write_outputs({path: data})


def write_outputs(outputs: Mapping[str, Contents]) -> None:
    """Together, as `write_files` does. One of them may be standard output."""
    printed = [(path, data) for path, data in outputs.items() if is_standard_output(path)]

    def print_them() -> None:
        for path, data in printed:
            note_output(path)
            _write(sys.stdout.buffer, data)

    write_files(
        [(Path(path), data) for path, data in outputs.items() if not is_standard_output(path)], when_ready=print_them
    )


def _write(file: BinaryIO, data: Contents) -> None:
    """A terminal is shown the characters that it would obey. A file or a pipe gets the bytes as they are."""
    is_terminal = file.isatty()
    for portion in [data] if isinstance(data, bytes) else data:
        file.write(escaped(portion.decode(errors="surrogateescape")).encode() if is_terminal else portion)
    file.flush()


def escaped(text: str) -> str:
    """What a terminal would obey is written as in Python."""
    return re.sub(_OBEYED, lambda found: ascii(found[0])[1:-1], text)


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """With one line for each row. A spreadsheet would run text that starts like a formula, so that gets a `'`."""
    import csv

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        return "'" * value.startswith(tuple("=+-@\t\r")) + escaped(value).replace("\t", "\\t").replace("\n", "\\n")

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return text.getvalue()


def draft_name() -> str:
    return f".loomlog-{os.urandom(8).hex()}"


def write_files(
    contents: Mapping[Path, Contents] | Collection[tuple[Path, Contents]],
    *,
    make_folders: bool = False,
    removed: Collection[Path] = (),
    when_ready: Callable[[], None] = lambda: None,
) -> None:
    """Changes no file until the new contents of all of them are on disk, and then no signal stops it halfway."""
    pairs = contents.items() if isinstance(contents, Mapping) else contents
    note_outputs((path, None) for path in (*(path for path, _ in pairs), *removed))
    drafts: dict[Path, Path] = {}
    made: list[Path] = []
    streams = []
    try:
        for path, data in pairs:
            with _writing(path):
                old = _replaced(path)
                if descriptor_of(path) or (old and not stat.S_ISREG(old.st_mode)):
                    streams.append((path, data))
                    continue
                if make_folders and not old:
                    made += reversed([*takewhile(lambda folder: not is_present(folder), path.parents)])
                    path.parent.mkdir(parents=True, exist_ok=True)
                target = Path(os.path.realpath(path))
                drafts[target] = target.with_name(draft_name())
                _write_draft(drafts[target], data, target, old)
        for path, data in streams:  # last, as these cannot be taken back
            with _writing(path):
                _write_stream(path, data)
        when_ready()
        with signals.deferred():
            for path in removed:
                with _writing(path):
                    path.unlink(missing_ok=True)
            for path, draft in drafts.items():
                with _writing(path):
                    draft.replace(path)
            drafts, made = {}, []
    finally:
        with signals.deferred():
            for remove in (*(draft.unlink for draft in drafts.values()), *(folder.rmdir for folder in made[::-1])):
                with suppress(OSError):
                    remove()


@contextmanager
def _writing(path: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LoomlogError("file", f"cannot write {path}: {error.strerror}") from error


def _replaced(path: Path) -> os.stat_result | None:
    """None if there is no such file yet. `exists` would say the same of a loop of links."""
    if (descriptor := descriptor_of(path)) and descriptor.is_ours:
        return os.fstat(descriptor.number)  # a closed one would soon be a file of our own
    try:
        old = status_of(path)
    except FileNotFoundError:
        return None
    if stat.S_ISDIR(old.st_mode):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    if stat.S_ISREG(old.st_mode) and not os.access(os.path.realpath(path), os.W_OK):  # renaming asks only the folder
        raise OSError(errno.EACCES, "it is read-only")
    return old


def _write_draft(draft: Path, data: Contents, target: Path, old: os.stat_result | None) -> None:
    mode = old.st_mode & 0o600 if old else 0o666
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        _write(file, data)
        if old:
            copy_permissions(target, old, file.fileno())


def _write_stream(path: Path, data: Contents) -> None:
    """To open a descriptor's file again would lose its position."""
    descriptor = descriptor_of(path)
    with WholeWriter(descriptor.number) if descriptor and descriptor.is_ours else path.open("ab") as file:
        _write(file, data)

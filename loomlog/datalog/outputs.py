"""Carries out `.output` and `.printsize` directives."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Protocol

from loomlog.datalog.execution.values import encoded
from loomlog.datalog.fact_files import Misread, Options, delimiter_of, format_rows, is_on
from loomlog.datalog.syntax import Program, Row
from loomlog.datalog.transfers import Transfer
from loomlog.diagnostics import LoomlogError
from loomlog.files import STANDARD_STREAM, note_output, note_outputs, write_files, write_output

_RULE = 15
_MOST_SHOWN = 60


class Results(Protocol):
    def size(self, name: str) -> int: ...

    def rows(self, name: str) -> list[Row]: ...

    def sorted_lines(self, name: str, options: Options) -> Iterable[bytes] | None:
        """Raises `Misread` at once, and not while the lines are taken."""


def announce_outputs(program: Program, transfers: Iterable[Transfer], folder: Path) -> None:
    """Refuses before the work a file that is an input, or that two outputs name."""
    outputs = list(_outputs(transfers, folder))
    note_outputs((path, partial(directive.span, program)) for directive, path in outputs if path)
    if not all(path for _, path in outputs):
        note_output(STANDARD_STREAM)


def _outputs(transfers: Iterable[Transfer], folder: Path) -> Iterator[tuple[Transfer, Path | None]]:
    """Each with its file, or None if it is printed. A directive that is only repeated makes its file once."""
    seen = set()
    for directive in transfers:
        name, options = directive.relation, directive.options
        if directive.kind == "input":
            continue
        if directive.kind == "printsize" or options.get("IO", "file") != "file" or str(folder) == STANDARD_STREAM:
            yield directive, None
            continue
        suffix = ".csv.gz" if is_on(options, "compress") else ".csv"
        path = folder / options.get("filename", options.get("name", name) + suffix)
        key = name, path, delimiter_of(options), *(is_on(options, each) for each in ("headers", "rfc4180", "compress"))
        if key not in seen:
            seen.add(key)
            yield directive, path


def write_outputs(program: Program, transfers: Iterable[Transfer], folder: Path, results: Results) -> None:
    """The folder `-` is standard output. The `program` is looked at only for places."""
    files: list[tuple[Path, Iterable[bytes]]] = []
    printed: list[Iterable[bytes]] = []
    for directive, path in _outputs(transfers, folder):
        name, options = directive.relation, directive.options
        title = options.get("name", name)
        if directive.kind == "printsize" or options.get("IO") == "stdoutprintsize":
            printed.append([f"{title}\t{results.size(name)}\n".encode()])
            continue
        columns = delimiter_of(options).join(directive.columns)
        header = f"{columns}\n" * (str(folder) == STANDARD_STREAM or is_on(options, "headers"))
        lines = _lines(program, directive, results)
        if path:
            text = _as_utf8(program, directive, chain([header.encode()], lines))
            files.append((path, _compressed(text) if is_on(options, "compress") else text))
        else:
            opening, closing = f"{'-' * _RULE}\n{title}\n{header}{'=' * _RULE}\n", f"{'=' * _RULE}\n"
            printed.append(chain([opening.encode()], lines, [closing.encode()]))
    write_files(files, make_folders=True)
    for portions in printed:
        write_output(STANDARD_STREAM, portions)


def _lines(program: Program, directive: Transfer, results: Results) -> Iterable[bytes]:
    name, options = directive.relation, directive.options
    try:
        lines = results.sorted_lines(name, options)
    except Misread as error:
        advice = "use another delimiter" if is_on(options, "rfc4180") else None
        raise _unreadable(program, directive, error.text, advice) from None
    return lines or [encoded(format_rows(results.rows(name), delimiter_of(options), is_on(options, "rfc4180")))]


def _as_utf8(program: Program, directive: Transfer, portions: Iterable[bytes]) -> Iterator[bytes]:
    """Each portion has whole lines. Reading skips a byte-order mark, and refuses a part of a character."""
    for number, portion in enumerate(filter(None, portions)):
        if not number and portion.startswith(BOM_UTF8):
            raise _unreadable(program, directive, portion.partition(b"\n")[0].decode(errors="replace"))
        try:
            if not portion.isascii():
                portion.decode()
        except UnicodeDecodeError as error:
            line = portion[portion.rfind(b"\n", 0, error.start) + 1 :].partition(b"\n")[0]
            advice = "a file is UTF-8, and `substr` counts bytes: keep each character whole, or print with `IO=stdout`"
            raise _unreadable(program, directive, line.decode(errors="surrogateescape"), advice) from None
        yield portion


def _unreadable(program: Program, directive: Transfer, text: str, advice: str | None = None) -> LoomlogError:
    name, span = directive.relation, directive.span(program)
    shown = repr(text[:_MOST_SHOWN]) + "..." * (len(text) > _MOST_SHOWN)
    advice = advice or f"use `rfc4180=true`, which quotes symbols: `.output {name}(rfc4180=true)`"
    return LoomlogError("facts", f"`{name}` has {shown}, which would not be read back as it is", span, help=advice)


def _compressed(portions: Iterable[bytes]) -> Iterator[bytes]:
    import zlib

    compressor = zlib.compressobj(wbits=zlib.MAX_WBITS + 16)  # with gzip's header
    yield from map(compressor.compress, portions)
    yield compressor.flush()

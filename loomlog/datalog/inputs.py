"""Carries out `.input` directives."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, Protocol, TextIO

from loomlog.datalog.fact_files import Options, delimiter_of, is_blank, is_on, placed_rows
from loomlog.datalog.line_endings import ends_inside_cell, with_newlines
from loomlog.datalog.syntax import Program, Row
from loomlog.datalog.transfers import Transfer
from loomlog.datalog.types import Types
from loomlog.diagnostics import Diagnostic, Label, LoomlogError, Source, Span
from loomlog.files import STANDARD_STREAM, decoded, is_present, note_input, read_bytes, read_source, shown_name

_CHARACTERS_AT_ONCE = 1 << 16
_GZIP = b"\x1f\x8b"  # which starts no UTF-8 text


class FactSink(Protocol):
    def add_rows(self, name: str, rows: list[Row]) -> None: ...

    def add_lines(self, name: str, lines: str, options: Options) -> int: ...


def note_inputs(transfers: Iterable[Transfer], folder: Path) -> None:
    """Also those that this run will not need: they are the user's facts all the same."""
    for directive in transfers:
        if directive.kind == "input":
            note_input(_path(directive, folder) or STANDARD_STREAM)


def _path(directive: Transfer, folder: Path) -> Path | None:
    """None for standard input."""
    options = directive.options
    name = options.get("filename", f"{options.get('name', directive.relation)}.facts")
    return None if options.get("IO") == "stdin" else folder / name


def load_inputs(
    program: Program,
    inputs: Iterable[Transfer],
    types: Types,
    folder: Path,
    sink: FactSink,
    warn: Callable[[Diagnostic], None],
) -> None:
    """The `program` is looked at only for places."""
    for directive in inputs:
        options = directive.options
        newline = "" if is_on(options, "rfc4180") else None  # a quoted cell keeps its carriage returns
        if not (path := _path(directive, folder)):
            try:
                source = decoded(shown_name(STANDARD_STREAM), read_bytes(STANDARD_STREAM, most=None), newline="")
            except LoomlogError as error:
                raise type(error).of(replace(error.diagnostic, labels=[Label(directive.span(program))])) from error
            _load(program, directive, types, source.name, io.StringIO(source.text, newline), sink, warn)
            continue
        if is_on(options, "optional") and not is_present(path) and is_present(folder):
            continue
        is_packed = False
        try:
            with path.open("rb") as data:
                is_packed = path.suffix == ".gz" or data.peek(len(_GZIP)).startswith(_GZIP)
                with (_unpacked if is_packed else io.TextIOWrapper)(data, "utf-8-sig", newline=newline) as file:
                    _load(program, directive, types, str(path), file, sink, warn)
        except (OSError, UnicodeDecodeError) as error:
            span = directive.span(program)
            if not is_packed:
                read_source(path, span, most=None)  # says what is wrong, and where
            raise LoomlogError(
                "file", f"cannot read {path}: {getattr(error, 'strerror', None) or error}", span
            ) from error


@contextmanager
def _unpacked(data: BinaryIO, encoding: str, *, newline: str | None) -> Iterator[TextIO]:
    import gzip
    import zlib

    try:
        with gzip.open(data, "rt", encoding=encoding, newline=newline) as file:
            yield file
    except (EOFError, zlib.error) as error:
        raise gzip.BadGzipFile(error) from error


def _load(
    program: Program,
    directive: Transfer,
    types: Types,
    file_name: str,
    file: TextIO,
    sink: FactSink,
    warn: Callable[[Diagnostic], None],
) -> None:
    """A portion at a time, so that a large file is never all in memory."""
    name, options, primitives = directive.relation, directive.options, types.primitives(directive.relation)
    has_quotes, previous = is_on(options, "rfc4180"), ""
    skipped = _skip_header(file_name, file, primitives, options) if is_on(options, "headers") else 0
    doubts: list[tuple[Span, bool]] = []
    while portion := _portion(file, options):
        lines = _whole_lines(portion, options)
        read = 0 if previous and lines.startswith("\n") else sink.add_lines(name, lines, options)
        if not read:
            rest = file.read() if has_quotes else ""  # after a stray quote, the portion may have ended inside a cell
            start = skipped - bool(previous)
            in_place = Source(file_name, "\n" * start + previous + _whole_lines(portion + rest, options))
            rows = placed_rows(in_place, primitives, options, types, start, lambda *each: doubts.append(each))
            sink.add_rows(name, [row for row, _ in rows])
            del doubts[1:]
        skipped += read or lines.count("\n")
        previous = "" if has_quotes else _last_line(lines)  # what a blank line means depends on the row before
    if not has_quotes and [*primitives] == ["symbol"] and isinstance(file.newlines, tuple) and "\r" in file.newlines:
        message = f"{file_name} has a carriage return that could end a row of `{name}`, or be part of its symbol"
        advice = "give all lines the same ending; a symbol can have one in quotes, with `rfc4180=true`"
        raise LoomlogError("facts", message, directive.span(program), help=advice)
    for place, is_row in doubts:
        message = f"this blank line is {'read as' if is_row else 'not read as'} a row of `{name}`"
        advice = 'remove it; a blank symbol is beyond doubt as `""`, with `rfc4180=true`'
        warn(Diagnostic("warning", "facts", message, [Label(place)], help=advice))


def _skip_header(file_name: str, file: TextIO, primitives: Sequence[str], options: Options) -> int:
    """Returns the number of lines, with any blank ones before it."""
    blank, header = 0, file.readline()
    while header and primitives and is_blank(header, options):
        blank, header = blank + 1, file.readline()
    is_open, lines = is_on(options, "rfc4180") and ends_inside_cell(header, delimiter_of(options)), 1
    while is_open:
        if not (line := file.readline()):
            raise LoomlogError("facts", f"a quote in the header of {file_name} is never closed")
        is_open, lines = ends_inside_cell(f'"{line}', delimiter_of(options)), lines + 1
    return blank + lines


def _portion(file: TextIO, options: Options) -> str:
    """Whole rows. A quoted cell can have several lines. Only the last portion ends with a blank line."""
    has_quotes, pieces = is_on(options, "rfc4180"), [file.read(_CHARACTERS_AT_ONCE) + file.readline()]
    quotes = pieces[0].count('"') if has_quotes else 0
    while pieces[0] and (quotes % 2 or is_blank(_last_line(pieces[-1]), options)) and (line := file.readline()):
        pieces.append(line)
        quotes += line.count('"') * has_quotes
    return "".join(pieces)


def _whole_lines(text: str, options: Options) -> str:
    text = with_newlines(text, delimiter_of(options)) if is_on(options, "rfc4180") else text
    return text.removesuffix("\n") + "\n"


def _last_line(text: str) -> str:
    return text[text.rfind("\n", 0, -1) + 1 :]

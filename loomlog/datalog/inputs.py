"""Carries out `.input` directives."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Protocol

from loomlog.datalog.fact_files import Options, is_blank, is_on, placed_rows
from loomlog.datalog.planning.strata import components, needs_of
from loomlog.datalog.syntax import Directive, Program, Row
from loomlog.datalog.types import Types
from loomlog.diagnostics import Diagnostic, Label, LoomlogError, Source, Span
from loomlog.files import STANDARD_STREAM, is_present, read_source

_CHARACTERS_AT_ONCE = 1 << 16


class FactSink(Protocol):
    def add_rows(self, name: str, rows: list[Row]) -> None: ...

    def add_lines(self, name: str, lines: str, options: Options) -> int: ...


def load_inputs(
    program: Program, types: Types, folder: Path, sink: FactSink, warn: Callable[[Diagnostic], None]
) -> None:
    """As in Soufflé, an input that no output needs is not read."""
    needed = {
        name for group in components(needs_of(program.rules), program.named_by("output", "printsize")) for name in group
    }
    for directive in program.directives:
        if directive.kind != "input" or directive.relation.text not in needed:
            continue
        options, (name, span) = directive.options, directive.relation
        if options.get("IO") == "stdin":
            source = read_source(STANDARD_STREAM, span, most=None)
            _load(directive, types, source.name, io.StringIO(source.text), sink, warn)
            continue
        path = folder / options.get("filename", f"{options.get('name', name)}.facts")
        if is_on(options, "optional") and not is_present(path) and is_present(folder):
            continue
        try:
            with _unpacked(path) if path.suffix == ".gz" else path.open(encoding="utf-8-sig") as file:
                _load(directive, types, str(path), file, sink, warn)
        except (OSError, UnicodeDecodeError) as error:
            if path.suffix != ".gz":
                read_source(path, span, most=None)  # says what is wrong, and where
            raise LoomlogError(
                "file", f"cannot read {path}: {getattr(error, 'strerror', None) or error}", span
            ) from error


@contextmanager
def _unpacked(path: Path) -> Iterator[IO[str]]:
    import gzip
    import zlib

    try:
        with gzip.open(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except (EOFError, zlib.error) as error:
        raise gzip.BadGzipFile(error) from error


def _load(
    directive: Directive,
    types: Types,
    file_name: str,
    file: IO[str],
    sink: FactSink,
    warn: Callable[[Diagnostic], None],
) -> None:
    """A portion at a time, so that a large file is never all in memory."""
    name, options, primitives = directive.relation.text, directive.options, types.primitives(directive.relation.text)
    has_quotes, skipped, previous = is_on(options, "rfc4180"), 0, ""
    doubts: list[tuple[Span, bool]] = []
    for line in file if is_on(options, "headers") else ():
        skipped += 1
        if not (primitives and is_blank(line, options)):
            break
    while lines := _portion(file, options):
        read = 0 if previous and lines.startswith("\n") else sink.add_lines(name, lines, options)
        if not read:
            rest = file.read() if has_quotes else ""  # after a stray quote, the portion may have ended inside a cell
            start = skipped - bool(previous)
            in_place = Source(file_name, "\n" * start + previous + lines + rest)
            rows = placed_rows(in_place, primitives, options, types, start, lambda *each: doubts.append(each))
            sink.add_rows(name, [row for row, _ in rows])
            del doubts[1:]
        skipped += read or lines.count("\n")
        previous = "" if has_quotes else _last_line(lines)  # what a blank line means depends on the row before
    for place, is_row in doubts:
        message = f"this blank line is {'read as' if is_row else 'not read as'} a row of `{name}`"
        advice = 'remove it; a blank symbol is beyond doubt as `""`, with `rfc4180=true`'
        warn(Diagnostic("warning", "facts", message, [Label(place)], help=advice))


def _portion(file: IO[str], options: Options) -> str:
    """Whole rows. A quoted cell can have several lines. Only the last portion ends with a blank line."""
    has_quotes, pieces = is_on(options, "rfc4180"), [file.read(_CHARACTERS_AT_ONCE) + file.readline()]
    quotes = pieces[0].count('"') if has_quotes else 0
    while pieces[0] and (quotes % 2 or is_blank(_last_line(pieces[-1]), options)) and (line := file.readline()):
        pieces.append(line)
        quotes += line.count('"') * has_quotes
    return pieces[0] and "".join(pieces).removesuffix("\n") + "\n"


def _last_line(text: str) -> str:
    return text[text.rfind("\n", 0, -1) + 1 :]

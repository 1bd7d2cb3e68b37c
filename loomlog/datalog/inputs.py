"""Carries out `.input` directives."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Protocol

from loomlog.datalog.fact_files import Options, is_on, read_rows
from loomlog.datalog.planning.strata import components, needs_of
from loomlog.datalog.syntax import Directive, Program, Row
from loomlog.datalog.types import Types
from loomlog.diagnostics import LoomlogError, Source
from loomlog.files import STANDARD_STREAM, is_present, read_source

_CHARACTERS_AT_ONCE = 1 << 16


class FactSink(Protocol):
    def add_rows(self, name: str, rows: list[Row]) -> None: ...

    def add_lines(self, name: str, lines: str, options: Options) -> int: ...


def load_inputs(program: Program, types: Types, folder: Path, sink: FactSink) -> None:
    """As in Soufflé, an input that no output needs is not read."""
    needed = {
        name for group in components(needs_of(program.rules), program.named_by("output", "printsize")) for name in group
    }
    for directive in program.directives:
        if directive.kind != "input" or directive.relation.text not in needed:
            continue
        options, (name, span) = directive.options, directive.relation
        if options.get("IO") == "stdin":
            sink.add_rows(
                name, read_rows(read_source(STANDARD_STREAM, span, most=None), types.primitives(name), options, types)
            )
            continue
        path = folder / options.get("filename", f"{options.get('name', name)}.facts")
        if is_on(options, "optional") and not is_present(path) and is_present(folder):
            continue
        try:
            with _unpacked(path) if path.suffix == ".gz" else path.open(encoding="utf-8-sig") as file:
                _load(directive, types, str(path), file, sink)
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


def _load(directive: Directive, types: Types, file_name: str, file: IO[str], sink: FactSink) -> None:
    """A portion at a time, so that a large file is never all in memory."""
    name, options, primitives = directive.relation.text, directive.options, types.primitives(directive.relation.text)
    has_quotes = is_on(options, "rfc4180")
    skipped = len(file.readline()[:1]) if is_on(options, "headers") else 0
    while lines := _portion(file, has_quotes):
        read = sink.add_lines(name, lines, options)
        if not read:
            rest = file.read() if has_quotes else ""  # after a stray quote, the portion may have ended inside a cell
            in_place = Source(file_name, "\n" * skipped + lines + rest)
            sink.add_rows(name, read_rows(in_place, primitives, {**options, "headers": "false"}, types, skipped))
        skipped += read or lines.count("\n")


def _portion(file: IO[str], has_quotes: bool) -> str:
    """Whole rows. A quoted cell can have several lines."""
    pieces = [file.read(_CHARACTERS_AT_ONCE) + file.readline()]
    quotes = pieces[0].count('"') if has_quotes else 0
    while quotes % 2 and (line := file.readline()):
        pieces.append(line)
        quotes += line.count('"')
    return pieces[0] and "".join(pieces).removesuffix("\n") + "\n"

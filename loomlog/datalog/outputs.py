"""Carries out `.output` and `.printsize` directives."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Protocol

from loomlog.datalog.execution.values import encoded
from loomlog.datalog.fact_files import Options, delimiter_of, format_rows, is_on
from loomlog.datalog.syntax import Directive, Program, Row
from loomlog.files import STANDARD_STREAM, write_files, write_output

_RULE = 15


class Results(Protocol):
    def size(self, name: str) -> int: ...

    def rows(self, name: str) -> list[Row]: ...

    def sorted_lines(self, name: str, options: Options) -> Iterator[bytes] | None: ...


def write_outputs(program: Program, folder: Path, results: Results) -> None:
    """The folder `-` is standard output."""
    files: dict[Path, Iterable[bytes]] = {}
    printed: list[Iterable[bytes]] = []
    all_printed = str(folder) == STANDARD_STREAM
    for directive in program.directives:
        name, options = directive.relation.text, directive.options
        title = options.get("name", name)
        if directive.kind == "printsize" or options.get("IO") == "stdoutprintsize":
            printed.append([f"{title}\t{results.size(name)}\n".encode()])
        elif directive.kind == "output":
            columns = delimiter_of(options).join(column.name for column in program.relations[name].columns)
            header = f"{columns}\n" * (all_printed or is_on(options, "headers"))
            if all_printed or options.get("IO") == "stdout":
                opening = f"{'-' * _RULE}\n{title}\n{header}{'=' * _RULE}\n"
                printed.append(_text(directive, results, opening, f"{'=' * _RULE}\n"))
            elif is_on(options, "compress"):
                files[folder / options.get("filename", f"{title}.csv.gz")] = _compressed(
                    _text(directive, results, header)
                )
            else:
                files[folder / options.get("filename", f"{title}.csv")] = _text(directive, results, header)
    write_files(files, make_folders=True)
    for portions in printed:
        write_output(STANDARD_STREAM, portions)


def _text(directive: Directive, results: Results, opening: str, closing: str = "") -> Iterator[bytes]:
    name, options = directive.relation.text, directive.options
    yield opening.encode()
    lines = results.sorted_lines(name, options)
    yield from lines or [encoded(format_rows(results.rows(name), delimiter_of(options), is_on(options, "rfc4180")))]
    yield closing.encode()


def _compressed(portions: Iterable[bytes]) -> Iterator[bytes]:
    import zlib

    compressor = zlib.compressobj(wbits=zlib.MAX_WBITS + 16)  # with gzip's header
    yield from map(compressor.compress, portions)
    yield compressor.flush()

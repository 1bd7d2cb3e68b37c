"""The commands that turn one MLIR file into another file."""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import click

from loomlog.backend.codegen import toolchain
from loomlog.cli import options
from loomlog.diagnostics import LoomlogError, Span, counted
from loomlog.files import STANDARD_STREAM, read_source, write_files, write_output


@click.command()
@options.file
@options.output
@options.split
@options.assume_noalias
@options.rules_dir
def lower(file: str, output: str, split: bool, assume_noalias: bool, rules_dir: Path | None) -> None:
    """Lower structured MLIR to a token graph."""
    from loomlog.pipeline import Unit

    rules = options.load_rules(rules_dir)
    _convert(file, output, split, lambda piece: Unit(piece, rules, assume_noalias).lowered_text())


def _convert(file: str, output: str, split: bool, convert: Callable[[Span], str]) -> None:
    """A piece that is refused does not stop the others, but then no file is written."""
    from loomlog.frontend.mlir.pieces import is_blank, pieces, whole

    source, texts, refused = read_source(file), [], False
    for marker, piece in pieces(source) if split else [("", whole(source))]:
        try:
            texts.append(marker + ("" if split and is_blank(piece) else convert(piece)))
        except LoomlogError as error:
            options.report(error.diagnostic)
            texts, refused = [*texts, marker], True
    if not refused or output == STANDARD_STREAM:
        write_output(output, "".join(texts).encode())
    if refused:
        sys.exit(1)


@click.command()
@options.file
@click.option("-o", "--output", required=True, metavar="OUT", help="Write here; `-` is standard output.")
@click.option(
    "--emit", type=click.Choice(["hsaco", "asm", "llvm"]), default="hsaco", show_default=True, help="What to write."
)
@click.option(
    "--target", type=click.Choice(toolchain.TARGETS), help=f"The processor.  [default: {toolchain.DEFAULT_TARGET}]"
)
@options.graph
@options.skip_check
@options.assume_noalias
@options.rules_dir
def build(
    file: str,
    output: str,
    emit: Literal["hsaco", "asm", "llvm"],
    target: str | None,
    graph: str | None,
    skip_check: bool,
    assume_noalias: bool,
    rules_dir: Path | None,
) -> None:
    """Build AMDGPU code, with one kernel for each function or graph."""
    if emit == "hsaco" and output == STANDARD_STREAM and sys.stdout.isatty():
        raise click.UsageError("a code object is not text: give `-o` a file, or use `--emit asm`")
    toolchain.warm_up()
    from loomlog.backend.codegen import device
    from loomlog.pipeline import Unit

    rules, processor = options.load_rules(rules_dir), target or toolchain.DEFAULT_TARGET
    unit = Unit(read_source(file), rules, assume_noalias)
    graphs = unit.flat_graphs(graph)
    write_output(output, device.build(graphs, rules, processor, emit, unchecked=() if skip_check else unit.as_written))
    if target is None:
        click.echo(f"built {counted(len(graphs), 'kernel')} for {processor}, the default `--target`", err=True)


@click.command()
@options.file
@options.output
@options.split
@click.option("--generic", "--mlir-print-op-generic", "generic", is_flag=True, help="Print every op in generic form.")
def fmt(file: str, output: str, split: bool, generic: bool) -> None:
    """Parse, verify and print MLIR."""
    from loomlog.frontend.mlir.parser import parse
    from loomlog.frontend.mlir.printer import to_text

    _convert(file, output, split, lambda piece: to_text(parse(piece), generic=generic))


@click.command()
@options.file
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), metavar="DIR", help="Write into this folder."
)
@options.assume_noalias
@options.rules_dir
def facts(file: str, output: Path, assume_noalias: bool, rules_dir: Path | None) -> None:
    """Write the rules' input facts, as Soufflé `.facts` files."""
    from loomlog.datalog.fact_files import format_rows
    from loomlog.pipeline import Unit

    def escaped(cell: int | str) -> int | str:
        """The format cannot quote, so what would end a cell is written as MLIR writes it."""
        return re.sub(r"[\t\n\r]", lambda found: f"\\{ord(found[0]):02X}", cell) if isinstance(cell, str) else cell

    relations = Unit(read_source(file), options.load_rules(rules_dir), assume_noalias).facts()
    texts = {name: format_rows(tuple(map(escaped, row)) for row in rows) for name, rows in relations.items()}
    write_files({output / f"{name}.facts": text.encode() for name, text in texts.items()}, make_folders=True)

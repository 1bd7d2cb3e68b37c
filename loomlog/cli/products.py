"""The commands that make code or facts from an input of any language."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from loomlog.backend.codegen import toolchain
from loomlog.cli import options
from loomlog.diagnostics import counted
from loomlog.files import STANDARD_STREAM, read_source, write_files, write_output

if TYPE_CHECKING:
    from loomlog.backend.analysis import Rules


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
@options.optimize
@options.assume_noalias
@options.rules
def build(
    file: str,
    output: str,
    emit: Literal["hsaco", "asm", "llvm"],
    target: str | None,
    graph: str | None,
    skip_check: bool,
    optimize: bool,
    assume_noalias: bool,
    rules: "Rules",
) -> None:
    """Build AMDGPU code, with one kernel for each function or graph."""
    if emit == "hsaco" and output == STANDARD_STREAM and sys.stdout.isatty():
        raise click.UsageError("a code object is not text: give `-o` a file, or use `--emit asm`")
    toolchain.warm_up()
    from loomlog.backend.codegen import device
    from loomlog.pipeline import Unit

    processor = target or toolchain.DEFAULT_TARGET
    unit = Unit(read_source(file), rules, assume_noalias, optimize)
    graphs = unit.flat_graphs(graph)
    write_output(output, device.build(graphs, rules, processor, emit, unchecked=() if skip_check else unit.as_written))
    if target is None:
        click.echo(f"built {counted(len(graphs), 'kernel')} for {processor}, the default `--target`", err=True)


@click.command()
@options.file
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), metavar="DIR", help="Write into this folder."
)
@options.assume_noalias
@options.rules
def facts(file: str, output: Path, assume_noalias: bool, rules: "Rules") -> None:
    """Write the rules' input facts, as Soufflé `.facts` files."""
    from loomlog.datalog.fact_files import format_rows
    from loomlog.pipeline import Unit

    def escaped(cell: int | str) -> int | str:
        """The format cannot quote, so what would end a cell is written as MLIR writes it."""
        return re.sub(r"[\t\n\r]", lambda found: f"\\{ord(found[0]):02X}", cell) if isinstance(cell, str) else cell

    relations = Unit(read_source(file), rules, assume_noalias).facts()
    texts = {name: format_rows(tuple(map(escaped, row)) for row in rows) for name, rows in relations.items()}
    write_files({output / f"{name}.facts": text.encode() for name, text in texts.items()}, make_folders=True)

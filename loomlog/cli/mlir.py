"""The commands that turn one MLIR file into another file."""

import re
import sys
from pathlib import Path
from typing import Literal

import click

from loomlog.backend.codegen import toolchain
from loomlog.cli import options
from loomlog.diagnostics import counted
from loomlog.files import STANDARD_STREAM, read_source, write_files, write_output


@click.command()
@options.file
@options.output
@options.assume_noalias
@options.rules_dir
def lower(file: str, output: str, assume_noalias: bool, rules_dir: Path | None) -> None:
    """Lower structured MLIR to a token graph."""
    from loomlog import pipeline

    write_output(output, pipeline.lower(read_source(file), options.load_rules(rules_dir), assume_noalias).encode())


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
@options.assume_noalias
@options.rules_dir
def build(
    file: str,
    output: str,
    emit: Literal["hsaco", "asm", "llvm"],
    target: str | None,
    graph: str | None,
    assume_noalias: bool,
    rules_dir: Path | None,
) -> None:
    """Build AMDGPU code, with one kernel for each function or graph."""
    if emit == "hsaco" and output == STANDARD_STREAM and sys.stdout.isatty():
        raise click.UsageError("a code object is not text: give `-o` a file, or use `--emit asm`")
    toolchain.warm_up()
    from loomlog import pipeline
    from loomlog.backend.codegen import device

    rules, processor = options.load_rules(rules_dir), target or toolchain.DEFAULT_TARGET
    graphs = pipeline.flat_graphs(read_source(file), rules, graph, assume_noalias)
    write_output(output, device.build(graphs, rules, processor, emit))
    if target is None:
        click.echo(f"built {counted(len(graphs), 'kernel')} for {processor}, the default `--target`", err=True)


@click.command()
@options.file
@options.output
def fmt(file: str, output: str) -> None:
    """Parse, verify and print MLIR."""
    from loomlog.frontend.mlir.parser import parse
    from loomlog.frontend.mlir.printer import to_text

    write_output(output, to_text(parse(read_source(file))).encode())


@click.command()
@options.file
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), metavar="DIR", help="Write into this folder."
)
@options.assume_noalias
@options.rules_dir
def facts(file: str, output: Path, assume_noalias: bool, rules_dir: Path | None) -> None:
    """Write the rules' input facts, as Soufflé `.facts` files."""
    from loomlog import pipeline
    from loomlog.datalog.fact_files import format_rows

    def escaped(cell: int | str) -> int | str:
        """The format cannot quote, so what would end a cell is written as MLIR writes it."""
        return re.sub(r"[\t\n\r]", lambda found: f"\\{ord(found[0]):02X}", cell) if isinstance(cell, str) else cell

    relations = pipeline.facts(read_source(file), options.load_rules(rules_dir), assume_noalias)
    texts = {name: format_rows(tuple(map(escaped, row)) for row in rows) for name, rows in relations.items()}
    write_files({output / f"{name}.facts": text.encode() for name, text in texts.items()}, make_folders=True)

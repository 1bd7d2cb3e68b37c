"""The commands that turn one file into a file of MLIR."""

import sys
from collections.abc import Callable
from typing import Any

import click

from loomlog.cli import options
from loomlog.diagnostics import LoomlogError, Source, Span
from loomlog.files import is_standard_output, permit_rewriting, read_source, write_output


@click.command()
@options.file
@options.output
@options.graph
@options.split
@options.optimize
@options.offload
@click.option(
    "--remarks/--no-remarks",
    default=True,
    help="With `-O`, say which order each loop keeps, and why. With `--offload`, say where it went.",
)
@options.assume_noalias
@options.language
@options.cflags
@options.rules
def lower(file: str, output: str, graph: str | None, split: bool, remarks: bool, **flags: Any) -> None:
    """Lower C, LLVM IR or structured MLIR to a token graph.

    \b
    Example: loomlog lower examples/smooth.mlir -O -o smooth.graph.mlir
    """
    from loomlog.frontend.mlir.losses import require_host_code_kept
    from loomlog.inputs import Input, Settings
    from loomlog.languages import WRITTEN_NAMES

    def convert(piece: Span) -> str:
        unit = given.mlir(piece, graph=graph)
        if is_in_place:
            require_host_code_kept(unit.host_functions)
        text = unit.offloaded_text(graph) if given.settings.offload else unit.lowered_text(graph)
        for diagnostic in (*unit.notes, *(unit.remarks if remarks else ())):
            options.report(diagnostic)
        return text

    is_in_place = permit_rewriting(file, output)
    given = Input(file, Settings(**flags))
    given.require_graphs("`lower`")
    is_mlir = given.written_in == "mlir"
    losses = {
        f"it is {WRITTEN_NAMES[given.written_in]}, and `lower` writes MLIR": not is_mlir,
        "`--graph` leaves the other functions out": graph is not None,
        "`--offload` keeps only the kernels": given.settings.offload,
    }
    if is_in_place and (lost := next(filter(losses.get, losses), None)):
        raise LoomlogError("file", f"cannot rewrite {output} in place: {lost}", help="give `-o` another `.mlir` file")
    _convert(given.source, output, split and is_mlir, convert)


def _convert(
    source: Source, output: str, split: bool, convert: Callable[[Span], str], *, lossless: bool = False
) -> None:
    """A piece that is refused does not stop the others, but then no file is written."""
    from loomlog.frontend.mlir.losses import require_text_kept
    from loomlog.frontend.mlir.pieces import is_blank, pieces, whole

    texts, refused = [], False
    for marker, piece in pieces(source) if split else [("", whole(source))]:
        try:
            texts.append(marker + ("" if split and is_blank(piece) else convert(piece)))
        except LoomlogError as error:
            for diagnostic in error.diagnostics:
                options.report(diagnostic)
            texts, refused = [*texts, marker], True
    if lossless and not refused:
        require_text_kept(source, "".join(texts))
    if not refused or is_standard_output(output):
        write_output(output, "".join(texts).encode())
    if refused:
        sys.exit(1)


@click.command()
@options.file
@options.output
@options.split
@click.option("--generic", "--mlir-print-op-generic", "generic", is_flag=True, help="Print every op in generic form.")
def fmt(file: str, output: str, split: bool, generic: bool) -> None:
    """Parse, verify and print MLIR.

    \b
    Example: loomlog fmt examples/smooth.mlir --generic
    """
    from loomlog.frontend.mlir.losses import require_attributes_kept
    from loomlog.frontend.mlir.parser import parse
    from loomlog.frontend.mlir.printer import to_text

    def convert(piece: Span) -> str:
        module = parse(piece)
        text = to_text(module, generic=generic)
        if is_in_place:
            require_attributes_kept(module, text)
        return text

    is_in_place = permit_rewriting(file, output)
    _convert(read_source(file), output, split, convert, lossless=is_in_place)

"""The command that judges graphs without running them."""

import json
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from loomlog.cli import options
from loomlog.diagnostics import Diagnostic, LoomlogError, counted
from loomlog.files import STANDARD_STREAM, read_source, write_output

if TYPE_CHECKING:
    from loomlog.backend.analysis import Rules


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@options.graph
@click.option("--as-written", is_flag=True, help="Do not lower a graph first: what lowering would remove is an error.")
@options.split
@options.form
@options.assume_noalias
@options.rules
def check(
    files: tuple[str, ...],
    graph: str | None,
    as_written: bool,
    split: bool,
    form: str,
    assume_noalias: bool,
    rules: "Rules",
) -> None:
    """Check that each graph is finalized, and that each launch keeps its promises. Structured MLIR is lowered first."""
    from loomlog.frontend.mlir.pieces import pieces, whole
    from loomlog.pipeline import Unit

    def errors(file: str) -> Iterator[LoomlogError]:
        try:
            source = read_source(file)
        except LoomlogError as error:
            yield error
            return
        for _, piece in pieces(source) if split else [("", whole(source))]:
            try:
                yield from Unit(piece, rules, assume_noalias).errors(graph, as_written=as_written)
            except LoomlogError as error:
                yield error

    found = []
    for file in files:
        for error in errors(file):
            found.append(_as_json(file, error.diagnostic))
            if form == "text":
                options.report(error.diagnostic)
    summary = f"{counted(len(found), 'error') if found else 'no errors'} in {counted(len(files), 'file')}"
    write_output(
        STANDARD_STREAM, f"{summary if form == 'text' else json.dumps({'diagnostics': found}, indent=2)}\n".encode()
    )
    if found:
        sys.exit(1)


def _as_json(file: str, diagnostic: Diagnostic) -> dict[str, object]:
    place = dict(zip(("line", "column"), diagnostic.labels[0].span.position, strict=True)) if diagnostic.labels else {}
    return {
        "file": file,
        **place,
        "severity": diagnostic.severity,
        "code": diagnostic.code,
        "message": diagnostic.message,
    }

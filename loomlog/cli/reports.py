"""The command that counts traffic and resources."""

import os
import sys

import click

from loomlog.cli import options
from loomlog.cli.measuring import Measure, measuring, show, write_json
from loomlog.reports.data import METRICS


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@options.output
@options.form("html", help="How to print. `html` is one page to share, with the source, the assembly and the findings.")
@click.option(
    "--summary/--details",
    default=None,
    help="Show only the ranking, or each kernel too.  [default: only the ranking for a folder]",
)
@click.option("--sort", type=click.Choice(METRICS), metavar="METRIC", help="Rank by this, not by the bytes moved.")
@measuring
def report(
    files: tuple[str, ...], output: str, form: str, summary: bool | None, sort: str | None, measure: Measure
) -> None:
    """Show what limits each kernel, and count its memory traffic and resources.

    A FILE is MLIR, LLVM IR, AMDGPU assembly, a code object, a HIP executable or library, or a saved report; or a
    folder of those, such as a Triton cache.

    \b
    Example: loomlog report examples --jobs 2 --sort spills
    """
    if form == "html":
        from loomlog.cli.page import write_page

        sys.exit(1 if "errors" in write_page(files, output, measure) else 0)
    (measured,) = measure([files], is_whole=form == "json")
    kernels = measured["kernels"]
    if form == "json":
        write_json(output, measured)
    elif kernels:
        from loomlog.reports.views.kernel import details
        from loomlog.reports.views.ranking import ranking

        is_summary = len(kernels) > 1 and any(map(os.path.isdir, files)) if summary is None else summary
        parts = [] if is_summary else [part for kernel in kernels for part in details(kernel)]
        show(output, [*parts, *(ranking(kernels, sort) if is_summary or kernels[1:] else ())])
    elif "errors" not in measured:
        show(output, ["no function is defined"])
    if "errors" in measured:
        sys.exit(1)

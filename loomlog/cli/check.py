"""The command that judges inputs without running them."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from loomlog.cli import options
from loomlog.cli.explore import own_rules
from loomlog.diagnostics import counted
from loomlog.files import STANDARD_STREAM, write_output

if TYPE_CHECKING:
    from loomlog.backend.analysis import Rules


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@options.graph
@click.option("--as-written", is_flag=True, help="Do not lower a graph first: what lowering would remove is an error.")
@options.split
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "sarif"]),
    default="text",
    show_default=True,
    help="How to print.",
)
@own_rules
@options.level
@options.optimize
@options.assume_noalias
@options.target
@options.language
@options.rules
def check(
    files: tuple[str, ...],
    graph: str | None,
    as_written: bool,
    split: bool,
    form: str,
    own: tuple[Path, ...],
    level: Any,
    optimize: bool,
    assume_noalias: bool,
    target: str | None,
    language: Any,
    rules: "Rules",
) -> None:
    """Find races and other faults in graphs and kernels. Structured MLIR is lowered first."""
    from loomlog.findings import Finding, as_json, as_sarif
    from loomlog.inputs import Settings
    from loomlog.questions.checks import Checks

    checks = Checks(Settings(rules, assume_noalias, optimize, target, language), own, level, graph, as_written, split)
    found = []
    for file in files:
        for diagnostic in checks.of(file):
            found.append(Finding(file, diagnostic))
            if form == "text":
                options.report(diagnostic)
    totals = Counter(diagnostic.severity for _, diagnostic in found)
    parts = [counted(totals["error"], "error") if totals["error"] else "no errors"]
    parts += [counted(totals[kind], kind) for kind in ("warning", "remark") if totals[kind]]
    summary = f"{', '.join(parts)} in {counted(len(files), 'file')}\n"
    write_output(
        STANDARD_STREAM, (summary if form == "text" else {"json": as_json, "sarif": as_sarif}[form](found)).encode()
    )
    sys.exit(bool(totals["error"]))

"""The command that judges inputs without running them."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from loomlog.cli import batch, options
from loomlog.diagnostics import Diagnostic, counted
from loomlog.files import STANDARD_STREAM, write_output

if TYPE_CHECKING:
    from loomlog.inputs import Settings


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@options.graph
@click.option("--as-written", is_flag=True, help="Do not lower a graph first: what lowering would remove is an error.")
@click.option("--remarks", is_flag=True, help="Also show needless waits, bank conflicts and uncoalesced accesses.")
@options.split
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "sarif"]),
    default="text",
    show_default=True,
    help="How to print.",
)
@options.own_rules
@options.level
@options.launch
@batch.jobs
@batch.scheduler
@options.settings
@options.prints
def check(
    files: tuple[str, ...],
    graph: str | None,
    as_written: bool,
    remarks: bool,
    split: bool,
    form: str,
    own: tuple[Path, ...],
    level: Any,
    jobs: int,
    scheduler: str | None,
    settings: "Settings",
) -> None:
    """Find races and other faults in graphs and kernels. Structured MLIR is lowered first. A FILE may be a folder.

    \b
    Example: loomlog check examples --rules examples/rules/never_read.dl
    """
    from loomlog.batch import find_items, run
    from loomlog.findings import Finding, as_json, as_sarif
    from loomlog.questions.checks import Checks
    from loomlog.questions.rule_files import read_rule_files

    checks = Checks(read_rule_files(own, settings.rules.folder), level, graph, as_written, split, remarks)
    items, found, asides = find_items(files, settings.target), dict[object, Finding](), dict[str, Diagnostic]()
    for item, outcome in zip(items, run(checks.of_item, items, settings, jobs, scheduler), strict=True):
        for each in [outcome] if isinstance(outcome, Diagnostic) else outcome:
            is_in_rules = each.labels and each.labels[0].span.source.name in map(str, own)
            if checks.is_finding(each, item.path):
                found.setdefault(str(each) if is_in_rules else len(found), Finding(item.path, each))
            else:
                asides[each.message] = each
    for diagnostic in [*(each for _, each in found.values() if form == "text"), *asides.values()]:
        options.report(diagnostic)
    totals = Counter(diagnostic.severity for _, diagnostic in found.values())
    parts = [counted(totals["error"], "error") if totals["error"] else "no errors"]
    parts += [counted(totals[kind], kind) for kind in ("warning", "remark") if totals[kind]]
    summary = f"{', '.join(parts)} in {counted(len(items), 'file')}\n"
    text = summary if form == "text" else (as_json if form == "json" else as_sarif)(list(found.values()))
    write_output(STANDARD_STREAM, text.encode())
    sys.exit(bool(totals["error"]))

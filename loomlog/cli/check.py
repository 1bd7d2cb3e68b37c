"""The command that judges inputs without running them."""

import sys
from itertools import starmap
from typing import TYPE_CHECKING

import click

from loomlog.cli import batch, options
from loomlog.cli.checking import checking
from loomlog.diagnostics import SEVERITIES, counted, tally
from loomlog.files import STANDARD_STREAM, write_output
from loomlog.questions.codes import Selection

if TYPE_CHECKING:
    from loomlog.inputs import Settings
    from loomlog.questions.checks import Checks


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--fail-on",
    type=click.Choice(SEVERITIES),
    default="error",
    show_default=True,
    help="Exit with 1 if a finding has this severity, or a graver one.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "csv", "sarif"]),
    default="text",
    show_default=True,
    help="How to print.",
)
@batch.jobs
@batch.scheduler
@batch.no_cache
@options.prints
@checking
def check(
    files: tuple[str, ...],
    fail_on: str,
    form: str,
    jobs: int,
    scheduler: str | None,
    no_cache: bool,
    checks: "Checks",
    selection: Selection,
    settings: "Settings",
) -> None:
    """Find races and other faults in graphs and kernels. Structured MLIR is lowered first. A FILE may be a folder.

    \b
    Example: loomlog check examples/scale.mlir --rules examples/rules --select never-read --fail-on warning
    """
    from loomlog.batch import find_items, run
    from loomlog.findings import Finding
    from loomlog.findings.formats import FORMATS
    from loomlog.questions.outcomes import sifted

    items = find_items(files, settings.target)
    outcomes = run(checks.of_item, items, settings, jobs, scheduler, reuse=not no_cache)
    found, asides = sifted([*zip((item.path for item in items), outcomes, strict=True)], checks, selection)
    for path, diagnostic in found if form == "text" else ():
        options.report(diagnostic, path if items[1:] and not diagnostic.labels else None)
    for diagnostic in asides:
        options.report(diagnostic)
    summary = f"{tally([each for _, each in found])} in {counted(len(items), 'file')}\n"
    text = summary if form == "text" else FORMATS[form]([*starmap(Finding, found)])
    write_output(STANDARD_STREAM, text.encode(errors="replace"))
    sys.exit(any(SEVERITIES.index(each.severity) <= SEVERITIES.index(fail_on) for _, each in found))

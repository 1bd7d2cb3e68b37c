"""The command that judges inputs without running them."""

import sys
from itertools import starmap
from typing import TYPE_CHECKING

import click

from loomlog.cli import batch, options
from loomlog.cli.checking import checking
from loomlog.diagnostics import SEVERITIES, counted, tally
from loomlog.files import STANDARD_STREAM, escaped, write_output
from loomlog.questions.codes import COMPILED_HERE, ON_REQUEST, Selection
from loomlog.questions.descriptions import described

if TYPE_CHECKING:
    from loomlog.findings import Finding
    from loomlog.inputs import Settings
    from loomlog.questions.accepting import Baseline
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
@options.form("csv", "sarif")
@click.option("--baseline", metavar="FILE", help="Hide the findings that this file accepts, and fail only on others.")
@click.option("--write-baseline", metavar="FILE", help="Accept all the findings, in this file.")
@batch.jobs
@batch.scheduler
@batch.no_cache
@options.prints
@checking
def check(
    files: tuple[str, ...],
    fail_on: str,
    form: str,
    baseline: str | None,
    write_baseline: str | None,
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
    from loomlog.questions.outcomes import sifted

    accepting = _baseline(baseline, write_baseline, checks, selection)
    items = find_items(files, settings.target)
    outcomes = run(checks.of_item, items, settings, jobs, scheduler, reuse=not no_cache)
    every, asides, is_complete = sifted([*zip((item.path for item in items), outcomes, strict=True)], checks, selection)
    found, of_baseline = [*starmap(Finding, every)], ""
    if accepting:
        found, summary = accepting.accept(found, is_complete)
        of_baseline = f"{escaped(summary)}\n"
    for path, diagnostic in found if form == "text" else ():
        options.report(diagnostic, path if items[1:] and not diagnostic.labels else None)
    for diagnostic in asides:
        options.report(diagnostic)
    if form == "text":
        text = f"{tally([each for _, each in found])} in {counted(len(items), 'file')}\n{of_baseline}"
    else:
        text = _formatted(form, found, are_new=baseline is not None)
        click.echo(of_baseline, err=True, nl=False)
    write_output(STANDARD_STREAM, text.encode(errors="replace"))
    sys.exit(any(SEVERITIES.index(each.severity) <= SEVERITIES.index(fail_on) for _, each in found))


def _baseline(read: str | None, written: str | None, checks: "Checks", selection: Selection) -> "Baseline | None":
    if read is not None and written is not None:
        raise click.UsageError("give only one of `--baseline` and `--write-baseline`")
    if (path := written if read is None else read) is None:
        return None
    if path in ("", STANDARD_STREAM):
        raise click.UsageError("a baseline needs the name of a file")
    from loomlog.questions.accepting import Baseline

    def is_sought(code: str) -> bool:
        return selection.includes(code) and (checks.remarks or code not in {*ON_REQUEST, COMPILED_HERE})

    return Baseline(path, written is not None, is_sought)


def _formatted(form: str, found: "list[Finding]", are_new: bool) -> str:
    from loomlog.findings.formats import as_csv, as_json
    from loomlog.findings.sarif import as_sarif

    if form == "sarif":
        return as_sarif(found, described, are_new)
    return as_json(found) if form == "json" else as_csv(found)

"""The command that compares two reports."""

import sys
from collections.abc import Sequence
from typing import NamedTuple

import click

from loomlog.cli import options
from loomlog.cli.measuring import Measure, measuring, show, write_json
from loomlog.diagnostics import Diagnostic, did_you_mean
from loomlog.files import STANDARD_STREAM, write_output
from loomlog.reports.data import FORMAT_VERSION, LEVELS, METRICS, Kernel
from loomlog.reports.metrics import SHORT_NAMES, Metric, possible_groups

_MOST_LISTED = 30
_FINDINGS = "findings"


class _FailOn(NamedTuple):
    metrics: list[Metric]
    findings: bool


def _fail_on(context: click.Context, option: click.Parameter, given: Sequence[str]) -> _FailOn:
    names = dict.fromkeys(name.strip() for each in given for name in each.split(","))
    metrics = []
    for name in (name for name in names if name != _FINDINGS):
        if not (metric := Metric.parse(name)):
            bare_names = [_FINDINGS, *SHORT_NAMES, *METRICS]
            known = [*bare_names, *(f"machine.{metric}" for metric in METRICS)]
            bare = name.partition(".")[2]
            advice = f"that level lacks `{bare}`" if name.startswith(LEVELS) and Metric.parse(bare) else None
            raise click.BadParameter(
                f"`{name}` is no metric: {advice or did_you_mean(name, known) or ', '.join(bare_names)}"
            )
        metrics.append(metric)
    return _FailOn(metrics, _FINDINGS in names)


def _require_group(metric: Metric, kernels: Sequence[Kernel]) -> None:
    """A misspelt one would count as empty on both sides. Roots are known only once the kernels are measured."""
    if metric.view and metric.group not in (groups := sorted(possible_groups(metric, kernels))):
        advice = did_you_mean(metric.group, groups) or f"it has {', '.join(groups[:_MOST_LISTED])}"
        message = f"`{metric}` is no metric: `{metric.view}` has no `{metric.group}`; {advice}"
        raise click.BadParameter(message, param_hint="'--fail-on'")


@click.command()
@click.argument("old")
@click.argument("new")
@click.option(
    "--fail-on",
    multiple=True,
    callback=_fail_on,
    metavar="METRIC",
    help="Exit with 1 if this rises, if `occupancy` falls, or for `findings` if one is new: `spills`, `waits`, "
    "`conflict_cycles`, `machine.read_bytes`, ... May be repeated.",
)
@click.option("--details", is_flag=True, help="Show every change, and not only a screenful of the worst.")
@options.output
@options.form("markdown")
@measuring
def diff(old: str, new: str, fail_on: _FailOn, details: bool, output: str, form: str, measure: Measure) -> None:
    """Show how findings, resources, waits and traffic changed. OLD and NEW are anything that `report` takes.

    \b
    Example: loomlog diff examples/accumulate.ll examples --fail-on findings,spills,read_bytes
    """
    from loomlog.reports import gate
    from loomlog.reports.compare import compare

    if old == new == STANDARD_STREAM:
        raise click.UsageError("only one of OLD and NEW can be standard input")
    before, after = measure([[old], [new]], is_whole=True)
    errors = [*before.get("errors", ()), *after.get("errors", ())]
    if any("errors" in side and not side["kernels"] for side in (before, after)):
        sys.exit(1)
    for metric in fail_on.metrics:
        _require_group(metric, [*before["kernels"], *after["kernels"]])
    comparison = compare(before, after, measure.settings.rules)
    failures = list(gate.failures(comparison, fail_on.metrics, on_findings=fail_on.findings))
    if form == "json":
        verdict = {"failures": failures} | ({"errors": errors} if errors else {})
        write_json(output, {"format_version": FORMAT_VERSION, **comparison.as_json(), **verdict})
    elif form == "markdown":
        from loomlog.reports.views.markdown import markdown

        write_output(output, markdown(comparison, failures, errors, details=details).encode())
    else:
        from loomlog.reports.views.differences import differences

        show(output, differences(comparison, details=details))
    for failure in failures:
        options.report(Diagnostic("error", "regression", failure))
    if failures or errors:
        sys.exit(1)

"""The commands that count traffic and resources."""

import io
import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from loomlog.cli import batch, options
from loomlog.diagnostics import Diagnostic, did_you_mean
from loomlog.files import STANDARD_STREAM, is_standard_output, shown_name, write_output
from loomlog.reports.data import FORMAT_VERSION, LEVELS, METRICS, Failure, Kernel, Report
from loomlog.reports.metrics import Metric, possible_groups

if TYPE_CHECKING:
    from rich.console import RenderableType

    from loomlog.inputs import Settings

_MOST_LISTED = 30
_UNBOUNDED_WIDTH = 1000  # for a file or a pipe, where a folded name cannot be searched for


class Measure(NamedTuple):
    settings: "Settings"
    jobs: int
    scheduler: str | None
    reuse: bool

    def __call__(self, sides: Sequence[Sequence[str]], with_waits: bool) -> list[Report]:
        """A report of each list of paths."""
        from loomlog.batch import find_items, run
        from loomlog.reports.measure import measure_item

        found = [find_items(paths, self.settings.target) for paths in sides]
        job, every = partial(measure_item, with_waits=with_waits), [item for items in found for item in items]
        outcomes = iter(run(job, every, self.settings, self.jobs, self.scheduler, reuse=self.reuse))
        return [
            _gathered(paths, [(shown_name(item.path), next(outcomes)) for item in items])
            for paths, items in zip(sides, found, strict=True)
        ]


def _measuring(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags that say how to measure, and passes them on as `measure`."""

    @options.launch
    @batch.jobs
    @batch.scheduler
    @batch.no_cache
    @options.fp_contract
    @options.unsafe_fp_atomics
    @options.settings
    @wraps(command)
    def with_measure(settings: "Settings", jobs: int, scheduler: str | None, no_cache: bool, **others: Any) -> None:
        command(measure=Measure(settings, jobs, scheduler, not no_cache), **others)

    return with_measure


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@options.output
@options.form
@click.option(
    "--summary/--details",
    default=None,
    help="Show only the ranking, or each kernel too.  [default: only the ranking for a folder]",
)
@click.option("--sort", type=click.Choice(METRICS), metavar="METRIC", help="Rank by this, not by the bytes moved.")
@_measuring
def report(
    files: tuple[str, ...], output: str, form: str, summary: bool | None, sort: str | None, measure: Measure
) -> None:
    """Count the memory traffic and the resources of each function.

    A FILE is MLIR, LLVM IR, AMDGPU assembly, a code object, a HIP executable or library, or a saved report; or a
    folder of those, such as a Triton cache.

    \b
    Example: loomlog report examples --jobs 2 --sort spills
    """
    (measured,) = measure([files], with_waits=form == "json")
    kernels = measured["kernels"]
    if form == "json":
        _write_json(output, measured)
    elif kernels:
        from loomlog.reports import view

        is_summary = len(kernels) > 1 and any(map(os.path.isdir, files)) if summary is None else summary
        parts = [] if is_summary else [part for kernel in kernels for part in view.details(kernel)]
        _show(output, [*parts, *(view.ranking(kernels, sort) if is_summary or kernels[1:] else ())])
    elif "errors" not in measured:
        _show(output, ["no function is defined"])
    if "errors" in measured:
        sys.exit(1)


def _metrics(context: click.Context, option: click.Parameter, given: Sequence[str]) -> list[Metric]:
    metrics = []
    for name in dict.fromkeys(name.strip() for each in given for name in each.split(",")):
        if not (metric := Metric.parse(name)):
            known = [*METRICS, *(f"machine.{metric}" for metric in METRICS)]
            bare = name.partition(".")[2]
            advice = f"that level lacks `{bare}`" if name.startswith(LEVELS) and Metric.parse(bare) else None
            raise click.BadParameter(
                f"`{name}` is no metric: {advice or did_you_mean(name, known) or ', '.join(METRICS)}"
            )
        metrics.append(metric)
    return metrics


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
    callback=_metrics,
    metavar="METRIC",
    help="Exit with 1 if this rises, or if `occupancy` falls: `spills`, `machine.read_bytes`, ... May be repeated.",
)
@options.output
@options.form
@_measuring
def diff(old: str, new: str, fail_on: list[Metric], output: str, form: str, measure: Measure) -> None:
    """Show how traffic, resources and the waits of MLIR changed. OLD and NEW are anything that `report` takes.

    \b
    Example: loomlog diff examples/accumulate.ll examples --fail-on spills,read_bytes
    """
    from loomlog.reports import gate
    from loomlog.reports.compare import compare

    if old == new == STANDARD_STREAM:
        raise click.UsageError("only one of OLD and NEW can be standard input")
    before, after = measure([[old], [new]], with_waits=True)
    errors = [*before.get("errors", ()), *after.get("errors", ())]
    if any("errors" in side and not side["kernels"] for side in (before, after)):
        sys.exit(1)
    for metric in fail_on:
        _require_group(metric, [*before["kernels"], *after["kernels"]])
    comparison = compare(before, after, measure.settings.rules)
    failures = list(gate.failures(comparison, fail_on))
    if form == "json":
        verdict = {"failures": failures} | ({"errors": errors} if errors else {})
        _write_json(output, {"format_version": FORMAT_VERSION, **comparison.as_json(), **verdict})
    else:
        from loomlog.reports import view

        _show(output, view.differences(comparison))
    for failure in failures:
        options.report(Diagnostic("error", "regression", failure))
    if failures or errors:
        sys.exit(1)


def _gathered(given: Sequence[str], outcomes: Iterable[tuple[str, list[Kernel] | Report | Diagnostic]]) -> Report:
    kernels: list[Kernel] = []
    errors: list[Failure] = []
    folder = given[0] if os.path.isdir(given[0]) else None  # noqa: PTH112, which can raise
    for path, outcome in outcomes:
        if isinstance(outcome, Diagnostic):
            is_placed = outcome.labels or path in outcome.message
            options.report(outcome if is_placed else replace(outcome, notes=[*outcome.notes, f"in {path}"]))
            errors.append(Failure(file=path, code=outcome.code, message=outcome.message))
        elif isinstance(outcome, list):
            kernels += outcome
        else:
            kernels, folder = kernels + outcome["kernels"], folder or outcome.get("folder")
            for error in outcome.get("errors", ()):
                note = f"in {error['file']}, when {path} was saved"
                options.report(Diagnostic("error", error["code"], error["message"], notes=[note]))
                errors.append(error)
    gathered = Report(format_version=FORMAT_VERSION, kernels=kernels)
    if folder and len(given) == 1:
        gathered["folder"] = folder
    if errors:
        gathered["errors"] = errors
    return gathered


def _write_json(output: str, data: object) -> None:
    write_output(output, f"{json.dumps(data, indent=2)}\n".encode())


def _show(output: str, parts: Iterable["RenderableType"]) -> None:
    from rich.console import Console

    is_terminal = is_standard_output(output) and sys.stdout.isatty()
    console = Console() if is_terminal else Console(file=io.StringIO(), width=_UNBOUNDED_WIDTH)
    with console.capture() as captured:
        for part in parts:
            console.print(part)
    text = "".join(f"{line.rstrip()}\n" for line in captured.get().splitlines())
    if is_terminal:  # its escapes are our own colours
        console.file.write(text)
    else:
        write_output(output, text.encode())

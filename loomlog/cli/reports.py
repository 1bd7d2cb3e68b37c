"""The commands that count traffic and resources."""

import io
import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from loomlog.cli import batch, options
from loomlog.diagnostics import Diagnostic, did_you_mean
from loomlog.files import STANDARD_STREAM, shown_name, write_output
from loomlog.reports.data import FORMAT_VERSION, METRICS, Failure, Kernel, Report

if TYPE_CHECKING:
    from rich.console import RenderableType

    from loomlog.inputs import Settings

Measure = Callable[[Sequence[Sequence[str]]], list[Report]]

_UNBOUNDED_WIDTH = 1000  # for a file or a pipe, where a folded name cannot be searched for


def _measuring(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags that say how to measure, and passes on `measure`, which makes a report of each list of paths."""

    @batch.jobs
    @batch.scheduler
    @options.settings
    @wraps(command)
    def with_measure(settings: "Settings", jobs: int, scheduler: str | None, **others: Any) -> None:
        from loomlog.batch import find_items, run
        from loomlog.reports.measure import measure_item

        def measure(sides: Sequence[Sequence[str]]) -> list[Report]:
            found = [find_items(paths) for paths in sides]
            outcomes = iter(run(measure_item, [item for items in found for item in items], settings, jobs, scheduler))
            return [_gathered((shown_name(item.path), next(outcomes)) for item in items) for items in found]

        command(measure=measure, **others)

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

    A FILE is MLIR, LLVM IR, AMDGPU assembly or a saved report; or a folder of those, such as a Triton cache.

    \b
    Example: loomlog report examples --jobs 2 --sort spills
    """
    (measured,) = measure([files])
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


def _metrics(context: click.Context, option: click.Parameter, given: Sequence[str]) -> list[str]:
    from loomlog.reports.compare import is_metric

    names = [name.strip() for each in given for name in each.split(",")]
    for name in names:
        if not is_metric(name):
            known = [*METRICS, *(f"machine.{metric}" for metric in METRICS)]
            raise click.BadParameter(f"`{name}` is no metric: {did_you_mean(name, known) or ', '.join(METRICS)}")
    return list(dict.fromkeys(names))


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
def diff(old: str, new: str, fail_on: list[str], output: str, form: str, measure: Measure) -> None:
    """Show how traffic and resources changed. OLD and NEW are anything that `report` takes.

    \b
    Example: loomlog diff examples/accumulate.ll examples --fail-on spills,read_bytes
    """
    from loomlog.reports.compare import compare

    if old == new == STANDARD_STREAM:
        raise click.UsageError("only one of OLD and NEW can be standard input")
    before, after = measure([[old], [new]])
    errors = [*before.get("errors", ()), *after.get("errors", ())]
    if any("errors" in side and not side["kernels"] for side in (before, after)):
        sys.exit(1)
    comparison = compare(before["kernels"], after["kernels"])
    failures = list(comparison.failures(fail_on))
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


def _gathered(outcomes: Iterable[tuple[str, list[Kernel] | Diagnostic]]) -> Report:
    gathered = Report(format_version=FORMAT_VERSION, kernels=[])
    for path, outcome in outcomes:
        if isinstance(outcome, Diagnostic):
            is_placed = outcome.labels or path in outcome.message
            options.report(outcome if is_placed else replace(outcome, notes=[*outcome.notes, f"in {path}"]))
            gathered.setdefault("errors", []).append(Failure(file=path, code=outcome.code, message=outcome.message))
        else:
            gathered["kernels"] += outcome
    return gathered


def _write_json(output: str, data: object) -> None:
    write_output(output, f"{json.dumps(data, indent=2)}\n".encode())


def _show(output: str, parts: Iterable["RenderableType"]) -> None:
    from rich.console import Console

    is_terminal = output == STANDARD_STREAM and sys.stdout.isatty()
    console = Console() if is_terminal else Console(file=io.StringIO(), width=_UNBOUNDED_WIDTH)
    with console.capture() as captured:
        for part in parts:
            console.print(part)
    text = "".join(f"{line.rstrip()}\n" for line in captured.get().splitlines())
    if is_terminal:  # its escapes are our own colours
        console.file.write(text)
    else:
        write_output(output, text.encode())

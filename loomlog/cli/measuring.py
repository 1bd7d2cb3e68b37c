"""What `report` and `diff` share: measuring their inputs, and printing."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, NamedTuple

from loomlog.cli import batch, options
from loomlog.diagnostics import Diagnostic
from loomlog.files import is_standard_output, shown_name, write_output
from loomlog.reports.data import FORMAT_VERSION, Failure, Kernel, Report

if TYPE_CHECKING:
    from rich.console import RenderableType

    from loomlog.inputs import Settings
    from loomlog.reports.measure import Measured


class Measure(NamedTuple):
    settings: "Settings"
    jobs: int
    scheduler: str | None
    reuse: bool

    def __call__(self, sides: Sequence[Sequence[str]], is_whole: bool) -> list[Report]:
        """A report of each list of paths."""
        from loomlog.batch import find_items, run
        from loomlog.reports.measure import measure_item

        found = [find_items(paths, self.settings.target) for paths in sides]
        job, every = partial(measure_item, is_whole=is_whole), [item for items in found for item in items]
        outcomes = iter(run(job, every, self.settings, self.jobs, self.scheduler, reuse=self.reuse))
        return [
            gathered(paths, [(shown_name(item.path), next(outcomes)) for item in items])
            for paths, items in zip(sides, found, strict=True)
        ]


def measuring(command: Callable[..., None]) -> Callable[..., None]:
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


def gathered(given: Sequence[str], outcomes: Iterable[tuple[str, list["Measured"] | Report | Diagnostic]]) -> Report:
    from loomlog.batch.tasks import diagnostics_of

    kernels: list[Kernel] = []
    errors: list[Failure] = []
    folder = given[0] if os.path.isdir(given[0]) else None  # noqa: PTH112, which can raise
    for path, outcome in outcomes:
        if isinstance(outcome, Diagnostic):
            for each in diagnostics_of(outcome):
                is_placed = each.labels or path in each.message
                options.report(each if is_placed else replace(each, notes=[*each.notes, f"in {path}"]))
                errors.append(Failure(file=path, code=each.code, message=each.message))
        elif isinstance(outcome, list):
            kernels += [each.kernel() for each in outcome]
        else:
            kernels, folder = kernels + outcome["kernels"], folder or outcome.get("folder")
            for error in outcome.get("errors", ()):
                note = f"in {error['file']}, when {path} was saved"
                options.report(Diagnostic("error", error["code"], error["message"], notes=[note]))
                errors.append(error)
    report = Report(format_version=FORMAT_VERSION, kernels=kernels)
    if folder and len(given) == 1:
        report["folder"] = folder
    if errors:
        report["errors"] = errors
    return report


def write_json(output: str, data: object) -> None:
    write_output(output, f"{json.dumps(data, indent=2)}\n".encode())


def show(output: str, parts: Iterable["RenderableType"]) -> None:
    from rich.console import Console

    from loomlog.reports.views import text_of

    if is_standard_output(output) and sys.stdout.isatty():
        sys.stdout.write(text_of(parts, Console()))  # its escapes are our own colours
    else:
        write_output(output, text_of(parts).encode())

"""The report and the findings of kernels that Triton has compiled. Triton itself is never imported."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from rich.console import RenderableType

from loomlog.api import compiled
from loomlog.api.keywords import AnyPath, bundled_rules, launched, one_of, own_rules
from loomlog.api.notebook import report_as_html
from loomlog.api.results import Diagnostics
from loomlog.diagnostics import LoomlogError, counted
from loomlog.files import write_output
from loomlog.inputs import Settings
from loomlog.questions.checks import Checks
from loomlog.reports import views
from loomlog.reports.data import FORMAT_VERSION, METRICS, Kernel, Report
from loomlog.reports.measure import measure_compiled
from loomlog.reports.variants import ranked
from loomlog.reports.views import variants
from loomlog.reports.views.kernel import details
from loomlog.triton_cache.config import with_constexprs

__all__ = ["Inspection", "Ranking", "inspect", "rank"]


class _Shown(ABC):
    @abstractmethod
    def _parts(self) -> Iterator[RenderableType]: ...

    def __str__(self) -> str:
        return views.text_of(self._parts()).rstrip()

    def _repr_html_(self) -> str:
        return report_as_html(self._parts())


class Inspection(_Shown):
    """What `inspect` gives. `str` and a notebook show it as `loomlog report` does."""

    def __init__(self, kernel: Any, settings: Settings, checks: Checks) -> None:
        self.kernel, self._settings, self._checks = kernel, settings, checks
        self._item = compiled.item_of(kernel)
        measured, name = measure_compiled(self._item, settings), kernel.metadata.name
        self._functions = sorted((each.kernel() for each in measured), key=lambda each: each["name"] != name)
        if not self._functions:
            raise LoomlogError("no-graph", f"{self._item.path} defines no function")
        self.report: Kernel = self._functions[0]
        self.config = with_constexprs(self.report.get("config", {}), compiled.constexprs_of(kernel))
        for function in self._functions:  # with those that it calls
            function["config"] = self.config

    @cached_property
    def findings(self) -> Diagnostics:
        """What `loomlog check` finds in the kernel's IR and machine code."""
        found = self._checks.of_item(self._item, self._settings)
        return Diagnostics(each for each in found if self._checks.is_finding(each, self._item.path))

    def save(self, path: AnyPath) -> None:
        """As `report --format json` does, for `loomlog diff`."""
        _save(path, [self])

    def _parts(self) -> Iterator[RenderableType]:
        return (part for function in self._functions for part in details(function))

    def __repr__(self) -> str:
        return f"<loomlog.triton.Inspection of {self.report['name']} for {self.report['target']}>"


class Ranking(_Shown, tuple[Inspection, ...]):
    """What `rank` gives, with the best first. `str` and a notebook show it as one table."""

    _sort: str | None = None

    def save(self, path: AnyPath) -> None:
        """As `report --format json` does, for `loomlog diff`."""
        _save(path, self)

    def _parts(self) -> Iterator[RenderableType]:
        """Without the folders of Triton's cache, as each variant is at hand."""
        return variants.table([{**each.report, "file": ""} for each in self], self._sort)

    def __repr__(self) -> str:
        return f"<loomlog.triton.Ranking of {counted(len(self), 'variant')} of {self[0].report['name']}>"


def inspect(
    kernel: Any,
    *,
    remarks: bool = False,
    arguments: Mapping[Any, int] | None = None,
    block: Sequence[int] | None = None,
    rules: Sequence[AnyPath] = (),
    rules_dir: AnyPath | None = None,
) -> Inspection:
    """Takes what a launch, `warmup` or `triton.compile` returns. `arguments` may go by name."""
    compiled.require_compiled(kernel)
    settings = launched(Settings(rules=bundled_rules(rules_dir)), compiled.by_position(kernel, arguments), block)
    return Inspection(kernel, settings, Checks(own_rules(rules, settings), remarks=remarks))


def rank(kernels: Iterable[Any], *, sort: str | None = None) -> Ranking:
    """Takes variants of one kernel, each as `inspect` takes or gives it. `sort` is a metric, as for `report`."""
    one_of("sort", sort, (None, *METRICS))
    if isinstance(kernels, str | Mapping) or not isinstance(kernels, Iterable):
        raise ValueError(f"`kernels` is a list of compiled kernels, not {type(kernels).__name__}")
    inspections = [each if isinstance(each, Inspection) else inspect(each) for each in kernels]
    if len(names := sorted({each.report["name"] for each in inspections})) != 1:
        raise ValueError(f"`kernels` are variants of one kernel, but there are {', '.join(names) or 'none'}")
    by_report = {id(each.report): each for each in inspections}
    ranking = Ranking(by_report[id(report)] for report in ranked([each.report for each in inspections], sort))
    ranking._sort = sort
    return ranking


def _save(path: AnyPath, inspections: Iterable[Inspection]) -> None:
    report = Report(format_version=FORMAT_VERSION, kernels=[each for one in inspections for each in one._functions])
    write_output(os.fspath(path), f"{json.dumps(report, indent=2)}\n".encode())

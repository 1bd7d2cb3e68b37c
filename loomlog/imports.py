"""The graphs of a file of C or LLVM IR, of whose functions some may have none: a `main` that prints, for one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from loomlog.backend.analysis import Rules
from loomlog.diagnostics import Diagnostic, LoomlogError, Source
from loomlog.dialect import GraphOp
from loomlog.frontend.importing.symbols import source_name
from loomlog.import_pipeline import Program, Wanted
from loomlog.pipeline import Unit

if TYPE_CHECKING:
    from loomlog.backend.offloading.plan import Plan

LEFT_OUT = "left-out"
_MOST_LISTED = 10


class Imports:
    def __init__(self, program: Program, rules: Rules, assume_noalias: bool, optimize: bool) -> None:
        self.program, self.flags = program, (rules, assume_noalias, optimize)
        self.left_out: list[Diagnostic] = []

    @property
    def source(self) -> Source:
        return self.program.source

    def unit(self, name: str | None, *, parallel: bool = False) -> Unit:
        """Of the function that the user calls `name`, or else of the whole file."""
        if name is None and len(self.program.entries) > 1:
            return _WholeFile(self, parallel)
        return self.unit_of(self.program.entries if name is None else name, parallel)

    def unit_of(self, wanted: Wanted, parallel: bool = False) -> Unit:
        return Unit(self.program.module(wanted), *self.flags, parallel=parallel)

    def accepted(self) -> Unit:
        """Of the functions that have a graph. `left_out` then has a remark on each of the others."""
        return self.unit_of(self._accepted)

    @cached_property
    def _accepted(self) -> tuple[str, ...]:
        entries = self.program.entries
        if not entries[1:] or not _failure(lambda: self.unit_of(entries).subject()):
            return entries
        refused = self.refusals(Unit.subject)
        if len(refused) == len(entries):
            raise LoomlogError.of(*_together(refused))
        for symbol, (first, *_) in refused.items():
            message = f"`{source_name(symbol)}` is left out, as it has no graph: {first.message}"
            self.left_out.append(replace(first, severity="remark", code=LEFT_OUT, message=message, help=None))
        return tuple(symbol for symbol in entries if symbol not in refused)

    def refusals(self, step: Callable[[Unit], object]) -> dict[str, list[Diagnostic]]:
        """Of each function for which `step` fails."""
        found = {each: _failure(lambda: step(self.unit_of((each,)))) for each in self.program.entries}  # noqa: B023
        return {symbol: diagnostics for symbol, diagnostics in found.items() if diagnostics}


class _WholeFile(Unit):
    """Of several functions. One that is refused does not hide what is wrong with the others."""

    def __init__(self, imports: Imports, parallel: bool) -> None:
        self._imports = imports
        super().__init__(imports.program.module(imports.program.entries), *imports.flags, parallel=parallel)

    def lowered_text(self, name: str | None = None) -> str:
        with self._with_all_refusals(name):
            return super().lowered_text(name)

    def flat_graphs(self, name: str | None = None, *, one: bool = False, on_grid: bool = False) -> list[GraphOp]:
        with self._with_all_refusals(name):
            return super().flat_graphs(name, one=one, on_grid=on_grid)

    def offloaded(self, name: str | None = None, *, one: bool = False, flat: bool = True) -> list["Plan"]:
        with self._with_all_refusals(name, Unit.offloaded):
            return super().offloaded(name, one=one, flat=flat)

    def errors(self, name: str | None = None, *, as_written: bool = False) -> Iterator[LoomlogError]:
        notes = [*self.notes]

        def check(unit: Unit) -> None:
            found = [each for error in unit.errors(as_written=as_written) for each in error.diagnostics]
            self.notes += unit.notes
            if found:
                raise LoomlogError.of(*found)

        try:
            yield from [*super().errors(name, as_written=as_written)]
        except LoomlogError as error:
            if name is not None or not error.is_about_input:
                raise
            self.notes = notes
            yield LoomlogError.of(*_together(self._imports.refusals(check)) or error.diagnostics)

    @contextmanager
    def _with_all_refusals(self, name: str | None, step: Callable[[Unit], object] = Unit.flat_graphs) -> Iterator[None]:
        try:
            yield
        except LoomlogError as error:
            is_of_file = name is None and error.is_about_input and error.diagnostic.code != "no-graph"
            if not (refused := is_of_file and self._imports.refusals(step)):
                raise
            raise LoomlogError.of(*_together(refused), self._summary([*refused])) from None

    def _summary(self, refused: Sequence[str]) -> Diagnostic:
        entries = self._imports.program.entries
        listed = ", ".join(f"`{source_name(symbol)}`" for symbol in refused[:_MOST_LISTED])
        message = f"the errors are in {len(refused):,} of the {len(entries):,} functions of {self._name}: {listed}"
        other = next((source_name(symbol) for symbol in entries if symbol not in refused), None)
        advice = "take one function alone with `--graph NAME`" + f", as in `--graph {other}`" * bool(other)
        return Diagnostic("remark", LEFT_OUT, message + ", and more" * bool(refused[_MOST_LISTED:]), help=advice)


def _failure(step: Callable[[], object]) -> list[Diagnostic]:
    try:
        step()
    except LoomlogError as error:
        if not error.is_about_input or error.diagnostic.code in ("clang", "tool"):
            raise
        return error.diagnostics
    return []


def _together(refused: dict[str, list[Diagnostic]]) -> list[Diagnostic]:
    """Once each, though several functions may have inlined it."""
    return [*{str(each): each for diagnostics in refused.values() for each in diagnostics}.values()]

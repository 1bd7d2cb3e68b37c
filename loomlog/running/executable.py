"""The steps of a run, for the command and the API alike."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

from loomlog.backend.codegen.mlir_targets import lanes_to_run
from loomlog.backend.invocation.interface import Call, Interface, Outcome, Sizing
from loomlog.backend.invocation.launch import launch_of
from loomlog.backend.simulator.options import Options
from loomlog.inputs import Input
from loomlog.running.sharing import Sharing

Executor = Literal["simulator", "cpu"]


class Executable:
    """One function, graph or thread of an input, as a flat graph. A thread is preferred if it is to run `on_grid`."""

    def __init__(self, given: Input, name: str | None = None, *, on_grid: bool = False, parallel: bool = False) -> None:
        given.require_graphs("`run`")
        self._given, self._name, self._on_grid = given, name, on_grid
        self.settings, self._unit = given.settings, given.mlir(graph=name, parallel=parallel)
        (self.graph,) = self._unit.flat_graphs(name, one=True, on_grid=on_grid)
        self.notes, self.remarks = self._unit.notes, self._unit.remarks
        self.can_be_optimized = not parallel and self.graph not in self._unit.as_written

    def optimized(self, assume_noalias: bool) -> "Executable":
        return Executable(self._given.optimized(assume_noalias), self._name, on_grid=self._on_grid)

    def check(self, on: Executor) -> None:
        """Refuses a graph that was written flat, if it is not fit to run there."""
        self._unit.check_as_written(for_code=on == "cpu")

    @cached_property
    def interface(self) -> Interface:
        return Interface(self.graph)

    def run(
        self,
        call: Call,
        on: Executor,
        options: Options,
        *,
        grid: Sequence[int] | None = None,
        block: Sequence[int] | None = None,
        subgroup_size: int | None = None,
    ) -> Outcome:
        rules = self.settings.rules
        sharing = Sharing(self.interface, call, rules)
        lanes = subgroup_size or lanes_to_run(self.graph, self.settings.target)
        call.launch = launch_of(self.graph, _triple(grid), _triple(block), lanes)
        if on == "cpu":
            from loomlog.backend.codegen.host import run_on_host

            outcome = run_on_host(self.interface, call, rules)
        elif options.fifo_depth:
            from loomlog.backend.fabric.finite import simulate_finite

            outcome = simulate_finite(self.interface, call, rules, options)
        else:
            from loomlog.backend.simulator.machine import simulate

            outcome = simulate(self.interface, call, rules, options)
        outcome.diagnostics[:0] = [*call.warnings, *sharing.warnings()]
        return outcome

    def sized(self, call: Call, options: Options) -> tuple[Sizing, str]:
        """The text of the module, with depths for this call, which has its launch and has not been run."""
        from loomlog.backend.fabric.reruns import Reruns
        from loomlog.backend.fabric.sizing import size_fifos

        sizing = size_fifos(Reruns(self.interface, call, self.settings.rules, options))
        return sizing, self._unit.text_with(self.graph)


def _triple(sizes: Sequence[int] | None) -> tuple[int, ...] | None:
    return None if sizes is None else (*sizes, 1, 1)[:3]

"""The steps of a run, for the command and the API alike."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from loomlog.backend.codegen.mlir_targets import lanes_to_run
from loomlog.backend.invocation.interface import Call, Interface, Outcome, Sizing
from loomlog.backend.invocation.launch import Launch, Sizes, launch_of
from loomlog.backend.simulator.options import Options
from loomlog.dialect import GraphOp
from loomlog.inputs import Input
from loomlog.running.sharing import Sharing

if TYPE_CHECKING:
    from loomlog.backend.offloading.plan import Plan
    from loomlog.running.plans import LaunchOf

Executor = Literal["simulator", "cpu"]


class Executable:
    """One function, graph or thread of an input, as a flat graph. A thread is preferred if it is to run `on_grid`.

    If it is offloaded, its plan is what runs, and `graph` only says how arguments and results are given.
    """

    def __init__(self, given: Input, name: str | None = None, *, on_grid: bool = False, parallel: bool = False) -> None:
        given.require_graphs("`run`")
        self._given, self._name, self._on_grid = given, name, on_grid
        self.settings, self._unit = given.settings, given.mlir(graph=name, parallel=parallel)
        self._plan = given.mlir(graph=name).offloaded(name, one=True)[0] if self.settings.offload else None
        (self.graph,) = self._unit.flat_graphs(name, one=True, on_grid=on_grid and not self._plan)
        self.graphs = [*self._plan.kernels.values()] if self._plan else [self.graph]  # those that run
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
        sharing = Sharing(self.interface, call, self.settings.rules)

        def launch(graph: GraphOp, groups: Sizes | None = None, members: Sizes | None = None) -> Launch:
            lanes = subgroup_size or lanes_to_run(graph, self.settings.target)
            return launch_of(graph, _triple(grid) or groups, _triple(block) or members, lanes)

        if self._plan:
            outcome = self._run_plan(self._plan, call, on, options, launch)
        else:
            call.launch = launch(self.graph)
            outcome = self._run_graph(call, on, options)
        outcome.diagnostics[:0] = [*call.warnings, *sharing.warnings()]
        return outcome

    def _run_graph(self, call: Call, on: Executor, options: Options) -> Outcome:
        if on == "cpu":
            from loomlog.backend.codegen.host import run_on_host

            return run_on_host(self.interface, call, self.settings.rules)
        if options.fifo_depth:
            from loomlog.backend.fabric.finite import simulate_finite

            return simulate_finite(self.interface, call, self.settings.rules, options)
        from loomlog.backend.simulator.machine import simulate

        return simulate(self.interface, call, self.settings.rules, options)

    def _run_plan(self, plan: "Plan", call: Call, on: Executor, options: Options, launch: "LaunchOf") -> Outcome:
        if on == "cpu":
            from loomlog.running.plan_on_cpu import CpuDevice

            return CpuDevice(plan, self.interface, call, self.settings.rules, launch).run()
        from loomlog.running.plan_on_simulator import SimulatedDevice

        return SimulatedDevice(plan, self.interface, call, self.settings.rules, launch, options=options).run()

    def sized(self, call: Call, options: Options) -> tuple[Sizing, str]:
        """The text of the module, with depths for this call, which has its launch and has not been run."""
        from loomlog.backend.fabric.reruns import Reruns
        from loomlog.backend.fabric.sizing import size_fifos

        sizing = size_fifos(Reruns(self.interface, call, self.settings.rules, options))
        return sizing, self._unit.text_with(self.graph)


def _triple(sizes: Sequence[int] | None) -> tuple[int, ...] | None:
    return None if sizes is None else (*sizes, 1, 1)[:3]

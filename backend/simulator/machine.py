"""Chooses the simulator for a run. It starts on the plain one, and starts again natively if it proves long."""

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from xdsl.dialects.builtin import IndexType

from loomlog.backend.analysis import Rules
from loomlog.backend.invocation.interface import Call, Interface, Outcome
from loomlog.backend.invocation.scalars import Scalar
from loomlog.backend.simulator import findings
from loomlog.backend.simulator.options import Options
from loomlog.backend.simulator.roots import Roots
from loomlog.backend.simulator.work_item import Simulation
from loomlog.backend.simulator.workgroups import Machine
from loomlog.diagnostics import LoomlogError

if TYPE_CHECKING:
    from loomlog.backend.simulator.log import Firings

# Costs, as so many plain firings.
_HAND_OVER, _HAND_OVER_PER_OP, _WIRING_PER_OP = 4000, 8, 2
_FIRINGS_BETWEEN_REPORTS = 1 << 14


def simulate(interface: Interface, call: Call, rules: Rules, options: Options, roots: Roots | None = None) -> Outcome:
    """With the graph's `roots`, the rules are not asked again."""
    try:
        index = Scalar(IndexType.name, interface.index_width)
        if call.launch.items > options.max_steps:
            raise findings.too_many_items(interface.graph, call.launch.items, options.max_steps)
    except LoomlogError as error:
        return Outcome("blocked", diagnostics=[error.diagnostic], firings=Counter())
    attempts = _Attempts(interface, call, roots or Roots(interface.graph, rules), options, index)
    short = attempts.short() if options.engine == "auto" else None
    return short or (attempts.native() if options.engine != "plain" else None) or attempts.plain()


class _TooLong(Exception):
    pass


class _Attempts:
    """Each starts from the memory that the call was given, and only the one that ends the run has its log observed."""

    def __init__(self, interface: Interface, call: Call, roots: Roots, options: Options, index: Scalar) -> None:
        self._interface, self._call, self._roots, self._options, self._index = interface, call, roots, options, index
        self._originals: list[tuple[bytearray, bytes]] | None = None

    def _simulation(self, options: Options) -> Simulation:
        for data, original in self._originals or ():
            data[:] = original
        return Simulation(self._interface, self._call, self._roots, options, self._index)

    def _keep_originals(self, simulation: Simulation) -> None:
        """What can be written is known once a work-item has been wired up."""
        if self._originals is None:
            storages = {simulation.bindings[port].storage for port in self._call.buffers}
            changing = [*(storage.data for storage in storages if storage.is_written), *self._call.touched.values()]
            self._originals = [(data, bytes(data)) for data in changing]

    def short(self) -> Outcome | None:
        """On the plain simulator, for about as long as it takes to hand a run over."""
        options, ops, chunks = self._options, len(self._interface.graph.body.block.ops), list["Firings"]()
        budget = _HAND_OVER + (_HAND_OVER_PER_OP - _WIRING_PER_OP * self._call.launch.items) * ops
        if budget < ops * self._call.launch.items:
            return None
        simulation = self._simulation(replace(options, observer=options.observer and chunks.append))
        before, bad_read = simulation.steps_left, simulation.bad_read

        def on_sweep() -> None:
            nonlocal before, bad_read
            self._keep_originals(simulation)
            if simulation.bad_read is not bad_read:  # which has cut the steps that are left
                before, bad_read = simulation.steps_left, simulation.bad_read
            if before - simulation.steps_left > budget:
                raise _TooLong

        simulation.on_sweep = on_sweep
        try:
            outcome = Machine(simulation).run()
        except _TooLong:
            return None
        for chunk in chunks:
            assert options.observer
            options.observer(chunk)
        return outcome

    def native(self) -> Outcome | None:
        """A run that fails is made again, with the care that it takes to say why."""
        from loomlog.backend.simulator.native.machine import NativeMachine
        from loomlog.backend.simulator.native.tables import Care, Undecided

        care: Care | None = Care.RESULTS
        while care is not None:
            simulation = self._simulation(replace(self._options, observer=None))
            try:
                machine = NativeMachine(simulation, care)
                self._keep_originals(simulation)
                outcome = machine.run()
            except Undecided as undecided:
                care = undecided.care
            else:
                return NativeMachine(self._simulation(self._options), care).run() if self._options.observer else outcome
        return None

    def plain(self) -> Outcome:
        options, simulation, reported = self._options, self._simulation(self._options), 0

        def on_sweep() -> None:
            nonlocal reported
            firings = options.max_steps - simulation.steps_left
            if options.progress and firings > reported + _FIRINGS_BETWEEN_REPORTS and not simulation.bad_read:
                options.progress(reported := firings)

        simulation.on_sweep = on_sweep
        return Machine(simulation).run()

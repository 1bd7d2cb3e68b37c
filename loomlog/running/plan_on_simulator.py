"""A device that simulates each launch as it comes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

from xdsl.ir import Operation

from loomlog.backend.fabric.finite import simulate_finite
from loomlog.backend.simulator.machine import simulate
from loomlog.backend.simulator.options import Options
from loomlog.backend.simulator.roots import Roots
from loomlog.diagnostics import LoomlogError
from loomlog.frontend.mlir.places import span_of
from loomlog.running.plans import Device, HostFault, Kernel


class SimulatedDevice(Device):
    def __init__(self, *common: Any, options: Options) -> None:
        super().__init__(*common)
        self._options, self._roots = options, cache(partial(Roots, rules=self._rules))
        self._steps, self._firings = 0, Counter[str]()
        self._outcome.cycles, self._outcome.firings = 0, self._firings

    def _host_range(self, *bounds: int) -> Iterator[int]:
        """An iteration counts as a firing, since its launches may all be empty."""
        for counter in range(*bounds):
            self._steps += 1
            if self._steps > self._options.max_steps:
                raise HostFault(self._step_limit)
            yield counter

    def _step_limit(self, loop: Operation) -> LoomlogError:
        message = f"this loop is still running after {self._options.max_steps:,} firings"
        hint = "if it does end, raise `--max-event-steps`, or use `--on cpu`"
        return LoomlogError("limit", message, span_of(loop), help=hint)

    def _start(self, kernel: Kernel) -> None:
        whole, options = self._outcome, replace(self._options, steps_taken=self._steps)
        run = simulate_finite if options.fifo_depth else simulate
        outcome = run(*kernel, self._rules, options, self._roots(kernel.interface.graph))
        assert outcome.firings is not None
        self._firings += outcome.firings
        self._steps += outcome.firings.total()
        whole.fifo_slots = outcome.fifo_slots and max(outcome.fifo_slots, whole.fifo_slots or 0)
        if outcome.status != "pass":
            raise self._stop(outcome.diagnostics[0], kernel, self._launches)
        whole.cycles = (whole.cycles or 0) + (outcome.cycles or 0)
        whole.diagnostics = whole.diagnostics or outcome.diagnostics
        if options.progress:
            options.progress(self._steps)

    def _finish(self) -> None:
        """Each launch has ended."""

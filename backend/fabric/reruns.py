"""Runs one call again and again, to learn what other depths of queues would do."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from loomlog.backend.analysis import Rules
from loomlog.backend.invocation.interface import Call, Interface, Outcome
from loomlog.backend.simulator.machine import simulate
from loomlog.backend.simulator.options import Options

_FIRINGS_PER_OP = 40  # with fewer, a run takes the plain simulator less time than the native one needs to set out


class Reruns:
    """Make it before a run has changed the storage of `call`."""

    def __init__(self, interface: Interface, call: Call, rules: Rules, options: Options) -> None:
        self.interface, self._call, self._rules = interface, call.copy(), rules
        self.options = replace(options, observer=None)

    def run(self, **changed: Any) -> Outcome:
        """With those options changed. The first that passes shows which simulator suits the rest."""
        outcome = simulate(self.interface, self._call.copy(), self._rules, replace(self.options, **changed))
        if self.options.engine == "auto" and outcome.status == "pass" and outcome.firings:
            is_long = outcome.firings.total() > _FIRINGS_PER_OP * len(self.interface.graph.body.block.ops)
            self.options = replace(self.options, engine="native" if is_long else "plain")
        return outcome


def least(is_enough: Callable[[int], bool], too_few: int) -> int:
    """The least number above `too_few` that is enough, by doubling and then by bisection. There must be one."""
    enough = 2 * too_few or 1
    while not is_enough(enough):
        too_few, enough = enough, 2 * enough
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if is_enough(middle) else (middle, enough)
    return enough

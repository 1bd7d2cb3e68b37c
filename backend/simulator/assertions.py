"""Assertions. No op waits for one, so the op that it guards may be the first to fail."""

from collections.abc import Sequence

from loomlog.backend.invocation.faults import failed_assertion
from loomlog.backend.simulator.accesses import Access, Allocate
from loomlog.backend.simulator.actors import Actor, SubscriptError
from loomlog.diagnostics import LoomlogError

_MOST_SWEEPS = 1024  # each takes the loops about one iteration further


class Assertion(Actor):
    def fire(self) -> bool:
        if not self.inputs[0]:
            return False
        if not self.take(self.inputs)[0]:
            raise failed_assertion(self.op)
        return True


def failing_guard(failed: Actor, actors: Sequence[Actor]) -> LoomlogError | None:
    """The error of an assertion that stands before `failed`, and fails with no further access. It spends the tokens."""
    guards = {actor for actor in actors[: actors.index(failed)] if isinstance(actor, Assertion)}
    running = dict.fromkeys(
        actor for actor in actors if actor is not failed and not isinstance(actor, Access | Allocate)
    )
    for _ in range(_MOST_SWEEPS if guards else 0):
        has_fired = False
        for actor in [*running]:
            try:
                has_fired |= actor.fire()
            except (LoomlogError, SubscriptError, ArithmeticError):
                if actor in guards:
                    return failed_assertion(actor.op)
                del running[actor]
        if not has_fired:
            break
    return None

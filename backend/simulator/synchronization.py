"""How atomics and fences order different work-items: what acquires a value comes after what released it."""

from xdsl.ir import Operation

from loomlog.backend.simulator.actors import Actor
from loomlog.backend.simulator.causality import NOTHING, Past, join
from loomlog.dialect.memory import FenceOp

_ACQUIRING, _RELEASING = ("acquire", "acq_rel", "seq_cst"), ("release", "acq_rel", "seq_cst")


class Synchronization:
    """Of one work-item. A fence lends its ordering to the atomics on its far side."""

    def __init__(self) -> None:
        self._observed = self._fenced = NOTHING

    def read(self, ordering: str, released: Past, past: Past) -> Past:
        if ordering in _ACQUIRING:
            return join(past, released)
        self._observed = join(self._observed, released)
        return past

    def published(self, ordering: str, past: Past) -> Past:
        return past if ordering in _RELEASING else self._fenced

    def fence(self, ordering: str, past: Past) -> Past:
        past = join(past, self._observed) if ordering in _ACQUIRING else past
        self._fenced = self.published(ordering, past)
        return past


class Fence(Actor):
    def __init__(self, op: Operation, synchronization: Synchronization | None) -> None:
        super().__init__(op)
        self._synchronization = synchronization

    def fire(self) -> bool:
        if not self.inputs[0]:
            return False
        self.take(self.inputs)
        if self._synchronization and isinstance(self.op, FenceOp):
            self.past = self._synchronization.fence(self.op.contract.orderings[0], self.past)
        self.give(0, 0)
        return True

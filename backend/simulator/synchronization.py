"""How atomics and fences order different work-items: what acquires a value comes after what released it."""

from collections.abc import Sequence

from xdsl.ir import Operation

from loomlog.backend.invocation.launch import Launch
from loomlog.backend.simulator.actors import Actor
from loomlog.backend.simulator.causality import NOTHING, Past, join
from loomlog.dialect.contracts import SyncScope
from loomlog.dialect.memory import FenceOp

_ACQUIRING, _RELEASING = ("acquire", "acq_rel", "seq_cst"), ("release", "acq_rel", "seq_cst")
_REACH = {"singlethread": 0, "wavefront": 1, "workgroup": 2}


class Synchronization:
    """Of one work-item with the others of `group`. A fence lends its ordering to the atomics on its far side."""

    def __init__(self, group: range) -> None:
        self.group = group
        self._observed = self._fenced = NOTHING

    def read(self, ordering: str, released: Past, past: Past) -> Past:
        if ordering in _ACQUIRING:
            return join(past, released)
        self._observed = join(self._observed, released)
        return past

    def published(self, ordering: str, past: Past) -> Past:
        return past if ordering in _RELEASING else self._fenced

    def acquired(self, ordering: str, past: Past) -> Past:
        """The past of a fence."""
        return join(past, self._observed) if ordering in _ACQUIRING else past

    def release(self, ordering: str, past: Past) -> None:
        self._fenced = self.published(ordering, past)


def groups_within(scope: SyncScope, item: int, launch: Launch) -> list[range]:
    """The subgroup, the workgroup and the grid of `item`, as far as `scope` reaches."""
    first = item - item % launch.group_size
    workgroup, lane = range(first, first + launch.group_size), (item - first) % launch.subgroup_size
    groups = [workgroup[item - first - lane :][: launch.subgroup_size], workgroup, range(launch.items)]
    return groups[: _REACH.get(scope.llvm_name.removesuffix("-one-as"), len(groups))]


class Fence(Actor):
    def __init__(self, op: Operation, synchronizations: Sequence[Synchronization]) -> None:
        super().__init__(op)
        self._synchronizations = synchronizations

    def fire(self) -> bool:
        if not self.inputs[0]:
            return False
        self.take(self.inputs)
        assert isinstance(self.op, FenceOp)
        ordering = self.op.contract.orderings[0]
        for synchronization in self._synchronizations:
            self.past = synchronization.acquired(ordering, self.past)
        for synchronization in self._synchronizations:
            synchronization.release(ordering, self.past)
        self.give(0, 0)
        return True

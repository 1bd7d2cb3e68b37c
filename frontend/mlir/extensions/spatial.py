"""A region of a thread that is to become a graph. It has only the generic form."""

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue
from xdsl.irdl import traits_def
from xdsl.traits import IsolatedFromAbove, IsTerminator

from loomlog.dialect.graph import KINDS
from loomlog.dialect.syntax import EVENT, SEGMENTS, require, segments_of, take_inherent
from loomlog.dialect.threads import owning_thread
from loomlog.dialect.types import contains, is_memory
from loomlog.frontend.mlir.extensions.scf import verify_region


class SpatialYieldOp(Operation):
    name = "loom.spatial_yield"
    traits = traits_def(IsTerminator())

    def verify_(self) -> None:
        require(isinstance(self.parent_op(), SpatialRegionOp), "expects parent op 'loom.spatial_region'")


class SpatialRegionOp(Operation):
    name = "loom.spatial_region"
    traits = traits_def(IsolatedFromAbove())

    def __post_init__(self) -> None:
        take_inherent(self, (SEGMENTS, "graph_name"))

    @property
    def groups(self) -> list[Sequence[SSAValue]]:
        """The values, stream inputs, memories and stream outputs."""
        return segments_of(self, len(KINDS) + 1)

    def verify_(self) -> None:
        owning_thread(self)
        require(len(self.regions) == 1 and self.regions[0].blocks, "needs a body")
        verify_region(self.regions[0], self.operand_types, SpatialYieldOp, self.result_types)
        values, _, memories, _ = self.groups
        require(all(is_memory(memory.type) for memory in memories), "needs a memref for each memory input")
        tokens = [value.type for value in values] + [type for type in self.result_types if not is_memory(type)]
        require(not any(type == EVENT or contains(type, is_memory) for type in tokens), "has a value that is not data")
        kinds = [*map(is_memory, self.result_types)]
        require(kinds == sorted(kinds), "value results must precede memory results")

"""Reads and writes a value of any type in the elements of one memref."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import IntegerType, MemRefType, VectorType, i1, i64
from xdsl.ir import Attribute, BlockArgument, SSAValue

from loomlog import dialect
from loomlog.backend.lowering.refusals import require_valid
from loomlog.dialect import GraphOp
from loomlog.dialect.memory import AccessOp, MemoryOp
from loomlog.dialect.syntax import EVENT
from loomlog.dialect.types import bit_width, element_of, is_pointer
from loomlog.frontend.mlir.builder import Builder
from loomlog.frontend.mlir.extensions import memref, vector_memory
from loomlog.frontend.mlir.extensions.llvm_compute import OPS, BitcastOp
from loomlog.frontend.mlir.places import set_name

Contract = Mapping[str, Attribute]

_FIRST_ADDRESS, _ROOM = 1 << 62, 1 << 32


def stored_lane(type: Attribute) -> Attribute:
    """A pointer is stored as an integer, and what is not whole bytes is filled up."""
    lane = i64 if is_pointer(type) else element_of(type)
    return lane if bit_width(lane) % 8 == 0 else IntegerType(-(-bit_width(type) // 8) * 8)


def reinterpreted(builder: Builder, value: SSAValue, type: Attribute) -> SSAValue:
    """The same bits, with zeros above them or without the highest."""

    def cast(kind: str, to: Attribute) -> SSAValue:
        return value if value.type == to else builder.add(OPS[f"llvm.{kind}"], [value], [to]).results[0]

    if (have := bit_width(value.type)) != (wanted := bit_width(type)):
        value = cast("bitcast", IntegerType(have))
        value = cast("zext" if have < wanted else "trunc", IntegerType(wanted))
    return cast(BitcastOp.meaning, type)


class Storage(NamedTuple):
    """What a `root` has become. A pointer with several roots tells them apart by their tags."""

    root: SSAValue
    tag: int
    element_size: int
    memory: SSAValue | None

    @property
    def element(self) -> Attribute:
        assert self.memory and isinstance(self.memory.type, MemRefType)
        element: Attribute = self.memory.type.element_type
        return element

    def address(self, builder: Builder) -> SSAValue:
        """Only the caller's storage has one of its own. The others are made up, beyond any that the caller can give."""
        if isinstance(self.root, BlockArgument):
            return builder.add(OPS["llvm.ptrtoint"], [self.root], [i64]).results[0]
        return builder.integer(_FIRST_ADDRESS + self.tag * _ROOM, i64)

    def _in_elements(self, type: Attribute) -> Attribute:
        count = -(-bit_width(type) // (8 * self.element_size))
        return self.element if count == 1 else VectorType(self.element, [count])

    def load(self, builder: Builder, index: SSAValue, type: Attribute, contract: Contract) -> SSAValue:
        assert self.memory
        if contract:
            return self.ordered(builder, dialect.LoadOp, index, [], type, contract)[0]
        stored = self._in_elements(type)
        kind = memref.LoadOp if stored == self.element else vector_memory.LOAD
        return reinterpreted(builder, builder.add(kind, [self.memory, index], [stored]).results[0], type)

    def store(self, builder: Builder, index: SSAValue, value: SSAValue, contract: Contract) -> None:
        assert self.memory
        if contract:
            self.ordered(builder, dialect.StoreOp, index, [value], value.type, contract)
            return
        value = reinterpreted(builder, value, self._in_elements(value.type))
        builder.add(
            memref.StoreOp if value.type == self.element else vector_memory.STORE, [value, self.memory, index], []
        )

    def ordered(
        self,
        builder: Builder,
        kind: type[MemoryOp],
        index: SSAValue,
        data: Sequence[SSAValue],
        type: Attribute,
        contract: Contract,
    ) -> list[SSAValue]:
        """Only the dataflow ops are atomic or volatile. Returns what it reads, and whether it succeeded."""
        assert self.memory and issubclass(kind, AccessOp)
        stored, graph = self._in_elements(type), self.memory.owner.parent_op()
        while not isinstance(graph, GraphOp):
            assert graph
            graph = graph.parent_op()
        operands = [self.memory, index, *(reinterpreted(builder, each, stored) for each in data), graph.start]
        types = [stored] * kind.READS + [i1] * kind.REPORTS_SUCCESS
        made = builder.add(kind, operands, [*types, EVENT], contract)
        require_valid(made, builder.origin)
        set_name(made.results[-1], "done")
        return [*(reinterpreted(builder, each, type) for each in made.results[: kind.READS]), *made.results[1:-1]]

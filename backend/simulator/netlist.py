"""A flat graph as hardware: numbered ops with their latencies, and numbered edges with their depths."""

from functools import cache, cached_property
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from loomlog import dialect
from loomlog.backend.simulator.options import Options
from loomlog.dialect import marks
from loomlog.dialect.adapters import BitsOp, GroupingOp
from loomlog.dialect.depths import stated_depths
from loomlog.dialect.memory import MemoryOp
from loomlog.dialect.types import is_memory
from loomlog.frontend.mlir.constants import CONSTANTS
from loomlog.frontend.mlir.extensions import compute, gpu, new_context
from loomlog.frontend.mlir.extensions.assertion import AssertOp

PORT = -1  # in place of the number of a producer
FIRING_OPS = (
    *CONSTANTS,
    *(dialect.SyncOp, dialect.MuxOp, dialect.DemuxOp, dialect.CarryOp, dialect.InvariantOp, dialect.GateOp),
    *(dialect.StreamOp, MemoryOp, BitsOp, GroupingOp, compute.ComputeOp, gpu.PositionOp, gpu.ShuffleOp, AssertOp),
)


@cache
def kind_named(name: str) -> str:
    """Ops that compute the same are one kind of hardware, as `arith.addf` and `llvm.fadd` are."""
    op = new_context().get_op(name)
    return (issubclass(op, compute.ComputeOp) and op.meaning) or name


class Edge(NamedTuple):
    """One use of a value that carries tokens. Ops are given by their numbers."""

    value: SSAValue
    producer: int
    consumer: int
    operand: int


class Netlist:
    """Ops are numbered in text order, and edges by their consumer and then by their operand."""

    def __init__(self, graph: dialect.GraphOp, options: Options) -> None:
        self._options, self.ops = options, [*graph.body.block.ops]
        self.numbers = {op: number for number, op in enumerate(self.ops)}
        self._by_kind = {kind_named(name): cycles for name, cycles in sorted(options.latencies.items(), reverse=True)}
        self.latencies = [*map(self._latency, self.ops)]

    def _latency(self, op: Operation) -> int:
        if self._by_kind and (kind := kind_named(op.name)) in self._by_kind:
            return self._options.latencies.get(op.name, self._by_kind[kind])
        if isinstance(op, MemoryOp):
            return self._options.memory_latency
        if isinstance(op, (*CONSTANTS, compute.ConversionOp, BitsOp)):
            return 0
        return int(isinstance(op, compute.ComputeOp | dialect.StreamOp | GroupingOp | gpu.ShuffleOp))

    @cached_property
    def edges(self) -> list[Edge]:
        return [
            Edge(value, self.numbers[value.owner] if isinstance(value.owner, Operation) else PORT, consumer, operand)
            for consumer, op in enumerate(self.ops)
            for operand, value in enumerate(op.operands)
            if not is_memory(value.type)
        ]

    @cached_property
    def depths(self) -> list[int] | None:
        """By edge, or None if queues are unbounded."""
        if self._options.depths is not None:
            return [*self._options.depths]
        if (default := self._options.fifo_depth) is None:
            return None
        pairs = zip(self.stated(marks.DEPTHS), self.stated(marks.LEAST_DEPTHS), strict=True)
        return [max(exact or default, least or 1) for exact, least in pairs]

    def stated(self, mark: str) -> list[int | None]:
        """By edge."""
        by_op = [stated_depths(op, mark) for op in self.ops]
        return [by_op[edge.consumer][edge.operand] for edge in self.edges]

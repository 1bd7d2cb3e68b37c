"""Observations about graphs, as rows of the input relations in `rules/schema`."""

from collections import defaultdict
from collections.abc import Container, Sequence

from xdsl.dialects.builtin import FixedBitwidthType, IndexType, MemRefType, NoneAttr, UnrankedMemRefType, UnregisteredOp
from xdsl.ir import Block, Operation, SSAValue

from loomlog import dialect
from loomlog.dialect import GraphOp, marks
from loomlog.dialect.syntax import EVENT
from loomlog.frontend.mlir.extensions.compute import OPS, ComputeOp
from loomlog.frontend.mlir.extensions.memref import ALLOCATIONS, VIEWS
from loomlog.frontend.mlir.index_width import index_width
from loomlog.frontend.mlir.places import name_of, opcode, span_of

Node = Operation | Block | SSAValue
Row = tuple[int | str, ...]


class Observations:
    """Ops, blocks and values share one numbering, in text order. Relations outside `wanted` may be left empty."""

    def __init__(self, graphs: Sequence[GraphOp], wanted: Container[str]) -> None:
        self.rows: dict[str, list[Row]] = defaultdict(list)
        self.nodes: list[Node] = []
        for graph in graphs:
            self._collect(graph)
        self.numbers = {node: number for number, node in enumerate(self.nodes)}
        self._describes = any(name in wanted for name in ("position", "value_name", "value_type"))
        self._opcodes: set[str] = set()
        self._index_bytes = 0
        for number, node in enumerate(self.nodes):
            if isinstance(node, SSAValue):
                self._value(number, node)
            elif isinstance(node, Operation):
                self._operation(number, node)
            else:
                self._block(number, node)

    def _collect(self, op: Operation) -> None:
        self.nodes += (op, *op.results)
        for region in op.regions:
            for block in region.blocks:
                self.nodes += (block, *block.args)
                for inner in block.ops:
                    self._collect(inner)

    def _add(self, relation: str, *cells: Node | int | str) -> None:
        self.rows[relation].append(
            tuple([cell if isinstance(cell, int | str) else self.numbers[cell] for cell in cells])
        )

    def _block(self, number: int, block: Block) -> None:
        parent = block.parent_op()
        assert parent and block.parent
        self._add("block", number, parent, parent.regions.index(block.parent))
        self.rows["block_argument"] += [(number, argument.index, self.numbers[argument]) for argument in block.args]
        self.rows["operation"] += [(self.numbers[op], number) for op in block.ops]
        if block.last_op:
            self._add("terminator", number, block.last_op)

    def _value(self, number: int, value: SSAValue) -> None:
        type = value.type
        if isinstance(type, MemRefType | UnrankedMemRefType):
            self._add(
                "address_space",
                number,
                "default" if isinstance(type.memory_space, NoneAttr) else str(type.memory_space),
            )
            if isinstance(type.element_type, FixedBitwidthType):
                self._add("element_bytes", number, type.element_type.size)
            elif isinstance(type.element_type, IndexType):
                self._add("element_bytes", number, self._index_bytes)
        elif type == EVENT:
            self.rows["event"].append((number,))
        if self._describes:
            self._add("value_type", number, str(type))
            if name := name_of(value):
                self._add("value_name", number, f"%{name}")

    def _operation(self, number: int, op: Operation) -> None:
        name, numbers, rows = opcode(op), self.numbers, self.rows
        rows["opcode"].append((number, name))
        if name not in self._opcodes and not isinstance(op, UnregisteredOp):
            self._opcodes.add(name)
            self._add("opcode_family", name, f"{op.dialect_name()}.*")
        rows["operand"] += [(number, position, numbers[value]) for position, value in enumerate(op.operands)]
        rows["result"] += [(number, value.index, numbers[value]) for value in op.results]
        if self._describes:
            self._add("position", number, *span_of(op).position)
        if isinstance(op, ComputeOp):
            if type(op) is OPS["arith.cmpi"]:
                self._add("compares", op.results[0], op.predicate, *op.operands)
        elif isinstance(op, GraphOp):
            self._graph(op)
        elif isinstance(op, VIEWS):
            self._add("view", op.results[0], op.operands[0])
        elif isinstance(op, ALLOCATIONS):
            self._add("allocation", op.results[0])
        else:
            self._routing(op)

    def _graph(self, graph: GraphOp) -> None:
        self._index_bytes = (index_width(graph) + 7) // 8
        self._add("function", graph, graph.sym_name.data)
        self._add("port", graph.start, graph, "value")
        for port in graph.inputs:
            self._add("port", port.value, graph, port.kind)
            if marks.NOALIAS in port.attributes:
                self._add("noalias", port.value)

    def _routing(self, op: Operation) -> None:
        match op:
            case dialect.SyncOp():
                for output, taken in zip(op.results, op.operands, strict=True):
                    self._add("passes", output, taken)
            case dialect.DemuxOp():
                self._add("splits", op, *op.operands)
            case dialect.MuxOp():
                self._add("merges", op, op.selector, op.output)
                for lane, value in enumerate(op.lanes):
                    self._add("merge_input", op, lane, value)
            case dialect.StreamOp():
                self._add("counts", op, op.iv, op.phase)
                self._add("counts_while", op, op.predicate_name, op.init, op.limit)
            case dialect.CarryOp() | dialect.InvariantOp():
                self._add("repeats", op, op.phase, op.init, op.output)
                if isinstance(op, dialect.CarryOp):
                    self._add("feedback", op, op.next)
            case dialect.GateOp():
                self._add("admits", op, op.phase, op.value, op.output)
                self._add("looks_ahead", op.another_follows, op.phase)

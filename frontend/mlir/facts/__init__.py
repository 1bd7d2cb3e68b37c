"""Observations about graphs, threads and functions, as rows of the input relations in `rules/schema`."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from xdsl.dialects.builtin import StringAttr, UnregisteredOp
from xdsl.ir import Block, Operation, SSAValue

from loomlog.diagnostics import Span
from loomlog.frontend.mlir.facts import (
    annotations,
    arithmetic,
    calls,
    dereferences,
    kernel_addresses,
    kernels,
    lanes,
    memory,
    pointers,
    reductions,
    subscripts,
    tokens,
    widths,
)
from loomlog.frontend.mlir.facts.rows import Cell, Node
from loomlog.frontend.mlir.nodes import operands_of, ops_of
from loomlog.frontend.mlir.places import blocks_of, name_of, opcode, span_of
from loomlog.frontend.stated import is_needed
from loomlog.frontend.subject import Language, Row

_OBSERVERS = (
    *(each.observe for each in (memory, tokens, pointers, arithmetic, subscripts, lanes, widths, calls, dereferences)),
    reductions.observe,
    widths.observe_alignment,
    annotations.observe_attributes,
    annotations.observe_constant,
    annotations.observe_regions,
    annotations.observe_hoisting,
    annotations.observe_indices,
)
_PLAIN = (int, str, float)


class Graphs(NamedTuple):
    """Graphs, threads or functions, as a subject for the rules."""

    functions: Sequence[Operation]
    language: Language = "mlir"
    waves: Mapping[Operation, int] = {}  # the lanes of a wave, for the kernels whose target is known
    processor: str | None = None  # that those are for
    passed: Mapping[SSAValue, SSAValue] = {}  # what a host program, which is among the functions, gives to each port

    def observe(self, wanted: Container[str]) -> "Observations":
        observed = Observations(self.functions, wanted)
        observed.rows["stated_wave"] += [(observed.numbers[kernel], lanes) for kernel, lanes in self.waves.items()]
        observed.rows["processor"] += [(self.processor,)] if self.processor else []
        observed.rows["host_passes"] += [(*map(observed.numbers.__getitem__, pair),) for pair in self.passed.items()]
        return observed

    def span(self, node: Node) -> Span | None:
        return None if isinstance(node, Block) else span_of(node)

    def frames(self, node: Node) -> tuple[()]:
        """The parser drops `loc(...)`."""
        return ()


class Observations:
    """Ops, blocks and values share one numbering, in text order. Relations outside `wanted` may be left empty."""

    def __init__(self, functions: Sequence[Operation], wanted: Container[str]) -> None:
        self.rows: dict[str, list[Row]] = defaultdict(list)
        self.nodes: list[Node] = []
        for function in functions:
            self.nodes += (function, *function.results)
            self._collect(function)
        self.numbers = dict(zip(self.nodes, count(), strict=False))
        self._wanted = wanted
        self._opcodes: set[str] = set()
        self._observers = [observe for observe in _OBSERVERS if is_needed(observe, wanted)]
        for function in functions:
            name = function.properties["sym_name"]
            assert isinstance(name, StringAttr)
            self._add("function", function, name.data)
        for number, node in enumerate(self.nodes):
            if isinstance(node, SSAValue):
                self._value(node)
            elif isinstance(node, Operation):
                self._operation(number, node)
            else:
                self._block(number, node)
        if is_needed(memory.observe_launches, wanted):
            memory.observe_launches(functions, self.nodes, self._add)
        for kernel in filter(kernels.is_kernel, functions):
            for observe in (kernels.observe, kernel_addresses.observe):
                if is_needed(observe, wanted):
                    observe(kernel, self._add)

    def _collect(self, op: Operation) -> None:
        nodes = self.nodes
        for block in blocks_of(op):
            nodes += (block, *block.args)
            for inner in ops_of(block):
                nodes.append(inner)
                nodes += inner.results
                if inner.regions:
                    self._collect(inner)

    def _add(self, relation: str, *cells: Cell) -> None:
        self.rows[relation].append(tuple([cell if isinstance(cell, _PLAIN) else self.numbers[cell] for cell in cells]))

    def _block(self, number: int, block: Block) -> None:
        parent = block.parent_op()
        assert parent and block.parent
        rows, ops = self.rows, [(self.numbers[op], number) for op in ops_of(block)]
        rows["block"].append((number, self.numbers[parent], parent.regions.index(block.parent)))
        rows["block_argument"] += [(number, index, number + 1 + index) for index in range(len(block.args))]
        rows["operation"] += ops
        if ops:
            rows["terminator"].append((number, ops[-1][0]))

    def _value(self, value: SSAValue) -> None:
        memory.observe_type(value, self._add)
        if "value_type" in self._wanted:
            self._add("value_type", value, str(value.type))
        if "value_name" in self._wanted and (name := name_of(value)):
            self._add("value_name", value, f"%{name}")

    def _operation(self, number: int, op: Operation) -> None:
        name, numbers, rows = opcode(op), self.numbers, self.rows
        rows["opcode"].append((number, name))
        if name not in self._opcodes and not isinstance(op, UnregisteredOp):
            self._opcodes.add(name)
            self._add("opcode_family", name, f"{op.dialect_name()}.*")
        operands, results = rows["operand"], rows["result"]
        for position, value in enumerate(operands_of(op)):
            operands.append((number, position, numbers[value]))
        for position in range(len(op.results)):
            results.append((number, position, number + 1 + position))
        if "position" in self._wanted:
            self._add("position", number, *span_of(op).position)
        add = self._add
        for observe in self._observers:
            observe(op, add)

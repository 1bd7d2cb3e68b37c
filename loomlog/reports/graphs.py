"""What a report keeps of a token graph: its size, and what each access waits for."""

from collections import Counter

from xdsl.ir import Operation

from loomlog.backend.analysis import Rules
from loomlog.dialect import GraphOp
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.places import name_of, opcode, span_of
from loomlog.reports.data import Graph, LoopWaits, OrderedAccess


def size_of(graph: GraphOp) -> Graph:
    kinds = Counter(opcode(op) for op in graph.body.block.ops if op is not graph.terminator)
    return Graph(ops=kinds.total(), by_kind=dict(sorted(kinds.items(), key=lambda kind: (-kind[1], kind[0]))))


def waits_of(graph: GraphOp, rules: Rules) -> list[OrderedAccess]:
    """The accesses of a flat graph, in the order of its text."""
    found, block = rules.entry("reports/waits").conclude(Graphs([graph])), graph.body.block
    events, roots = {value for (value,) in found["event"]}, dict(found["accessed_root"])
    accessed, values = set(roots.values()), [*block.args, *(value for op in block.ops for value in op.results)]
    root_positions = {root: position for position, root in enumerate(filter(accessed.__contains__, values))}
    accesses: dict[Operation, OrderedAccess] = {}
    for op, kind in found["access_class"]:
        access = accesses[op] = OrderedAccess(line=span_of(op).position[0], kind=kind, waits_for=[], loops=[])
        if op in roots:
            access["root"], access["root_position"] = f"%{name_of(roots[op]) or '?'}", root_positions[roots[op]]
        moved = [value for value in (*op.results, *reversed(op.operands)) if value not in events]
        if moved and (name := name_of(moved[0])):
            access["value"] = f"%{name}"
    for op, _, phase in found["loop_around"]:
        accesses[op]["loops"].append(LoopWaits(line=span_of(phase).position[0], waits_for=[]))
    positions = {op: position for position, op in enumerate(accesses)}
    for op, earlier, depth in found["listed_wait"]:
        (accesses[op]["loops"][depth - 1] if depth else accesses[op])["waits_for"].append(positions[earlier])
    return list(accesses.values())

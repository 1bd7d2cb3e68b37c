"""Token graphs for networkx. Every attribute is a string or a number, which is all that GraphML can hold."""

from collections import defaultdict
from collections.abc import Iterable

from networkx import MultiDiGraph
from xdsl.ir import Operation, OpResult, SSAValue

from loomlog.dialect import GraphOp
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.places import opcode, span_of
from loomlog.inputs import Input
from loomlog.questions.names import NAMING_FACTS, Names
from loomlog.render import plain

Attributes = dict[str, str | int]


def network_of(given: Input, name: str | None) -> "MultiDiGraph[str]":
    graphs = given.flat_graphs(given.mlir(graph=name), name)
    network = _Network(Graphs(graphs), given)
    for graph in graphs:
        network.add(graph)
    return network.graph


class _Network:
    """Its nodes have the names that questions about the lowered graphs use."""

    def __init__(self, subject: Graphs, given: Input) -> None:
        self.graph: MultiDiGraph[str] = MultiDiGraph(file=plain(given.name))
        observed = subject.observe(NAMING_FACTS)
        self._names, self._numbers = Names(subject, observed), observed.numbers
        found = given.settings.rules.entry("drawing/network").conclude(subject)
        self._events = {value for (value,) in found["event"]}
        self._back_edges = set(found["takes_back"])
        self._depths, self._classes = dict(found["loop_depth"]), dict(found["access_class"])
        self._storage = {
            "root": self._listed(found["accessed_root"]),
            "partition": self._listed((op, partition) for op, _, partition in found["affects"]),
        }

    def _name(self, node: Operation | SSAValue) -> str:
        """XML cannot hold a control character."""
        return plain(str(self._names.node(self._numbers[node])))

    def _listed(self, rows: Iterable[tuple[Operation, Operation | SSAValue]]) -> dict[Operation, str]:
        names: dict[Operation, list[str]] = defaultdict(list)
        for op, node in rows:
            names[op].append(self._name(node))
        return {op: ", ".join(dict.fromkeys(each)) for op, each in names.items()}

    def add(self, graph: GraphOp) -> None:
        for kind, port in [("start", graph.start), *((each.kind, each.value) for each in graph.inputs)]:
            self._add_node(graph, port, {"kind": "port", "opcode": "port", "port": kind, "loop_depth": 0}, [port])
        for op in graph.body.block.ops:
            attributes: Attributes = {"kind": "op", "opcode": plain(opcode(op)), "loop_depth": self._depths[op]}
            attributes |= {"access": self._classes[op]} if op in self._classes else {}
            attributes |= {key: names[op] for key, names in self._storage.items() if op in names}
            self._add_node(graph, op, attributes, op.results)
        for op in graph.body.block.ops:
            for position, value in enumerate(op.operands):
                self._add_edge(op, position, value)

    def _add_node(
        self, graph: GraphOp, node: Operation | SSAValue, attributes: Attributes, values: Iterable[SSAValue]
    ) -> None:
        line, column = span_of(node).position
        types = plain(", ".join(str(value.type) for value in values))
        place: Attributes = {"function": plain(graph.sym_name.data), "line": line, "column": column}
        self.graph.add_node(self._name(node), **attributes, **place, **({"type": types} if types else {}))

    def _add_edge(self, op: Operation, position: int, value: SSAValue) -> None:
        """Its key is the operand's position, since an op may take one value twice."""
        owner, result = (value.op, value.index) if isinstance(value, OpResult) else (value, 0)
        self.graph.add_edge(
            self._name(owner),
            self._name(op),
            position,
            value=self._name(value),
            type=plain(str(value.type)),
            result=result,
            operand=position,
            event=value in self._events,
            back_edge=(op, value) in self._back_edges,
        )

"""A flat graph as a picture. The rules give each op its box and each event its colour."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Literal

from xdsl.dialects.builtin import IndexType, i1
from xdsl.ir import Block, Operation, OpResult, SSAValue

from loomlog.backend.analysis import Rules
from loomlog.backend.fabric.profile.results import LoopProfile
from loomlog.dialect import GraphOp
from loomlog.dialect.control import DemuxOp, SyncOp
from loomlog.dialect.streaming import CarryOp, InvariantOp, StreamOp
from loomlog.drawing.dot import Attributes, Box, Picture
from loomlog.drawing.limits import KEY, Marks
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.places import name_of, op_of, opcode, span_of

Detail = Literal["memory", "usual", "every op"]

# Okabe and Ito's colours, which the colour-blind can tell apart, each with a tint of it.
_COLOURS = [
    *(("#0072B2", "#C2DEED"), ("#D55E00", "#F5D8C2"), ("#009E73", "#C2E8DD")),
    *(("#CC79A7", "#F3DFEA"), ("#E69F00", "#F9E8C2"), ("#56B4E9", "#D6EDFA")),
]
_CONTROL, _DATA, _STEERING = "#777777", "#222222", "#BBBBBB"
_KEYS = {
    "memory": "dashed: waits for.  dotted: from an earlier iteration.  Waits that others imply are left out.",
    "usual": "solid: data.  dashed: events.  Constants, steering and index arithmetic are left out.",
    "every op": "solid: data.  dashed: events.  pale: steering",
}
_CONSTANTS = ("dataflow.constant", "arith.constant")


def picture_of(graphs: Sequence[GraphOp], rules: Rules, detail: Detail, loops: Sequence[LoopProfile] = ()) -> Picture:
    """It marks the intervals and limits of those `loops`."""
    picture, marks = Picture(Box({"label": _KEYS[detail] + KEY * bool(loops), "labelloc": "b"})), Marks(loops)
    for number, graph in enumerate(graphs):
        _Drawing(graph, rules, detail, picture, f"g{number}", marks).draw()
    return picture


def _name(value: SSAValue) -> str:
    return f"%{name_of(value) or '?'}"


class _Drawing:
    def __init__(
        self, graph: GraphOp, rules: Rules, detail: Detail, picture: Picture, prefix: str, marks: Marks
    ) -> None:
        self._graph, self._detail, self._picture, self._marks = graph, detail, picture, marks
        rows = self._rows = rules.entry("drawing/waits" if detail == "memory" else "drawing/graph").conclude(
            Graphs([graph])
        )
        self._acting, self._events, self._loops = ({row[0] for row in rows[n]} for n in ("acts", "event", "loop"))
        self._unboxed = {row[0] for row in rows["closes_when"]}
        self._rates = {op: (clock, lane) for op, clock, lane in rows["op_rate"]}
        self._outer = {choice: (clock, lane) for choice, clock, lane in rows["outer_rate"]}
        partitions = dict.fromkeys(partition for *_, partition in rows["affects"])
        self._colours = dict(zip(partitions, cycle(_COLOURS)))
        self._partitions: dict[Operation | SSAValue, set[object]] = defaultdict(set)
        for node, *_, partition in (*rows["affects"], *rows["reports_on"]):
            self._partitions[node].add(partition)
        nodes: list[Operation | SSAValue] = [*graph.body.block.args, *graph.body.block.ops]
        self._ids = {node: f"{prefix}_{number}" for number, node in enumerate(nodes)}
        self._top = Box({"label": f"@{graph.sym_name.data}", "labelloc": "t", "color": _CONTROL})
        self._boxes: dict[tuple[SSAValue, int], Box] = {}
        self._prefix = prefix
        self._left_out: set[Operation] = set()
        for op in graph.body.block.ops if detail == "usual" else ():
            if self._is_routine(op):
                self._left_out.add(op)
        self._left_out -= marks.ops.keys()

    def draw(self) -> None:
        self._picture.top.boxes.append(self._top)
        for op in self._graph.body.block.ops:
            if op in self._acting or op in self._marks.ops if self._detail == "memory" else op not in self._left_out:
                self._box(*self._rates.get(op, (op, 0))).nodes[self._ids[op]] = self._marks.on(op, self._node(op))
                self._picture.edges += [] if self._detail == "memory" else self._operands(op)
        for (op, position), edge in self._marks.uses.items():
            style = {"style": "dashed"} if (value := op.operands[position]) in self._events else {}
            self._picture.edges.append(self._edge(op_of(value), op, position, edge | style))
        if self._detail == "memory":
            self._picture.edges += self._waits()
        for number, (partition, (line, fill)) in enumerate(self._colours.items()):
            roots = [_name(root) for root, each in self._rows["partition"] if each is partition] or ["unknown storage"]
            label = "\n".join(", ".join(roots[at : at + 4]) for at in range(0, len(roots), 4))
            key = {"label": label, "shape": "cylinder", "style": "filled", "color": line, "fillcolor": fill}
            self._top.nodes[f"{self._prefix}_partition{number}"] = key

    def _box(self, clock: Operation | SSAValue, lane: int) -> Box:
        if isinstance(clock, Operation):
            return self._top
        is_loop = clock in self._loops
        if (key := (clock, 0 if is_loop else lane)) not in self._boxes:
            self._boxes[key] = self._top  # for rates that go round in a circle
            box = outer = self._box(*self._outer.get(clock, (self._graph, 0)))
            if clock not in self._unboxed:
                kind = "loop" if is_loop else ("else", "if")[bool(lane)] if clock.type == i1 else f"case {lane}"
                label = self._marks.captions.get(clock, f"{kind}, line {span_of(clock).position[0]}")
                style = {"style": "rounded,filled", "fillcolor": "#0000000A"} if is_loop else {"style": "dashed"}
                outer.boxes.append(box := Box({"label": label, "color": _CONTROL, **style}))
            self._boxes[key] = box
        return self._boxes[key]

    def _is_routine(self, op: Operation) -> bool:
        """Whether it says nothing that the boxes do not."""
        if opcode(op) in _CONSTANTS or isinstance(op, InvariantOp | DemuxOp):
            return True
        owners = [self._source(each).owner for each in op.operands]
        is_counted = all(isinstance(each, Block | StreamOp) or each in self._left_out for each in owners)
        if isinstance(op, SyncOp):
            return not self._events.intersection(op.operands) and all(
                self._source(v) is not v or v.owner in self._left_out for v in op.operands
            )
        is_index = any(isinstance(each.type, IndexType) for each in (*op.operands, *op.results))
        return is_counted and is_index and opcode(op).startswith("arith.") and op.results[0].type != i1

    def _colour(self, node: Operation | SSAValue) -> tuple[str, str]:
        partitions = self._partitions.get(node, set())
        return self._colours[next(iter(partitions))] if len(partitions) == 1 else (_CONTROL, "#E4E4E4")

    def _source(self, value: SSAValue) -> SSAValue:
        """Behind the steering that is left out."""
        seen = set()
        while isinstance(op := value.owner, InvariantOp | DemuxOp) and op in self._left_out and value not in seen:
            seen.add(value)
            value = op.operands[1]
        return value

    def _constant(self, value: SSAValue) -> str | None:
        op = self._source(value).owner
        if not isinstance(op, Operation) or opcode(op) not in _CONSTANTS:
            return None
        stated = {**op.attributes, **op.properties}
        return str(stated.get("const_value", stated.get("value"))).partition(" : ")[0][:16]

    def _node(self, op: Operation) -> Attributes:
        span, name = span_of(op), opcode(op).partition(".")[2] or opcode(op)
        node = {"label": name, "tooltip": f"{span}: {span.source.line(span.position[0]).strip()[:200]}"}
        if op in self._acting:
            (line, fill), storage = self._colour(op), [each for each in op.operands[:1] if each not in self._events]
            label = f"{' '.join([name, *(_name(self._source(each)) for each in storage)])}\nline {span.position[0]}"
            return node | {"label": label, "style": "filled,bold", "color": line, "fillcolor": fill}
        constants = [text for each in op.operands if self._detail == "usual" and (text := self._constant(each))]
        constants += [str(self._constant(op.results[0]))] if opcode(op) in _CONSTANTS else []
        node["label"] = " ".join([name, *([] if isinstance(op, SyncOp) else constants[:3])])
        if any(each in self._events for each in op.results):
            line = self._colour(next(each for each in op.results if each in self._events))[0]
            return node | {"shape": "ellipse", "color": line, "fontcolor": line, "margin": "0.02"}
        return node | {"style": "rounded"}

    def _operands(self, op: Operation) -> Iterator[tuple[str, str, Attributes]]:
        drawn = set()
        for position, operand in enumerate(op.operands):
            value = self._source(operand)
            owner = value.op if isinstance(value, OpResult) else value
            is_storage = op in self._acting and position == 0 and not isinstance(value, OpResult)
            is_phase = value in self._loops
            only_closes = value is not operand and operand not in self._events and isinstance(op, SyncOp)
            is_hidden = self._detail == "usual" and (is_phase or only_closes)
            if is_storage or is_hidden or owner in self._left_out or (op, position) in self._marks.uses:
                continue
            if isinstance(owner, SSAValue):
                self._top.nodes[self._ids[owner]] = {"label": _name(owner), "shape": "plaintext"}
            edge = {"color": _STEERING if is_phase else _DATA}
            if value in self._events:
                edge = {"color": self._colour(value)[0], "style": "dashed"}
            if (key := (owner, *edge.values())) not in drawn:
                drawn.add(key)
                yield self._edge(owner, op, position, edge)

    def _edge(
        self, owner: Operation | SSAValue, op: Operation, position: int, edge: Attributes
    ) -> tuple[str, str, Attributes]:
        if isinstance(op, CarryOp) and position == 2:  # reversed, so that a loop's body is below its start
            return self._ids[op], self._ids[owner], edge | {"dir": "back"}
        return self._ids[owner], self._ids[op], edge

    def _waits(self) -> Iterator[tuple[str, str, Attributes]]:
        for op, earlier, kind in self._rows["drawn_wait"]:
            edge = {"color": self._colour(earlier)[0], "style": "dashed"}
            turn = {"style": "dotted", "constraint": "false", "arrowhead": "empty", "penwidth": "1.5"}
            yield self._ids[earlier], self._ids[op], edge | turn if kind == "carried" else edge

"""What `rules/build.dl` concluded about one graph. Rates nest as a tree."""

from xdsl.ir import Operation, SSAValue

from loomlog.backend.analysis import Rules
from loomlog.diagnostics import Label, LoomlogError
from loomlog.dialect import GraphOp
from loomlog.dialect.adapters import GroupingOp
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.places import shown, span_of

Rate = tuple[SSAValue | Operation, int]

HEADER, BODY = -1, 1
MAX_DEPTH = 500


def not_sequential(reason: str, place: Operation | SSAValue, label: str = "") -> LoomlogError:
    return LoomlogError(
        "not-sequential",
        f"this graph has no sequential form: {reason}",
        span_of(place),
        label,
        help="`loomlog run` can still simulate it",
    )


class Rates:
    def __init__(self, graph: GraphOp, rules: Rules) -> None:
        for port in (*graph.inputs, *graph.outputs):
            if port.kind == "stream":
                raise not_sequential(f"{shown(port.value)} is a stream port", port.value)
        for op in graph.body.block.ops:
            if isinstance(op, GroupingOp):
                raise not_sequential(f"`{op.name}` gives its tokens at a rate of its own", op)
        rows = rules.entry("build").conclude(Graphs([graph]))
        self.once: Rate = (graph, 0)
        self.root_of: dict[SSAValue, SSAValue] = dict(rows["root_of"])
        self.separate: set[SSAValue] = {root for root, _ in rows["separate"]}
        self.choice: dict[SSAValue, SSAValue] = dict(rows["choice"])
        self.loops: set[SSAValue] = {phase for (phase,) in rows["loop"]}
        self.closing: set[SSAValue] = {lookahead for lookahead, _ in rows["closes_when"]}
        self.of: dict[SSAValue | Operation, Rate] = {
            node: (clock, lane) for node, clock, lane in (*rows["rate"], *rows["op_rate"])
        }
        self.outer: dict[SSAValue | Operation, Rate] = {
            choice: (clock, lane) for choice, clock, lane in rows["outer_rate"]
        }
        self.posted: dict[Operation, SSAValue] = {wait: posted for _, posted, wait in rows["post_wait"]}
        self.runs: set[Operation] = {op for (op,) in rows["runs"]}
        self.demanded: set[SSAValue] = {value for (value,) in rows["demanded"]}
        self._lineages: dict[Rate, tuple[Rate, ...]] = {self.once: (self.once,)}

        for op, value, clock, lane in rows["rate_clash"]:
            made, taken = self._describe(self.of[value]), self._describe((clock, lane))
            raise LoomlogError(
                "rate-clash",
                f"{shown(value)} has a token {made}, but is taken {taken}",
                span_of(op),
                "taken here",
                related=[Label(span_of(value), "made here")],
                help="steer it through the `demux`, `mux` or `invariant` of each branch and loop that it crosses",
            )
        for op, value in rows["unrated"]:
            raise not_sequential(f"nothing ever gives {shown(value)} a first token", op, f"waits for {shown(value)}")

    def _describe(self, rate: Rate) -> str:
        clock, lane = rate
        if isinstance(clock, Operation):
            return "once per invocation"
        if clock in self.loops:
            return f"in each {'iteration' if lane == BODY else 'test'} of the loop on {shown(clock)}"
        return f"when {shown(clock)} selects lane {lane}"

    def lineage(self, rate: Rate) -> tuple[Rate, ...]:
        """`rate`, its parent, and so on up to once per invocation."""
        if rate not in self._lineages:
            path = [rate]
            while path[-1] not in self._lineages:
                clock, lane = path[-1]
                parent = (clock, HEADER) if clock in self.loops and lane != HEADER else self.outer.get(clock)
                if parent is None or parent in path:
                    raise not_sequential("this branch or loop is not nested in the graph's invocation", clock)
                if len(path) > MAX_DEPTH:
                    break
                path.append(parent)
            self._lineages[rate] = (*path[:-1], *self._lineages.get(path[-1], ()))
            if len(self._lineages[rate]) > MAX_DEPTH:
                raise LoomlogError(
                    "limit", f"branches and loops are nested more than {MAX_DEPTH} deep", span_of(rate[0])
                )
        return self._lineages[rate]

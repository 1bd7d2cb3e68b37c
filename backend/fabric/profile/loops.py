"""The loops of a flat graph, as `rules/profile.dl` gives them. Ops go by their numbers in the netlist."""

from dataclasses import dataclass, field

from xdsl.ir import SSAValue

from loomlog.backend.analysis import Rules
from loomlog.backend.simulator.netlist import Netlist
from loomlog.diagnostics import Span
from loomlog.dialect import GraphOp
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.places import span_of


@dataclass(eq=False)
class Loop:
    phase: SSAValue
    span: Span
    outer: "Loop | None" = None
    inner: list["Loop"] = field(default_factory=list)
    tests_last: bool = False
    counter: int | None = None
    header: set[int] = field(default_factory=set)
    clocks: list[int] = field(default_factory=list)
    unconditional: set[int] = field(default_factory=set)

    @property
    def line(self) -> int:
        return self.span.position[0]

    @property
    def nest(self) -> list["Loop"]:
        """The loops around it, from the outermost, and then itself."""
        return [*self.outer.nest, self] if self.outer else [self]


class Loops:
    """`each` has every loop just before those in it. `around` has the innermost loop of each op that is in one."""

    def __init__(self, graph: GraphOp, netlist: Netlist, rules: Rules) -> None:
        found, numbers = rules.entry("profile").conclude(Graphs([graph])), netlist.numbers
        loops = {name: Loop(phase, span_of(name)) for phase, name in found["loop_name"]}
        for inner, outer in found["directly_nested"]:
            loops[inner].outer = loops[outer]
            loops[outer].inner.append(loops[inner])
        for (name,) in found["tests_last"]:
            loops[name].tests_last = True
        for name, op in found["loop_counter"]:
            loops[name].counter, loops[name].span = numbers[op], span_of(op)
        for name, op in found["header_op"]:
            loops[name].header.add(numbers[op])
        for name, op in found["clocks"]:
            loops[name].clocks.append(numbers[op])
        for name, op in found["fires_each_iteration"]:
            loops[name].unconditional.add(numbers[op])
        self.around = {numbers[op]: loops[name] for op, name in found["innermost_loop"]}
        self.each = sorted(loops.values(), key=lambda loop: [min(each.header) for each in loop.nest])

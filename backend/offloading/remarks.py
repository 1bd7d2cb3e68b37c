"""Words, as remarks, where each loop of a function went, and what `rules/mlir/offloading/remarks.dl` says kept it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from xdsl.dialects.memref import AllocOp
from xdsl.ir import Operation, SSAValue

from loomlog.backend.analysis import Conclusions
from loomlog.backend.analysis.obstacles import UNEXAMINED
from loomlog.backend.graph_optimizer.wording import head, memory_of, obstacle
from loomlog.backend.offloading.plan import Result
from loomlog.diagnostics import Diagnostic, Label, Span, counted, joined
from loomlog.dialect import GraphOp
from loomlog.frontend.mlir.advice import fast_math_in
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.places import blocks_of, name_of, nested_ops, shown, span_of

Nest = list[Span]  # the first lines of its loops, which their copies have too

_LOOPS = (scf.ForOp, scf.WhileOp)
_INDEPENDENT = "the iterations are independent, but"
_NOT_FOR_HOST = "the host cannot work out the bounds or the condition at {}"
_REASONS = {
    **{reason: text + ", at {}" * (reason != "size") for reason, text in UNEXAMINED.items()},
    "uncounted": "the number of iterations cannot be worked out beforehand",
    "enclosed": "it is inside an uncounted loop or a switch, at {}",
    "short": "it is a reduction, but too short to repay a second launch",
    "bounds": f"it is a reduction, but {_NOT_FOR_HOST}",
    "often": "it is a reduction, but may be too short to repay launches in each iteration of the loop at {}",
    "store": "it is a reduction, but cannot be separated from the store at {}",
    "once": "there is at most one iteration",
    "wide": "the counter has more than 64 bits",
    "axes": f"{_INDEPENDENT} no axis is left",
    "deep": f"{_INDEPENDENT} too deep in the nest to be considered",
    "unlaunched": f"{_INDEPENDENT} {_NOT_FOR_HOST}",
    "few": f"{_INDEPENDENT} too few to repay a launch",
    "tied": f"{_INDEPENDENT} cannot be separated from the work around them",
}


def source_nests(function: GraphOp) -> list[Nest]:
    nests, seen = [], set[Span]()
    for top in _outermost_loops(function):
        spans = dict.fromkeys(head(op).span for op in (top, *nested_ops(top)) if isinstance(op, _LOOPS))
        if new := [span for span in spans if span not in seen]:  # a function may have been inlined twice
            nests.append(new)
            seen.update(new)
    return nests


def _outermost_loops(parent: Operation) -> Iterator[Operation]:
    for op in (op for block in blocks_of(parent) for op in block.ops):
        yield from [op] if isinstance(op, _LOOPS) else _outermost_loops(op)


def summary(host: GraphOp, kernels: int, results: Sequence[Result]) -> Diagnostic:
    allocations = {op.memref for op in host.body.block.ops if isinstance(op, AllocOp)}
    name, temporaries = host.sym_name.data, len(allocations - {result.storage for result in results})
    storage = "1 temporary" if temporaries == 1 else f"{temporaries or 'no'} temporaries"
    return Diagnostic(
        "remark", "offloaded", f"`{name}` becomes {counted(kernels, 'kernel')}, with {storage}", function=name
    )


class Placements:
    """`function` must still have its loops. `kernels` has the kernel of each op that the host does not run itself."""

    def __init__(self, function: GraphOp, found: Conclusions, kernels: Mapping[Operation, GraphOp]) -> None:
        self._function = function.sym_name.data
        self._axes = {loop: "xyz"[axis] for _, axis, loop in found["grid_axis"]}
        self._grids = {kernels[nest] for nest, _, _ in found["grid_axis"]}
        self._interchanged, self._roles = dict(found["interchanged"]), dict(found["comes_of_split"])
        self._reasons = {loop: rest for loop, *rest in found["serial_reason"]}
        self._obstacles = {loop: obstacle(loop, *rest) for loop, *rest in reversed(found["serial_obstacle"])}
        self._writes = {op for (op,) in found["writes"]}
        self._flags, self._private = defaultdict(list), defaultdict(list)
        for loop, op, flag in found["wants_flag"]:
            self._flags[loop].append((_line(op, loop), flag))
        for _, root, loop, _ in found["private_copy"]:
            self._private[loop].append(shown(root))
        self._kernel_of = {inner: kernel for op, kernel in kernels.items() for inner in (op, *nested_ops(op))}
        repeated = {inner for op, role in self._roles.items() if role == "whole" for inner in (op, *nested_ops(op))}
        self._copies: dict[Span, list[Operation]] = defaultdict(list)
        for op in nested_ops(function):
            if isinstance(op, _LOOPS) and op not in repeated and self._roles.get(op) != "strided":
                self._copies[head(op).span].append(op)

    def remark(self, nest: Nest) -> Diagnostic:
        loops = [loop for span in nest for loop in self._copies[span]]
        names = {*map(self._kernel_name, loops)} - {""}
        where = next(iter(names)) if len(names) == 1 else counted(len(names), "kernel")
        message = f"this {'nest' if nest[1:] else 'loop'} {f'runs in {where}' if names else 'needs no kernel'}"
        labels = [Label(span, self._places(self._copies[span], names_kernels=len(names) > 1)) for span in nest]
        notes = self._notes(nest)
        for loop in filter(self._private.__contains__, loops):
            notes.append(f"each work-item of {self._kernel_name(loop)} has its own {_listed(self._private[loop])}")
        return Diagnostic("remark", "loop-placed", message, labels, notes, self._help(loops), self._function)

    def _kernel_name(self, loop: Operation) -> str:
        return f"`{self._kernel_of[loop].sym_name.data}`" if loop in self._kernel_of else ""

    def _places(self, copies: Sequence[Operation], *, names_kernels: bool) -> str:
        kernels = defaultdict(list)
        for loop in copies:
            kernels[self._place(loop)].append(self._kernel_name(loop))
        places = [place.format(of=f" of {_listed(names)}" * names_kernels) for place, names in kernels.items()]
        return "; ".join(places) or "left out: nothing needs its iterations"

    def _place(self, loop: Operation) -> str:
        if loop in self._axes:
            manner = ", as partial results" if loop in self._roles else ", interchanged" * (loop in self._interchanged)
            return f"on axis {self._axes[loop]}{{of}}{manner}"
        if loop not in self._kernel_of:
            return "on the host"
        if self._kernel_of[loop] in self._grids:
            return "in order within each work-item{of}"
        return (
            "one work-item{of} combines them, or runs a short loop" if self._combines(loop) else "on one work-item{of}"
        )

    def _combines(self, loop: Operation) -> bool:
        return self._roles.get(loop) == "combining"

    def _notes(self, nest: Nest) -> list[str]:
        """Loops with the same reason share a note."""
        lines = Counter(span.position[0] for span in nest)
        places = defaultdict(list)
        for span in nest:
            line, column = span.position
            for loop in self._copies[span]:
                if loop in self._reasons and not self._combines(loop):
                    places[self._reason(loop)].append(f"{line}:{column}" if lines[line] > 1 else str(line))
        return [f"line{'s' * (len({*own}) > 1)} {_listed(own)}: {reason}" for reason, own in places.items()]

    def _reason(self, loop: Operation) -> str:
        reason, first, second = self._reasons[loop]
        if reason == "value":
            return f"each iteration takes {shown(first) if name_of(first) else 'a value'} from the one before"
        if reason == "memory":
            return f"{self._dependence(loop, first, second)}: {self._obstacles[loop][0]}"
        if reason == "runs":
            return f"{_INDEPENDENT} from one run of the loop to another {self._dependence(loop, first, second)}"
        return _REASONS[reason].format(_line(first, loop))

    def _dependence(self, loop: Operation, earlier: Operation, later: Operation) -> str:
        def access(op: Operation, *, names_memory: bool) -> str:
            memory = f" of {shown(memory_of(op))}" if names_memory and name_of(memory_of(op)) else ""
            column = f":{span_of(op).position[1]}" * (_line(earlier, loop) == _line(later, loop))
            return f"the {'store' if op in self._writes else 'load'}{memory} at {_line(op, loop)}{column}"

        source = "itself" if earlier is later else access(earlier, names_memory=memory_of(earlier) != memory_of(later))
        return f"{access(later, names_memory=True)} depends on {source}"

    def _help(self, loops: Sequence[Operation]) -> str | None:
        hints = [hint for loop in loops if loop in self._obstacles and (hint := self._obstacles[loop][1])][:1]
        if wanted := [pair for loop in loops for pair in self._flags[loop]]:
            lines, flags = zip(*wanted, strict=True)
            given = fast_math_in(span_of(loops[0]), [*dict.fromkeys(flags)], _listed(lines))
            hints.append(f"with {given}, a reduction here could be reordered, and go on the grid")
        return "; ".join(hints) or None


def _line(node: Operation | SSAValue, loop: Operation) -> str:
    span = span_of(node)
    return f"{'line ' if span.source is span_of(loop).source else f'{span.source.name}:'}{span.position[0]}"


def _listed(words: Iterable[str]) -> str:
    return joined(dict.fromkeys(words))

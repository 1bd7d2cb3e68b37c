"""What a profile adds to a picture: each loop's interval, and the ops and edges that set it."""

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from loomlog.backend.fabric.profile.results import LoopProfile, figure
from loomlog.diagnostics import counted
from loomlog.drawing.dot import Attributes

KEY = "\nthick and red: what sets a loop's interval"

_MARKED = {"color": "#D0021B", "penwidth": "2.5"}


class Marks:
    """`ops` has a line for the label of each that is marked, which may be empty. `captions` is by a loop's phase."""

    def __init__(self, loops: Sequence[LoopProfile]) -> None:
        self.captions: dict[SSAValue, str] = {loop.phase: _caption(loop) for loop in loops}
        self.ops: dict[Operation, str] = {}
        self.uses: dict[tuple[Operation, int], Attributes] = {}
        for limit in (loop.limit for loop in loops if loop.limit):
            for op, latency in limit.ops.items():
                self.ops[op] = "shares a port" if limit.kind == "port" else counted(latency, "cycle") * bool(latency)
            for op, operand, depth in limit.uses:
                full = {"label": f" full at {depth:,}", "fontcolor": _MARKED["color"]} if depth else {}
                self.uses[op, operand] = self.uses.get((op, operand), _MARKED) | full

    def on(self, op: Operation, node: Attributes) -> Attributes:
        if op not in self.ops:
            return node
        return node | _MARKED | {"label": f"{node['label']}\n{self.ops[op]}".rstrip()}


def _caption(loop: LoopProfile) -> str:
    caption = f"loop, line {loop.line}: {counted(loop.iterations, 'iteration')}"
    if not loop.initiation_interval:
        return caption
    cause = {"nothing": "", "loop": ", set by another loop"}.get(loop.kind, f", set by a {loop.kind}")
    return f"{caption}\ninterval {figure(loop.initiation_interval)}{cause}"

"""What a profile says of each loop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from xdsl.ir import Operation, SSAValue

from loomlog.diagnostics import Label, Span
from loomlog.frontend.mlir.places import span_of


class Use(NamedTuple):
    """An edge of the graph. If its producer waits for room on it, it is full at `depth`."""

    op: Operation
    operand: int
    depth: int | None


@dataclass(frozen=True)
class Limit:
    """It takes `cycles` for `iterations`. `ops` has the latency of each, in the order in which they fire."""

    kind: Literal["recurrence", "queue", "port"]
    text: str
    cycles: float
    iterations: float
    ops: Mapping[Operation, int]
    uses: Sequence[Use]
    labels: Sequence[Label]
    advice: str
    notes: Sequence[str] = ()
    details: Mapping[str, object] = field(default_factory=dict)
    is_order: bool = False  # whether events make it, which another lowering may do without


@dataclass(frozen=True)
class LoopProfile:
    """`kind` is that of its own `limit`, or "loop" if it mostly waits for `other_loops`, or else "nothing".

    `level` counts the loops around it. It has no interval if no run had iterations enough.
    """

    line: int
    iterations: int
    initiation_interval: float | None
    limited_by: str
    kind: str
    runs: int
    level: int
    span: Span = field(repr=False)
    phase: SSAValue = field(repr=False)
    limit: Limit | None = field(repr=False)
    other_loops: Sequence[int] = field(repr=False)


def place_of(op: Operation) -> dict[str, object]:
    return {"op": op.name, "line": span_of(op).position[0]}


def figure(number: float, noun: str = "") -> str:
    text = f"{number:,.3f}".rstrip("0").rstrip(".")
    return f"{text} {noun}{'s' * (text != '1')}" if noun else text

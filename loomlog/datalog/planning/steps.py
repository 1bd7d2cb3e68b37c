"""A plan: each step runs once for each solution of the steps before it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from loomlog.datalog.schedule import IndexKey
from loomlog.datalog.syntax import Call, Constant, Literal, Term, variables


@dataclass(eq=False, repr=False)
class Order:
    """Visit rows in the order of one column, between bounds such as `("<", term)`."""

    column: int
    bounds: list[tuple[str, Term]]
    primitive: str
    descending: bool = False
    in_runs: bool = False  # the relation grows, so the bounds only skip rows, and the rest come in any order
    breaks_ties: bool = False  # by the other columns, from the left


@dataclass(eq=False, repr=False)
class Scan:
    """A loop over the rows whose `key` columns have the given values."""

    relation: str
    key: dict[int, Term]
    binds: dict[int, str]
    order: Order | None = None
    only_new: bool = False
    is_source: bool = False  # it runs once, over a range of rows that the driver gives


@dataclass(eq=False, repr=False)
class Lookup:
    relation: str
    key: dict[int, Term]
    negated: bool
    is_whole_row: bool


@dataclass(eq=False, repr=False)
class Test:
    operator: str
    left: Term
    right: Term
    primitive: str = "number"


@dataclass(eq=False, repr=False)
class Bind:
    variable: str
    term: Term


@dataclass(eq=False, repr=False)
class Unpack:
    record: Term
    fields: list[str]


@dataclass(eq=False, repr=False)
class Generate:
    """A loop over a `range`."""

    variable: str
    call: Call


@dataclass(eq=False, repr=False)
class Fold:
    variable: str
    function: str
    primitive: str
    target: Term | None
    steps: list[Step]
    captured: frozenset[str]
    stops_at_first: bool


@dataclass(eq=False, repr=False)
class Cut:
    """Nothing after this depends on the innermost `loops`, so one solution of theirs is enough."""

    loops: int


Step = Scan | Lookup | Test | Bind | Unpack | Generate | Fold | Cut


def index_for(scan: Scan) -> IndexKey | None:
    """A source has none: it runs once, so building one would cost more than it saves."""
    columns = tuple(sorted(scan.key))
    if scan.order:
        order = scan.order
        return IndexKey(
            scan.relation, columns, order.column, order.primitive, order.in_runs, scan.only_new, order.breaks_ties
        )
    return IndexKey(scan.relation, columns, only_new=scan.only_new) if columns and not scan.is_source else None


def is_full_scan(scan: Scan) -> bool:
    """Whether the loops around it leave it about all of its relation to go through."""
    sides = {"<" in operator for operator, _ in scan.order.bounds} if scan.order else ()
    return not variables(*scan.key.values()) and len(sides) < 2


def may_fault(node: Term | Literal) -> bool:
    if not isinstance(node, Call):
        return False
    if node.functor in ("/", "%") and node.primitive != "float":
        return not (isinstance(divisor := node.arguments[1], Constant) and divisor.value != 0)
    return node.functor.startswith("@") or (node.functor.startswith("to_") and node.primitive == "symbol")


def terms_of(step: Step) -> list[Term]:
    match step:
        case Scan(order=Order(bounds=bounds)):
            return [*step.key.values(), *(limit for _, limit in bounds)]
        case Scan() | Lookup():
            return list(step.key.values())
        case Test():
            return [step.left, step.right]
        case Bind():
            return [step.term]
        case Unpack():
            return [step.record]
        case Generate():
            return [step.call]
        case Fold(target=target) if target:
            return [target]
    return []


def reads(step: Step) -> set[str]:
    return set(step.captured) if isinstance(step, Fold) else variables(*terms_of(step))


def binds(step: Step) -> list[str]:
    if isinstance(step, (Bind, Generate, Fold)):
        return [step.variable]
    return list(step.binds.values()) if isinstance(step, Scan) else step.fields if isinstance(step, Unpack) else []


def with_cuts(steps: Sequence[Step], results: set[str]) -> Iterator[Step]:
    needed = [results]
    for step in reversed(steps):
        needed.append(needed[-1] | reads(step))
    needed.pop()
    depths: dict[str, int] = {}  # how many of the open loops a variable's value depends on
    loops = 0
    for step in steps:
        yield step
        is_loop = isinstance(step, (Scan, Generate))
        loops += is_loop
        depths.update(
            dict.fromkeys(binds(step), loops if is_loop else max(map(depths.__getitem__, reads(step)), default=0))
        )
        deepest = max((depths.get(name, 0) for name in needed.pop()), default=0)
        if deepest < loops:
            yield Cut(loops - deepest)
            loops = deepest

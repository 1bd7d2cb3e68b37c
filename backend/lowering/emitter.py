"""Builds the flat block: token ops with readable, distinct names."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from xdsl.ir import Attribute, Block, Operation, SSAValue, TypedAttribute

from loomlog import dialect
from loomlog.dialect.memory import MemoryOp
from loomlog.dialect.syntax import integer_of
from loomlog.frontend.mlir.builder import Builder, index_attribute, type_of, wrapped
from loomlog.frontend.mlir.nodes import new_op
from loomlog.frontend.mlir.places import name_of, set_name, set_names

WIDEST_JOIN = 4
_NUMBERED = re.compile(r"(.+)\.([1-9][0-9]{0,17})")


class Scope:
    """One region's tokens. Everything used in it must have exactly one token per execution of the region."""

    def __init__(
        self, execution: SSAValue, parent: Scope | None = None, project: Callable[[SSAValue], SSAValue] | None = None
    ) -> None:
        self.execution = execution
        self._parent, self._project = parent, project
        self._captures: dict[SSAValue, SSAValue] = {}

    def outer(self, levels: int) -> Scope:
        return self._parent.outer(levels - 1) if levels and self._parent else self

    def take(self, token: Token) -> SSAValue:
        """Brings a value to this scope's rate, once for each level that it crosses."""
        if token.scope is self:
            return token.value
        if (capture := self._captures.get(token.value)) is None:
            assert self._parent and self._project, "definitions dominate their uses"
            capture = self._captures[token.value] = self._project(self._parent.take(token))
        return capture


class Token(NamedTuple):
    value: SSAValue
    scope: Scope


class Emitter(Builder):
    def __init__(self, block: Block, origin: Operation) -> None:
        super().__init__(block, origin)
        self.start = block.args[0]
        self._taken: set[str] = set()
        self._counters: dict[str, int] = {}  # each name from `stem.1` to `stem.N` is taken too

    def keep_name(self, value: SSAValue, original: SSAValue) -> None:
        """Names `value` as the user named `original`, or nearly if two regions used that name."""
        name = (name_of(original) or "").replace("#", "_")
        if not name or self._is_taken(name) or (name[0].isdigit() and not name.isdigit()):
            name = self._fresh(name or _description(original))
        else:
            self._taken.add(name)
        set_name(value, name)

    def _is_taken(self, name: str) -> bool:
        numbered = _NUMBERED.fullmatch(name) if "." in name else None
        return name in self._taken or bool(numbered and int(numbered[2]) <= self._counters.get(numbered[1], 0))

    def name(self, value: SSAValue, stem: str) -> SSAValue:
        set_name(value, self._fresh(stem))
        return value

    def named(self, op: Operation, stem: str) -> Sequence[SSAValue]:
        set_names(results := (*op.results,), self._fresh(stem))
        return results

    def _fresh(self, stem: str) -> str:
        stem = f"_{stem}" if stem[0].isdigit() else stem  # a name that starts with a digit is all digits
        count = self._counters.get(stem, 0) + 1
        while (name := f"{stem}.{count}") in self._taken:
            count += 1
        self._counters[stem] = count
        return name

    def constant(self, value: Attribute, execution: SSAValue) -> Operation:
        assert isinstance(value, TypedAttribute)
        return self.add(dialect.ConstantOp, [execution], [type_of(value)], {"const_value": value})

    def number(self, number: int, scope: Scope) -> SSAValue:
        number = wrapped(number)
        return self.named(self.constant(index_attribute(number), scope.execution), f"c{number}")[0]

    def in_scope(self, scope: Scope) -> Builder:
        return _ScopedBuilder(self, scope)

    def _route(self, kind: type[Operation], operands: Sequence[SSAValue], types: Sequence[Attribute]) -> Operation:
        """Adds an op that has no properties, and so no defaults to fill in."""
        return self.place(new_op(kind, operands, types, {}, {}))

    def demux(self, selector: SSAValue, value: SSAValue, stem: str, lanes: int = 2) -> Sequence[SSAValue]:
        return self.named(self._route(dialect.DemuxOp, (selector, value), [value.type] * lanes), stem)

    def branch(self, selector: SSAValue, value: SSAValue, stem: str, lanes: int) -> Sequence[SSAValue]:
        """A `demux` that ends no loop."""
        return self.demux(selector, value, stem, lanes)

    def mux(self, selector: SSAValue, lanes: Sequence[SSAValue], stem: str) -> SSAValue:
        return self.named(self._route(dialect.MuxOp, [selector, *lanes], [lanes[0].type]), stem)[0]

    def carry(self, phase: SSAValue, init: SSAValue, stem: str) -> Operation:
        """Its `next` is a stand-in until the body has been built."""
        op = self._route(dialect.CarryOp, [phase, init, init], [init.type])
        self.named(op, stem)
        return op

    def invariant(self, phase: SSAValue, value: SSAValue) -> SSAValue:
        return self.named(self._route(dialect.InvariantOp, [phase, value], [value.type]), stem_of(value))[0]

    def sync(self, values: Sequence[SSAValue], stem: str) -> Sequence[SSAValue]:
        return self.named(self._route(dialect.SyncOp, values, [value.type for value in values]), stem)

    def distinct(self, events: Iterable[SSAValue]) -> list[SSAValue]:
        """Every other event comes after the start."""
        found = dict.fromkeys(events)
        found.pop(self.start, None)
        return [*found] or [self.start]

    def join(self, values: Iterable[SSAValue], stem: str) -> SSAValue:
        """An event that comes after all of `values`, of which the first is an event."""
        events = [*values]
        return events[0] if len(events) == 1 else self._tree(self.distinct(events), stem, WIDEST_JOIN)

    def _tree(self, values: list[SSAValue], stem: str, widest: int) -> SSAValue:
        if len(values) > widest:
            middle = (len(values) + 1) // 2
            values = [self._tree(values[:middle], stem, 2), self._tree(values[middle:], stem, 2)]
        return values[0] if len(values) == 1 else self.sync(values, stem)[0]


class _ScopedBuilder(Builder):
    """Its constants come once for each execution of the scope, and every value that it makes has a name."""

    def __init__(self, emit: Emitter, scope: Scope) -> None:
        super().__init__(emit.block, emit.origin)
        self._emit, self._scope = emit, scope

    def literal(self, value: TypedAttribute) -> SSAValue:
        return self._emit.named(self._emit.constant(value, self._scope.execution), "c")[0]

    def place(self, op: Operation) -> Operation:
        placed = self._emit.place(op)
        if not isinstance(placed, MemoryOp):
            self._emit.named(placed, placed.name.rpartition(".")[2])
        return placed


def _description(value: SSAValue) -> str:
    if not isinstance(op := value.owner, Operation):
        return "t"
    number = integer_of(op.properties.get("value"))
    return op.name.rpartition(".")[2] if number is None else f"c{number}"


def stem_of(value: SSAValue) -> str:
    return (name_of(value) or "t").partition("#")[0].partition(".")[0] or "t"

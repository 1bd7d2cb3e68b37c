"""Flattens with few ops: equal pure ones are made once, invariant ones outside, and constants where they are used."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence

from xdsl.dialects.builtin import AnyFloat, IndexType, IntAttr, IntegerAttr, IntegerType
from xdsl.dialects.ub import PoisonOp
from xdsl.ir import Attribute, Block, Operation, SSAValue

from loomlog import dialect
from loomlog.backend.lowering.emitter import WIDEST_JOIN, Emitter, Scope, Token, stem_of
from loomlog.backend.lowering.flatten import Flattening, State
from loomlog.dialect.types import bit_width
from loomlog.frontend.mlir.constants import literal
from loomlog.frontend.mlir.extensions import compute
from loomlog.frontend.mlir.literals import FloatAttr
from loomlog.frontend.mlir.places import name_of, op_of


class SharingEmitter(Emitter):
    """Hash-consing. Flags and claims are part of an op's key, so two ops become one only if they agree in those."""

    def __init__(self, block: Block, origin: Operation) -> None:
        super().__init__(block, origin)
        self._made: dict[Hashable, Operation] = {}

    def place(self, op: Operation) -> Operation:
        """Gives the op that stands for `op`. Any value may stand for poison, and zero needs no steering."""
        if isinstance(op, compute.ConstantOp):
            return self.constant(op.properties["value"], self.start)
        if isinstance(op, PoisonOp | compute.UndefinedOp) and (zero := _zero(op.results[0].type)) is not None:
            return self.constant(zero, self.start)
        if isinstance(op, compute.ComputeOp | dialect.ConstantOp | dialect.SyncOp):
            key = (type(op), *op.operands, *op.result_types, *op.properties.items(), *op.attributes.items())
            if (equal := self._made.setdefault(key, op)) is not op:
                op.drop_all_references()
                return equal
        return super().place(op)

    def branch(self, selector: SSAValue, value: SSAValue, stem: str, lanes: int) -> Sequence[SSAValue]:
        """Branches on one condition share it. A loop's own does not count, as its lane 0 is outside the loop."""
        if (key := (dialect.DemuxOp, selector, value)) not in self._made:
            self._made[key] = op_of(super().branch(selector, value, stem, lanes)[0])
        return self._made[key].results

    def reserve_names(self) -> None:
        """Those that the block has already."""
        values = [*self.block.args, *(op.results[0] for op in self.block.ops if op.results)]
        self._taken.update((name_of(value) or "").partition("#")[0] for value in values)

    def name(self, value: SSAValue, stem: str) -> SSAValue:
        return value if name_of(value) else super().name(value, stem)

    def named(self, op: Operation, stem: str) -> Sequence[SSAValue]:
        return op.results if name_of(op.results[0]) else super().named(op, stem)

    def join(self, values: Iterable[SSAValue], stem: str) -> SSAValue:
        """A tree of as few joins as their width allows."""
        events = deque(self.distinct(values))
        while len(events) > WIDEST_JOIN:
            events.append(self.sync([events.popleft() for _ in range(WIDEST_JOIN)], stem)[0])
        return super().join(events, stem)


def _zero(type: Attribute) -> Attribute | None:
    if isinstance(type, IntegerType | IndexType):
        return IntegerAttr(0, type)
    return FloatAttr(IntAttr(0), type) if isinstance(type, AnyFloat) else None


class Compacting(Flattening):
    """It leaves behind ops that nothing uses, for `steering.prune` to drop."""

    EMITTER = SharingEmitter

    def _op(self, op: Operation, scope: Scope) -> None:
        is_constant = isinstance(op, compute.ConstantOp)
        super()._op(op, self._top if is_constant else scope.outer(self._decisions.hoisted_by.get(op, 0)))

    def _region(
        self, op: Operation, position: int, entry: State, outer: Scope, project: Callable[[SSAValue], SSAValue]
    ) -> State:
        def brought_in(value: SSAValue) -> SSAValue:
            if isinstance(constant := value.owner, dialect.ConstantOp):
                return self._emit.named(self._emit.copy(constant, [entry.execution]), stem_of(value))[0]
            return project(value)

        return super()._region(op, position, entry, outer, brought_in)

    def _index_bounds(self, bounds: Sequence[SSAValue], scope: Scope) -> list[SSAValue]:
        """What is only ever a bound is converted once, before it is captured."""

        def converted(bound: SSAValue) -> SSAValue:
            home = self._token(bound).scope if bound in self._decisions.only_bounds else scope
            return scope.take(Token(self._as_counter(home.take(self._token(bound))), home))

        return [*map(converted, bounds)]

    def _as_counter(self, bound: SSAValue) -> SSAValue:
        emit, op, counter = self._emit, bound.owner, self._counter_type
        if isinstance(op, dialect.ConstantOp) and (number := literal(bound)) is not None:
            constant = emit.constant(IntegerAttr(number, counter, truncate_bits=True), op.operands[0])
            return emit.named(constant, f"c{number}")[0]
        if isinstance(op, compute.CastOp) and op.meaning == "index_cast":
            (source,) = op.operands
            if source.type == counter:
                return source
            if bit_width(source.type) < counter.bitwidth:
                return emit.name(emit.arith("extsi", source, type=counter), stem_of(source))
        return super()._as_counter(bound)

    def _holds_back_exit(self, capture: SSAValue) -> bool:
        """The false that ends the loop is enough to reset the `invariant`."""
        return False

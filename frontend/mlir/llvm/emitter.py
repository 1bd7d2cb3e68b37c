"""Adds the ops that stand for one intrinsic or library call. Numbers may be scalars or vectors alike."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce

from xdsl.dialects.builtin import (
    AnyFloat,
    BoolAttr,
    DenseArrayBase,
    IntAttr,
    IntegerAttr,
    IntegerType,
    StringAttr,
    VectorType,
    i1,
    i8,
    i32,
    i64,
)
from xdsl.ir import Attribute, Operation, SSAValue

from loomlog.dialect.graph import dictionaries
from loomlog.dialect.types import bit_width, element_of, shaped_like
from loomlog.frontend.mlir.builder import Builder
from loomlog.frontend.mlir.dispatch import branch
from loomlog.frontend.mlir.extensions import llvm_compute, llvm_memory
from loomlog.frontend.mlir.extensions.assertion import AssertOp
from loomlog.frontend.mlir.extensions.compute import FASTMATH, FLOAT_PREDICATES, OPS, FastMathAttr
from loomlog.frontend.mlir.extensions.llvm_attributes import FASTMATH_FLAGS, LlvmFastMathAttr
from loomlog.frontend.mlir.extensions.vector import lane_count
from loomlog.frontend.mlir.float_bits import bits_of
from loomlog.frontend.mlir.literals import DenseAttr, FloatAttr

Expansion = Callable[..., SSAValue | Sequence[SSAValue] | None]
"""Takes an Emitter and the operands. Gives the result, or the fields of that, or None if there is none to use."""

Operand = SSAValue | float
"""A plain number takes the type of the value beside it."""


def lane_width(type: Attribute) -> int:
    return bit_width(element_of(type))


class Emitter(Builder):
    def place(self, op: Operation) -> Operation:
        if not op.regions:
            op.verify_()  # the operands of an intrinsic are whatever the text gave it
        return super().place(op)

    @classmethod
    def at(cls, builder: Builder) -> "Emitter":
        return cls(builder.block, builder.origin, builder._successor)

    @property
    def type(self) -> Attribute:
        """Of the result that is wanted."""
        return self.origin.results[0].type

    def stated(self, name: str) -> Attribute | None:
        return self.origin.properties.get(name, self.origin.attributes.get(name))

    def number(self, number: float, type: Attribute) -> SSAValue:
        lane = element_of(type)
        return self.bits(bits_of(number, lane) if isinstance(lane, AnyFloat) else int(number), type)

    def bits(self, bits: int, type: Attribute) -> SSAValue:
        if isinstance(type, VectorType):
            return self.literal(DenseAttr.of(type, [bits] * lane_count(type)))
        if isinstance(type, AnyFloat):
            return self.literal(FloatAttr(IntAttr(bits), type))
        assert isinstance(type, IntegerType)
        return self.integer(bits, type)

    def _values(self, operands: Sequence[Operand], type: Attribute | None = None) -> list[SSAValue]:
        like = type or next(each.type for each in operands if isinstance(each, SSAValue))
        return [each if isinstance(each, SSAValue) else self.number(each, like) for each in operands]

    def op(
        self, name: str, *operands: Operand, type: Attribute | None = None, properties: Mapping[str, Attribute] = {}
    ) -> SSAValue:
        """One of `arith` or `math`."""
        kind, values = OPS.get(f"arith.{name}") or OPS[f"math.{name}"], self._values(operands)
        return self.add(kind, values, [type or values[0].type], properties).results[0]

    def flagged(self, name: str, *operands: SSAValue) -> SSAValue:
        """The same, with the fast-math flags of the origin."""
        flags = self.stated(FASTMATH_FLAGS)
        given = {FASTMATH: FastMathAttr(flags.data)} if isinstance(flags, LlvmFastMathAttr) and flags.data else {}
        return self.op(name, *operands, properties=given)

    def llvm(self, name: str, *operands: SSAValue, type: Attribute | None = None) -> SSAValue:
        attributes = {FASTMATH_FLAGS: flags} if (flags := self.stated(FASTMATH_FLAGS)) and not type else {}
        kind = llvm_compute.OPS[f"llvm.{name}"]
        return self.add(kind, operands, [type or operands[0].type], {}, attributes).results[0]

    def test(self, predicate: str, left: SSAValue, right: Operand) -> SSAValue:
        if not isinstance(element_of(left.type), AnyFloat):
            return self.compare(predicate, *self._values([left, right]))
        properties = {"predicate": IntegerAttr(FLOAT_PREDICATES.index(predicate), i64)}
        return self.op("cmpf", left, right, type=shaped_like(left.type), properties=properties)

    def select(self, condition: SSAValue, then: Operand, otherwise: Operand, type: Attribute | None = None) -> SSAValue:
        return self.arith("select", condition, *self._values([then, otherwise], type))

    def any(self, *conditions: SSAValue) -> SSAValue:
        return reduce(lambda a, b: self.op("ori", a, b), conditions)

    def resized(self, value: SSAValue, type: Attribute, *, signed: bool = False) -> SSAValue:
        """An integer or a float, at another width."""
        if value.type == type:
            return value
        names = ("truncf", "extf") if isinstance(element_of(type), AnyFloat) else ("trunci", f"ext{'us'[signed]}i")
        return self.op(names[lane_width(type) > lane_width(value.type)], value, type=type)

    def if_else(self, condition: SSAValue, *arms: Callable[["Emitter"], Sequence[SSAValue]]) -> Sequence[SSAValue]:
        then, otherwise = arms
        return branch(self, condition, lambda inner: then(self.at(inner)), lambda inner: otherwise(self.at(inner)))

    def moved(self, pointer: SSAValue, offset: SSAValue | int, element: Attribute = i8) -> SSAValue:
        if isinstance(offset, int) and not offset:
            return pointer
        indices = DenseArrayBase.from_list(i32, [llvm_compute.DYNAMIC])
        properties = {"elem_type": element, "rawConstantIndices": indices}
        operands = [pointer, *self._values([offset], i64)]
        return self.add(llvm_compute.OffsetOp, operands, [pointer.type], properties).results[0]

    def load(self, pointer: SSAValue, type: Attribute, alignment: int | None = None) -> SSAValue:
        return self.add(llvm_memory.LoadOp, [pointer], [type], {}, self._access(alignment)).results[0]

    def store(self, value: SSAValue, pointer: SSAValue, alignment: int | None = None) -> None:
        self.add(llvm_memory.StoreOp, [value, pointer], [], {}, self._access(alignment))

    def _access(self, alignment: int | None) -> dict[str, Attribute]:
        kept = self.origin.properties if isinstance(self.origin, llvm_memory.MemoryOp) else {}
        return kept | ({"alignment": IntegerAttr(alignment, i64)} if alignment else {})

    def allocate(self, count: SSAValue, element: Attribute, alignment: int, type: Attribute) -> SSAValue:
        properties = {"elem_type": element, "alignment": IntegerAttr(alignment, i64)}
        return self.add(llvm_memory.AllocaOp, [count], [type], properties).results[0]

    def bulk(self, name: str, operands: Sequence[SSAValue], alignments: Sequence[int], volatile: bool = False) -> None:
        """`alignments` are those of the first operands."""
        stated = [{"llvm.align": IntegerAttr(each, i64)} if each > 1 else {} for each in (*alignments, 1, 1, 1)][:3]
        properties = {"isVolatile": BoolAttr.from_bool(volatile), **dictionaries("arg_attrs", stated)}
        self.add(llvm_memory.BULK[f"llvm.intr.{name}"], operands, [], properties)

    def fail(self, message: str) -> None:
        self.add(AssertOp, [self.number(0, i1)], [], {"msg": StringAttr(message)})

"""The `memref` ops whose MLIR 22 syntax xDSL lacks."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects import memref
from xdsl.dialects.builtin import IndexType, IntegerAttr, MemRefType, UnrankedMemRefType, i32
from xdsl.ir import Attribute, Dialect, Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

from loomlog.dialect.syntax import parse_operands, print_operands, print_tail, require, take_inherent
from loomlog.frontend.mlir.extensions import memref_others

_INDEX = IndexType()


class ElementAccess(Operation):
    """`%data = load %memory[..]` and `store %data, %memory[..]`, in `memref` and in `affine`.

    They are written by hand because they are common, and xDSL's declarative syntax is several times slower.
    """

    STORES: ClassVar[bool]
    INHERENT: ClassVar[tuple[str, ...]] = ("alignment", "nontemporal")
    traits = traits_def()

    def __post_init__(self) -> None:
        take_inherent(self, self.INHERENT)

    @property
    def memory(self) -> SSAValue:
        return self.operands[self.STORES]

    @property
    def indices(self) -> Sequence[SSAValue]:
        return self.operands[self.STORES + 1 :]

    @classmethod
    def parse_subscripts(cls, parser: Parser) -> tuple[Sequence[SSAValue], dict[str, Attribute]]:
        return parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: parser.parse_operand(_INDEX)), {}

    def print_subscripts(self, printer: Printer) -> None:
        with printer.in_square_brackets():
            printer.print_list(self.indices, printer.print_ssa_value)
        print_tail(printer, self, [self.operands[self.STORES].type], self.INHERENT)

    def subscript_count(self) -> int:
        return len(self.indices)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, named = parser.pos, parse_operands(parser)
        indices, properties = cls.parse_subscripts(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        memory = parser.parse_type()
        if not isinstance(memory, MemRefType):
            parser.raise_error(f"expected a ranked memref type, but got '{memory}'", position)
        element: list[Attribute] = [memory.element_type]
        return cls.create(
            operands=[*parser.resolve_operands(named, [*element * cls.STORES, memory], position), *indices],
            result_types=[] if cls.STORES else element,
            properties=properties,
            attributes=attributes,
        )

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands[: self.STORES + 1])
        self.print_subscripts(printer)

    def verify_(self) -> None:
        types = self.operand_types
        memory = types[self.STORES] if len(types) > self.STORES else None
        require(isinstance(memory, MemRefType) and not self.regions, "needs a ranked memref, and no regions")
        assert isinstance(memory, MemRefType)
        require(all(isinstance(type, IndexType) for type in types[self.STORES + 1 :]), "needs indices of type index")
        require(self.subscript_count() == len(memory.shape), "requires one index per memref dimension")
        require(
            (*types[: self.STORES], *self.result_types) == (memory.element_type,),
            "needs one value of the memref's element type",
        )


class LoadOp(ElementAccess):
    name = "memref.load"
    STORES = False


class StoreOp(ElementAccess):
    name = "memref.store"
    STORES = True


@irdl_op_definition
class CastOp(IRDLOperation):
    name = "memref.cast"
    source = operand_def(memref_others.ANY_MEMREF)
    result = result_def(memref_others.ANY_MEMREF)
    assembly_format = "$source attr-dict `:` type($source) `to` type($result)"

    def verify_(self) -> None:
        before, after = self.source.type, self.result.type
        assert isinstance(before, MemRefType | UnrankedMemRefType) and isinstance(
            after, MemRefType | UnrankedMemRefType
        )
        if before.memory_space != after.memory_space or not memref_others.same_elements(before, after):
            require(False, f"operand type '{before}' and result type '{after}' are cast incompatible")


@irdl_op_definition
class AssumeAlignmentOp(IRDLOperation):
    name = "memref.assume_alignment"
    T: ClassVar = VarConstraint("T", base(MemRefType))
    source = operand_def(T)
    alignment = prop_def(IntegerAttr.constr(i32))
    result = result_def(T)
    assembly_format = "$source `,` $alignment attr-dict `:` type($source)"


@irdl_op_definition
class RankOp(IRDLOperation):
    name = "memref.rank"
    source = operand_def(memref_others.ANY_MEMREF)
    result = result_def(IndexType())
    assembly_format = "$source attr-dict `:` type($source)"


@irdl_op_definition
class AddressOp(IRDLOperation):
    name = "memref.extract_aligned_pointer_as_index"
    source = operand_def(memref_others.ANY_MEMREF)
    result = result_def(IndexType)
    assembly_format = "$source `:` type($source) `->` type($result) attr-dict"


ALLOCATIONS = (memref.AllocOp, memref.AllocaOp)
VIEWS = (
    CastOp,
    AssumeAlignmentOp,
    memref.SubviewOp,
    memref.ReinterpretCastOp,
    memref.CollapseShapeOp,
    memref.ExpandShapeOp,
    memref.ExtractStridedMetaDataOp,
)
"""The first result of each is another way to address the storage of its first operand."""


def uncast(memory: SSAValue) -> SSAValue:
    while isinstance(memory.owner, CastOp | AssumeAlignmentOp):
        memory = memory.owner.source
    return memory


_OWN: list[type[Operation]] = [LoadOp, StoreOp, CastOp, AssumeAlignmentOp, RankOp, AddressOp, *memref_others.OPS]
MemRef = Dialect("memref", list(({op.name: op for op in (*memref.MemRef.operations, *_OWN)}).values()))

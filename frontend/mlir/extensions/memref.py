"""The `memref` ops whose MLIR 22 syntax xDSL lacks."""

from typing import ClassVar

from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, BoolAttr, IndexType, IntegerAttr, MemRefType, UnrankedMemRefType, i32
from xdsl.ir import Attribute, Dialect, Operation
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    ParsePropInAttrDict,
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    var_operand_def,
)

from loomlog.dialect.syntax import require

_MEMORY = base(MemRefType) | base(UnrankedMemRefType)


def verify_rank(memory: Attribute, subscripts: int) -> None:
    require(
        isinstance(memory, MemRefType) and memory.get_num_dims() == subscripts,
        "requires one index per memref dimension",
    )


class _AccessOp(IRDLOperation):
    T: ClassVar = VarConstraint("T", AnyAttr())
    nontemporal = opt_prop_def(BoolAttr)
    alignment = opt_prop_def(IntegerAttr)
    irdl_options = (ParsePropInAttrDict(),)


@irdl_op_definition
class LoadOp(_AccessOp):
    name = "memref.load"
    memory = operand_def(MemRefType.constr(_AccessOp.T))
    indices = var_operand_def(IndexType())
    data = result_def(_AccessOp.T)
    assembly_format = "$memory `[` $indices `]` attr-dict `:` type($memory)"

    def verify_(self) -> None:
        verify_rank(self.memory.type, len(self.indices))


@irdl_op_definition
class StoreOp(_AccessOp):
    name = "memref.store"
    data = operand_def(_AccessOp.T)
    memory = operand_def(MemRefType.constr(_AccessOp.T))
    indices = var_operand_def(IndexType())
    assembly_format = "$data `,` $memory `[` $indices `]` attr-dict `:` type($memory)"

    def verify_(self) -> None:
        verify_rank(self.memory.type, len(self.indices))


@irdl_op_definition
class CastOp(IRDLOperation):
    name = "memref.cast"
    source = operand_def(_MEMORY)
    result = result_def(_MEMORY)
    assembly_format = "$source attr-dict `:` type($source) `to` type($result)"

    def verify_(self) -> None:
        before, after = self.source.type, self.result.type
        assert isinstance(before, MemRefType | UnrankedMemRefType) and isinstance(
            after, MemRefType | UnrankedMemRefType
        )
        fits = before.element_type == after.element_type and before.memory_space == after.memory_space
        if isinstance(before, MemRefType) and isinstance(after, MemRefType):
            shapes = before.get_shape(), after.get_shape()
            fits &= len(shapes[0]) == len(shapes[1]) and all(
                a == b or DYNAMIC_INDEX in (a, b) for a, b in zip(*shapes, strict=True)
            )
        if not fits:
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
class CopyOp(IRDLOperation):
    name = "memref.copy"
    source = operand_def(_MEMORY)
    target = operand_def(_MEMORY)
    assembly_format = "$source `,` $target attr-dict `:` type($source) `to` type($target)"


@irdl_op_definition
class RankOp(IRDLOperation):
    name = "memref.rank"
    source = operand_def(_MEMORY)
    result = result_def(IndexType())
    assembly_format = "$source attr-dict `:` type($source)"


ALLOCATIONS = (memref.AllocOp, memref.AllocaOp)
VIEWS = (
    CastOp,
    AssumeAlignmentOp,
    memref.SubviewOp,
    memref.ReinterpretCastOp,
    memref.CollapseShapeOp,
    memref.ExpandShapeOp,
)
"""Each gives another way to address the storage of its first operand."""

_OWN: list[type[Operation]] = [LoadOp, StoreOp, CastOp, AssumeAlignmentOp, CopyOp, RankOp]
MemRef = Dialect("memref", list(({op.name: op for op in (*memref.MemRef.operations, *_OWN)}).values()))

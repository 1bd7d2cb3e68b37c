"""Says what stands for each op of an `llvm.func`, as that is copied into a graph."""

from collections.abc import Sequence
from functools import partial

from xdsl.dialects.builtin import DenseArrayBase, UnregisteredOp, i1, i64
from xdsl.ir import Attribute, Operation, SSAValue

from loomlog.dialect.data_layout import data_layout
from loomlog.dialect.syntax import integer_of, require
from loomlog.dialect.types import is_fixed_vector, is_pointer
from loomlog.frontend.mlir.builder import Builder
from loomlog.frontend.mlir.constants import CONSTANTS
from loomlog.frontend.mlir.extensions import llvm_compute, llvm_formats, llvm_memory, llvm_others
from loomlog.frontend.mlir.extensions.compute import ComputeOp
from loomlog.frontend.mlir.extensions.llvm_functions import (
    IndirectCallOp,
    LlvmCallOp,
    LlvmFuncOp,
    RefusedOp,
    attributes_by_position,
)
from loomlog.frontend.mlir.extensions.llvm_types import placement
from loomlog.frontend.mlir.llvm import refusals, vectors
from loomlog.frontend.mlir.llvm.aggregates import assembled
from loomlog.frontend.mlir.llvm.emitter import Emitter, Expansion
from loomlog.frontend.mlir.llvm.intrinsics import INTRINSICS, intrinsic_name, with_immediates
from loomlog.frontend.mlir.llvm.library import library_function
from loomlog.frontend.mlir.llvm.refusals import Refusal
from loomlog.frontend.mlir.places import opcode
from loomlog.frontend.mlir.verifier import checked


def refused(op: Operation, operands: Sequence[SSAValue], builder: Builder, refusal: Refusal) -> Sequence[SSAValue]:
    return builder.place(RefusedOp.of(operands, op.result_types, *refusal)).results


def expanded_llvm(op: Operation, operands: Sequence[SSAValue], builder: Builder) -> Sequence[SSAValue] | None:
    """The values that stand for the results of `op`, or None if it stays as it is. It calls nothing with a body."""
    found = _treatment(op)
    if isinstance(found, Refusal):
        return refused(op, operands, builder, found)
    if found is None:
        return None
    emit, results = Emitter.at(builder), list[SSAValue]()
    checked(op, lambda: results.extend(_results(emit, found(emit, *with_immediates(emit, operands)))))
    return results


def _treatment(op: Operation) -> Expansion | Refusal | None:
    if isinstance(op, CONSTANTS) or not opcode(op).startswith("llvm."):
        return None
    if refusal := refusals.of_types(op):
        return refusal
    if name := intrinsic_name(op):
        is_kept = isinstance(op, ComputeOp | llvm_memory.LifetimeOp) and name != "fmuladd"
        return None if is_kept else INTRINSICS.get(name) or refusals.of_intrinsic(name)
    match op:
        case LlvmCallOp():
            return library_function(op) or refusals.of_external(op.callee_name)
        case IndirectCallOp():
            return refusals.INDIRECT_CALL
        case llvm_others.InlineAssemblyOp():
            is_barrier = not op.template.strip() and not any(result.first_use for result in op.results)
            return (lambda *_: None) if is_barrier else refusals.ASSEMBLY
        case llvm_formats.ExtractElementOp():
            return vectors.extracted
        case llvm_formats.InsertElementOp():
            return vectors.inserted
        case llvm_formats.ShuffleVectorOp():
            return lambda emit, *sources: vectors.shuffled(emit, op.mask, *sources)
        case llvm_memory.ExchangeOp():
            return _exchange
        case llvm_compute.BitcastOp() if op.operand_types == op.result_types:
            return lambda _, source: source
    is_unknown = isinstance(op, UnregisteredOp | llvm_formats.FormattedOp | llvm_others.LandingPadOp)
    return refusals.of_op(opcode(op)) if is_unknown else None


def _results(emit: Emitter, made: SSAValue | Sequence[SSAValue] | None) -> list[SSAValue]:
    if not emit.origin.results:
        return []
    if made is None:  # only hints take it
        return [emit.poison(emit.type)]
    if not isinstance(made, SSAValue):
        made = vectors.from_lanes(emit, made) if is_fixed_vector(emit.type) else assembled(emit, emit.type, made)
    require(emit.origin.result_types == (made.type,), "has the wrong result type")
    return [made]


def _exchange(emit: Emitter, *operands: SSAValue) -> list[SSAValue]:
    pair, fields = emit.copy(emit.origin, operands).results, list[SSAValue]()
    for number, type in enumerate((operands[-1].type, i1)):
        fields += emit.add(
            llvm_compute.FieldOp, pair, [type], {"position": DenseArrayBase.from_list(i64, [number])}
        ).results
    return fields


def with_own_copies(function: LlvmFuncOp, arguments: Sequence[SSAValue], builder: Builder) -> list[SSAValue]:
    """What the body sees of its arguments: it may change a `byval` one, and the caller must not see that."""

    def copy(position: int, type: Attribute, alignment: int | None) -> None:
        placed, pointer = placement(type, data_layout(function)), seen[position]
        require(is_pointer(pointer.type), "needs a pointer for 'llvm.byval'")
        alignment = alignment or placed.alignment
        seen[position] = emit.allocate(emit.number(1, i64), type, alignment, pointer.type)
        emit.bulk("memcpy", [seen[position], pointer, emit.number(placed.size, i64)], [alignment] * 2)

    emit, seen = Emitter.at(builder), [*arguments]
    for position, stated in enumerate(attributes_by_position(function, "arg_attrs", len(arguments))):
        if "llvm.byval" in stated:
            checked(function, partial(copy, position, stated["llvm.byval"], integer_of(stated.get("llvm.align"))))
    return seen

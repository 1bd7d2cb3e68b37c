"""Finds the expansion of an intrinsic, whether MLIR has an op for it or calls it by name."""

import re
from collections.abc import Sequence
from functools import partial

from xdsl.dialects.builtin import IntegerAttr, StringAttr
from xdsl.ir import Operation, SSAValue

from loomlog.dialect.syntax import integer_of
from loomlog.dialect.types import is_pointer
from loomlog.frontend.mlir.constants import literal
from loomlog.frontend.mlir.extensions import llvm_compute, llvm_memory
from loomlog.frontend.mlir.extensions.llvm_attributes import body_of
from loomlog.frontend.mlir.extensions.llvm_functions import CallIntrinsicOp, LlvmFuncOp, attributes_by_position
from loomlog.frontend.mlir.llvm import floats, integers, vectors
from loomlog.frontend.mlir.llvm.emitter import Emitter, Expansion
from loomlog.frontend.mlir.places import opcode

_PREFIX = "llvm.intr."
_TYPE_SUFFIX = re.compile(r"[pif]\d+|bf16|ppcf128|(?:nxv|v|a)\d+[a-z]\w+|sl?_\w+")
_IMMEDIATES = ("bit", "pos", "len", "isVolatile")  # LLVM's last operands, for which MLIR has properties
_HINTS = """assume dbg.value dbg.declare dbg.label prefetch experimental.noalias.scope.decl invariant.start
    invariant.end stacksave stackrestore vaend va_end var.annotation donothing sideeffect fake.use"""
_IDENTITIES = """expect expect.with.probability annotation ptr.annotation launder.invariant.group strip.invariant.group
    threadlocal.address ssa.copy arithmetic.fence"""


def intrinsic_name(op: Operation) -> str | None:
    """Without `llvm.`, and without the types that it is for."""
    if not isinstance(op, CallIntrinsicOp):
        return name.removeprefix(_PREFIX) if (name := opcode(op)).startswith(_PREFIX) else None
    words = op.intrinsic.removeprefix("llvm.").split(".")
    while words[1:] and _TYPE_SUFFIX.fullmatch(words[-1]):
        words.pop()
    return ".".join(words)


def with_immediates(emit: Emitter, operands: Sequence[SSAValue]) -> list[SSAValue]:
    """The operands that the intrinsic has in LLVM."""
    stated = (emit.stated(name) for name in _IMMEDIATES)
    return [*operands, *(emit.literal(each) for each in stated if isinstance(each, IntegerAttr))]


def _fuses(op: Operation | None) -> bool:
    """Whether LLVM makes one instruction of `llvm.fmuladd` here. Of the usual processors, only x86 may have none."""
    features = ""
    while op is not None and "llvm.target_triple" not in op.attributes:
        features = body_of(op.attributes.get("target_features")) if isinstance(op, LlvmFuncOp) else features
        op = op.parent_op()
    triple = op.attributes["llvm.target_triple"] if op else None
    is_x86 = isinstance(triple, StringAttr) and re.match("x86|amd64|i[3-6]86", triple.data)
    return not is_x86 or bool(re.search(r'"\+fma4?"', features))


def _multiply_add(emit: Emitter, a: SSAValue, b: SSAValue, addend: SSAValue) -> SSAValue:
    if _fuses(emit.origin):
        return emit.llvm("intr.fmuladd", a, b, addend)
    return emit.flagged("addf", emit.flagged("mulf", a, b), addend)


def alignments(call: Operation, operands: Sequence[SSAValue]) -> list[int]:
    """Of its operands that are pointers."""
    pairs = zip(operands, attributes_by_position(call, "arg_attrs", len(operands)), strict=False)
    return [integer_of(stated.get("llvm.align")) or 1 for operand, stated in pairs if is_pointer(operand.type)]


def _bulk(name: str, emit: Emitter, *operands: SSAValue) -> None:
    emit.bulk(name, operands[:3], alignments(emit.origin, operands), any(map(literal, operands[3:])))


def _lifetime(kind: type[Operation], emit: Emitter, *operands: SSAValue) -> None:
    emit.add(kind, operands[-1:], [])


def _same(name: str, emit: Emitter, *operands: SSAValue) -> SSAValue:
    return emit.llvm(f"intr.{name}", *operands)


def _ends(name: str, emit: Emitter, *_: SSAValue) -> None:
    emit.fail(f"`llvm.{name}` is reached")


_WITH_OPS = [name.removeprefix(_PREFIX) for name in llvm_compute.OPS if name.startswith(_PREFIX)]

INTRINSICS: dict[str, Expansion] = {
    **{name: partial(_same, name) for name in _WITH_OPS},
    **integers.INTRINSICS,
    **floats.INTRINSICS,
    **vectors.INTRINSICS,
    **dict.fromkeys(_HINTS.split(), lambda *_: None),
    **dict.fromkeys(_IDENTITIES.split(), lambda _, first, *others: first),
    **{name + form: partial(_bulk, name) for name in ("memcpy", "memmove", "memset") for form in ("", ".inline")},
    **{kind.name.removeprefix(_PREFIX): partial(_lifetime, kind) for kind in llvm_memory.LIFETIMES},
    **{name: partial(_ends, name) for name in ("trap", "debugtrap", "ubsantrap")},
    "fmuladd": _multiply_add,
    "is.constant": lambda emit, _: emit.number(0, emit.type),
    "objectsize": lambda emit, _, is_least, *others: emit.number(0 if literal(is_least) else -1, emit.type),
}

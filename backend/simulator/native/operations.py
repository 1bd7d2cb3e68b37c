"""Chooses the native code for what an op computes, where there is some."""

import ctypes
import math
from collections.abc import Sequence

from loomlog import dialect
from loomlog.backend.invocation.scalars import Scalar, Vector, layout_around
from loomlog.backend.simulator.arithmetic import C_NAMES, c_function, comparison
from loomlog.backend.simulator.native.runtime.arithmetic import Code
from loomlog.backend.simulator.native.runtime.state import Operation
from loomlog.backend.simulator.native.words import WORD_BITS, Blocks
from loomlog.dialect.adapters import BitsOp
from loomlog.frontend.mlir.extensions.compute import CastOp, ComputeOp
from loomlog.frontend.mlir.extensions.llvm_compute import OffsetOp

_CODES = {code.name.lower(): code for code in Code} | {"index_cast": Code.EXTSI}
_STEPS = {"sdiv": Code.DIVSI, "udiv": Code.DIVUI, "ashr": Code.SHRSI, "lshr": Code.SHRUI}
_UPDATES = {
    **{"add": Code.ADDI, "sub": Code.SUBI, "and": Code.ANDI, "or": Code.ORI, "xor": Code.XORI},
    **{"max": Code.MAXSI, "min": Code.MINSI, "umax": Code.MAXUI, "umin": Code.MINUI, "fadd": Code.ADDF},
}
_IN_THE_LIBRARY = {
    **{"maxnumf": "fmax", "minnumf": "fmin", **C_NAMES},
    **{name: name for name in ("sqrt", "cbrt", "fma", "ceil", "floor", "round", "trunc", "erf", "erfc", "atan2")},
    **{name: name for name in ("exp", "exp2", "exp10", "expm1", "log", "log2", "log10", "log1p")},
    **{name: name for root in ("sin", "cos", "tan") for name in (root, f"a{root}", f"{root}h", f"a{root}h")},
}
_ON_ANY_FLOAT = (Code.NEGF, Code.ABSF, Code.CMPF, Code.MAXIMUMF, Code.MINIMUMF)
_NONE = Operation(0)


def _sign(type: Scalar) -> int:
    return type.mask + 1 >> 1


def _is_word(type: Scalar) -> bool:
    return type.bits <= WORD_BITS and not isinstance(type, Vector)


def _is_narrow_float(type: Scalar) -> bool:
    return type.is_float and type.bits < 32


def _answers(predicate: str, type: Scalar) -> list[int]:
    holds = comparison(predicate, type)
    if type.is_float:
        return [holds(0.0, 1.0), holds(1.0, 1.0), holds(1.0, 0.0), holds(math.nan, 0.0)]
    least = _sign(type) if predicate.startswith("s") else 0
    return [holds(least, least ^ 1), holds(least, least), holds(least ^ 1, least), least]


def commutes(kind: str) -> bool:
    """Whether atomic updates of this kind leave the same value in any order."""
    return kind in _UPDATES and _UPDATES[kind] < Code.NEGF


class Operations:
    def __init__(self, blocks: Blocks) -> None:
        self._blocks = blocks

    def _new(self, code: Code, source: Scalar, result: Scalar, parameters: Sequence[int] = ()) -> Operation:
        return self._blocks.new(
            Operation,
            code=code,
            mask=source.mask,
            sign=_sign(source),
            infinity=source.to_bits(math.inf) if source.is_float else 0,
            result_mask=result.mask,
            result_sign=_sign(result),
            parameters=self._blocks.words(parameters),
        )

    def of_stream(self, op: dialect.StreamOp, counter: Scalar) -> Operation:
        code = _STEPS.get(op.step_name) or _CODES[f"{op.step_name}i"]
        return self._new(code, counter, counter, _answers(op.predicate_name, counter))

    def of_update(self, kind: str | None, element: Scalar) -> Operation:
        is_native = kind in _UPDATES and not _is_narrow_float(element)
        return self._new(_UPDATES[kind], element, element) if kind and is_native else _NONE

    def of_position(self, by_member: Sequence[int], index: Scalar) -> Operation:
        return self._new(Code.ADDI, index, index, by_member)

    def of_compute(self, op: ComputeOp | BitsOp, operands: Sequence[Scalar], result: Scalar) -> Operation:
        source, types = operands[0], (*operands, result)
        if not all(map(_is_word, types)):
            return _NONE
        if isinstance(op, BitsOp) or op.meaning == "bitcast":
            return self._new(Code.EXTUI, source, result)
        if isinstance(op, OffsetOp):
            return self._of_offset(op, operands)
        code = _CODES.get(op.meaning)
        if code in (Code.CMPI, Code.CMPF):
            return self._new(code, source, result, _answers(op.predicate, source))
        if code not in (Code.SELECT, *_ON_ANY_FLOAT) and any(map(_is_narrow_float, types)):
            return _NONE
        if name := _IN_THE_LIBRARY.get(op.meaning):
            function = c_function(name, len(operands), source.bits == 32)
            address = ctypes.cast(function, ctypes.c_void_p).value or 0  # type: ignore[arg-type]
            return self._new(Code.LIBRARY, source, result, [address, len(operands)])
        code = code or (Code.EXTUI if isinstance(op, CastOp) else None)
        return self._new(code, source, result) if code else _NONE

    def _of_offset(self, op: OffsetOp, operands: Sequence[Scalar]) -> Operation:
        layout, (pointer, *indices) = layout_around(op), operands
        fixed, strides = op.offset(layout)
        terms = [each for index, stride in zip(indices, strides, strict=True) for each in (_sign(index), stride)]
        distance = Scalar("offset", layout.pointers(op.results[0].type).offset_bits)
        return self._new(Code.OFFSET, pointer, distance, [fixed, len(indices), *terms])

"""The functions of the C and C++ libraries that need no body.

A signature has a letter for the result and for each argument: `v` nothing, `p` a pointer, `i` an integer, `z` a
`size_t`, `f` a float of the type that the name says, and `c` two such. After a `+` come any others.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from xdsl.dialects.builtin import VectorType, f16, f32, f64, i8, i64
from xdsl.ir import Attribute, SSAValue

from loomlog.diagnostics import LoomlogError
from loomlog.dialect.syntax import is_integer
from loomlog.dialect.types import is_pointer
from loomlog.frontend.mlir.constants import literal
from loomlog.frontend.mlir.extensions.llvm_functions import LlvmCallOp
from loomlog.frontend.mlir.extensions.llvm_globals import AddressOfOp, LlvmGlobalOp
from loomlog.frontend.mlir.extensions.llvm_types import members
from loomlog.frontend.mlir.llvm import floats, strings
from loomlog.frontend.mlir.llvm.emitter import Emitter, Expansion
from loomlog.frontend.mlir.llvm.vectors import lanes_of
from loomlog.frontend.mlir.symbols import lookup, scope_of

_HEAP_ALIGNMENT = 16
_OCML = re.compile(r"__ocml_(\w+)_(f16|f32|f64)")
_THROWS = re.compile(r"_ZSt\d+(__throw_[a-z_]+)(?:v|PKc|PKcz|i)")


def _ops(signature: str, names: str) -> dict[str, tuple[str, Expansion]]:
    """Each entry of `names` is `function`, or `function=op`."""

    def apply(name: str, emit: Emitter, *operands: SSAValue) -> SSAValue:
        return emit.flagged(name, *operands)

    pairs = (entry.partition("=")[::2] for entry in names.split())
    return {function: (signature, partial(apply, name or function)) for function, name in pairs}


def _storing(expansion: Callable[[Emitter, SSAValue], list[SSAValue]]) -> Expansion:
    """The last results go to the pointers."""

    def store(emit: Emitter, x: SSAValue, *pointers: SSAValue) -> SSAValue | None:
        results = expansion(emit, x)
        for result, pointer in zip(results[-len(pointers) :], pointers, strict=True):
            emit.store(result, pointer)
        return results[0] if len(results) > len(pointers) else None

    return store


_MATH: dict[str, tuple[str, Expansion]] = {
    **_ops("ff", "fabs=absf ceil floor round roundeven trunc rint=roundeven nearbyint=roundeven sqrt cbrt erf erfc"),
    **_ops("ff", "exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh"),
    **_ops("fff", "atan2 copysign pow=powf fmod=remf fmax=maxnumf fmin=minnumf fmaximum=maximumf fminimum=minimumf"),
    **_ops("ffff", "fma"),
    **{name: ("if", expansion) for name, expansion in floats.TO_INTEGERS.items()},
    **{f"f{name}_num": ("fff", floats.INTRINSICS[f"{name}num"]) for name in ("minimum", "maximum")},
    **dict.fromkeys(("ldexp", "scalbn", "scalbln"), ("ffi", floats.ldexp)),
    "exp10": ("ff", lambda emit, x: emit.llvm("intr.exp10", x)),
    "frexp": ("ffp", _storing(floats.frexp)),
    "modf": ("ffp", _storing(floats.modf)),
    "sincos": ("vfpp", _storing(floats.sincos)),
    "fdim": ("fff", floats.fdim),
    "nextafter": ("fff", floats.nextafter),
    "hypot": ("fff", floats.hypot),
}
_DEVICE_MATH = _MATH | _ops("ff", "rsqrt") | _ops("ffff", "fmuladd=fma")


def _allocate(emit: Emitter, size: SSAValue, *_: SSAValue) -> SSAValue:
    return emit.allocate(size, i8, _HEAP_ALIGNMENT, emit.type)


def _allocate_zeros(emit: Emitter, count: SSAValue, each: SSAValue) -> SSAValue:
    known = literal(count), literal(each)
    size = (
        emit.op("muli", count, each) if known[0] is None or known[1] is None else emit.number(known[0] * known[1], i64)
    )
    emit.bulk("memset", [pointer := _allocate(emit, size), emit.number(0, i8), size], [_HEAP_ALIGNMENT])
    return pointer


def _fail_assertion(emit: Emitter, *_: SSAValue) -> None:
    """Its first argument is the text of the condition."""
    text, address = b"", emit.origin.operands[0].owner
    if isinstance(address, AddressOfOp) and isinstance(
        found := lookup(scope_of(emit.origin), address.global_name), LlvmGlobalOp
    ):
        with suppress(LoomlogError):
            text = found.contents().partition(b"\0")[0]
    emit.fail(text.decode(errors="replace") or "a condition of `assert` is false")


def _ending(name: str) -> tuple[str, Expansion]:
    return "v+", lambda emit, *_: emit.fail(f"`{name}` is called")


_NEW = [f"_Zn{kind}m{extra}" for kind in "wa" for extra in ("", "RKSt9nothrow_t", "St11align_val_t")]
_DELETE = [f"_Zd{kind}Pv{size}{extra}" for kind in "la" for size in ("", "m") for extra in ("", "St11align_val_t")]
_OTHERS: dict[str, tuple[str, Expansion]] = {
    **strings.FUNCTIONS,
    **dict.fromkeys(("abs", "labs", "llabs", "imaxabs"), ("ii", lambda emit, a: emit.op("absi", a))),
    **dict.fromkeys(("malloc", *_NEW), ("pz+", _allocate)),
    **dict.fromkeys(("free", *_DELETE), ("vp+", lambda *_: None)),
    "calloc": ("pzz", _allocate_zeros),
    "aligned_alloc": ("pzz", lambda emit, _, size: _allocate(emit, size)),
    "__assert_fail": ("vp+", _fail_assertion),
    **{name: _ending(name) for name in ("abort", "__cxa_throw_bad_array_new_length")},
    "_ZSt9terminatev": _ending("std::terminate"),
}


def _on_complex(function: Expansion) -> list[tuple[str, Expansion]]:
    """By the target, the real and imaginary parts come as two arguments or as one."""

    def from_pair(emit: Emitter, pair: SSAValue) -> SSAValue | Sequence[SSAValue] | None:
        return function(emit, *lanes_of(emit, pair))

    return [("fff", function), ("fc", from_pair)]


_COMPLEX = {
    "cabs": _on_complex(floats.hypot),
    "carg": _on_complex(lambda emit, real, imaginary: emit.flagged("atan2", imaginary, real)),
}


def _candidates(name: str) -> list[tuple[tuple[str, Expansion] | None, Attribute | None]]:
    """The entries that the name may be for, each with its float type."""
    if found := _OCML.fullmatch(name):
        return [(_DEVICE_MATH.get(found[1]), {"f16": f16, "f32": f32, "f64": f64}[found[2]])]
    if found := _THROWS.fullmatch(name):
        return [(_ending(f"std::{found[1]}"), None)]
    if entries := _COMPLEX.get(name.removesuffix("f")):
        return [(entry, f32 if name.endswith("f") else f64) for entry in entries]
    if name in ("__mulsc3", "__muldc3"):
        return [(("cffff", floats.complex_product), f32 if name == "__mulsc3" else f64)]
    return [(_OTHERS.get(name), None), (_MATH.get(name), f64), (_MATH.get(name.removesuffix("f")), f32)]


def _is(letter: str, type: Attribute | None, real: Attribute | None) -> bool:
    if type is None or letter == "v":
        return type is None and letter == "v"
    is_pair = [*members(type)] == [real] * 2 or (real is not None and type == VectorType(real, [2]))
    return {"p": is_pointer(type), "i": is_integer(type), "z": type == i64, "f": type == real, "c": is_pair}[letter]


def library_function(call: LlvmCallOp) -> Expansion | None:
    """None unless the library has a function of this name and type."""
    types = [next(iter(call.result_types), None), *call.operand_types]
    for entry, real in _candidates(call.callee_name):
        letters = entry[0].removesuffix("+") if entry else ""
        fits = entry and (len(types) >= len(letters) if "+" in entry[0] else len(types) == len(letters))
        if entry and fits and all(_is(letter, type, real) for letter, type in zip(letters, types, strict=False)):
            return entry[1]
    return None

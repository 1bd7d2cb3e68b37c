"""What LLVM IR needs of ROCm's device libraries: the functions that it calls, and math that AMDGPU cannot select."""

import re
from collections.abc import Iterator
from functools import partial

from loomlog.backend.codegen import device_libraries
from loomlog.backend.codegen.library_linking import LibraryCalls, needed_symbols
from loomlog.backend.codegen.targets import WAVE_SIZES, CodeOptions
from loomlog.diagnostics import LoomlogError, Span
from loomlog.frontend.llvm.ir import Instruction, Module
from loomlog.frontend.llvm.targets import function_targets
from loomlog.llvm_text import Function

_NEVER_SELECTED = ("tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "sincospi", "modf")
_SELECTED_UNLESS_DOUBLE = ("sin", "cos", "sincos", "exp", "exp2", "exp10", "log", "log2", "log10", "pow", "powi")
_PAIRS = {"sincos": ("sin", "cos"), "sincospi": ("sinpi", "cospi")}
_TYPES = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double"}
_INTRINSIC = re.compile(rf"@llvm\.(?P<name>\w+)\.(?:v(?P<lanes>\d+))?(?P<type>{'|'.join(_TYPES)})(?:\.i32)?")
_FLUSHING = re.compile(r'"denormal-fp-math-f32"="preserve-sign')


class LibraryNeeds:
    """Those of `module`, whose `text` is what code is made from."""

    def __init__(self, module: Module, text: str, options: CodeOptions) -> None:
        self._module, self._text, self._options = module, text, options
        self._calls, self._symbols = LibraryCalls(options), needed_symbols(text)
        for each in (each for function in module.functions for each in function.instructions() if each.callee):
            if each.callee in self._symbols or _is_unselectable(each):
                self._calls.places.setdefault(each.callee, each.span)
        self._intrinsics = [callee for callee in self._calls.places if callee not in self._symbols]

    @property
    def are_met(self) -> bool:
        """Whether there are any, and libraries for them."""
        return bool((self._symbols or self._intrinsics) and self._calls.libraries)

    def unmet(self, *, intrinsics: bool) -> LoomlogError | None:
        """The error for the first of its intrinsics, or else of its functions."""
        needed = self._intrinsics if intrinsics else self._symbols
        if not needed or self.are_met:
            return None
        return device_libraries.missing(f"`{needed[0][1:]}`", self._calls.places.get(needed[0]))

    def linked(self) -> str:
        text, calls, functions = self._text, self._calls, self._module.functions
        for callee in self._intrinsics:
            text = re.sub(rf"(?m)^( .*){re.escape(callee)}\(", rf"\1@.{callee[1:]}(", text)
            text += _replacement(callee, calls)
        known = {*self._module.declarations, *(f"@{function.name}" for function in functions)}
        text += "".join(line for symbol, line in calls.declarations.items() if symbol not in known)
        flushes = all(any(map(_FLUSHING.match, function.attributes)) for function in functions)
        return calls.linked(text, set(self._wave_sizes()), flushes)

    def _wave_sizes(self) -> Iterator[int]:
        functions = function_targets(self._text)
        for function in [each for each in functions if each.is_kernel] or functions:
            stated = (WAVE_SIZES[feature] for feature in function.features if feature in WAVE_SIZES)
            yield next(stated, self._options.target.processor.lanes)


def _is_unselectable(call: Instruction) -> bool:
    if not (found := _INTRINSIC.fullmatch(call.callee)):
        return False
    if found["name"] == "powi" and call.operands[1].is_constant:  # it becomes multiplications
        return False
    return found["name"] in _NEVER_SELECTED or (found["name"] in _SELECTED_UNLESS_DOUBLE and found["type"] == "f64")


def _replacement(intrinsic: str, calls: LibraryCalls) -> str:
    """A function of its type, whose name has a `.` in front, that calls the library for each lane."""
    found = _INTRINSIC.fullmatch(intrinsic)
    assert found
    name, lane, lanes = found["name"], _TYPES[found["type"]], int(found["lanes"] or 0)
    t, is_pair = f"<{lanes} x {lane}>" if lanes else lane, name in (*_PAIRS, "modf")
    operands = ["%x", "%y"] if name in ("atan2", "pow") else ["%x"]
    parameters = ", ".join([*(f"{t} {each}" for each in operands), *["i32 %n"] * (name == "powi")])
    result = f"{{ {t}, {t} }}" if is_pair else t
    f = Function(f"internal {result} @.{intrinsic[1:]}({parameters}) alwaysinline")
    of_one_lane = partial(_of_one_lane, f, calls, calls.places[intrinsic], name, lane)
    values = ["poison"] * (1 + is_pair) if lanes else of_one_lane(operands)
    for position in range(lanes):
        taken = [f.value(f"extractelement {t} {each}, i32 {position}") for each in operands]
        pairs = zip(values, of_one_lane(taken), strict=True)
        values = [f.value(f"insertelement {t} {whole}, {lane} {part}, i32 {position}") for whole, part in pairs]
    if is_pair:
        first = f.value(f"insertvalue {result} poison, {t} {values[0]}, 0")
        values = [f.value(f"insertvalue {result} {first}, {t} {values[1]}, 1")]
    f.terminate(f"ret {result} {values[0]}")
    return str(f)


def _of_one_lane(
    f: Function, calls: LibraryCalls, place: Span | None, name: str, t: str, operands: list[str]
) -> list[str]:
    if name == "powi":
        return [calls.call(f, "pown", t, operands, place, "i32 %n")]
    if name == "modf":  # the library's own gives one part through memory
        x, whole = operands[0], calls.call(f, "trunc", t, operands, place)
        is_whole, difference = f.value(f"fcmp oeq {t} {x}, {whole}"), f.value(f"fsub {t} {x}, {whole}")
        rest = f.value(f"select i1 {is_whole}, {t} 0.0, {t} {difference}")
        return [f.value(f"call {t} @llvm.copysign({t} {rest}, {t} {x})"), whole]
    return [calls.call(f, each, t, operands, place) for each in _PAIRS.get(name, [name])]

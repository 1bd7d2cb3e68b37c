"""Operations on numbers, as LLVM instructions on 64-bit words. Whole numbers wrap, and their division truncates."""

from collections.abc import Callable, Sequence
from functools import reduce

from loomlog.datalog.machine.translator import Module
from loomlog.llvm_text import Function

_PLAIN = {"+": "add", "-": "sub", "*": "mul", "band": "and", "bor": "or", "bxor": "xor"}
_FLOATING = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}
_LOGICAL = {"land": "and", "lor": "or", "lxor": "xor"}
_ORDERINGS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_LETTER = {"number": "s", "unsigned": "u", "float": "o"}


class Arithmetic:
    """`fault_if` is given the condition that a divisor is zero."""

    def __init__(self, module: Module, f: Function, fault_if: Callable[[str], None]) -> None:
        self._module, self._f, self._fault_if = module, f, fault_if

    def compare(self, operator: str, primitive: str, a: str, b: str) -> str:
        f, is_float = self._f, primitive == "float"
        if operator in _ORDERINGS:
            predicate = _LETTER[primitive] + _ORDERINGS[operator]
        else:
            predicate = {"=": "oeq", "!=": "une"}[operator] if is_float else {"=": "eq", "!=": "ne"}[operator]
        if is_float:
            return f.value(f"fcmp {predicate} double {self._double(a, primitive)}, {self._double(b, primitive)}")
        return f.value(f"icmp {predicate} i64 {a}, {b}")

    def apply(self, functor: str, primitive: str, operands: Sequence[str]) -> str:
        f, a, b = self._f, operands[0], operands[-1]
        match functor:
            case "min" | "max":
                return reduce(lambda x, y: self._extreme(functor, primitive, x, y), operands)
            case "^":  # Soufflé computes all powers in floating point
                doubles = (f"double {self._double(operand, primitive)}" for operand in operands)
                return self._word(self._module.call_typed(f, "double", "llvm.pow.f64", *doubles), primitive)
            case "to_number" | "to_unsigned" if primitive != "float":
                return a
            case "to_number" | "to_unsigned" | "to_float":
                return self._word(self._double(a, primitive), functor.removeprefix("to_"))
            case "negate":
                return f.value(f"xor i64 {a}, {-(2**63)}" if primitive == "float" else f"sub i64 0, {a}")
            case "direction":
                return self._direction(primitive, a, b)
            case "precedes":
                return f.value(f"zext i1 {self.precedes(primitive, *operands)} to i64")
            case "advance":
                return self._advance(primitive, *operands)
        if primitive == "float":
            if functor == "/" and b == "0":  # LLVM would fold 0.0 / 0.0, to a NaN unlike that of the processor
                f.do(f"store volatile i64 0, ptr {(zero := f.slot('i64'))}")
                b = f.value(f"load volatile i64, ptr {zero}")
            result = f.value(f"{_FLOATING[functor]} double {self._double(a, primitive)}, {self._double(b, primitive)}")
            return self._word(result, primitive)
        return self._whole(functor, primitive == "number", a, b)

    def _direction(self, primitive: str, start: str, end: str) -> str:
        """1, -1 or 0."""
        rises, falls = (self._f.value(f"zext i1 {self.compare(each, primitive, start, end)} to i64") for each in "<>")
        return self._f.value(f"sub i64 {rises}, {falls}")

    def precedes(self, primitive: str, value: str, limit: str, direction: str) -> str:
        """Whether a `range` has not ended at `value`. With no direction, it has only its start."""
        f = self._f
        is_ahead = f.value(f"icmp eq i64 {self._direction(primitive, value, limit)}, {direction}")
        differs = self.compare("!=", primitive, value, limit)
        is_start = f.value(f"and i1 {differs}, {f.value(f'icmp ne i64 {value}, {limit}')}")  # a NaN differs from itself
        return f.value(f"select i1 {f.value(f'icmp eq i64 {direction}, 0')}, i1 {is_start}, i1 {is_ahead}")

    def _advance(self, primitive: str, value: str, limit: str, direction: str, step: str) -> str:
        """The next value of a `range`, or its limit where the step does not lead on, as when a number wraps."""
        f, following = self._f, self.apply("+", primitive, [value, step])
        progress = f.value(f"mul i64 {self._direction(primitive, value, following)}, {direction}")
        return f.value(f"select i1 {f.value(f'icmp sgt i64 {progress}, 0')}, i64 {following}, i64 {limit}")

    def _whole(self, functor: str, is_signed: bool, a: str, b: str) -> str:
        f = self._f
        match functor:
            case "bnot":
                return f.value(f"xor i64 {a}, -1")
            case "lnot":
                return f.value(f"zext i1 {f.value(f'icmp eq i64 {a}, 0')} to i64")
            case "/" | "%":
                self._fault_if(f.value(f"icmp eq i64 {b}, 0"))
                if is_signed:  # the processor traps on the least number divided by -1
                    negates = f.value(f"icmp eq i64 {b}, -1")
                    b = f.value(f"select i1 {negates}, i64 1, i64 {b}")
                    a = f.value(f"select i1 {negates}, i64 {f.value(f'sub i64 0, {a}')}, i64 {a}")
                return f.value(f"{'s' if is_signed else 'u'}{'div' if functor == '/' else 'rem'} i64 {a}, {b}")
            case "bshl" | "bshr" | "bshru":
                shift = "shl" if functor == "bshl" else "ashr" if functor == "bshr" and is_signed else "lshr"
                return f.value(f"{shift} i64 {a}, {f.value(f'and i64 {b}, 63')}")
        if functor in _LOGICAL:
            x, y = (f.value(f"icmp ne i64 {operand}, 0") for operand in (a, b))
            return f.value(f"zext i1 {f.value(f'{_LOGICAL[functor]} i1 {x}, {y}')} to i64")
        return f.value(f"{_PLAIN[functor]} i64 {a}, {b}")

    def _extreme(self, functor: str, primitive: str, a: str, b: str) -> str:
        is_better = self.compare("<" if functor == "min" else ">", primitive, b, a)
        return self._f.value(f"select i1 {is_better}, i64 {b}, i64 {a}")

    def _double(self, word: str, primitive: str) -> str:
        conversion = "bitcast" if primitive == "float" else f"{_LETTER[primitive]}itofp"
        return self._f.value(f"{conversion} i64 {word} to double")

    def _word(self, double: str, primitive: str) -> str:
        if primitive == "float":
            return self._f.value(f"bitcast double {double} to i64")
        return self._module.call_typed(
            self._f, "i64", f"llvm.fpto{_LETTER[primitive]}i.sat.i64.f64", f"double {double}"
        )

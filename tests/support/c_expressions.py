"""Random C expressions that have no side effect, and no undefined behaviour whatever their variables hold."""

from dataclasses import dataclass, replace

from support.c_native import DTYPES

INTEGERS = [name for name in DTYPES if name.endswith("_t")]
FLOATS = ["float", "double"]
WINDOW = 16  # elements that may be accessed from where a pointer variable points

# Floats are kept finite and small: the bits of a NaN are not defined, nor is the conversion of a large number.
PRELUDE = """\
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
static float small_float(float x) { return fabsf(x) < 1e4f ? x : 0.75f; }
static double small_double(double x) { return x > -1e4 && x < 1e4 ? x : 0.75; }
"""

# Operands and results are unsigned, of W bits.
_INTEGER_FORMS = [
    *(f"({{a}} {operator} {{b}})" for operator in "+++--*^^&|"),
    "({a} << ({b} & 15))",
    "({a} >> ({b} & 15))",
    "({a} / ({b} | 1))",
    "({a} % 7)",
    "({a} < {b} ? {a} : {b})",
    "({a} > {b} ? {a} - {b} : 0)",
    "({a} << 5 | {a} >> ({W} - 5))",
    "(uint{W}_t)((int{W}_t){a} >> ({b} & 15))",
    "(uint{W}_t)((int{W}_t){a} / (int{W}_t)(({b} & 7) + 1))",
    "(uint{W}_t)((int{W}_t){a} % 5)",
    "(uint{W}_t)((int16_t){a} * (int8_t){b} - 3)",
    "((int{W}_t){a} > (int{W}_t){b} ? {a} : {b})",
    "(uint{W}_t)abs((int16_t){a})",
    "(uint{W}_t)__builtin_popcountll({a})",
    "(uint{W}_t)({a} ? __builtin_clzll({a}) : 64)",
    "(uint{W}_t)__builtin_ctzll({a} | 256)",
    "__builtin_bswap{W}({a})",
    "__builtin_bitreverse{W}({a})",
]
# Only functions that IEEE 754 defines exactly. `f` is the suffix of the type.
_FLOAT_FORMS = [
    *(f"({{a}} {operator} {{b}})" for operator in "++--**"),
    "({a} / (fabs{f}({b}) + 1))",
    "({a} < {b} ? {a} : -{b})",
    "(fmax{f}({a}, {b}) + 0)",
    "copysign{f}({a}, {b})",
    "sqrt{f}(fabs{f}({a}))",
    "floor{f}({a})",
]


@dataclass(frozen=True)
class Array:
    """`text[k]` may be accessed for `low <= k < high`. `storage` is None unless it is known which object that is."""

    text: str
    type: str
    high: int
    low: int = 0
    storage: str | None = None
    constant: bool = False


@dataclass(frozen=True)
class Bounded:
    """An integer expression that is from 0 to `most`."""

    text: str
    most: int


@dataclass(frozen=True)
class Scope:
    """What a statement can name."""

    arrays: tuple[Array, ...]
    counters: tuple[Bounded, ...] = ()
    labels: tuple[str, ...] = ()
    can_break: bool = False
    can_continue: bool = False
    depth: int = 0

    def inner(self, *, arrays=(), counters=(), **changes):
        changes |= {"arrays": (*self.arrays, *arrays), "counters": (*self.counters, *counters)}
        return replace(self, depth=self.depth + 1, **changes)


class Expressions:
    """Of one function, whose parameter `n` is from 0 to 5."""

    def __init__(self, random, *, punning):
        self.random, self.pick, self.punning = random, random.choice, punning
        self.variables = {}  # the type of each that can be assigned
        self.observed = ["n"]  # integer expressions that can only be read
        self.records, self.fields = [], {}  # arrays of structs, and the type of each field

    def chance(self, probability):
        return self.random.random() < probability

    def recent(self, items):
        return items[-1] if self.chance(0.4) else self.pick(items)

    def subscript(self, scope, array, depth=1):
        """Linear in the loops' counters where that stays in bounds."""
        terms, least, most = [], 0, 0
        for counter in [self.recent(scope.counters) for _ in range(self.pick([1, 1, 2]))] if scope.counters else []:
            factor, extreme = self.pick([("", 1)] * 5 + [("2 * ", 2), ("n * ", 5), ("-(long)", -1)])
            terms.append(factor + counter.text)
            least, most = least + min(0, extreme * counter.most), most + max(0, extreme * counter.most)
        shifts = range(array.low - least, array.high - most)
        if shifts and self.chance(0.85 if terms else 0.5):
            shift = self.pick(shifts[:4] if self.chance(0.8) else shifts)
            is_signed = shift < 0 or least < 0
            return " + ".join([*(f"(long)({term})" if is_signed else term for term in terms), str(shift)])
        return f"{self.integer(scope, depth - 1)} % {min(array.high, self.pick([4, 8, 16]))}"

    def place(self, scope, depth=1, *, written=False):
        """An lvalue in memory, and its type."""
        if self.records and self.chance(0.25):
            records, (field, type) = self.pick(self.records), self.pick(list(self.fields.items()))
            element = f"{records.text}[{self.subscript(scope, records, depth)}]"
            return f"{element}.{field.format(f'{self.integer(scope, 0)} % 3')}", type
        array = self.recent([each for each in scope.arrays if not (written and each.constant)])
        if self.punning and self.chance(0.15) and (size := array.high * DTYPES[array.type].itemsize) >= 16:
            type, byte = self.pick(INTEGERS + FLOATS), self.subscript(scope, Array("", "", size - 7), depth)
            return f"(*(unaligned_{type} *)((char *){array.text} + ({byte})))", type
        return f"{array.text}[{self.subscript(scope, array, depth)}]", array.type

    def _leaf(self, scope, depth):
        if depth >= 0 and self.chance(0.45):
            text, type = self.place(scope, depth)
            return f"small_{type}({text})" if type in FLOATS else text, type
        if self.chance(0.3):
            return self.recent([*self.observed, *(each.text for each in scope.counters)]), "int64_t"
        return self.pick(list(self.variables.items()))

    def integer(self, scope, depth=2, bits=32):
        if depth <= 0 or self.chance(0.25):
            if self.chance(0.15):
                return f"(uint{bits}_t){self.pick([0, 1, 2, 3, 7, 100, -1, -128, 0x7FFFFFFF, 0x9E3779B97F4A7C1])}"
            text, type = self._leaf(scope, depth)
            return f"(uint{bits}_t){f'(int32_t)({text} * 8)' if type in FLOATS else text}"
        a, b = (self.integer(scope, depth - 1, bits) for _ in range(2))
        if self.chance(0.1):
            return f"({self.condition(scope, depth - 1)} ? {a} : {b})"
        return self.pick(_INTEGER_FORMS).format(a=a, b=b, W=bits)

    def real(self, scope, type, depth=2):
        if depth <= 0 or self.chance(0.25):
            if self.chance(0.2):
                return f"({type}){self.pick([0.0, -0.0, 0.1, 1.5, -3.25])}"
            text, found = self._leaf(scope, depth)
            return f"({type}){'' if found in FLOATS else '(int8_t)'}{text}"
        a, b = (self.real(scope, type, depth - 1) for _ in range(2))
        return self.pick(_FLOAT_FORMS).format(a=a, b=b, f="f" * (type == "float"))

    def value(self, scope, type):
        depth = self.pick([0, 1, 1, 2])
        if type in FLOATS:
            return f"small_{type}({self.real(scope, type, depth)})"
        return self.integer(scope, depth, 64 if "64" in type else 32)

    def condition(self, scope, depth=1):
        match self.random.randrange(9):
            case 0 if depth > 0:
                return f"({self.condition(scope, 0)} {self.pick(['&&', '||'])} {self.condition(scope, 0)})"
            case 1:
                return f"({self.real(scope, 'float', 0)} {self.pick(['<', '>=', '!='])} {self.real(scope, 'float', 0)})"
            case 2:
                first, second = self.pick(scope.arrays), self.pick(scope.arrays)
                return f"((void *){first.text} {self.pick(['==', '!='])} (void *)({second.text} + (n & 1)))"
            case 3 | 4:
                cast, operator = self.pick(["", "(int32_t)", "(int8_t)"]), self.pick(["<", "<=", ">", "!="])
                return f"({cast}{self.integer(scope, depth)} {operator} {cast}{self.integer(scope, 0)})"
            case 5 if scope.counters:
                return f"({self.recent(scope.counters).text} {self.pick(['==', '>', '<'])} {self.pick('123n')})"
        return f"({self.integer(scope, depth)} & {self.pick([1, 2, 4])})"

    def pointer(self, scope, type):
        """With a window of writable elements, in an object that lasts as long as the function."""
        arrays = [each for each in scope.arrays if each.type == type and each.high >= WINDOW and not each.constant]

        def one():
            array = self.pick(arrays)
            starts = replace(array, high=array.high - WINDOW + 1)
            return f"{array.text} + ({self.subscript(scope, starts)})" if self.chance(0.6) else array.text

        return f"({self.condition(scope, 0)} ? {one()} : {one()})" if self.chance(0.35) else f"({one()})"

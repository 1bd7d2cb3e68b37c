"""The translator of the runtime's subset of Python, against CPython running the same functions."""

import ctypes
import runpy
import struct
from itertools import product
from random import Random
from textwrap import dedent, indent

import pytest

from loomlog.datalog.machine import library, pointers, subset
from loomlog.datalog.machine.compiler import compile_object
from loomlog.datalog.machine.loader import laid_out
from loomlog.datalog.machine.routines import Routine
from loomlog.datalog.machine.translator import Module

LEAST, GREATEST = -(2**63), 2**63 - 1
SMALL = list(product([-7, -1, 0, 1, 2, 10], repeat=2))
EXTREME = list(product([LEAST, LEAST + 1, -7, 0, 3, GREATEST - 1, GREATEST], repeat=2))
WORDS = 1024
DOUBLES = "double_of_integer(a & 63), double_of_integer(b & 63 | 1)"

HELPERS = '''
LIMIT, BACK, SPAN, TABLE, FAR = 5, -3, range(2, 9), (1, 2), Words(8)

class Pair(Struct):
    first: int
    items: Words

@native
def note(m: Words, value: int) -> int:
    """Leaves a trace, so that the order and number of calls show in memory."""
    m[0] += 1
    m[32 + m[0] % 900] = value
    return value

@inline
def clamp(a: int, b: int) -> int:
    for i in range(3):
        if a < b:
            return a + i
        a -= 1
    return b

@inline
def clear(m: Words, a: int) -> None:
    if a < 0:
        return
    m[1] = 0
'''


def bits_of(code, number):
    return int.from_bytes(struct.pack(code, number), "little")


def function(body):
    return f"@native\ndef f(m: Words, a: int, b: int) -> int:\n{indent(dedent(body).strip(), '    ')}\n"


@pytest.fixture
def source(tmp_path):
    return tmp_path / "sample.py"


def loaded(source, **overrides):
    return runpy.run_path(str(source), vars(pointers) | vars(subset) | overrides, "sample")


def translated(source):
    module = Module()
    for routine in loaded(source).values():
        if isinstance(routine, Routine) and routine.kind == "native":
            module.define(routine)
    return str(module)


def compiled(source, optimize):
    image = library.load(laid_out(compile_object(translated(source), optimize)))
    entry = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 4)(image.address("sample.f"))
    entry.image = image  # which owns the code
    return entry


def wrapped(number):
    return ctypes.c_int64(number).value


def outcomes(f, inputs):
    """The result and the memory, for each pair of arguments."""
    memory, found = (ctypes.c_int64 * WORDS)(), {}
    for a, b in inputs:
        memory[:] = [0, *range(100, 131), *[0] * (WORDS - 32)]
        found[a, b] = wrapped(f(pointers.Words(ctypes.addressof(memory)), a, b)), memory[:]
    return found


def assert_as_in_python(source, text, inputs=SMALL):
    source.write_text(HELPERS + text)
    expected = outcomes(loaded(source, native=lambda f: f, inline=lambda f: f)["f"], inputs)
    for optimize in (False, True):
        assert outcomes(compiled(source, optimize), inputs) == expected, text


BODIES = {
    "arithmetic": "return (a + b) * (a - b) ^ -a | b & 12",
    "division": "return (a + 7) // (b + 8) * 100 + (a + 7) % (b + 8)",
    "shifts": "return a << (b + 7) ^ (a + 7) >> (b & 3)",
    "comparisons": "return (a < b) + 2 * (a <= b) + 4 * (a == b) + 8 * (a != b) + 16 * (a > b) + 32 * (a >= b)",
    "constants": "return LIMIT * a + BACK * b + SPAN.stop + True + ord('é') - -LIMIT",
    "built-in functions": "return min(a, b) * 10000 + max(a, b) * 100 + abs(a)",
    "operands go left to right": "return note(m, a) - note(m, b) * note(m, 3) + (note(m, 4) < note(m, 5))",
    "arguments go left to right": "return clamp(note(m, a), note(m, b)) + min(note(m, 1), note(m, 2))",
    "an operand is read before the next call": "return m[0] * 100 + note(m, a) + m[0]",
    "a value comes before its target": "Words(m + 8 * note(m, 1))[note(m, 2)] = note(m, a)\nreturn 0",
    "targets go left to right": "a, m[a], a = note(m, 3), note(m, b), a\nreturn a",
    "a swap": "a, b, m[1], m[2] = b, a, m[2], m[1]\nreturn a * 100 + b",
    "an update finds its element once": "m[note(m, 2)] += note(m, a)\nreturn m[2]",
    "an update finds its field once": "Pair(m + note(m, 8)).first -= note(m, a)\nreturn m[1]",
    "an update reads before its value": "m[0] += note(m, a)\nreturn m[0]",
    "every update": "a += 9\na *= 7\na -= 1\na //= 2\na %= 50\na <<= 3\na >>= 1\na |= 1\na &= 62\na ^= b\nreturn a",
    "narrow elements": """
        Bytes(m)[9], Halves(m)[5] = a * 50, b << 30
        Bytes(m + 24)[-1] += 250
        return Bytes(m)[9] + Halves(m)[5]""",
    "fields": """
        pair = Pair(m + 8)
        pair.first, pair.items = a, Words(m + 32)
        pair.items[1] = pair.first + b
        pair.items = Words(0)
        return m[5]""",
    "a choice computes one side": "return note(m, 1) if note(m, a) else note(m, 2) if b else note(m, 3)",
    "a choice of pointers": "return (Bytes(m + 8) if a else Bytes(m + 16))[0] + (0 if not m else m)[1]",
    "a variable named like a label": "\n".join(
        [*(f"b{n} = {n}" for n in range(200)), "a = a if b else 7", *(f"a += b{n}" for n in range(200)), "return a"]
    ),
    "short circuits": """
        if note(m, a) and not note(m, b) or not (note(m, a - 1) or note(m, b - 1) and note(m, a + b)):
            return 1
        elif not (note(m, a < b) and note(m, a + 1)):
            pass
        else:
            b += 1
        return b""",
    "while": """
        while note(m, a) < 9 and b != 2:
            a += 1
            if a & 1:
                continue
            if a == b:
                break
            note(m, -a)
        return a""",
    "while True": """
        while True:
            a += 1
            if a > b:
                found = a
                break
        return found""",
    "limits are computed once, in order": """
        for i in range(note(m, a), note(m, b), abs(note(m, 2))):
            a, b = a - 1, b + 1
        return b""",
    "a loop's variable is assigned": "for a in range(b):\n    note(m, a)\n    a += 5\nreturn a",
    "a loop's variable keeps its last value": "for a in range(3, b, 2):\n    pass\nreturn a",
    "a loop's target is an element": "for m[note(m, 1)] in range(a, b):\n    note(m, m[1])\nreturn 0",
    "nested loops": """
        for i in range(a, 9, 2):
            for i in range(b, -9, -3):
                if i == a:
                    break
                if i & 1:
                    continue
                note(m, i)
            if i == 1:
                continue
            if note(m, i) == 2:
                return 1
        return 0""",
    "an inline routine has its own variables": "i = 4\nfor _ in range(2):\n    i += clamp(b, a)\nreturn i + a",
    "a routine without a result": "clear(m, a)\nreturn m[1]",
    "recursion": "return a * f(m, a - 1, b) if a > 0 else b",
    "a variable hides a global": "LIMIT = a\nmin = b\nreturn LIMIT + min",
}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_it_means_what_python_means(source, body):
    assert_as_in_python(source, function(body))


@pytest.mark.parametrize(
    "limits", ["b", "a, b", *(f"a, b, {step}" for step in (1, -1, 2, -2, 7, "BACK", "-BACK", "LIMIT", "abs(a + 3)"))]
)
def test_ranges(source, limits):
    assert_as_in_python(source, function(f"for i in range({limits}):\n    note(m, i)\nreturn 0"))


@pytest.mark.parametrize("step", [1, -1])
def test_a_range_reaches_the_extremes(source, step):
    body = f"for i in range(a, b, {step}):\n    note(m, i)\n    if m[0] == 9:\n        break\nreturn 0"
    assert_as_in_python(source, function(body), EXTREME)


def test_a_global_hides_a_built_in(source):
    assert_as_in_python(source, "min = clamp\n" + function("return min(a, b)"))


def test_a_routine_keeps_its_body_when_its_name_is_used_again(source):
    assert_as_in_python(
        source, "g = clamp\n@inline\ndef clamp(a: int, b: int) -> int: return 1\n" + function("return g(a, b)")
    )


def random_body(random):
    def value(depth=2):
        forms = ["a", "b", "i", "3", "m[0]"]
        if depth:
            forms += ["({} + {})", "({} ^ {})", "-{}", "note(m, {})", "({} < {})", "m[{} & 7]", "clamp({}, {})"] * 2
        form = random.choice([*forms, *["({} if ? else {})"] * depth])
        form = form.replace("?", test(depth - 1)) if "?" in form else form
        return form.format(value(depth - 1), value(depth - 1)) if depth else form

    def test(depth=2):
        form = random.choice(["({} and {})", "({} or {})", "(not {})", None]) if depth else None
        return form.format(test(depth - 1), test(depth - 1)) if form else value(depth)

    def block(depth, in_loop):
        return indent("\n".join(statement(depth, in_loop) for _ in range(random.randint(1, 3))), "    ")

    def statement(depth, in_loop):
        target = random.choice(["a", "b", "i", f"m[1 + ({value()} & 7)]"])
        match random.randrange(5 if depth else 3):
            case 0:
                return f"{target}, b = {value()} & 15, {value()} & 15"
            case 1:
                return f"{target} ^= {value()} & 15"
            case 2:
                return f"if {test()}: {random.choice(['break', 'continue']) if in_loop else f'return {value()}'}"
            case 3:
                return f"if {test()}:\n{block(depth - 1, in_loop)}\nelse:\n{block(depth - 1, in_loop)}"
        return (
            f"for i in range({value()} & 7, {value()} & 7, {random.choice([1, -1, 2, -3])}):\n{block(depth - 1, True)}"
        )

    return "\n".join(["i = 0", *(statement(3, False) for _ in range(4)), "return a + b + i"])


@pytest.mark.parametrize("seed", range(20))
def test_random_functions(source, seed):
    assert_as_in_python(source, function(random_body(Random(seed))))


def unsigned(word):
    return word % 2**64


@pytest.mark.parametrize(
    ("expression", "meaning"),
    [
        ("a * b + a - -b", lambda a, b: a * b + a + b),
        ("a + 1 < b", lambda a, b: wrapped(a + 1) < b),
        ("a < 0xFFFFFFFFFFFFFFFF", lambda a, b: a < -1),
        ("a // (b | 1)", lambda a, b: unsigned(a) // unsigned(b | 1)),
        ("a % (b | 1)", lambda a, b: unsigned(a) % unsigned(b | 1)),
        ("a >> (b & 63)", lambda a, b: unsigned(a) >> (b & 63)),
        ("a << (b & 63)", lambda a, b: a << (b & 63)),
        ("abs(a)", lambda a, b: abs(a)),
        ("below(a, b)", lambda a, b: unsigned(a) < unsigned(b)),
        ("leading_zeros(a)", lambda a, b: 64 - unsigned(a).bit_length()),
        ("trailing_zeros(a | 1 << 63)", lambda a, b: (a & -a).bit_length() - 1 if a else 63),
        (f"integer_of_double(add_doubles({DOUBLES}))", lambda a, b: a % 64 + (b % 64 | 1)),
        (f"integer_of_double(subtract_doubles({DOUBLES}))", lambda a, b: a % 64 - (b % 64 | 1)),
        (f"integer_of_double(multiply_doubles({DOUBLES}))", lambda a, b: a % 64 * (b % 64 | 1)),
        (f"divide_doubles({DOUBLES})", lambda a, b: bits_of("<d", a % 64 / (b % 64 | 1))),
        ("single_of_double(double_of_integer(a))", lambda a, b: bits_of("<f", a)),
        ("double_of_single(single_of_double(double_of_integer(a & 7)))", lambda a, b: bits_of("<d", a & 7)),
        ("fetch_and_add(m + 8, a) + m[1]", lambda a, b: 200 + a),
        ("compare_and_swap(m + 8, 100, a) + compare_and_swap(m + 8, a + 1, b) + m[1]", lambda a, b: 100 + 2 * a),
        ("load_acquire(m + 8) + a", lambda a, b: 100 + a),
        ("call(address_of(note), m, a)", lambda a, b: a),
    ],
)
def test_words_and_intrinsics(source, expression, meaning):
    source.write_text(HELPERS + function(f"return {expression}"))
    for optimize in (False, True):
        results = [result for result, _ in outcomes(compiled(source, optimize), EXTREME).values()]
        assert results == [wrapped(meaning(a, b)) for a, b in EXTREME]


def assert_refused(source, text, cause):
    """At the line with the comment `# here`."""
    text = HELPERS + text
    source.write_text(text)
    with pytest.raises(SyntaxError, match="not in the native subset") as caught:
        translated(source)
    assert (caught.value.filename, caught.value.lineno) == (str(source), text[: text.index("# here")].count("\n") + 1)
    assert cause in caught.value.msg


@pytest.mark.parametrize(
    "expression",
    [
        *("a < b < 3", "a is b", "a in m", "a and b", "a or b", "not a", "~a", "+a", "a / b", "a ** b", "a @ b"),
        *("1.5", "'a'", "None", "(a, b)", "[a]", "(c := a)", "lambda: a", "f'{a}'", "[i for i in m]", "(yield a)"),
        *(str(2**64), "a // 0", "a % 0", "a << 64", "a >> -1", "TABLE", "FAR", "note", "missing", "SPAN.missing"),
        *("min(a)", "max(a, b, 3)", "abs(a, b)", "ord('ab')", "ord(a)", "int(a)", "len(m)", "a(b)", "range(a)"),
        *("Words()", "Words(a, b)", "m if a else Bytes(m)"),
    ],
)
def test_an_expression_is_refused(source, expression):
    assert_refused(source, function(f"a += 1\nreturn {expression}  # here"), f"`{expression}`")


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("for i in range(a, 0, b): pass", "the step `b`"),
        ("for i in range(a, b, 0): pass", "the step `0`"),
        ("for i in range(a, b, -abs(b)): pass", "the step `-abs(b)`"),
        ("for i in range(): pass", "range()"),
        ("for i in range(a, b, 1, 1): pass", "range(a, b, 1, 1)"),
        ("for i in m: pass", "for i in m"),
        ("for i, j in range(a): pass", "`(i, j)`"),
        ("range = a\nfor i in range(a): pass", "for i in range(a)"),
        ("for i in range(a): pass  # here\nelse: b = 0", "a loop with `else`"),
        ("while a: a -= 1  # here\nelse: b = 0", "a loop with `else`"),
        ("a = b = 1", "`a = b = 1`"),
        ("a, b = 1, 2, 3", "`(1, 2, 3)`"),
        ("a, b = m", "`(a, b)`"),
        ("a, *b = 1, 2", "`*b`"),
        ("c: int = 1", "`c: int = 1`"),
        ("a /= 2", "`a /= 2`"),
        ("a + b", "`a + b`"),
        ("del a", "`del a`"),
        ("assert a", "`assert a`"),
        ("raise ValueError", "`raise ValueError`"),
        ("global LIMIT", "`global LIMIT`"),
        ("import os", "`import os`"),
        ("with m: pass", "`with m:`"),
        ("def g(): pass", "`def g():`"),
        ("SPAN.start = 1", "`SPAN` is not a 64-bit word"),
        ("a = m[1:2]", "`1:2`"),
        ("a = b[0]", "`b` is `int`, which is no array"),
        ("a = (m + 8)[0]", "`m + 8` is `int`, which is no array"),
        ("a = TABLE[0]", "`TABLE` is not a 64-bit word"),
        ("a = Pair(m).third", "`Pair` has no field `third`"),
        ("a = b.real", "`int` has no field `real`"),
        ("m = Bytes(m)", "`m` is both `Words` and `Bytes`"),
        ("Pair(m).items = Bytes(m)", "is both `Words` and `Bytes`"),
        ("note(Bytes(m), a)", "is both `Words` and `Bytes`"),
        ("note(m, value=a)", "a keyword argument"),
        ("a = min(a, b, key=abs)", "a keyword argument"),
        ("note(*m)", "`*m`"),
        ("note(m)", "`note` takes 2 arguments"),
        ("clamp(a, b, 1)", "`clamp` takes 2 arguments"),
        ("below(a)", "`below` takes 2 arguments"),
        ("prefetch(a, b)", "`prefetch` takes 1 argument"),
        ("a = clear(m, a)", "`clear` has no result"),
        ("m = scratch(a)", "`a` is not a positive constant"),
        ("a = address_of(clamp)", "`clamp` is not a native function"),
        ("if a: return", "does not fit the annotation"),
        ("if a: c = 1\nb = c", "`c` may be read before it is assigned"),
        ("for i in range(a): pass\nb = i", "`i` may be read"),
        ("while a: c = 1\nb = c", "`c` may be read"),
        ("while True:\n    if a: break\n    c = 1\n    break\nb = c", "`c` may be read"),
        ("LIMIT += 1", "`LIMIT` may be read"),
        ("a = LIMIT  # here\nLIMIT = 1", "`LIMIT` may be read"),
        ("m[c], c = 1, 2", "`c` may be read"),
        ("return 1\na = 2", "never reached"),
    ],
)
def test_a_statement_is_refused(source, statement, cause):
    assert_refused(source, function(f"{statement}{'' if '# here' in statement else '  # here'}\nreturn 0"), cause)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("@native\ndef g(a: int = 1) -> int: return a  # here", "a default value"),
        ("@native\ndef g(*a: int) -> int: return 0  # here", "`a` is not a plain parameter"),
        ("@native\ndef g(*, a: int) -> int: return 0  # here", "`a` is not a plain parameter"),
        ("@native\ndef g(a: int, /) -> int: return 0  # here", "`a` is not a plain parameter"),
        ("@native\ndef g(**a: int) -> int: return 0  # here", "`a` is not a plain parameter"),
        ("@native\ndef g(a) -> int: return a  # here", "`a` is not annotated"),
        ("@native\ndef g(a: float) -> int: return a  # here", "`a` is not annotated"),
        ("@native\ndef g(a: int): return a  # here", "the result is not annotated"),
        ("@native\ndef g(a: int) -> None: return a  # here", "does not fit the annotation"),
        ("@native\ndef g(a: Bytes) -> Words: return a  # here", "`a` is both `Words` and `Bytes`"),
        ("@native\ndef g(a: int) -> int:\n    if a: return 1  # here", "`g` may end without a result"),
        ("@native  # here\nasync def g() -> int: return 0", "not a plain `def`"),
        ("g = native(lambda: 0)  # here", "not a plain `def`"),
        (
            "def h(a):\n    def clamp() -> int: return a  # here\n    return clamp\ng = native(h(1))",
            "not a plain `def`",
        ),
        (
            "@inline\ndef g() -> int: return h()\n@inline\ndef h() -> int: return g()  # here\n"
            + function("return g()"),
            "`g` is `inline` and recursive",
        ),
    ],
)
def test_a_definition_is_refused(source, text, cause):
    assert_refused(source, text, cause)

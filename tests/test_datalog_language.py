"""Each feature of the language beyond the core, and what is refused."""

import pytest

from loomlog.datalog.syntax import Variant
from support.datalog import engine_for, printed, rows_of
from support.driver import lines_of, marked_line, refusal

TYPES = """.type Pair = [a: number, b: symbol]  .type List = [head: number, tail: List]  .type Unit = []
.type Shape = Dot {} | Circle {r: float} | Box {w: number, h: number} | Group {a: Shape, b: Shape}
.type Colour = Red {} | Green {}
.decl e(a: number, b: number)  e(1, 5). e(1, 6). e(2, 5). e(3, 9).
"""

TERMS = [
    ("unsigned", "0 - 1", "18446744073709551615"),
    ("unsigned", "0xFFFFFFFFFFFFFFFF / 2", "9223372036854775807"),
    ("unsigned", "0xFFFFFFFFFFFFFFFFu % 10u", "5"),
    ("unsigned", "(bnot 0) bshr 62", "3"),
    ("unsigned", "max(1, 0x8000000000000000)", "9223372036854775808"),
    ("unsigned", 'to_unsigned("0b101") + to_unsigned(2.9)', "7"),
    ("float", "1 / 4 + 2 ^ 3", "8.25"),
    ("float", "0.1", "0.10000000000000001"),
    ("float", "-(1.0 / 0.0)", "-inf"),
    ("float", "min(-0.5, 2) * to_float(3)", "-1.5"),
    ("float", 'to_float("1e3 metres")', "1000"),
    ("float", 'to_float("-2.5e1") + to_float(".5") + to_float("0x10")', "-24.5"),
    ("number", 'to_number("-12") + to_number("-0x10") + strlen(to_string(-(2.0 ^ 1023.0)))', "288"),
    ("float", "mean to_float(b) : e(_, b)", "6.25"),
    ("number", 'to_number(-2.9) + to_number("0x10") + to_number("7up") + to_number("0100")', "121"),
    ("number", 'strlen("é") + strlen("")', "2"),
    ("number", "10.0.0.1", "167772161"),
    ("number", "as(0xFFFFFFFFFFFFFFFFu, number)", "-1"),
    ("number", "count : { e(a, _), e(_, 5) }", "3"),
    ("number", "count : { e(a, b), e(_, 5) }", "4"),
    ("number", "sum i : { i = range(1, 5) }", "10"),
    ("number", "min (a + 1) * 2 : e(a, _)", "4"),
    ("number", "range(1, 4)", "1|2|3"),
    ("number", "range(3, 0)", "1|2|3"),
    ("number", "range(9, 0, -4)", "1|5|9"),
    ("number", "range(0, 9, -1)", ""),
    ("number", "range(4, 9, 0)", "4"),
    ("number", "10 * range(0, 2) + range(0, 2)", "0|1|10|11"),
    ("unsigned", "range(2, 0)", "1|2"),
    ("float", "range(0, 1, 0.25)", "0|0.25|0.5|0.75"),
    ("symbol", 'cat("a", to_string(-12), to_string(1.5), to_string(7u))', "a-121.5000007"),
    ("symbol", '"a" + "b"', "ab"),
    ("symbol", 'cat(substr("loomlog", 4, 2), substr("loomlog", 5, 99), substr("loom", 9, 1))', "loog"),
    ("symbol", 'cat(min("b", "ab", "c"), max("b", "ab"))', "abb"),
    ("Pair", '[1 + 1, "b"]', "[2, b]"),
    ("List", "[1, [2, nil]]", "[1, [2, nil]]"),
    ("Unit", "[]", "[]"),
    ("Shape", "$Group($Dot(), $Group($Circle(0.5), $Box(1, 2)))", "$Group($Dot, $Group($Circle(0.5), $Box(1, 2)))"),
    ("Colour", "$Green()", "$Green"),
]

PROGRAMS = {
    "disjunction": (".decl out(a: number) out(a) :- e(a, b), (b = 9; b = 6, a < 2); a = 0.", "0|1|3"),
    "a negated group": (".decl out(a: number) out(b) :- e(a, b), !(a = 1, b = 6; e(3, b)).", "5"),
    "a bracket that starts a term": (".decl out(a: number) out(a) :- e(a, b), (a + 1) * 3 < b + 1.", "1"),
    "several heads": (".decl out(a: number) out(a), out(-b) :- e(a, b), a > 2.", "-9|3"),
    "unsigned order": (".decl u, out(a: unsigned) u(1). u(0 - 1). out(a) :- u(a), u(b), a > b.", str(2**64 - 1)),
    "float order": (
        ".decl f(a: float) f(-2). f(-0.0). f(3). .decl out(a: float, b: float) out(a, b) :- f(a), f(b), b < 0, a > b.",
        "-0 -2|3 -2",
    ),
    "both zeros are in a range": (
        ".decl f, z, out(a: float) z(0.0). f(-0.0). f(-1). out(b) :- z(a), f(b), b >= a.",
        "-0",
    ),
    "string tests": (
        """.decl s, out(a: symbol) s("load"). s("unload"). s("loads"). s("l0").
        out(a) :- s(a), match("l[[:alpha:]]{3}.?", a), !contains("ds", a).
        out(a) :- s(a), !match("l.*", a), contains("load", a).""",
        "load|unload",
    ),
    "a bad pattern": ('.decl out(a: number) out(1) :- match("a{b}", "a{b}"). out(2) :- !match("(", "a").', ""),
    "witnesses": (".decl out(a: number, b: number) out(a, least) :- least = min b : e(a, b).", "1 5|2 5"),
    "a witness for each group": (
        ".decl out(a: number, b: number) out(a, b) :- e(a, _), _ = max a2 + b : { e(a2, b), a2 = a }.",
        "1 6|2 5|3 9",
    ),
    "a list": (
        """.decl list(l: List) list([3, nil]). list([n - 1, [n, rest]]) :- list([n, rest]), n > 1.
        .decl out(a: number, l: List) out(second, rest) :- list(l), l = [_, [second, rest]].""",
        "2 [3, nil]|3 nil",
    ),
    "a negated pattern": (
        '.decl p(p: Pair) p([1, "x"]). p(nil). .decl out(a: number) out(a) :- e(a, _), !p([a, _]).',
        "2|3",
    ),
    "a record with no type": (".decl out(a: number) out(y) :- e(a, b), r = [a, b], r = [3, y].", "9"),
    "branches": (
        """.decl shape(s: Shape) shape($Group($Box(2, 3), $Group($Circle(1), $Dot()))).
        shape(a), shape(b) :- shape($Group(a, b)).
        .decl out(a: number) out(w * h) :- shape($Box(w, h)). out(to_number(r)) :- shape($Circle(r)).
        out(0) :- shape(s), s = $Dot().""",
        "0|1|6",
    ),
    "unions": (
        '.type A <: symbol .type B <: symbol .type C = A | B .decl a(x: A) a("a"). .decl out(x: C) out(x) :- a(x).',
        "a",
    ),
    "components": (
        """.comp Graph<T> { .decl edge, path(a: T, b: T)
            path(a, b) :- edge(a, b). path(a, c) :- path(a, b), edge(b, c). }
        .comp Undirected<T> : Graph<T> { edge(b, a) :- edge(a, b). }
        .comp Holder<Kind> { .init graph = Kind<symbol> graph.edge("x", "y"). }
        .init one = Holder<Graph> .init both = Holder<Undirected>
        .decl out(a: symbol, b: symbol) out(a, b) :- both.graph.path(a, b), !one.graph.path(a, b).""",
        "x x|y x|y y",
    ),
    "overriding": (
        """.comp Base { .decl r(a: number) overridable .decl s(a: number) r(1). s(a + 10) :- r(a). }
        .comp Derived : Base { .override r r(2). } .init b = Base .init d = Derived
        .decl out(a: number) out(a) :- b.s(a); d.s(a).""",
        "11|12",
    ),
    "types in a component": (
        """.comp C { .type T = A {n: number} | B {} .decl r(t: T) r($A(4)). r($B()). } .init c = C
        .decl out(t: c.T) out(t) :- c.r(t), t != $c.B().""",
        "$c.A(4)",
    ),
    "eqrel": (".decl out(a: number, b: number) eqrel out(7, 7). out(a, b) :- e(a, b), a = 3.", "3 3|3 9|7 7|9 3|9 9"),
    "choice": (
        ".decl out(a: number, b: number) choice-domain a, b out(1, 1). out(1, 2). out(2, 1). out(2, 2).",
        "1 1|2 2",
    ),
    "subsumption": (
        ".decl out(a: number, b: number) btree_delete out(a, b) :- e(a, b). out(_, b) <= out(_, c) :- b > c.",
        "1 5|2 5",
    ),
    "limitsize": (".decl out(a: number) out(0). out(a + 1), out(a - 1) :- out(a). .limitsize out(n=4)", "-2|-1|0|1|2"),
    "autoinc": (
        ".decl n(a: number, id: number) n(a, autoinc()) :- e(a, _). .decl out(id: number) out(id) :- n(_, id).",
        "0|1|2|3",
    ),
    "an inline relation that is not grounded": (
        """.decl near(a: number, b: number) inline near(a, b) :- a - b = 1. near(a, b) :- b - a = 1.
        .decl out(a: number, b: number) out(a, b) :- e(a, _), e(b, _), a < b, !near(a, b).
        out(a, b) :- e(_, a), e(_, b), near(a, b).""",
        "1 3|5 6|6 5",
    ),
    "an inline relation narrows a type": (
        """.type Odd <: number .decl odd(a: Odd) inline odd(as(a, Odd)) :- e(a, _), a % 2 = 1.
        .decl out(a: Odd) out(a) :- e(a, 5), odd(a).""",
        "1",
    ),
    "hints": (
        """.pragma "magic-transform" "*"  .decl r(a: number, b: number) brie magic
        r(a, b) :- e(a, b). r(a, c) :- r(a, b), e(c, b). .plan 0: (2, 1)
        .decl out(a: number) btree no_inline out(b) :- r(2, b).""",
        "1|2|5",
    ),
    "the preprocessor": (
        """#define TWICE(x) (2 * (x))
        .decl out(a: number)
        #if RAM_DOMAIN_SIZE == 64
        out(TWICE(a)) :- e(a, 9).
        #else
        out(0).
        #endif""",
        "6",
    ),
    "older syntax": (
        '.type Old .number_type Count .decl out(a: Old, b: Count) output @[note] out("a", $) :- true.',
        "a 0",
    ),
}


@pytest.mark.parametrize(("kind", "term", "expected"), TERMS)
def test_terms(kind, term, expected):
    assert printed(f"{TYPES} .decl out(x: {kind}) out(x) :- x = {term}.") == expected


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("name", PROGRAMS)
def test_programs(name, optimize):
    text, expected = PROGRAMS[name]
    assert printed(TYPES + text, optimize=optimize) == expected


def test_a_range_stops_where_a_number_would_wrap():
    assert printed(f".decl out(a: number) out(range({2**63 - 3}, {2**63 - 1}, 5)).") == str(2**63 - 3)


def test_values_of_every_type_go_in_and_come_out():
    rows = {(2**64 - 1, -0.5, "é\t", (1, (2, None)), Variant("Box", (3, 4)), Variant("Red"))}
    columns = "u: unsigned, f: float, s: symbol, l: List, shape: Shape, c: Colour"
    text = f"{TYPES} .decl given, out({columns}) out(u, f, s, l, $Box(w, h), c) :- given(u, f, s, l, $Box(w, h), c)."
    assert rows_of(text, given=rows) == rows
    assert "does not fit" in refusal(rows_of, text, given=[(-1, 0.0, "", None, Variant("Dot"), Variant("Red"))]).message


def test_a_long_list_is_no_deeper_than_a_short_one():
    text = """.decl l, out(l: List) l([0, nil]). l([n + 1, [n, r]]) :- l([n, r]), n < 5000.
    out(l) :- l(l), l = [5000, _]."""
    assert printed(TYPES + text) == "".join(f"[{n}, " for n in range(5000, -1, -1)) + "nil" + "]" * 5001


def test_functors_are_python_functions():
    text = """.functor label(p: Pair, scale: float): symbol  .functor pair(number): Pair stateful
    .decl out(a: symbol) out(@label(@pair(b), 0.5)) :- e(1, b)."""
    functors = {"pair": lambda n: (n, "x" * (n - 4)), "label": lambda pair, scale: f"{pair[1]}{pair[0] * scale}"}
    assert printed(TYPES + text, functors=functors) == "x2.5|xx3.0"


@pytest.mark.parametrize(
    ("function", "fragment"),
    [(lambda n: 1 // (n - 5), "raised ZeroDivisionError"), (str, "got '5' from `@f`"), (None, "no Python function")],
)
def test_a_functor_that_fails_names_its_rule(function, fragment):
    text = TYPES + ".functor f(number): number .decl out(a: number)\nout(@f(b)) :- e(2, b). // here"
    diagnostic = refusal(printed, text, functors={"f": function} if function else {})
    assert fragment in diagnostic.message
    assert lines_of(diagnostic) == [marked_line(text)]


@pytest.mark.parametrize(
    ("text", "code", "fragment"),
    [
        ("out(1.5).", "datalog-type", "`1.5` has the type `float`"),
        (".decl u(a: unsigned) u(-1).", "datalog-type", "is negative"),
        ("out(0x8000000000000000).", "datalog-type", "does not fit"),
        (".decl f(a: float) f(a % 2) :- f(a).", "datalog-type", "`%` takes whole numbers"),
        ("out(strlen(a)) :- e(a, _).", "datalog-type", "`strlen` takes `symbol`"),
        ('out(substr("a", 1)).', "datalog-type", "takes 3 arguments"),
        ("out(nil).", "datalog-type", "`nil` is a record"),
        (".decl p(p: Pair) p([1]).", "datalog-type", "has 2 fields, not 1"),
        (".decl p(p: Pair) out(1) :- p(a), p(b), a < b.", "datalog-type", "cannot compare"),
        (".decl p(p: Pair) p(as(a, Pair)) :- e(a, _).", "datalog-type", "can be cast"),
        (".decl p(p: Pair) p(x) :- [as(x, number)] = [7].", "datalog-grounding", "`x` is not grounded"),
        (".decl s(s: Shape) s($Red()).", "datalog-type", "has the type `Colour`"),
        (".decl s(s: Shape) s($Boxx(1, 2)).", "datalog-name", "`Boxx` is not declared"),
        (".type T = Dot {}", "datalog-name", "declared twice"),
        (".type T = number | float", "datalog-type", "mixes"),
        (".decl r(a: number) eqrel", "datalog-type", "two columns"),
        (".decl r(a: number) choice-domain b", "datalog-name", "no column `b`"),
        ("out(a) <= e(a, _).", "datalog-type", "of one relation"),
        (".init a = Absent", "datalog-name", "`Absent` is not declared"),
        (".comp C<T> {} .init c = C", "datalog-type", "takes 1 parameter"),
        (".comp C { .init c = C } .init c = C", "limit", "nest more than"),
        (".comp B { .decl r() } .comp C : B { .override r } .init c = C", "datalog-name", "`overridable`"),
        ("out(1) :- " + ", ".join(["(e(1, 1); e(2, 2))"] * 13) + ".", "limit", "alternatives"),
        ("out(n) :- n = count : { e(1, _); e(2, _) }.", "datalog-unsupported", "disjunction inside an aggregate"),
        ("out(n) :- n = @@total a : 0, { e(a, _) }.", "datalog-unsupported", "user-defined aggregate"),
        ("out(recursive_iteration_cnt()).", "datalog-unsupported", "`recursive_iteration_cnt`"),
        (".lattice L<> {}", "datalog-unsupported", "`.lattice`"),
        (".decl d = debug_delta(e)", "datalog-unsupported", "`debug_delta`"),
        (".output e(IO=sqlite)", "datalog-unsupported", "`IO=sqlite`"),
        (".input e(IO=stdout)", "datalog-unsupported", "cannot be read from"),
        ('.pragma "include-dir" "in"', "datalog-unsupported", "`include-dir`"),
        ('out(to_number("seven")).', "datalog-fault", "cannot convert 'seven'"),
        (".decl u(a: unsigned) u(0). out(1) :- u(a), 1 % a = 0.", "datalog-fault", "divides by zero"),
        ('#include "absent.dl"', "datalog-preprocessor", "absent.dl"),
        ("#error too old", "datalog-preprocessor", "too old"),
        ("#defin A", "datalog-preprocessor", "`#defin`"),
        ("#define", "datalog-preprocessor", "incomplete"),
        ("#define BAD(x) absent(x)\n/* two\nlines */ out(a) :-\nBAD(a).", "datalog-name", "`absent` is not declared"),
    ],
)
def test_errors(text, code, fragment):
    text = f"{TYPES}.decl out(a: number)\n{text} // here"
    diagnostic = refusal(lambda: engine_for(text).run({}))
    assert (diagnostic.code, lines_of(diagnostic)[0]) == (code, marked_line(text))
    assert fragment in diagnostic.message

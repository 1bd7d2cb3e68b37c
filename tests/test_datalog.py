"""The core of the language, and its errors."""

import pytest

from loomlog.datalog.engine import Engine
from loomlog.datalog.parser import parse
from loomlog.diagnostics import Source
from support.driver import lines_of, marked_line, refusal

DECLARED = """.type Id <: number  .type Size <: number
.decl e(a: number, b: number)  .decl s(a: symbol)  .decl id(a: Id)  .decl size(a: Size)  .decl out(a: number)
"""


def run(rules, **facts):
    return sorted(Engine(parse(Source("test.dl", DECLARED + rules)), ["out"]).run(facts)["out"])


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("1 + 2 * 3 - 4", 3),
        ("-7 / 2", -3),
        ("-7 % 2", -1),
        ("-2 ^ 2", -4),
        ("2 ^ 3 ^ 2", 512),
        ("9223372036854775807 + 1", -(2**63)),
        ("-9223372036854775808 / -1", -(2**63)),
        ("0xF0 band 0b110000 bor 1", 49),
        ("-8 bshr 1", -4),
        ("-1 bshru 60", 15),
        ("1 bshl 40", 2**40),
        ("bnot 0", -1),
        ("(lnot 5) + (2 land 3) + (0 lor 0) + (1 lxor 0)", 2),
        ("max(1, 5, 3) - min(4, 2)", 3),
        ("count : e(_, _)", 3),
        ("count : { e(9, _) }", 0),
        ("sum a : e(a, _)", 4),
        ("sum a : { e(a, _), e(_, 5) }", 3),  # over the values of `a`, as in Soufflé, and not over rows
        ("max a + b : e(a, b)", 7),
        ("min b : { e(a, b), a = max c : e(c, _) }", 5),
    ],
)
def test_terms(term, expected):
    assert run(f"out(x) :- x = {term}.", e=[(1, 5), (1, 6), (2, 5)]) == [(expected,)]


def test_the_minimum_of_nothing_has_no_value():
    assert run("out(x) :- x = min a : e(a, _).") == []


def test_symbols_are_ordered_by_their_text():
    assert run('s("b"). out(n) :- n = count : { s(a), a < "é", a >= "b" }.', s=[("z",), ("a",), ("ü",)]) == [(2,)]


def test_a_guard_runs_before_its_division():
    assert run("out(10 / a) :- e(a, b), 10 / a > 1, e(b, c), c = a, a != 0.", e=[(0, 0), (5, 5)]) == [(2,)]


def test_a_long_chain():
    chain = [(k, k + 1) for k in range(100_000)]
    assert len(run("out(0). out(b) :- e(a, b), out(a).", e=chain)) == 100_001
    assert len(run("out(0). out(a) :- e(a, _), out(a - 1).", e=chain)) == 100_000
    assert len(run("out(last) :- e(a, _), last = max b : { e(b, _), b < a }.", e=chain)) == 99_999


def test_only_what_the_outputs_need_is_computed():
    assert run("out(1). id(1 / 0).") == [(1,)]


@pytest.mark.parametrize(
    ("rules", "code", "fragment"),
    [
        ("out(a) :- edge(a). // here", "datalog-name", "`edge` is not declared"),
        ("out(a) :- e(a). // here", "datalog-type", "has 2 columns, not 1"),
        ("out(a) :- s(a). // here", "datalog-type", "`a` has the type `symbol`"),
        ("id(a) :- size(a). // here", "datalog-type", "column `a` of `id` takes `Id`"),
        ("id(a) :- e(a, _). // here", "datalog-type", "takes `Id`"),
        ("out(a) :- id(a), size(a). // here", "datalog-type", "cannot be both `Id` and `Size`"),
        ("out(a + 1) :- s(a). // here", "datalog-type", "`+` takes numbers"),
        ('out(1) :- e(a, _), a = "x". // here', "datalog-type", "cannot be both"),
        ("out(a) :- e(b, _). // here", "datalog-grounding", "`a` is not grounded"),
        ("out(1) :- !e(a, a). // here", "datalog-grounding", "`a` is not grounded"),
        ("out(a) :- e(a + 1, _). // here", "datalog-grounding", "`a` is not grounded"),
        ("out(_) :- e(1, 1). // here", "datalog-grounding", "`_` can only"),
        ("out(a) :- 1 = sum b : e(a, b). // here", "datalog-grounding", "used outside this aggregate"),
        ("e(a, a) :- out(a).\nout(a) :- id(a), !e(a, _). // here", "datalog-stratification", "through negation"),
        ("out(n) :- n = count : out(_). // here", "datalog-stratification", "through an aggregate"),
        ("out(1) :- e(1, 1)\nout(2). // here", "datalog-syntax", "expected `,` or `.`"),
        ('.include "absent.dl" // here', "file", "absent.dl"),
        ("e(1, 0).\nout(a / b) :- e(a, b). // here", "datalog-fault", "divides by zero"),
    ],
)
def test_errors_point_at_the_rule(rules, code, fragment):
    diagnostic = refusal(run, rules)
    assert (diagnostic.code, lines_of(diagnostic)[0]) == (code, marked_line(DECLARED + rules))
    assert fragment in diagnostic.message


def test_subtypes_fit_their_supertypes_and_casts_go_anywhere():
    assert run("size(as(a, Size)) :- id(a). id(4). out(a) :- size(a).") == [(4,)]

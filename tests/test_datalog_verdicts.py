"""Which programs are valid, as Soufflé judges them, and how all the errors of one are reported."""

import re
import subprocess

import pytest
from click.testing import CliRunner

from loomlog.cli import commands
from loomlog.datalog.language.checker import RuleChecker, check
from loomlog.datalog.parser import parse
from loomlog.datalog.syntax import Variable, walk_all
from loomlog.datalog.types import Types
from loomlog.diagnostics import MAX_ERRORS, LoomlogError, Source
from support.datalog import printed
from support.needs import real_souffle

COMMON = """.type A <: number  .type B <: number  .type Pair = [a: number, b: number]
.decl e(a: number, b: number)  e(1, 5). e(1, 7). e(2, 5). e(7, 7).  .decl u(a: unsigned)  u(1). u(5).
.decl a(x: A)  a(1).  .decl b(x: B)  b(2).  .decl out(a: number)  .output out
"""
NEAR = ".decl near(a: number) inline "

VALID = {
    "a cast tells nothing of its variable": ("out(y) :- e(as(x, number), y), u(x).", "5|7"),
    "an aggregate does not see its own result": ("out(x) :- x = max y : { e(x, _), y = x + 1 }.", "8"),
    "nor what follows from that": ("out(m) :- n = count : { e(m, _) }, m = n + 1.", "5"),
    "nor does one inside it": ("out(n) :- n = count : { e(x, _), x < count : { e(n, _) } }.", "2"),
    "but it sees what an atom gives": ("out(n) :- e(n, _), n = count : { e(n, 5) }.", "1"),
    "a witness stays one when it is inlined": (
        NEAR + "near(x) :- 5 = min y : { e(x, y) }. out(x) :- e(x, _), near(x).",
        "1|2",
    ),
    "a parameter is not seen by a base": (
        """.comp Base { .decl r(a: number) r(1). } .comp More : Base { r(2). }
        .comp Over<Base> : Base { r(3). } .init i = Over<More> out(x) :- i.r(x).""",
        "1|2|3",
    ),
    "an override of an outer relation": (".comp P { out(1). } .comp C : P { .override out out(2). } .init c = C", "2"),
    "records of no type differ": ('out(x) :- e(x, y), [x, ["a", y]] != [2, ["a", 5]], [] = [].', "1|7"),
    "a comparison narrows a type": (".decl r(x: A) r(y) :- a(x), e(y, _), x < y. out(x) :- r(x).", "2|7"),
    "a plan in a rule that nothing needs": (".decl r(a: number) r(y) :- r(x), e(x, y). .plan 1: (1) out(1).", "1"),
}

FAULTY = [
    (".decl r(a: number) brie btree", "syntax", "`brie` already"),
    (".decl r(a: number) output output", "syntax", "`output` already"),
    (".decl r(a: number, a: symbol)", "name", "`a` is declared twice"),
    (".type R = [a: number, a: symbol]", "name", "`a` is declared twice"),
    (".printsize e .printsize u, e", "name", "two `.printsize`"),
    (".decl Pair(a: number)", "name", "name of a type"),
    (".comp C {} .init e = C", "name", "name of a relation"),
    (".comp C { .init i = Absent }", "name", "`Absent` is not declared"),
    (".comp C : D {} .comp D : C {} .init c = C", "name", "inherits from itself"),
    (".comp C { .decl r() overridable .override r }", "name", "not inherited"),
    (".comp C { .decl r() } .comp D : C {} .comp E : D { .override r }", "name", "not `overridable`"),
    (".comp C<T> { .comp D { .decl r(a: T) } .init d = D } .init c = C<number>", "name", "`T` is not declared"),
    (".type Small <: Pair", "type", "a record cannot have subtypes"),
    (".type Either = A | Pair", "type", "`Pair` is neither"),
    (".decl same(a: A, b: B) eqrel", "type", "two columns of one type"),
    ("out(1) :- a(x), b(y), x < y.", "type", "both `A` and `B`"),
    (".decl r(a: number) brie r(x) <= r(y) :- x < y.", "type", "`brie` relation"),
    ("out(autoinc()).", "grounding", "made of constants"),
    ("out(autoinc()) :- out(1).", "stratification", "recursive rule"),
    (
        "out(i) :- e(i, j), 0 = count : { e(x, j), x < i }, 0 = count : { e(i, y), y < j }.",
        "grounding",
        "depend on each other",
    ),
    ("out(y) :- out(x), e(x, y). .plan 0: (1, 1)", "plan", "number each once"),
    ("out(y) :- out(x), e(x, y). .plan 1: (1, 2)", "plan", "last version is 0"),
    (NEAR + ".output near", "inline", "no rows of its own"),
    (NEAR + "near(x) :- near(x + 1).", "inline", "needs itself"),
    (NEAR + "near(x) :- e(x, _). out(n) :- n = count : near(_).", "inline", "in an aggregate"),
    (NEAR + "near(x) :- e(x, y), y > 1. out(x) :- e(x, _), !near(x).", "inline", "not in the head"),
    (NEAR + "near(x) :- x > 1. out(1) :- !near(_).", "inline", "negated with a `_`"),
    (NEAR + "near(autoinc()) :- e(_, _).", "inline", "has `autoinc`"),
    (NEAR + "near(x) :- u(x).", "type", "takes `number`"),
    (NEAR + "no_inline near(x) :- x > 1. out(x) :- e(x, _), near(x).", "grounding", "`x` is not grounded"),
]

MANY_ERRORS = """.type Name <: symbl                                // name
.decl person(name: Name)
.decl edge(a: number, b: number)
.decl path(a: number b: number)                    // syntax
.dcl other(a: number)                              // syntax
.output path, absent                               // name
edge(1, 2)
edge(2, 3).                                        // syntax
edge(3, "x").                                      // type
path(a, b) :- edge(a, b), other(a), person(_).
edge(a, a) :- edge(a, b, ), edge(b, a).            // syntax
edge(a, a) :- edg(a, a), edge(a).                  // name type
edge(a, c) :- edg(a, _), c = b + 1, d < c.         // grounding grounding
edge(a, a) :- edge(a, _), !edge(a, a).             // stratification
.comp Twice<T> {
    .decl r(x: T)
    r(x) :- r(x) & 1.                              // syntax
    r(y) :- r(_).                                  // grounding
    r(1 }                                          // syntax
.init one = Twice<number>
.init two = Twice<symbol>
edge(x, x) :- one.r(x), two.s(x).                  // name
.decl near(a: number) inline
near(a) :- a > b.                                  // grounding
edge(a, a) :- edge(a, _), near(a).
"""


def errors_of(text):
    with pytest.raises(LoomlogError) as raised:
        program = parse(Source("test.dl", text))
        check(program, Types(program))
    return raised.value.diagnostics


@pytest.mark.parametrize(("text", "expected"), VALID.values(), ids=VALID)
def test_valid(text, expected):
    assert printed(COMMON + text) == expected


@pytest.mark.parametrize(("text", "code", "fragment"), FAULTY)
def test_faulty(text, code, fragment):
    [error] = errors_of(COMMON + text)
    assert (error.code, error.labels[0].span.position[0]) == (f"datalog-{code}", 4)
    assert fragment in error.message


def test_souffle_agrees(tmp_path):
    real_souffle()
    for text, expected in [*VALID.values(), *((text, None) for text, _, _ in FAULTY)]:
        (tmp_path / "p.dl").write_text(f"{COMMON}{text}\n")
        run = subprocess.run(["souffle", "--no-preprocessor", "p.dl"], cwd=tmp_path, capture_output=True)
        rows = None if run.returncode else "|".join(sorted((tmp_path / "out.csv").read_text().split()))
        assert rows == expected, text


def test_a_plan_outside_recursion_is_ignored():
    assert printed(COMMON + "out(x) :- e(x, y), e(y, _). .plan 0: (2, 1)") == "1|7"


def test_the_command_shows_each_error_once_and_in_order(tmp_path):
    (tmp_path / "p.dl").write_text(MANY_ERRORS)
    result = CliRunner().invoke(commands, ["datalog", str(tmp_path / "p.dl"), "-D-"])
    lines = enumerate(MANY_ERRORS.splitlines(), 1)
    marked = [(code, str(number)) for number, line in lines for code in line.partition("//")[2].split()]
    assert re.findall(r"error\[datalog-(\w+)\].*\n.*p\.dl:(\d+):", result.stderr) == marked
    assert result.exit_code == 1


@pytest.mark.parametrize(
    "text",
    [
        ".comp C<T { .decl r(a: T) r(1). } .init c = C<number> .output c.r",
        ".comp C { .decl r(a: number) } .init c C .output c.r",
        ".comp C : Absent { r(1). } .init c = C .output c.r",
        ".comp C { .decl r(a: number) .init c = C .output c.r",
        ".type T number .decl r(a: T) r(1).",
        ".output r /* never closed .decl r(a: number)",
        ".type T = X {a: Absent} .type U = [t: T] .decl r(u: U) r([$X(1)]). .functor f(u: U): T .output r",
        ".decl r(a: number) .decl r(a: symbol, b: symbol) r(1, 2). .output r",
        ".type T <: U .type U <: T .type V <: U .decl r(a: V) r(as(1, T)).",
    ],
)
def test_nothing_that_follows_from_an_error_is_reported(text):
    assert len(errors_of(text)) == 1


def test_an_undeclared_name_is_one_error_with_its_places():
    [error] = errors_of(".decl r(a: number)\n" + "r(x) :- s(x).\n" * 3)
    assert [label.span.position[0] for label in error.labels] == [2, 3, 4]


@pytest.mark.parametrize("line", ["r(x).", "r(1,).", ".comp C{} {{ .decl s(a: number) brie brie }}"])
def test_the_errors_are_capped(line):
    *shown, last = errors_of(".decl r(a: number)\n" + "\n".join(line.format(n) for n in range(3 * MAX_ERRORS)))
    assert [each.labels[0].span.position[0] for each in shown] == [*range(2, MAX_ERRORS + 2)]
    assert "more errors" in last.message


def test_what_a_rule_becomes_does_not_depend_on_the_rules_before_it():
    text = NEAR + "near(x) :- far(x - 1). .decl far(a: number) inline far(x) :- x > 1."
    program = parse(Source("test.dl", COMMON + text + "out(x) :- e(x, _), near(x). " * 2))
    checker = RuleChecker(program, Types(program))
    first, second = (
        [node.name for each in checker.check(rule) for node in walk_all(each.body) if isinstance(node, Variable)]
        for rule in program.rules[-2:]
    )
    assert first == second
    assert {rule.head.relation for rule in checker.inlined_rules(program.rules[-1])} == {"near", "far"}

"""The interpreter beside compiled code, and what a run after an edit or on a new input still has to do."""

from collections import Counter
from random import Random

import pytest

from loomlog.datalog import preparation
from loomlog.datalog.codegen import objects
from loomlog.datalog.execution import tiers
from loomlog.datalog.feedback import profile_tables
from loomlog.datalog.language.checker import RuleChecker
from loomlog.datalog.packing import packed, unpacked
from loomlog.datalog.parser import parse
from loomlog.diagnostics import LoomlogError, Source
from support.datalog import engine_for, rows_of

NEVER = 2**60
LIBRARY = """.decl e, path, out(a: number, b: number) .decl label(a: number, name: symbol)
.decl near(a: number, b: number) inline
near(a, b) :- a < b + 3, b < a + 3.
path(a, b) :- e(a, b).
path(a, c) :- path(a, b), e(b, c).
label(a, "even") :- e(a, _), a % 2 = 0.
out(a, b) :- path(a, b), near(a, b), label(a, "even").
"""


def chain(length, step=1):
    return [(a, a + step) for a in range(length)]


def set_fuel(monkeypatch, planned, compiled):
    monkeypatch.setattr(tiers, "FUEL_UNTIL_PLANNED", planned)
    monkeypatch.setattr(tiers, "FUEL_UNTIL_COMPILED", compiled)


@pytest.fixture
def work(monkeypatch, tmp_path):
    """Counts the rules that are checked, the clauses planned in advance and the passes compiled, in a new cache."""
    rows_of(LIBRARY + "// so that the runtime is loaded", e=chain(3))
    monkeypatch.setenv("LOOMLOG_CACHE", str(tmp_path))
    counts = Counter()

    def count(owner, name, what):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, **more: counts.update([what]) or original(*given, **more))

    count(RuleChecker, "check", "checked")
    count(preparation, "interpreted_jobs", "planned")
    count(objects, "compile_object", "compiled")

    def run(text, edges):
        counts.clear()
        return rows_of(text, e=edges), dict(counts)

    return run


def test_a_small_input_compiles_nothing_and_a_new_one_plans_nothing(work):
    assert work(LIBRARY, chain(3)) == ({(0, 1), (0, 2), (2, 3)}, {"checked": 5, "planned": 4})
    assert work(LIBRARY, [(2**40, 2**40 + 1)]) == ({(2**40, 2**40 + 1)}, {})


@pytest.mark.parametrize(
    ("old", "new", "expected", "done"),
    [
        ("path(a, b) :-", "// a comment\n\npath(a, b) :-", {(0, 1), (0, 2), (2, 3)}, {}),
        ("a % 2 = 0", "a % 2 = 1", {(1, 2), (1, 3)}, {"checked": 1, "planned": 1}),
        ("b < a + 3", "b < a + 2", {(0, 1), (2, 3)}, {"checked": 2, "planned": 1}),
        ("near(a, b) :-", 'label(1, "first"). near(a, b) :-', {(0, 1), (0, 2), (2, 3)}, {}),
        ("path(a, b) :- e(a, b).", "path(a, b) :- e(a, b). e(3, 0) :- path(0, 1).", None, {"checked": 1, "planned": 3}),
    ],
    ids=["a comment", "a rule", "an inline rule", "the numbers of symbols", "the strata"],
)
def test_an_edit_costs_only_what_it_changes(work, old, new, expected, done):
    work(LIBRARY, chain(3))
    edited = LIBRARY.replace(old, new)
    assert work(edited, chain(3)) == (expected or rows_of(edited, optimize=False, e=chain(3)), done)


@pytest.mark.parametrize(
    ("declaration", "changed", "expected"),
    [
        ("r(a: number, b: number)", "r(a: number, b: number) eqrel", {(0, 0), (0, 2), (2, 0), (2, 2)}),
        ("T <: number", "T <: symbol", None),
        ("r(a: number, b: number)", "r(a: number, b: symbol)", None),
    ],
)
def test_an_edit_to_a_declaration_reaches_its_rules(work, declaration, changed, expected):
    text = """.type T <: number .decl e(a: T, b: T) .decl out(a: number, b: number) .decl r(a: number, b: number)
    r(a, b + 1) :- e(a, b). out(a, b) :- r(a, b)."""
    assert work(text, chain(1))[0] == {(0, 2)}
    if expected:
        assert work(text.replace(declaration, changed), chain(1))[0] == expected
    else:
        with pytest.raises(LoomlogError, match="has the type"):
            work(text.replace(declaration, changed), [])


def test_only_a_hot_pass_is_compiled_and_its_code_outlasts_edits(work, monkeypatch):
    set_fuel(monkeypatch, 1000, 1000)
    expected = {(a, b) for a in range(0, 100, 2) for b in (a + 1, a + 2)}
    rows, done = work(LIBRARY, chain(100))
    assert (rows, done["compiled"]) == (expected, 2)
    renamed = LIBRARY.replace("path(a, c) :- path(a, b), e(b, c)", 'label(7, "odd"). path(x, z) :- path(x, y), e(y, z)')
    assert work(renamed, chain(100)) == (expected, {"checked": 1, "planned": 1})


def test_a_fault_names_its_rule_after_rules_were_put_before_it(work, monkeypatch):
    set_fuel(monkeypatch, 0, 0)
    text = ".decl e, out(a: number, b: number)\nout(a, 6 / a) :- e(a, _)."
    assert work(text, [(2, 0)])[0] == {(2, 3)}
    with pytest.raises(LoomlogError, match="divides by zero") as raised:
        work(text.replace("\n", "\nout(1, 1).\n\n"), [(0, 0)])
    assert raised.value.diagnostic.labels[0].span.position == (4, 1)


def test_a_bad_written_order_is_left_in_the_middle_of_a_pass():
    """In the written order, this would read 2.7e13 rows."""
    text = """.decl n(g: number, a: number) .decl out(a: number) .decl t(a: number, b: number, c: number)
    n(0, range(0, 30000)). t(1, 2, 3). t(4, 5, -1).
    out(g + a + b + c) :- n(g, a), n(g, b), n(g, c), t(x, y, z), x = a, y = b, z = c."""
    assert rows_of(text) == {(6,)}


def test_a_functor_in_python_and_autoinc_run_once_for_each_match(monkeypatch):
    set_fuel(monkeypatch, 5, 50)
    seen = []
    text = """.functor note(a: number): number .decl n, out(a: number) .decl numbered(a: number, b: number)
    n(range(0, 20)). out(@note(20 * a + b)) :- n(a), n(b). numbered(20 * a + b, autoinc()) :- n(a), n(b)."""
    rows = engine_for(text, ["out", "numbered"], functors={"note": lambda a: seen.append(a) or a}).run({})
    assert sorted(seen) == sorted(b for _, b in rows["numbered"]) == [*range(400)]


def test_both_tiers_derive_rows_in_the_same_order(monkeypatch):
    random = Random(0)
    edges = sorted({(random.randrange(60), random.randrange(60)) for _ in range(150)})
    text = """.decl e, far, out(a: number, b: number)
    far(a, b) :- e(a, b). far(a, c) :- far(a, b), far(d, c), b < d, d < b + 2, !e(c, a).
    out(a, m) :- far(a, b), m = max c : { e(b, c), c < a }. out(a, b) :- e(a, c), b = range(a, c, -7)."""
    orders = []
    for compiled in (NEVER, 0):
        set_fuel(monkeypatch, 0, compiled)
        orders.append(engine_for(text, ["far", "out"]).run({"e": edges}))
    assert orders[0] == orders[1] and len(orders[0]["far"]) > 1000


def test_a_packed_rule_has_no_places_and_keeps_all_else():
    def rule(text):
        return parse(Source("t.dl", f".decl a(x: float) {text}")).rules[0]

    same = ['a(1.0) :- !a(_), 1 = count : { a(x), x < 2 }, "s" != "t".', 'a( 1.0 ):-!a(_),1=count:{a(x),x<2},"s"!="t".']
    others = [same[0].replace(old, new) for old, new in [("1.0", "1"), ("!a", "a"), ("<", "<="), ('"s"', "s")]]
    assert len({packed(rule(text)) for text in same}) == 1
    assert len({packed(rule(text)) for text in [*same, *others]}) == 1 + len(others)
    assert packed(unpacked(packed(rule(same[0])))) == packed(rule(same[0]))


def test_the_profile_ranks_by_time_and_by_tuples():
    rules = "".join(f"out({number}, range(0, {number * 7 % 31})).\n" for number in range(1, 31))
    with engine_for(f"{rules}.decl out(a: number, b: number)").database() as database:
        database.evaluate(profiling=True)
    by_time, by_tuples = profile_tables(database.costs, is_whole=False).split("\nmost new tuples:\n")
    assert [int(line.split()[1]) for line in by_tuples.splitlines()[1:]] == [*range(30, 20, -1)]
    assert by_time.splitlines()[-1].startswith("and 5 more rules in ")
    assert profile_tables(database.costs, is_whole=True).count("test.dl") == 40

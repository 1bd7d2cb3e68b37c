"""Inputs large enough for optimized code, new plans and threads, against networkx and plain Python."""

import re
from collections import Counter, defaultdict
from itertools import pairwise
from random import Random

import networkx
import pytest

from loomlog.datalog.execution import tiers
from loomlog.datalog.language.checker import check
from loomlog.datalog.parser import parse
from loomlog.datalog.planning.plan import plan_rule
from loomlog.datalog.planning.steps import Fold, Scan, is_full_scan
from loomlog.datalog.syntax import positive_atoms
from loomlog.datalog.types import Types
from loomlog.diagnostics import Source
from support.datalog import engine_for, rows_of

EDGES = ".decl e, out(a: number, b: number)\n"
# Each takes another form of table or index: direct, hashed, and rows of two words.
NAMINGS = {"dense": lambda n: n, "sparse": lambda n: 7919 * n - 10**6, "wide": lambda n: n << 40}


@pytest.fixture(autouse=True, params=["interpreted", "compiled"])
def tier(request, monkeypatch):
    """Either way, the joins are planned again in the middle of the run."""
    monkeypatch.setattr(tiers, "FUEL_UNTIL_PLANNED", 500)
    monkeypatch.setattr(tiers, "FUEL_UNTIL_COMPILED", 500 if request.param == "compiled" else 2**60)


def random_edges(nodes, edges, name=NAMINGS["dense"]):
    random = Random(nodes)
    return {(name(random.randrange(nodes)), name(random.randrange(nodes))) for _ in range(edges)}


def closure_of(edges):
    graph = networkx.DiGraph(edges)
    below = {node: networkx.descendants(graph, node) | {node} for node in graph}
    return {(a, c) for a, b in edges for c in below[b]}


def triangles_of(edges):
    after = defaultdict(list)
    for a, b in edges:
        after[a].append(b)
    return {(a, c) for a, b in edges for c in after[b] if (c, a) in edges}


def evaluated(text, threads, **facts):
    with engine_for(text).database(threads) as database:
        for name, rows in facts.items():
            database.add_rows(name, rows)
        database.evaluate()
        return sorted(database.rows("out"))


@pytest.mark.parametrize("naming", NAMINGS)
@pytest.mark.parametrize(("step", "threads"), [("e", 1), ("out", 1), ("out", 3)])
def test_closure(naming, step, threads):
    edges = random_edges(300, 600, NAMINGS[naming])
    text = f"{EDGES} out(a, b) :- e(a, b). out(a, c) :- out(a, b), {step}(b, c)."
    assert evaluated(text, threads, e=edges) == sorted(closure_of(edges))


@pytest.mark.parametrize("naming", NAMINGS)
def test_triangles_on_threads(naming):
    edges = random_edges(5000, 50_000, NAMINGS[naming])
    expected = triangles_of(edges)
    assert evaluated(f"{EDGES} out(a, c) :- e(a, b), e(b, c), e(c, a).", 2, e=edges) == sorted(expected)


def test_a_growing_index_changes_its_form():
    """The keys are small, then too spread out to number buckets, and then dense enough again."""
    nodes = [*range(50), *range(30_000, 50, -1)]
    text = f"{EDGES} out(0, 0). out(b, a) :- out(a, _), e(a, b), out(a, _)."
    edges = list(pairwise(nodes))
    assert rows_of(text, e=edges) == {(0, 0), *((b, a) for a, b in edges)}


def test_numbers_widen_in_the_middle_of_a_recursion():
    text = f"{EDGES} out(a, a) :- e(a, _). out(a, 3 * b) :- out(a, b), out(a, a), b < 1000000000000."
    expected = {(a, a * 3**power) for a in range(1, 2000) for power in range(30) if a * 3**power < 3 * 10**12}
    assert rows_of(text, e=[(a, 0) for a in range(1, 2000)]) == expected


@pytest.mark.parametrize("value", [2**31 - 1, 2**31, -(2**31) + 1, -(2**31), 2**32 + 1])
def test_the_edges_of_a_narrow_column(value):
    lookups = f""".decl t(a: number, b: number, c: number) t(1, 1, 0). t(0, 0, 0).
    out(0, {value} + a) :- e(a, 0). out(1, 1) :- e({value}, 1). out(2, c) :- e(a, a), t({value}, a, c)."""
    assert rows_of(EDGES + lookups, e=[(0, 0), (1, 1)]) == {(0, value)}
    assert rows_of(EDGES + "out(a, b) :- e(b, a).", e=[(1, 2), (value, 0)]) == {(2, 1), (0, value)}


def test_long_keys():
    random = Random(0)
    rows = {tuple(random.randrange(12) for _ in range(4)) for _ in range(12_000)}
    text = """.decl t(a: number, b: number, c: number, d: number) .decl out(a: number, b: number, c: number, n: number)
    out(a, b, c, n) :- t(a, b, c, _), !t(c, a, b + 1, _), t(b, a, c, _), n = count : t(c, b, a, _)."""
    groups = Counter(row[:3] for row in rows)
    expected = {(a, b, c, groups[c, b, a]) for a, b, c in groups if (c, a, b + 1) not in groups and (b, a, c) in groups}
    assert rows_of(text, t=rows) == expected


def test_shortest_paths_by_subsumption():
    random = Random(0)
    roads = [(a, b, random.randrange(1, 50)) for a, b in random_edges(3000, 12_000)]
    text = """.decl road(a: number, b: number, length: number) .decl out(a: number, distance: number)
    out(0, 0). out(b, d + length) :- out(a, d), road(a, b, length). out(a, d) <= out(a, e) :- e <= d."""
    graph = networkx.DiGraph()
    graph.add_weighted_edges_from(roads)
    assert rows_of(text, road=roads) == set(networkx.single_source_dijkstra_path_length(graph, 0).items())


def test_a_recursive_eqrel_is_a_congruence_closure():
    pairs, successor = random_edges(400, 60), dict(sorted(random_edges(400, 250)))
    text = """.decl e, f(a: number, b: number) .decl same(a: number, b: number) eqrel .decl out(a: number, n: number)
    same(a, b) :- e(a, b). same(c, d) :- same(a, b), f(a, c), f(b, d).
    out(a, n) :- same(a, _), n = count : same(a, _), !same(a, 7)."""
    graph, size = networkx.Graph(pairs), None
    while size != (size := graph.size()):
        for group in list(networkx.connected_components(graph)):
            images = [successor[a] for a in sorted(group) if a in successor]
            graph.add_edges_from((images[0], image) for image in images)
    expected = {(a, len(group)) for group in networkx.connected_components(graph) if 7 not in group for a in group}
    assert rows_of(text, e=pairs, f=list(successor.items())) == expected


def test_an_eqrel_is_counted_without_its_pairs():
    text = ".decl same(a: number, b: number) eqrel same(a, a + 1) :- a = range(1, 200000)."
    with engine_for(text, [], counted=["same"]).database() as database:
        database.evaluate()
        assert database.size("same") == 200_000**2


def test_choice_makes_a_spanning_tree():
    edges = random_edges(5000, 15_000)
    text = """.decl e(a: number, b: number) .decl out(a: number, b: number) choice-domain b
    out(-1, 0). out(a, b) :- out(_, a), e(a, b)."""
    tree = rows_of(text, e=edges)
    assert tree - edges == {(-1, 0)}
    assert sorted(b for _, b in tree) == sorted({0} | networkx.descendants(networkx.DiGraph(edges), 0))


def test_magic_sets_compute_only_what_is_asked():
    text = """.decl e(a: number, b: number) .decl path(a: number, b: number) magic .decl out(b: number)
    path(a, b) :- e(a, b). path(a, c) :- path(a, b), e(b, c). out(b) :- path(990, b)."""
    with engine_for(text).database() as database:
        database.add_rows("e", [(a, a + 1) for a in range(1000)])
        database.evaluate(profiling=True)
        assert sorted(database.rows("out")) == [(b,) for b in range(991, 1001)]
        assert sum(cost.rows for cost in database.costs) < 50


class Sizes:
    def __init__(self, **rows_and_groups):
        self.known = rows_and_groups

    def rows(self, relation):
        return self.known[relation][0]

    def group_size(self, relation, columns):
        return [*self.known[relation], 1][len(columns)]


def planned(rule, sizes):
    program = parse(Source("test.dl", f".decl p, q, r, out(a: number, b: number) {rule}"))
    ((_, checked),) = check(program, Types(program))
    return plan_rule(checked, (), None, sizes).steps


@pytest.mark.parametrize(("last", "expected"), [((10, 1), "rqp"), ((9_000, 100), "pqr")])
def test_sizes_change_the_written_order_only_for_a_large_gain(last, expected):
    steps = planned("out(a, d) :- p(a, b), q(b, c), r(c, d).", Sizes(p=(10_000, 100), q=(10_000, 100), r=last))
    assert "".join(step.relation for step in steps if isinstance(step, Scan)) == expected


def test_max_under_an_inequality_takes_the_first_row_of_a_sorted_index():
    steps = planned("out(a, m) :- p(a, b), m = max c : { q(a, c), c < b }.", None)
    (fold,) = (step for step in steps if isinstance(step, Fold))
    assert fold.stops_at_first and fold.steps[0].order.descending and len(fold.steps[0].order.bounds) == 1


@pytest.mark.parametrize("naming", NAMINGS)
@pytest.mark.parametrize(("groups", "threads"), [(1, 1), (5, 2)])
def test_inequalities_on_a_growing_relation(naming, groups, threads):
    """A job runs if two that run ended shortly before and after its start."""
    random, name = Random(groups), NAMINGS[naming]
    jobs = {(random.randrange(groups), random.randrange(3000), random.randrange(3000)) for _ in range(4000 * groups)}
    ended = {(group, end) for group, _, end in sorted(jobs)[::20]}
    facts = {"job": [(name(g), name(s), name(e)) for g, s, e in jobs], "seed": [(name(g), name(e)) for g, e in ended]}
    seeds, step = len(ended), name(3) - name(0)

    def has_end(group, times):
        return any((group, time) in ended for time in times)

    while new := {(g, e) for g, s, e in jobs if has_end(g, range(s - 3, s)) and has_end(g, range(s, s + 3))} - ended:
        ended |= new
    text = f""".decl job(group: number, start: number, end: number) .decl seed, out(group: number, end: number)
    out(g, e) :- seed(g, e).
    out(g, e) :- job(g, s, e), out(g, a), a < s, a >= s - {step}, out(g, b), b >= s, b < s + {step}."""
    assert len(ended) > 3 * seeds
    assert evaluated(text, threads, **facts) == sorted((name(g), name(e)) for g, e in ended)


@pytest.mark.parametrize("kind", ["number", "unsigned", "float"])
def test_a_growing_sorted_index_finds_every_row_between_its_bounds(kind):
    """Rows come one by one, in no order, and each is paired with the earlier ones near it."""
    values = Random(0).sample(range(2, 1500) if kind == "unsigned" else range(-750, 750), 700)
    text = f""".decl next, out(a: {kind}, b: {kind}) .decl seen, probe(a: {kind})
    seen({values[0]}). seen(b) :- seen(a), next(a, b). seen(a) :- out(a, _). probe(a) :- seen(a).
    out(a, b) :- probe(a), seen(b), b >= a - 2, b <= a + 2, a >= b - 2, a <= b + 2."""
    assert rows_of(text, next=list(pairwise(values))) == {(a, b) for a in values for b in values if abs(a - b) <= 2}


@pytest.mark.parametrize(("kind", "least"), [("number", -(2**63)), ("unsigned", 0)])
@pytest.mark.parametrize("test", ["b + 3 > a", "a <= 2 + b", "b - 3 < a", "a >= b - 2", "b + 3 < a", "b - 3 > a"])
def test_a_bound_on_a_sum_that_wraps(kind, least, test):
    values = [least + (offset + step) % 2**64 for offset in (0, 2**63) for step in range(-5, 5)]
    left, operator, right = re.split(" ([<>]=?) ", test)

    def holds(**names):
        sides = [least + (eval(side, names) - least) % 2**64 for side in (left, right)]
        return eval(f"{sides[0]} {operator} {sides[1]}")

    text = f".decl p(a: {kind}) .decl out(a: {kind}, b: {kind}) out(a, b) :- p(a), p(b), {test}."
    assert rows_of(text, p=list(zip(values))) == {(a, b) for a in values for b in values if holds(a=a, b=b)}


@pytest.mark.parametrize("optimize", [False, True])
def test_a_key_that_is_computed_from_another_atom(optimize):
    text = """.decl n(a: number) .decl out(a: number, steps: number)
    n(range(2, 5000)). out(1, 0).
    out(a, s + 1) :- n(a), a % 2 = 0, out(a / 2, s).
    out(a, s + 1) :- n(a), a % 2 = 1, out(3 * a + 1, s)."""

    def steps(a):
        return 0 if a == 1 else float("nan") if a >= 5000 else 1 + steps(3 * a + 1 if a % 2 else a // 2)

    assert rows_of(text, optimize) == {(a, steps(a)) for a in range(1, 5000) if steps(a) >= 0}


def scans_from_new_rows(rule, sizes=None):
    program = parse(Source("test.dl", f".decl p, q, out(a: number, b: number) {rule}"))
    ((_, checked),) = check(program, Types(program))
    delta = next(atom for atom in positive_atoms(checked.body) if atom.relation == "out")
    scans = [step for step in plan_rule(checked, {"out"}, delta, sizes).steps if isinstance(step, Scan)]
    assert [scan.relation for scan in scans if scan.only_new] == ["out"]
    return " ".join(scan.relation + "*" * is_full_scan(scan) for scan in scans)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("p(a, b), out(a + 1, b - 1)", "out*"),
        ("p(a, c), out(a / 2, b), c != b", "p* out"),
        ("p(a, b), out(a / 2, b / 2)", "p* out"),
        ("p(a, b), out(c, _), a < c, c < 3 * a", "p* out"),
        ("p(a, b), out(c, _), a < c, c < a + 3", "out* p"),
        ("p(a, b), out(c, _), c < a, a < c + 3", "out* p"),
        ("p(a, _), out(_, b)", "out* p*"),
    ],
)
def test_a_join_starts_from_the_new_rows_unless_that_makes_a_product(body, expected):
    assert scans_from_new_rows(f"out(a, b) :- {body}.") == expected


def test_a_product_with_a_tiny_relation_is_kept():
    rule = "out(a, b) :- p(a, k), q(k, b), out(c, _), a = c + k."
    assert scans_from_new_rows(rule, Sizes(p=(10**6, 1), q=(4, 1), out=(1, 1))) == "out* q*"
    assert scans_from_new_rows(rule, Sizes(p=(10**6, 1), q=(10**5, 1), out=(1, 1))) == "p* out q"

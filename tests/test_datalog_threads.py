"""More threads than processors, which share even the smallest work, against clingo and plain Python."""

import re
from random import Random

import networkx
import pytest
from test_datalog_scale import EDGES, NAMINGS, closure_of, random_edges, triangles_of

from loomlog.datalog.execution import threads, tiers
from loomlog.datalog.fact_files import format_rows
from loomlog.diagnostics import LoomlogError
from support.datalog import engine_for
from support.needs import IS_FULL_SWEEP
from support.programs import RandomProgram


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    for name in ("_LEAST_ROWS", "_LEAST_LOADED_ROWS"):
        monkeypatch.setattr(threads, name, 1)
    monkeypatch.setattr(threads, "_LEAST_ITEMS", 8)
    monkeypatch.setattr(threads, "_PORTION_NANOSECONDS", 300)
    monkeypatch.setattr(tiers, "FUEL_UNTIL_PLANNED", 3000)
    monkeypatch.setattr(tiers, "FUEL_UNTIL_COMPILED", 8000)


def assert_rows(text, expected, **facts):
    """Also that no row comes twice, and that the output is in order."""
    engine = engine_for(text)
    for count in (2, 3, 11) * (20 if IS_FULL_SWEEP else 1):
        with engine.database(count) as database:
            for name, rows in facts.items():
                database.add_rows(name, rows)
            database.evaluate()
            assert b"".join(database.sorted_lines("out", {})).decode() == format_rows(expected)


@pytest.mark.parametrize("seed", range(100, 300 if IS_FULL_SWEEP else 112))
def test_random_programs(seed):
    program = RandomProgram(seed)
    engine = engine_for("\n".join(program.souffle), list(program.arities), optimize=bool(seed % 4))
    with engine.database(5) as database:
        for name, rows in program.facts.items():
            database.add_rows(name, rows)
        database.evaluate()
        assert {name: sorted(database.rows(name)) for name in program.arities} == program.solved_by_clingo()


@pytest.mark.parametrize("naming", NAMINGS)
def test_threads_derive_the_same_rows_at_once(naming):
    edges = random_edges(120, 300, NAMINGS[naming])
    assert_rows(f"{EDGES} out(a, b) :- e(a, b). out(a, c) :- out(a, b), out(b, c).", closure_of(edges), e=edges)


@pytest.mark.parametrize("naming", NAMINGS)
def test_large_indexes_and_sets_that_are_built_again(naming):
    edges = random_edges(12_000, 40_000, NAMINGS[naming])
    expected = triangles_of(edges)
    assert_rows(f"{EDGES} out(a, c) :- e(a, b), e(b, c), e(c, a).", expected, e=[*edges, *edges])


def test_equal_records_and_symbols_get_one_number():
    text = """.type Pair = [a: number, text: symbol] .decl e(a: number, b: number) .decl made(p: Pair)
        .decl out(a: number, text: symbol)
        made([a % 50, cat("n", to_string(b % 300), substr("abcdef", a % 5, 2))]) :- e(a, b).
        out(count : made(_), "made"). out(a, text) :- made([a, text])."""
    edges = random_edges(3000, 30_000)
    made = {(a % 50, f"n{b % 300}{'abcdef'[a % 5 :][:2]}") for a, b in edges}
    assert_rows(text, {*made, (len(made), "made")}, e=edges)


def test_what_needs_python_or_room_for_a_long_text_is_done_by_one_thread():
    text = r""".decl s(x: symbol) .decl out(n: number, size: number)
        out(to_number(x), strlen(cat(x, x))) :- s(x), match("[1-7].*", x), !match("(.)\\1.*", x)."""
    texts = {n: str(n) + "x" * 3000 * (n % 997 == 0) for n in range(30_000)}
    expected = {(n, 2 * len(x)) for n, x in texts.items() if re.fullmatch(r"([1-7])(?!\1).*", x)}
    assert_rows(text, expected, s=[(x,) for x in texts.values()])


def test_subsumption():
    text = """.decl road(a: number, b: number, length: number) .decl out(place: number, length: number)
        out(0, 0). out(b, d + l) :- out(a, d), road(a, b, l). out(p, long) <= out(p, short) :- short < long."""
    random, graph = Random(0), networkx.DiGraph()
    graph.add_weighted_edges_from((a, b, random.randrange(1, 50)) for a, b in sorted(random_edges(2000, 10_000)))
    expected = networkx.single_source_dijkstra_path_length(graph, 0).items()
    assert_rows(text, expected, road=list(graph.edges(data="weight")))


def test_sorted_buckets_that_grow():
    text = f"""{EDGES} out(a, b) :- e(a, b).
        out(a, b + 1) :- out(a, b), out(a, c), c > b, c <= b + 6."""
    edges = {(a % 7, b) for a, b in random_edges(20_000, 10_000)}
    filled = {(a, b + step) for a, b in edges for gap in range(7) if (a, b + gap) in edges for step in range(gap + 1)}
    assert_rows(text, filled, e=edges)


def test_a_number_that_is_too_wide_comes_late():
    edges = [(n, n) for n in range(20_000)]
    expected = {(a, b << 17) for a, b in edges}
    assert_rows(f"{EDGES} out(a, b * 131072) :- e(a, b).", expected, e=edges)


@pytest.mark.parametrize(("term", "cause"), [("1 / (b - 15000)", "divides by zero"), ('to_number(cat("x", ""))', "x")])
def test_an_error_names_its_rule(term, cause):
    with engine_for(f"{EDGES} out(a, {term}) :- e(a, b), b > 9000.").database(4) as database:
        database.add_rows("e", [(n, n) for n in range(20_000)])
        with pytest.raises(LoomlogError, match=f"this rule .*{cause}"):
            database.evaluate()


def test_portions_of_a_file_that_widens():
    rows = [(n % 7000, n if n < 9000 else n << 30) for n in range(12_000)]
    with engine_for(f"{EDGES} out(a, b) :- e(a, b).").database(3) as database:
        for first in [*range(0, len(rows), 1500)] * 2:
            assert database.add_lines("e", format_rows(rows[first : first + 1500]), {}) == 1500
        database.evaluate()
        assert sorted(database.rows("out")) == sorted(rows)

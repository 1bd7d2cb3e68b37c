"""Which row a choice keeps, and which value `ord` puts first: as in Soufflé, however a rule comes to be run."""

import subprocess
from contextlib import closing
from pathlib import Path
from random import Random
from shlex import quote

import pytest
from click.testing import CliRunner

from loomlog.cli import commands
from loomlog.datalog.asking.conditions import ANY, Fact
from loomlog.datalog.asking.model import Model
from loomlog.datalog.asking.proofs import Prover
from loomlog.datalog.execution import tiers
from loomlog.datalog.parser import parse
from loomlog.datalog.souffle import SouffleEngine
from loomlog.diagnostics import Source
from support.asking import loomlog
from support.datalog import rows_of
from support.needs import PROJECT, real_souffle

SMOOTH = quote(str(PROJECT / "examples/smooth.mlir"))
PROGRAM = """
.decl weight(node: number, weight: number) .input weight
.decl edge(from: number, to: number) .input edge
.decl parent(node: number, from: number) choice-domain node .output parent
parent(0, 0).
parent(to, from) :- parent(from, _), edge(from, to).
.decl matched(from: number, weight: number) choice-domain from, weight .output matched
matched(from, w) :- edge(from, to), weight(to, w).

.type Pair = [to: number, from: number]
.decl pair(value: Pair)
pair([to, from]) :- edge(from, to).
.decl rank(from: number, to: number, rank: number) .output rank
rank(from, to, ord(p)) :- pair(p), p = [to, from].

.decl z, a(name: symbol) .input z, a
.decl first(name: symbol) .output first
first(name) :- z(name), a(_), ord(name) = min ord(other) : z(other).

.decl unused, y, x(name: symbol) .decl picked(key: number, name: symbol) choice-domain key .output picked
unused("late") :- a(_).  y("late") :- z(_).  x("early") :- a(_).
.decl both(name: symbol)
both(name) :- y(name); x(name).
picked(0, name) :- both(name).
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def expected(edges, weights):
    parent, latest = {0: 0}, [0]
    while latest:
        before = {*parent}
        for source, target in sorted(edges):
            if source in latest:
                parent.setdefault(target, source)
        latest = parent.keys() - before
    matched = {}
    for source, target in sorted(edges):
        for weight in sorted(weight for node, weight in weights if node == target):
            if weight not in matched.values():
                matched.setdefault(source, weight)
    ranks = {(*edge, rank) for rank, edge in enumerate(sorted(edges), 1)}
    return {"parent": {*parent.items()}, "matched": {*matched.items()}, "rank": ranks}


@pytest.mark.parametrize("way", ["interpreted", "compiled", "souffle"])
def test_matches_come_in_the_order_of_the_columns(way, monkeypatch):
    random = Random(1)
    edges = list({(random.randrange(-30, 30), random.randrange(-30, 30)) for _ in range(300)})
    weights = list({(random.randrange(-30, 30), random.randrange(2**40)) for _ in range(40)})
    for name, rows in {"edge": edges, "weight": weights, "z": ["p", "q"], "a": ["q"]}.items():
        Path(f"{name}.facts").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    Path("p.dl").write_text(PROGRAM)
    if way == "compiled":
        monkeypatch.setattr(tiers, "FUEL_UNTIL_PLANNED", 3)
        monkeypatch.setattr(tiers, "FUEL_UNTIL_COMPILED", 3)
    if way == "souffle":
        real_souffle()
        subprocess.run(["souffle", "-w", "p.dl"], check=True)
    else:
        assert CliRunner().invoke(commands, ["datalog", "p.dl", "-j2"], catch_exceptions=False).exit_code == 0
    for name, rows in expected(edges, weights).items():
        assert {tuple(map(int, line.split())) for line in Path(f"{name}.csv").read_text().splitlines()} == rows
    assert Path("first.csv").read_text() == "q\n"
    assert Path("picked.csv").read_text() == "0\tearly\n"


def as_a_question(text):
    Path("own.dl").write_text(text)
    lines = loomlog(f"query {SMOOTH} --rules own.dl 'out(A, B, C)' --format csv").stdout.splitlines()
    return {tuple(map(int, line.split(","))) for line in lines[1:]}


def by_souffle(text):
    real_souffle()
    return {*SouffleEngine(parse(Source("test.dl", text)), ["out"]).run({})["out"]}


every_way = pytest.mark.parametrize("way", [rows_of, as_a_question, by_souffle])


@every_way
def test_a_choice_follows_its_plan(way):
    """The outer of the two loops decides which of the pairs that differ comes first."""
    text = """.decl p, q(g: number, a: number) .decl out(g: number, a: number, b: number) choice-domain g
    p(0, range(1, 3)). q(0, range(1, 3)). out(0, 0, 0).
    out(g + 1, a, b) :- out(g, _, _), p(g, a), q(g, b), a != b."""
    assert way(text) == {(0, 0, 0), (1, 1, 2)}
    assert way(f"{text} .plan 0: (1, 3, 2)") == {(0, 0, 0), (1, 2, 1)}


@every_way
def test_a_choice_takes_the_least_row_and_not_the_first_written(way):
    """Soufflé would refuse this plan, as the rule is not recursive."""
    text = """.decl given(a: number, b: number) given(0, 9). given(0, 3). given(0, 7).
    .decl out(a: number, b: number, c: number) choice-domain a
    out(a, b, 0) :- given(a, b). .plan 0: (1)"""
    assert way(text) == {(0, 3, 0)}


def test_records_that_an_earlier_question_made_are_in_order():
    text = """.decl given(a: number) given(9). given(3). given(7).
    .type Box = [a: number] .decl boxed(box: Box) boxed([a]) :- given(a).
    .decl out(key: number, a: number) choice-domain key out(0, a) :- boxed([a])."""
    with closing(Model(parse(Source("test.dl", text)), {}, is_library=lambda _: False)) as model:
        model.compute(["boxed"])
        assert [fact.row for fact in Prover(model).matches(Fact("out", (ANY, ANY)))] == [(0, 3)]

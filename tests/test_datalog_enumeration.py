"""Which row a choice keeps, and which value `ord` puts first: as in Soufflé, however a rule comes to be run."""

import shutil
import subprocess
from pathlib import Path
from random import Random

import pytest
from click.testing import CliRunner

from loomlog.cli import commands
from loomlog.datalog.execution import tiers
from support.datalog import rows_of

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
def test_matches_come_in_the_order_of_the_columns(way, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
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
        subprocess.run([shutil.which("souffle") or pytest.skip("needs Soufflé"), "-w", "p.dl"], check=True)
    else:
        assert CliRunner().invoke(commands, ["datalog", "p.dl", "-j2"], catch_exceptions=False).exit_code == 0
    for name, rows in expected(edges, weights).items():
        assert {tuple(map(int, line.split())) for line in Path(f"{name}.csv").read_text().splitlines()} == rows
    assert Path("first.csv").read_text() == "q\n"
    assert Path("picked.csv").read_text() == "0\tearly\n"


@pytest.mark.parametrize(("plan", "kept"), [("", (1, 2)), (".plan 0: (1, 3, 2)", (2, 1))])
def test_a_choice_follows_its_plan(plan, kept):
    """The outer of the two loops decides which of the pairs that differ comes first. Soufflé keeps the same."""
    text = f""".decl p, q(g: number, a: number) .decl out(g: number, a: number, b: number) choice-domain g
    p(0, range(1, 3)). q(0, range(1, 3)). out(0, 0, 0).
    out(g + 1, a, b) :- out(g, _, _), p(g, a), q(g, b), a != b. {plan}"""
    assert rows_of(text) == {(0, 0, 0), (1, *kept)}

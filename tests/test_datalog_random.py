"""The engine against clingo, on random stratified programs."""

import pytest

from loomlog.datalog.codegen import lookahead
from loomlog.datalog.engine import Engine
from loomlog.datalog.execution import evaluation, tiers
from loomlog.datalog.parser import parse
from loomlog.diagnostics import Source
from support.needs import IS_FULL_SWEEP
from support.programs import INPUTS, RandomProgram


@pytest.mark.parametrize("seed", range(60 if IS_FULL_SWEEP else 30))
def test_engine_agrees_with_clingo(seed, monkeypatch):
    program = RandomProgram(seed)
    if seed % 10 in (1, 3):  # as if the relations were large
        monkeypatch.setattr(tiers, "FUEL_UNTIL_PLANNED", 12)
        monkeypatch.setattr(evaluation, "_LEAST_BUDGET", 0)
    if seed % 10 == 1:
        monkeypatch.setattr(tiers, "FUEL_UNTIL_COMPILED", 0)
        monkeypatch.setattr(lookahead, "CACHED_ROWS", 0)
    derived = Engine(
        parse(Source("random.dl", "\n".join(program.souffle))), list(program.arities), optimize=seed % 2
    ).run(program.facts)
    assert {name: sorted(rows) for name, rows in derived.items()} == program.solved_by_clingo()


@pytest.mark.parametrize("seed", range(60, 80))
def test_magic_sets_change_no_answer(seed):
    program = RandomProgram(seed)
    text, wanted = "\n".join(['.pragma "magic-transform" "*"', *program.souffle]), list(program.arities)[-1]
    derived = Engine(parse(Source("random.dl", text)), [wanted]).run(program.facts)
    assert sorted(derived[wanted]) == program.solved_by_clingo()[wanted]


def test_the_random_programs_derive_something():
    sizes = [len(rows) for seed in range(20) for rows in list(RandomProgram(seed).solved_by_clingo().values())[INPUTS:]]
    assert sum(map(bool, sizes)) > len(sizes) / 2


def test_a_rule_that_nothing_needs_makes_no_demand():
    text = """.decl n, out, other(x: number) .decl tenth(x: number, y: number) magic
    n(0). n(2). tenth(x, 10 / x) :- n(x). out(y) :- tenth(2, y).
    other(y) :- tenth(0, y). other(x) :- n(x), !tenth(x, 1)."""
    assert Engine(parse(Source("t.dl", text)), ["out"], optimize=False).run({}) == {"out": [(5,)]}

"""Goals, proofs and failures in the engine alone."""

from contextlib import closing
from random import Random

import pytest

from loomlog.datalog.asking.attempts import attempts
from loomlog.datalog.asking.conditions import ANY, Fact
from loomlog.datalog.asking.model import Model
from loomlog.datalog.asking.proofs import Prover
from loomlog.datalog.parser import parse
from loomlog.diagnostics import LoomlogError, Source
from support.datalog import rows_of
from support.needs import IS_FULL_SWEEP
from support.programs import INPUTS, RandomProgram
from support.replay import Replay

GRAPH = ".decl edge, extra(a: number, b: number) .decl path(a: number, b: number) magic path(a, b) :- edge(a, b)."
RECURSIONS = [
    "path(a, c) :- path(a, b), edge(b, c).",
    "path(a, c) :- edge(a, b), path(b, c).",
    "path(a, c) :- path(a, b), path(b, c).",
    "path(a, c) :- path(a, b), extra(b, c), !edge(c, b). path(7, 2).",
    "path(a, c) :- path(a, b), extra(b, c), a != c.",
    "path(a, c) :- path(a, b), extra(b, c). path(a, c) :- extra(a, b), path(b, c).",
    "path(a, c) :- path(a, b), c = b + 1, c < 9.",
]


def prover_for(text, **facts):
    return Prover(Model(parse(Source("test.dl", text)), facts))


def matching(prover, relation, *row):
    return sorted(fact.row for fact in prover.matches(Fact(relation, row)))


@pytest.mark.parametrize("seed", range(8 if IS_FULL_SWEEP else 4))
def test_goals_proofs_and_failures_agree_with_clingo(seed):
    program, random = RandomProgram(seed), Random(seed)
    prover = prover_for("\n".join(['.pragma "magic-transform" "*"'] * (seed % 2) + program.souffle), **program.facts)
    expected = program.solved_by_clingo()
    replay = Replay(prover.model.program, program.facts, expected)
    for name in list(program.arities)[INPUTS:]:
        for row in random.sample(expected[name], min(3, len(expected[name]))):
            assert matching(prover, name, *(ANY for _ in row[1:]), *row[-1:]) == [
                each for each in expected[name] if each[-1:] == row[-1:]
            ]
            replay.check(prover, Fact(name, row))
        if (absent := (3,) * program.arities[name]) not in expected[name]:
            assert all(each.failed for each in attempts(prover, Fact(name, absent)))
    assert replay.checked


def test_the_replay_rejects_a_wrong_proof():
    prover = prover_for(GRAPH + RECURSIONS[0], edge=[(1, 2), (2, 3)])
    fact = Fact("path", (1, 3))
    prover.derivation(fact).values["b"] = 3
    with pytest.raises(AssertionError):
        Replay(prover.model.program, prover.model.facts, {}).check(prover, fact)


@pytest.mark.parametrize("recursion", RECURSIONS)
def test_a_given_column_changes_no_answer(recursion):
    random = Random(0)
    facts = {name: [(random.randrange(9), random.randrange(9)) for _ in range(9)] for name in ("edge", "extra")}
    text = GRAPH + recursion
    whole = rows_of(text.replace("magic", "") + ".decl out(a: number, b: number) out(a, b) :- path(a, b).", **facts)
    prover = prover_for(text, **facts)
    for node in range(9):
        assert matching(prover, "path", node, ANY) == sorted(row for row in whole if row[0] == node)
        assert matching(prover, "path", ANY, node) == sorted(row for row in whole if row[1] == node)


@pytest.mark.parametrize("recursion", RECURSIONS[:2])
def test_either_end_of_a_closure_is_linear(recursion):
    """The whole closure has five thousand million rows, which is more than a relation can hold."""
    prover = prover_for(GRAPH + recursion, edge=[(k, k + 1) for k in range(100_000)])
    with closing(prover.model):
        assert len(matching(prover, "path", 0, ANY)) == len(matching(prover, "path", ANY, 100_000)) == 100_000


def test_a_proof_is_as_low_as_any():
    prover = prover_for(GRAPH + RECURSIONS[0], edge=[*((k, k + 1) for k in range(9)), (9, 0), (2, 7)])
    assert [fact.row[1] for fact in prover.chain_below(Fact("path", (0, 9)))] == [8, 7, 2, 1]


def test_a_witness_and_a_record_are_proved():
    text = """
        .type Pair = [a: number, b: number]
        .decl price(item: symbol, cost: number) .decl best(item: symbol, pair: Pair)
        best(item, [least, count : { price(_, _) }]) :- least = min cost : { price(item, cost) }.
    """
    facts = {"price": [("x", 5), ("y", 3)]}
    prover = prover_for(text, **facts)
    Replay(prover.model.program, facts, facts).check(prover, Fact("best", ("y", (3, 2))))
    assert prover.derivation(Fact("best", ("x", (5, 2)))) is None


def test_relations_of_every_kind_can_be_asked_twice():
    text = """
        .decl same(a: number, b: number) eqrel  same(1, 2). same(2, 3).
        .decl one(a: number, b: number) choice-domain a  one(a, b) :- same(a, b), b = 3.
        .decl least(a: number) least(a) :- same(a, _). least(a) <= least(b) :- b < a.
        .decl twice(a: number, b: number) inline  twice(a, 2 * a) :- a > 0.
        .decl doubled(b: number) doubled(b) :- least(a), twice(a, b).
    """
    prover = prover_for(text)
    for _ in range(2):
        assert matching(prover, "same", 3, ANY) == [(3, 1), (3, 2), (3, 3)]
        assert matching(prover, "one", 2, ANY) == [(2, 3)]
        assert matching(prover, "doubled", ANY) == [(2,)]
    assert prover.derivation(Fact("doubled", (2,))).premises == [("least", (1,)), ("twice", (1, 2))]


def test_a_fault_leaves_no_half_computed_relation():
    text = ".decl n, ratio(a: number) ratio(6 / a) :- n(a)."
    prover = prover_for(text, n=[(1,), (0,)])
    for _ in range(2):
        with pytest.raises(LoomlogError, match="divides by zero"):
            matching(prover, "ratio", ANY)
    assert matching(prover, "n", ANY) == [(0,), (1,)]

"""Proofs of facts about real inputs, and the reasons for facts that do not hold."""

import json
import re
from random import Random

import pytest

from loomlog.datalog.asking.conditions import Fact
from loomlog.datalog.engine import Engine
from loomlog.datalog.language.strata import needs_of, reachable
from loomlog.questions.explanation import explain
from loomlog.questions.explanation_display import explanation_as_text
from support.asking import VIEWS, loomlog, session
from support.driver import refusal
from support.needs import PROJECT, share, shared
from support.replay import Replay


def steps_of(step):
    return [step, *(inner for each in step.steps for inner in steps_of(each))]


@pytest.mark.parametrize(
    ("file", "level"),
    share(
        [("kernels/nussinov.mlir", None), ("witnesses/buffer-215885.ll", None), ("witnesses/clock.ll", "machine")], 2
    ),
)
def test_sampled_proofs_replay_step_by_step(file, level):
    opened = session(shared(f"corpus/{file}").read_text(), file, level, target="gfx1100")
    program, facts, random = opened.model.program, opened.model.facts, Random(0)
    public = [name for name in opened.relations if name in opened.library.public and name not in facts]
    public.remove("first_address")  # `Replay` knows no branches of types, and no choice
    used = reachable(needs_of(program.rules), public)
    needed = [name for name in sorted(used) if "inline" not in program.relations[name].qualifiers]
    rows = Engine(program, needed, optimize=False).run(facts)
    replay = Replay(program, {name: set(given) for name, given in facts.items()}, rows)
    for name in public:
        assert sorted(opened.rows(name)) == sorted(rows[name])
        for row in random.sample(sorted(rows[name]), min(4, len(rows[name]))):
            replay.check(opened.prover, Fact(name, row))
    assert len(replay.checked) > 30


def test_each_step_has_its_rule_and_each_leaf_its_line():
    steps = steps_of(explain(session(), "root_of(%view, _)").step)
    assert [step.text for step in steps if step.kind == "given"] == [
        "view(%view, @f::%a)",
        'port(@f::%a, @f, "memory")',
    ]
    assert [step.source.position[0] for step in steps if step.kind == "given"] == [2, 1]
    for step in (step for step in steps if step.kind == "derived"):
        file, line = step.rule.split(":")
        assert (PROJECT / "rules" / file).read_text().splitlines()[int(line) - 1].startswith(step.text.split("(")[0])


def test_noalias_is_found_to_be_the_reason():
    explanation = explain(session(), "may_alias(%view, %apart)")
    assert not explanation.holds
    assert explanation.because == "`%apart` is `noalias`, so it shares storage with no other root"
    assert explanation.causes[0].labels[0].span.text == "%apart"


@pytest.mark.parametrize("fact", ["write_frontier(@6, _, _)", "inside(@3, @4)", "mine(_)", "may_alias(%b, %apart)"])
def test_internal_relations_appear_only_in_full(fact):
    opened = session()
    opened.define("mine(Op) :- read_frontier(Op, _, _), writes(Op).")
    internal = set(opened.relations) - {*opened.library.public, "mine", "writes"}

    def named(full):
        steps = steps_of(explain(opened, fact, full).step)
        assert len(steps) > 2
        return {name for step in steps for name in re.findall(r"(\w+)\(", step.text)}

    assert not named(full=False) & internal
    assert named(full=True) & internal


def test_through_negation_and_aggregates():
    opened = session()
    absent = [
        step.text for step in steps_of(explain(opened, "partition(%b, _)").step) if step.kind in ("absent", "missing")
    ]
    assert {"separate(%b, _)", "noalias(%b)"} <= set(absent)
    opened.define('busy(F) :- function(F, _), count : { effect(Op, "write"), function_of(Op, F) } > 1.')
    _, counted = explain(opened, "busy(@f)").step.steps
    assert counted.text == "(count : {...}, which is 2) > 1"
    assert sorted(step.text for step in counted.steps)[:2] == [f'effect(memref.store@{k}:3, "write")' for k in (4, 5)]
    assert explain(opened, "busy(@g)").because == "a rule needs (count : {...}, which is 0) > 1"


def test_a_long_chain_is_folded_unless_all_is_asked_for():
    stores = "memref.store %v, %m[] : memref<f32>\n" * 20
    opened = session(f"func.func @f(%m: memref<f32>, %v: f32) {{\n{stores}return\n}}")
    short = explain(opened, "must_precede(@2, @21)")
    (fold,) = [step for step in steps_of(short.step) if step.kind == "folded"]
    assert "in 17 steps" in fold.text
    assert fold.steps[0].text == "must_precede(memref.store@2:1, memref.store@3:1)"
    assert len(steps_of(short.step)) < 30
    full = steps_of(explain(opened, "must_precede(@2, @21)", full=True).step)
    assert sum(step.text.startswith("must_precede") for step in full) == 19
    assert not any(step.is_cut for step in full)


@pytest.mark.parametrize(("flags", "read"), [("", "%ticks"), ("--level machine --target gfx1100", "{op}")])
def test_why_the_clock_is_no_memory_access(flags, read):
    clock = shared("corpus/witnesses/clock.ll")
    found = loomlog(f"""query {clock} 'effect(Op, "read"), !is_memory_access(Op)' --format json {flags}""").stdout
    ask = f"why {clock} 'is_memory_access({read.format(op=json.loads(found)[0]['Op'])})' {flags}"
    described = json.loads(loomlog(f"{ask} --format json").stdout)
    assert not described["holds"]
    assert re.fullmatch(r'the "read" effect of line \d+ is on something that is not memory', described["because"])
    assert "sendmsg" in described["causes"][0]["places"][0]["text"]
    _, tree = loomlog(f"{ask} --full").stdout.split("\n\n")
    assert max(map(len, tree.splitlines())) <= 80


def test_what_is_not_one_fact():
    opened = session()
    assert "takes one fact" in refusal(explain, opened, "noalias(V), root(V, _)").message
    assert "or `_`" in refusal(explain, opened, "root_of(V, V)").message
    assert explanation_as_text(explain(opened, "noalias(%b)")) == "noalias(%b) does not hold\n\nno noalias(%b)\n"
    assert "first of 2 facts" in loomlog("why - 'root_of(V, @f::%a)'", given=VIEWS).stdout

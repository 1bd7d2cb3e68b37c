"""Random programs, against plain sequential execution."""

import re
from itertools import islice

import pytest

from loomlog.diagnostics import Source
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.functions import entry_points, to_graphs
from loomlog.frontend.mlir.parser import parse
from loomlog.frontend.mlir.places import name_of
from support.driver import ENGINES, RULES, Program, assert_same, build, lower
from support.needs import IS_FULL_SWEEP, share
from support.nests import Nest
from support.rewrites import shuffled, with_gates, without_one_wait

SEEDS = range(16) if IS_FULL_SWEEP else [0, 2, 4, 12, 13, 14, 15]  # these have every form too


@pytest.mark.parametrize("seed", SEEDS)
def test_every_schedule_agrees_with_sequential_execution(seed):
    nest = Nest(seed, plain=seed % 4 == 0)
    lowered = lower(nest.text)
    for number, text in enumerate([lowered, shuffled(with_gates(lowered) if seed % 3 else lowered, seed)]):
        program = Program(text)
        values, aliases, expected = nest.case(number)
        for schedule in range(3):
            assert_same(program.run(*values, aliases=aliases, seed=schedule), expected)
        assert_same(program.run(*values, aliases=aliases, on="cpu"), expected)


@pytest.mark.parametrize("seed", share(range(20, 26), 3))
def test_each_export_keeps_its_root(seed):
    def exported_roots(graph):
        root_of = dict(RULES.entry("lower").conclude(Graphs([graph]))["root_of"])
        return [name_of(root_of[memory]) for memory in graph.terminator.memories]

    nest = Nest(seed, plain=seed % 2 == 0)
    for text in (nest.text, lower(nest.text)):
        module = parse(Source("test.mlir", text))
        assert exported_roots(*to_graphs(module, entry_points(module))) == ["m0", "m1", nest.fresh]


def test_the_programs_have_every_memory_form():
    text = "\n".join(Nest(seed, plain=seed % 4 == 0).text for seed in SEEDS)
    accesses = [
        rf"{op} .*%start {mask}.*i32>, {address}vector<4xi32>$"
        for op in ("load", "store", "atomic_rmw")
        for mask in (" ", "mask")
        for address in ("", "vector<4xindex>, ")
    ]
    accesses += [f"{op} .*{contract}" for op in ("load", "store") for contract in ("atomic_access", "is_volatile")]
    accesses += ["atomic_rmw .* : memref<16xi32>$", "cmpxchg", "fence"]
    assert [form for form in accesses if not re.search(f"dataflow.{form}", text, re.MULTILINE)] == []


@pytest.mark.parametrize("seed", share(range(40, 44), 3))
def test_lowered_text_builds_to_the_same_bytes(seed):
    text = Nest(seed, plain=seed % 2 == 0).text
    assert build(text) == build(lower(text))


def test_a_missing_wait_is_a_race_under_every_schedule_or_changes_nothing():
    races = harmless = 0
    for nest in sorted(map(Nest, range(100, 160)), key=lambda nest: len(nest.text))[:10]:
        values, aliases, expected = nest.case(0)
        for text in islice(without_one_wait(lower(nest.text)), 8):
            program = Program(text, check=False)
            attempts = [program.attempt(*values, aliases=aliases, seed=schedule) for schedule in range(3)]
            codes = [[diagnostic.code for diagnostic in outcome.diagnostics] for outcome, _ in attempts]
            if codes[0]:
                assert codes == [["race"]] * 3
                races += 1
            else:
                for _, saved in attempts:
                    assert_same(saved, expected)
                harmless += 1
    assert races >= 5
    assert harmless >= 5


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize(("condition", "tests"), [("%no", 1), ("%never", 1), ("%again", 2)])
def test_a_while_whose_condition_is_not_computed_in_it(condition, tests, on):
    """The allocation is ready while the loop waits for its exit lane, and is used after the loop."""
    text = f"""func.func @f(%never: i1, %yes: i1, %one: i32, %m: memref<2xi32>) -> i32 {{
      %r = scf.while (%again = %yes) : (i1) -> i32 {{
        %no = arith.constant false
        %n = affine.load %m[0] : memref<2xi32>
        %more = arith.addi %n, %one : i32
        scf.if {condition} {{
          affine.store %more, %m[0] : memref<2xi32>
        }} else {{
          affine.store %more, %m[1] : memref<2xi32>
        }}
        %last = affine.load %m[1] : memref<2xi32>
        scf.condition({condition}) %last : i32
      }} do {{
      ^bb0(%unused: i32):
        scf.yield %never : i1
      }}
      %cell = memref.alloca() : memref<i32>
      memref.store %r, %cell[] : memref<i32>
      %out = memref.load %cell[] : memref<i32>
      return %out : i32
    }}"""
    assert_same(Program(text).run(False, True, 1, [0, 0], on=on), {"arg3": [tests - 1, tests], "result0": tests})

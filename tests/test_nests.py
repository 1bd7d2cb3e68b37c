"""Random programs, against plain sequential execution."""

from itertools import islice

import pytest

from support.driver import ENGINES, Program, assert_same, build, lower
from support.nests import Nest
from support.rewrites import shuffled, with_gates, without_one_wait


@pytest.mark.parametrize("seed", range(20))
def test_every_schedule_agrees_with_sequential_execution(seed):
    nest = Nest(seed, plain=seed % 4 == 0)
    lowered = lower(nest.text)
    for number, text in enumerate([lowered, shuffled(with_gates(lowered) if seed % 3 else lowered, seed)]):
        program = Program(text)
        values, aliases, expected = nest.case(number)
        for schedule in range(3):
            assert_same(program.run(*values, aliases=aliases, seed=schedule), expected)
        assert_same(program.run(*values, aliases=aliases, on="cpu"), expected)


@pytest.mark.parametrize("seed", range(40, 44))
def test_lowered_text_builds_to_the_same_bytes(seed):
    text = Nest(seed, plain=seed % 2 == 0).text
    assert build(text) == build(lower(text))


def test_a_missing_wait_is_a_race_under_every_schedule_or_changes_nothing():
    races = harmless = 0
    for nest in sorted(map(Nest, range(100, 160)), key=lambda nest: len(nest.text))[:10]:
        values, aliases, expected = nest.case(0)
        for text in islice(without_one_wait(lower(nest.text)), 8):
            program = Program(text)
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

"""Loops and branches recovered from blocks, against following the blocks in Python."""

import operator
import random

import numpy as np
import pytest

import loomlog
from loomlog.diagnostics import LoomlogError
from support.flow_graphs import CELLS, MASK, followed, random_blocks, text_of
from support.needs import share


@pytest.mark.parametrize("seed", share(range(40), 9))
def test_any_graph_of_blocks_computes_what_following_it_does(seed):
    blocks, rng = random_blocks(seed), random.Random(seed)
    lowered = loomlog.loads(loomlog.loads(text_of(blocks), optimize=bool(seed % 2)).lower())
    assert not lowered.check()
    for on in ["simulator"] * 3 + ["cpu"] * (seed % 4 == 0):
        cells = [rng.randrange(100) for _ in range(CELLS)]
        run = lowered.run(np.array(cells, np.int32), 9, on=on)
        assert (int(run.results[0]) & MASK, run.memrefs[0].view(np.uint32).tolist()) == followed(blocks, cells, 9)


RELATIONS = {"ne": operator.ne, "lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}


def counting(name, predicate, step, place, flags="", guard=None):
    """Gives the sum of an `i8` counter, and where it stopped."""
    work = f"""
      %wide = arith.extsi %i : i8 to i32
      %more = arith.addi %sum, %wide : i32
      %next = arith.addi %i, %step {flags} : i8"""
    before = f"""
      %go = arith.cmpi {predicate}, %i, %limit : i8
      cf.cond_br %go, ^body, ^end(%sum, %i : i32, i8)
    ^body: {work}
      cf.br ^loop(%more, %next : i32, i8)"""
    after = f"""{work}
      %go = arith.cmpi {predicate}, %next, %limit : i8
      cf.cond_br %go, ^loop(%more, %next : i32, i8), ^end(%more, %next : i32, i8)"""
    enter = "^loop(%zero, %first : i32, i8)"
    guarded = f"%any = arith.cmpi {guard}, %first, %limit : i8\ncf.cond_br %any, {enter}, ^end(%zero, %first : i32, i8)"
    return f"""
    func.func @{name}(%first: i8, %limit: i8) -> (i32, i8) {{
      %zero = arith.constant 0 : i32
      %step = arith.constant {step} : i8
      {guarded if guard else f"cf.br {enter}"}
    ^loop(%sum: i32, %i: i8): {before if place == "before" else after}
    ^end(%total: i32, %last: i8):
      return %total, %last : i32, i8
    }}"""


def counted(predicate, step, place, guard, first, limit):
    """None if it does not end. Otherwise the results, and whether the counter wrapped round."""

    def holds(predicate, number):
        return RELATIONS[predicate[-2:]](*(each % 256 if predicate[0] == "u" else each for each in (number, limit)))

    total, i, wraps = 0, first, False
    goes_on = (not guard or holds(guard, i)) and (place == "after" or holds(predicate, i))
    for _ in range(300):
        if not goes_on:
            return [total, i], wraps
        total, i, wraps = total + i, (i + step + 128) % 256 - 128, wraps or not -128 <= i + step < 128
        goes_on = holds(predicate, i)
    return None


NSW = "overflow<nsw>"
LOOPS = [  # and whether each can be a `for`
    (("slt", 1, "before", "", None), True),
    (("slt", 3, "before", NSW, None), True),
    (("slt", 3, "before", "", None), False),
    (("ule", 2, "before", "", None), True),
    (("sgt", -1, "before", "", None), True),
    (("ne", 1, "before", "", None), True),
    (("ne", 1, "after", NSW, None), True),
    (("ne", -2, "after", NSW, None), True),
    (("ne", 1, "after", "", None), False),
    (("ne", -1, "after", "", "ne"), True),
    (("slt", 1, "after", NSW, None), False),
    (("slt", 1, "after", "", "slt"), True),
    (("slt", 1, "after", "", "sle"), False),
    (("ult", 1, "after", "", "slt"), False),
    (("ult", 1, "after", "", "ult"), True),
]


@pytest.mark.parametrize(("shape", "is_counted"), LOOPS)
def test_a_loop_becomes_a_stream_only_where_that_counts_alike(shape, is_counted):
    predicate, step, place, flags, guard = shape
    text = loomlog.loads(counting("f", *shape)).lower()
    assert ("dataflow.stream" in text) == is_counted
    lowered = loomlog.loads(text)
    for first, limit in [(0, 6), (6, 0), (4, 4), (120, 127), (120, -124), (-3, 3)]:
        expected = counted(predicate, step, place, guard, first, limit)
        if expected and not (flags and expected[1]):
            assert [int(each) for each in lowered.run(first, limit).results] == expected[0], (first, limit)


def test_a_loop_that_never_ends_is_no_harm_on_another_path():
    module = loomlog.loads("""
        func.func @f(%hang: i1, %x: i32) -> i32 {
          cf.cond_br %hang, ^spin, ^end
        ^spin:
          cf.br ^spin
        ^end:
          return %x : i32
        }""")
    assert module.run(False, 7).results == [7]


def chain(count, step):
    blocks = "".join(f"^b{n}:\n{step.format(n=n, next=f'^b{n + 1}')}\n" for n in range(count))
    return f"func.func @f(%c: i1, %m: memref<i1>) {{\ncf.br ^b0\n{blocks}^b{count}:\nreturn\n}}"


def test_branches_in_a_row_do_not_nest_but_early_returns_do():
    diamond = "cf.cond_br %c, ^then{n}, {next}\n^then{n}:\nmemref.store %c, %m[] : memref<i1>\ncf.br {next}"
    assert len(loomlog.loads(chain(300, diamond)).query('opcode(Op, "scf.if")')) == 300
    with pytest.raises(LoomlogError, match=r"error\[limit\].*nested more than 200 deep"):
        loomlog.loads(chain(300, "cf.cond_br %c, {next}, ^b300"))

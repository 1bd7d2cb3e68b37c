"""The work of `opt` grows as the accesses do. It is counted in rows that the rules derive, and in Python's calls."""

import cProfile
import pstats
import random

import pytest

from loomlog.backend.llvm_optimizer import rounds
from loomlog.datalog import engine
from support.buffer_text import buffer, function, load, loop, store, when
from support.llvm_ir import counts, opt, remarks


def update(number, offset, of="%r"):
    added = f"%y{number} = add i32 %x{number}, %i"
    return "\n".join([load(offset, of, name=f"%x{number}"), added, store(offset, of, f"i32 %y{number}")])


def constant_offsets(pairs):
    return [loop(*(update(k, 4 * k) for k in range(pairs)))]


def chained_offsets(pairs):
    chain = (f"%a{k + 1} = add nuw i32 %a{k}, 4\n{update(k, f'%a{k}')}" for k in range(pairs))
    return ["%a0 = add i32 %o, 0", loop(*chain)]


def distinct_variables(pairs):
    offsets = (
        f"%v{k} = xor i32 %o, {k}\n%w{k} = and i32 %v{k}, 4\n%a{k} = add i32 %w{k}, {8 * k}" for k in range(pairs)
    )
    return [*offsets, loop(*(update(k, f"%a{k}") for k in range(pairs)))]


def many_buffers(pairs):
    buffers = (
        f"%g{k} = getelementptr i8, ptr addrspace(1) %p, i32 {4 * k}\n{buffer(f'%r{k}', f'%g{k}')}"
        for k in range(pairs)
    )
    return [*buffers, loop(*(update(k, 0, f"%r{k}") for k in range(pairs)))]


def row_of_loops(pairs):
    before = ["i.body", *(f"j{k}.done" for k in range(pairs))]
    return [loop(*(loop(update(k, 4 * k), name=f"j{k}", before=before[k]) for k in range(pairs)))]


def branches(pairs):
    return [loop(*(when("%c", update(k, 4 * k), name=k) for k in range(pairs)))]


def branches_on_one_location(pairs):
    return [loop(*(when("%c", store("%i"), name=k) for k in range(2 * pairs)))]


@pytest.mark.parametrize(
    "shape",
    [
        constant_offsets,
        chained_offsets,
        distinct_variables,
        many_buffers,
        row_of_loops,
        branches,
        branches_on_one_location,
    ],
)
def test_ten_times_the_accesses_are_about_ten_times_the_work(shape, monkeypatch):
    rows = []

    def evaluate(database):
        database.evaluate(profiling=True)
        rows.append(sum(cost.rows for cost in database.costs))

    def work(pairs):
        text, profile = function(*shape(pairs)), cProfile.Profile()
        rows.clear()
        done = profile.runcall(remarks, text)
        assert sum(not remark.code.startswith("kept") for remark in done) >= 2 * pairs
        return sum(rows), pstats.Stats(profile).total_calls, len(rows)

    opt(function())
    monkeypatch.setattr(engine, "evaluate", evaluate)
    small, large = work(20), work(200)
    assert large[0] < 12 * small[0]
    assert large[1] < 10 * small[1]
    assert large[2] == small[2]


def nest(depth, body):
    for k in range(depth):
        body = f"br label %head{k}\nhead{k}:\n{body}\nbr i1 %c, label %head{k}, label %done{k}\ndone{k}:"
    return function(body)


def test_a_load_leaves_a_whole_nest_at_once(monkeypatch):
    monkeypatch.setattr(rounds, "MOST_ROUNDS", 2)
    assert counts(opt(nest(10, update(0, 0).replace("%i", "%o")))) == (1, 1, 0, 0)


def test_the_limits_are_told(monkeypatch):
    assert "nested more than 64 deep" in remarks(nest(65, store()))[0].message
    monkeypatch.setattr(rounds, "MOST_ROUNDS", 2)
    chase = [load(f"%x{k}" if k else 0, name=f"%x{k + 1}") for k in range(3)]
    assert [remark.message for remark in remarks(function(loop(*chase)))][2:] == [
        "stopped rewriting `f` after 2 rounds"
    ]


def touched(access, other, masks):
    """The bytes that it may touch, past its variable if the other has that too."""
    name, constant = access
    return set(range(constant, constant + 4 + (0 if name == other[0] else masks[name])))


def test_the_sets_find_just_the_accesses_that_may_overlap():
    """Each access has a variable of a known range, plus a constant. Plain arithmetic says which ones can meet."""
    rng, functions, expected = random.Random(0), [], []
    for number in range(150):
        masks = {"%lo": rng.choice([0, 3, 12, 60]), "%ln": rng.choice([1, 7, 31])}
        first, *others = [(rng.choice([*masks]), rng.randrange(80)) for _ in range(rng.randint(2, 4))]
        lines = [f"{name} = and i32 %{name[2]}, {mask}" for name, mask in masks.items()]
        lines += [f"%a{k} = add i32 {name}, {constant}" for k, (name, constant) in enumerate([*others, first])]
        between = [store(f"%a{k}") for k in range(len(others))]
        reads = [load(f"%a{len(others)}", name=name) for name in ("%x", "%y")]
        functions.append(function(*lines, reads[0], *between, reads[1]).replace("@f(", f"@f{number}("))
        expected.append(
            any(other != first and touched(other, first, masks) & touched(first, other, masks) for other in others)
        )
    assert ["%y = call" in each for each in opt("\n".join(functions)).split("define ")[1:]] == expected
    assert 30 < sum(expected) < 120

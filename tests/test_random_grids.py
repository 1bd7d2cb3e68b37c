"""Random kernels against lockstep execution in Python, and random functions against their own sequential run."""

import re
from collections import defaultdict
from itertools import count, product
from random import Random

import numpy as np

from loomlog.diagnostics import LoomlogError
from support.driver import Program, assert_same, lower

GROUPS, SIZE = 2, 4
GLOBAL, SHARED = "memref<8xindex>", "memref<4xindex, 3>"
PLACES = {  # a memref, the subscript as an affine expression, and the same in Python
    "own": ("m", "symbol(%g)", lambda t, g, i: g),
    "next": ("m", "symbol(%g) - symbol(%t) + (symbol(%t) + %i) mod 4", lambda t, g, i: g - t + (t + i) % 4),
    "far": ("m", "7 - symbol(%g)", lambda t, g, i: 7 - g),
    "slot": ("w", "symbol(%t)", lambda t, g, i: t),
    "neighbour": ("w", "(symbol(%t) + 1) mod 4", lambda t, g, i: (t + 1) % 4),
    "first": ("w", "0", lambda t, g, i: 0),
}


def random_steps(seed):
    random = Random(seed)
    kinds = random.choices(["load", "store", "barrier"], [2, 2, 4], k=random.randint(3, 8))
    return [(kind, *random.choices([*PLACES], [4, 2, 0.3, 4, 3, 0.5])) for kind in kinds]


def kernel_of(steps):
    """Each work-item takes the steps twice. A load adds to its total, and a store writes that."""
    lines = []
    for k, (kind, place) in enumerate(steps):
        name, subscript, _ = PLACES[place]
        where = f"%{name}[{subscript}] : {GLOBAL if name == 'm' else SHARED}"
        action = {"load": f"%x{k} = affine.load {where}", "store": f"affine.store %s{k}, {where}"}
        lines += [
            action.get(kind, "gpu.barrier"),
            f"%s{k + 1} = arith.addi %s{k}, %{f'x{k}' if kind == 'load' else 'g'} : index",
        ]
    return f"""gpu.module @kernels {{ gpu.func @k(%m: {GLOBAL} {{llvm.noalias}}) workgroup(%w: {SHARED}) kernel {{
  %t = gpu.thread_id x
  %g = gpu.global_id x
  memref.store %g, %w[%t] : {SHARED}
  gpu.barrier
  %total = affine.for %i = 0 to 2 iter_args(%s0 = %g) -> index {{
    {" ".join(lines)}
    affine.yield %s{len(steps)} : index
  }}
  gpu.return
}} }}"""


def in_lockstep(steps, data):
    """The final global memory, and the elements that have a race."""
    touches, data = defaultdict(list), list(data)
    for group in range(GROUPS):
        totals, phase = [group * SIZE + t for t in range(SIZE)], 0
        memories = {"m": data, "w": list(totals)}
        for i, (kind, place) in product(range(2), steps):
            phase += kind == "barrier"
            for t in range(SIZE):
                name, g = PLACES[place][0], group * SIZE + t
                at = PLACES[place][2](t, g, i)
                if kind == "store":
                    memories[name][at] = totals[t]
                if kind != "barrier":
                    touches[name, at, name == "w" and group].append((kind, group, t, phase))
                totals[t] += memories[name][at] if kind == "load" else g
    return data, {
        f"element {at} of `%{name}`"
        for (name, at, _), cell in touches.items()
        for a, b in product(cell, cell)
        if a[0] == "store" and (a[1] != b[1] or (a[2] != b[2] and a[3] == b[3]))
    }


def test_the_simulator_finds_exactly_the_races(seeds=range(20)):
    data, verdicts = np.arange(8) * 100, set()
    for seed in seeds:
        steps = random_steps(seed)
        (expected, races), program = in_lockstep(steps, data), Program(lower(kernel_of(steps), optimize=seed % 2 == 1))
        verdicts.add(bool(races))
        if races and seed % 2 == 0:  # -O may drop the access that races
            found = program.failure(data, grid=GROUPS, block=SIZE, seed=seed)
            assert found.code == "race" and any(element in found.message for element in races), (seed, str(found))
        for options in () if races else ({"seed": seed}, {"on": "cpu"}):
            assert program.run(data, grid=GROUPS, block=SIZE, **options)["arg0"].tolist() == expected, seed
    assert verdicts == {True, False}


def random_function(seed):
    random, names, type = Random(seed), count(), "memref<24x24xindex>"

    def place(counters):
        usual = [*counters, "0", "0"][:2]
        odd = [
            *counters,
            "1",
            *(form.format(c) for c in counters for form in ("{} + 1", "{} * 2", "12 - {}", "{} + 12")),
        ]
        subscripts = [random.choice(odd) if random.random() < 0.2 else each for each in usual]
        return f"%{random.choice('abc')}[{', '.join(subscripts)}] : {type}"

    def statement(counters):
        k = next(names)
        if len(counters) < 3 and random.random() < (0.9, 0.55, 0.2)[len(counters)]:
            first = random.choice(["0", "0", "1", *(f"affine_map<(d0) -> (d0)>({c})" for c in counters)])
            body = " ".join(statement([*counters, f"%i{k}"]) for _ in range(random.choice([1, 1, 2])))
            return f"affine.for %i{k} = {first} to %n step {random.choice([1, 1, 2])} {{\n{body}\n}}"
        amount = random.choice([*counters, "%n"])
        return f"""%x{k} = affine.load {place(counters)}
            %y{k} = arith.addi %x{k}, {amount} : index
            affine.store %y{k}, {place(counters)}"""

    body = " ".join(statement([]) for _ in range(random.choice([1, 1, 2])))
    return f"func.func @f(%n: index, %a: {type}, %b: {type}, %c: {type}) {{\n{body}\nreturn\n}}"


def assert_has_cause(refused, text):
    """These functions have no loop, or else conflicting accesses to one argument."""
    cause = refused.message.removeprefix("`f` cannot be spread over the grid: ")
    assert refused.code == "not-parallel", str(refused)
    if "affine.for" not in text:
        assert cause == "it has no loop that writes to an argument"
        return
    assert cause in ("its iterations may touch the same element", "it would need a barrier across the grid")
    (written,) = {name for label in refused.labels for name in re.findall(r"`(%\w+)`", label.text)}
    assert re.search(rf"affine\.store %\w+, {written}\[", text)


def test_what_is_spread_has_no_race_and_the_same_result(seeds=range(16)):
    values, spread = [5, *np.random.default_rng(0).integers(0, 999, (3, 24, 24))], 0
    for seed in seeds:
        text = random_function(seed)
        lowered = lower(text, assume_noalias=True, optimize=seed % 3 == 0)
        try:
            program = Program(lowered, parallel=True, check=False)
        except LoomlogError as error:
            assert_has_cause(error.diagnostic, text)
        else:
            expected, spread = Program(text, check=False).run(*values), spread + 1
            for block in (2, 27):
                assert_same(program.run(*values, block=block, seed=seed), expected)
    assert len(seeds) / 4 < spread < len(seeds)

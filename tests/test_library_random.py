"""All that the library claims of random subscripts, in both languages, holds when they are plainly evaluated."""

import random
from collections import Counter, defaultdict
from itertools import combinations, product

import pytest

import loomlog
from support.driver import errors, lower
from support.subscripts import Nest, Undefined

STORES = (
    'effect(A, "write"), function_of(A, F), function(F, Name), '
    'X = count : { effect(S, "write"), function_of(S, F), S < A }'
)
OTHER = 'Y = count : { effect(T, "write"), function_of(T, F), T < B }'
GOALS = {
    "ranges": "signed_range(V, X, Y), result(Op, _, V), value_name(V, Z), function_of(Op, F), function(F, Name)",
    "same": f"{STORES}, location_of(A, B), {OTHER}, Z = 0",
    "apart": f"{STORES}, independent(A, B, -1, _), {OTHER}, Z = 0",
    "carried": f"{STORES}, loop_carried(L, A, B, D), {OTHER}, "
    "Inner = count : { examined_loop(_, M), function_of(M, F), M < L }, Z = D * 2 + Inner",
}


def claims(nests, language):
    text = "".join(getattr(nest, language)(f"f{seed}") for seed, nest in nests.items())
    module, found = loomlog.loads(text, language=language), defaultdict(lambda: defaultdict(set))
    for kind, goal in GOALS.items():
        for row in module.query(goal):
            found[int(row["Name"][1:])][kind].add((row["X"], row["Y"], row["Z"]))
    return found


def runs(nest, language):
    """Those that are defined. A subscript of MLIR must be in bounds."""
    rng = random.Random(0)
    edges = [127, -128, 100, 2**31 - 1, -(2**31), 2**16, 2**30] if nest.bits < 64 else [127, 2**20]
    for n, p in [(rng.randint(-1, 9), rng.randint(-3, 9)) for _ in range(8)] + [
        (3, rng.choice(edges)),
        (rng.choice(edges), 5),
    ]:
        try:
            run = list(nest.iterations(n, p))
        except Undefined:
            continue
        if language == "llvm" or all(0 <= values[name] < 2**40 for _, values in run for name in nest.subscripts):
            yield run


def check(nest, claimed, run):
    least = {(x, y, z % 2): z // 2 for x, y, z in claimed["carried"]}
    touched = defaultdict(list)
    for iteration, values in run:
        for low, high, name in claimed["ranges"]:
            value = values.get(name[1:], low)
            assert low <= value <= high or high >= 2**59, f"{name} is {value}"
        cells = [values[name] * nest.bits // 8 % 2**64 for name in nest.subscripts]
        assert all(cells[x] == cells[y] for x, y, _ in claimed["same"])
        assert all(cells[x] != cells[y] for x, y, _ in claimed["apart"])
        for store, cell in enumerate(cells):
            touched[cell].append((iteration, store))
    for accesses in touched.values():
        for (first, x), (second, y) in combinations(accesses[:40], 2):
            if first != second:
                level = int(first[0] == second[0])
                assert least.get((x, y, level), 2**40) <= second[level] - first[level], (x, y, first, second)


def trial(seeds):
    """How many proofs there were, of each kind and in each language."""
    nests, proofs = {seed: Nest(seed) for seed in seeds}, Counter()
    for language in ("mlir", "llvm"):
        found = claims(nests, language)
        for seed, nest in nests.items():
            claimed = found[seed]
            for run in runs(nest, language):
                try:
                    check(nest, claimed, run)
                except AssertionError as error:
                    pytest.fail(f"seed {seed}: {error}\n{getattr(nest, language)('f')}")
            pairs = {*product(range(len(nest.subscripts)), range(len(nest.subscripts)), (0,))}
            outer = len(pairs - {(x, y, z % 2) for x, y, z in claimed["carried"]})
            proofs[language, "flattened" if nest.is_flattened else "carried"] += outer
            proofs[language, "apart"] += len(claimed["apart"])
            proofs[language, "same"] += sum(x != y for x, y, _ in claimed["same"])
    return proofs


def test_what_is_claimed_holds_and_much_is_claimed():
    proofs = trial(range(150))
    assert len(proofs) == 8
    assert min(proofs.values()) >= 5, proofs


def test_check_proves_again_what_the_optimizer_proved():
    text = "".join(Nest(seed).mlir(f"f{seed}") for seed in range(150, 190))
    assert errors(lower(text, optimize=True)) == []

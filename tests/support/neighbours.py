"""Random loops in a row that sweep the same arrays, with plain Python as their oracle.

`python -m support.neighbours FIRST LAST`, in `tests/`, tries many.
"""

import gc
import sys
from itertools import count
from random import Random

import numpy as np

from loomlog.cli import GC_THRESHOLDS
from loomlog.dialect import marks
from support.driver import Program, assert_same, lower
from support.trials import findings

ROWS, COLUMNS, MIDDLE = 400, 3, 200
SIZES = (0, 1, 2, 3, 5, 9, 31, 34, 45)


class Neighbours:
    """Each statement is written twice: as MLIR, and as Python. Its arguments are three sizes and three arrays."""

    def __init__(self, seed):
        self._seed, self._random, self._names = seed, Random(seed), count()
        pick = self._random.choice
        self._layout = pick(["vector", "vector", "matrix", "matrix", "flat"])
        rows = pick([ROWS, "?"])
        self._type = {"vector": f"memref<{rows}xi64>", "matrix": f"memref<{rows}x{COLUMNS}xi64>"}.get(
            self._layout, "memref<?xi64>"
        )
        self._counter = pick(["index"] * 5 + ["i32", "i32", "i64", "i16"])
        self._stride, self._step = pick([1, 1, 1, 1, 2, -1, -1]), pick([1, 1, 1, 2, 3])
        self._mlir, self._python, self._depth = [], ["def run(n, m, t, a, b, c):"], 1
        self._outer(pick([0, 1, 1, 1, 2]), None)
        arrays = ", ".join(f"%{name}: {self._type} {{llvm.noalias}}" for name in "abc")
        sizes = ", ".join(f"%{name}: {self._counter}" for name in "nmt")
        self.text = "\n".join([f"func.func @f({sizes}, {arrays}) {{", *self._mlir, "  return", "}"])

    def case(self, number):
        random = np.random.default_rng([self._seed, number])
        sizes = [int(random.choice(SIZES)), int(random.choice(SIZES)), int(random.choice([0, 1, 2, 3, 3, 4]))]
        sizes[1] = sizes[random.integers(2)] if number else sizes[0]
        shape = {"vector": ROWS, "matrix": (ROWS, COLUMNS), "flat": ROWS * COLUMNS}[self._layout]
        arrays = [random.integers(0, 40, shape) for _ in "abc"]
        scope, results = {}, [array.copy() for array in arrays]
        exec("\n".join(self._python), scope)
        with np.errstate(over="ignore"):
            scope["run"](*sizes, *results)
        type = np.dtype("int64" if self._counter == "index" else f"int{self._counter[1:]}").type
        return [*map(type, sizes), *arrays], {f"arg{k}": result for k, result in enumerate(results, 3)}

    def _chance(self, probability):
        return self._random.random() < probability

    def _line(self, mlir, python):
        self._mlir.append("  " * self._depth + mlir)
        self._python.append("  " * self._depth + python)

    def _value(self, mlir, python):
        name = f"v{next(self._names)}"
        self._line(f"%{name} = {mlir}", f"{name} = {python}")
        return name

    def _number(self, number, type):
        return self._value(f"arith.constant {number} : {type}", number)

    def _apply(self, symbol, left, right, type):
        right = right if isinstance(right, str) else self._number(right, type)
        op = {"+": "addi", "*": "muli", "&": "andi"}[symbol]
        return self._value(f"arith.{op} %{left}, %{right} : {type}", f"{left} {symbol} {right}")

    def _cast(self, value, type, wanted):
        op = "index_cast" if "index" in (type, wanted) else "trunci"
        return value if type == wanted else self._value(f"arith.{op} %{value} : {type} to {wanted}", f"int({value})")

    def _block(self, mlir, python, body):
        self._line(f"{mlir} {{", f"{python}:")
        self._depth += 1
        body()
        self._depth -= 1
        self._line("}", "pass")

    def _for(self, first, limit, step, type, body):
        name, step = f"i{next(self._names)}", self._number(step, type)
        first, limit = (each if isinstance(each, str) else self._number(each, type) for each in (first, limit))
        head = f"scf.for %{name} = %{first} to %{limit} step %{step}{'' if type == 'index' else f' : {type}'}"
        self._block(head, f"for {name} in range({first}, {limit}, {step})", lambda: body(name))

    def _maybe_guarded(self, value, body, probability=0.1):
        if not self._chance(probability):
            return body()
        type = self._counter
        test = self._value(f"arith.cmpi ne, %{value}, %{self._number(2, type)} : {type}", f"{value} != 2")
        return self._block(f"scf.if %{test}", f"if {test}", body)

    def _outer(self, depth, counter):
        pick = self._random.choice
        if depth:
            step = pick([1, 1, 1, 2])
            self._for(
                pick([0, 0, 1, -1]), pick(["t", "t", 3]), step, self._counter, lambda i: self._outer(depth - 1, i)
            )
        sweeps = pick([0, 0, 1]) if depth else pick([1, 2, 2, 3]) if counter else pick([2, 3])
        if sweeps:
            self._maybe_guarded(pick(["n", "n", counter or "t"]), lambda: self._sweeps(sweeps, counter), 0.25)

    def _sweeps(self, total, outer):
        for _ in range(total):
            self._maybe_guarded(self._random.choice(["m", outer or "t"]), lambda: self._sweep(outer))

    def _sweep(self, outer):
        pick, type = self._random.choice, self._counter
        first, limit = pick([0, 0, 0, 0, 1, 2, -2, "t"]), pick(["n", "n", "n", "m", 6, 40])
        if self._chance(0.2) and isinstance(limit, str):
            limit = self._apply("+", limit, pick([-1, -2, outer or 1]), type)
        elif self._chance(0.05):
            loaded = self._load(pick("abc"), self._number(MIDDLE, "index"), None)
            limit = self._cast(self._apply("&", loaded, 7, "i64"), "i64", type)
        step = self._step if self._chance(0.9) else pick([1, 2])
        self._for(first, limit, step, type, lambda i: self._row(i, outer))

    def _row(self, counter, outer):
        row = self._apply("*", self._cast(counter, self._counter, "index"), self._stride, "index")
        if outer and self._chance(0.1):
            row = self._apply("+", row, self._cast(outer, self._counter, "index"), "index")
        if self._layout != "vector" and self._chance(0.7):
            self._for(0, self._random.choice([2, COLUMNS]), 1, "index", lambda j: self._update(row, j))
        else:
            self._maybe_guarded(counter, lambda: self._update(row, None))

    def _element(self, array, row, column):
        column = column or self._number(1, "index")
        if self._layout == "flat":
            row = self._apply("+", self._apply("*", row, COLUMNS, "index"), column, "index")
        subscripts = [row, column] if self._layout == "matrix" else [row]
        return (
            f"%{array}[{', '.join(f'%{each}' for each in subscripts)}] : {self._type}",
            f"{array}[{', '.join(subscripts)}]",
        )

    def _load(self, array, row, column):
        mlir, python = self._element(array, row, column)
        return self._value(f"memref.load {mlir}", python)

    def _update(self, row, column):
        pick = self._random.choice

        def near(*offsets):
            moving = row if self._chance(0.97) else self._apply("*", row, pick([0, -1]), "index")
            return self._apply("+", moving, MIDDLE + pick(offsets), "index")

        total, target = self._number(self._random.randrange(1, 9), "i64"), pick("abc")
        for array in self._random.choices("abc", k=pick([0, 1, 1, 2, 3])):
            offsets = (0,) if array == target and self._chance(0.8) else (0, 0, 1, -1, 2, -3, 6)
            total = self._apply(
                "+", self._apply("*", total, 3, "i64"), self._load(array, near(*offsets), column), "i64"
            )
        mlir, python = self._element(target, near(0, 0, 0, 0, 1, -1), column)
        self._line(f"memref.store %{total}, {mlir}", f"{python} = {total}")


def trial(seed, on_cpu=False):
    """Returns how many queues of posts the graph has."""
    nest = Neighbours(seed)
    text = lower(nest.text, optimize=True)
    program = Program(text)
    found = findings(program)
    assert not found, str(found[0])
    for case, options in enumerate([{"fifo_depth": 2}, {}, {"fifo_depth": 2}, *[{"on": "cpu"}] * on_cpu]):
        values, expected = nest.case(case)
        assert_same(program.run(*values, seed=case, **options), expected)
    return text.count(marks.LEAST_DEPTHS)


if __name__ == "__main__":
    seeds, wrong, posting = range(*map(int, sys.argv[1:])), 0, 0
    gc.set_threshold(*GC_THRESHOLDS)
    for seed in seeds:
        try:
            posting += bool(trial(seed, on_cpu=seed % 5 == 0))
        except Exception as error:
            wrong += 1
            print(f"seed {seed}: {type(error).__name__}: {str(error).strip()[:200]}", flush=True)
    print(f"{wrong} of {len(seeds):,} programs went wrong, and {posting:,} of the others post and wait")
    sys.exit(bool(wrong))

"""Random nests of `if`, `for` and `while` over views, each written twice: as MLIR, and as plain Python."""

from itertools import count
from random import Random
from typing import NamedTuple

import numpy as np

SIZE = 16
WHOLE = f"memref<{SIZE}xi32>"
_BINARY = {"addi": "+", "subi": "-", "muli": "*", "xori": "^"}


class View(NamedTuple):
    """In Python a view is a NumPy view, so NumPy does the address arithmetic."""

    name: str
    type: str
    shape: tuple


class Scope(NamedTuple):
    values: list
    conditions: list
    views: list

    def inner(self, *values):
        return Scope([*self.values, *values], list(self.conditions), list(self.views))


class Nest:
    """A function, or with `plain` a hand-written graph, whose only view is a cast."""

    def __init__(self, seed, plain=False):
        self._random, self._plain, self._numbers = Random(seed), plain, count()
        self._mlir, self._python, self._depth = [], [], 0
        self.noalias = [self._random.random() < 0.4 for _ in range(3)]
        scope = Scope(["a", "b"], [], [View(f"m{k}", WHOLE, (SIZE,)) for k in range(3)])
        self._block(scope, 4)
        if self._random.random() < 0.6:
            self._scratch(scope)
        self._block(scope, 4)
        result = self._binary(scope, self._random.choice(scope.values[-3:]))
        ports = "%a: i32, %b: i32, " + ", ".join(
            f"%m{k}: {WHOLE}" + " {llvm.noalias}" * flag for k, flag in enumerate(self.noalias)
        )
        if plain:
            segments = "input_segments = array<i32: 2, 0, 3>, result_segments = array<i32: 1, 0, 0>"
            head, tail = (
                f"dataflow.graph private @f(%start: none, {ports}) -> i32 attributes {{{segments}}} {{",
                f"dataflow.graph.return %start, %{result} : none, i32",
            )
        else:
            head, tail = f"func.func @f({ports}) -> i32 {{", f"return %{result} : i32"
        self.text = "\n".join([head, *self._mlir, tail, "}"])
        self._code = "\n".join([*self._python, f"result = {result}"])

    def case(self, seed):
        """Arguments, aliases, and what sequential execution gives for them."""
        random = Random(seed)
        scalars = [np.int32(random.randrange(-3, 9)) for _ in "ab"]
        arrays = [np.array([random.randrange(-9, 10) for _ in range(SIZE)], np.int32) for _ in range(3)]
        shared = [k for k, flag in enumerate(self.noalias) if not flag]
        aliases = {k: shared[0] for k in shared[1:] if random.random() < 0.6}
        memories = [array.copy() for array in arrays]
        names = {"np": np, "a": scalars[0], "b": scalars[1]} | {f"m{k}": memories[aliases.get(k, k)] for k in range(3)}
        with np.errstate(over="ignore"):
            exec(self._code, names)
        expected = {f"arg{k + 2}": names[f"m{k}"] for k in range(3)} | {"result0": names["result"]}
        given = [None if k in aliases else array for k, array in enumerate(arrays)]
        return [*scalars, *given], [(k + 2, j + 2) for k, j in aliases.items()], expected

    def _write(self, mlir, python=None):
        self._mlir += [mlir] if mlir else []
        self._python += [" " * self._depth + python] if python else []

    def _name(self):
        return f"v{next(self._numbers)}"

    def _define(self, mlir, python):
        name = self._name()
        self._write(f"%{name} = {mlir}", f"{name} = {python}")
        return name

    def _constant(self, number, type="i32"):
        return self._define(f"arith.constant {number} : {type}", f"np.int32({number})")

    def _value(self, scope):
        return self._random.choice(scope.values[-6:] if self._random.random() < 0.7 else scope.values)

    def _binary(self, scope, left=None):
        left, right, name = left or self._value(scope), self._value(scope), self._random.choice(list(_BINARY))
        return self._define(f"arith.{name} %{left}, %{right} : i32", f"{left} {_BINARY[name]} {right}")

    def _below(self, scope, limit):
        value, modulus = self._value(scope), self._constant(limit)
        return self._define(f"arith.remui %{value}, %{modulus} : i32", f"np.int32(int({value}) % 2**32 % {limit})")

    def _as_index(self, value):
        return self._define(f"arith.index_cast %{value} : i32 to index", value)

    def _less(self, left, right):
        return self._define(f"arith.cmpi slt, %{left}, %{right} : i32", f"{left} < {right}")

    def _element(self, scope):
        view = self._random.choice(scope.views)
        subscripts = [
            self._as_index(self._below(scope, min(size, self._random.choice([2, SIZE])))) for size in view.shape
        ]
        return (
            f"%{view.name}[{', '.join(f'%{s}' for s in subscripts)}] : {view.type}",
            f"{view.name}[{', '.join(subscripts)}]",
        )

    def _load(self, scope):
        mlir, python = self._element(scope)
        scope.values.append(self._define(f"memref.load {mlir}", python))

    def _store(self, scope):
        value, (mlir, python) = self._binary(scope), self._element(scope)
        self._write(f"memref.store %{value}, {mlir}", f"{python} = {value}")

    def _scratch(self, scope):
        name = self._define(f"memref.{'alloc' if self._plain else 'alloca'}() : memref<2xi32>", "np.zeros(2, np.int32)")
        for position, value in enumerate("ab"):
            self._write(
                f"memref.store %{value}, %{name}[%{self._constant(position, 'index')}] : memref<2xi32>",
                f"{name}[{position}] = {value}",
            )
        scope.views.append(View(name, "memref<2xi32>", (2,)))

    def _view(self, scope):
        root = f"m{self._random.randrange(3)}"
        kind = "cast" if self._plain else self._random.choice(["cast", "window", "matrix", "column"])
        if kind == "cast":
            type, shape = "memref<?xi32>", (SIZE,)
            name = self._define(f"memref.cast %{root} : {WHOLE} to {type}", root)
        elif kind == "window":
            start, step = self._as_index(self._below(scope, 6)), self._random.randint(1, 3)
            type, shape = f"memref<4xi32, strided<[{step}], offset: ?>>", (4,)
            name = self._define(
                f"memref.subview %{root}[%{start}] [4] [{step}] : {WHOLE} to {type}", f"{root}[{start}::{step}][:4]"
            )
        else:
            type, shape = "memref<2x8xi32>", (2, 8)
            name = self._define(
                f"memref.expand_shape %{root} [[0, 1]] output_shape [2, 8] : {WHOLE} into {type}",
                f"{root}.reshape(2, 8)",
            )
        if kind == "column":
            column, matrix = self._as_index(self._below(scope, 8)), type
            type, shape = "memref<2xi32, strided<[8], offset: ?>>", (2,)
            name = self._define(
                f"memref.subview %{name}[0, %{column}] [2, 1] [1, 1] : {matrix} to {type}", f"{name}[:, {column}]"
            )
        scope.views.append(View(name, type, shape))

    def _block(self, scope, most):
        simple = [self._load, self._load, self._store, self._store, self._view]
        nested = [self._if, self._if_twice, self._for, self._for, self._while] if self._depth < 3 else []
        for _ in range(self._random.randint(most // 2, most)):
            self._random.choice(simple + nested)(scope)

    def _region(self, scope, target):
        self._depth += 1
        self._write(None, "pass")
        self._block(scope, 3 - self._depth // 2)
        if target:
            value = self._value(scope)
            self._write(f"scf.yield %{value} : i32", f"{target} = {value}")
        self._depth -= 1

    def _if(self, scope, condition=None):
        if condition is None and scope.conditions and self._random.random() < 0.4:
            condition = self._random.choice(scope.conditions)
        condition = condition or self._less(self._value(scope), self._value(scope))
        scope.conditions.append(condition)
        result = self._name() if self._random.random() < 0.6 else None
        self._write(
            f"%{result} = scf.if %{condition} -> (i32) {{" if result else f"scf.if %{condition} {{", f"if {condition}:"
        )
        self._region(scope.inner(), result)
        if result or self._random.random() < 0.5:
            self._write("} else {", "else:")
            self._region(scope.inner(), result)
        self._write("}")
        scope.values.extend([result] if result else [])

    def _if_twice(self, scope):
        """Two branches on one condition, with ops between them that depend on the first."""
        self._if(scope)
        condition = scope.conditions[-1]
        self._store(scope)
        self._load(scope)
        self._if(scope, condition)

    def _for(self, scope):
        bounds = [self._below(scope, 2), self._below(scope, 4), self._constant(self._random.randint(1, 2))]
        on_index = self._random.random() < 0.5
        low, high, step = map(self._as_index, bounds) if on_index else bounds
        counter, carried, init = self._name(), self._name() if self._random.random() < 0.6 else None, self._value(scope)
        head = f"scf.for %{counter} = %{low} to %{high} step %{step}"
        if carried:
            self._write(None, f"{carried} = {init}")
            head = f"%{carried}.out = {head} iter_args(%{carried} = %{init}) -> (i32)"
        self._write(
            head + (" {" if on_index else " : i32 {"),
            f"for {counter} in np.arange({low}, {high}, {step}, dtype=np.int32):",
        )
        self._depth += 1
        counter = self._define(f"arith.index_cast %{counter} : index to i32", counter) if on_index else counter
        self._depth -= 1
        self._region(scope.inner(counter, *[carried] * bool(carried)), carried)
        self._write("}")
        if carried:
            scope.values.append(self._define(f"arith.ori %{carried}.out, %{carried}.out : i32", carried))

    def _while(self, scope):
        fuel, carried, passed, left, result = (self._name() for _ in range(5))
        start, init, zero, one = self._below(scope, 4), self._value(scope), self._constant(0), self._constant(1)
        self._write(None, f"{fuel}, {carried} = {start}, {init}")
        self._write(
            f"%{result}:2 = scf.while (%{fuel} = %{start}, %{carried} = %{init}) : (i32, i32) -> (i32, i32) {{",
            "while True:",
        )
        self._depth += 1
        before = scope.inner(fuel, carried)
        self._block(before, 2)
        condition = self._less(zero, fuel)
        for _ in range(self._random.randrange(3)):
            self._if(before, condition)  # its lanes look like the loop's body and exit
            self._block(before, 1)
        value = self._value(before)
        self._write(f"scf.condition(%{condition}) %{fuel}, %{value} : i32, i32", f"{left}, {passed} = {fuel}, {value}")
        self._write("} do {", f"if not {condition}: break")
        self._write(f"^bb0(%{left}: i32, %{passed}: i32):")
        less = self._define(f"arith.subi %{left}, %{one} : i32", f"{left} - 1")
        self._write(None, f"{fuel} = np.int32({less})")
        self._depth -= 1
        after = scope.inner(passed)
        self._depth += 1
        self._block(after, 2)
        value = self._value(after)
        self._write(f"scf.yield %{less}, %{value} : i32, i32", f"{carried} = {value}")
        self._depth -= 1
        self._write("}")
        scope.values.append(self._define(f"arith.ori %{result}#1, %{result}#1 : i32", passed))

"""Random nests of branches and loops over views, each written twice: as MLIR, and as plain Python."""

from itertools import count
from random import Random
from typing import NamedTuple

import numpy as np

from support.driver import atomic

SIZE = 16
WHOLE = f"memref<{SIZE}xi32>"
_LANES, _SCOPE = "vector<4xi32>", "sync_scope = <system>"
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
    """A function, or with `plain` a hand-written graph, whose only view is a cast.

    After its value it returns `%m0`, a cast of `%m1`, and the allocation `self.fresh`.
    """

    def __init__(self, seed, plain=False):
        self._random, self._plain, self._numbers = Random(seed), plain, count()
        self._mlir, self._python, self._depth = [], [], 0
        self.noalias = [self._random.random() < 0.4 for _ in range(3)]
        scope = Scope(["a", "b"], [], [View(f"m{k}", WHOLE, (SIZE,)) for k in range(3)])
        self._write(None if plain else "%start = ub.poison : none")
        self._block(scope, 4)
        self.fresh = self._scratch(scope)
        cast = self._define(f"memref.cast %m1 : {WHOLE} to memref<?xi32>", "m1")
        self._block(scope, 4)
        result = self._binary(scope, self._random.choice(scope.values[-3:]))
        ports = "%a: i32, %b: i32, " + ", ".join(
            f"%m{k}: {WHOLE}" + " {llvm.noalias}" * flag for k, flag in enumerate(self.noalias)
        )
        exports, types = f"%m0, %{cast}, %{self.fresh}", f"{WHOLE}, memref<?xi32>, memref<2xi32>"
        if plain:
            segments = "input_segments = array<i32: 2, 0, 3>, result_segments = array<i32: 1, 0, 3>"
            head = f"dataflow.graph private @f(%start: none, {ports}) -> (i32, {types}) attributes {{{segments}}} {{"
            tail = f"dataflow.graph.return values(%{result} : i32) streams() memories({exports} : {types})"
            tail += " complete(%start : none)"
        else:
            head, tail = f"func.func @f({ports}) -> (i32, {types}) {{", f"return %{result}, {exports} : i32, {types}"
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
        expected = {f"arg{k + 2}": names[f"m{k}"] for k in range(3)}
        expected |= {f"result{k}": names[name] for k, name in enumerate(["result", "m0", "m1", self.fresh])}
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
        name = self._define("memref.alloc() : memref<2xi32>", "np.zeros(2, np.int32)")
        for position, value in enumerate("ab"):
            self._write(
                f"memref.store %{value}, %{name}[%{self._constant(position, 'index')}] : memref<2xi32>",
                f"{name}[{position}] = {value}",
            )
        scope.views.append(View(name, "memref<2xi32>", (2,)))
        return name

    def _root(self):
        return f"m{self._random.randrange(3)}"

    def _ordered(self, scope):
        """A scalar atomic or volatile access, or a fence."""
        choose, name, root = self._random.choice, self._name(), self._root()
        at, value, other = self._as_index(self._below(scope, 3)), self._value(scope), self._value(scope)
        mlir, python, strong = f"%{root}[%{at}]", f"{root}[{at}]", choose(["acquire", "release", "acq_rel", "seq_cst"])
        form = choose(["load", "store", "volatile load", "volatile store", "atomic_rmw", "cmpxchg", "fence"])
        weak = choose(["monotonic", "acquire" if form == "load" else "release", "seq_cst"])
        contract = "plain_access<is_volatile = true>" if " " in form else f"atomic_access{atomic(weak)}"
        tail = f"%start {{contract = #dataflow.{contract}}} : {WHOLE}"
        if form == "fence":
            self._write(f"dataflow.fence %start {{contract = #dataflow.fence_contract<ordering = {strong}, {_SCOPE}>}}")
        elif form.endswith("store"):
            self._write(f"dataflow.store {mlir} %{value} {tail}", f"{python} = {value}")
        elif form.endswith("load"):
            self._write(f"%{name}, %{name}.done = dataflow.load {mlir} {tail}", f"{name} = {python}")
        elif form == "atomic_rmw":
            kind, operator = choose([("add", "+"), ("xor", "^"), ("or", "|")])
            tail = tail.replace(contract, f"rmw_contract<kind = {kind}, access = {atomic(choose([strong, weak]))}>")
            self._write(f"%{name}, %{name}.done = dataflow.atomic_rmw {mlir} %{value} {tail}", f"{name} = {python}")
            self._write(None, f"{python} {operator}= {value}")
        else:
            orders = f"success_ordering = {weak}, failure_ordering = monotonic, {_SCOPE}, source_alignment_bytes = 4"
            self._write(
                f"%{name}, %{name}.ok, %{name}.done = dataflow.cmpxchg {mlir} %{other} %{value} "
                f"{tail.replace(contract, f'cmpxchg_contract<{orders}>')} -> i1",
                f"{name} = {python}; {python} = {value} if {name} == {other} else {name}",
            )
            scope.conditions.append(self._define(f"arith.ori %{name}.ok, %{name}.ok : i1", f"{name} == {other}"))
        if form != "fence" and not form.endswith("store"):
            scope.values.append(name)

    def _splat(self, scalar, type):
        return self._define(f"vector.broadcast %{scalar} : {type} to vector<4x{type}>", f"np.full(4, {scalar})")

    def _lanes(self, numbers, type):
        return self._define(f"arith.constant dense<{numbers}> : vector<4x{type}>", f"np.array({numbers}, np.int32)")

    def _vector(self, scope):
        """A contiguous or indexed access, perhaps masked."""
        random, name, root = self._random, self._name(), self._root()
        at, types = self._as_index(self._below(scope, 5)), f"{WHOLE}, {_LANES}"
        places, form = f"({at} + np.arange(4))", random.choice(["load", "store", "atomic_rmw"])
        if random.random() < 0.5:
            offsets = [random.randrange(2) for _ in range(4)] if form != "store" else random.sample(range(9), 4)
            first, steps = self._splat(at, "index"), self._lanes(offsets, "index")
            at = places = self._define(f"arith.addi %{first}, %{steps} : vector<4xindex>", f"{first} + {steps}")
            types = f"{WHOLE}, vector<4xindex>, {_LANES}"
        base, steps = self._splat(self._value(scope), "i32"), self._lanes(random.sample(range(-4, 5), 4), "i32")
        data = self._define(f"arith.xori %{base}, %{steps} : {_LANES}", f"{base} ^ {steps}")
        mask = self._define(f"arith.cmpi slt, %{data}, %{steps} : {_LANES}", f"{data} < {steps}")
        masked, active = (f"mask %{mask}", f"np.flatnonzero({mask})") if random.random() < 0.5 else ("", "range(4)")
        step, operands = f"{name}[k] = {root}[{places}[k]]", f"%{root}[%{at}] {f'%{data}' * (form != 'load')} %start"
        if form == "atomic_rmw":
            access = atomic("monotonic", extra=", vector_granularity = per_lane")
            masked += f" {{contract = #dataflow.rmw_contract<kind = sub, access = {access}>}}"
            step += f"; {root}[{places}[k]] -= {data}[k]"
        results = f"%{name}, %{name}.done = " * (form != "store")
        self._write(f"{results}dataflow.{form} {operands} {masked} : {types}", f"{name} = np.zeros(4, np.int32)")
        self._write(None, f"for k in {active}: {step if results else f'{root}[{places}[k]] = {data}[k]'}")
        if results:
            lane = random.randrange(4)
            scope.values.append(self._define(f"vector.extract %{name}[{lane}] : i32 from {_LANES}", f"{name}[{lane}]"))

    def _parallel(self, scope):
        """Each lane updates an element of its own."""
        root, lane, first, value = self._root(), self._name(), self._as_index(self._below(scope, 4)), self._value(scope)
        lanes, stride = self._random.randrange(4), self._random.randint(1, 3)
        self._write(
            f"scf.forall (%{lane}) = (0) to ({lanes * stride}) step ({stride}) {{",
            f"for {lane} in range(0, {lanes * stride}, {stride}):",
        )
        self._depth += 1
        at = self._define(f"arith.addi %{first}, %{lane} : index", f"{first} + {lane}")
        old = self._define(f"memref.load %{root}[%{at}] : {WHOLE}", f"{root}[{at}]")
        new = self._define(f"arith.subi %{value}, %{old} : i32", f"{value} - {old}")
        self._write(f"memref.store %{new}, %{root}[%{at}] : {WHOLE} }}", f"{root}[{at}] = {new}")
        self._depth -= 1

    def _switch(self, scope):
        chosen, result = self._as_index(self._below(scope, 4)), self._name()
        self._write(f"%{result} = scf.index_switch %{chosen} -> i32", "if False: pass")
        for case in self._random.sample(range(4), self._random.randint(1, 2)):
            self._write(f"case {case} {{", f"elif {chosen} == {case}:")
            self._region(scope.inner(), result)
            self._write("}")
        self._write("default {", "else:")
        self._region(scope.inner(), result)
        self._write("}")
        scope.values.append(result)

    def _view(self, scope):
        root = self._root()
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
        simple = [self._load, self._store, self._view, self._ordered, self._vector, self._parallel]
        nested = [self._if, self._if_twice, self._switch, self._for, self._while] if self._depth < 3 else []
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

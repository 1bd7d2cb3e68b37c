"""Random loops whose subscripts are data, each with its meaning in plain Python."""

from random import Random

import numpy as np

CELLS, STEPS, ROWS = 12, 30, 2


class Scatter:
    """Updates, stores and loads of `%h`, in and out of branches, at subscripts that often meet."""

    def __init__(self, seed):
        self.seed, self._random, self._names = seed, Random(seed), iter(range(10**6))
        random = self._random
        self._shape = random.choice([(CELLS,), (CELLS,), (ROWS, CELLS)])
        extents = [random.choice([str(extent), "?"]) for extent in self._shape]
        self._type = f"memref<{'x'.join(extents)}xi32>"
        self._lines, self._source = [], ["def f(p, w, h, n):", " total = 0"]
        self._rounds = random.choice([1, 1, 3])
        self._source += [f" for r in range({self._rounds}):", "  for i in range(n):"]
        self._depth = 3
        self._values = [self._load("w", "i")]
        self._subscripts = [self._subscript() for _ in range(random.randint(1, 3))]
        for _ in range(random.randint(1, 3)):
            self._statement(2)
        self._source += [f"   total += {self._values[-1]}", " return total"]
        loop = f"""%sum = scf.for %i = %c0 to %n step %c1 iter_args(%before = %outer) -> i32 {{
          {chr(10).join(self._lines)}
          %after = arith.addi %before, %{self._values[-1]} : i32
          scf.yield %after : i32
        }}"""
        rounds = f"""%total = scf.for %r = %c0 to %c3 step %c1 iter_args(%outer = %k0) -> i32 {{
          {loop}
          scf.yield %sum : i32
        }}
        return %total : i32"""
        once = f"%outer = arith.constant 0 : i32\n{loop}\nreturn %sum : i32"
        self.text = f"""func.func @f(%p: memref<?xi32> {{llvm.noalias}}, %w: memref<?xi32> {{llvm.noalias}},
            %h: {self._type} {{llvm.noalias}}, %n: index) -> i32 {{
          {chr(10).join(f"%c{k} = arith.constant {k} : index" for k in (0, 1, 2, 3, CELLS))}
          {chr(10).join(f"%k{k} = arith.constant {k} : i32" for k in (0, 1, 255))}
          {rounds if self._rounds > 1 else once}
        }}"""

    def _define(self, mlir, python):
        name = f"v{next(self._names)}"
        self._lines.append(f"%{name} = {mlir}")
        self._source.append(f"{' ' * self._depth}{name} = {python}")
        return name

    def _load(self, memory, at):
        type = self._type if memory == "h" else "memref<?xi32>"
        subscripts = ", ".join(f"%{part}" for part in at.split(", "))
        return self._define(f"memref.load %{memory}[{subscripts}] : {type}", f"int({memory}[{at}])")

    def _below(self, value, extent):
        wide = self._define(f"arith.index_cast %{value} : i32 to index", value)
        return self._define(f"arith.remui %{wide}, %c{extent} : index", f"{wide} % {extent}")

    def _subscript(self):
        random = self._random
        offset = random.randrange(4)
        at = self._define(f"arith.addi %i, %c{offset} : index", f"i + {offset}")
        column = self._below(random.choice(self._values) if random.random() < 0.3 else self._load("p", at), CELLS)
        return column if len(self._shape) == 1 else f"{self._below(random.choice(self._values), ROWS)}, {column}"

    def _statement(self, nesting):
        random = self._random
        kind = random.choice(["update", "update", "store", "load", *["branch"] * nesting])
        if kind == "branch":
            return self._branch(nesting - 1)
        at = random.choice(self._subscripts) if random.random() < 0.8 else self._subscript()
        value = random.choice(self._values)
        if kind != "store":
            self._values.append(old := self._load("h", at))
            added = self._define(f"arith.addi %{old}, %{value} : i32", f"{old} + {value}")
            value = self._define(f"arith.andi %{added}, %k255 : i32", f"{added} & 255")
        if kind != "load":
            subscripts = ", ".join(f"%{part}" for part in at.split(", "))
            self._lines.append(f"memref.store %{value}, %h[{subscripts}] : {self._type}")
            self._source.append(f"{' ' * self._depth}h[{at}] = {value}")
        return None

    def _branch(self, nesting):
        value, known = self._random.choice(self._values), len(self._values)
        test = self._define(f"arith.trunci %{value} : i32 to i1", f"{value} & 1")
        for mlir, python in [(f"scf.if %{test} {{", f"if {test}:"), ("} else {", "else:")][
            : self._random.randint(1, 2)
        ]:
            self._lines.append(mlir)
            self._source.append(" " * self._depth + python)
            self._depth += 1
            self._statement(nesting)
            self._depth -= 1
            del self._values[known:]
        self._lines.append("}")

    def case(self, number):
        """Arguments, aliases and results. Few different subscripts meet near by, and many far apart."""
        random = np.random.default_rng([self.seed, number])
        steps, spread = (STEPS, CELLS) if number == 0 else (random.integers(STEPS), random.integers(1, CELLS))
        p, w = (random.integers(0, high, STEPS + 3, np.int32) for high in (spread, 256))
        h, namespace = random.integers(0, 256, self._shape, np.int32), {}
        exec("\n".join(self._source), namespace)
        final = h.copy()
        total = namespace["f"](p, w, final, steps)
        return [p, w, h, np.int64(steps)], (), {"arg0": p, "arg1": w, "arg2": final, "result0": np.int32(total)}

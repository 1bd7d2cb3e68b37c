"""Random loop nests that store at computed subscripts, in MLIR and in LLVM IR, and their plain execution."""

import random
from typing import NamedTuple

OPERATORS = {
    "add": "addi", "sub": "subi", "mul": "muli", "and": "andi", "or": "ori", "xor": "xori", "shl": "shli",
    "lshr": "shrui", "ashr": "shrsi", "udiv": "divui", "sdiv": "divsi", "urem": "remui", "srem": "remsi",
    "smin": "minsi", "smax": "maxsi", "umin": "minui", "umax": "maxui",
}  # fmt: skip
CASTS = {"sext": "extsi", "zext": "extui", "trunc": "trunci"}


class Undefined(Exception):
    """The run makes poison, so nothing need hold of it."""


def signed(number, bits):
    return (number + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


class Step(NamedTuple):
    name: str
    operator: str
    bits: int
    operands: tuple
    nsw: bool = False


class Loop(NamedTuple):
    counter: str
    first: str
    limit: str
    step: int
    tests_first: bool  # in LLVM IR: in its header, or else at its end, behind a guard


class Nest:
    """Two loops over `i` and `j`, with the arguments `n` and `p`. All that it computes is in the inner loop."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.bits = rng.choice([8, 32, 32, 64, 64])
        self.widths, self.constants, self.steps = dict.fromkeys("npij", self.bits), {}, []
        self.loops = [self._loop("i", ["n", "p"]), self._loop("j", ["n", "n", "n", "i"])]
        self.is_flattened, self.nsw = rng.random() < 0.4, rng.random() < 0.5
        shared = self._expression(2)
        self.subscripts = [self._resized(self._subscript(shared), 64) for _ in range(rng.randint(2, 3))]

    def _constant(self, number, bits=None):
        bits = bits or self.bits
        name = f"c{bits}_{signed(number, bits)}".replace("-", "m")
        self.constants[name], self.widths[name] = signed(number, bits), bits
        return name

    def _loop(self, counter, symbols):
        rng = self.rng
        first = self._constant(rng.choice([0, 0, 0, 1, -2])) if rng.random() < 0.9 else symbols[-1]
        limit = rng.choice(symbols) if rng.random() < 0.7 else self._constant(rng.choice([1, 3, 4, 8]))
        return Loop(counter, first, limit, rng.choice([1, 1, 1, 2, 3]) if self.bits > 8 else 1, rng.random() < 0.5)

    def _emit(self, operator, *operands, bits=None):
        name = f"v{len(self.steps)}"
        self.widths[name] = bits or self.widths[operands[-1]]
        nsw = self.nsw and operator in ("add", "sub", "mul") and self.rng.random() < 0.9
        self.steps.append(Step(name, operator, self.widths[name], operands, nsw))
        return name

    def _resized(self, value, bits):
        if self.widths[value] == bits:
            return value
        cast = "trunc" if bits < self.widths[value] else self.rng.choice(["sext", "sext", "zext"])
        return self._emit(cast, value, bits=bits)

    def _expression(self, depth):
        rng = self.rng
        if depth == 0 or rng.random() < 0.2:
            return rng.choice("iijjnp")
        left, kind = self._expression(depth - 1), rng.random()
        if kind < 0.12:
            narrow = self._resized(left, rng.choice([8, 32, 64]))
            moved = self._emit("add", narrow, self._constant(rng.choice([1, -3, 126]), self.widths[narrow]))
            return self._resized(moved, self.bits)
        if kind < 0.18:
            test = self._emit("slt", left, self._expression(0), bits=1)
            return self._emit("select", test, self._constant(rng.randint(-4, 9)), self._expression(depth - 1))
        if kind < 0.5:
            return self._emit(rng.choice([*OPERATORS][:6] + [*OPERATORS][-4:]), left, self._expression(depth - 1))
        operator = rng.choice([*OPERATORS, "add", "mul", "mul", "and"])
        numbers = [1, 2, 3, 4, 7] + [-1, 0, 16, 64, 127, 1 << self.bits - 1] * (operator in [*OPERATORS][:6])
        return self._emit(operator, left, self._constant(rng.choice(numbers)))

    def _subscript(self, shared):
        rng = self.rng

        def near(value):
            return self._emit("add", value, self._constant(rng.choice([-1, 1, 2]))) if rng.random() < 0.3 else value

        if self.is_flattened:
            row, column = near(rng.choice("iiiij")), near(rng.choice("jjjji"))
            product = self._emit("mul", *rng.sample([row, near(rng.choice("nnnnp"))], 2))
            return near(self._emit(rng.choice(["add"] * 6 + ["sub"]), product, column))
        if rng.random() < 0.5:
            return near(self._emit("add", *rng.sample([shared, self._expression(rng.randint(0, 1))], 2)))
        return near(self._expression(rng.randint(0, 3)))

    def iterations(self, n, p):
        """The numbers of each iteration of the two loops, and all its values."""
        values = self.constants | {"n": signed(n, self.bits), "p": signed(p, self.bits)}
        outer, inner = self.loops
        for k, i in enumerate(range(values[outer.first], values[outer.limit], outer.step)[:24]):
            values["i"] = i
            for m, j in enumerate(range(values[inner.first], values[inner.limit], inner.step)[:24]):
                values["j"] = j
                for step in self.steps:
                    values[step.name] = self._value(step, values)
                yield (k, m), dict(values)

    def _value(self, step, values):
        bits = self.widths[step.operands[-1]]
        *_, a, b = 0, *(values[name] for name in step.operands)
        x, y = a % (1 << bits), b % (1 << bits)
        exact = {
            "add": lambda: a + b, "sub": lambda: a - b, "mul": lambda: a * b, "shl": lambda: a << b,
            "and": lambda: a & b, "or": lambda: a | b, "xor": lambda: a ^ b, "lshr": lambda: x >> b,
            "ashr": lambda: a >> b, "udiv": lambda: x // y, "urem": lambda: x % y,
            "sdiv": lambda: abs(a) // b * (1 if a > 0 else -1), "srem": lambda: abs(a) % b * (1 if a > 0 else -1),
            "smin": lambda: min(a, b), "smax": lambda: max(a, b), "umin": lambda: min(x, y), "umax": lambda: max(x, y),
            "sext": lambda: b, "trunc": lambda: b, "zext": lambda: y, "slt": lambda: a < b,
            "select": lambda: a if values[step.operands[0]] else b,
        }[step.operator]()  # fmt: skip
        if step.nsw and exact != signed(exact, step.bits):
            raise Undefined
        return signed(exact, step.bits)

    def mlir(self, name):
        type, lines = f"i{self.bits}", []
        lines += [f"%{c} = arith.constant {number} : i{self.widths[c]}" for c, number in self.constants.items()]
        for loop in self.loops:
            lines.append(f"%step.{loop.counter} = arith.constant {loop.step} : {type}")
            lines.append(
                f"scf.for %{loop.counter} = %{loop.first} to %{loop.limit} step %step.{loop.counter} : {type} {{"
            )
        for step in self.steps:
            operands, last = ", ".join(f"%{each}" for each in step.operands), f"i{self.widths[step.operands[-1]]}"
            if step.operator in CASTS:
                lines.append(f"%{step.name} = arith.{CASTS[step.operator]} {operands} : {last} to i{step.bits}")
            else:
                written = (OPERATORS | {"slt": "cmpi slt,", "select": "select"})[step.operator]
                lines.append(f"%{step.name} = arith.{written} {operands}{' overflow<nsw>' * step.nsw} : {last}")
        for k, subscript in enumerate(self.subscripts):
            lines.append(f"%at{k} = arith.index_cast %{subscript} : i64 to index")
            lines.append(f"memref.store %n, %a[%at{k}] : memref<?x{type}>")
        header = f"func.func @{name}(%a: memref<?x{type}>, %n: {type}, %p: {type}) {{"
        return "\n".join([header, *lines, "}", "}", "return", "}\n"])

    def llvm(self, name):
        def text(value):
            return str(self.constants.get(value, f"%{value}"))

        def typed(value):
            return f"i{self.widths[value]} {text(value)}"

        type, lines = f"i{self.bits}", []
        for step in self.steps:
            first, *others = step.operands
            if step.operator in CASTS:
                made = f"{step.operator} {typed(first)} to i{step.bits}"
            elif step.operator[1:] in ("min", "max"):
                made = f"call i{step.bits} @llvm.{step.operator}.i{step.bits}({typed(first)}, {typed(others[0])})"
            elif step.operator == "select":
                made = f"select {', '.join(map(typed, step.operands))}"
            else:
                made = (
                    f"{'icmp ' * (step.bits == 1)}{step.operator}{' nsw' * step.nsw} {typed(first)}, {text(others[0])}"
                )
            lines.append(f"%{step.name} = {made}")
        for k, subscript in enumerate(self.subscripts):
            lines += [f"%at{k} = getelementptr {type}, ptr %a, {typed(subscript)}", f"store {type} %n, ptr %at{k}"]
        for c, first, limit, step, tests_first in reversed(self.loops):
            phi = f"%{c} = phi {type} [{text(first)}, %{c}.entry], [%{c}.next, %{c}.latch]"
            advance = [f"br label %{c}.latch", f"{c}.latch:", f"%{c}.next = add nsw {type} %{c}, {step}"]
            again = f"br i1 %{c}.test, label %{c}.{'body' if tests_first else 'head'}, label %{c}.done"
            if tests_first:
                test = f"%{c}.test = icmp slt {type} %{c}, {text(limit)}"
                before, after = (
                    [f"br label %{c}.head", f"{c}.head:", phi, test, again, f"{c}.body:"],
                    [f"br label %{c}.head"],
                )
            else:
                guard = f"%{c}.runs = icmp slt {typed(first)}, {text(limit)}"
                before = [guard, f"br i1 %{c}.runs, label %{c}.head, label %{c}.done", f"{c}.head:", phi]
                after = [f"%{c}.test = icmp slt {type} %{c}.next, {text(limit)}", again]
            lines = [f"br label %{c}.entry", f"{c}.entry:", *before, *lines, *advance, *after, f"{c}.done:"]
        return "\n".join([f"define void @{name}(ptr %a, {type} %n, {type} %p) {{", *lines, "ret void", "}\n"])

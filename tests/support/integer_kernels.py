"""Random kernels of integer arithmetic and divergent control flow, as LLVM IR and as plain Python."""

from itertools import count
from random import Random

from support.work_items import signed

_VECTORS, _SCALARS = 4, 3  # variables; the first differ between work-items
_BINARY = {
    "add": lambda x, y, _: x + y,
    "sub": lambda x, y, _: x - y,
    "mul": lambda x, y, _: x * y,
    "and": lambda x, y, _: x & y,
    "or": lambda x, y, _: x | y,
    "xor": lambda x, y, _: x ^ y,
}
_SHIFTS = {"shl": lambda x, y, _: x << y, "lshr": lambda x, y, _: x >> y, "ashr": lambda x, y, n: signed(x, n) >> y}
_DIVISIONS = {
    "udiv": lambda x, y, _: x // y,
    "urem": lambda x, y, _: x % y,
    "sdiv": lambda x, y, n: abs(signed(x, n)) // y * (-1 if signed(x, n) < 0 else 1),
}
_INTRINSICS = {
    "umin": (2, lambda n, x, y: min(x, y)),
    "umax": (2, lambda n, x, y: max(x, y)),
    "smin": (2, lambda n, x, y: min(signed(x, n), signed(y, n))),
    "smax": (2, lambda n, x, y: max(signed(x, n), signed(y, n))),
    "abs": (1, lambda n, x: abs(signed(x, n))),
    "ctpop": (1, lambda n, x: x.bit_count()),
    "ctlz": (1, lambda n, x: n - x.bit_length()),
    "cttz": (1, lambda n, x: (x & -x).bit_length() - 1 if x else n),
    "bitreverse": (1, lambda n, x: int(f"{x:0{n}b}"[::-1], 2)),
    "bswap": (1, lambda n, x: int.from_bytes(x.to_bytes(n // 8, "big"), "little")),
    "fshr": (3, lambda n, x, y, z: (x << n | y) >> z % n),
}
_ORDERS = {"eq": int.__eq__, "ne": int.__ne__, "lt": int.__lt__, "le": int.__le__, "gt": int.__gt__, "ge": int.__ge__}


class IntegerKernel:
    """Its arguments are a pointer and `_SCALARS` words. It stores words, and `stores` says which."""

    def __init__(self, name, seed, statements, depth):
        self._random, self._lines, self._numbers = Random(seed), [], count()
        self.arguments = [
            self._random.choice([self._random.getrandbits(32), self._random.randrange(40)]) for _ in "xyz"
        ]
        self._lines.append("%id = call i32 @llvm.amdgcn.workitem.id.x()")
        self._lines += [f"%v{index} = alloca i32, addrspace(5)" for index in range(_VECTORS + _SCALARS)]
        self._factors = [self._random.getrandbits(bits) | 1 for bits in (1, 5, 32, 32)]
        firsts = [self._emit(f"mul i32 %id, {factor}") for factor in self._factors] + ["%x", "%y", "%z"]
        self._lines += [f"store i32 {first}, ptr addrspace(5) %v{index}" for index, first in enumerate(firsts)]
        self._steps = [self._body(statements, depth), *(self._output(self._variable(each)) for each in range(7))]
        header = f"define amdgpu_kernel void @{name}(ptr addrspace(1) %out, i32 %x, i32 %y, i32 %z) {{"
        self.text = "\n".join([header, *self._lines, "ret void", "}\n"])

    def stores(self, item):
        state = [item * factor % 2**32 for factor in self._factors] + self.arguments + [stored := []]
        for step in self._steps:
            step(state)
        return stored

    def _emit(self, text):
        self._lines.append(f"%t{(number := next(self._numbers))} = {text}")
        return f"%t{number}"

    def _variable(self, index):
        return self._emit(f"load i32, ptr addrspace(5) %v{index}"), lambda state: state[index]

    def _constant(self, number):
        return str(number), lambda _: number

    def _apply(self, text, bits, function, *parts):
        name = self._emit(text.format(*(name for name, _ in parts)))
        return name, lambda state: function(*(part(state) for _, part in parts)) % 2**bits

    def _binary(self, name, bits, x, y):
        function = (_BINARY | _SHIFTS | _DIVISIONS)[name]
        return self._apply(f"{name} i{bits} {{}}, {{}}", bits, lambda x, y: function(x, y, bits), x, y)

    def _cast(self, value, old, new):
        kind = "trunc" if new < old else self._random.choice(["zext", "sext"])
        function = (lambda x: signed(x, old)) if kind == "sext" else int
        return value if old == new else self._apply(f"{kind} i{old} {{}} to i{new}", new, function, value)

    def _value(self, bits, depth, is_uniform):
        random = self._random

        def part():
            return self._value(bits, depth - 1, is_uniform)

        def factor():
            is_constant = random.random() < 0.4
            return self._constant(random.getrandbits(random.choice([3, 8, bits]))) if is_constant else part()

        if depth <= 0:
            return self._cast(self._variable(random.randrange(_VECTORS * is_uniform, _VECTORS + _SCALARS)), 32, bits)
        match random.choices(range(7), [10, 5, 4, 2, 4, 0.5, 1])[0]:
            case 0:
                return self._binary(random.choice(list(_BINARY)), bits, part(), factor())
            case 1:
                distance = self._binary("and", bits, factor(), self._constant(bits - 1))
                return self._binary(random.choice(list(_SHIFTS)), bits, part(), distance)
            case 2:
                name, (arity, function) = random.choice(list(_INTRINSICS.items()))
                operands = ", ".join([f"i{bits} {{}}"] * arity + ["i1 false"] * (name in ("abs", "ctlz", "cttz")))
                text = f"call i{bits} @llvm.{name}.i{bits}({operands})"
                return self._apply(text, bits, lambda *xs: function(bits, *xs), *(part() for _ in range(arity)))
            case 3:
                parts = self._truth(depth - 1, is_uniform), part(), factor()
                text = f"select i1 {{}}, i{bits} {{}}, i{bits} {{}}"
                return self._apply(text, bits, lambda c, x, y: x if c else y, *parts)
            case 4:
                other = random.choice([16, 32, 64])
                inner = self._value(other, depth, is_uniform)
                return self._cast(
                    self._binary("lshr", other, inner, self._constant(random.randrange(other))), other, bits
                )
            case 5:
                divisor = self._binary("lshr", bits, factor(), self._constant(random.randrange(1, bits)))
                divisor = self._binary("or", bits, divisor, self._constant(1))
                return self._binary(random.choice(list(_DIVISIONS)), bits, part(), divisor)
        narrow = random.choice([size for size in (8, 16, 24) if size <= bits])
        return self._binary("mul", bits, *(self._cast(self._cast(part(), bits, narrow), narrow, bits) for _ in "xy"))

    def _truth(self, depth, is_uniform):
        random = self._random
        if random.random() < 0.25:
            parts = self._truth(depth - 1, is_uniform), self._truth(depth - 1, is_uniform or random.random() < 0.4)
            return self._binary(random.choice(["and", "or", "xor"]), 1, *parts)
        bits, (order, test) = random.choice([16, 32, 32, 64]), random.choice(list(_ORDERS.items()))
        sign = "" if order in ("eq", "ne") else random.choice("su")
        parts = [self._value(bits, depth, is_uniform) for _ in "xy"]
        if not sign:
            parts = [self._binary("and", bits, each, self._constant(2)) for each in parts]
        function = (lambda x, y: test(signed(x, bits), signed(y, bits))) if sign == "s" else test
        return self._apply(f"icmp {sign}{order} i{bits} {{}}, {{}}", 1, function, *parts)

    def _output(self, value):
        self._lines.append(f"store volatile i32 {value[0]}, ptr addrspace(1) %out")
        return lambda state: state[-1].append(value[1](state))

    def _body(self, statements, depth):
        steps = [self._statement(depth) for _ in range(statements)]
        return lambda state: [step(state) for step in steps]

    def _statement(self, depth):
        kind = self._random.randrange(6 if depth else 3)
        if kind >= 3:
            return self._loop(depth - 1) if kind == 3 else self._branch(depth - 1)
        index = self._random.randrange(_VECTORS + _SCALARS)
        value = self._value(32, 2, index >= _VECTORS)
        if kind == 0:
            return self._output(value)
        self._lines.append(f"store i32 {value[0]}, ptr addrspace(5) %v{index}")
        return lambda state: state.__setitem__(index, value[1](state))

    def _branch(self, depth):
        (name, truth), label = self._truth(0, self._random.random() < 0.25), f"b{next(self._numbers)}"
        self._lines += [f"br i1 {name}, label %{label}a, label %{label}b", f"{label}a:"]
        if_true = self._body(2, depth)
        self._lines += [f"br label %{label}", f"{label}b:"]
        if_false = self._body(self._random.randrange(3), depth)
        self._lines += [f"br label %{label}", f"{label}:"]
        return lambda state: (if_true if truth(state) else if_false)(state)

    def _loop(self, depth):
        """It runs up to four times, and may be left in the middle."""
        label, is_uniform = f"b{next(self._numbers)}", self._random.random() < 0.3
        limit = self._binary("and", 32, self._value(32, 0, is_uniform), self._constant(3))
        self._lines += [f"br label %{label}a", f"{label}a:", f"br label %{label}b", f"{label}b:"]
        self._lines.append(f"%{label}i = phi i32 [{limit[0]}, %{label}a], [%{label}j, %{label}d]")
        first = self._body(2, depth)
        name, stays = self._truth(0, is_uniform) if self._random.random() < 0.5 else ("true", lambda _: True)
        self._lines += [f"br i1 {name}, label %{label}c, label %{label}", f"{label}c:"]
        second = self._body(1, depth)
        self._lines += [f"br label %{label}d", f"{label}d:", f"%{label}j = sub i32 %{label}i, 1"]
        self._lines += [
            f"br i1 {self._emit(f'icmp eq i32 %{label}i, 0')}, label %{label}, label %{label}b",
            f"{label}:",
        ]

        def run(state):
            for _ in range(limit[1](state) + 1):
                first(state)
                if not stays(state):
                    break
                second(state)

        return run

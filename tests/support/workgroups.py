"""Seeded random `gpu.func` kernels, which stay in bounds, and whose work-items all reach each barrier."""

from itertools import count
from math import prod
from random import Random
from typing import NamedTuple

BLOCKS = [(4, 1, 1), (8, 1, 1), (4, 2, 1), (2, 2, 2)]
SLOTS = 3
DATA = "memref<8xindex>"


class Workgroup(NamedTuple):
    """Its arguments are a trip count, a flag, data that it only reads, and an array of `elements`."""

    text: str
    block: tuple
    trips: int
    flag: int
    data: list
    elements: int


def workgroup(seed):
    random = Random(seed)
    block = random.choice(BLOCKS)
    text = _Writer(random, block).kernel(f"k{seed}")
    data = [random.randrange(8) for _ in range(8)]
    return Workgroup(text, block, random.choice([0, 1, 2, 3, 5, 7]), random.randrange(2), data, SLOTS * prod(block))


class _Writer:
    def __init__(self, random, block):
        self.random, self.block, self.size = random, block, prod(block)
        self.lines, self.names = [], count()
        self.types = {"%lds": f"memref<{SLOTS}x{self.size}xi64, 3>", "%out": f"memref<{SLOTS}x{self.size}xi64>"}
        self.weights = random.choice([(1, 0), (1, 0), (0, 1), (2, 1)])
        self.barriers = random.choice([0.5, 0.8, 0.95, 1])
        self.is_hard = random.random() < 0.25  # only these have atomics, or let loaded data decide anything

    def kernel(self, name):
        x, y, z = (self.value(f"gpu.thread_id {axis}") for axis in "xyz")
        self.id = self.of(
            "addi", x, self.of("muli", self.of("addi", y, self.of("muli", z, self.block[1])), self.block[0])
        )
        for slot in range(SLOTS):
            self.lines.append(
                f"memref.store {self.element(self.id)}, %lds[{self.number(slot)}, {self.id}] : {self.types['%lds']}"
            )
        self.lines.append("gpu.barrier")
        self.steps([], 0, is_uniform=True)
        arguments = f"%trips: index, %flag: i1, %data: {DATA}, %out: {self.types['%out']}"
        stated = f"known_block_size = array<i32: {', '.join(map(str, self.block))}>"
        header = f"gpu.func @{name}({arguments}) workgroup(%lds: {self.types['%lds']}) kernel attributes {{{stated}}}"
        return "\n".join([f"gpu.module @{name}_module {{", f"{header} {{", *self.lines, "gpu.return", "}", "}", ""])

    def value(self, text):
        self.lines.append(f"{(name := f'%v{next(self.names)}')} = {text}")
        return name

    def number(self, operand):
        return self.value(f"arith.constant {operand} : index") if isinstance(operand, int) else operand

    def of(self, operator, left, right):
        comma = "," * operator.startswith("cmpi")
        return self.value(f"arith.{operator}{comma} {self.number(left)}, {self.number(right)} : index")

    def element(self, index):
        return self.value(f"arith.index_cast {index} : index to i64")

    def loaded(self):
        return self.value(f"memref.load %data[{self.random.choice([self.id, self.number(1)])}] : {DATA}")

    def column(self, counters):
        random, size, own = self.random, self.size, self.id
        step = random.choice([*counters, random.randrange(1, size)])
        swizzles = [
            (8, lambda: own),
            (2, lambda: self.of("xori", own, self.of("andi", step, size - 1))),
            (2, lambda: self.of("remui", self.of("addi", own, step), size)),
            (1, lambda: self.of("subi", size - 1, own)),
            (1, lambda: self.of("xori", own, self.of("shrui", own, 1))),
            (1, lambda: self.of("andi", self.of("muli", own, 3), size - 1)),
            (0.3, lambda: self.of("divui", own, 2)),
            (0.3, lambda: self.of("minsi", own, size - 2)),
            (self.is_hard, lambda: self.of("remui", self.loaded(), size)),
        ]
        return self.one_of(swizzles)

    def one_of(self, options):
        return self.random.choices([make for _, make in options], [weight for weight, _ in options])[0]()

    def slot(self, counters):
        random = self.random
        if not counters or random.random() < 0.25:
            return self.number(random.randrange(SLOTS))
        return self.of("remui", self.of("addi", random.choice(counters), random.randrange(3)), random.choice([2, 3]))

    def access(self, counters):
        random = self.random
        (memory,) = random.choices([*self.types], self.weights)
        place, type = f"{memory}[{self.slot(counters)}, {self.column(counters)}]", self.types[memory]
        kind = random.choices(["load", "store", "atomic"], [3, 3, self.is_hard])[0]
        if kind == "load":
            self.value(f"memref.load {place} : {type}")
        elif kind == "store":
            stored = self.element(random.choice([self.id, self.id, self.id, self.number(7), self.loaded()]))
            self.lines.append(f"memref.store {stored}, {place} : {type}")
        else:
            self.value(f"memref.atomic_rmw addi {self.element(self.id)}, {place} : (i64, {type}) -> i64")

    def steps(self, counters, depth, is_uniform):
        for _ in range(self.random.randint(1, 3 if depth else 4)):
            self.one_of(
                [
                    (4, lambda: self.access(counters)),
                    (2.5 * (depth < 2), lambda: self.loop(counters, depth + 1, is_uniform)),
                    (1.5 * (depth < 2), lambda: self.branch(counters, depth + 1, is_uniform)),
                    (0.3 * (depth < 2), lambda: self.switch(counters, depth + 1, is_uniform)),
                ]
            )
            if is_uniform and self.random.random() < self.barriers:
                self.lines.append("gpu.barrier")

    def loop(self, counters, depth, is_uniform):
        random = self.random
        limit = random.choice(["%trips", "%trips", 2, 3, 6, self.id])
        zero, one, end = map(self.number, (0, 1, limit))
        counter, carried = f"%i{next(self.names)}", f"%r{next(self.names)}"
        is_counted = random.random() < 0.7
        if is_counted:
            self.value(f"scf.for {counter} = {zero} to {end} step {one} iter_args({carried} = {zero}) -> index {{")
        else:
            self.lines.append(
                f"scf.while ({counter} = {zero}, {carried} = {zero}) : (index, index) -> (index, index) {{"
            )
            self.lines[-1] = f"%w{next(self.names)}:2 = {self.lines[-1]}"
            self.lines.append(f"scf.condition({self.of('cmpi ult', counter, end)}) {counter}, {carried} : index, index")
            counter, carried = f"{counter}b", f"{carried}b"
            self.lines.append(f"}} do {{ ^body({counter}: index, {carried}: index):")
        self.steps([*counters, counter, carried], depth, is_uniform and limit != self.id)
        later = self.of("addi", carried, 1)
        wraps = self.of("cmpi eq", later, random.choice([2, 3]))
        yielded = [self.value(f"arith.select {wraps}, {zero}, {later} : index")]
        yielded = yielded if is_counted else [self.of("addi", counter, 1), *yielded]
        self.lines += [f"scf.yield {', '.join(yielded)} : {', '.join(['index'] * len(yielded))}", "}"]

    def branch(self, counters, depth, is_uniform):
        random = self.random
        condition, is_alike = self.one_of(
            [
                (2, lambda: (self.of("cmpi ult", self.id, random.randrange(1, self.size)), False)),
                (1, lambda: (self.of("cmpi eq", self.of("andi", self.id, 1), 0), False)),
                (1, lambda: ("%flag", True)),
                (1, lambda: (self.of("cmpi sgt", "%trips", 2), True)),
                (bool(counters), lambda: (self.of("cmpi ne", self.of("remui", random.choice(counters), 2), 0), True)),
                (2 * self.is_hard, lambda: (self.of("cmpi ult", self.loaded(), 4), False)),
            ]
        )
        self.lines.append(f"scf.if {condition} {{")
        self.steps(counters, depth, is_uniform and is_alike)
        if random.random() < 0.4:
            self.lines.append("} else {")
            self.steps(counters, depth, is_uniform and is_alike)
        self.lines.append("}")

    def switch(self, counters, depth, is_uniform):
        chosen = self.random.choice([*counters, self.id, "%trips"])
        self.lines.append(f"scf.index_switch {chosen}")
        for label in ("case 0", "case 2", "default"):
            self.lines.append(f"{label} {{")
            self.steps(counters, 2, is_uniform and chosen != self.id)
            self.lines += ["scf.yield", "}"]

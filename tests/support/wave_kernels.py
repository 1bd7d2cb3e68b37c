"""Seeded random kernels of several waves, written in Python, which is run to find races and translated to LLVM IR."""

from collections import defaultdict
from itertools import count, takewhile
from math import prod
from random import Random

BLOCKS = [(128, 1, 1), (256, 1, 1), (192, 1, 1), (16, 8, 1), (32, 8, 1), (64, 2, 1), (8, 4, 4)]
SLOTS = 3


class WaveKernel:
    """Its arguments are `trips`, `limit`, and `data` that it only reads. A `yield` is a barrier.

    No expression is negative or overflows, so each means the same on 32 bits.
    """

    def __init__(self, seed):
        random = self._random = Random(seed)
        self.block = random.choice(BLOCKS)
        size = self._size = prod(self.block)
        self.trips, self.limit = random.choice([0, 1, 2, 3, 5, 9]), random.choice([0, 40, 64, 100, size, 999])
        self.data = [random.randrange(256) for _ in range(size)]
        self._spaces = random.choice([["lds"], ["lds"], ["lds"], ["out"], ["lds", "lds", "out"]])
        self._sizes = random.choice([[4], [4], [4], [8], [2], [1], [1, 2, 4, 8]])
        self._barriers = random.choice([0.4, 0.7, 0.9, 1, 1])
        self._is_hard = random.random() < 0.25  # only these have atomics, or let loaded data decide anything
        self._lines, self._depth, self._names = [], 1, count()
        width, height, depth = self.block
        self._line("id = x" + f" + y * {width}" * (height > 1) + f" + z * {width * height}" * (depth > 1))
        self._steps([], is_uniform=True)
        self.source = "\n".join(["def item(x, y, z, trips, limit, data, touch):", *self._lines, "    yield", ""])

    def _line(self, text):
        self._lines.append("    " * self._depth + text)

    def _nested(self, header, body, *arguments):
        self._line(f"{header}:")
        self._depth += 1
        body(*arguments)
        self._depth -= 1

    def _one_of(self, *options):
        return self._random.choices([each for _, each in options], [weight for weight, _ in options])[0]

    def _steps(self, counters, is_uniform):
        nests = self._depth < 3
        for _ in range(self._random.randint(1, 3) + (self._depth == 1)):
            step = self._one_of(
                (5, lambda: self._access(counters, self._column(counters))),
                (2.5 * nests, lambda: self._loop(counters, is_uniform)),
                (1.5 * nests, lambda: self._branch(counters, is_uniform)),
                (0.5 * nests, lambda: self._strided(counters)),
                (0.2 * nests, lambda: self._line(f"if not {self._condition(counters)[0]}: return")),
            )
            step()
            if is_uniform and self._random.random() < self._barriers:
                self._line("yield")

    def _column(self, counters):
        size, random = self._size, self._random
        step = random.choice([*counters, random.choice([1, 16, 32, 64, 65])])
        return self._one_of(
            (7, "id"),
            (2, f"(id ^ {step}) % {size}"),
            (1, f"(id ^ {step} * 32) % {size}"),
            (2, f"(id + {step}) % {size}"),
            (1, f"{size - 1} - id"),
            (1, "id ^ id >> 3 & 7"),
            (1, f"id * 5 % {size}"),
            (1, f"id % 16 * {size // 16} + id // 16"),
            (0.4, "id // 2"),
            (0.4, "id % 64"),
            (0.3, "x"),
            (0.3, f"{step} % {size}"),
            (0.4, f"(id + trips) % {size}"),
            (self._is_hard, f"data[id] % {size}"),
        )

    def _access(self, counters, column):
        random = self._random
        slot = random.randrange(SLOTS)
        if counters and random.random() < 0.7:
            slot = f"({random.choice(counters)} + {slot}) % {random.choice([2, 3])}"
        space, size = random.choice(self._spaces), random.choice(self._sizes)
        kind = self._one_of((3, "read"), (3, "write"), (self._is_hard and size == 4, "atomic"))
        value = random.choice(["id", "id", "id", "7", "data[id]", "data[id % 64]", *counters[-1:]])
        self._line(f"touch({kind!r}, {space!r}, {size}, {slot} * {self._size} + ({column}), {value})")

    def _loop(self, counters, is_uniform):
        counter, ring = (f"{letter}{next(self._names)}" for letter in "ir")
        bound = self._one_of((4, "trips"), (1, "2"), (1, "3"), (1, "6"), (0.7, "id % 4"), (0.5, "id // 64"))

        def body():
            self._steps([*counters, counter, ring], is_uniform and "id" not in bound)
            self._line(f"{ring} = 0 if {ring} == 2 else {ring} + 1")

        self._line(f"{ring} = 0")
        self._nested(f"for {counter} in range(0, {bound}, 1)", body)

    def _strided(self, counters):
        """The work-items share out a range, rightly or with too short a stride."""
        name, stride = f"j{next(self._names)}", self._random.choice([self._size, self._size, 64])
        bound = self._random.choice(["limit", 2 * self._size, 300])
        self._nested(f"for {name} in range(id, {bound}, {stride})", self._access, counters, f"{name} % {self._size}")

    def _condition(self, counters):
        """And whether it is the same in all work-items."""
        random = self._random
        return self._one_of(
            (2, (f"id < {random.choice([1, 32, 64, 70, 96])}", False)),
            (1, (f"id // 64 == {random.randrange(2)}", False)),
            (1, ("id % 2 == 0", False)),
            (1, ("id < limit", False)),
            (1, ("64 < limit", True)),
            (1, ("2 < trips", True)),
            (bool(counters), (f"{random.choice(counters or [0])} % 2 == 1", True)),
            (bool(counters), (f"id < 128 >> {random.choice(counters or [0])} % 32", False)),
            (self._is_hard, ("data[id] < 128", False)),
            (self._is_hard, ("data[1] < 128", True)),
        )

    def _branch(self, counters, is_uniform):
        condition, is_alike = self._condition(counters)
        for header in [f"if {condition}", "else"][: self._random.choice([1, 1, 2])]:
            self._nested(header, self._steps, counters, is_uniform and is_alike)

    def race(self, wave, trips, limit, data):
        """Between waves: "sure", "none", or "removable" if LLVM may drop an access of each racing pair."""
        exec(self.source, names := {})
        touches = defaultdict(list)  # by the count of barriers, the space and the byte
        for item in range(self._size):
            ids = [item // prod(self.block[:axis]) % self.block[axis] for axis in range(3)]
            for key, made in _touches(names["item"], *ids, trips, limit, data).items():
                touches[key].append((item // wave, made))
        shared = [each for each in touches.values() if each[0][0] != each[-1][0]]
        if any(_has_race([(wave, _kept(made)) for wave, made in each]) for each in shared):
            return "sure"
        return "removable" if any(map(_has_race, shared)) else "none"


def _touches(item, *arguments):
    touches, barriers = defaultdict(list), []

    def touch(kind, space, size, index, value):
        for byte in range(size):
            touches[len(barriers), space, index * size + byte].append((kind, value >> 8 * byte & 255))

    for barrier in item(*arguments, touch):
        barriers.append(barrier)
    return touches


def _kept(made):
    """A later store makes an earlier one dead, and its value may be forwarded to a load."""
    stores = [each for each in made if each[0] == "write"]
    return [*takewhile(lambda each: each[0] != "write", made), *stores[-1:]]


def _has_race(touches):
    waves = defaultdict(set)
    for wave, made in touches:
        for kind, value in made:
            waves[kind, value if kind == "write" else None].add(wave)
    return any(one != other and len(waves[one] | waves[other]) > 1 for one in waves for other in waves)

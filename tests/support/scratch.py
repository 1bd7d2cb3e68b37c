"""Random nests whose iterations share a scratch array, which they nearly always fill first, and their plain meaning.

A nest takes n, m, `out` and `t`. It loops over i and j, and all that an iteration reads of `t` goes into its
cell of `out`. One of that cell's subscripts may be o, which is 0, and then that loop is serial.
"""

import random
from itertools import count
from typing import NamedTuple

import numpy as np

SIDE = 8
STORAGES = ("argument", "dynamic argument", "local", "fresh", "dynamic fresh")


class Undefined(Exception):
    """A subscript is out of bounds, or an element is read that nothing has written."""


class Sum(NamedTuple):
    """With `bits`, it is worked out in so many, and wraps round."""

    terms: tuple
    constant: int
    bits: int = 0

    def __call__(self, values):
        total = self.constant + sum(factor * values[name] for name, factor in self.terms)
        return (total + 2 ** (self.bits - 1)) % 2**self.bits - 2 ** (self.bits - 1) if self.bits else total


class Loop(NamedTuple):
    counter: str
    first: Sum
    limit: Sum
    step: int
    body: list


class Branch(NamedTuple):
    """With no `left`, it asks whether the cell is odd."""

    left: Sum | None
    right: Sum
    then: list
    otherwise: list


class Access(NamedTuple):
    kind: str
    subscripts: list


def of(constant=0, **terms):
    return Sum(tuple(terms.items()), constant)


class Scratch:
    def __init__(self, seed):
        self._rng = rng = random.Random(seed)
        self._names = (f"k{number}" for number in count())
        self.storage, self.layout = (
            STORAGES[seed % len(STORAGES)],
            rng.choice(["scalar", "row", "row", "square", "flat"]),
        )
        shapes = {"scalar": (1,), "row": (rng.choice([SIDE, 12]),), "square": (SIDE, SIDE), "flat": (SIDE * SIDE,)}
        self.shape = shapes[self.layout]
        self._limit = rng.choice([of(m=1), of(m=1), of(1, m=1), of(4), of(1, i=1), of(SIDE)])
        body = [*self._fill(), *(each for _ in range(rng.randint(1, 3)) for each in self._use())]
        first, limit = rng.choice([(of(), of(m=1)), (of(), of(m=1)), (of(1), of(2, n=1)), (of(i=1), of(m=1))])
        self.nest = Loop("i", of(), of(n=1), 1, [Loop("j", first, limit, rng.choice([1, 1, 3]), body)])
        self.cell = rng.choice(["ij", "ij", "ij", "oj", "io"])
        self.after = [*rng.choice([[], self._fill()]), *self._use()] if "local" in self.storage and seed % 3 else []

    def _seldom(self, odds=0.12):
        return self._rng.random() < odds

    def _near(self, exact):
        """Most often `exact` itself."""
        if self._seldom():
            return exact._replace(constant=exact.constant + self._rng.choice([-1, 1]))
        if self._seldom(0.04):
            return exact._replace(terms=(*exact.terms, (self._rng.choice("ijnm"), 1)))
        return exact._replace(bits=3) if self._seldom(0.04) else exact

    def _sweep(self, make, first=0):
        """A loop over the row, upwards or downwards. `make` takes the place in it."""
        name, (terms, limit, _) = next(self._names), self._limit
        place = Sum(((name, -1), *terms), limit - 1 + first) if self._seldom(0.3) else of(**{name: 1})
        return Loop(name, self._near(of(first)), self._near(self._limit), 1 + self._seldom(), make(self._near(place)))

    def _each(self, make):
        """Statements for all the elements in use. `make` takes their subscripts."""

        def cell(*both):
            row, column = both[:: self._rng.choice([1, -1])]
            scaled = tuple((name, SIDE * factor) for name, factor in row.terms)
            flat = Sum(scaled + column.terms, SIDE * row.constant + column.constant)
            return make([row, column] if self.layout == "square" else [flat])

        if self.layout == "scalar":
            return [self._sweep(lambda _: make([of()]))] if self._seldom(0.3) else make([of()])
        if self.layout == "row":
            return [self._sweep(lambda place: make([place]))]
        return [self._sweep(lambda row: [self._sweep(lambda column: cell(row, column))])]

    def _maybe(self, make):
        """The statements of `make`, now and then in one arm of a branch or in both."""
        if not self._seldom(0.25):
            return make()
        left = self._rng.choice([None, None, of(), of(1), of(i=1)])
        return [Branch(left, self._rng.choice([of(m=1), of(j=1)]), make(), make() if self._seldom(0.6) else [])]

    def _write(self, subscripts):
        return self._maybe(lambda: [Access("write", subscripts)])

    def _fill(self):
        def from_previous(place):
            return [Access("read", [self._near(place._replace(constant=place.constant - 1))]), *self._write([place])]

        if self.layout == "row" and self._seldom(0.4):
            rest = self._rng.choice([from_previous, lambda place: self._write([place])])
            return [*self._write([self._near(of())]), self._sweep(rest, first=1)]
        return self._maybe(lambda: self._each(self._write))

    def _use(self):
        kind = "write" if self._seldom(0.2) else "read"
        if self._seldom():
            return [Access(kind, [self._near(of()) for _ in self.shape])]
        return self._maybe(lambda: self._each(lambda subscripts: [Access(kind, subscripts)]))

    def arguments(self, n, m):
        rng = np.random.default_rng([n + 1, m + 1])
        return [n, m, rng.integers(100, size=(SIDE, SIDE), dtype="i4"), rng.integers(100, size=self.shape, dtype="i4")]

    def run(self, n, m):
        """`out` and `t` afterwards."""
        _, _, out, given = self.arguments(n, m)
        t = dict(np.ndenumerate(given))

        def execute(statements, values):
            cell = tuple(values[name] for name in self.cell)
            for each in statements:
                if isinstance(each, Loop):
                    for value in range(each.first(values), each.limit(values), each.step):
                        if each.counter == "j" and "fresh" in self.storage:
                            t.clear()
                        execute(each.body, values | {each.counter: value})
                elif isinstance(each, Branch):
                    holds = each.left(values) < each.right(values) if each.left else out[cell] % 2
                    execute(each.then if holds else each.otherwise, values)
                else:
                    element = tuple(subscript(values) for subscript in each.subscripts)
                    if not all(0 <= x < size for x, size in zip(element, self.shape, strict=True)):
                        raise Undefined
                    if each.kind == "write":
                        t[element] = out[cell]
                    elif element not in t:
                        raise Undefined
                    out[cell] = (out[cell] * 3 + t[element]) % 1009

        execute([self.nest, *self.after], {"n": n, "m": m, "i": 0, "j": 0, "o": 0})
        final = np.reshape(list(t.values()), self.shape) if "argument" in self.storage else given
        return out, final

    def text(self):
        return _Writer(self).function()


class _Writer:
    def __init__(self, scratch):
        self._scratch, self._lines, self._names = scratch, [], (f"%v{number}" for number in count())
        self._static = f"memref<{'x'.join(map(str, scratch.shape))}xi32>"
        self._type = self._static.replace(str(scratch.shape[0]), "?", "dynamic" in scratch.storage)
        self._out = f"%out[%{scratch.cell[0]}, %{scratch.cell[1]}] : memref<{SIDE}x{SIDE}xi32>"

    def _value(self, text):
        self._lines.append(f"{(name := next(self._names))} = {text}")
        return name

    def _number(self, number, type="i32"):
        return self._value(f"arith.constant {number} : {type}")

    def _sum(self, each):
        total = self._number(each.constant, "index")
        for name, factor in each.terms:
            product = self._value(f"arith.muli %{name}, {self._number(factor, 'index')} : index")
            total = self._value(f"arith.addi {total}, {product} : index")
        if each.bits:
            narrow = self._value(f"arith.index_cast {total} : index to i{each.bits}")
            total = self._value(f"arith.index_cast {narrow} : i{each.bits} to index")
        return total

    def _statement(self, each):
        if isinstance(each, Loop):
            first, limit, step = self._sum(each.first), self._sum(each.limit), self._number(each.step, "index")
            self._lines.append(f"scf.for %{each.counter} = {first} to {limit} step {step} {{")
            if each.counter == "j" and "fresh" in self._scratch.storage:
                extent = self._number(self._scratch.shape[0], "index") if "?" in self._type else ""
                self._lines.append(f"%t = memref.alloc({extent}) : {self._type}")
            self._block(each.body, "}")
        elif isinstance(each, Branch):
            if each.left:
                condition = self._value(f"arith.cmpi slt, {self._sum(each.left)}, {self._sum(each.right)} : index")
            else:
                condition = self._value(f"arith.trunci {self._value(f'memref.load {self._out}')} : i32 to i1")
            self._lines.append(f"scf.if {condition} {{")
            self._block(each.then, "} else {")
            self._block(each.otherwise, "}")
        else:
            element = f"%t[{', '.join(map(self._sum, each.subscripts))}] : {self._type}"
            old = self._value(f"memref.load {self._out}")
            if each.kind == "write":
                self._lines.append(f"memref.store {old}, {element}")
            seen = old if each.kind == "write" else self._value(f"memref.load {element}")
            total = self._value(f"arith.addi {self._value(f'arith.muli {old}, {self._number(3)} : i32')}, {seen} : i32")
            new = self._value(f"arith.remui {total}, {self._number(1009)} : i32")
            self._lines.append(f"memref.store {new}, {self._out}")

    def _block(self, statements, end):
        for each in statements:
            self._statement(each)
        self._lines.append(end)

    def function(self):
        storage = self._scratch.storage
        given = f"%t: {self._type}" if "argument" in storage else f"%given: {self._static}"
        self._lines = [
            f"func.func @f(%n32: i32, %m32: i32, %out: memref<{SIDE}x{SIDE}xi32>, {given}) {{",
            *(f"%{size} = arith.index_cast %{size}32 : i32 to index" for size in "nm"),
            "%o = arith.constant 0 : index",
        ]
        if "local" in storage:
            self._lines += [
                f"%t = memref.alloc() : {self._type}",
                f"memref.copy %given, %t : {self._type} to {self._type}",
            ]
        self._statement(self._scratch.nest)
        self._lines += [f"%{counter} = arith.constant 0 : index" for counter in "ij"]
        self._block(self._scratch.after, "return\n}")
        return "\n".join(self._lines) + "\n"

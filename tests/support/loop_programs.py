"""Random loop programs as Python text, made so that most have loops to offload and many have a reason not to.

The first letter of a name gives its type, as `support.loop_translation` lists.
"""

from dataclasses import dataclass, replace
from itertools import count, product
from random import Random
from typing import NamedTuple

import numpy as np

SIZE, MOST = 10, 5  # of each dimension; of `n`, `m` and the entries of `p`
RANKS = {"A": 2, "B": 2, "C": 2, "U": 1, "V": 1, "W": 1, "Q": 3}
PARAMETERS = ["n", "m", "x", *RANKS, "p"]


class Index(NamedTuple):
    """An expression, with its least and greatest value."""

    text: str
    low: int
    high: int

    def plus(self, number):
        return Index(f"({self.text} + {number})", self.low + number, self.high + number) if number else self


class Array(NamedTuple):
    name: str
    shape: tuple


@dataclass
class Scope:
    arrays: tuple
    outputs: tuple = ()  # the arrays that this nest writes
    counters: tuple = ()
    indices: tuple = (Index("n", -1, MOST), Index("m", -1, MOST))
    variables: tuple = ("x",)
    elements: tuple = ()  # that were written here, and so are worth reading


class LoopProgram:
    """With `for_c`, it has nothing that C lacks."""

    def __init__(self, seed, for_c=False):
        self._random = random = Random(seed)
        self._numbers, self._lines, self._depth, self.for_c = count(), [], 1, for_c
        self._disorder = random.choice([0, 0.05, 0.15, 0.3])  # how often a choice is one that makes a dependence
        self.element = random.choice(["i32", "i32", "f32", "f32", "f64"])
        marked = random.choice([1, 1, 1, 0.7, 0])
        self.noalias = {name for name in [*RANKS, "p"] if random.random() < marked}
        self.dynamic = {name for name in RANKS if random.random() < 0.25}
        scope = Scope(tuple(Array(name, (SIZE,) * rank) for name, rank in RANKS.items()))
        for _ in range(random.randint(1, 3)):
            self._phase(scope)
        allocated = [array.name for array in scope.arrays if array.name[0] == "T"]
        results = [name for name in [*scope.variables[1:], *allocated * (not for_c)] if self._chance(0.5)]
        self._write(f"return [{', '.join(results[-1:] if for_c else results)}]")
        self.python = "\n".join([f"def f({', '.join(PARAMETERS)}):", *self._lines, ""])

    def arguments(self, seed):
        """Arrays without `noalias` may be the same one, or in C overlap. Every third case has a size below 2."""
        random, dtype = np.random.default_rng(seed), np.dtype(self.element.replace("i", "int").replace("f", "float"))
        sizes = random.integers(2, MOST + 1, 2)
        if seed % 3 == 2:
            sizes[random.integers(2)] = random.integers(-1, 2)
        scale = dtype.type(0.37 if self.element == "f32" else 1)  # so that the order of a sum shows

        def numbers(*shape):
            return random.integers(-9, 10, shape).astype(dtype) * scale

        arrays, by_rank, storage = [], {}, numbers(SIZE**3 + SIZE)
        for name, rank in RANKS.items():
            array, first = numbers(*[SIZE] * rank), random.integers(3)
            if name not in self.noalias and random.random() < 0.7:
                view = storage[first : first + array.size].reshape(array.shape)
                array = view if self.for_c else by_rank.setdefault(rank, array)
            arrays.append(array)
        return [*sizes.astype(np.int32), 3 * scale, *arrays, random.integers(0, MOST + 1, SIZE).astype(np.int32)]

    def case(self, seed):
        """The arguments, and the arrays and results afterwards. Floats that grow too large give None."""
        arguments = self.arguments(seed)
        dtype = arguments[2].dtype
        names = {"number": dtype.type, "allocate": lambda *shape: np.zeros(shape, dtype), "parallel": product}
        exec(self.python, names)
        with np.errstate(all="ignore"):
            results = names["f"](*map(int, arguments[:2]), *arguments[2:])
        expected = [*arguments[3:], *results]
        if dtype.kind == "f" and not all((abs(each) < 2**40).all() for each in expected):
            return None
        return self.arguments(seed), expected

    def _chance(self, probability):
        return self._random.random() < probability

    def _pick(self, weights):
        return self._random.choices([*weights], [*weights.values()])[0]

    def _name(self, letter):
        return f"{letter}{next(self._numbers)}"

    def _write(self, line):
        self._lines.append("    " * self._depth + line)

    def _under(self, head, scope, *steps):
        self._write(head)
        self._depth += 1
        for step in steps:
            step(scope)
        self._depth -= 1

    # Expressions

    def _any_index(self, scope):
        random = self._random
        constant = random.randrange(MOST)
        a, b = (random.choice(scope.counters * 2 + scope.indices) for _ in "ab")
        forms = [
            *(a, a, Index(str(constant), constant, constant)),
            Index(f"({a.text} + {b.text})", a.low + b.low, a.high + b.high),
            Index(f"({a.text} - {b.text})", a.low - b.high, a.high - b.low),
            Index(f"({a.plus(-a.low).text} // 2)", 0, (a.high - a.low) // 2),
            Index(f"({a.plus(-a.low).text} % 3)", 0, 2),
        ]
        return random.choice(forms) if self._chance(0.85) else self._loaded_index(scope)

    def _loaded_index(self, scope):
        return Index(f"p[{self._subscripts(scope, (SIZE,))}]", 0, MOST)

    def _subscripts(self, scope, shape):
        """Mostly a different counter in each dimension."""
        random, subscripts = self._random, []
        counters = [*scope.counters[-len(shape) - self._chance(0.4) :]]
        random.shuffle(counters)
        for size in shape:
            index = counters.pop() if counters and not self._chance(self._disorder) else self._any_index(scope)
            if self._chance(0.08):
                index = Index(f"({index.high} - {index.text})", 0, index.high - index.low)
            elif self._chance(0.08):
                index = Index(f"(2 * {index.text})", 2 * index.low, 2 * index.high)
            index = index.plus(max(-index.low, int(self._chance(0.15))))
            subscripts.append(index.text if index.high < size else f"{index.text} % {size}")
        return ", ".join(subscripts)

    def _element(self, scope, arrays):
        array = self._random.choice(arrays)
        return f"{array.name}[{self._subscripts(scope, array.shape) or '()'}]"

    def _operand(self, scope):
        inputs = [array for array in scope.arrays if array not in scope.outputs or self._chance(2 * self._disorder)]
        match self._pick({"input": 5, "written": 3 * bool(scope.elements), "variable": 2, "index": 0.7}):
            case "input":
                return self._element(scope, inputs)
            case "written":
                return self._random.choice(scope.elements[-3:])
            case "variable":
                return self._random.choice(scope.variables[-3:])
        return f"number({self._any_index(scope).text})"

    def _value(self, scope, first=None):
        forms = ["{} + {}", "{} - {}", "{} * 3 + {}", "{} + {} * 2", "{} + 1"]
        return self._random.choice(forms).format(first or self._operand(scope), self._operand(scope))

    def _condition(self, scope):
        if self._chance(0.35):
            return f"{self._operand(scope)} < {self._operand(scope)}"
        left = self._random.choice(scope.counters * 2 + scope.indices)
        return f"{left.text} {self._random.choice(['<', '<=', '==', '!=', '>'])} {self._any_index(scope).text}"

    def _range(self, scope):
        """The head of a loop, and an expression of its counter that is fit for subscripts."""
        random, name = self._random, self._name(self._pick({"i": 4, "j": 1}))
        outer, size = random.choice(scope.counters or scope.indices), random.choice(scope.indices)
        end = random.choice([size.text, size.text, size.text, "3", "4"])
        forms = {
            (f"{name} in range(0, {end}, 1)", name, 0, MOST - 1): 14,
            (f"{name} in range(1, {end} - 1, 1)", name, 1, MOST - 2): 1,
            (f"{name} in range(-2, {end} - 2, 1)", name, -2, MOST - 3): 1,
            (f"{name} in range(1, {end} + 3, {random.choice(['2', '3', 'max(m, 1)'])})", name, 1, MOST + 2): 2,
            (f"{name} in range({end} - 1, -1, -{random.randint(1, 2)})", name, 0, MOST - 1): 1.5,
            (f"{name} in range(0, {outer.text}, 1)", name, 0, max(outer.high - 1, 0)): 1.5,
            (f"{name} in range({outer.text}, {end}, 1)", name, min(outer.low, 0), MOST - 1): 1.5,
            (f"{name} in range({outer.text}, min({outer.text} + 2, {end}), 1)", name, min(outer.low, 0), MOST): 0.5,
            (f"{name} in range(0, len(U) - 6, 1)", name, 0, SIZE - 7): 0.5,
            (f"{name} in range(0, {self._loaded_index(scope).text}, 1)", name, 0, MOST - 1): 1,
            (f"b{name} in range(122, 122 + {end}, 1)", f"(b{name} - 122)", 0, MOST - 1): 0.4,
            (f"b{name} in range(-120, {end} * 20, 60)", f"((b{name} + 120) // 60)", 0, 3): 0.4,
            (f"c{name} in range(126, 126 + {end}, 1)", f"(c{name} - 126)", 0, MOST - 1): 0.4,
        }
        head, *counter = self._pick(forms)
        return f"for {head}:", Index(*counter)

    # Statements

    def _phase(self, scope):
        for _ in range(self._random.randrange(3)):
            self._pick({self._define: 3, self._allocate: 2, self._view: 1, self._define_index: 1})(scope)
        scope.outputs = tuple(self._random.sample(scope.arrays, self._random.randint(1, 3)))
        nests = {self._loop: 6, self._steps: 3, self._scratch: 3, self._sum: 2, self._if: 1, self._while: 1}
        self._pick(nests | {self._second_counter: 0.7, self._parallel: not self.for_c, self._store: 0.5})(scope)

    def _block(self, scope):
        simple = {self._store: 6, self._define: 1.5, self._assign: 0.3 + 4 * self._disorder, self._view: 0.4}
        rare = {self._define_index: 0.3, self._store_index: self._disorder, self._allocate: 0.2}
        nested = {self._loop: 12 / self._depth, self._sum: 1.5, self._if: 1.2, self._while: 0.3, self._scratch: 0.3}
        for _ in range(self._pick({1: 4, 2: 3, 3: 1})):
            self._pick(simple | rare | (nested if self._depth < 5 and len(self._lines) < 25 else {}))(scope)

    def _loop(self, scope, *steps, is_long=False):
        head, counter = self._range(scope)
        if is_long:
            counter = Index(self._name("i"), 0, 30 * MOST)
            head = f"for {counter.text} in range({self._random.choice(['0, n * 30, 1', '5, m * 30, 2'])}):"
        self._under(head, replace(scope, counters=(*scope.counters, counter)), *steps or [self._block])

    def _steps(self, scope):
        """A loop whose counter is mostly no subscript, such as one over time."""
        head, counter = self._range(scope)
        inner = replace(scope, indices=(*scope.indices, counter) if counter.high <= MOST else scope.indices)
        self._under(head, inner, *[self._phase if self._depth < 3 else self._loop] * self._random.randint(1, 2))

    def _store(self, scope):
        is_again = scope.elements and self._chance(0.3)
        ranked = [array for array in scope.outputs if len(array.shape) >= len(scope.counters) - 1]
        element = scope.elements[-1] if is_again else self._element(scope, ranked or scope.outputs)
        self._write(f"{element} = {self._value(scope, element if self._chance(0.4) else None)}")
        scope.elements += (element,)

    def _store_index(self, scope):
        index = self._any_index(scope)
        self._write(f"{self._loaded_index(scope).text} = {index.plus(-index.low).text} % {MOST + 1}")

    def _define(self, scope):
        name = self._name("x")
        self._write(f"{name} = {self._value(scope) if self._chance(0.5) else self._element(scope, scope.arrays)}")
        scope.variables += (name,)

    def _define_index(self, scope):
        name = self._name("k")
        self._write(f"{name} = {self._loaded_index(scope).text if self._chance(0.6) else 'max(n, m)'}")
        scope.indices += (Index(name, -1, MOST),)

    def _assign(self, scope):
        name = self._random.choice([*scope.variables, *(each.text for each in scope.indices if each.text[0] == "k")])
        if name[0] == "k":
            self._write(f"{name} = min({name} + 1, {MOST})")
        else:
            self._write(f"{name} = {self._value(scope, name if self._chance(0.6) else None)}")

    def _sum(self, scope):
        """Into a variable, or into an element."""
        if self._chance(0.5):
            self._define(scope)
            total = scope.variables[-1]
        else:
            self._store(scope)
            total = scope.elements[-1]
        form = self._random.choice(["{} + {}", "{1} + {0}", "{} - {}", "{1} - {0}", "max({}, {})", "{} * 3 - {}"])

        def add(inner):
            guard = f"if {self._condition(inner)}: " * self._chance(0.15)
            self._write(f"{guard}{total} = {form.format(total, self._operand(inner))}")

        steps, is_long = [add, *[self._block] * self._chance(0.3)], not scope.counters and self._chance(0.4)
        if self._chance(0.1 if is_long else 0.3):
            self._loop(scope, lambda inner: self._loop(inner, *steps))
        else:
            self._loop(scope, *steps[:1] * self._random.randint(1, 2) if is_long else steps, is_long=is_long)
        if total in scope.variables:
            self._write(f"{self._element(scope, scope.outputs)} = {total}")

    def _if(self, scope):
        self._under(f"if {self._condition(scope)}:", replace(scope), self._block)
        if self._chance(0.4):
            self._under("else:", replace(scope), self._block)

    def _while(self, scope):
        name, end = self._name("l"), self._random.choice(scope.indices).text
        first, test, step = self._random.choice(
            [(0, f"< {end}", "+ 1"), (0, f"<= {end}", "+ 2"), (0, f"!= max({end}, 0)", "+ 1"), (end, "> 0", "- 1")]
        )
        self._write(f"{name} = {first}")
        inner = replace(scope, counters=(*scope.counters, Index(name, 0, MOST)))
        test += f" and {self._condition(inner)}" * self._chance(0.25)
        self._under(f"while {name} {test}:", inner, self._block, lambda _: self._write(f"{name} = {name} {step}"))

    def _second_counter(self, scope):
        name, step = self._name("l"), self._random.choice([1, 1, 2, "(m + 1)"])
        counter = Index(name, 0, 60)
        self._write(f"{name} = {self._random.randrange(2)}")

        def body(inner):
            self._block(replace(inner, counters=(*inner.counters[:-1], Index(name, 0, 7) if step == 1 else counter)))
            self._write(f"{name} = {name} + {step}")

        self._loop(scope, body)
        self._write(f"{self._element(scope, scope.outputs)} = number({name})")

    def _parallel(self, scope):
        """Each iteration touches one element alone, so this is right whatever overlaps."""
        array = self._random.choice([array for array in scope.arrays if array.name in RANKS])
        names = [self._name("i") for _ in array.shape]
        ranges = [self._random.choice(["range(0, n, 1)", "range(1, m, 2)", "range(0, 3, 1)"]) for _ in names]
        element = f"{array.name}[{', '.join(self._random.sample(names, len(names)))}]"
        self._write(f"for [{', '.join(names)}] in parallel({', '.join(ranges)}):")
        self._write(f"    {element} = {element} * 3 + {scope.variables[-1]} - number({names[0]})")

    def _allocate(self, scope):
        array = Array(self._name("T"), self._random.choice([(), (MOST + 1,), (MOST + 1,), (3, 4)]))
        self._write(f"{array.name} = allocate({', '.join(map(str, array.shape))})")
        names = [self._name("i") for _ in array.shape]
        for depth, (name, size) in enumerate(zip(names, array.shape, strict=True)):
            self._write(f"{'    ' * depth}for {name} in range(0, {size}, 1):")
        inner = replace(scope, counters=tuple(Index(name, 0, MOST) for name in names))
        self._write(f"{'    ' * len(names)}{array.name}[{', '.join(names) or '()'}] = {self._operand(inner)}")
        scope.arrays += (array,)
        scope.outputs += (array,)

    def _view(self, scope):
        matrix, row = self._random.choice("ABC"), self._random.choice("UVW")
        at = self._subscripts(scope, (MOST,))
        forms = [(f"{matrix}[{at}, 0:10:1]", SIZE), (f"{row}[{at}:{at} + 6:1]", 6)]
        forms += [(f"{matrix}[0:10:1, {at}]", SIZE), (f"{row}[1:1 + 10:2]", 5)] * (not self.for_c)
        text, size = self._random.choice(forms)
        array = Array(self._name("S"), (size,))
        self._write(f"{array.name} = {text}")
        scope.arrays += (array,)
        scope.outputs += (array,) * self._chance(0.6)

    def _scratch(self, scope):
        """Each iteration fills a scalar or a row and then reads it. With disorder, some of it is left from before."""
        random, name, is_row = self._random, self._name("R"), self._chance(0.6)
        end, is_fresh = random.choice(["n", "m", "4"]), self._chance(0.4)
        size = random.choice([str(MOST), "200", f"max({end}, 1)" if self._depth == 1 and not self.for_c else str(MOST)])
        if not is_fresh:
            name = random.choice(
                [array.name for array in scope.arrays if array.shape[:1] > (4,) and not array.shape[1:]]
            )
        place = random.choice(["outside", "outside", "inside"]) if is_fresh else None

        def allocate(here):
            if here == place:
                self._write(f"{name} = allocate({size})")

        def over_row(inner, step):
            counter = Index(self._name("i"), 0, MOST - 1)
            element = f"{name}[{counter.text if is_row else 0}]"
            is_partial = not is_fresh and self._chance(self._disorder)
            if not is_row:
                heads = [f"if {self._condition(inner)}:"] * is_partial
            else:
                first, last = random.choice([(1, end), (0, "m"), (0, "3")]) if is_partial else (0, end)
                heads, inner = (
                    [f"for {counter.text} in range({first}, {last}, 1):"],
                    replace(inner, counters=(*inner.counters, counter)),
                )
            if heads:
                self._under(heads[0], replace(inner), lambda each: step(each, element))
            else:
                step(inner, element)

        def fill(inner, element):
            self._write(f"{element} = {self._value(inner)}")
            if self._chance(0.4):
                self._loop(inner, lambda each: self._write(f"{element} = {self._value(each, element)}"))

        def use(inner, element):
            ranked = [array for array in inner.arrays if len(array.shape) >= min(len(inner.counters), 3)]
            self._write(f"{self._element(inner, ranked)} = {self._value(inner, element)}")

        def body(inner):
            allocate("inside")
            over_row(inner, fill)
            over_row(inner, use)
            if self._chance(0.2):
                self._block(inner)

        allocate("outside")
        self._loop(scope, (lambda inner: self._loop(inner, body)) if self._chance(0.25) else body)

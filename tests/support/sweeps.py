"""Random nests whose subscripts follow their counters: shifted, scaled, reversed, triangular, wrapped and indirect."""

from typing import NamedTuple

from support.nests import SIZE, WHOLE, Nest, View


class Counter(NamedTuple):
    """A value that stays from `low` to `high`."""

    name: str
    type: str
    low: int
    high: int


class Sweep(Nest):
    """Mostly plain accesses, which often return to an element that an earlier one has touched."""

    def __init__(self, seed, plain=False, steps=12):
        self._counters, self._recent, self._steps_left, self.forms = [], [], steps, set()
        super().__init__(seed, plain)

    def _block(self, scope, most):
        self._counters = self._counters or [self._symbol(scope)]
        random, recent = self._random, list(self._recent)
        steps = {self._load: 4, self._store: 4, self._update: 6, self._view: 2, self._vector: 0.3, self._ordered: 0.2}
        if self._depth < 3:
            steps |= {self._counted: 16 >> self._depth, self._stepping: 1, self._if: 1.5, self._guarded: 1.5}
            steps |= dict.fromkeys([self._switch, self._while, self._parallel], 0.2)
        if self._depth == 0:
            steps[self._variable] = 2
        else:
            steps[self._stencil] = 6
        for step in random.choices(list(steps), list(steps.values()), k=random.randint(most // 2 + 1, most + 1)):
            self._steps_left -= 1
            if self._steps_left >= 0:
                step(scope)
        self._recent = recent

    def _symbol(self, scope):
        limit = self._random.randint(2, 5)
        return self._typed(
            Counter(self._below(scope, limit), "i32", 0, limit - 1), self._random.choice(["i32", "index"])
        )

    def _typed(self, counter, type):
        if counter.type == type:
            return counter
        name = self._define(f"arith.index_cast %{counter.name} : {counter.type} to {type}", counter.name)
        return counter._replace(name=name, type=type)

    def _apply(self, operator, left, right, type):
        symbol = {"addi": "+", "subi": "-", "muli": "*", "shli": "<<"}[operator]
        return self._define(f"arith.{operator} %{left}, %{right} : {type}", f"{left} {symbol} {right}")

    def _sum(self, constant, terms, type):
        total = None
        for counter, factor in terms:
            term = self._typed(counter, type).name
            if factor == -1 and total:
                total = self._apply("subi", total, term, type)
                continue
            if factor != 1:
                shifts = factor == 2 and self._random.random() < 0.3
                term = self._apply("shli" if shifts else "muli", term, self._constant(factor - shifts, type), type)
            total = self._apply("addi", total, term, type) if total else term
        if total and not constant:
            return total
        number = self._constant(constant, type)
        return self._apply("addi", total, number, type) if total else number

    @staticmethod
    def _reach(terms):
        ends = [sorted((counter.low * factor, counter.high * factor)) for counter, factor in terms]
        return sum(low for low, _ in ends), sum(high for _, high in ends)

    def _form(self, size):
        """A constant and terms whose sum is always below `size`."""
        random = self._random
        while True:
            pool = self._counters[-3:] if random.random() < 0.8 else self._counters
            chosen = random.sample(pool, min(len(pool), random.choice([0, 1, 1, 1, 1, 2])))
            terms = [(counter, random.choice([1, 1, 1, 1, -1, 2, 3, 4, -2])) for counter in chosen]
            low, high = self._reach(terms)
            if high - low < size:
                return min(random.choice([0, 0, 1, 2, random.randrange(size)]), size - 1 - high + low) - low, terms

    def _nearby(self, form, size):
        constant, terms = form
        low, high = self._reach(terms)
        return min(max(constant + self._random.choice([-3, -2, -1, -1, 1, 1, 2]), -low), size - 1 - high), terms

    def _subscript(self, scope, form, size):
        random, (constant, terms) = self._random, form
        factors = [factor for _, factor in terms]
        self.forms |= {"shifted"} if terms and constant else set()
        self.forms |= {"reversed" if factor < 0 else "scaled" for factor in factors if factor != 1}
        if random.random() < 0.05:
            self.forms.add("indirect")
            self._load(scope)
            return self._as_index(self._below(scope._replace(values=scope.values[-1:]), size))
        type = random.choice(["index", "index", "i32"])
        total = self._sum(constant, terms, type)
        if type == "i32" and random.random() < 0.15:
            self.forms.add("wrapped")
            bits = random.randint(1, 2)
            narrow = self._define(f"arith.trunci %{total} : i32 to i{bits}", f"{total} % {2**bits}")
            total = self._define(f"arith.extui %{narrow} : i{bits} to i32", narrow)
        return total if type == "index" else self._as_index(total)

    def _element(self, scope):
        random = self._random
        if self._recent and random.random() < 0.65:
            view, forms, element = random.choice(self._recent[-4:])
            if random.random() < 0.25:
                return element
            if random.random() < 0.2:
                view = random.choice([each for each in scope.views if each.shape == view.shape])
            forms = [
                self._nearby(form, size) if random.random() < 0.35 else form
                for form, size in zip(forms, view.shape, strict=True)
            ]
        else:
            view = random.choice(scope.views[-3:] if random.random() < 0.5 else scope.views)
            forms = [self._form(size) for size in view.shape]
        return self._at(scope, view, forms)

    def _at(self, scope, view, forms):
        subscripts = [self._subscript(scope, form, size) for form, size in zip(forms, view.shape, strict=True)]
        element = (
            f"%{view.name}[{', '.join(f'%{s}' for s in subscripts)}] : {view.type}",
            f"{view.name}[{', '.join(subscripts) or '()'}]",
        )
        self._recent.append((view, forms, element))
        return element

    def _update(self, scope):
        mlir, python = self._element(scope)
        old = self._define(f"memref.load {mlir}", python)
        if self._random.random() < 0.5:
            self._load(scope)
        new = self._binary(scope, old)
        self._write(f"memref.store %{new}, {mlir}", f"{python} = {new}")

    def _stencil(self, scope):
        """Reads elements near the one that it writes."""
        random = self._random
        view = random.choice(scope.views[:3] + scope.views[-1:])
        forms = [self._form(size) for size in view.shape]
        if forms and self._counters[-1].high < view.shape[-1] - 2:
            forms[-1] = random.randint(1, 2), [(self._counters[-1], 1)]
        for _ in range(random.randint(1, 2)):
            mlir, python = self._at(scope, view, [*forms[:-1], *map(self._nearby, forms[-1:], view.shape[-1:])])
            scope.values.append(self._define(f"memref.load {mlir}", python))
        value, (mlir, python) = self._binary(scope, scope.values[-1]), self._at(scope, view, forms)
        self._write(f"memref.store %{value}, {mlir}", f"{python} = {value}")

    def _variable(self, scope):
        name, first = self._define("memref.alloc() : memref<i32>", "np.zeros((), np.int32)"), self._value(scope)
        self._write(f"memref.store %{first}, %{name}[] : memref<i32>", f"{name}[()] = {first}")
        scope.views.append(View(name, "memref<i32>", ()))

    def _view(self, scope):
        """Fixed and moving parts of a root, and of that root as a matrix."""
        random, root = self._random, self._root()
        if self._plain or random.random() < 0.2:
            return super()._view(scope)
        source = View(root, WHOLE, (SIZE,))
        if random.random() < 0.6:
            type = "memref<4x4xi32>"
            expansion = f"memref.expand_shape %{root} [[0, 1]] output_shape [4, 4] : {WHOLE} into {type}"
            source = View(self._define(expansion, f"{root}.reshape(4, 4)"), type, (4, 4))
            scope.views.append(source)
        strides, moves = [4, 1][-len(source.shape) :], random.random() < 0.3
        for _ in range(random.randint(0, 2)):
            sizes = [size // random.choice([1, 2, 2]) for size in source.shape]
            room = [whole - size + 1 for whole, size in zip(source.shape, sizes, strict=True)]
            starts = [self._sum(*self._form(each), "index") if moves else random.choice([0, each - 1]) for each in room]
            offset = "?" if moves else sum(start * stride for start, stride in zip(starts, strides, strict=True))
            type = f"memref<{'x'.join(map(str, sizes))}xi32, strided<{strides}, offset: {offset}>>"
            places = ", ".join(f"{'%' * moves}{start}" for start in starts)
            name = self._define(
                f"memref.subview %{source.name}[{places}] {sizes} {[1] * len(sizes)} : {source.type} to {type}",
                f"{source.name}[{', '.join(f'{at}:{at} + {size}' for at, size in zip(starts, sizes, strict=True))}]",
            )
            scope.views.append(View(name, type, tuple(sizes)))
        return None

    def _bound(self, type, constants):
        """A number, or a symbol or an outer counter plus one."""
        random = self._random
        terms = [(random.choice(self._counters[-3:]), 1)] * (random.random() < 0.5)
        constant = random.choice([0, 0, 1] if terms else constants)
        self.forms |= {"triangular" for counter, _ in terms if counter not in self._counters[:1]}
        return self._sum(constant, terms, type), *(constant + end for end in self._reach(terms))

    def _inside(self, scope, counter):
        self._counters.append(counter)
        self._depth += 1
        inner = scope.inner(self._typed(counter, "i32").name)
        self._depth -= 1
        self._region(inner, None)
        self._counters.pop()

    def _counted(self, scope):
        random, name, type = self._random, self._name(), self._random.choice(["index", "index", "i32"])
        first, low, _ = self._bound(type, [0, 0, 1]) if random.random() < 0.4 else (self._constant(0, type), 0, 0)
        limit, _, high = self._bound(type, [0, 2, 3, 4, 4, 4, 6] if self._depth else [3, 4, 4, 6, 8])
        step = self._constant(random.choice([1, 1, 1, 1, 2, 3]), type)
        self._write(
            f"scf.for %{name} = %{first} to %{limit} step %{step} : {type} {{",
            f"for {name} in np.arange({first}, {limit}, {step}, dtype=np.int32):",
        )
        self._inside(scope, Counter(name, type, low, max(low, high - 1)))
        self._write("}")

    def _stepping(self, scope):
        """A `while` that counts, up or down."""
        random, tested, name = self._random, self._name(), self._name()
        type, trips, step = random.choice(["index", "i32"]), random.randint(0, 4), random.choice([1, -1])
        first, last = (self._constant(end, type) for end in ((0, trips) if step > 0 else (trips, 0)))
        self._write(f"scf.while (%{tested} = %{first}) : ({type}) -> {type} {{", f"{tested} = {first}")
        self._write(None, "while True:")
        self._inside(scope, Counter(tested, type, 0, trips))
        self._depth += 1
        goes_on = self._define(f"arith.cmpi ne, %{tested}, %{last} : {type}", f"{tested} != {last}")
        self._write(f"scf.condition(%{goes_on}) %{tested} : {type}\n}} do {{", f"if not {goes_on}: break")
        self._write(f"^bb0(%{name}: {type}):", f"{name} = {tested}")
        self._depth -= 1
        self._inside(scope, Counter(name, type, 0, trips))
        self._depth += 1
        following = self._apply("addi", name, self._constant(step, type), type)
        self._write(f"scf.yield %{following} : {type}\n}}", f"{tested} = {following}")
        self._depth -= 1

    def _guarded(self, scope):
        """Branches in a row that may each update one element."""
        mlir, python = self._element(scope)
        for _ in range(self._random.randint(1, 3)):
            condition = self._less(self._value(scope), self._value(scope))
            self._write(f"scf.if %{condition} {{", f"if {condition}:")
            self._depth += 1
            inner, recent = scope.inner(), list(self._recent)
            value = self._define(f"memref.load {mlir}", python) if self._random.random() < 0.8 else self._value(inner)
            if self._random.random() < 0.3:
                self._load(inner)
            if self._random.random() < 0.8:
                value = self._binary(inner, value)
                self._write(f"memref.store %{value}, {mlir}", f"{python} = {value}")
            self._write("}", "pass")
            self._depth, self._recent = self._depth - 1, recent
        if self._random.random() < 0.5:
            self._counted(scope)

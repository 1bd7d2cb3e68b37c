"""Random functions that allocate, view, choose and carry memrefs, and run parallel loops over them."""

from itertools import count
from random import Random

FIXED, ROW, GRID = "memref<4xi32>", "memref<?xi32, strided<[?], offset: ?>>", "memref<?x?xi32>"
_TYPES = (FIXED, ROW, GRID)


def program(seed):
    return _Writer(Random(seed)).text()


class _Writer:
    """A scope has the names of each type. No memref is empty, or has an element that was not written."""

    def __init__(self, random):
        self._random, self._lines, self._names = random, [], count()

    def text(self):
        self._lines += [f"%c{number} = arith.constant {number} : index" for number in range(5)]
        scope = {"index": ["%n", "%c2", "%c3"], FIXED: ["%a", "%b"]}
        scope[ROW] = [self._value(f"memref.cast %a : {FIXED} to {ROW}")]
        scope[GRID] = [self._value(f"memref.cast %g : memref<2x3xi32> to {GRID}")]
        scope = self._block(scope, 3, 4)
        for type in _TYPES:
            self._update(scope, scope[type][-1], type, "%out", FIXED)
        arguments = f"%n: index, %a: {FIXED}, %b: {FIXED}, %g: memref<2x3xi32>, %out: {FIXED}"
        return "\n".join([f"func.func @f({arguments}) {{", *self._lines, "return", "}"])

    def _name(self):
        return f"%v{next(self._names)}"

    def _value(self, text):
        self._lines.append(f"{(name := self._name())} = {text}")
        return name

    def _pick(self, scope, type):
        return self._random.choice(scope[type][-3:])

    def _below(self, scope, limit):
        return self._value(f"arith.remui {self._pick(scope, 'index')}, {limit} : index")

    def _extents(self, memory, type):
        return [self._value(f"memref.dim {memory}, %c{axis} : {type}") for axis in range(1 + (type == GRID))]

    def _element(self, scope, memory, type):
        return f"{memory}[{', '.join(self._below(scope, each) for each in self._extents(memory, type))}] : {type}"

    def _condition(self, scope):
        return self._value(f"arith.cmpi eq, {self._below(scope, '%c2')}, %c0 : index")

    def _mixed(self, first, second):
        return self._value(f"arith.addi {self._value(f'arith.addi {first}, {first} : i32')}, {second} : i32")

    def _update(self, scope, source, source_type, target, target_type):
        element = self._element(scope, target, target_type)
        old, read = (
            self._value(f"memref.load {each}") for each in (element, self._element(scope, source, source_type))
        )
        self._lines.append(f"memref.store {self._mixed(old, read)}, {element}")
        scope["index"].append(self._value(f"arith.index_castui {read} : i32 to index"))

    def _block(self, outer, depth, length):
        scope = {type: [*names] for type, names in outer.items()}
        kinds = [self._access, self._allocation, self._allocation, self._view, self._select, self._sum]
        for _ in range(length):
            self._random.choice(kinds + [self._branch, self._for, self._for, self._while] * bool(depth))(
                scope, depth - 1
            )
        self._access(scope, depth)
        return scope

    def _access(self, scope, _):
        first, second = self._random.choices(_TYPES, k=2)
        self._update(scope, self._pick(scope, first), first, self._pick(scope, second), second)

    def _allocation(self, scope, _):
        type, other = self._random.choice([FIXED, "memref<?xi32>", GRID]), self._random.choice(_TYPES)
        sizes = [self._value(f"arith.andi {self._pick(scope, 'index')}, %c2 : index") for _ in range(type.count("?"))]
        sizes = [self._value(f"arith.addi {size}, %c1 : index") for size in sizes]
        memory = self._value(f"memref.alloc({', '.join(sizes)}) : {type}")
        counters = [self._name() for _ in sizes or [4]]
        self._lines.append(f"scf.forall ({', '.join(counters)}) in ({', '.join(self._extents(memory, type))}) {{")
        read = self._value(f"memref.load {self._element({'index': counters}, self._pick(scope, other), other)}")
        number = self._value(f"arith.index_cast {counters[0]} : index to i32")
        self._lines += [f"memref.store {self._mixed(read, number)}, {memory}[{', '.join(counters)}] : {type}", "}"]
        if type in _TYPES:
            scope[type].append(memory)
        if type != GRID:
            scope[ROW].append(self._value(f"memref.cast {memory} : {type} to {ROW}"))

    def _view(self, scope, _):
        type = self._random.choice([ROW, GRID])
        memory = self._pick(scope, type)
        extents = self._extents(memory, type)
        start = self._below(scope, extents[0])
        size = self._value(f"arith.subi {extents[0]}, {start} : index")
        where = (
            f"[{start}] [{size}] [1]"
            if type == ROW
            else f"[{start}, {self._below(scope, extents[1])}] [{size}, 1] [1, 1]"
        )
        scope[ROW].append(self._value(f"memref.subview {memory}{where} : {type} to {ROW}"))

    def _select(self, scope, _):
        type = self._random.choice(_TYPES)
        sides = ", ".join(self._pick(scope, type) for _ in range(2))
        scope[type].append(self._value(f"arith.select {self._condition(scope)}, {sides} : {type}"))

    def _sum(self, scope, _):
        memory, counter, total, part = self._pick(scope, ROW), self._name(), self._name(), self._name()
        (extent,), zero = self._extents(memory, ROW), self._value("arith.constant 0 : i32")
        result = self._value(f"scf.parallel ({counter}) = (%c0) to ({extent}) step (%c1) init ({zero}) -> i32 {{")
        read = self._value(f"memref.load {memory}[{counter}] : {ROW}")
        self._lines.append(f"memref.store {self._mixed(read, read)}, {memory}[{counter}] : {ROW}")
        self._lines.append(f"scf.reduce({read} : i32) {{ ^bb0({total}: i32, {part}: i32):")
        self._lines += [f"scf.reduce.return {self._mixed(total, part)} : i32 }}", "}"]
        scope["index"].append(self._value(f"arith.index_castui {result} : i32 to index"))

    def _handed(self, scope, types):
        return ", ".join(self._pick(scope, type) for type in types)

    def _arm(self, scope, depth, types, end="scf.yield"):
        self._lines.append(f"{end} {self._handed(self._block(scope, depth, 2), types)} : {', '.join(types)}")

    def _with(self, scope, names, types):
        inner = {type: [*known] for type, known in scope.items()}
        for name, type in zip(names, types, strict=True):
            inner[type].append(name)
        return inner

    def _results(self, types, head):
        self._lines.append(f"{(name := self._name())}:{len(types)} = {head}")
        return [f"{name}#{position}" for position in range(len(types))]

    def _some_types(self):
        return self._random.choices(_TYPES, k=self._random.randint(1, 3))

    def _branch(self, scope, depth):
        types, is_switch = self._some_types(), self._random.random() < 0.3
        head = f"scf.index_switch {self._below(scope, '%c3')}" if is_switch else f"scf.if {self._condition(scope)}"
        listed = ", ".join(types)
        results = self._results(types, f"{head} -> {listed if is_switch else f'({listed})'}")
        for label in ("case 0", "case 2", "default") if is_switch else ("", "else"):
            self._lines.append(f"{label} {{")
            self._arm(scope, depth, types)
            self._lines.append("}")
        scope |= self._with(scope, results, types)

    def _for(self, scope, depth):
        types, counter, limit = self._some_types(), self._name(), self._below(scope, "%c4")
        names = [self._name() for _ in types]
        inits = ", ".join(f"{name} = {self._pick(scope, type)}" for name, type in zip(names, types, strict=True))
        head = f"scf.for {counter} = %c0 to {limit} step %c1 iter_args({inits}) -> ({', '.join(types)}) {{"
        results = self._results(types, head)
        self._arm(self._with(scope, [counter, *names], ["index", *types]), depth, types)
        self._lines.append("}")
        scope |= self._with(scope, results, types)

    def _while(self, scope, depth):
        before, after, counter, passed = self._some_types(), self._some_types(), self._name(), self._name()
        firsts, seconds = ([self._name() for _ in types] for types in (before, after))
        inits = ", ".join(f"{name} = {self._pick(scope, type)}" for name, type in zip(firsts, before, strict=True))
        signature = f"(index, {', '.join(before)}) -> (index, {', '.join(after)})"
        results = self._results(["index", *after], f"scf.while ({counter} = %c0, {inits}) : {signature} {{")
        more, inner = self._value(f"arith.cmpi ult, {counter}, %c2 : index"), self._with(scope, firsts, before)
        handed = self._handed(self._block(inner, 0, 1), after)
        arguments = ", ".join(f"{name}: {type}" for name, type in zip(seconds, after, strict=True))
        self._lines.append(f"scf.condition({more}) {counter}, {handed} : index, {', '.join(after)}")
        self._lines.append(f"}} do {{ ^bb0({passed}: index, {arguments}):")
        handed = self._handed(self._block(self._with(scope, seconds, after), depth, 1), before)
        step = self._value(f"arith.addi {passed}, %c1 : index")
        self._lines += [f"scf.yield {step}, {handed} : index, {', '.join(before)}", "}"]
        scope |= self._with(scope, results[1:], after)

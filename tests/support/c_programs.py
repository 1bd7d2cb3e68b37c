"""Seeded random C programs that are free of undefined behaviour, and always end.

A line is a whole statement, or opens or closes one, so that a program stays valid when statements are deleted.
"""

import itertools
from dataclasses import replace
from random import Random

import numpy as np

from support.c_expressions import FLOATS, INTEGERS, PRELUDE, WINDOW, Array, Bounded, Expressions, Scope
from support.c_native import DTYPES, Pointer

_ELEMENTS = 48  # that may be accessed from where an argument points
_STORAGE = 8 * (_ELEMENTS + 16)
_MOST_DEPTH = 3


class _Function(Expressions):
    def __init__(self, program, steps):
        super().__init__(program.random, punning=program.punning)
        self.program, self.steps, self.numbers = program, steps, itertools.count()
        self.variables, self.fields = {"x": "uint32_t"}, program.fields
        self.declarations, self.pointers, self.cursors = ["int fuel = 4;"], [], []
        self.unplaced = []  # for each region that no jump may enter, the labels that it has yet to define

    def declare(self, prefix, declaration):
        name = f"{prefix}{next(self.numbers)}"
        self.declarations.append(declaration.replace("@", name) + ";")
        return name

    def body(self, arrays):
        scope = Scope(tuple(arrays))
        for _ in range(self.random.randint(1, 3)):
            type = self.pick(INTEGERS + FLOATS)
            self.variables[self.declare("v", f"{type} @ = {self.value(scope, type)}")] = type
        for _ in range(self.pick([0, 0, 1, 1, 2])):
            type, size = self.pick([self.program.type] * 9 + INTEGERS + FLOATS), self.pick([3, 4, 16, 20])
            name = self.declare("local", f"{self.program.spelled(type)} @[{size}] = {self.initializer(scope, type)}")
            arrays = [*arrays, Array(name, type, size, storage=name)]
        if self.fields and self.chance(0.7):
            size = self.pick([1, 2, 4])
            name = self.declare("records", f"struct record @[{size}] = {{{{n}}}}")
            self.records.append(Array(name, "", size, storage=name))
        scope = Scope(tuple(arrays))
        scope = scope.inner(arrays=self.pointer_variables(scope))
        lines = self.region(scope, 99)
        kept = [*self.variables.items(), *((each, "int64_t") for each in self.observed)]
        kept += [(f"{each.text}[x % {each.high}]", each.type) for each in scope.arrays if not each.constant]
        kept += [(f"{each.text}[0].{f.format(1)}", type) for each in self.records for f, type in self.fields.items()]
        terms = [f"(int64_t)(small_{type}({text}) * 4096)" if type in FLOATS else text for text, type in kept]
        hashing = [f"hash = hash * 31 + {term};" for term in terms if self.chance(0.7)]
        return [*self.declarations, "uint64_t hash = 0;", *lines, *hashing, "return hash;"]

    def initializer(self, scope, type):
        return self.pick(["{0}", "{3, 1, 4}", f"{{{self.value(scope, type)}, n}}"])

    def pointer_variables(self, scope):
        type, spelled = self.program.type, self.program.spelled(self.program.type)
        for _ in range(self.pick([0, 0, 1, 2])):
            self.pointers.append(self.declare("p", f"{spelled} *@ = {self.pointer(scope, type)}"))
        if self.chance(0.15):
            name = self.declare(
                "kept", f"{spelled} *@[2] = {{{self.pointer(scope, type)}, {self.pointer(scope, type)}}}"
            )
            self.pointers += [f"{name}[0]", f"{name}[x & 1]"]
        found = [Array(each, type, WINDOW) for each in self.pointers]
        if self.chance(0.25) and (array := self.pick(scope.arrays)).high >= 2 * WINDOW and not array.constant:
            name = self.declare("cursor", f"{self.program.spelled(array.type)} *@ = {array.text} + n")
            self.cursors.append((name, array.text))
            self.observed.append(f"({name} - {array.text})")
            found.append(Array(name, array.type, WINDOW, storage=array.storage))
        return found

    def region(self, scope, most=3):
        """Statements that jumps can leave, but not enter."""
        labels = [f"label{next(self.numbers)}" for _ in range(self.pick([0, 1, 2]) * self.program.jumping)]
        self.unplaced.append(labels[:])
        lines = self.block(replace(scope, labels=(*scope.labels, *labels)), most)
        return lines + [f"{label}:;" for label in self.unplaced.pop()]

    def block(self, scope, most=2):
        lines = []
        for number in range(most if most > 3 else self.random.randint(1, most)):
            if number and self.steps <= 0:
                break
            if self.unplaced[-1] and self.chance(0.15 * scope.depth):
                lines.append(f"{self.unplaced[-1].pop()}:;")
            self.steps -= 1
            kinds = {self.store: 8, self.assign: 4, self.jump: 2 + 5 * bool(scope.labels), self.bulk: 1}
            kinds |= {self.move_pointer: 3 * bool(self.pointers + self.cursors), self.copy_record: len(self.records)}
            kinds[self.call] = 2 * bool(self.program.helpers)
            if scope.depth <= _MOST_DEPTH and self.steps > 0:
                kinds |= {self.counted_loop: 9, self.walking_loop: 3, self.branch: 3, self.switch: 2}
                kinds |= {self.open_loop: 1 + 5 * self.program.jumping, self.inner_array: 0.5}
            (kind,) = self.random.choices(list(kinds), list(kinds.values()))
            lines += kind(scope)
        return lines

    def store(self, scope):
        place, type = self.place(scope, written=True)
        if type not in FLOATS and self.chance(0.4):
            return [f"{place} {self.pick('+-^')}= (uint64_t){self.value(scope, type)};"]
        return [f"{place} = {self.value(scope, type)};"]

    def assign(self, scope):
        name, type = self.pick(list(self.variables.items()))
        if type in FLOATS:
            return [f"{name} = small_{type}({name} + {self.real(scope, type, 1)});"]
        if self.chance(0.1):
            operands = ", ".join(f"({type}){self.integer(scope, 0)}" for _ in range(2))
            return [f"if (__builtin_{self.pick(['add', 'sub', 'mul'])}_overflow({operands}, &{name})) x++;"]
        return [f"{name} {self.pick(['', '+', '+', '^'])}= (uint64_t){self.value(scope, type)};"]

    def jump(self, scope):
        """A jump backward uses up fuel."""
        condition, ahead = self.condition(scope), list(itertools.chain(*self.unplaced))
        jumps = [f") goto {each}" if each in ahead else f" && fuel-- > 0) goto {each}" for each in scope.labels] * 2
        jumps += [") break"] * 2 * scope.can_break + [") continue"] * 2 * scope.can_continue
        if not jumps or self.chance(0.15):
            return [f"if ({condition} && {self.condition(scope, 0)}) return {self.integer(scope, 1, 64)};"]
        return [f"if ({condition}{self.pick(jumps)};"]

    def move_pointer(self, scope):
        if self.cursors and (not self.pointers or self.chance(0.5)):
            cursor, start = self.pick(self.cursors)
            forward, backward = f"if ({cursor} < {start} + 14) {cursor} += 2;", f"if ({cursor} > {start}) {cursor}--;"
            return [self.pick([forward, forward, backward])]
        first, second, type = self.pick(self.pointers), self.pick(self.pointers), self.program.type
        if first != second:
            return [f"{{ {self.program.spelled(type)} *other = {first}; {first} = {second}; {second} = other; }}"]
        return [f"{first} = {self.pointer(scope, type)};"]

    def bulk(self, scope):
        to, source = self.pick([each for each in scope.arrays if not each.constant]), self.pick(scope.arrays)
        starts = [self.random.randrange(min(each.high, 3)) for each in (to, source)]
        room = min((each.high - k) * DTYPES[each.type].itemsize for each, k in zip((to, source), starts, strict=True))
        count, unit = self.count(scope), self.pick([1, DTYPES[to.type].itemsize, DTYPES[to.type].itemsize])
        size = f"{count.text} * {unit}" if count.most * unit <= room else min(room, self.pick([3, 8, 24]))
        if self.chance(0.3):
            return [f"memset({to.text} + {starts[0]}, {self.pick([0, 255, self.integer(scope, 0)])}, {size});"]
        name = "memcpy" if to.storage and source.storage and to.storage != source.storage else "memmove"
        return [f"{name}({to.text} + {starts[0]}, {source.text} + {starts[1]}, {size});"]

    def copy_record(self, scope):
        """Only into a local one, since what becomes of padding is not defined."""
        local = [each for each in self.records if each.storage]
        if not local:
            return self.store(scope)
        to, source = (f"{each.text}[{self.subscript(scope, each)}]" for each in map(self.pick, (local, self.records)))
        return [f"{to} = {self.pick([source, f'changed({source}, n)'])};"]

    def call(self, scope):
        pointers = ", ".join(self.pointer(scope, self.program.type) for _ in range(2))
        return [f"x += {self.pick(self.program.helpers)}(n, {self.integer(scope, 0)}, {pointers});"]

    def branch(self, scope):
        lines = [f"if ({self.condition(scope)}) {{", *self.block(scope.inner())]
        return [*lines, *(["} else {", *self.block(scope.inner())] if self.chance(0.4) else []), "}"]

    def switch(self, scope):
        lines, scale = [], self.pick([1, 1, 1, 1000, -1])
        for case in self.random.sample([*range(5), None], self.random.randint(2, 4)):
            lines.append("default:;" if case is None else f"case {case * scale}:;")
            if self.chance(0.3):  # several of these become a table
                lines += [f"x = {self.random.randrange(99)};", "break;"]
            elif self.chance(0.85):
                lines += self.block(scope.inner(can_break=True), 1) + ["break;"] * self.chance(0.6)
        return [f"switch ((int)({self.integer(scope, 1)} % 5) * {scale}) {{", *lines, "}"]

    def inner_array(self, scope):
        name, type = f"inner{next(self.numbers)}", self.pick(INTEGERS + FLOATS)
        declaration = f"{self.program.spelled(type)} {name}[8] = {self.initializer(scope, type)};"
        return [f"{{ {declaration}", *self.region(scope.inner(arrays=[Array(name, type, 8, storage=name)])), "}"]

    def count(self, scope):
        """It does not change while a loop runs."""
        constant, small = self.pick([0, 1, 2, 3, 4, 8]), [each for each in scope.counters if each.most <= 8]
        others = [Bounded(f"(int){each.text}", each.most) for each in small]
        longer = [Bounded("(4 * n + 1)", 21)] * (not scope.counters)  # which reaches the body of a vectorized loop
        return self.pick([Bounded("n", 5)] * 4 + [Bounded(str(constant), constant), *others, *longer])

    def loop(self, scope, opening, closing="}", **names):
        return [opening, *self.region(scope.inner(can_break=True, can_continue=True, **names)), closing]

    def counted_loop(self, scope):
        type = self.pick(["int32_t"] * 6 + ["uint32_t", "int64_t", "uint64_t"] * 2 + INTEGERS)
        i, count, step = self.declare("i", f"{type} @ = 0"), self.count(scope), self.pick([1, 1, 1, 2, 3])
        limits, setup, most = np.iinfo(DTYPES[type]), "", count.most
        if self.chance(0.2):
            most, count = 3, Bounded(self.declare("count", "int @ = 0"), 3)
            setup = f"{count.text} = {self.integer(scope, 1)} & 3; "
        shape = self.pick(["<", "<", "<", "<=", "!=", ">", ">=", "--", "do", "short"])
        step = 1 if shape in ("--", "do") else step
        span, most = (f"{count.text} * {step}", most * step) if shape == "!=" else (count.text, most)
        # The counter goes this far beyond its range, and no further than its type does.
        above, below = {"<": step - 1, "<=": step, "do": 1, "short": step + 1}.get(shape, 0), step - (shape == ">")
        origins = [f"{limits.max - above}u - (uint64_t)({span})", f"{limits.min + below}ull", f"{below} + n"]
        origins += [f"{limits.max // 2 - 1}u"] * (limits.min == 0) + ["-2"] * (limits.min < 0)
        if shape == "!=" and (limits.min == 0 or limits.bits < 32):
            origins.append(f"{limits.max - 1}u")  # it wraps around
        low, high, position = "0", span, i
        if self.chance(0.25) or (shape in (">", ">=") and limits.min == 0 and below):
            low = self.declare("low", f"{type} @ = 0")
            setup += f"{low} = {self.pick(origins)}; "
            high, position = f"({type})((uint64_t){low} + {span})", f"(uint8_t)((uint64_t){i} - {low})"
        opening = {
            "<": f"for ({i} = {low}; {i} < {high}; {i} += {step}) {{",
            "<=": f"for ({i} = {low}; {i} <= {high}; {i} += {step}) {{",
            "!=": f"for ({i} = {low}; {i} != {high}; {i} += {step}) {{",
            ">": f"for ({i} = {high}; {i} > {low}; {i} -= {step}) {{",
            ">=": f"for ({i} = {high}; {i} >= {low}; {i} -= {step}) {{",
            "--": f"{i} = {high}; while ({i}-- > {low}) {{",
            "do": f"{i} = {low}; do {{",
            "short": f"for ({i} = {low} + 2; {i} < {high}; {i} += {step}) {{",
        }[shape]
        counters = [Bounded(position, most)]
        if shape != "do" and self.chance(0.15):
            other = self.declare("j", "int @ = 0")
            setup, opening = f"{setup}{other} = 0; ", f"{opening} {other} += 2;"
            counters.insert(0, Bounded(other, 2 * most + 2))
        lines = self.loop(
            scope, setup + opening, f"}} while (++{i} < {high});" if shape == "do" else "}", counters=counters
        )
        self.observed += [i] * self.chance(0.4)
        return lines

    def walking_loop(self, scope):
        count, step = self.count(scope), self.pick([1, 1, 2])
        array = self.pick(scope.arrays)
        if (room := array.high - count.most * step) < 1:
            return self.counted_loop(scope)
        spelled = f"{'const ' * array.constant}{self.program.spelled(array.type)}"
        start, w = (self.declare(prefix, f"{spelled} *@ = 0") for prefix in ("start", "w"))
        end = f"{start} + {count.text} * {step}"
        opening = self.pick(
            [
                f"for ({w} = {start}; {w} {self.pick(['!=', '<'])} {end}; {w} += {step}) {{",
                f"for ({w} = {end}; {w} {self.pick(['!=', '>'])} {start};) {{ {w} -= {step};",
                f"{w} = {start}; for (int left = {count.text}; left--; {w} += {step}) {{",
            ]
        )
        walking = replace(array, text=w, high=min(room, 3), low=0)
        closing = self.pick(["}", "}", f"}} x += {w} - {start};"])
        return self.loop(scope, f"{start} = {array.text}; {opening}", closing, arrays=[walking])

    def open_loop(self, scope):
        """It ends whatever its counter holds, so that a jump may enter it."""
        k = self.declare("k", "unsigned @ = 0")
        opening, closing = self.pick(
            [
                (f"for ({k} = 0; {k} < n; {k}++) {{", "}"),
                (f"for ({k} = {self.integer(scope, 0)} & 15; {k}; {k} >>= 1) {{", "}"),
                (f"{k} = 0; do {{", f"}} while (++{k} < 4 && {self.condition(scope)});"),
                (f"{k} = 0; while (1) {{ if ({k}++ > 2) break;", "}"),
            ]
        )
        self.observed.append(k)
        inner = scope.inner(can_break=True, can_continue=True)
        if not self.program.jumping or self.chance(0.3):
            return [opening, *self.block(inner, 3), closing]
        entering = f"if ({self.condition(scope)}) goto inside_{k};"
        return [entering, opening, *self.block(inner), f"inside_{k}:;", *self.block(inner), closing]


class CProgram:
    """`text` defines the function `name`, which gives a `result`, and has about `steps` statements."""

    name, result = "trial", np.dtype("uint64")

    def __init__(self, seed, steps=8):
        self.seed, self.random = seed, (random := Random(seed))
        self.type = random.choice(
            ["int32_t", "uint32_t", *INTEGERS, *FLOATS]
        )  # of most arrays, and of pointer variables
        self.punning, self.jumping, self.one_storage = (random.random() < share for share in (0.3, 0.5, 0.25))
        self.helpers, self.fields = [], {}
        lines = self._types()
        tables = self._tables(lines)
        for number in range(random.choice([0, 0, 0, 1, 2])):
            head = f"static uint64_t helper{number}(int n, uint32_t x, {self.spelled(self.type)} *a, "
            body = _Function(self, 2).body([*tables, Array("a", self.type, WINDOW), Array("b", self.type, WINDOW)])
            attribute = random.choice(["", "__attribute__((noinline)) "])
            lines += [f"{attribute}{head}{self.spelled(self.type)} *b) {{", *body, "}"]
            self.helpers.append(f"helper{number}")
        function, self._arrays = _Function(self, steps), self._parameters()
        parameters = [
            f"{self.spelled(each.type)} *{'restrict ' * (each.storage != 'shared')}{each.text}" for each in self._arrays
        ]
        if self.fields:
            parameters.append("struct record *records")
            function.records.append(Array("records", "", 8))
        shared = [each.text for each in self._arrays if each.storage == "shared"]
        if self.one_storage and len(shared) > 1:
            function.observed += [f"((char *){shared[1]} - (char *){shared[0]})"]
            function.observed += [f"((char *){shared[1]} < (char *)({shared[-1]} + n))"]
        head = f"uint64_t {self.name}(int n, uint32_t x, {', '.join(parameters)}) {{"
        self.text = PRELUDE + _indented([*lines, head, *function.body([*tables, *self._arrays]), "}"])

    def spelled(self, type):
        return f"aliasing_{type}" if self.punning else type

    def _types(self):
        lines, random = [], self.random
        for type in (INTEGERS + FLOATS) * self.punning:
            aliasing = f"typedef {type} __attribute__((may_alias)) aliasing_{type};"
            lines.append(f"{aliasing} typedef {type} __attribute__((may_alias, aligned(1))) unaligned_{type};")
        if random.random() < 0.3:
            members = []
            for number in range(random.randint(2, 4)):
                type = random.choice(INTEGERS + FLOATS * 2)
                suffix = random.choice(["", "", "", "[3]", *[" : 5"] * (type in INTEGERS)]) if number else ""
                members.append(f"{type} field{number}{suffix};")
                self.fields[f"field{number}{'[{}]' * (suffix == '[3]')}"] = type
            lines.append(f"struct record {{ {' '.join(members)} }};")
            lines.append("static struct record changed(struct record r, int n) { r.field0 = n; return r; }")
        return lines

    def _tables(self, lines):
        if self.random.random() < 0.6:
            return []
        type = self.random.choice([self.type, *INTEGERS, *FLOATS])
        numbers = ", ".join(str(self.random.randrange(-99, 99)) for _ in range(WINDOW))
        lines.append(f"static const {self.spelled(type)} table[] = {{{numbers}}};")
        return [Array("table", type, WINDOW, storage="table", constant=True)]

    def _parameters(self):
        arrays, random = [], self.random
        for name in "abc"[: random.randint(2, 3)]:
            differs = arrays and random.random() < (0.6 if self.punning else 0.15)
            type = random.choice(INTEGERS + FLOATS) if differs else self.type
            is_shared = random.random() < 0.8 and (self.punning or type == self.type)
            is_inside = is_shared and self.one_storage and any(each.storage == "shared" for each in arrays)
            arrays.append(Array(name, type, _ELEMENTS, -2 * is_inside, "shared" if is_shared else name))
        return arrays

    def arguments(self, case):
        """Each case has another `n`, other data, and other overlaps."""
        random, first = np.random.default_rng([self.seed, case]), None
        arguments = [np.int32([5, 3, 0, 1, 4, 2][case % 6]), np.uint32(random.integers(2**32))]
        for array in self._arrays:
            dtype = DTYPES[array.type]
            size = _STORAGE // dtype.itemsize
            data = random.uniform(-9, 9, size) if dtype.kind == "f" else random.integers(-(999 ** (case % 6)), 99, size)
            pointer = Pointer(data.astype(dtype), dtype)
            if array.storage == "shared" and first and (self.one_storage or case % 3 != 1):
                pointer = Pointer(first.storage, dtype, int(random.integers(4) - array.low) * dtype.itemsize)
            elif array.storage == "shared":
                first = pointer
            # As bytes where it may be read only as another type, which `run` would take for a mistake.
            arguments.append(replace(pointer, dtype=np.dtype("uint8")) if self.punning else pointer)
        if self.fields:
            arguments.append(Pointer(random.integers(256, size=1024, dtype=np.uint8), np.dtype("uint8")))
        return arguments


def _indented(lines):
    text, depth = "", 0
    for line in lines:
        text += f"{'  ' * (depth - line.startswith('}'))}{line}\n"
        depth += line.count("{") - line.count("}")
    return text

"""Random LLVM functions over buffers that overlap, with offsets out of range, empty loops and early exits.

They have poison flags, divisions and wide integers. Their promises are often false in code that never runs, and for
values that are not used.
"""

import random
from contextlib import contextmanager
from typing import NamedTuple

import llvmlite.binding as llvm

from loomlog.llvm_text import Function

GLOBAL, DESCRIPTOR = "ptr addrspace(1)", "ptr addrspace(8)"
PARAMETERS = f"{GLOBAL} %p, {GLOBAL} %q, {GLOBAL} noalias %z, {DESCRIPTOR} %u, i32 %a, i32 %b, i32 %n, i32 %e"
TYPES = {"i32": "i32", "float": "f32", "i16": "i16", "<2 x i32>": "v2i32", "<4 x float>": "v4f32", "i64": "i64"}
TYPES["<4 x i16>"] = "v4i16"
BITS = {"i32": 32, "float": 32, "i16": 16, "<2 x i32>": 64, "<4 x i16>": 64, "i64": 64, "<4 x float>": 128}
_ODD_OFFSETS = ("union", "halved", "quotient", "wide", "clamped")
FORMS = ("raw.ptr", "struct.ptr", "raw")
DECLARATIONS = "\n".join(
    [
        f"declare {DESCRIPTOR} @llvm.amdgcn.make.buffer.rsrc.p8.p1({GLOBAL}, i16, i64, i32)",
        "declare void @llvm.amdgcn.s.barrier()",
        "!0 = !{i32 0, i32 100}",
        "!1 = !{}",
        *(
            f"declare {result} @llvm.amdgcn.{form}.buffer.{verb}.{suffix}({data}{place}, i32, i32, i32)"
            for form, place in zip(FORMS, [DESCRIPTOR, f"{DESCRIPTOR}, i32", "<4 x i32>"], strict=True)
            for type, suffix in TYPES.items()
            for verb, result, data in (("load", type, ""), ("store", "void", f"{type}, "))
        ),
    ]
)


class Place(NamedTuple):
    form: str
    buffer: tuple | None  # base, displacement, extent; None for the descriptor that is an argument
    offset: tuple
    soffset: str
    type: str
    aux: int


def module(seed, functions):
    """Variables are written as allocas, and LLVM makes the phis."""
    bodies = [_Writer(random.Random(f"{seed} {number}"), f"f{number}").text() for number in range(functions)]
    parsed = llvm.parse_assembly("\n".join([*bodies, DECLARATIONS]))
    llvm.initialize_native_target()
    machine = llvm.Target.from_default_triple().create_target_machine()
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    if seed % 2:
        passes.add_simplify_cfg_pass()
    passes.run(parsed, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return str(parsed)


class _Writer:
    def __init__(self, rng, name):
        self.rng, self.f = rng, Function(f"i32 @{name}({PARAMETERS})")
        self.variables = [self.f.slot("i32") for _ in range(3)]
        self.loops, self.is_dead = [], False
        self.places = [self.place()]
        for _ in range(rng.randrange(3)):  # mostly a near twin of another
            twin, field = self.place(), rng.choice(Place._fields)
            near = rng.choice(self.places)._replace(**{field: getattr(twin, field)})
            self.places.append(near if rng.random() < 0.6 else twin)
        self.early = {}

    def place(self):
        pick = self.rng.choice
        buffers = [None, ("p", 0, 32), ("p", 0, 14), ("p", 8, 24), ("q", 0, "%e"), ("z", 0, 32), ("z", 0, 2**31 - 2)]
        offset = (
            pick(["", "", "a", "low", "low", "masked", "scaled", "counter", "loaded", *_ODD_OFFSETS]),
            pick([0, 0, 0, 4, 8, 2, 28, -4]),
        )
        form = pick(["raw.ptr"] * 8 + ["struct.ptr", "raw", "plain", "plain", "fat"])
        type = pick(["i32", "i32", *TYPES])
        return Place(form, pick(buffers), offset, pick(["0"] * 5 + ["4", "%b"]), type, pick([0] * 20 + [2, 8, 17]))

    def text(self):
        for variable, first in zip(self.variables, ("%a", "%b", "7"), strict=True):
            self.set(variable, first)
        self.early = {place: self.address(place) for place in self.places if self.rng.random() < 0.4}
        self.block(self.rng.randint(2, 5), 3)
        self.finish()
        return str(self.f)

    def get(self):
        return self.f.value(f"load i32, ptr {self.rng.choice(self.variables)}")

    def set(self, variable, value):
        self.f.do(f"store i32 {value}, ptr {variable}")

    def finish(self):
        first, second, third = (self.f.value(f"load i32, ptr {variable}") for variable in self.variables)
        both = self.f.value(f"add i32 {first}, {second}")
        self.f.terminate(f"ret i32 {self.f.value(f'xor i32 {both}, {third}')}")

    def maybe(self, *promises):
        """One of them, or nothing. Code that never runs is freer with them."""
        return f"{self.rng.choice(promises)} " if self.rng.random() < (0.8 if self.is_dead else 0.08) else ""

    def offset(self, kind, constant):
        value, maybe = self.f.value, self.maybe
        if kind == "masked":
            inside = value(f"add {maybe('nuw', 'nsw')}i32 {value('and i32 %a, 12')}, {constant}")
            return value(f"select i1 {value('icmp sgt i32 %b, 0')}, i32 {inside}, i32 -2147483648")
        if kind == "scaled":
            moved = value(f"add {maybe('nuw')}i32 %n, {constant // 4}")
            return value(f"shl {maybe('nuw')}i32 {moved}, 2")
        if kind == "union" and self.is_dead:
            return value(f"or disjoint i32 %a, {constant}")
        if kind == "counter" and self.loops:
            source = value(f"shl nuw i32 {self.counter()}, 2")
        elif kind in ("low", "loaded"):
            source = value(f"and i32 {'%a' if kind == 'low' else self.get()}, 12")
        elif kind == "halved":
            source = value(f"{self.rng.choice(['lshr', 'udiv'])} {maybe('exact')}i32 %a, 2")
        elif kind == "quotient":
            source = value(f"{self.rng.choice(['udiv', 'sdiv'])} i32 28, {self.divisor()}")
        elif kind == "wide":  # the constants differ only above their low 64 bits
            wide = value(f"zext {maybe('nneg')}i32 %a to i128")
            wide = value(f"add i128 {wide}, {self.rng.choice([0, 4]) << 64}")
            wide = value(f"lshr {maybe('exact')}i128 {wide}, 64")
            source = value(f"trunc i128 {wide} to i32")
        elif kind == "clamped":
            promise = maybe("range(i32 4, 5)", "noundef range(i32 4, 5)")
            source = value(f"call {promise}i32 @llvm.umax.i32(i32 %a, i32 4)")
        elif kind in ("a", "union"):
            source = "%a"
        elif self.is_dead:  # a constant but for its flag
            return value(f"add nuw i32 -8, {constant + 8}")
        else:
            return str(constant)
        return value(f"add {maybe('nuw', 'nuw nsw')}i32 {source}, {constant}")

    def divisor(self):
        return "%b" if self.is_dead or self.rng.random() < 0.2 else self.f.value("or i32 %b, 1")

    def counter(self):
        return self.f.value(f"load i32, ptr {self.rng.choice(self.loops)[0]}")

    def address(self, place):
        value, offset = self.f.value, self.offset(*place.offset)
        base, displacement, extent = place.buffer or ("q", 0, None)
        pointer = value(f"getelementptr i8, {GLOBAL} %{base}, i32 {displacement}")
        if place.form == "plain":
            offset = offset if place.offset[0] in ("", "low", "loaded") else value(f"and i32 {offset}, 28")
            flags = self.maybe("inbounds", "nuw")
            return f"{GLOBAL} {value(f'getelementptr {flags}i8, {GLOBAL} {pointer}, i32 {offset}')}"
        descriptor = "%u"
        if place.buffer or place.form == "fat":
            size = value(f"zext i32 {extent or 20} to i64")
            make = f"call {DESCRIPTOR} @llvm.amdgcn.make.buffer.rsrc.p8.p1"
            descriptor = value(f"{make}({GLOBAL} {pointer}, i16 0, i64 {size}, i32 159744)")
        if place.form == "fat":
            fat = value(f"addrspacecast {DESCRIPTOR} {descriptor} to ptr addrspace(7)")
            return f"ptr addrspace(7) {value(f'getelementptr i8, ptr addrspace(7) {fat}, i32 {offset}')}"
        described = f"{DESCRIPTOR} {descriptor}"
        if place.form == "raw":
            number = value(f"ptrtoint {described} to i128")
            described = f"<4 x i32> {value(f'bitcast i128 {number} to <4 x i32>')}"
        index = "i32 %n, " * (place.form == "struct.ptr")
        return f"{described}, {index}i32 {offset}, i32 {place.soffset}, i32 {place.aux}"

    def promise(self, type, is_unused):
        """An attribute of a value, which an unused one may well break."""
        about_value = {"i32": ["range(i32 0, 100)"], "float": ["nofpclass(nan)"], "<4 x float>": ["nofpclass(nan)"]}
        choices = about_value.get(type, [])
        return f"{self.rng.choice(choices)} " if is_unused and choices else self.maybe("noundef", *choices)

    def access(self, place, stored=None, is_unused=False):
        address, type = self.early.get(place) or self.address(place), place.type
        promise = self.promise(type, is_unused)
        if place.form in ("plain", "fat"):
            address += f", {self.maybe('align 8') or 'align 1'}"
            if stored:
                return self.f.do(f"store {type} {stored}, {address}")
            metadata = {"range": ", !range !0", "nound": ", !noundef !1"}.get(promise[:5], "")
            return self.f.value(f"load {type}, {address}{metadata}")
        name = f"@llvm.amdgcn.{place.form}.buffer.{'store' if stored else 'load'}.{TYPES[type]}"
        if stored:
            return self.f.do(f"call void {name}({type} {promise}{stored}, {address})")
        promise = self.rng.choice([promise, "nnan ", "fast "]) if "nan" in promise else promise
        return self.f.value(f"call {promise}{type} {name}({address})")

    def converted(self, value, source, target):
        """By way of an integer. A wider value gets copies of the narrower, and a narrower one the sum of its ends."""
        old, new, emit = BITS[source], BITS[target], self.f.value
        value = emit(f"bitcast {source} {value} to i{old}")
        if old < new:
            copies = sum(number + 1 << number * old for number in range(new // old))
            value = emit(f"mul i{new} {emit(f'zext i{old} {value} to i{new}')}, {copies}")
        elif old > new:
            value = emit(f"add i{old} {value}, {emit(f'lshr i{old} {value}, {old - new}')}")
            value = emit(f"trunc i{old} {value} to i{new}")
        return emit(f"bitcast i{new} {value} to {target}")

    def updated(self, value, type):
        emit, kind = self.f.value, self.rng.randrange(3)
        if type.startswith("<") and kind:
            lanes = int(type[1])
            integers = f"<{lanes} x i{BITS[type] // lanes}>"
            vector = emit(f"bitcast {type} {value} to {integers}")
            vector = emit(f"add {integers} {vector}, splat (i{BITS[type] // lanes} 5)")
            mask = [f"i32 {(lane + kind - 1) % lanes}" for lane in range(lanes)]  # in place, or rotated
            mask[0] = self.rng.choice([mask[0], "i32 poison"])
            vector = emit(f"shufflevector {integers} {vector}, {integers} poison, <{lanes} x i32> <{', '.join(mask)}>")
            return emit(f"bitcast {integers} {vector} to {type}")
        number = self.converted(value, type, "i32")
        if kind == 1:  # right for the zero that a load out of range gives, and for little else
            number = emit(f"call {self.rng.choice(['', 'noundef range(i32 0, 3) '])}i32 @llvm.ctpop.i32(i32 {number})")
        return self.converted(emit(f"add i32 {number}, {self.get()}"), "i32", type)

    def condition(self):
        value = self.f.value
        source = self.rng.choice(["%a", "%b", "%n", self.get(), self.counter() if self.loops else "%e"])
        if self.is_dead:
            source = self.offset(self.rng.choice(["a", *_ODD_OFFSETS]), 4)
        return value(f"icmp ne i32 {value(f'and i32 {source}, {self.rng.choice([1, 2, 4])}')}, 0")

    def block(self, length, depth):
        for _ in range(length):
            kinds = (
                ["store"] * 8
                + ["load"] * 4
                + ["update"] * 4
                + ["reload", "reload", "rare load", "rare store"]
                + ["if", "if", "else", "loop", "loop", "loop", "dead", "dead"] * bool(depth)
            )
            kind = self.rng.choice([*kinds, "leave", "barrier" if self.rng.random() < 0.4 else "store"])
            self.statement(kind, self.retyped(self.rng.choice(self.places)), depth - 1)

    def statement(self, kind, place, depth):
        f, rng = self.f, self.rng
        if kind == "store":
            number = f.value(f"add i32 {self.counter() if self.loops else self.get()}, {rng.randrange(1, 1000)}")
            self.access(place, self.converted(number, "i32", place.type))
        elif kind == "load":
            loaded = self.converted(self.access(place), place.type, "i32")
            self.set(rng.choice(self.variables), f.value(f"add i32 {loaded}, {self.get()}"))
        elif kind == "update":
            self.access(place, self.updated(self.access(place), place.type))
        elif kind in ("reload", "rare load", "rare store"):
            self.pair(kind, place)
        elif kind == "dead":
            with self.dead_code():
                self.block(rng.randint(1, 2), depth)
        elif kind == "barrier":
            f.do("call void @llvm.amdgcn.s.barrier()")
        elif kind == "leave":
            with f.when(self.condition()):
                self.finish() if not self.loops or rng.random() < 0.3 else f.jump(rng.choice(self.loops)[1])
        elif kind == "loop":
            with self.counted_loop():
                self.block(rng.randint(1, 3), depth)
        else:
            other, after = f.label(), f.label()
            f.leave_unless(self.condition(), other)
            self.block(rng.randint(1, 2), depth)
            f.jump(after)
            f.start(other)
            self.block(rng.randint(1, 2) * (kind == "else"), depth)
            f.start(after)

    def pair(self, kind, place):
        """Two accesses that could become one, of which only one is sure to matter."""
        if kind == "reload":
            self.access(self.retyped(place), is_unused=True)
            self.statement("load", place, 0)
        elif kind == "rare store":
            with self.dead_code():
                self.statement("store", self.retyped(place), 0)
            with self.f.when(self.condition()):
                self.statement("store", place, 0)
        else:
            self.statement("store", place, 0)
            self.statement("store", self.rng.choice(self.places), 0)
            with self.counted_loop(), self.dead_code(), self.f.when(self.condition()):
                self.statement("load", place, 0)

    def retyped(self, place):
        types = [type for type in BITS if BITS[type] == BITS[place.type]]
        return place._replace(type=self.rng.choice(types)) if self.rng.random() < 0.3 else place

    @contextmanager
    def dead_code(self):
        """No input gives `%e` this value, and no counter gets so far."""
        was_dead, source = self.is_dead, self.counter() if self.loops and self.rng.random() < 0.5 else "%e"
        with self.f.when(self.f.value(f"icmp eq i32 {source}, 77")):
            self.is_dead = True
            yield
        self.is_dead = was_dead

    @contextmanager
    def counted_loop(self):
        f, counter, tests_first = self.f, self.f.slot("i32"), self.rng.random() < 0.6
        bound = self.rng.choice(["%n", "%n", "2", self.counter() if self.loops else "3"])
        self.set(counter, "0")
        with f.loop() as loop:

            def test():
                f.leave_unless(f.value(f"icmp slt i32 {f.value(f'load i32, ptr {counter}')}, {bound}"), loop.done)

            self.loops.append((counter, loop.done))
            outside, kept = self.early, self.rng.choice(self.places)
            if self.rng.random() < 0.4:  # an address of this iteration, which is used once more after the loop
                self.early = outside | {kept: self.address(kept._replace(offset=("counter", 0)))}
            if tests_first:
                test()
            yield
            self.loops.pop()
            self.set(counter, f.value(f"add i32 {f.value(f'load i32, ptr {counter}')}, 1"))
            if not tests_first:
                test()
        if self.early is not outside:
            self.statement(self.rng.choice(["store", "load"]), kept, 0)
        self.early = outside

"""The instructions by which one job's function reaches the runtime's tables and indexes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from loomlog.datalog.machine.translator import Module, pointer, signed
from loomlog.datalog.runtime import indexes, sets, tables
from loomlog.datalog.runtime.driver import Run, Worker
from loomlog.datalog.runtime.memory import Status
from loomlog.datalog.runtime.tables import NARROW, NEVER_NARROW, Table
from loomlog.datalog.schedule import IndexKey, IndexLayout, Layout, Operand, index_layout

Layouts = Callable[[str], Layout]


class Access:
    """`optimize` copies the runtime's hottest functions in, which takes longer to compile."""

    def __init__(self, module: Module, symbol: str, layouts: Layouts, optimize: bool) -> None:
        self.module, self.layouts, self.optimize = module, layouts, optimize
        self.f = module.function(symbol, ["%worker", "%operands", "%first", "%end"])
        self.operands: dict[Operand, int] = {}
        self.probed: dict[str, None] = {}
        self._narrow: set[str] = set()
        self._faults: dict[Status, str] = {}
        self.run = self.field("%worker", Worker, "run")

    def finish(self) -> None:
        for status, label in self._faults.items():
            self.f.start(label)
            self.f.terminate(f"ret i64 {status.value}")

    def fault_unless(self, condition: str, status: Status) -> None:
        if status not in self._faults:
            self._faults[status] = self.f.label()
        self.f.leave_unless(condition, self._faults[status])

    def pass_on(self, status: str) -> None:
        with self.f.when(self.f.value(f"icmp ne i64 {status}, 0")):
            self.f.terminate(f"ret i64 {status}")

    def allocated(self, number: str) -> str:
        """Checks the number of a new symbol or row."""
        self.fault_unless(self.f.value(f"icmp sge i64 {number}, 0"), Status.MEMORY)
        return self.known_narrow(number)

    def poll(self) -> None:
        stop = self.f.value(f"load volatile i64, ptr {self.place(self.run, Run, 'stop')}")
        self.pass_on(stop)

    def call(self, routine: Any, *arguments: str | int, is_hot: bool = False) -> str:
        return self.module.call(self.f, routine, *arguments, inlined=is_hot and self.optimize)

    def place(self, struct: str, kind: type, name: str) -> str:
        return pointer(self.f, struct, 8 * vars(kind)[name].position)

    def field(self, struct: str, kind: type, name: str) -> str:
        return self.f.value(f"load i64, ptr {self.place(struct, kind, name)}")

    def operand(self, key: Operand) -> str:
        position = self.operands.setdefault(key, len(self.operands))
        return self.f.value(f"load i64, ptr {pointer(self.f, '%operands', 8 * position)}")

    def on_stack(self, words: Sequence[str]) -> str:
        array = self.f.value(f"ptrtoint ptr {self.f.slot(f'[{max(1, len(words))} x i64]')} to i64")
        self.store(array, words or ["0"])
        return array

    def store(self, address: str, words: Sequence[str]) -> None:
        for position, word in enumerate(words):
            self.f.do(f"store i64 {word}, ptr {pointer(self.f, address, 8 * position)}")

    def offset(self, base: str, number: str, stride: int) -> str:
        return self.f.value(f"add i64 {base}, {self.f.value(f'mul i64 {number}, {stride}')}")

    def cell(self, row: str, place: int) -> str:
        f, address = self.f, pointer(self.f, row, place & -2)
        if place & 1:
            return f.value(f"load i64, ptr {address}, align 4")
        return self.known_narrow(f.value(f"sext i32 {f.value(f'load i32, ptr {address}')} to i64"))

    def known_narrow(self, value: str) -> str:
        self._narrow.add(value)
        return value

    def fits(self, value: str) -> str | None:
        """The condition that the value is narrow, or None if that is certain."""
        if value in self._narrow or (not value.startswith("%") and int(value) in NARROW):
            return None
        return self.f.value(f"icmp ult i64 {self.f.value(f'sub i64 {value}, {NARROW.start}')}, {len(NARROW)}")

    def _as_narrow_key(self, value: str) -> str:
        """What is too wide must match nothing."""
        fits = self.fits(value)
        return self.f.value(f"select i1 {fits}, i64 {value}, i64 {NEVER_NARROW}") if fits else value

    def row_words(self, layout: Layout, values: Sequence[str]) -> list[str]:
        f, words = self.f, ["0"] * layout.width
        for place, value in zip(layout.places, values, strict=True):
            if not place & 1:
                value = f.value(f"shl i64 {value}, 32" if place & 4 else f"and i64 {value}, {tables.LOW_HALF}")
            earlier = words[place // 8]
            words[place // 8] = value if earlier == "0" else f.value(f"or i64 {earlier}, {value}")
        return words

    def _key_words(self, layout: Layout, key: Mapping[int, str]) -> list[str]:
        return self.row_words(
            layout, [key[c] if layout.is_wide(c) else self._as_narrow_key(key[c]) for c in sorted(key)]
        )

    def has_row(self, relation: str, key: Mapping[int, str]) -> str:
        f, layout, table = self.f, self.layouts(relation), self.operand(relation)
        self.probed[relation] = None
        words = self._key_words(layout, key)
        if layout.packed:
            return f.value(f"icmp ne i64 {self.call(sets.has_word, table, *words, is_hot=True)}, 0")
        row = self.call(sets.find_row, table, self.on_stack(words))
        return f.value(f"icmp ult i64 {row}, {self.field(table, Table, 'visible')}")

    def prefetch_row(self, relation: str, key: Mapping[int, str]) -> None:
        layout, table = self.layouts(relation), self.operand(relation)
        words = self._key_words(layout, key)
        if layout.packed:
            self.call(sets.prefetch_word, table, *words)
        else:
            self.call(sets.prefetch_row, table, self.on_stack(words))

    def index_layout(self, index: IndexKey) -> IndexLayout:
        return index_layout(index, self.layouts(index.relation))

    def fingerprint(self, index: IndexKey, key: Mapping[int, str]) -> str:
        f, layout = self.f, self.index_layout(index)
        values = [key[column] for column in index.columns]
        if layout.is_exact and len(values) == 2:
            values = [self._as_narrow_key(value) for value in values]
        result = values[0] if values else "0"
        for value in values[1:]:
            result = f.value(f"add i64 {f.value(f'mul i64 {result}, {signed(layout.multiplier)}')}, {value}")
        return result

    def bucket(self, index: IndexKey, key: Mapping[int, str]) -> tuple[str, str]:
        """The number of its first entry, and its size."""
        bucket = self.call(indexes.bucket, self.operand(index), self.fingerprint(index, key), is_hot=True)
        return self.f.value(f"lshr i64 {bucket}, 32"), self.f.value(f"and i64 {bucket}, {tables.LOW_HALF}")

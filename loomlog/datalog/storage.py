"""The data structures of a running program, as LLVM functions.

A relation is an append-only array of rows of 64-bit cells, so its newest rows are a range, and a row's
reasons are always among older rows. An open-addressed hash table keeps the rows distinct. Each slot holds
32 bits of the hash above the row's number plus one, so growing the table reads no rows.

A hash index has the same slots, for the newest row of each key, and one link per row to the one before.
A sorted index is a copy of the rows with the columns permuted. All three share one header.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum

from loomlog.llvm_text import Function


class Field(IntEnum):
    ROWS = 0
    COUNT = 1
    CAPACITY = 2
    SLOTS = 3
    MASK = 4
    USED = 5
    DELTA_START = 6
    DELTA_END = 7


MAX_ROWS = 2**31 - 1

_FIXED = """
%table = type { ptr, i64, i64, ptr, i64, i64, i64, i64 }
declare ptr @calloc(i64, i64)
declare ptr @realloc(ptr, i64)
declare void @free(ptr)
declare void @qsort(ptr, i64, i64, ptr)
"""


def _kind(field: Field) -> str:
    return "ptr" if field in (Field.ROWS, Field.SLOTS) else "i64"


def _address(f: Function, table: str, field: Field) -> str:
    return f.value(f"getelementptr inbounds %table, ptr {table}, i64 0, i32 {field.value}")


def get(f: Function, table: str, field: Field) -> str:
    return f.value(f"load {_kind(field)}, ptr {_address(f, table, field)}")


def put(f: Function, table: str, field: Field, value: str) -> None:
    f.do(f"store {_kind(field)} {value}, ptr {_address(f, table, field)}")


def element(f: Function, array: str, position: str | int) -> str:
    return f.value(f"getelementptr inbounds i64, ptr {array}, i64 {position}")


def cell(f: Function, array: str, position: str | int) -> str:
    return f.value(f"load i64, ptr {element(f, array, position)}")


def row_address(f: Function, table: str, row: str, width: str | int) -> str:
    return element(f, get(f, table, Field.ROWS), f.value(f"mul nuw nsw i64 {row}, {width}"))


def count_up(f: Function, start: str | int, end: str, done: str) -> tuple[str, str]:
    """Opens a loop. Returns its counter, and the label that starts the next round."""
    cursor, again = f.slot("i64"), f.label()
    f.do(f"store i64 {start}, ptr {cursor}")
    f.start(again)
    position = f.value(f"load i64, ptr {cursor}")
    f.leave_unless(f.value(f"icmp slt i64 {position}, {end}"), done)
    f.do(f"store i64 {f.value(f'add nsw i64 {position}, 1')}, ptr {cursor}")
    return position, again


def _names(prefix: str, size: int) -> list[str]:
    return [f"%{prefix}{position}" for position in range(size)]


def _signature(tables: Sequence[str], words: Sequence[str | int]) -> str:
    return ", ".join([*(f"ptr {table}" for table in tables), *(f"i64 {word}" for word in words)])


def _row_in(f: Function, entry: str) -> str:
    return f.value(f"sub i64 {f.value(f'and i64 {entry}, {2**32 - 1}')}, 1")


class Storage:
    """Writes each function once per key length, when it is first called. Those that allocate return 0 on failure."""

    def __init__(self) -> None:
        self._functions: dict[str, Function] = {}

    def __str__(self) -> str:
        return _FIXED + "".join(map(str, self._functions.values()))

    def call(self, f: Function, name: str, size: int, tables: Sequence[str], words: Sequence[str | int] = ()) -> str:
        return f.value(f"call i64 {self.define(name, size)}({_signature(tables, words)})")

    def define(self, name: str, size: int = 0) -> str:
        symbol = f"@{name}_{size}"
        if symbol not in self._functions:
            write: Callable[[str, int], Function] = getattr(self, f"_{name}")
            self._functions[symbol] = write(symbol, size)
        return symbol

    def _or_fail(self, f: Function, status: str) -> None:
        with f.when(f.value(f"icmp eq i64 {status}, 0")):
            f.terminate("ret i64 0")

    def _allocated(self, f: Function, call: str) -> str:
        memory = f.value(f"call ptr {call}")
        self._or_fail(f, f.value(f"ptrtoint ptr {memory} to i64"))
        return memory

    def _reserve(self, symbol: str, _: int) -> Function:
        """Makes room for `%rows` rows."""
        f = Function(f"internal i64 {symbol}(ptr %t, i64 %rows, i64 %width) noinline")
        self._or_fail(f, f.value(f"zext i1 {f.value(f'icmp ule i64 %rows, {MAX_ROWS}')} to i64"))
        with f.when(f.value(f"icmp ugt i64 %rows, {get(f, '%t', Field.CAPACITY)}")):
            capacity = f.value(f"add i64 %rows, {f.value('lshr i64 %rows, 1')}")
            cells = f.value(f"add i64 {f.value(f'mul i64 {capacity}, %width')}, 1")
            size = f.value(f"shl i64 {cells}, 3")
            put(f, "%t", Field.ROWS, self._allocated(f, f"@realloc(ptr {get(f, '%t', Field.ROWS)}, i64 {size})"))
            put(f, "%t", Field.CAPACITY, capacity)
        f.terminate("ret i64 1")
        return f

    def _grow(self, symbol: str, _: int) -> Function:
        """Doubles the slots, or makes the first eight."""
        f = Function(f"i64 {symbol}(ptr %t) noinline")
        old, old_mask = get(f, "%t", Field.SLOTS), get(f, "%t", Field.MASK)
        mask = f.value(f"or i64 {f.value(f'shl i64 {old_mask}, 1')}, 7")
        slots = self._allocated(f, f"@calloc(i64 {f.value(f'add i64 {mask}, 1')}, i64 8)")
        done = f.label()
        f.leave_unless(f.value(f"icmp ne ptr {old}, null"), done)
        position, again = count_up(f, 0, f.value(f"add i64 {old_mask}, 1"), done)
        entry = cell(f, old, position)
        f.leave_unless(f.value(f"icmp ne i64 {entry}, 0"), again)
        slot, found, onward = self._walk_slots(f, slots, mask, f.value(f"lshr i64 {entry}, 32"))
        f.leave_unless(f.value(f"icmp eq i64 {found}, 0"), onward)
        f.do(f"store i64 {entry}, ptr {slot}")
        f.jump(again)
        f.start(done)
        f.do(f"call void @free(ptr {old})")
        put(f, "%t", Field.SLOTS, slots)
        put(f, "%t", Field.MASK, mask)
        f.terminate("ret i64 1")
        return f

    def _walk_slots(self, f: Function, slots: str, mask: str, tag: str) -> tuple[str, str, str]:
        cursor, onward = f.slot("i64"), f.label()
        f.do(f"store i64 {tag}, ptr {cursor}")
        f.start(onward)
        position = f.value(f"load i64, ptr {cursor}")
        f.do(f"store i64 {f.value(f'add i64 {position}, 1')}, ptr {cursor}")
        slot = element(f, slots, f.value(f"and i64 {position}, {mask}"))
        return slot, f.value(f"load i64, ptr {slot}"), onward

    def _probe(
        self, f: Function, index: str, width: str | int, columns: Sequence[str | int], keys: Sequence[str], absent: str
    ) -> tuple[str, str, str]:
        """Falls through where `%t` has a row with these keys. Returns the slot, the row and the hash tag."""
        mixed = "0"
        for key in keys:
            product = f.value(f"mul i64 {f.value(f'xor i64 {mixed}, {key}')}, {0x9E3779B97F4A7C15 - 2**64}")
            mixed = f.value(f"xor i64 {product}, {f.value(f'lshr i64 {product}, 32')}")
        tag = f.value(f"lshr i64 {f.value(f'mul i64 {mixed}, {0x2545F4914F6CDD1D}')}, 32")
        slot, entry, onward = self._walk_slots(f, get(f, index, Field.SLOTS), get(f, index, Field.MASK), tag)
        f.leave_unless(f.value(f"icmp ne i64 {entry}, 0"), absent)
        f.leave_unless(f.value(f"icmp eq i64 {f.value(f'lshr i64 {entry}, 32')}, {tag}"), onward)
        row = _row_in(f, entry)
        cells = row_address(f, "%t", row, width)
        for column, key in zip(columns, keys, strict=True):
            f.leave_unless(f.value(f"icmp eq i64 {cell(f, cells, column)}, {key}"), onward)
        return slot, row, tag

    def _fill(self, f: Function, slot: str, tag: str, row: str) -> None:
        entry = f.value(f"or i64 {f.value(f'shl i64 {tag}, 32')}, {f.value(f'add i64 {row}, 1')}")
        f.do(f"store i64 {entry}, ptr {slot}")

    def _count_slot(self, f: Function, index: str) -> None:
        used = f.value(f"add i64 {get(f, index, Field.USED)}, 1")
        put(f, index, Field.USED, used)
        with f.when(f.value(f"icmp ugt i64 {f.value(f'shl i64 {used}, 1')}, {get(f, index, Field.MASK)}")):
            self._or_fail(f, self.call(f, "grow", 0, [index]))

    def _newest(self, symbol: str, size: int) -> Function:
        """The newest row with these keys, or -1."""
        columns, keys = _names("column", size), _names("key", size)
        f = Function(f"internal i64 {symbol}({_signature(['%t', '%index'], ['%width', *columns, *keys])})")
        absent = f.label()
        f.terminate(f"ret i64 {self._probe(f, '%index', '%width', columns, keys, absent)[1]}")
        f.start(absent)
        f.terminate("ret i64 -1")
        return f

    def _insert(self, symbol: str, size: int) -> Function:
        keys = _names("key", size)
        f = Function(f"internal i64 {symbol}({_signature(['%t'], keys)})")
        absent = f.label()
        slot, _, tag = self._probe(f, "%t", size, range(size), keys, absent)
        f.terminate("ret i64 1")
        f.start(absent)
        row = get(f, "%t", Field.COUNT)
        rows = f.value(f"add i64 {row}, 1")
        with f.when(f.value(f"icmp ugt i64 {rows}, {get(f, '%t', Field.CAPACITY)}")):
            self._or_fail(f, self.call(f, "reserve", 0, ["%t"], [rows, size]))
        cells = row_address(f, "%t", row, size)
        for column, key in enumerate(keys):
            f.do(f"store i64 {key}, ptr {element(f, cells, column)}")
        put(f, "%t", Field.COUNT, rows)
        self._fill(f, slot, tag, row)
        self._count_slot(f, "%t")
        f.terminate("ret i64 1")
        return f

    def _load(self, symbol: str, size: int) -> Function:
        """Inserts `%rows` rows from the caller's array."""
        f = Function(f"i64 {symbol}(ptr %t, ptr %data, i64 %rows)")
        done = f.label()
        row, again = count_up(f, 0, "%rows", done)
        cells = element(f, "%data", f.value(f"mul i64 {row}, {size}"))
        self._or_fail(f, self.call(f, "insert", size, ["%t"], [cell(f, cells, column) for column in range(size)]))
        f.jump(again)
        f.start(done)
        f.terminate("ret i64 1")
        return f

    def _catch_up(self, symbol: str, size: int) -> Function:
        """Adds the rows that a hash index has not seen."""
        columns = _names("column", size)
        f = Function(f"internal i64 {symbol}({_signature(['%t', '%index'], ['%width', *columns])}) noinline")
        done, absent, rows = f.label(), f.label(), get(f, "%t", Field.COUNT)
        self._or_fail(f, self.call(f, "reserve", 0, ["%index"], [rows, 1]))
        links = get(f, "%index", Field.ROWS)
        row, again = count_up(f, get(f, "%index", Field.COUNT), rows, done)
        cells, link = row_address(f, "%t", row, "%width"), element(f, links, row)
        slot, earlier, tag = self._probe(f, "%index", "%width", columns, [cell(f, cells, c) for c in columns], absent)
        f.do(f"store i64 {earlier}, ptr {link}")
        self._fill(f, slot, tag, row)
        f.jump(again)
        f.start(absent)
        f.do(f"store i64 -1, ptr {link}")
        self._fill(f, slot, tag, row)
        self._count_slot(f, "%index")
        f.jump(again)
        f.start(done)
        put(f, "%index", Field.COUNT, rows)
        f.terminate("ret i64 1")
        return f

    def _compare(self, symbol: str, size: int) -> Function:
        f = Function(f"internal i32 {symbol}(ptr %a, ptr %b)")
        for column in range(size):
            a, b = cell(f, "%a", column), cell(f, "%b", column)
            with f.when(f.value(f"icmp ne i64 {a}, {b}")):
                less = f.value(f"icmp slt i64 {a}, {b}")
                f.terminate(f"ret i32 {f.value(f'select i1 {less}, i32 -1, i32 1')}")
        f.terminate("ret i32 0")
        return f

    def _sort(self, symbol: str, size: int) -> Function:
        """Fills a sorted index with these columns of a finished relation, once."""
        columns = _names("column", size)
        f = Function(f"internal i64 {symbol}({_signature(['%t', '%index'], ['%width', *columns])}) noinline")
        rows, copied = get(f, "%t", Field.COUNT), f.label()
        with f.when(f.value(f"icmp ne i64 {rows}, {get(f, '%index', Field.COUNT)}")):
            self._or_fail(f, self.call(f, "reserve", 0, ["%index"], [rows, size]))
            row, again = count_up(f, 0, rows, copied)
            source, target = row_address(f, "%t", row, "%width"), row_address(f, "%index", row, size)
            for position, column in enumerate(columns):
                f.do(f"store i64 {cell(f, source, column)}, ptr {element(f, target, position)}")
            f.jump(again)
            f.start(copied)
            compare = self.define("compare", size)
            f.do(f"call void @qsort(ptr {get(f, '%index', Field.ROWS)}, i64 {rows}, i64 {8 * size}, ptr {compare})")
            put(f, "%index", Field.COUNT, rows)
        f.terminate("ret i64 1")
        return f

    def _search(self, symbol: str, size: int) -> Function:
        """The first row of a sorted index that is not below the keys, or with `%past` that is above them."""
        keys = _names("key", size)
        f = Function(f"internal i64 {symbol}({_signature(['%index'], ['%width', '%past', *keys])})")
        low, high, wanted = f.slot("i64"), f.slot("i64"), f.slot(f"[{size} x i64]")
        for position, key in enumerate(keys):
            f.do(f"store i64 {key}, ptr {element(f, wanted, position)}")
        f.do(f"store i64 0, ptr {low}")
        f.do(f"store i64 {get(f, '%index', Field.COUNT)}, ptr {high}")
        with f.loop() as loop:
            first, end = f.value(f"load i64, ptr {low}"), f.value(f"load i64, ptr {high}")
            f.leave_unless(f.value(f"icmp slt i64 {first}, {end}"), loop.done)
            middle = f.value(f"lshr i64 {f.value(f'add i64 {first}, {end}')}, 1")
            cells = row_address(f, "%index", middle, "%width")
            order = f.value(f"call i32 {self.define('compare', size)}(ptr {cells}, ptr {wanted})")
            below = f.value(f"icmp slt i64 {f.value(f'sext i32 {order} to i64')}, %past")
            after = f.value(f"add i64 {middle}, 1")
            f.do(f"store i64 {f.value(f'select i1 {below}, i64 {after}, i64 {first}')}, ptr {low}")
            f.do(f"store i64 {f.value(f'select i1 {below}, i64 {end}, i64 {middle}')}, ptr {high}")
        f.terminate(f"ret i64 {first}")
        return f

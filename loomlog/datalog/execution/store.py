"""The tables and indexes of one run, as Python sees them."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from math import isqrt
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from loomlog.datalog.machine.pointers import Struct, Words
from loomlog.datalog.runtime import indexes, sampling, sets, transfer
from loomlog.datalog.runtime.indexes import Index
from loomlog.datalog.runtime.memory import Status
from loomlog.datalog.runtime.sorting import ORDERS
from loomlog.datalog.runtime.tables import Table
from loomlog.datalog.schedule import IndexKey, Layout, Schema, index_layout, layout_of

if TYPE_CHECKING:
    from loomlog.datalog.execution.threads import Threads

S = TypeVar("S", bound=Struct)

_ROWS_AT_ONCE = 1 << 14
_LEAST_DROPPED_SET = 1 << 15
_KEPT_SHAPES = 4096


def succeed(status: int) -> None:
    if status:
        raise MemoryError


def address(words: "array[int]") -> Words:
    return Words(words.buffer_info()[0])


class Prototype(NamedTuple):
    """The words of a struct, and after them those of its lists. Each list has a field, and an offset in bytes."""

    words: "array[int]"
    lists: list[tuple[int, int]]


def prototype(kind: type[Struct], fields: Mapping[str, int], lists: Mapping[str, Sequence[int]]) -> Prototype:
    """Each list gets a 0 after it."""
    positions = kind.positions
    words, starts = [0] * len(positions), []
    for name, value in fields.items():
        words[positions[name]] = value
    for name, values in lists.items():
        starts.append((positions[name], 8 * len(words)))
        words += values
        words.append(0)
    return Prototype(array("q", words), starts)


@lru_cache(_KEPT_SHAPES)
def _table_prototype(layout: Layout) -> Prototype:
    fields = {"width": layout.width, "packed": layout.packed, "columns": len(layout.places)}
    return prototype(Table, fields, {"places": layout.places})


@lru_cache(_KEPT_SHAPES)
def _index_prototype(form: tuple[Any, ...], row: Layout, is_growing: bool) -> Prototype:
    """`form` is a key without its relation, which many share."""
    key = IndexKey("", *form)
    entry = index_layout(key, row)
    fields = {
        "growing": is_growing and not key.only_new,
        "only_new": key.only_new,
        "multiplier": entry.multiplier,
        "key_count": len(key.columns),
        "stride": entry.stride,
        "kept_count": len(entry.places),
        "is_sorted": key.sorted_by is not None,
        "tie_columns": len(entry.places) - 1 if key.breaks_ties else 0,
        "order": ORDERS[key.primitive],
    }
    kept = [each for column, place in entry.places.items() for each in (row.places[column], place)]
    places = [entry.places.get(column, -1) for column in range(len(row.places))]
    key_places = [row.places[column] for column in key.columns]
    return prototype(Index, fields, {"key_places": key_places, "kept_places": kept, "places": places})


class Arena:
    """Small blocks of words that native code reads, and that live as long as the run."""

    def __init__(self) -> None:
        self._blocks: list[array[int]] = []

    def words(self, values: Iterable[int]) -> Words:
        """With a 0 after them."""
        self._blocks.append(array("q", [*values, 0]))
        return address(self._blocks[-1])

    def new(self, kind: type[S], /, **fields: int) -> S:
        return self.copy(kind, prototype(kind, fields, {}))

    def copy(self, kind: type[S], prototype: Prototype) -> S:
        block = prototype.words[:]
        self._blocks.append(block)
        start = block.buffer_info()[0]
        for position, offset in prototype.lists:
            block[position] = start + offset
        return kind(start)


def offset_of_field(kind: type[Struct], name: str) -> int:
    return 8 * kind.positions[name]


def address_of_field(struct: Struct, name: str) -> int:
    return struct + offset_of_field(type(struct), name)


class Shapes:
    """How each relation is laid out. With `narrow`, numbers start with 32 bits."""

    def __init__(self, schemas: Mapping[str, Schema], narrow: bool) -> None:
        self._schemas, self._narrow = dict(schemas), narrow
        self.current: dict[str, Layout] = {}

    def __call__(self, name: str) -> Layout:
        if name not in self.current:
            self.current[name] = layout_of(self.schema(name), self._narrow)
        return self.current[name]

    def add(self, name: str, schema: Schema) -> None:
        self._schemas[name] = schema

    def schema(self, name: str) -> Schema:
        return Schema(("number",) * int(name[1:-1]), False, True) if name.startswith("[") else self._schemas[name]


class Store:
    def __init__(self, shapes: Shapes, threads: "Threads | None" = None) -> None:
        self.arena, self.shapes = Arena(), shapes
        self._threads, self.pool = threads, threads.pool if threads else 0
        self._arenas: dict[str, Arena] = defaultdict(Arena)  # by relation, so that `forget` frees its blocks
        self._tables: dict[str, Table] = {}
        self._indexes: dict[str, dict[IndexKey, Index]] = {}
        self._group_sizes: dict[tuple[str, tuple[int, ...], int], float] = {}

    def table(self, name: str) -> Table:
        if name not in self._tables:
            self._tables[name] = self._arenas[name].copy(Table, _table_prototype(self.shapes(name)))
            if self._threads:
                self._tables[name].pool = self._threads.pool
        return self._tables[name]

    def index(self, key: IndexKey, is_growing: bool) -> Index:
        known = self._indexes.setdefault(key.relation, {})
        if not (index := known.get(key)):
            shape = _index_prototype(key[1:], self.shapes(key.relation), is_growing)
            index = known[key] = self._arenas[key.relation].copy(Index, shape)
            index.table = self.table(key.relation)
        return index

    def insert(self, name: str, cells: "array[int]", count: int) -> None:
        """`cells` has one word for each column of each row."""
        self._finish_insert()
        status = transfer.load_cells(self.table(name), address(cells), count)
        if status == Status.TOO_WIDE:
            self.widen(name)
            status = transfer.load_cells(self.table(name), address(cells), count)
        succeed(status)
        self.table(name).visible = self.table(name).count

    def begin_insert(self, name: str, cells: "array[int]", count: int) -> None:
        """Other threads may go on with it, until `finish` or the next insertion."""
        if not (self._threads and self._threads.begin_insert(self.table(name), cells, count)):
            self.insert(name, cells, count)

    def _finish_insert(self) -> None:
        if self._threads:
            self._threads.finish_insert()

    def cells(self, table: Table) -> Iterator[tuple["array[int]", int]]:
        """The rows in portions, each with its number of rows."""
        for first in range(0, table.count, _ROWS_AT_ONCE):
            count = min(_ROWS_AT_ONCE, table.count - first)
            cells = array("q", bytes(8 * count * table.columns))
            transfer.store_cells(table, first, count, address(cells))
            yield cells, count

    def widen(self, name: str) -> set[str]:
        """Gives the numbers of a relation 64 bits. Its rows keep their order. Returns the relations that changed."""
        wide = layout_of(self.shapes.schema(name), narrow=False)
        if wide == self.shapes(name):
            return set()
        self.drop_indexes(name)
        old, self.shapes.current[name] = self.table(name), wide
        del self._tables[name]
        try:
            sets.drop_set(old)
            for cells, count in self.cells(old):
                self.insert(name, cells, count)
            self.table(name).first_new, self.table(name).visible = old.first_new, old.visible
        finally:
            sets.clear(old)
        same_layout_as = self.shapes.schema(name).same_layout_as
        return {name, *(self.widen(same_layout_as) if same_layout_as else ())}

    def finish(self, name: str) -> None:
        """A large set is given up, and built again if a later rule turns out to need it."""
        self._finish_insert()
        if self.table(name).count >= _LEAST_DROPPED_SET:
            sets.drop_set(self.table(name))

    def drop_indexes(self, name: str, kept: Collection[object] = ()) -> None:
        known = self._indexes.get(name, {})
        for key in [key for key in known if key not in kept]:
            indexes.clear_index(known.pop(key))

    def drop(self, name: str) -> None:
        for index in self._indexes.pop(name, {}).values():
            indexes.clear_index(index)
        if name in self._tables:
            sets.clear(self._tables[name])

    def forget(self, name: str) -> None:
        """The name may then be given to a table of another shape."""
        self.drop(name)
        self._tables.pop(name, None)
        self._arenas.pop(name, None)
        self.shapes.current.pop(name, None)

    def close(self) -> None:
        if self._threads:
            self._threads.close()
        for name in self._tables:
            if name in self._indexes or self._tables[name].rows or self._tables[name].slots:
                self.drop(name)

    def rows(self, relation: str) -> int:
        return self._tables[relation].count if relation in self._tables else 0

    def group_size(self, relation: str, columns: tuple[int, ...]) -> float:
        table = self.table(relation)
        rows = table.count
        if not columns or rows < 2 or len(columns) == table.columns:
            return 1 if columns else max(1, rows)
        if (relation, columns, rows) not in self._group_sizes:
            samples = rows // max(1, isqrt(rows) // 16)
            places = array("q", [table.places[column] for column in columns])
            pairs = sampling.agreeing_pairs(table, address(places), len(columns), samples)
            self._group_sizes[relation, columns, rows] = 1 + (rows - 1) * 2 * pairs / (samples * (samples - 1))
        return self._group_sizes[relation, columns, rows]

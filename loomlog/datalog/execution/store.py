"""The tables and indexes of one run, as Python sees them."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from math import isqrt
from typing import TypeVar

from loomlog.datalog.machine.pointers import Field, Struct, Words
from loomlog.datalog.runtime import indexes, sampling, sets, transfer
from loomlog.datalog.runtime.indexes import Index
from loomlog.datalog.runtime.memory import Status
from loomlog.datalog.runtime.sorting import ORDERS
from loomlog.datalog.runtime.tables import Table
from loomlog.datalog.schedule import IndexKey, Layout, Schema, index_layout, layout_of

S = TypeVar("S", bound=Struct)

_ROWS_AT_ONCE = 1 << 14
_LEAST_DROPPED_SET = 1 << 15


def succeed(status: int) -> None:
    if status:
        raise MemoryError


def address(words: "array[int]") -> Words:
    return Words(words.buffer_info()[0])


class Arena:
    """Small blocks of words that native code reads, and that live as long as the run."""

    def __init__(self) -> None:
        self._blocks: list[array[int]] = []

    def words(self, values: Iterable[int]) -> Words:
        """With a 0 after them."""
        self._blocks.append(array("q", [*values, 0]))
        return address(self._blocks[-1])

    def new(self, kind: type[S], /, **fields: int) -> S:
        values = [0] * len(kind.__annotations__)
        for name, value in fields.items():
            values[vars(kind)[name].position] = value
        return kind(self.words(values))


def address_of_field(struct: Struct, name: str) -> int:
    field: Field = vars(type(struct))[name]
    return struct + 8 * field.position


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
    def __init__(self, shapes: Shapes) -> None:
        self.arena, self.shapes = Arena(), shapes
        self._arenas: dict[str, Arena] = defaultdict(Arena)  # by relation, so that `forget` frees its blocks
        self._tables: dict[str, Table] = {}
        self._indexes: dict[str, dict[IndexKey, Index]] = {}
        self._group_sizes: dict[tuple[str, tuple[int, ...], int], float] = {}

    def table(self, name: str) -> Table:
        if name not in self._tables:
            places, width, packed = self.shapes(name)
            arena = self._arenas[name]
            fields = {"width": width, "packed": packed, "columns": len(places), "places": arena.words(places)}
            self._tables[name] = arena.new(Table, **fields)
        return self._tables[name]

    def index(self, key: IndexKey, is_growing: bool) -> Index:
        known = self._indexes.setdefault(key.relation, {})
        if key not in known:
            row, arena = self.shapes(key.relation), self._arenas[key.relation]
            entry = index_layout(key, row)
            known[key] = arena.new(
                Index,
                table=self.table(key.relation),
                growing=is_growing and not key.only_new,
                only_new=key.only_new,
                multiplier=entry.multiplier,
                key_count=len(key.columns),
                key_places=arena.words(row.places[column] for column in key.columns),
                stride=entry.stride,
                kept_count=len(entry.places),
                kept_places=arena.words(p for c, place in entry.places.items() for p in (row.places[c], place)),
                is_sorted=key.sorted_by is not None,
                order=ORDERS[key.primitive],
            )
        return known[key]

    def insert(self, name: str, cells: "array[int]", count: int) -> None:
        """`cells` has one word for each column of each row."""
        status = transfer.load_cells(self.table(name), address(cells), count)
        if status == Status.TOO_WIDE:
            self.widen(name)
            status = transfer.load_cells(self.table(name), address(cells), count)
        succeed(status)
        self.table(name).visible = self.table(name).count

    def cells(self, table: Table) -> Iterator[tuple["array[int]", int]]:
        """The rows in portions, each with its number of rows."""
        for first in range(0, table.count, _ROWS_AT_ONCE):
            count = min(_ROWS_AT_ONCE, table.count - first)
            cells = array("q", bytes(8 * count * table.columns))
            transfer.store_cells(table, first, count, address(cells))
            yield cells, count

    def widen(self, name: str) -> None:
        """Gives the numbers of a relation 64 bits. Its rows keep their order."""
        wide = layout_of(self.shapes.schema(name), narrow=False)
        if wide == self.shapes(name):
            return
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
        if same_layout_as := self.shapes.schema(name).same_layout_as:
            self.widen(same_layout_as)

    def finish(self, name: str) -> None:
        """A large set is given up, and built again if a later rule turns out to need it."""
        if self.table(name).count >= _LEAST_DROPPED_SET:
            sets.drop_set(self.table(name))

    def drop_indexes(self, name: str, kept: Collection[object] = ()) -> None:
        known = self._indexes.get(name, {})
        for key in [key for key in known if key not in kept]:
            indexes.clear_index(known.pop(key))

    def drop(self, name: str) -> None:
        self.drop_indexes(name)
        if name in self._tables and (self._tables[name].rows or self._tables[name].slots):
            sets.clear(self._tables[name])

    def forget(self, name: str) -> None:
        """The name may then be given to a table of another shape."""
        self.drop(name)
        self._tables.pop(name, None)
        self._arenas.pop(name, None)
        self.shapes.current.pop(name, None)

    def close(self) -> None:
        for name in self._tables:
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

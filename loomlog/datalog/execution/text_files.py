"""The plain forms of fact files, read and written by native code."""

from array import array
from collections.abc import Iterator, Sequence

from loomlog.datalog.execution.store import Store, address, succeed
from loomlog.datalog.execution.values import Values
from loomlog.datalog.machine.subset import Bytes, Words
from loomlog.datalog.runtime import compounds, text
from loomlog.datalog.runtime.compounds import ENUMERATION, RECORD, SUM, Form, Printer, Shape
from loomlog.datalog.runtime.sorting import ORDERS
from loomlog.datalog.runtime.text import SYMBOL, Format
from loomlog.datalog.schedule import Schema, record_table
from loomlog.datalog.types import Type, Types

_KINDS = {**ORDERS, "symbol": SYMBOL}
_OUTPUT_BYTES = 1 << 17
_SPARE_CELLS = 1024
_PADDING = 8


def _is_plain(primitives: Sequence[str], delimiter: str) -> bool:
    is_one_byte = len(delimiter) == 1 and delimiter.isascii()
    return bool(primitives) and is_one_byte and not delimiter.isalnum() and delimiter not in "+-.\n"


class TextFiles:
    def __init__(self, store: Store, values: Values, types: Types) -> None:
        self._store, self._arena, self._values, self._types = store, store.arena, values, types
        self._parsed = array("q")
        self._shapes: dict[str, Shape] = {}

    def _format(self, primitives: Sequence[str], delimiter: str) -> Format:
        kinds = self._arena.words(_KINDS.get(primitive, SYMBOL) for primitive in primitives)
        symbols = self._values.symbols
        return self._arena.new(Format, symbols=symbols, columns=len(primitives), kinds=kinds, delimiter=ord(delimiter))

    def parse(self, lines: str, primitives: Sequence[str], delimiter: str) -> "tuple[array[int], int, int] | None":
        """The cells, the number of rows and that of lines. None if anything is unusual."""
        if not _is_plain(primitives, delimiter) or not _KINDS.keys() >= {*primitives}:
            return None
        format, data = self._format(primitives, delimiter), array("B", lines.encode() + bytes(_PADDING))
        if len(self._parsed) < len(data):  # a cell takes at least one byte
            self._parsed = array("q", [0]) * (len(data) + _SPARE_CELLS)
        start = Bytes(address(data))
        count = text.parse_rows(format, start, start + len(data) - _PADDING, address(self._parsed))
        return (self._parsed, count, format.done) if count >= 0 else None

    def sorted_lines(self, name: str, delimiter: str) -> Iterator[bytes] | None:
        """In portions. Records and branches are in the order of their text."""
        return self._lines(name, delimiter) if _is_plain(self._types.primitives(name), delimiter) else None

    def _lines(self, name: str, delimiter: str) -> Iterator[bytes]:
        store, primitives = self._store, self._types.primitives(name)
        store.drop_indexes(name)
        store.finish(name)
        if not _KINDS.keys() >= {*primitives}:
            name = self._with_symbols(name, primitives)
        format, table, buffer = self._format(primitives, delimiter), store.table(name), array("B", bytes(_OUTPUT_BYTES))
        succeed(text.sort_table(format, table))
        while format.done < table.count:
            if size := text.format_rows(format, table, address(buffer), len(buffer)):
                yield memoryview(buffer)[:size].tobytes()
            else:
                buffer *= 2

    def _with_symbols(self, name: str, primitives: Sequence[str]) -> str:
        """Makes a copy of the relation with text in the place of each record."""
        store, copy, width = self._store, f"{name}'text", len(primitives)
        store.shapes.add(copy, Schema(tuple(kind if kind in _KINDS else "symbol" for kind in primitives)))
        store.drop(copy)
        punctuation = self._shape("symbol")
        printer = self._arena.new(
            Printer, symbols=self._values.symbols, punctuation=punctuation, comma=self._symbol(", ")
        )
        for cells, count in store.cells(store.table(name)):
            for column, primitive in enumerate(primitives):
                if primitive not in _KINDS:
                    first = Words(address(cells) + 8 * column)
                    succeed(compounds.to_symbols(printer, self._shape(primitive), first, count, width))
            store.insert(copy, cells, count)
        store.finish(copy)
        return copy

    def _symbol(self, text: str) -> int:
        return self._values.words([text], "symbol")[0]

    def _shape(self, primitive: str) -> Shape:
        if primitive in self._shapes:
            return self._shapes[primitive]
        shape = self._shapes[primitive] = self._arena.new(Shape, kind=_KINDS.get(primitive, RECORD))
        if primitive in self._types.records:
            own = self._form("[", self._types.records[primitive], "]", is_boxed=True)
            shape.forms = self._arena.words([self._form("nil", (), "", is_boxed=False), own])
        elif primitive in self._types.sums:
            shape.kind = ENUMERATION if self._types.is_enumeration(primitive) else SUM
            shape.tagged = self._store.table(record_table(2))
            shape.forms = self._arena.words(
                self._form(f"${name}{'(' * bool(fields)}", fields, ")" * bool(fields), is_boxed=len(fields) > 1)
                for name, _, _, fields in self._types.sums[primitive]
            )
        return shape

    def _form(self, opener: str, fields: Sequence[Type], closer: str, is_boxed: bool) -> Form:
        return self._arena.new(
            Form,
            opener=self._symbol(opener),
            closer=self._symbol(closer),
            arity=len(fields),
            table=self._store.table(record_table(len(fields))) if is_boxed else 0,
            fields=self._arena.words(self._shape(field.primitive) for field in fields),
        )

"""How each record type and branch is written, described for native code."""

from collections.abc import Sequence

from loomlog.datalog.execution.store import address, succeed
from loomlog.datalog.execution.values import Values
from loomlog.datalog.fact_files import Misread
from loomlog.datalog.machine.pointers import Words
from loomlog.datalog.runtime.compounds import ENUMERATION, RECORD, SUM, Form, Printer, Shape, to_symbols
from loomlog.datalog.runtime.writing import KINDS, SYMBOL
from loomlog.datalog.schedule import Schema, record_table
from loomlog.datalog.types import Type


class Forms:
    def __init__(self, values: Values) -> None:
        self._store, self._arena, self._values, self._types = values.store, values.store.arena, values, values.types
        self._shapes: dict[str, Shape] = {}

    def copy_as_text(self, name: str, quotes_symbols: bool) -> str:
        """Makes a copy of the relation with text in the place of each record, or raises `Misread`."""
        store, copy, primitives = (
            self._store,
            f"{name}'{'quoted' if quotes_symbols else 'text'}",
            self._types.primitives(name),
        )
        store.shapes.add(copy, Schema(tuple(kind if kind in KINDS else "symbol" for kind in primitives)))
        store.drop(copy)
        printer = self._arena.new(
            Printer,
            symbols=self._values.symbols,
            punctuation=self._arena.new(Shape, kind=SYMBOL),
            escape=ord("\\") * quotes_symbols,
            comma=self._symbol(", "),
            misread=-1,
        )
        for cells, count in store.cells(store.table(name)):
            for column, primitive in enumerate(primitives):
                if primitive not in KINDS:
                    first = Words(address(cells) + 8 * column)
                    succeed(to_symbols(printer, self.shape(primitive), first, count, len(primitives)))
            if printer.misread >= 0:
                raise Misread(self._values.texts[printer.misread])
            store.insert(copy, cells, count)
        store.finish(copy)
        return copy

    def _symbol(self, text: str) -> int:
        return self._values.words([text], "symbol")[0]

    def shape(self, primitive: str) -> Shape:
        if primitive in self._shapes:
            return self._shapes[primitive]
        shape = self._shapes[primitive] = self._arena.new(Shape, kind=KINDS.get(primitive, RECORD))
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
            fields=self._arena.words(self.shape(field.primitive) for field in fields),
        )

"""Python's values to the words that tables hold, and back."""

import ctypes
from array import array
from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any

from loomlog.datalog.execution.store import Store, address, address_of_field, succeed
from loomlog.datalog.runtime import memory, sets, symbols
from loomlog.datalog.runtime.symbols import Symbols
from loomlog.datalog.runtime.tables import Table
from loomlog.datalog.schedule import record_table
from loomlog.datalog.syntax import Row, Variant
from loomlog.datalog.types import Type, Types
from loomlog.datalog.words import EMPTY_RECORD, FORMATS, from_word

# What makes a value unfit for its column.
UNFIT = (TypeError, ValueError, OverflowError, KeyError, AttributeError)


def encoded(text: str) -> bytes:
    """`substr` counts bytes, so a symbol can hold part of a character."""
    return text.encode(errors="surrogateescape")


class _Texts(dict[int, str]):
    def __init__(self, native: Symbols) -> None:
        self._text = ctypes.c_int64.from_address(address_of_field(native, "text"))
        self._rows = ctypes.POINTER(ctypes.c_int64).from_address(address_of_field(native.table, "rows"))

    def data(self, symbol: int) -> bytes:
        return ctypes.string_at(self._text.value + self._rows[2 * symbol], self._rows[2 * symbol + 1])

    def __missing__(self, symbol: int) -> str:
        text = self[symbol] = self.data(symbol).decode(errors="surrogateescape")
        return text


class Values:
    def __init__(self, store: Store, types: Types, constants: Collection[str]) -> None:
        self.store, self.types = store, types
        self.symbols = store.arena.new(Symbols, table=store.arena.new(Table, width=2, pool=store.pool))
        self._numbers: dict[str, int] = {}
        self.texts = _Texts(self.symbols)
        self._records: dict[tuple[str, int], object] = {}
        self._intern(list(constants))

    def close(self) -> None:
        sets.clear(self.symbols.table)
        memory.release(self.symbols.text)
        self.symbols.text = 0

    def _intern(self, texts: list[str]) -> None:
        data = list(map(encoded, texts))
        joined, numbers = array("B", b"".join([*data, bytes(8)])), array("q", map(len, data))
        succeed(symbols.intern_all(self.symbols, address(joined), address(numbers), len(texts)))
        self._numbers.update(zip(texts, numbers, strict=True))
        self.texts.update(zip(numbers, texts, strict=True))

    def symbol(self, constant: str) -> int:
        if constant not in self._numbers:
            self._intern([constant])
        return self._numbers[constant]

    def cells(self, rows: Collection[Row], primitives: Sequence[str]) -> "array[int]":
        """Raises one of `UNFIT`."""
        width, values = len(primitives), list(chain.from_iterable(rows))
        for column, primitive in enumerate(primitives):
            if primitive != "number":
                values[column::width] = self.words(values[column::width], primitive)
        return array("q", values)

    def words(self, values: Sequence[Any], primitive: str) -> Sequence[int]:
        if primitive in FORMATS:
            return array("q", array(FORMATS[primitive], values).tobytes())
        if primitive != "symbol":
            return [self._compound_word(value, primitive) for value in values]
        if new := [text for text in dict.fromkeys(values) if text not in self._numbers]:
            self._intern(new)
        return list(map(self._numbers.__getitem__, values))

    def _pack(self, words: Sequence[int]) -> int:
        row = array("q", words or [0])
        number = sets.intern_row(self.store.table(record_table(len(words))), address(row))
        succeed(number < 0)
        return number + 1

    def _compound_word(self, value: Any, primitive: str) -> int:
        """Without recursion, as a list is as deep as it is long."""
        done: list[int] = []
        pending: list[tuple[Any, str, bool]] = [(value, primitive, False)]
        while pending:
            value, primitive, has_fields = pending.pop()
            if primitive not in self.types.records and primitive not in self.types.sums:
                done += self.words([value], primitive)
            elif value is None and primitive in self.types.records:
                done.append(0)
            elif not has_fields:
                fields, types = self._fields(value, primitive)
                if not isinstance(fields, tuple | list):  # a string or a dictionary would be taken apart
                    raise TypeError(fields)
                pending.append((value, primitive, True))
                pending += reversed([(field, t.primitive, False) for field, t in zip(fields, types, strict=True)])
            else:
                first = len(done) - len(self._fields(value, primitive)[0])
                done[first:] = [self._joined(value, primitive, done[first:])]
        return done[0]

    def _fields(self, value: Any, primitive: str) -> tuple[Row, tuple[Type, ...]]:
        if primitive in self.types.records:
            return value, self.types.records[primitive]
        branch = self.types.branches[value.branch]
        if branch.sum.primitive != primitive:
            raise TypeError(value.branch)
        return value.fields, branch.fields

    def _joined(self, value: Any, primitive: str, fields: list[int]) -> int:
        if primitive in self.types.records:
            return self._pack(fields)
        tag = self.types.branches[value.branch].tag
        if self.types.is_enumeration(primitive):
            return tag
        return self._pack([tag, self._pack(fields) if fields[1:] else fields[0] if fields else EMPTY_RECORD])

    def rows(self, cells: "array[int]", count: int, primitives: Sequence[str]) -> list[Row]:
        width = len(primitives)
        columns = [self.values(cells[column::width], primitive) for column, primitive in enumerate(primitives)]
        return list(zip(*columns, strict=True)) if width else [()] * count

    def values(self, words: "array[int]", primitive: str) -> Sequence[Any]:
        if primitive in FORMATS:
            return array(FORMATS[primitive], words.tobytes()).tolist()
        if primitive == "symbol":
            return list(map(self.texts.__getitem__, words))
        return [self.value(word, primitive) for word in words]

    def value(self, word: int, primitive: str) -> Any:
        if primitive == "symbol":
            return self.texts[word]
        if primitive in FORMATS:
            return from_word(word, primitive)
        known, pending = self._records, [(primitive, word)]
        while (primitive, word) not in known:
            branch, fields = self._opened(*pending[-1])
            inner = [key for key in fields or () if key[0] != "symbol" and key[0] not in FORMATS and key not in known]
            if inner:
                pending += inner
                continue
            row = None if fields is None else tuple(self.value(field, kind) for kind, field in fields)
            known[pending.pop()] = Variant(branch, row or ()) if branch else row
        return known[primitive, word]

    def _unpack(self, record: int, arity: int) -> list[int]:
        rows = self.store.table(record_table(arity)).rows
        return [rows[(record - 1) * arity + position] for position in range(arity)]

    def _opened(self, primitive: str, word: int) -> tuple[str | None, list[tuple[str, int]] | None]:
        """The branch, and the primitive and word of each field. `nil` has no fields."""
        if primitive in self.types.records:
            if not word:
                return None, None
            name, types = None, self.types.records[primitive]
            words = self._unpack(word, len(types))
        else:
            tag, payload = (word, 0) if self.types.is_enumeration(primitive) else self._unpack(word, 2)
            name, _, _, types = self.types.sums[primitive][tag]
            words = self._unpack(payload, len(types)) if types[1:] else [payload][: len(types)]
        return name, [(kind.primitive, field) for kind, field in zip(types, words, strict=True)]

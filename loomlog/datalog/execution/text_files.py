"""Fact files, read and written by native code."""

from array import array
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from loomlog.datalog.execution.store import Store, address, succeed
from loomlog.datalog.execution.values import Values, encoded
from loomlog.datalog.fact_files import Misread, Options, can_be_blank, chosen_columns, delimiter_of, has_brackets, is_on
from loomlog.datalog.machine.library import address_of_symbol
from loomlog.datalog.machine.pointers import Bytes, Words
from loomlog.datalog.runtime import memory, reading, rereading, writing
from loomlog.datalog.runtime.reading import SKIPPED, Reader
from loomlog.datalog.runtime.writing import KINDS, SYMBOL, Portion, Writer
from loomlog.datalog.schedule import runtime_symbol
from loomlog.datalog.types import Types

if TYPE_CHECKING:
    from loomlog.datalog.execution.forms import Forms

_OUTPUT_BYTES = 1 << 17
_MOST_BUFFERS = 8
_FIRST_ROWS = 1024
_SPARE_CELLS = 1024
_PADDING = 8


def _is_plain(delimiter: str) -> bool:
    return not delimiter[0].isalnum() and delimiter[0] not in "+-." and not {*delimiter} & {*'\n"'}


class TextFiles:
    def __init__(self, store: Store, values: Values, types: Types) -> None:
        self._store, self._arena, self._values, self._types = store, store.arena, values, types
        self._parsed = array("q")
        self._readers: dict[tuple[object, ...], Reader | None] = {}

    @cached_property
    def _forms(self) -> "Forms":
        from loomlog.datalog.execution.forms import Forms

        return Forms(self._values)

    def _delimiter(self, options: Options) -> dict[str, int]:
        data = encoded(delimiter_of(options))
        words = array("q", data + bytes(-len(data) % 8))
        return {"delimiter": self._arena.words(words), "delimiter_length": len(data)}

    def _reader(self, primitives: Sequence[str], options: Options) -> Reader | None:
        chosen = chosen_columns(options) or range(len(primitives))
        targets = {column: target for target, column in enumerate(chosen)}
        if not (0 < len(primitives) == len(chosen) == len(targets) and _is_plain(delimiter_of(options))):
            return None
        kinds = [KINDS[kind] if kind in KINDS else self._forms.shape(kind) for kind in primitives]
        columns = range(max(chosen) + 1)
        return self._arena.new(
            Reader,
            symbols=self._values.symbols,
            columns=len(columns),
            kinds=self._arena.words(kinds[targets[column]] if column in targets else SKIPPED for column in columns),
            targets=self._arena.words(targets.get(column, 0) for column in columns),
            width=len(primitives),
            allows_more="columns" in options,
            skips_empty_lines=len(columns) > 1 or not can_be_blank(primitives, options),
            has_quotes=is_on(options, "rfc4180"),
            has_brackets=has_brackets(primitives, options),
            read_compound=address_of_symbol(runtime_symbol("compound_reading.read_compound"))
            if max(kinds) > SKIPPED
            else 0,
            **self._delimiter(options),
        )

    def parse(self, lines: str, primitives: Sequence[str], options: Options) -> "tuple[array[int], int, int] | None":
        """The cells, the number of rows and that of lines. None if anything is unusual."""
        if (key := (*primitives, *options.items())) not in self._readers:
            self._readers[key] = self._reader(primitives, options)
        if not (reader := self._readers[key]):
            return None
        padding = _PADDING + reader.delimiter_length
        data = array("B", lines.encode() + bytes(padding))
        if len(self._parsed) < len(data) + reader.width:  # a cell takes at least one byte
            self._parsed = array("q", [0]) * (len(data) + reader.width + _SPARE_CELLS)
        start, reader.done = Bytes(address(data)), 0
        count = reading.parse_rows(reader, start, start + len(data) - padding, address(self._parsed))
        memory.release(reader.stack)
        reader.stack = 0
        return (self._parsed, count, reader.done) if count >= 0 else None

    def sorted_lines(self, name: str, options: Options) -> Iterator[bytes] | None:
        """In portions. Records and branches are in the order of their text. Raises `Misread` at once."""
        store, primitives = self._store, self._types.primitives(name)
        if not primitives:
            return None
        store.drop_indexes(name)
        store.finish(name)
        if not KINDS.keys() >= {*primitives}:
            name = self._forms.copy_as_text(name, is_on(options, "rfc4180"))
        self._require_readable(name, primitives, options)
        return self._lines(name, primitives, options)

    def _require_readable(self, name: str, primitives: Sequence[str], options: Options) -> None:
        reader = self._arena.new(
            Reader,
            symbols=self._values.symbols,
            columns=len(primitives),
            has_brackets=has_brackets(primitives, options),
            **self._delimiter(options),
        )
        found = Words(self._arena.words([-1]))
        for column, kind in enumerate(KINDS.get(primitive, SYMBOL) for primitive in primitives):
            if not (is_on(options, "rfc4180") if kind == SYMBOL else _is_plain(delimiter_of(options))):
                succeed(rereading.find_misread(reader, self._store.table(name), column, kind, found))
            if found[0] >= 0:
                raise Misread(self._values.texts[found[0]])

    def _lines(self, name: str, primitives: Sequence[str], options: Options) -> Iterator[bytes]:
        writer = self._arena.new(
            Writer,
            symbols=self._values.symbols,
            columns=len(primitives),
            kinds=self._arena.words(KINDS.get(primitive, SYMBOL) for primitive in primitives),
            escape=ord('"') * is_on(options, "rfc4180"),
            table=self._store.table(name),
            **self._delimiter(options),
        )
        succeed(writing.sort_table(writer))
        table, first, rows = writer.table, 0, _FIRST_ROWS
        most = min(table.pool.threads if table.pool else 1, _MOST_BUFFERS, 1 + table.count // rows)
        buffers = [_Buffer(self._arena.new(Portion, writer=writer)) for _ in range(most)]
        while first < table.count:
            used = buffers[: -((first - table.count) // rows)]
            for buffer in used:
                buffer.portion.done, buffer.portion.end = first, (first := min(first + rows, table.count))
            _format(used)
            size = 0
            for buffer in used:
                for text in buffer.texts():
                    size += len(text)
                    yield text
            rows = 1 + 7 * _OUTPUT_BYTES * rows * len(used) // (8 * size)  # so that most portions fit at once


class _Buffer:
    def __init__(self, portion: Portion) -> None:
        self.portion = portion
        self._resize(_OUTPUT_BYTES)

    def _resize(self, size: int) -> None:
        self._bytes = array("B", bytes(size))
        self.portion.text, self.portion.size = address(self._bytes), size

    def texts(self) -> Iterator[bytes]:
        """What it holds, and then what did not fit."""
        while True:
            if self.portion.filled:
                yield memoryview(self._bytes)[: self.portion.filled].tobytes()
            else:
                self._resize(2 * self.portion.size)
            if self.portion.done == self.portion.end:
                return
            _format([self])


def _format(buffers: Sequence[_Buffer]) -> None:
    portions = array("q", [buffer.portion for buffer in buffers])
    writing.format_rows(address(portions), len(portions))

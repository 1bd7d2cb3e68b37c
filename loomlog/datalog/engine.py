"""Runs a program on facts in memory."""

import ctypes
from array import array
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import chain

from loomlog.datalog.checker import declared
from loomlog.datalog.native import Fault, NativeProgram
from loomlog.datalog.storage import MAX_ROWS, Field
from loomlog.datalog.syntax import Cell, Program, Row
from loomlog.datalog.types import Types
from loomlog.diagnostics import LoomlogError, Span

Facts = Mapping[str, Collection[Row]]

_POINTER, _WORD = ctypes.c_void_p, ctypes.c_int64
_Table = _WORD * len(Field)
_Comparator = ctypes.CFUNCTYPE(_WORD, _WORD, _WORD)
_free = ctypes.CFUNCTYPE(None, _POINTER)(("free", ctypes.CDLL(None)))


class Engine:
    """A compiled program. It computes only what the relations in `wanted` need.

    Without `optimize` it compiles several times sooner, which is the better trade for small inputs.
    """

    def __init__(self, program: Program, wanted: Sequence[str], *, optimize: bool = True) -> None:
        self.program, self.wanted = program, wanted
        for name in wanted:
            declared(program, name, None)
        types = Types(program)
        self.symbol_columns = {
            name: [column.primitive == "symbol" for column in columns] for name, columns in types.columns.items()
        }
        self.native = NativeProgram(program, types, wanted, optimize)
        self._stated: dict[str, list[Row]] = defaultdict(list)
        for rule in program.rules:
            if (row := rule.row) is not None:
                self._stated[rule.head.relation].append(row)

    def run(self, facts: Facts) -> dict[str, list[Row]]:
        """Rows come back in no particular order."""
        database = _Database(self)
        try:
            for name, rows in chain(self._stated.items(), facts.items()):
                database.load(name, rows)
            database.evaluate()
            return {name: database.rows(name) for name in self.wanted}
        finally:
            database.free()


class _Symbols(dict[Cell, int]):
    def __missing__(self, symbol: Cell) -> int:
        number = self[symbol] = len(self)
        return number


class _Database:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._native = engine, engine.native
        self._symbols = _Symbols(engine.program.symbols.items())
        self._texts: list[Cell] = []
        self._tables = (_Table * self._native.function("table_count")())()
        self._relations = dict(zip(engine.program.relations, self._tables, strict=False))
        grow = self._native.function("grow_0", _POINTER)
        if not all(map(grow, self._tables)):
            raise _out_of_memory("the program's tables", None)

    def load(self, name: str, rows: Collection[Row]) -> None:
        relation = declared(self._engine.program, name, None)
        width = len(relation.columns)
        if any(length != width for length in set(map(len, rows))):
            raise LoomlogError("datalog-type", f"the facts of `{name}` do not have {width} columns", relation.name.span)
        cells = list(chain.from_iterable(rows))
        for column, is_symbol in enumerate(self._engine.symbol_columns[name]):
            if is_symbol:
                cells[column::width] = map(self._symbols.__getitem__, cells[column::width])
        try:
            data = array("q", cells)  # type: ignore[type-var]
        except (TypeError, OverflowError) as error:
            message = f"the facts of `{name}` have something other than a 64-bit number in a number column"
            raise LoomlogError("datalog-type", message, relation.name.span) from error
        load = self._native.function(f"load_{width}", _POINTER, _POINTER, _WORD)
        if not load(self._relations[name], data.buffer_info()[0], len(rows)):
            raise _out_of_memory(f"the facts of `{name}`", relation.name.span)

    def evaluate(self) -> None:
        texts = self._texts = list(self._symbols)

        def compare(left: int, right: int) -> int:
            return 0 if left == right else -1 if str(texts[left]) < str(texts[right]) else 1

        status = self._native.function("run", _POINTER, _Comparator)(self._tables, _Comparator(compare))
        if status:
            number, fault = divmod(status, len(Fault))
            rule = self._engine.program.rules[number]
            if fault == Fault.DIVISION:
                raise LoomlogError("datalog-fault", "this rule divides by zero", rule.span)
            raise _out_of_memory(f"`{rule.head.relation}`", rule.span)

    def rows(self, name: str) -> list[Row]:
        table, is_symbol = self._relations[name], self._engine.symbol_columns[name]
        count, width = table[Field.COUNT], len(is_symbol)
        if not count or not width:
            return [()] * count
        cells = memoryview((_WORD * (count * width)).from_address(table[Field.ROWS])).cast("B").cast("q")
        columns = [cells[column::width].tolist() for column in range(width)]
        decoded = [
            map(self._texts.__getitem__, c) if symbol else c for c, symbol in zip(columns, is_symbol, strict=True)
        ]
        return list(zip(*decoded, strict=True))

    def free(self) -> None:
        for table in self._tables:
            _free(table[Field.ROWS])
            _free(table[Field.SLOTS])


def _out_of_memory(what: str, span: Span | None) -> LoomlogError:
    return LoomlogError(
        "limit", f"out of memory for {what}", span, notes=[f"a relation holds at most {MAX_ROWS:,} rows"]
    )

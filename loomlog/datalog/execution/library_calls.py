"""Describes the functions of shared libraries for native code, and says how one failed."""

import ctypes
import os
import sys
import weakref
from collections.abc import Sequence

from loomlog.datalog.execution.store import Arena
from loomlog.datalog.execution.values import Values
from loomlog.datalog.machine.library import address_of_symbol
from loomlog.datalog.runtime import library_calls
from loomlog.datalog.runtime.library_calls import (
    DOUBLE,
    RECORD_METHODS,
    SYMBOL_METHODS,
    TEXT,
    WORD,
    Copies,
    Function,
    Misuse,
    Object,
    Shared,
)
from loomlog.datalog.runtime.tables import Table
from loomlog.datalog.schedule import record_table, runtime_symbol
from loomlog.datalog.types import Types

_PASSED_AS = {"float": DOUBLE, "symbol": TEXT}
_LEAST_MOST_FIELDS = 16  # a library may have records of its own
_MISUSES = {
    Misuse.SYMBOL: "decoded {}, which is not the number of a symbol",
    Misuse.RECORD: "unpacked {}, which is not the number of a record of that size",
    Misuse.ARITY: "used a record of {} fields, and no type has that many",
    Misuse.NULL: "returned a null pointer for a symbol",
    Misuse.RESULT: "returned {}, which is not a value of its result's type",
}


def _end_as_unsupported() -> None:
    """There is no result to return, and no way to unwind the library. No output has been started."""
    message = "a functor's library lists all symbols or records, which is not supported"
    print(f"error[datalog-unsupported]: {message}", file=sys.stderr, flush=True)
    os._exit(1)


_UNSUPPORTED = ctypes.CFUNCTYPE(None)(_end_as_unsupported)


class LibraryCalls:
    def __init__(self, types: Types, values: Values) -> None:
        self._types, self._values, self._arena = types, values, Arena()
        self.caller = address_of_symbol(runtime_symbol("library_calls.call_function"))
        arena, fields = self._arena, [*types.records.values(), *(each.fields for each in types.branches.values())]
        most = max([_LEAST_MOST_FIELDS, *map(len, fields)])
        tables = [values.symbols.table, *(values.store.table(record_table(arity)) for arity in range(most + 1))]
        strings, *records = copies = [arena.new(Copies, table=table) for table in tables]
        shared = self._shared = arena.new(
            Shared,
            symbols=values.symbols,
            strings=strings,
            records=arena.words(records),
            most_fields=most,
            zeros=arena.words([0] * most),
            empty=arena.words([arena.words([]), 0, 0]),
        )
        methods = arena.words([0] * SYMBOL_METHODS), arena.words([0] * RECORD_METHODS)
        library_calls.set_methods(*methods, ctypes.cast(_UNSUPPORTED, ctypes.c_void_p).value or 0)
        shared.symbol_table, shared.record_table = (arena.new(Object, methods=each, shared=shared) for each in methods)
        weakref.finalize(self, _release, arena, copies).atexit = False

    def function(
        self, number: int, address: int, is_stateful: bool, parameters: Sequence[str], result: str
    ) -> Function:
        passed_as = {} if is_stateful else _PASSED_AS
        return self._arena.new(
            Function,
            shared=self._shared,
            number=number,
            address=address,
            is_stateful=is_stateful,
            arity=len(parameters),
            parameters=self._arena.words(passed_as.get(primitive, WORD) for primitive in parameters),
            result=passed_as.get(result, WORD),
            **self._limits(result),
        )

    def _limits(self, primitive: str) -> dict[str, int]:
        types, table = self._types, self._values.store.table
        if primitive == "symbol":
            return {"numbered_in": self._values.symbols.table}
        if primitive in types.records:
            return {"numbered_in": table(record_table(len(types.records[primitive]))), "beyond": 1}
        if primitive not in types.sums:
            return {}
        if types.is_enumeration(primitive):
            return {"numbered_in": self._arena.new(Table), "beyond": len(types.sums[primitive])}
        return {"numbered_in": table(record_table(2)), "lowest": 1, "beyond": 1}

    def failure(self, names: Sequence[str]) -> str:
        """Empty if there was none. It goes on from "this rule"."""
        if not (cause := _MISUSES.get(Misuse(self._shared.misuse))):
            return ""
        advice = "was its library built for 64-bit words?"
        return f"calls `{names[self._shared.function]}`, which {cause.format(self._shared.misused)}; {advice}"


def _release(arena: Arena, copies: Sequence[Copies]) -> None:
    """The `arena` is only kept until now."""
    for each in copies:
        library_calls.release_copies(each.blocks)

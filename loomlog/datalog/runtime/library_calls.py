"""Calls a functor in a shared library, as Soufflé does.

A stateful one gets Soufflé's C++ `SymbolTable` and `RecordTable`. Here these are objects with the same virtual methods,
laid out by the Itanium ABI, over the engine's own tables. A library may keep what they give it, and the engine's tables
move as they grow, so it gets copies that last as long as the run.
"""

from enum import IntEnum

from loomlog.datalog.machine.pointers import Pair, Struct, Words
from loomlog.datalog.machine.routines import C_DOUBLES, C_WORDS
from loomlog.datalog.machine.subset import address_of, below, call_c, inline, native, scratch
from loomlog.datalog.runtime import libc
from loomlog.datalog.runtime.memory import Status, enlarge, release, size_of
from loomlog.datalog.runtime.sets import intern_row
from loomlog.datalog.runtime.symbols import Symbols, find, free_space, intern, length_of, text_of
from loomlog.datalog.runtime.tables import Table, row_at

WORD, DOUBLE, TEXT = range(3)  # how a value is passed
SYMBOL_METHODS, RECORD_METHODS = 10, 7
_STRING_BYTES = 32


class Misuse(IntEnum):
    NONE = 0
    MEMORY = 1
    SYMBOL = 2
    RECORD = 3
    ARITY = 4
    NULL = 5
    RESULT = 6


class Copies(Struct):
    table: Table
    blocks: Words  # by row, or 0


class Shared(Struct):
    """What all the libraries' functions use."""

    symbols: Symbols
    strings: Copies
    records: Words  # a `Copies` for each arity
    most_fields: int
    zeros: Words  # after a misuse, stands for any record
    empty: int  # likewise, a `std::string`
    symbol_table: int
    record_table: int
    misuse: int
    misused: int  # the value
    function: int  # the number of the one that was called last


class Object(Struct):
    methods: Words
    shared: Shared


class Function(Struct):
    shared: Shared
    number: int
    address: int
    is_stateful: int
    arity: int
    parameters: Words
    result: int
    numbered_in: Table  # if the result numbers a row, its table
    lowest: int  # the result is at least this, and less than `beyond` plus the rows of that table
    beyond: int


class _String(Struct):
    """The `std::string` of libstdc++. Its text is always outside it."""

    text: int
    length: int
    capacity: int


@inline
def _misuse(shared: Shared, misuse: int, value: int) -> None:
    """The library cannot be stopped, so it goes on with a harmless value, and its result is dropped."""
    if not shared.misuse:
        shared.misuse, shared.misused = misuse, value


@inline
def _known_copy(copies: Copies, row: int) -> int:
    return copies.blocks[row] if copies.blocks and 8 * row + 8 <= size_of(copies.blocks) else 0


@native
def _new_copy(shared: Shared, copies: Copies, row: int, size: int) -> int:
    blocks = Words(enlarge(copies.blocks, 8 * row + 8))
    if blocks:
        copies.blocks = blocks
        blocks[row] = libc.calloc(size, 1)
        if blocks[row]:
            return blocks[row]
    _misuse(shared, Misuse.MEMORY, 0)
    return 0


@inline
def _string(shared: Shared, symbol: int) -> _String:
    if not below(symbol, shared.symbols.table.count):
        _misuse(shared, Misuse.SYMBOL, symbol)
        return _String(shared.empty)
    string = _String(_known_copy(shared.strings, symbol))
    if string:
        return string
    length = length_of(shared.symbols, symbol)
    string = _String(_new_copy(shared, shared.strings, symbol, _STRING_BYTES + length + 1))
    if not string:
        return _String(shared.empty)
    string.text, string.length, string.capacity = string + _STRING_BYTES, length, length
    libc.memmove(string.text, text_of(shared.symbols, symbol), length)
    return string


@native
def _padded(shared: Shared, text: int, length: int) -> int:
    """Hashing reads past the end of a text, where a library's memory may end."""
    space = free_space(shared.symbols, length)
    if space:
        libc.memmove(space, text, length)
    else:
        _misuse(shared, Misuse.MEMORY, 0)
    return space


@native
def _symbol(shared: Shared, text: int, length: int) -> int:
    copy = _padded(shared, text, length)
    symbol = intern(shared.symbols, copy, length) if copy else -1
    if symbol < 0:
        _misuse(shared, Misuse.MEMORY, 0)
    return symbol


@native
def _decode(this: Object, symbol: int) -> int:
    return _string(this.shared, symbol)


@native
def _encode(this: Object, string: _String) -> int:
    return _symbol(this.shared, string.text, string.length)


@native
def _contains(this: Object, string: _String) -> int:
    copy = _padded(this.shared, string.text, string.length)
    return find(this.shared.symbols, copy, string.length) >= 0 if copy else False


@native
def _find_or_insert(this: Object, string: _String) -> Pair:
    known, pair = this.shared.symbols.table.count, scratch(2)
    pair[0] = _encode(this, string)
    pair[1] = pair[0] == known
    return Pair(pair)


@native
def _pack(this: Object, fields: Words, arity: int) -> int:
    shared = this.shared
    if below(shared.most_fields, arity):
        _misuse(shared, Misuse.ARITY, arity)
        return 0
    row = intern_row(Copies(shared.records[arity]).table, fields if arity else shared.zeros)
    if row < 0:
        _misuse(shared, Misuse.MEMORY, 0)
    return row + 1


@native
def _pack_list(this: Object, initializer_list: Words) -> int:
    return _pack(this, Words(initializer_list[0]), initializer_list[1])


@native
def _unpack(this: Object, record: int, arity: int) -> int:
    shared = this.shared
    if below(shared.most_fields, arity):
        _misuse(shared, Misuse.ARITY, arity)
    if shared.misuse or not arity:
        return shared.zeros
    copies = Copies(shared.records[arity])
    if not below(record - 1, copies.table.count):
        _misuse(shared, Misuse.RECORD, record)
        return shared.zeros
    fields = _known_copy(copies, record - 1)
    if not fields:
        fields = _new_copy(shared, copies, record - 1, 8 * arity)
        if not fields:
            return shared.zeros
        libc.memmove(fields, row_at(copies.table, record - 1), 8 * arity)
    return fields


@native
def _do_nothing(this: Object) -> None:
    pass


@native
def set_methods(symbols: Words, records: Words, unsupported: int) -> None:
    """In the order of Soufflé's headers. Each class starts with its two destructors."""
    symbols[0], symbols[1] = address_of(_do_nothing), address_of(_do_nothing)
    symbols[2], symbols[3] = unsupported, unsupported  # begin, end
    symbols[4] = address_of(_contains)
    symbols[5], symbols[6] = address_of(_encode), address_of(_decode)
    symbols[7], symbols[8] = address_of(_encode), address_of(_decode)  # the same without locks
    symbols[9] = address_of(_find_or_insert)
    records[0], records[1] = address_of(_do_nothing), address_of(_do_nothing)
    records[2] = address_of(_do_nothing)  # setNumLanes
    records[3], records[4], records[5] = address_of(_pack), address_of(_pack_list), address_of(_unpack)
    records[6] = unsupported  # enumerate


@native
def call_function(function: Function, cells: Words) -> int:
    shared, words, doubles = function.shared, scratch(C_WORDS), scratch(C_DOUBLES)
    shared.function, words[0], words[1] = function.number, shared.symbol_table, shared.record_table
    word, double = 2 * function.is_stateful, 0
    for position in range(function.arity):
        value = cells[position]
        if function.parameters[position] == DOUBLE:
            doubles[double] = value
            double += 1
        else:
            words[word] = _string(shared, value).text if function.parameters[position] == TEXT else value
            word += 1
    result = 0 if shared.misuse else call_c(function.address, words, doubles)
    if function.result == DOUBLE:
        result = doubles[0]
    elif function.result == TEXT and result:
        result = _symbol(shared, result, libc.strlen(result))
    elif function.result == TEXT:
        _misuse(shared, Misuse.NULL, 0)
    elif function.numbered_in and (result < function.lowest or result >= function.beyond + function.numbered_in.count):
        _misuse(shared, Misuse.RESULT, result)
    cells[0] = result
    if shared.misuse:
        return Status.MEMORY if shared.misuse == Misuse.MEMORY else Status.FUNCTOR
    return Status.OK


@native
def release_copies(blocks: Words) -> None:
    for row in range(size_of(blocks) >> 3 if blocks else 0):
        libc.free(blocks[row])
    release(blocks)

"""Symbols: each distinct text gets the next number. Where one of these returns a symbol, -1 means no memory."""

from loomlog.datalog.machine.pointers import Struct, Words
from loomlog.datalog.machine.subset import call, inline, native
from loomlog.datalog.runtime import libc
from loomlog.datalog.runtime.memory import Status, enlarge
from loomlog.datalog.runtime.pool import is_sharing
from loomlog.datalog.runtime.sets import reserve
from loomlog.datalog.runtime.tables import HIGH_HALF, LOW_HALF, Table, hash_word, home, next_slot


class Symbols(Struct):
    table: Table  # a row is where a text starts, and its length
    text: int
    size: int


@inline
def text_of(symbols: Symbols, symbol: int) -> int:
    return symbols.text + symbols.table.rows[2 * symbol]


@inline
def length_of(symbols: Symbols, symbol: int) -> int:
    return symbols.table.rows[2 * symbol + 1]


@inline
def has_text(symbols: Symbols, symbol: int, text: int, length: int) -> int:
    return libc.memcmp(text_of(symbols, symbol), text, length) == 0 if length_of(symbols, symbol) == length else False


@inline
def text_hash(text: int, length: int) -> int:
    """Reads up to a word past the end."""
    mixed, whole = length, length & -8
    for offset in range(0, whole, 8):
        mixed = hash_word(mixed + Words(text + offset)[0])
    return hash_word(hash_word(mixed) + (Words(text + whole)[0] & ((1 << 8 * (length & 7)) - 1))) & HIGH_HALF


@native
def free_space(symbols: Symbols, length: int) -> int:
    """Where the next text will go, with room for `length` bytes. This may move the texts."""
    text = 0 if is_sharing(symbols.table.pool) else enlarge(symbols.text, symbols.size + length)
    if not text:
        return 0
    symbols.text = text
    return text + symbols.size


@native
def intern(symbols: Symbols, text: int, length: int) -> int:
    return intern_hashed(symbols, text, length, text_hash(text, length))


@inline
def _slot_of(symbols: Symbols, text: int, length: int, tag: int) -> int:
    """The position of the text's slot, or of the empty one that it would get."""
    table = symbols.table
    position = home(table.size, tag)
    while table.slots[position]:
        if table.slots[position] & HIGH_HALF == tag:
            symbol = (table.slots[position] & LOW_HALF) - 1
            if has_text(symbols, symbol, text, length):
                break
        position = next_slot(table.size, position)
    return position


@inline
def find(symbols: Symbols, text: int, length: int) -> int:
    """Here -1 means that there is no such symbol."""
    if not symbols.table.count:
        return -1
    return (symbols.table.slots[_slot_of(symbols, text, length, text_hash(text, length))] & LOW_HALF) - 1


@native
def intern_hashed(symbols: Symbols, text: int, length: int, tag: int) -> int:
    table = symbols.table
    if is_sharing(table.pool):
        return call(table.pool.intern_text, symbols, text, length, tag)
    if table.count >= table.room and reserve(table, 1):
        return -1
    position = _slot_of(symbols, text, length, tag)
    if table.slots[position]:
        return (table.slots[position] & LOW_HALF) - 1
    space, symbol = free_space(symbols, length), table.count
    if not space:
        return -1
    libc.memmove(space, text, length)
    table.rows[2 * symbol], table.rows[2 * symbol + 1] = symbols.size, length
    symbols.size += length
    table.count += 1
    table.slots[position] = tag | table.count
    return symbol


@native
def intern_all(symbols: Symbols, texts: int, lengths: Words, count: int) -> int:
    """Replaces each length with its symbol."""
    for number in range(count):
        symbol = intern(symbols, texts, lengths[number])
        if symbol < 0:
            return Status.MEMORY
        texts += lengths[number]
        lengths[number] = symbol
    return Status.OK

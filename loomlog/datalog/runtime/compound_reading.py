"""Reads records and branches, as `cells.py` does. What it does not take is left to that."""

from loomlog.datalog.machine.pointers import Bytes, Struct, Words
from loomlog.datalog.machine.subset import inline, native, scratch
from loomlog.datalog.runtime import libc
from loomlog.datalog.runtime.compounds import ENUMERATION, SUM, Form, Shape
from loomlog.datalog.runtime.memory import enlarge
from loomlog.datalog.runtime.numerals import after_spaces, read_number
from loomlog.datalog.runtime.reading import Reader
from loomlog.datalog.runtime.sets import intern_row
from loomlog.datalog.runtime.symbols import Symbols, intern, length_of, text_of
from loomlog.datalog.runtime.writing import SYMBOL
from loomlog.datalog.words import EMPTY_RECORD


class _Open(Struct):
    """A value on the reader's stack, followed there by the fields that it has so far."""

    outer: int  # the offset of the value that it is in, or -1
    shape: Shape
    tag: int
    filled: int


_OPEN_BYTES = 8 * len(_Open.__annotations__)


@native
def _starts_with(symbols: Symbols, text: int, end: int, mark: int) -> int:
    length = length_of(symbols, mark)
    return libc.memcmp(text, text_of(symbols, mark), length) == 0 if length <= end - text else False


@inline
def _tag_at(symbols: Symbols, shape: Shape, text: int, end: int) -> int:
    """That of the longest opener here, or -1."""
    found, longest, tag = -1, 0, 0
    while shape.forms[tag]:
        opener = Form(shape.forms[tag]).opener
        if length_of(symbols, opener) > longest and _starts_with(symbols, text, end, opener):
            found, longest = tag, length_of(symbols, opener)
        tag += 1
    return found


@inline
def _read_symbol(symbols: Symbols, text: Bytes, end: int, closer: int, result: Words) -> int:
    """Returns its end, or 0. Takes out the quotes and backslashes in place."""
    taken, length, room = 0, 0, end - text
    if room and text[0] == ord('"'):
        taken = 1
        while taken < room and text[taken] != ord('"'):
            taken += text[taken] == ord("\\")
            text[length] = text[taken]
            taken, length = taken + 1, length + 1
        taken += 1
    else:
        while taken < room and text[taken] != ord(",") and text[taken] != closer:
            taken, length = taken + 1, length + 1
    result[0] = intern(symbols, text, length)
    return text + taken if taken <= room and result[0] >= 0 else 0


@inline
def _closed(value: _Open, form: Form) -> int:
    """Its word, or else sets its shape to 0."""
    fields, pair = Words(value + _OPEN_BYTES), scratch(2)
    if value.shape.kind == ENUMERATION:
        return value.tag
    if not form.arity:
        fields[0] = EMPTY_RECORD if value.shape.kind == SUM else 0
    word = intern_row(form.table, fields) + 1 if form.table else fields[0]
    has_failed = (form.table != 0) & (word == 0)
    if value.shape.kind == SUM:
        pair[0], pair[1] = value.tag, word
        word = intern_row(value.shape.tagged, pair) + 1
        has_failed |= word == 0
    if has_failed:
        value.shape = Shape(0)
    return word


@native
def read_compound(reader: Reader, shape: Shape, text: Bytes, end: int, cell: Words) -> int:
    """Returns whether it took all of the text. Without recursion, as a list is as deep as it is long."""
    symbols, value, form, free = reader.symbols, _Open(0), Form(0), 0
    while True:
        text = after_spaces(text, end)
        if shape.kind > SYMBOL:
            tag, outer = _tag_at(symbols, shape, text, end), value - reader.stack if value else -1
            if tag < 0:
                return False
            form = Form(shape.forms[tag])
            stack = enlarge(reader.stack, free + _OPEN_BYTES + 8 * form.arity + 8)
            if not stack:
                return False
            reader.stack, value, text = stack, _Open(stack + free), Bytes(text + length_of(symbols, form.opener))
            value.outer, value.shape, value.tag, value.filled = outer, shape, tag, 0
            free += _OPEN_BYTES + 8 * form.arity
        else:
            field = Words(value + _OPEN_BYTES + 8 * value.filled)
            if shape.kind == SYMBOL:
                text = Bytes(_read_symbol(symbols, text, end, Bytes(text_of(symbols, form.closer))[0], field))
            else:
                text = Bytes(read_number(text, end, shape.kind, field))
            if not text or text > end:
                return False
            value.filled += 1
        text = after_spaces(text, end)
        while value.filled == form.arity:
            word = _closed(value, form)
            if not value.shape or not _starts_with(symbols, text, end, form.closer):
                return False
            text = after_spaces(Bytes(text + length_of(symbols, form.closer)), end)
            if value.outer < 0:
                cell[0] = word
                return text == end
            free, value = value - reader.stack, _Open(reader.stack + value.outer)
            form = Form(value.shape.forms[value.tag])
            Words(value + _OPEN_BYTES)[value.filled] = word
            value.filled += 1
        if value.filled:
            if text == end or text[0] != ord(","):
                return False
            text = Bytes(text + 1)
        shape = Shape(form.fields[value.filled])

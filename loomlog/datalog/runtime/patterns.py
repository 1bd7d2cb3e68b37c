"""`match`: by an automaton if the pattern has one, and else by Python's `re`, which only one thread can run.

That is called directly, as a callback would cost ten times what most matches do.
"""

from loomlog.datalog.machine.pointers import Bytes, Struct, Words
from loomlog.datalog.machine.subset import inline, native
from loomlog.datalog.runtime import cpython
from loomlog.datalog.runtime.pool import is_sharing
from loomlog.datalog.runtime.symbols import Symbols, length_of, text_of

AUTOMATA = 256
_CALLS_BETWEEN_REPORTS = 8191  # a prime, so that patterns that take turns are all reported


class Matchers(Struct):
    functions: int  # a `dict` of them by pattern
    calls: int  # of those
    patterns: Words  # each at its remainder by `AUTOMATA`, if it has an automaton
    automata: Words  # see `execution/automata.py`


@inline
def _accepts(automaton: Bytes, text: Bytes, length: int) -> int:
    state = 1
    for position in range(length):
        state = automaton[256 * state + text[position]]
        if not state:
            break
    return automaton[state]


@inline
def _match_in_python(functions: int, pattern: int, text: int, length: int, result: Words) -> int:
    state = cpython.PyGILState_Ensure()
    key = cpython.PyLong_FromLongLong(pattern)
    matcher = cpython.PyDict_GetItem(functions, key) if key else 0  # borrowed
    data = cpython.PyBytes_FromStringAndSize(text, length) if matcher else 0
    found = cpython.PyObject_CallOneArg(matcher, data) if data else 0
    if found:
        result[0] = cpython.PyObject_IsTrue(found)
    else:
        cpython.PyErr_Clear()
    cpython.Py_DecRef(key)
    cpython.Py_DecRef(data)
    cpython.Py_DecRef(found)
    cpython.PyGILState_Release(state)
    return found != 0


@native
def match(symbols: Symbols, matchers: Matchers, pattern: int, symbol: int, result: Words) -> int:
    """Returns false for a new pattern, if anything fails, and now and then so that the host sees the frequent ones."""
    text, length, place = Bytes(text_of(symbols, symbol)), length_of(symbols, symbol), pattern % AUTOMATA
    if matchers.automata[place] and matchers.patterns[place] == pattern:
        result[0] = _accepts(Bytes(matchers.automata[place]), text, length)
        return True
    if is_sharing(symbols.table.pool):
        return False
    matchers.calls += 1
    if not matchers.calls % _CALLS_BETWEEN_REPORTS:
        return False
    return _match_in_python(matchers.functions, pattern, text, length, result)

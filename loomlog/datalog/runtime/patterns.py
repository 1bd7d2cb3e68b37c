"""`match`, by Python's `re`. It is called directly, as a callback would cost ten times what most matches do."""

from loomlog.datalog.machine.pointers import Words
from loomlog.datalog.machine.subset import native
from loomlog.datalog.runtime import cpython
from loomlog.datalog.runtime.symbols import Symbols, length_of, text_of


@native
def match(symbols: Symbols, matchers: int, pattern: int, symbol: int, result: Words) -> int:
    """`matchers` is a `dict` of functions by pattern. Returns false if it lacks this one, or if anything fails."""
    state = cpython.PyGILState_Ensure()
    key = cpython.PyLong_FromLongLong(pattern)
    matcher = cpython.PyDict_GetItem(matchers, key) if key else 0  # borrowed
    text = cpython.PyBytes_FromStringAndSize(text_of(symbols, symbol), length_of(symbols, symbol)) if matcher else 0
    found = cpython.PyObject_CallOneArg(matcher, text) if text else 0
    if found:
        result[0] = cpython.PyObject_IsTrue(found)
    else:
        cpython.PyErr_Clear()
    cpython.Py_DecRef(key)
    cpython.Py_DecRef(text)
    cpython.Py_DecRef(found)
    cpython.PyGILState_Release(state)
    return found != 0

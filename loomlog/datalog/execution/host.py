"""The functors that a rule's code leaves to others: regular expressions, rare conversions, and the user's own."""

import ctypes
import re
from array import array
from collections.abc import Callable, Mapping
from functools import cache
from math import isinf
from typing import TYPE_CHECKING, Any, NamedTuple

from loomlog.datalog.execution.store import Arena
from loomlog.datalog.execution.values import UNFIT, Values
from loomlog.datalog.hosted import BUILT_IN
from loomlog.datalog.runtime.functors import Hosted
from loomlog.datalog.runtime.memory import Status
from loomlog.datalog.runtime.patterns import AUTOMATA, Matchers
from loomlog.datalog.types import Types
from loomlog.datalog.words import fits

if TYPE_CHECKING:
    from loomlog.datalog.execution.library_calls import LibraryCalls


class LibraryFunction(NamedTuple):
    address: int
    is_stateful: bool


Functors = Mapping[str, Callable[..., Any] | LibraryFunction]

_NO_AUTOMATA = [0] * AUTOMATA
_Callback = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.POINTER(ctypes.c_int64))


class _Refused(Exception):
    """Its text goes on from "this rule"."""


def _leading_number(text: str, primitive: str) -> float:
    """As in C, whatever follows the number is ignored."""
    if primitive == "float":
        found = re.match(r"\s*[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|nan)", text, re.IGNORECASE | re.ASCII)
        if found and (found[1].isalpha() or not isinf(float(found[0]))):
            return float(found[0])
    elif found := re.match(r"-?0x[0-9a-fA-F]{1,40}|-?0b[01]{1,80}|\s*[-+]?[0-9]{1,40}", text):
        value = int(found[0], 0 if re.match("-?0[xb]", found[0]) else 10)
        if fits(value, primitive):
            return value
    raise _Refused(f"cannot convert {text!r} to `{primitive}`")


class Host:
    """After native code returns `FUNCTOR`, `failure` says why."""

    def __init__(self, types: Types, values: Values, functors: Functors) -> None:
        self._failure = ""
        self.bad_patterns: list[str] = []
        self._full_matches: dict[int, Callable[[bytes], object]] = {}  # which native code then calls itself
        self._frequent: set[int] = set()  # patterns
        self._values, self._pattern = values, cache(self._compile)
        functions: dict[str, Any] = {
            "match": self._match,
            "to_number": lambda text: _leading_number(text, "number"),
            "to_unsigned": lambda text: _leading_number(text, "unsigned"),
            "to_float": lambda text: _leading_number(text, "float"),
        }
        self._functions = [(name, functions[name], *signature) for name, signature in BUILT_IN.items()]
        for name, (parameters, result) in types.functors.items():
            primitives = tuple(parameter.primitive for parameter in parameters)
            self._functions.append((name, functors.get(name[1:], NotImplemented), primitives, result.primitive))
        self._callback = _Callback(self._call)
        self._arena = Arena()
        self.matchers = self._arena.new(
            Matchers,
            functions=id(self._full_matches),
            patterns=self._arena.words(_NO_AUTOMATA),
            automata=self._arena.words(_NO_AUTOMATA),
        )
        self._libraries: LibraryCalls | None = None
        self.address = hosted = self._arena.new(
            Hosted,
            in_python=ctypes.cast(self._callback, ctypes.c_void_p).value or 0,
            functions=self._arena.words([0] * len(self._functions)),
        )
        if any(isinstance(function, LibraryFunction) for function in functors.values()):
            from loomlog.datalog.execution import library_calls

            self._libraries = libraries = library_calls.LibraryCalls(types, values)
            hosted.in_library = libraries.caller
            for number, (_, function, takes, gives) in enumerate(self._functions):
                if isinstance(function, LibraryFunction):
                    hosted.functions[number] = libraries.function(number, *function, takes, gives)

    @property
    def failure(self) -> str:
        in_library = self._libraries and self._libraries.failure([name for name, *_ in self._functions])
        return in_library or self._failure

    def _compile(self, symbol: int) -> re.Pattern[bytes] | None:
        from loomlog.datalog.execution.patterns import compiled

        pattern = self._values.texts[symbol]
        if not (made := compiled(pattern)):
            self.bad_patterns.append(pattern)
        return made

    def _match(self, pattern: int, symbol: int) -> int:
        """Of two symbols' numbers. With a bad pattern, neither `match` nor `!match` holds."""
        if not (compiled := self._pattern(pattern)):
            return -1
        if pattern in self._full_matches and pattern not in self._frequent:
            self._frequent.add(pattern)
            self._add_automaton(pattern, compiled)
        self._full_matches[pattern] = compiled.fullmatch
        return bool(compiled.fullmatch(self._values.texts.data(symbol)))

    def _add_automaton(self, pattern: int, compiled: re.Pattern[bytes]) -> None:
        from loomlog.datalog.execution.automata import automaton_of

        place = pattern % AUTOMATA
        if not self.matchers.automata[place] and (automaton := automaton_of(compiled)):
            self.matchers.patterns[place] = pattern
            self.matchers.automata[place] = self._arena.words(array("q", automaton))

    def _call(self, number: int, cells: Any) -> int:
        name, function, parameters, result = self._functions[number]
        try:
            if name == "match":  # it works on bytes, so nothing is decoded
                cells[0] = function(cells[0], cells[1])
                return Status.OK
            value = function(*[self._values.value(cells[position], kind) for position, kind in enumerate(parameters)])
            try:
                cells[0] = self._values.words([value], result)[0]
            except UNFIT as error:
                raise _Refused(f"got {value!r} from `{name}`, which is not of type `{result}`") from error
        except MemoryError:
            return Status.MEMORY
        except _Refused as refusal:
            self._failure = str(refusal)
        except BaseException as error:  # nothing may unwind through native code
            self._failure = f"calls `{name}`, which raised {type(error).__name__}: {error}"
        else:
            return Status.OK
        return Status.FUNCTOR

"""A pattern as a deterministic automaton, which native code can run on any thread.

It is 256 bytes that say which states accept, and then for each state from 1, the first, its successor for each byte.
The state 0 has failed. A state is a set of Glushkov's *positions*, which are the pattern's single bytes, as bits.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

_PARSER, _COMPILER = (vars(re)[name] for name in ("_parser", "_compiler"))
_BYTES = bytes(range(256))
_MOST_STATES = 255
_MOST_STEPS = 1000
_START = 1


class _Unsuitable(Exception):
    pass


class _Ends(NamedTuple):
    """The positions with which a part of the pattern can start and end."""

    first: int = 0
    last: int = 0
    may_be_empty: bool = True


def _members(positions: int) -> Iterator[int]:
    while positions:
        yield (position := positions.bit_length() - 1)
        positions ^= 1 << position


class _Positions:
    def __init__(self, state: Any) -> None:
        self.following, self.of_byte = [0], [0] * len(_BYTES)
        self._state, self._steps = state, 0

    def link(self, last: int, first: int) -> None:
        for position in _members(last):
            self.following[position] |= first

    def _joined(self, parts: Iterable[_Ends]) -> _Ends:
        first, last, may_be_empty = _Ends()
        for part in parts:
            self.link(last, part.first)
            first, last = first | part.first * may_be_empty, part.last | last * part.may_be_empty
            may_be_empty &= part.may_be_empty
        return _Ends(first, last, may_be_empty)

    def sequence(self, items: Sequence[Any]) -> _Ends:
        self._steps += 1 + len(items)
        if self._steps > _MOST_STEPS:
            raise _Unsuitable
        return self._joined(map(self._item, items))

    def _item(self, item: Any) -> _Ends:
        match item[0].name, item[1]:
            case "LITERAL" | "NOT_LITERAL" | "ANY" | "IN", _:
                position = 1 << len(self.following)
                self.following.append(0)
                for found in _COMPILER.compile(_PARSER.SubPattern(self._state, [item])).finditer(_BYTES):
                    self.of_byte[found.start()] |= position
                return _Ends(position, position, False)
            case "SUBPATTERN", (_, 0, 0, inner):  # with no flags of its own
                return self.sequence(inner)
            case "BRANCH", (_, choices):
                firsts, lasts, empties = zip(*map(self.sequence, choices), strict=True)
                return _Ends(sum(firsts), sum(lasts), any(empties))
            case "MAX_REPEAT" | "MIN_REPEAT", (least, most, inner):
                is_endless = most == _PARSER.MAXREPEAT
                copies = [self.sequence(inner) for _ in range(max(least, 1) if is_endless else most)]
                if is_endless:
                    self.link(copies[-1].last, copies[-1].first)
                return self._joined([*copies[:least], *(copy._replace(may_be_empty=True) for copy in copies[least:])])
        raise _Unsuitable


def automaton_of(pattern: re.Pattern[bytes]) -> bytes | None:
    """It accepts what `fullmatch` does. None if the pattern is large, or is more than a regular expression."""
    parsed = _PARSER.parse(pattern.pattern)
    items, positions = list(parsed), _Positions(parsed.state)
    first = items[:1] == [(_PARSER.AT, _PARSER.AT_BEGINNING)]
    last = items[-1:] == [(_PARSER.AT, _PARSER.AT_END_STRING)]
    try:
        whole = positions.sequence(items[first : len(items) - last])
    except (_Unsuitable, RecursionError):
        return None
    positions.link(_START, whole.first)
    states, numbers = [0, _START], {0: 0, _START: 1}
    rows: list[bytes] = []
    while len(rows) + 1 < len(states):
        following = 0
        for position in _members(states[len(rows) + 1]):
            following |= positions.following[position]
        targets = [following & taking for taking in positions.of_byte]
        for target in sorted({*targets} - numbers.keys()):
            numbers[target] = len(states)
            states.append(target)
        if len(states) > _MOST_STATES:
            return None
        rows.append(bytes(map(numbers.__getitem__, targets)))
    accepting = bytes(bool(state & (whole.last | _START * whole.may_be_empty)) for state in states)
    return b"".join([accepting.ljust(len(_BYTES), b"\0"), *rows])

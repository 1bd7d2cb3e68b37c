"""One value of any type as Soufflé writes it: `-1`, `0.5`, `text`, `[1, nil]` or `$Branch(a, 2)`."""

import re
from math import copysign, isinf, isnan
from typing import Any

from loomlog.datalog.syntax import Variant
from loomlog.datalog.types import Type, Types
from loomlog.datalog.words import fits

_WHOLE = {
    "number": re.compile(r" *([-+]?[0-9]{1,30}) *"),
    "unsigned": re.compile(r" *(0x[0-9a-fA-F]{1,30}|0b[01]{1,80}|\+?[0-9]{1,30}) *"),
}
_FLOAT = re.compile(r" *[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf(?:inity)?|nan) *", re.IGNORECASE)
_DESCRIPTIONS = {"number": "a 64-bit number", "unsigned": "a 64-bit unsigned number", "float": "a float"}
_QUOTED = re.compile(r' *"((?:[^"\\]|\\.)*)"', re.DOTALL)
_BRANCH = re.compile(r" *\$ *([\w?.]+)")
_NIL = re.compile(" *nil")
_NO_FIELDS = re.compile(r"\(\)")
_MARKS = {mark: re.compile(f" *{re.escape(mark)}") for mark in "[](),"}
_UP_TO = {closer: re.compile(f" *([^,{re.escape(closer)}]*)") for closer in "])"}


class CellError(Exception):
    def __init__(self, expected: str, start: int, end: int) -> None:
        self.expected, self.start, self.end = expected, start, end


def read_cell(text: str, primitive: str, types: Types | None) -> Any:
    if primitive == "symbol":
        return text
    if primitive in _DESCRIPTIONS:
        value, end = _number(text, 0, primitive)
        if end < len(text):
            raise CellError(_DESCRIPTIONS[primitive], 0, len(text))
        return value
    assert types, "only declared types are left"
    reader = _Reader(text, types)
    value = reader.compound(primitive)
    if text[reader.position :].strip():
        raise CellError("the end of the value", reader.position, len(text))
    return value


def _number(text: str, start: int, primitive: str) -> tuple[float, int]:
    if primitive == "float" and (found := _FLOAT.match(text, start)):
        if isinf(float(found[0])) and "inf" not in found[0].lower():
            raise CellError("a 64-bit float", start, found.end())
        return float(found[0]), found.end()
    if primitive != "float" and (found := _WHOLE[primitive].match(text, start)):
        value = int(found[1], 0 if found[1].startswith(("0x", "0b")) else 10)
        if fits(value, primitive):
            return value, found.end()
    raise CellError(_DESCRIPTIONS[primitive], start, len(text))


class _Reader:
    def __init__(self, text: str, types: Types) -> None:
        self._text, self._types, self.position = text, types, 0

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self.position):
            self.position = found.end()
        return found

    def _fail(self, expected: str) -> CellError:
        return CellError(expected, self.position, self.position + 1)

    def _expect(self, mark: str) -> None:
        if not self._take(_MARKS[mark]):
            raise self._fail(f"`{mark}`")

    def compound(self, primitive: str) -> Any:
        """Without recursion, as a list is as deep as it is long."""
        unfinished: list[tuple[str | None, tuple[Type, ...], list[Any]]] = []
        while True:
            if primitive in self._types.sums or (
                primitive in self._types.records and not _NIL.match(self._text, self.position)
            ):
                unfinished.append((*self._open(primitive), []))
            else:
                value = self._leaf(primitive, "]" if not unfinished or not unfinished[-1][0] else ")")
                if not unfinished:
                    return value
                unfinished[-1][2].append(value)
            while len(unfinished[-1][2]) == len(unfinished[-1][1]):
                branch, _, fields = unfinished.pop()
                if fields or not branch:
                    self._expect(")" if branch else "]")
                value = Variant(branch, tuple(fields)) if branch else tuple(fields)
                if not unfinished:
                    return value
                unfinished[-1][2].append(value)
            _, types, fields = unfinished[-1]
            if fields:
                self._expect(",")
            primitive = types[len(fields)].primitive

    def _open(self, primitive: str) -> tuple[str | None, tuple[Type, ...]]:
        if primitive in self._types.records:
            self._expect("[")
            return None, self._types.records[primitive]
        found = _BRANCH.match(self._text, self.position)
        branch = self._types.branches.get(found[1]) if found else None
        if not branch or branch.sum.primitive != primitive:
            raise self._fail(f"a branch of `{primitive}`")
        self._take(_BRANCH)
        if branch.fields:
            self._expect("(")
        else:
            self._take(_NO_FIELDS)
        return branch.name, branch.fields

    def _leaf(self, primitive: str, closer: str) -> Any:
        if primitive in _DESCRIPTIONS:
            value, self.position = _number(self._text, self.position, primitive)
            return value
        if primitive != "symbol":
            self._take(_NIL)
            return None
        if quoted := self._take(_QUOTED):
            return re.sub(r"\\(.)", r"\1", quoted[1], flags=re.DOTALL)
        plain = self._take(_UP_TO[closer])
        return plain[1] if plain else ""


class _Mark(str):
    """Punctuation, as opposed to a symbol."""


def _float(value: float) -> str:
    return "-nan" if isnan(value) and copysign(1, value) < 0 else f"{value:.17g}"


def format_cell(value: Any, quotes_inner_symbols: bool = False) -> str:
    if isinstance(value, (str, int)):
        return str(value)
    pieces, pending = [], [value]
    while pending:
        value = pending.pop()
        if isinstance(value, tuple):
            opener, fields, closer = "[", value, "]"
            if isinstance(value, Variant):
                fields = value.fields
                opener, closer = (f"${value.branch}(", ")") if fields else (f"${value.branch}", "")
            pieces.append(opener)
            pending.append(_Mark(closer))
            pending += [item for field in reversed(fields) for item in (_Mark(", "), field)][1:]
        elif quotes_inner_symbols and type(value) is str:
            pieces.append('"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"')
        else:
            pieces.append("nil" if value is None else _float(value) if isinstance(value, float) else str(value))
    return "".join(pieces)

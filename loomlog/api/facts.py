"""A user's facts as the engine's rows. A value is taken only if it can mean just one thing in its column."""

import operator
from collections.abc import Iterator, Sequence, Sized
from reprlib import repr as short
from typing import Any, NamedTuple

from loomlog.api.shapes import Unfit, listed, rows_in, unwrapped, values_in
from loomlog.datalog.stated import declared
from loomlog.datalog.syntax import NUMBERS, PRIMITIVES, UNSIGNED, Column, Program, Row, Variant
from loomlog.datalog.types import Types
from loomlog.diagnostics import LoomlogError, counted

_PYTHON_TYPES = {"number": int, "unsigned": int, "float": float, "symbol": str}
_RANGES = {"number": NUMBERS, "unsigned": UNSIGNED}


class _Layout(NamedTuple):
    """Of a row, a record or a branch."""

    names: tuple[str, ...]
    primitives: tuple[str, ...]

    def values(self, given: Any, may_be_bare: bool = False) -> Row:
        values = values_in(given, self.names)
        if values is None and not may_be_bare:
            raise Unfit(f"is not a tuple of {listed(self.names)}")
        if values is not None and len(values) != len(self.names):
            raise Unfit(f"has {counted(len(values), 'value')}, where the declaration has {len(self.names)}")
        return (given,) if values is None else values


class _Unfinished(NamedTuple):
    """A record or a branch, whose fields are being converted."""

    given: object
    branch: str | None
    fields: Iterator[tuple[Any, str]]
    converted: list[Any]


class FactReader:
    def __init__(self, program: Program, types: Types) -> None:
        self._program, self._types = program, types
        declarations = program.types.values()
        self._records = {each.name.text: self._layout(each.fields) for each in declarations if each.form == "record"}
        self._branches = {name.text: self._layout(fields) for each in declarations for name, fields in each.branches}

    def _layout(self, columns: Sequence[Column]) -> _Layout:
        primitives = (self._types.resolve(column.type).primitive for column in columns)
        return _Layout(tuple(column.name for column in columns), tuple(primitives))

    def rows(self, name: str, given: object) -> list[Row]:
        relation = declared(self._program, name, None)
        layout = self._layout(relation.columns)
        try:
            rows = _tuples(given, layout)
            columns = [
                (position, self._converted(rows, position, layout))
                for position, primitive in enumerate(layout.primitives)
                if not _is_plain([*map(operator.itemgetter(position), rows)], primitive)
            ]
        except Unfit as unfit:
            raise LoomlogError("datalog-type", f"the facts of `{name}` {unfit}", relation.name.span) from None
        if not columns:
            return rows
        whole: list[Sequence[Any]] = [*zip(*rows, strict=True)]
        for position, values in columns:
            whole[position] = values
        return [*zip(*whole, strict=True)]

    def _converted(self, rows: list[Row], position: int, layout: _Layout) -> list[Any]:
        primitive, values = layout.primitives[position], list[Any]()
        convert = _scalar if primitive in PRIMITIVES else self._compound
        try:
            for row in rows:
                values.append(convert(row[position], primitive))
        except Unfit as unfit:
            raise Unfit(f"have, in `{layout.names[position]}` of row {len(values)}, {unfit}") from None
        return values

    def _compound(self, given: Any, primitive: str) -> Any:
        """Without recursion, as a list is as deep as it is long."""
        stack, around = [_Unfinished(None, None, iter([(given, primitive)]), [])], set[int]()
        while len(stack) > 1 or not stack[0].converted:
            top = stack[-1]
            if not (field := next(top.fields, None)):
                around.remove(id(stack.pop().given))
                values = tuple(top.converted)
                stack[-1].converted.append(Variant(top.branch, values) if top.branch else values)
            elif field[1] in PRIMITIVES:
                top.converted.append(_scalar(*field))
            elif field[0] is None and field[1] in self._records:
                top.converted.append(None)
            elif id(field[0]) in around:
                raise Unfit("a record that contains itself")
            else:
                around.add(id(field[0]))
                stack.append(self._opened(*field))
        return stack[0].converted[0]

    def _opened(self, given: Any, primitive: str) -> _Unfinished:
        if primitive in self._records:
            branch, layout, fields = None, self._records[primitive], given
        elif isinstance(given, Variant) and given.branch in (each.name for each in self._types.sums[primitive]):
            branch, layout, fields = given.branch, self._branches[given.branch], given.fields
        else:
            branches = listed(each.name for each in self._types.sums[primitive])
            advice = f"give `loomlog.datalog.syntax.Variant(branch, fields)` with one of {branches}"
            raise Unfit(f"{short(given)}, which is no `{primitive}`: {advice}")
        try:
            return _Unfinished(given, branch, zip(layout.values(fields), layout.primitives, strict=True), [])
        except Unfit as unfit:
            raise Unfit(f"{short(fields)} for a `{branch or primitive}`, which {unfit}") from None


def _tuples(given: object, layout: _Layout) -> list[Row]:
    """Each row is copied as it comes, since a generator may yield the same one again and again."""
    rows, width = list[Row](), len(layout.names)
    for row in rows_in(given, layout.names):
        try:
            is_in_order = type(row) in (tuple, list) and len(row) == width
            rows.append(tuple(row) if is_in_order else layout.values(row, may_be_bare=width == 1))
        except Unfit as unfit:
            raise Unfit(f"have {short(row)} as row {len(rows)}, which {unfit}") from None
    return rows


def _is_plain(values: list[Any], primitive: str) -> bool:
    if not values:
        return True
    bounds = _RANGES.get(primitive)
    is_typed = {*map(type, values)} == {_PYTHON_TYPES.get(primitive)}
    return is_typed and (bounds is None or (min(values) in bounds and max(values) in bounds))


def _scalar(given: Any, primitive: str) -> int | float | str:
    value = given if type(given) in (int, float, str) else unwrapped(given)
    if isinstance(value, str):
        if primitive == "symbol":
            return str.__str__(value)  # of an enumeration too, whose own `str` is its name
    elif primitive != "symbol" and hasattr(type(value), "__index__"):
        number = operator.index(value)
        if primitive == "float" and number.bit_length() < 1024 and float(number) == number:
            return float(number)
        if primitive != "float" and int(number) in _RANGES[primitive]:
            return int(number)
        raise Unfit(f"{short(value)}, which no `{primitive}` of 64 bits equals")
    elif primitive == "float" and hasattr(type(value), "as_integer_ratio"):
        return float(value)
    if value is None or type(value).__name__ in ("NAType", "NaTType") or (type(value) is float and value != value):
        raise Unfit("a missing value: drop such rows or fill them in, as with `dropna()` or `fillna(...)`")
    call = "value.decode()" if isinstance(value, bytes) else f"{_PYTHON_TYPES[primitive].__name__}(value)"
    converts = isinstance(value, str | bytes | float) or (primitive == "symbol" and not isinstance(value, Sized))
    raise Unfit(f"{short(value)}, which is no `{primitive}`" + f": give `{call}`" * converts)

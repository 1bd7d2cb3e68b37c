"""Finds the rows in what a user gives, and puts the values of each in order. No library of tables is imported."""

from collections.abc import Iterable, Mapping, Sequence, Set, Sized
from dataclasses import fields, is_dataclass
from functools import lru_cache
from reprlib import repr as short
from typing import Any

from loomlog.datalog.syntax import Row, Variant

Names = tuple[Any, ...]

_TEXT = (str, bytes, bytearray, memoryview)
_TO_PYTHON = ("to_pylist", "tolist", "to_list", "as_py")
_MADE_UP_NAMES = ("{}", "f{}", "column_{}")  # by pandas, NumPy and polars, for columns that have none
_IN_ORDER = {
    "itertuples": "table.itertuples(index=False, name=None)",
    "iter_rows": "table.iter_rows()",
    "column_names": "zip(*(column.to_pylist() for column in table.columns))",
    "dtype": "table.tolist()",
}


class Unfit(Exception):
    """Says what is wrong with a value, and how to convert it."""


def _has(value: object, attribute: str) -> bool:
    """Its class is asked, since pandas answers with any column of that name."""
    return hasattr(type(value), attribute)


def listed(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names) or "none"


def unwrapped(value: Any) -> Any:
    """A library's array as a list, with None for what is missing, and its scalar as Python's."""
    if _has(value, "isna") and _has(value, "tolist") and not _has(value, "levels"):
        return [None if is_missing else each for each, is_missing in zip(value.tolist(), value.isna(), strict=True)]
    method = next((name for name in _TO_PYTHON if _has(value, name)), None)
    is_time = _has(value, "dtype") and getattr(value.dtype, "kind", "") in ("m", "M")  # it would become a number
    if is_time:
        return list(value) if value.shape else value
    return getattr(value, method)() if method and not isinstance(value, memoryview) else value


def _column_names(table: Any) -> Names | None:
    """Of a table, a structured array or an element of one."""
    for attribute in ("column_names", "columns"):
        if _has(table, attribute) and isinstance(table, Sized):
            return tuple(getattr(table, attribute))
    return getattr(table.dtype, "names", None) if _has(table, "dtype") else None


def _is_ordered(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, (*_TEXT, Variant))


@lru_cache(maxsize=256)
def _chosen(given: Names, wanted: Names) -> Names | None:
    """Those of the `given` names that stand for the `wanted` ones."""
    if wanted and all(given.count(name) == 1 for name in wanted):
        return wanted
    numbered = ([form.format(position) for position in range(len(wanted))] for form in _MADE_UP_NAMES)
    return given if [*map(str, given)] in numbered else None


def rows_in(given: Any, columns: Names) -> Iterable[Any]:
    if _has(given, "levels"):  # pandas' index of tuples
        given = given.to_frame()
    if (names := _column_names(given)) is not None:
        if getattr(given, "ndim", 1) == 0:
            raise Unfit("are a single row: give `[row]`")
        if not len(given):
            return []
        if (chosen := _chosen(names, columns)) is None:
            raise Unfit(f"have the columns {listed(names)}, not {listed(columns)}: {_advice(given, names, columns)}")
        return zip(*(unwrapped(given[name]) for name in chosen), strict=True) if chosen else [()]
    if isinstance(given, Mapping) and not all(isinstance(key, tuple) for key in given):
        return _rows_in_columns(given, columns)
    rows = unwrapped(given)
    if _has(given, "iloc") and len(columns) > 1 and rows and not isinstance(rows[0], tuple | list | Mapping):
        raise Unfit("are a single column: give a frame, or `series.items()` for pairs")
    if isinstance(rows, _TEXT) or not isinstance(rows, Iterable):
        raise Unfit(f"are {short(given)}, which is not a table: give a list of tuples")
    return rows


def _advice(table: Any, names: Names, columns: Names) -> str:
    if _has(table, "reset_index") and any(name in columns for name in table.index.names):
        return "give `table.reset_index()`"
    call = next((call for attribute, call in _IN_ORDER.items() if _has(table, attribute)), None)
    if call and len(names) == len(columns):
        return f"rename them, or give `{call}` to take them in order"
    return "give one column of each name"


def _rows_in_columns(given: Mapping[Any, Any], columns: Names) -> Iterable[Row]:
    if not columns or any(name not in given for name in columns):
        advice = "`zip(*table.values())` to take columns in order, or `table.items()` for pairs"
        raise Unfit(f"are a dictionary with the keys {short([*given])}, not {listed(columns)}: give {advice}")
    values = [unwrapped(given[name]) for name in columns]
    for name, column in zip(columns, values, strict=True):
        if not _is_ordered(column):
            advice = '`frame.to_dict("list")`' if isinstance(column, Mapping) else "lists, or `[row]` for a single row"
            raise Unfit(f"have {short(column)} as the whole column `{name}`: give {advice}")
        if len(column) != len(values[0]):
            raise Unfit(f"have {len(values[0]):,} of `{columns[0]}`, but {len(column):,} of `{name}`")
    indexes = [given[name].index for name in columns if _has(given[name], "iloc")]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise Unfit("are series with different indexes: give `pandas.DataFrame(table)` to align them")
    return zip(*values, strict=True)


def values_in(row: Any, names: Names) -> Row | None:
    """Of a row, a record or the fields of a branch, in the order of `names`. None for a single value."""
    if type(row) is tuple or type(row) is list:
        return tuple(row)
    if isinstance(row, Variant):
        return None
    if _has(row, "as_py"):
        return values_in(row.as_py(), names)
    if isinstance(row, Set):
        raise Unfit("is a set, which has no order: give a tuple")
    if _has(row, "_fields") and isinstance(row, Sequence):
        return _by_name_or_position(row, tuple(row._fields), names)  # type: ignore[attr-defined]
    if _has(row, "iloc") and _has(row, "tolist"):
        return _by_name(unwrapped(row), tuple(row.index), names, "tuple(row)")
    if _has(row, "keys") and isinstance(row, Sequence):  # as from a database
        return _by_name_or_position(row, tuple(row.keys()), names)  # type: ignore[attr-defined]
    if isinstance(row, Mapping):
        return _by_name([*row.values()], tuple(row), names, "tuple(row.values())")
    if is_dataclass(row) and not isinstance(row, type):
        given = tuple(field.name for field in fields(row))
        return _by_name([getattr(row, name) for name in given], given, names, "dataclasses.astuple(row)")
    if (columns := _column_names(row)) is not None:
        if getattr(row, "ndim", 1):
            raise Unfit("is a whole table: concatenate the tables")
        return _by_name([row[name] for name in columns], columns, names, "row.tolist()")
    return tuple(values) if _is_ordered(values := unwrapped(row)) else None


def _by_name(values: Sequence[Any], given: Names, wanted: Names, in_order: str) -> Row:
    if (chosen := _chosen(given, wanted)) is None:
        advice = f"rename them, or give `{in_order}` to take them in order"
        raise Unfit(f"has the names {listed(given)}, not {listed(wanted)}: {advice}")
    return tuple(values if chosen == given else [values[given.index(name)] for name in chosen])


def _by_name_or_position(values: Sequence[Any], given: Names, wanted: Names) -> Row:
    return tuple(values) if _is_in_order(given, wanted) else _by_name(values, given, wanted, "tuple(row)")


@lru_cache(maxsize=256)
def _is_in_order(given: Names, wanted: Names) -> bool:
    """A tuple is, unless a name of it is like that of another position, as `From_` is like `from`."""
    ours, theirs = ([name.strip("?_").casefold() for name in names] for names in (wanted, given))
    is_misplaced = any(name in ours and name != here for name, here in zip(theirs, ours, strict=False))
    return len(given) == len(wanted) and not is_misplaced and _chosen(given, wanted) in (None, given)

"""Syntax trees as bytes, without their places. Trees that differ only in comments and spacing have the same bytes."""

import marshal
from dataclasses import fields, is_dataclass
from functools import cache
from operator import attrgetter
from typing import Any

from loomlog.datalog import syntax
from loomlog.diagnostics import Source, Span

NOWHERE = Span(Source("", ""), 0, 0)

_KINDS: list[Any] = [kind for kind in vars(syntax).values() if isinstance(kind, type) and is_dataclass(kind)]
_NUMBERS = {kind: number for number, kind in enumerate(_KINDS)}
_FIELDS = {kind: attrgetter(*(field.name for field in fields(kind))) for kind in _KINDS}
_AS_THEY_ARE = frozenset({str, int, float, bool, type(None)})
_CANONICAL = 2  # later versions of the format tell which objects are shared


def packed(tree: object) -> bytes:
    return marshal.dumps(_plain(tree), _CANONICAL)


class RuleKeys:
    """Tells rules apart as `packed` does. The arguments that instances and alternatives share are walked once."""

    def __init__(self) -> None:
        self._plain = cache(_plain)

    def of(self, rule: syntax.Rule) -> bytes:
        literals = [
            (each.relation, each.negated, self._plain(each.arguments))
            if type(each) is syntax.Atom
            else self._plain(each)
            for each in (rule.head, *rule.body)
        ]
        return marshal.dumps((literals, rule.subsumes, _plain(rule.plan)), _CANONICAL)


def _plain(value: Any) -> Any:
    """A node is a list that ends with the number of its kind, and a set one that ends with None."""
    kind = type(value)
    if kind is syntax.Variable:
        return [value.name, ..., _NUMBERS[kind]]
    if kind is Span:
        return ...
    if kind is syntax.Wildcard:
        return [..., _NUMBERS[kind]]
    if kind is frozenset:
        return [*sorted(value), None]
    is_node = kind in _FIELDS
    parts = [
        part if type(part) in _AS_THEY_ARE else _plain(part) for part in (_FIELDS[kind](value) if is_node else value)
    ]
    return [*parts, _NUMBERS[kind]] if is_node else tuple(parts)


def unpacked(data: bytes) -> Any:
    """Named tuples come back as plain ones."""
    return _tree(marshal.loads(data))


def _tree(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_tree, value))
    if type(value) is list:
        *parts, number = value
        return frozenset(parts) if number is None else _KINDS[number](*map(_tree, parts))
    return NOWHERE if value is ... else value

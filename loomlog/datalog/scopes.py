"""Gives each aggregate's own variables names that nothing else in the rule has."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import TypeVar, cast

from loomlog.datalog.syntax import (
    Aggregate,
    Atom,
    Call,
    Cast,
    Comparison,
    Literal,
    Rule,
    Term,
    Variable,
    contents,
    variables,
)

Node = TypeVar("Node", bound=Term | Literal)


def resolve_scopes(rule: Rule) -> Rule:
    visible = {name: name for name in variables(rule.head, *rule.body)}
    numbers = count()
    body = tuple(_renamed(literal, visible, numbers) for literal in rule.body)
    return Rule(_renamed(rule.head, visible, numbers), body, rule.span)


def _renamed(node: Node, visible: dict[str, str], numbers: Iterator[int]) -> Node:
    def inner(term: Term) -> Term:
        return _renamed(term, visible, numbers)

    result: Term | Literal = node
    match result:
        case Variable():
            result = Variable(visible[result.name], result.span)
        case Atom() | Call():
            result = replace(result, arguments=tuple(map(inner, result.arguments)))
        case Comparison():
            result = replace(result, left=inner(result.left), right=inner(result.right))
        case Cast():
            result = replace(result, term=inner(result.term))
        case Aggregate():
            result = _aggregate(result, visible, numbers)
    return cast(Node, result)


def _aggregate(aggregate: Aggregate, outer: dict[str, str], numbers: Iterator[int]) -> Aggregate:
    # As in Soufflé, a variable of the target is local even where the rule has one of that name.
    own = variables(*contents(aggregate)) - outer.keys()
    own |= variables(aggregate.target) if aggregate.target else set()
    number = next(numbers)
    visible = outer | {name: f"{name}'{number}" for name in own}
    body = tuple(_renamed(literal, visible, numbers) for literal in aggregate.body)
    target = _renamed(aggregate.target, visible, numbers) if aggregate.target else None
    resolved = replace(aggregate, target=target, body=body)
    return replace(resolved, captured=frozenset(variables(*contents(resolved)) & set(outer.values())))

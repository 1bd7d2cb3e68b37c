"""Gives each aggregate's own variables names that nothing else in the rule has, and grounds witnesses.

A witness is a variable that the outside uses and only a `min` or `max` gives a value to. The aggregate's body is then
matched again outside, with its target equal to the result.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import count

from loomlog.datalog.language.grounding import grounded_by
from loomlog.datalog.syntax import (
    Aggregate,
    Comparison,
    Literal,
    Node,
    Rule,
    Term,
    Variable,
    calls,
    contents,
    positive_atoms,
    variables,
    walk,
    walk_all,
    with_parts,
)


def resolve_scopes(rule: Rule) -> Rule:
    if not any(isinstance(node, Aggregate) for node in walk_all([rule.head, *rule.body])):
        return rule
    scope = _Scope(None, {name: name for name in variables(rule.head, *rule.body)}, rule.body, count())
    head = scope.resolved(rule.head)
    return replace(rule, head=head, body=scope.body())


class _Scope:
    """`own` maps the names that this scope declares to their unique names. It does not see the outer `hidden` ones."""

    def __init__(
        self,
        outer: "_Scope | None",
        own: dict[str, str],
        body: Sequence[Literal],
        numbers: Iterator[int],
        hidden: Collection[str] = (),
    ) -> None:
        self._outer, self._own, self._body, self._numbers, self._hidden = outer, own, body, numbers, hidden
        self._given = variables(*body) - own.keys()
        self._ungrounded = own.keys() - grounded_by(body, self._given)
        self._added: list[Literal] = []

    def body(self) -> tuple[Literal, ...]:
        written = [self.resolved(literal) for literal in self._body]
        return (*written, *self._added)

    def _owner(self, name: str) -> "_Scope | None":
        if name in self._own:
            return self
        return self._outer._owner(name) if self._outer and name not in self._hidden else None

    def _results_of(self, aggregate: Aggregate) -> set[str]:
        """What has no value without it. As in Soufflé, the two `x` of `x = max y : { r(x, y) }` are not one."""
        return self._own.keys() - self._ungrounded - grounded_by(self._body, self._given, without=aggregate)

    def resolved(self, node: Node) -> Node:
        return with_parts(node, self._term)

    def _term(self, term: Term) -> Term:
        if isinstance(term, Variable):
            owner = self._owner(term.name)
            assert owner, "a scope declares the names that no outer scope has"
            return Variable(owner._own[term.name], term.span)
        return self._aggregate(term) if isinstance(term, Aggregate) else self.resolved(term)

    def _inner(
        self, aggregate: Aggregate, own: set[str], hidden: set[str]
    ) -> tuple[Term | None, tuple[Literal, ...], set[str]]:
        """The aggregate's target and body with new names for `own`, and the outer variables that they use."""
        number = next(self._numbers)
        names = {name: f"{name}'{number}" for name in own}
        inner = _Scope(self, names, aggregate.body, self._numbers, hidden)
        target = aggregate.target and inner._term(aggregate.target)
        body = inner.body()
        return target, body, variables(*body, *([target] if target else [])) & self._visible()

    def _visible(self) -> set[str]:
        return {*self._own.values(), *(self._outer._visible() if self._outer else ())}

    def _aggregate(self, aggregate: Aggregate) -> Term:
        results = self._results_of(aggregate)
        owners = {name: None if name in results else self._owner(name) for name in variables(*contents(aggregate))}
        # As in Soufflé, a variable of the target is local even where the rule has one of that name.
        own = {name for name, owner in owners.items() if not owner} | variables(
            *contents(aggregate)[len(aggregate.body) :]
        )
        witnesses = {name: owner for name, owner in owners.items() if owner and name in owner._ungrounded}
        if aggregate.function not in ("min", "max"):
            witnesses = {}
        given = grounded_by(aggregate.body, owners.keys() - own - witnesses.keys())
        witnesses = {name: owner for name, owner in witnesses.items() if name in given}

        target, body, captured = self._inner(aggregate, own | witnesses.keys(), results)
        result = replace(
            aggregate,
            target=target,
            body=body,
            captured=frozenset(captured),
            distinct=_adds_distinct_bindings(aggregate),
        )
        if not witnesses:
            return result
        home = witnesses[min(witnesses)]
        value = Variable(f"result'{next(self._numbers)}", aggregate.span)
        home._own[value.name] = value.name
        target, body, _ = self._inner(aggregate, own - witnesses.keys(), results)
        assert target
        home._added += [Comparison("=", value, result, value.span), *body, Comparison("=", target, value, value.span)]
        return value


def _adds_distinct_bindings(aggregate: Aggregate) -> bool:
    """Soufflé adds over the rows of one plain atom, but otherwise over the values of the named variables."""
    if aggregate.function in ("min", "max"):
        return False
    atoms = positive_atoms(aggregate.body)
    names = [node.name for node in walk(atoms) if isinstance(node, Variable)]
    nested = sum(isinstance(node, Aggregate) for node in walk_all([aggregate])) > 1
    return len(atoms) > 1 or nested or len(names) > len(set(names)) or calls([aggregate], "range")

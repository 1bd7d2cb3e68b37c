"""Factors a linear recursion, whose magic set would otherwise get every value that it passes.

Take `path(a, c) :- path(a, b), edge(b, c).` with `c` given. It asks for each `b` before `c`, and so for all the paths
to each of those. It is enough to walk back from `c`, and to apply the other rules to whatever is reached.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from loomlog.datalog.language.grounding import grounded_by
from loomlog.datalog.planning.clauses import Clause
from loomlog.datalog.syntax import Atom, Literal, Rule, Term, Variable, positive_atoms, variables, walk_all


class Factored(NamedTuple):
    walk: str  # its columns are the given ones, twice
    start: str  # what the rules without recursion give; it still lacks the relation's facts
    helpers: list[Clause]
    clauses: list[Clause]


def factored(clauses: Sequence[Clause], given: tuple[int, ...]) -> Factored | None:
    """Other clauses for the same rows, if the recursion has that shape."""
    number, first = clauses[0].number, clauses[0].rule
    name, span, width = first.head.relation, first.span, len(first.head.arguments)
    walk, start = f"{name}'walk{given}", f"{name}'start{given}"
    if len(given) in (0, width) or "'" in name:
        return None

    def row(prefix: str) -> list[Term]:
        return [Variable(f"{prefix}'{column}", span) for column in range(width)]

    def keys(terms: Sequence[Term]) -> tuple[Term, ...]:
        return tuple(terms[column] for column in given)

    asked, found = row("asked"), []
    for clause in clauses:
        head, body = clause.rule.head, clause.rule.body
        recursive = [atom for atom in positive_atoms(body) if atom.relation == name]
        if not recursive:
            found.append(clause._replace(rule=replace(clause.rule, head=replace(head, relation=start))))
            continue
        rest = tuple(literal for literal in body if literal is not recursive[0])
        here, there = keys(head.arguments), keys(recursive[0].arguments)
        if recursive[1:] or not _only_passes_on(head, recursive[0], rest, given):
            return None
        earlier = Atom(walk, (*keys(asked), *here), span)
        found.append(clause._replace(rule=Rule(Atom(walk, (*here, *there), span), rest, span)))
        found.append(clause._replace(rule=Rule(Atom(walk, (*keys(asked), *there), span), (earlier, *rest), span)))
    if len(found) == len(clauses):
        return None
    reached = [other if column in given else asked[column] for column, other in enumerate(row("reached"))]
    head, walked = Atom(name, tuple(asked), span), Atom(walk, (*keys(asked), *keys(reached)), span)
    rules = [
        Rule(head, (replace(head, relation=start),), span),
        Rule(head, (walked, Atom(start, tuple(reached), span)), span),
    ]
    return Factored(walk, start, found, [Clause(number, rule) for rule in rules])


def _only_passes_on(head: Atom, recursive: Atom, rest: Sequence[Literal], given: tuple[int, ...]) -> bool:
    """Whether the columns that are not given go straight through, and the rest of the body decides the others."""
    pairs = list(zip(head.arguments, recursive.arguments, strict=True))
    names = [(a.name, b.name) for a, b in pairs if isinstance(a, Variable) and isinstance(b, Variable)]
    if len(names) != len(pairs):
        return False
    free = [pair for column, pair in enumerate(names) if column not in given]
    keys = {name for column in given for name in names[column]}
    used = keys | {node.name for node in walk_all(rest) if isinstance(node, Variable)}
    is_passed = all(a == b and a not in used for a, b in free) and len(set(free)) == len(free)
    return is_passed and keys | variables(*rest) <= grounded_by(rest)

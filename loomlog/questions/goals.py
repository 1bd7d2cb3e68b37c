"""Goals and rules as people type them: Datalog, with the input's own names as constants."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any, TypeVar

from loomlog.datalog.asking.conditions import names_in, variable_types
from loomlog.datalog.language.inference import Inference
from loomlog.datalog.language.lexer import Token, scan
from loomlog.datalog.language.rule_parser import RuleParser
from loomlog.datalog.language.scopes import resolve_scopes
from loomlog.datalog.language.signatures import RESERVED
from loomlog.datalog.syntax import (
    Aggregate,
    Atom,
    Call,
    Cast,
    Comparison,
    Constant,
    Literal,
    Name,
    Rule,
    Term,
    Variable,
    calls,
    rewritten,
    walk_all,
    with_parts,
)
from loomlog.datalog.types import Type, Types, root
from loomlog.diagnostics import LoomlogError, Source, Span
from loomlog.questions.names import KINDS, REFERENCE, Kind, Names, kinds_of

PART_NAME = "part_name"

AnyLiteral = TypeVar("AnyLiteral", bound=Literal)

_ENDS_OPERAND = ("name", "number", "float", "string")


def tokens_of(source: Source) -> list[Token]:
    """A reference is a name. After an operand, `%` and `^` are operators."""
    tokens: list[Token] = []
    rest = scan(source)
    position = 0
    while True:
        start = len(source.text) - len(source.text[position:].lstrip())
        follows_operand = bool(tokens) and (tokens[-1].kind in _ENDS_OPERAND or tokens[-1].text in (")", "]"))
        found = None if follows_operand else REFERENCE.match(source.text, start)
        if found and found[0]:
            tokens.append(Token("name", found[0], Span(source, *found.span())))
            rest = scan(source, found.end())
        elif token := next(rest, None):
            tokens.append(token)
        else:
            return tokens
        position = tokens[-1].span.end


def _parser(source: Source) -> RuleParser:
    end = len(source.text.rstrip())
    return RuleParser([*tokens_of(source), Token("end", "", Span(source, end, end))], {})


def parse_goal(source: Source) -> list[tuple[Literal, ...]]:
    """One body for each alternative."""
    return _parser(source).goal()


def declaration_for(relation: str, rule: Rule, types: Types, declared: Container[str]) -> str:
    """For the head of a rule whose scopes are resolved."""
    inference, known, columns = Inference(types, rule), variable_types(types, rule), dict[str, str]()
    for position, term in enumerate(rule.head.arguments, 1):
        name = term.name.lower() if isinstance(term, Variable) and term.name.lower() not in RESERVED else ""
        found = inference.of(term)
        type = known.get(term.name) if isinstance(term, Variable) else found and (found.type or root(found.primitive))
        written = "number" if not type else type.name if type.name in declared else type.primitive
        columns[name if name.isidentifier() and name not in columns else f"column_{position}"] = written
    return f".decl {relation}({', '.join(f'{name}: {type}' for name, type in columns.items())})"


def as_rule(body: Sequence[Literal], span: Span) -> Rule:
    """Its head has the variables of the body, except those that start with `_`."""
    shown = (name for name in names_in(body) if not name.startswith("_") and not is_reference(name))
    first = {node.name: node for node in reversed(list(walk_all(body))) if isinstance(node, Variable)}
    return Rule(Atom("", tuple(first[name] for name in shown), span), tuple(body), span)


def is_reference(name: str) -> bool:
    return name[0] in "%^" or "@" in name


def with_numbers(rule: Rule, names: Names, types: Types) -> Rule:
    """Replaces each reference by the number that it stands for. In a column of nodes, it may be in quotes."""
    places = dict(_places(rule, types))

    def resolved(node: Any) -> Any:
        kinds: Sequence[Kind] = kinds_of(places[node]) if node in places else KINDS
        if isinstance(node, Variable) and is_reference(node.name):
            if not kinds:
                message = f"this place takes a `{places[node].name}`, and not a part of the input"
                raise LoomlogError("question", message, node.span, help="a symbol is written in double quotes")
            text = node.name
        elif isinstance(node, Constant) and node in places and kinds and node.value != -1:
            text = node.value if isinstance(node.value, str) else node.span.text
        else:
            return node
        number = names.number(text, kinds, node.span)
        found = names.node(number)
        assert found
        return Cast(Constant(number, node.span), Name(found.kind, node.span), node.span)

    body = tuple(rewritten(literal, resolved) for literal in rule.body)
    return replace(rule, head=rewritten(rule.head, resolved), body=body)


def references_in(rule: Rule) -> Iterator[tuple[Span, int]]:
    """Where `with_numbers` found a reference, and its number."""
    for node in walk_all([rule.head, *rule.body]):
        if isinstance(node, Cast) and isinstance(node.term, Constant) and node.span == node.term.span:
            assert isinstance(node.term.value, int)
            yield node.span, node.term.value


def with_names(rule: Rule, types: Types) -> Rule:
    """`to_string` of an op, a block or a value gives its name, which is looked up in a relation."""
    if not calls([rule.head, *rule.body], "to_string"):
        return rule
    resolved = resolve_scopes(rule)
    known, numbers = variable_types(types, resolved), count()

    def is_part(term: Term) -> bool:
        if isinstance(term, Cast):
            return bool(kinds_of(types.resolve(term.type)))
        return isinstance(term, Variable) and term.name in known and bool(kinds_of(known[term.name]))

    conversions = (node for node in walk_all([resolved.head, *resolved.body]) if isinstance(node, Call))
    named = {call.span for call in conversions if call.functor == "to_string" and is_part(call.arguments[0])}

    def looked_up(term: Term, lookups: list[Literal]) -> Term:
        if isinstance(term, Call) and term.span in named:
            name = Variable(f"?name{next(numbers)}", term.span)
            lookups.append(Atom(PART_NAME, (term.arguments[0], name), term.span))
            return name
        if isinstance(term, Aggregate):
            inner: list[Literal] = []
            target, body = term.target and looked_up(term.target, inner), in_scope(term.body, inner)
            return replace(term, target=target, body=(*body, *inner))
        return with_parts(term, partial(looked_up, lookups=lookups))

    def in_scope(literals: Sequence[AnyLiteral], lookups: list[Literal]) -> list[AnyLiteral]:
        return [with_parts(literal, partial(looked_up, lookups=lookups)) for literal in literals]

    outer: list[Literal] = []
    (head,), body = in_scope([rule.head], outer), in_scope(rule.body, outer)
    return replace(rule, head=head, body=(*body, *outer))


def _places(rule: Rule, types: Types) -> Iterator[tuple[Term, Type]]:
    """The type that an atom wants of each argument, and a comparison with a variable of its other side."""
    nodes = list(walk_all([rule.head, *rule.body]))
    for atom in (node for node in nodes if isinstance(node, Atom)):
        yield from zip(atom.arguments, types.columns.get(atom.relation, ()), strict=False)

    def unknown(node: Any) -> Any:
        return Constant(0, node.span) if isinstance(node, Variable) and is_reference(node.name) else node

    head = [rule.head] * (len(types.columns.get(rule.head.relation, ())) == len(rule.head.arguments) > 0)
    atoms = [rewritten(node, unknown) for node in (*rule.body, *head) if not isinstance(node, Comparison)]
    known = variable_types(types, resolve_scopes(Rule(Atom("", (), rule.span), tuple(atoms), rule.span)))
    for each in (node for node in nodes if isinstance(node, Comparison)):
        for side, other in ((each.left, each.right), (each.right, each.left)):
            is_number = isinstance(side, Constant) and not isinstance(side.value, str)
            if isinstance(other, Variable) and other.name in known and not is_number:
                yield side, known[other.name]

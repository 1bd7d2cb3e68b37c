"""A `Program` as one Soufflé text, without its directives."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from weakref import WeakKeyDictionary

from loomlog.datalog.language.signatures import BINDING_POWER, PREFIX, STRING_TESTS
from loomlog.datalog.syntax import (
    Aggregate,
    Atom,
    Call,
    Cast,
    Column,
    Comparison,
    Constant,
    Functor,
    JoinOrder,
    Literal,
    Program,
    Record,
    Relation,
    Rule,
    Term,
    TypeDeclaration,
    Variable,
)

_PREFIXES = {functor: operator for operator, functor in PREFIX.items()}
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"})
_printed: WeakKeyDictionary[Rule, str] = WeakKeyDictionary()  # a rule is part of a key again for each input


def flat_name(name: str) -> str:
    """Only a component can declare a name with a dot in it."""
    return name.replace(".", "?_")


def quoted(symbol: str) -> str:
    return f'"{symbol.translate(_ESCAPES)}"'


def print_program(program: Program) -> Iterator[str]:
    yield from map(_type, program.types.values())
    yield from map(_functor, program.functors.values())
    yield from map(_relation, program.relations.values())
    for rule in program.rules:
        if rule not in _printed:
            _printed[rule] = _rule(rule) + _plan(rule.plan)
        yield _printed[rule]


def _columns(columns: Iterable[Column]) -> str:
    return ", ".join(f"{column.name}: {flat_name(column.type.text)}" for column in columns)


def _type(declaration: TypeDeclaration) -> str:
    members = " | ".join(flat_name(member.text) for member in declaration.members)
    branches = " | ".join(f"{flat_name(name.text)} {{{_columns(fields)}}}" for name, fields in declaration.branches)
    definition = f"[{_columns(declaration.fields)}]" if declaration.form == "record" else members or branches
    return f".type {flat_name(declaration.name.text)} {'<:' if declaration.form == 'subtype' else '='} {definition}"


def _functor(functor: Functor) -> str:
    parameters = ", ".join(f"a{number}: {flat_name(type.text)}" for number, type in enumerate(functor.parameters))
    return (
        f".functor {functor.name.text}({parameters}): {flat_name(functor.result.text)}{' stateful' * functor.stateful}"
    )


def _relation(relation: Relation) -> str:
    qualifiers = sorted(relation.qualifiers & {"eqrel", "inline", "magic", "brie", "btree_delete"})
    domains = [f"({', '.join(relation.columns[c].name for c in domain)})" for domain in relation.choice_domains]
    choice = f" choice-domain {', '.join(domains)}" if domains else ""
    return f".decl {flat_name(relation.name.text)}({_columns(relation.columns)}) {' '.join(qualifiers)}{choice}"


def _rule(rule: Rule) -> str:
    if rule.subsumes:
        return f"{print_node(rule.body[0])} <= {print_node(rule.body[1])} :- {_listed(rule.body[2:]) or 'true'}."
    return f"{print_node(rule.head)} :- {_listed(rule.body)}." if rule.body else f"{print_node(rule.head)}."


def _plan(orders: Sequence[JoinOrder]) -> str:
    versions = ", ".join(f"{version}: ({', '.join(map(str, atoms))})" for version, atoms, _ in orders)
    return versions and f" .plan {versions}"


def _listed(nodes: Iterable[Term | Literal]) -> str:
    return ", ".join(map(print_node, nodes))


def print_node(node: Term | Literal) -> str:
    match node:
        case Atom():
            return f"{'!' * node.negated}{flat_name(node.relation)}({_listed(node.arguments)})"
        case Comparison() if node.operator.lstrip("!") in STRING_TESTS:
            return f"{node.operator}({_listed([node.left, node.right])})"
        case Comparison():
            return f"{print_node(node.left)} {node.operator} {print_node(node.right)}"
        case Variable():
            return node.name
        case Constant():
            return _constant(node)
        case Call() if node.functor in BINDING_POWER:
            return f"({f' {node.functor} '.join(map(print_node, node.arguments))})"
        case Call() if node.functor in _PREFIXES:
            return f"({_PREFIXES[node.functor]} {_listed(node.arguments)})"
        case Call():
            return f"{node.functor}({_listed(node.arguments)})"
        case Record():
            fields = _listed(node.arguments)
            return f"${flat_name(node.branch.text)}({fields})" if node.branch else f"[{fields}]"
        case Cast():
            return f"as({print_node(node.term)}, {flat_name(node.type.text)})"
        case Aggregate():
            return f"({node.function} {print_node(node.target) if node.target else ''} : {{ {_listed(node.body)} }})"
    return "_"


def _constant(constant: Constant) -> str:
    value = constant.value
    if value is None:
        return "nil"
    if isinstance(value, str):
        return quoted(value)
    text = f"{Decimal(repr(value)):f}"
    text += "u" if constant.primitive == "unsigned" else ".0" if isinstance(value, float) and "." not in text else ""
    return f"({text})" if text.startswith("-") else text

"""Goes on after an error, so that one run reports them all, and none that only follows from another."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from loomlog.datalog.language.checker import check
from loomlog.datalog.language.lexer import Token
from loomlog.datalog.stated import declared
from loomlog.datalog.syntax import (
    PRIMITIVES,
    Atom,
    Call,
    Cast,
    Functor,
    Name,
    Program,
    Record,
    Relation,
    Rule,
    TypeDeclaration,
    walk_all,
)
from loomlog.datalog.types import Types
from loomlog.diagnostics import Errors, LoomlogError, Span

_CONTINUING = (",", ";", ":-", "(", "!", "<=", "=", ":", "|", "<:")


def next_item(tokens: Sequence[Token], start: int, fault: int, in_component: bool) -> int:
    """Where to go on, if the item at `start` could not be read beyond `fault`."""
    first, braces = tokens[start], 0
    for position in range(start + 1, len(tokens)):
        before, token = tokens[position - 1], tokens[position]
        braces += (before.text == "{") - (before.text == "}")
        if position < fault or (first.text == ".comp" and braces > 0):
            continue
        if token.kind == "directive" and token.text != ".plan":
            return position
        if token.text == "}" and in_component and braces <= 0:
            return position
        if token.kind == "name" and position > fault and _ends_a_rule(before, token):
            return position
        may_start = token.kind == "name" or (token.text == "." and not _ends_a_rule(token, tokens[position + 1]))
        if may_start and before.text not in _CONTINUING and _starts_a_line(token, first):
            return position
    return len(tokens) - 1


def _ends_a_rule(token: Token, following: Token) -> bool:
    return token.text == "." and token.span.end != following.span.start


def _starts_a_line(token: Token, first: Token) -> bool:
    """And is indented no more than the `first` of its item."""
    line, column = token.span.position
    return column <= first.span.position[1] and not token.span.source.line(line)[: column - 1].strip()


def check_remainder(program: Program, errors: Errors, is_doubtful: Callable[[str], bool]) -> None:
    """Adds the errors of all that does not need a faulty declaration, or a doubtful name that is not declared."""
    remainder = _Remainder(program, is_doubtful)
    while True:
        remainder.drop_declarations()
        try:
            types = Types(remainder.program)
            break
        except LoomlogError as error:
            errors.add([error])
            remainder.faults |= {label.span for each in error.diagnostics for label in each.labels}
    remainder.drop_uses(errors)
    with errors:
        check(remainder.program, types)


class _Remainder:
    def __init__(self, program: Program, is_doubtful: Callable[[str], bool]) -> None:
        self.program, self._is_doubtful = replace(program), is_doubtful
        self.faults: set[Span] = set()
        self._dropped: set[str] = set()

    def _is_lost(self, name: str, is_declared: bool) -> bool:
        return not is_declared and (name in self._dropped or self._is_doubtful(name))

    def _is_lost_type(self, name: Name) -> bool:
        return self._is_lost(name.text, name.text in self.program.types or name.text in PRIMITIVES)

    def _is_kept(self, declaration: TypeDeclaration | Relation | Functor) -> bool:
        branches = declaration.branches if isinstance(declaration, TypeDeclaration) else ()
        names, used = [declaration.name, *(branch.name for branch in branches)], [*_types_in(declaration)]
        if any(name.span in self.faults for name in names + used) or any(map(self._is_lost_type, used)):
            self._dropped |= {name.text for name in names}
            return False
        return True

    def drop_declarations(self) -> None:
        program = self.program
        while (types := {name: each for name, each in program.types.items() if self._is_kept(each)}) != program.types:
            program.types = types
        program.relations = {name: each for name, each in program.relations.items() if self._is_kept(each)}
        program.functors = {name: each for name, each in program.functors.items() if self._is_kept(each)}

    def drop_uses(self, errors: Errors) -> None:
        program = self.program
        branches = {branch.name.text for each in program.types.values() for branch in each.branches}

        def uses_lost_name(rule: Rule) -> Iterator[bool]:
            for node in walk_all([rule.head, *rule.body]):
                match node:
                    case Atom(relation=name):
                        yield self._is_lost(name, name in program.relations)
                    case Cast():
                        yield self._is_lost_type(node.type)
                    case Record(branch=Name(text=name)):
                        yield self._is_lost(name, name in branches)
                    case Call(functor=name) if name.startswith("@"):
                        yield self._is_lost(name[1:], name[1:] in program.functors)

        rules, program.rules = program.rules, []
        for rule in rules:
            if not any(uses_lost_name(rule)):
                program.rules.append(replace(rule, plan=()))  # a plan is judged by a recursion that may be gone
                continue
            for atom in (atom for atom in (rule.head, *rule.atoms) if not self._is_lost(atom.relation, False)):
                with errors:
                    declared(program, atom.relation, atom.span)
        program.directives = [
            each
            for each in program.directives
            if not self._is_lost(each.relation.text, each.relation.text in program.relations)
        ]


def _types_in(declaration: TypeDeclaration | Relation | Functor) -> Iterator[Name]:
    match declaration:
        case Relation():
            yield from (column.type for column in declaration.columns)
        case Functor():
            yield from (*declaration.parameters, declaration.result)
        case TypeDeclaration():
            yield from declaration.members
            yield from (column.type for column in declaration.fields)
            yield from (column.type for branch in declaration.branches for column in branch.fields)

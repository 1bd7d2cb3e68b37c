"""The rules that are added to a session one by one. A new relation needs no declaration."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from loomlog.datalog.language.lexer import Lexer, Token
from loomlog.datalog.syntax import Program, Rule
from loomlog.diagnostics import LoomlogError, Source
from loomlog.questions.goals import tokens_of
from loomlog.questions.library import Library, parsed
from loomlog.questions.linking import Linked, mentioned, with_typed

Declare = Callable[[Rule, Linked], str]  # the declaration of a rule's head, from the types in its body


@dataclass(frozen=True)
class TypedRules:
    """`declarations` are those that were inferred. The `lexer` knows which files were included."""

    lexer: Lexer
    definitions: tuple[Source, ...] = ()
    tokens: tuple[Token, ...] = ()
    declarations: Mapping[str, Source] = field(default_factory=dict)

    @cached_property
    def program(self) -> Program:
        return parsed([*(token for each in self.declarations.values() for token in tokens_of(each)), *self.tokens])

    @property
    def last_read(self) -> list[Source]:
        """The last definition, and the files that it includes."""
        return [*self.definitions[-1:], *self.lexer.sources]

    def linked(self, library: Library) -> Linked:
        if not self.tokens:
            return library.linked
        return with_typed(library.linked, library.bundled, library.reserved, self.program)

    def adding(self, definitions: Sequence[Source], library: Library, declare: Declare) -> "TypedRules":
        lexer = self.lexer.fork()
        tokens = [
            token for each in definitions for token in (lexer.tokens(each)[:-1] if includes(each) else tokens_of(each))
        ]
        more = replace(self, lexer=lexer, definitions=(*self.definitions, *definitions), tokens=(*self.tokens, *tokens))
        return more._declared(library, declare)

    def _declared(self, library: Library, declare: Declare) -> "TypedRules":
        """Each head gets its types from the first of its rules that needs no other new relation."""
        program, linked = self.program, self.linked(library)

        def is_new(name: str) -> bool:
            """One of ours that is not public is hidden, and not added to: the user can hardly know of it."""
            is_internal = linked.relation(name) in library.bundled.relations and name not in library.public
            return is_internal or linked.relation(name) not in linked.program.relations

        rules = [rule for rule in program.rules if rule.span.source in self.definitions and is_new(rule.head.relation)]
        if not rules:
            return self
        new = {rule.head.relation for rule in rules}
        first = next((rule for rule in rules if new.isdisjoint(atom.relation for atom in rule.atoms)), None)
        if not first:
            head, advice = rules[0].head, "give it a `.decl`, or first a rule that does not use it"
            raise LoomlogError("datalog-type", f"nothing tells the types of `{head.relation}`", head.span, help=advice)
        declaration = Source("<rule>", declare(replace(linked.meaning.of_rule(first), head=first.head), linked))
        return replace(self, declarations={**self.declarations, first.head.relation: declaration})._declared(
            library, declare
        )

    def keep_meanings_of(self, earlier: "TypedRules", library: Library) -> None:
        """A rule that stays must not pass from a relation of ours to the user's of that name, or back."""
        program, texts = self.program, {each.text for each in earlier.definitions}
        changed = (program.relations.keys() ^ earlier.program.relations.keys()) & library.bundled.relations.keys()
        for name, span in mentioned(program):
            if name not in changed or span.source.text not in texts:
                continue
            if name in program.relations:
                message = f"this earlier rule uses loomlog's `{name}`, which yours would hide"
                raise LoomlogError("datalog-name", message, span, help="give yours another name")
            raise LoomlogError("datalog-name", f"this rule needs your `{name}`", span)


def includes(definition: Source) -> bool:
    return definition.text.lstrip().startswith(".include")

"""What the relations and references in the user's rules mean for one input, and the errors in those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from loomlog.datalog.language.checker import check, check_atoms
from loomlog.datalog.language.grounding import check_grounding
from loomlog.datalog.language.scopes import resolve_scopes
from loomlog.datalog.syntax import (
    Atom,
    Literal,
    Rule,
    walk_all,
)
from loomlog.datalog.types import Types
from loomlog.diagnostics import Errors, LoomlogError, Span, did_you_mean
from loomlog.frontend.subject import Language
from loomlog.languages import LANGUAGE_NAMES
from loomlog.questions.goals import (
    declaration_for,
    with_names,
    with_numbers,
)
from loomlog.questions.library import Library, shared_library
from loomlog.questions.linking import Linked
from loomlog.questions.names import Names
from loomlog.questions.races import RACES, RaceLibrary
from loomlog.questions.typed_rules import TypedRules


@dataclass(frozen=True)
class Resolver:
    library: Library
    names: Names

    def resolved(self, typed: TypedRules) -> Linked:
        """With the user's references resolved, and checked. Their recursive relations go by demand."""
        linked = typed.linked(self.library)
        program = replace(linked.program, rules=[*linked.program.rules], relations={**linked.program.relations})
        linked, types, is_bundled = replace(linked, program=program), Types(program), self.library.is_bundled
        errors, own = Errors(), set()
        for position, rule in enumerate(program.rules):
            if is_bundled(rule.span):
                continue
            with errors:
                self.check_relations(linked, rule.body if rule.subsumes else [*rule.body, rule.head], rule.head)
                program.rules[position] = with_names(with_numbers(rule, self.names, types), types)
                own.add(program.rules[position])
                relation = program.relations[rule.head.relation]
                is_recursive = any(isinstance(a, Atom) and a.relation == relation.name.text for a in rule.body)
                if is_recursive and not is_bundled(relation.name.span) and not relation.qualifiers:
                    program.relations[rule.head.relation] = relation._replace(qualifiers=frozenset({"magic"}))
        if typed.definitions or not self.library.is_checked:
            with errors:
                check(program, types, own.__contains__)  # ours are checked when they are compiled
        errors.raise_any()
        self.library.is_checked = True
        return linked

    def check_relations(self, linked: Linked, literals: Sequence[Literal], head: Atom | None = None) -> None:
        program = linked.program
        defined = {rule.head.relation for rule in program.rules if not self.library.is_bundled(rule.span)}
        for atom in (node for node in walk_all(literals) if isinstance(node, Atom) and node is not head):
            declaration = program.relations.get(atom.relation)
            is_ours = declaration and self.library.is_bundled(declaration.name.span) and atom.relation not in defined
            if not declaration or (is_ours and atom.relation in self.library.lacking):
                raise self.unknown(atom.relation, atom.span, linked)
        check_atoms(program, literals)

    def unknown(self, name: str, span: Span | None, linked: Linked) -> LoomlogError:
        if candidates := linked.ambiguous.get(name):
            choice = f"write {' or '.join(f'`{each}`' for each in candidates)}"
            return LoomlogError("question", f"several files of rules have a relation `{name}`", span, help=choice)
        if name in RACES:
            return LoomlogError("question", f"`{name}` can only be asked in a goal, about flat graphs of MLIR", span)
        if isinstance(self.library, RaceLibrary):
            advice = did_you_mean(name, self.library.public) or "ask about it in a goal of its own"
            return LoomlogError("question", f"a goal about races has no relation `{name}`", span, help=advice)
        languages = (each for each in LANGUAGE_NAMES if each != self.library.language)
        if homes := [each for each in languages if self._exists_for(each, name)]:
            message = f"{LANGUAGE_NAMES[self.library.language]} has no relation `{name}`"
            note = f"it exists for {' and '.join(LANGUAGE_NAMES[each] for each in homes)}"
            pragmas = " and ".join(f'`.pragma "language" "{each}"`' for each in homes)
            is_in_file = span and span.source in self.library.owners
            skipping = f"so that other inputs skip this file, add {pragmas}" if is_in_file else None
            return LoomlogError("question", message, span, notes=[note], help=skipping)
        known = linked.program.relations.keys() - self.library.lacking
        hint = did_you_mean(name, known & {*self.library.public}) or did_you_mean(name, known)
        return LoomlogError("question", f"there is no relation `{name}`", span, help=hint)

    def _exists_for(self, language: Language, name: str) -> bool:
        other = shared_library(language, self.library.folder, self.library.own)
        if name in other.bundled.relations:
            return name not in other.lacking
        try:
            return name in other.linked.program.relations
        except LoomlogError:  # the user's rules do not run on that language
            return False

    def declaration(self, first: Rule, linked: Linked) -> str:
        """For the head of a typed rule."""
        types = Types(linked.program)
        self.check_relations(linked, first.body)
        head = replace(first.head, relation="")  # it may have the name of one of ours, and other columns
        rule = resolve_scopes(with_numbers(replace(first, head=head), self.names, types))
        check_grounding(rule.body, rule.head.arguments)
        return declaration_for(first.head.relation, rule, types, linked.program.types)

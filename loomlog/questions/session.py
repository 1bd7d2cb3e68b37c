"""One input, open for questions."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any
from weakref import finalize

from loomlog.backend.analysis import EngineName
from loomlog.backend.analysis.interface import missing_output
from loomlog.datalog.asking.conditions import ANY, Fact, variable_types
from loomlog.datalog.asking.model import Goal, Model
from loomlog.datalog.asking.proofs import Prover
from loomlog.datalog.language.checker import check, check_atoms
from loomlog.datalog.language.grounding import check_grounding
from loomlog.datalog.language.scopes import resolve_scopes
from loomlog.datalog.planning.strata import check_stratification
from loomlog.datalog.stated import stated_value
from loomlog.datalog.syntax import (
    Atom,
    Literal,
    Program,
    Row,
    Rule,
    Variable,
    Wildcard,
    bare,
    rewritten,
    variables,
    walk_all,
)
from loomlog.datalog.types import Type, Types
from loomlog.diagnostics import Diagnostic, LoomlogError, Source, Span, did_you_mean
from loomlog.frontend.subject import Language, Subject
from loomlog.inputs import LANGUAGE_NAMES, Input, Level
from loomlog.questions.goals import (
    as_rule,
    declaration_for,
    parse_goal,
    references_in,
    tokens_of,
    with_names,
    with_numbers,
)
from loomlog.questions.library import Library, shared_library
from loomlog.questions.linking import Linked
from loomlog.questions.mistakes import ignored_outputs, impossible_symbols, mistakes_in_rules
from loomlog.questions.names import Part, kinds_of
from loomlog.questions.races import RACES, RaceLibrary, flat_graphs, with_lines
from loomlog.questions.session_facts import SessionFacts
from loomlog.questions.typed_rules import TypedRules
from loomlog.questions.vocabulary import Vocabulary

_COSTLY = ("independent", "independent_iterations", "loop_carried", "first_address")  # they need much of the library


@dataclass(frozen=True)
class Answers:
    """In the order of the input's text. A goal without variables has one empty row if it holds."""

    variables: Sequence[str]
    rows: Sequence[tuple[Any, ...]]
    remarks: Sequence[Diagnostic] = ()  # about the goal, the rules, and how the input was read
    of_parts: Collection[str] = ()  # the variables whose type has ops, blocks or values

    def as_dicts(self) -> list[dict[str, Any]]:
        return [dict(zip(self.variables, row, strict=True)) for row in self.rows]


def lowered_subject(given: Input, level: Level | None) -> Subject:
    """The ops of the token graphs keep the places and names of those that they come from."""
    from loomlog.frontend.mlir.facts import Graphs

    given.require("`--lowered`", "mlir")
    return given.subject(level) if level == "machine" else given.launched(Graphs(given.mlir().flat_graphs()))


class Session:
    def __init__(self, subject: Subject, library: Library, engine: EngineName = "native") -> None:
        self.subject, self.library, self._engine = subject, library, engine
        self._facts = SessionFacts(subject, library)
        self.observed, self.names = self._facts.observed, self._facts.names
        self.typed = TypedRules(library.lexer())
        self._close: Callable[[], object] = lambda: None
        self.redefine([])

    @cached_property
    def prover(self) -> Prover:
        return Prover(self.model)

    @cached_property
    def _races(self) -> "Session":
        return Session(flat_graphs(self.subject), RaceLibrary(self.library.folder), self._engine)

    @cached_property
    def _flat_accesses(self) -> list[Part]:
        return [node for op, _ in self.observed.rows.get("controlled_by", ()) if (node := self.names.node(int(op)))]

    def about(self, goal: str) -> "Session":
        """This session, or the one for races if the goal names a race and the user has no such relation."""
        tokens = tokens_of(Source("<goal>", goal))
        named = RACES.intersection(name.text for name, after in pairwise(tokens) if after.text == "(")
        is_race = named - self.model.program.relations.keys() and self.library.language == "mlir"
        return self._races if is_race else self

    @property
    def relations(self) -> list[str]:
        return [name for name in self.model.program.relations if name not in self.library.lacking or self.is_own(name)]

    @property
    def askable(self) -> list[str]:
        """Its relations, and those that `about` leads to."""
        return list(dict.fromkeys([*self.relations, *sorted(RACES) * (self.library.language == "mlir")]))

    def is_own(self, relation: str) -> bool:
        return not self.library.is_bundled(self.model.program.relations[relation].name.span)

    @property
    def extended(self) -> set[str]:
        """The relations that the user's rules add to."""
        rules = self.model.program.rules
        return {rule.head.relation for rule in rules if not self.library.is_bundled(rule.span)}

    def prepare(self) -> None:
        """Computes the public relations now, so that later questions need not wait for them."""
        self.model.compute([name for name in self.library.public if name not in {*_COSTLY, *self.library.helpers}])

    def _checked(self, typed: TypedRules) -> tuple[Linked, Mapping[str, list[Row]]]:
        """With the user's references resolved and input files read. Their recursive relations go by demand."""
        linked = typed.linked(self.library)
        program = replace(linked.program, rules=[*linked.program.rules], relations={**linked.program.relations})
        linked, types, is_bundled = replace(linked, program=program), Types(program), self.library.is_bundled
        for position, rule in enumerate(program.rules):
            if not is_bundled(rule.span):
                self._check_relations(linked, rule.body if rule.subsumes else [*rule.body, rule.head], rule.head)
                program.rules[position] = with_names(with_numbers(rule, self.names, types), types)
                relation = program.relations[rule.head.relation]
                is_recursive = any(isinstance(a, Atom) and a.relation == relation.name.text for a in rule.body)
                if is_recursive and not is_bundled(relation.name.span) and not relation.qualifiers:
                    program.relations[rule.head.relation] = relation._replace(qualifiers=frozenset({"magic"}))
        if typed.definitions or not self.library.is_checked:
            self._check_own(program, types)
            self.library.is_checked = True
        return linked, self._facts.for_program(program, types)

    def _check_own(self, program: Program, types: Types) -> None:
        """Our rules are checked when they are compiled, but an `inline` one is part of the rules that use it."""
        inline = {name for name, relation in program.relations.items() if "inline" in relation.qualifiers}
        own = [rule for rule in program.rules if rule.head.relation in inline or not self.library.is_bundled(rule.span)]
        check(replace(program, rules=own), types)
        try:
            check_stratification(program.rules)
        except LoomlogError:  # inlining may yet remove that cycle
            check_stratification([rule for _, rule in check(program, types)])

    def _check_relations(self, linked: Linked, literals: Sequence[Literal], head: Atom | None = None) -> None:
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

    def define(self, text: str) -> list[Diagnostic]:
        """Adds rules and declarations, or nothing if one is wrong. It returns the warnings about them."""
        typed = self.typed.adding([Source("<rule>", text)], self.library, self._declaration)
        typed.keep_meanings_of(self.typed, self.library)
        linked, facts = self._checked(typed)
        self.model.revise(linked.program, facts)
        self._take(typed, linked)
        return self.mistakes_of(typed.last_read)

    def mistakes_of(self, sources: Sequence[Source]) -> list[Diagnostic]:
        """In some of the definitions, or of the files that those include."""
        written = self.typed.linked(self.library).program
        rules = [rule for rule in written.rules if rule.span.source in sources]
        outputs = [each for each in ignored_outputs(self.typed.program) if each.labels[0].span.source in sources]
        return [*mistakes_in_rules(rules, written, lambda: [self._vocabulary]), *outputs]

    def redefine(self, texts: Sequence[str]) -> None:
        """Puts these in the place of all that was defined, or changes nothing if one is wrong."""
        typed = TypedRules(self.library.lexer())
        typed = (
            typed.adding([Source("<rule>", text) for text in texts], self.library, self._declaration)
            if texts
            else typed
        )
        typed.keep_meanings_of(self.typed, self.library)
        linked, facts = self._checked(typed)
        self.model = Model(linked.program, facts, self._engine == "souffle", self.library.is_bundled)
        self._close()
        self._close = finalize(self, self.model.close)
        self._take(typed, linked)

    def _take(self, typed: TypedRules, linked: Linked) -> None:
        self.typed, self.linked = typed, linked
        for name in ("prover", "_vocabulary"):
            vars(self).pop(name, None)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return self.library.vocabulary(self.model.program)

    def _declaration(self, first: Rule, linked: Linked) -> str:
        types = Types(linked.program)
        self._check_relations(linked, first.body)
        head = replace(first.head, relation="")  # it may have the name of one of ours, and other columns
        rule = resolve_scopes(with_numbers(replace(first, head=head), self.names, types))
        check_grounding(rule.body, rule.head.arguments)
        return declaration_for(first.head.relation, rule, types, linked.program.types)

    def references(self, definition: Source) -> dict[Span, Part]:
        """The parts of the input that it names."""
        rules = (rule for rule in self.model.program.rules if rule.span.source is definition)
        return {span: part for rule in rules for span, at in references_in(rule) if (part := self.names.node(at))}

    def _goals(self, text: str) -> Iterator[Goal]:
        self.model.trim()  # only between questions, since a proof needs the same rows from start to end
        source = Source("<goal>", text)
        span, types, bodies = Span(source, 0, len(text.rstrip())), self.model.types, parse_goal(source)
        head = as_rule([literal for body in bodies for literal in body], span).head
        for body in (self.linked.meaning.of_rule(Rule(head, body, span)).body for body in bodies):
            self._check_relations(self.linked, body)
            literals = with_lines(body, self._flat_accesses) if isinstance(self.library, RaceLibrary) else body
            rule = with_names(with_numbers(Rule(head, literals, span), self.names, types), types)
            resolved = resolve_scopes(rule)
            check_grounding(resolved.body, head.arguments)
            found = variable_types(types, resolved)
            names = [term.name for term in head.arguments if isinstance(term, Variable)]
            if untyped := [term for term in head.arguments if isinstance(term, Variable) and term.name not in found]:
                raise LoomlogError("datalog-type", f"nothing tells the type of `{untyped[0].name}`", untyped[0].span)
            yield Goal(rule.body, {name: found[name] for name in names}, span, recurs=False)

    def rows(self, relation: str) -> list[Row]:
        """With numbers for nodes."""
        if relation not in self.model.program.relations:
            raise missing_output(self.library.bundled, relation)
        pattern = Fact(relation, (ANY,) * len(self.model.types.columns[relation]))
        return [fact.row for fact in self.prover.matches(pattern)]

    def query(self, text: str) -> Answers:
        if (session := self.about(text)) is not self:
            return session.query(text)
        found: dict[Row, list[Type]] = {}
        for goal in (goals := list(self._goals(text))):
            columns = list(goal.wanted.values())
            found |= {row[1:]: columns for row in self.model.solve(goal)}
        try:
            order = sorted(found)
        except TypeError:  # `nil`, or alternatives of several types
            order = sorted(found, key=repr)
        rows = [self.names.row(row, found[row], self.model.types) for row in order]
        of_parts = {name for each in goals for name, type in each.wanted.items() if kinds_of(type)}
        return Answers(list(goal.wanted), rows, self._mistakes_in(goals), of_parts)

    def mistakes_in(self, goal: str) -> list[Diagnostic]:
        session = self.about(goal)
        return session._mistakes_in([*session._goals(goal)])

    def _mistakes_in(self, goals: Sequence[Goal]) -> list[Diagnostic]:
        """Some of a goal's alternatives may be meant for other languages."""
        rules = (Rule(Atom("", (), goal.span), tuple(goal.body), goal.span) for goal in goals)
        found = [[*impossible_symbols([rule], self.model.program, lambda: [self._vocabulary])] for rule in rules]
        return list({str(each): each for some in found for each in some}.values()) if all(found) else []

    def pattern(self, text: str) -> Fact:
        """One atom. A variable in it stands for any value."""
        goal, *others = self._goals(text)
        if others or len(goal.body) > 1 or not isinstance(atom := goal.body[0], Atom):
            hint = "give the goal a rule of its own, and ask about the head of that"
            raise LoomlogError("question", "`why` takes one fact, such as `root_of(%view, %m)`", goal.span, help=hint)
        cells, seen = [], set()
        for term, primitive in zip(atom.arguments, self.model.types.primitives(atom.relation), strict=True):
            if isinstance(term, Wildcard) or (isinstance(term, Variable) and term.name not in seen):
                cells.append(ANY)
                seen |= variables(term)
                continue
            try:
                cells.append(stated_value(rewritten(term, bare), primitive, self.model.types))
            except ValueError:
                message = f"`why` needs a `{primitive}` here, or `_`, or a variable that it has not seen"
                raise LoomlogError("question", message, term.span) from None
        return Fact(atom.relation, tuple(cells))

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
from loomlog.datalog.language.grounding import check_grounding
from loomlog.datalog.language.scopes import resolve_scopes
from loomlog.datalog.stated import stated_value
from loomlog.datalog.syntax import (
    Atom,
    Row,
    Rule,
    Variable,
    Wildcard,
    bare,
    rewritten,
    variables,
)
from loomlog.datalog.types import Type
from loomlog.diagnostics import Diagnostic, LoomlogError, Source, Span
from loomlog.frontend.subject import Subject
from loomlog.inputs import Input, Level
from loomlog.questions.goals import (
    as_rule,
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
from loomlog.questions.resolution import Resolver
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


def subject_of(given: Input, level: Level | None, lowered: bool) -> Subject:
    return lowered_subject(given, level) if lowered else given.subject(level)


def lowered_subject(given: Input, level: Level | None) -> Subject:
    """The ops of the token graphs keep the places and names of those that they come from."""
    from loomlog.frontend.mlir.facts import Graphs

    given.require_graphs("`--lowered`")
    return given.subject(level) if level == "machine" else given.launched(Graphs(given.flat_graphs(given.examined())))


class Session:
    """If the `subject` is the LLVM IR of `given`, a goal that needs a graph is about the graph of that."""

    def __init__(
        self, subject: Subject, library: Library, engine: EngineName = "native", given: Input | None = None
    ) -> None:
        self.subject, self.library, self._engine = subject, library, engine
        self._imported = given if subject.language == "llvm" else None
        self._facts = SessionFacts(subject, library)
        self.observed, self.names = self._facts.observed, self._facts.names
        self.resolver = Resolver(library, self.names)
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
    def _graphs(self) -> "Session":
        assert self._imported
        return Session(self._imported.launched(self._imported.graphs()), self._graph_library, self._engine)

    @property
    def _graph_library(self) -> Library:
        return shared_library("mlir", self.library.folder, ())

    def _of_graphs(self) -> set[str]:
        """The public relations that only its graph has."""
        if not self._imported:
            return set()
        return {*RACES, *self._graph_library.public} - self._graph_library.lacking - {*self.relations}

    @cached_property
    def _flat_accesses(self) -> list[Part]:
        return [node for op, _ in self.observed.rows.get("controlled_by", ()) if (node := self.names.node(int(op)))]

    def about(self, goal: str) -> "Session":
        """This session, unless the goal names a race, or what only a graph has, and the user has no such relation."""
        tokens = tokens_of(Source("<goal>", goal))
        named = {name.text for name, after in pairwise(tokens) if after.text == "(" and name.text.isidentifier()}
        if self._imported and (unknown := named - {*self.relations}) and unknown & self._of_graphs():
            return self._graphs.about(goal)
        is_race = RACES.intersection(named) - self.model.program.relations.keys() and self.library.language == "mlir"
        return self._races if is_race else self

    @property
    def relations(self) -> list[str]:
        return [name for name in self.model.program.relations if name not in self.library.lacking or self.is_own(name)]

    @property
    def askable(self) -> list[str]:
        """Its relations, and those that `about` leads to."""
        others = RACES if self.library.language == "mlir" else self._of_graphs()
        return list(dict.fromkeys([*self.relations, *sorted(others)]))

    def is_own(self, relation: str) -> bool:
        return not self.library.is_bundled(self.model.program.relations[relation].name.span)

    @property
    def extended(self) -> set[str]:
        """The relations that the user's rules add to."""
        rules = self.model.program.rules
        return {rule.head.relation for rule in rules if not self.library.is_bundled(rule.span)}

    def prepare(self) -> None:
        """Computes the public relations now, so that later questions need not wait for them."""
        deferred = self.library.helpers.union(_COSTLY)
        self.model.compute([name for name in self.library.public if name not in deferred])

    def define(self, text: str) -> list[Diagnostic]:
        """Adds rules and declarations, or nothing if one is wrong. It returns the warnings about them."""
        typed = self.typed.adding([Source("<rule>", text)], self.library, self.resolver.declaration)
        linked, facts = self._resolved(typed)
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
        sources = [Source("<rule>", text) for text in texts]
        typed = TypedRules(self.library.lexer()).adding(sources, self.library, self.resolver.declaration)
        linked, facts = self._resolved(typed)
        self.model = Model(linked.program, facts, self._engine == "souffle", self.library.is_bundled)
        self._close()
        self._close = finalize(self, self.model.close)
        self._take(typed, linked)

    def _resolved(self, typed: TypedRules) -> tuple[Linked, Mapping[str, list[Row]]]:
        typed.keep_meanings_of(self.typed, self.library)
        linked = self.resolver.resolved(typed)
        return linked, self._facts.for_program(linked.program)

    def _take(self, typed: TypedRules, linked: Linked) -> None:
        self.typed, self.linked = typed, linked
        for name in ("prover", "_vocabulary"):
            vars(self).pop(name, None)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return self.library.vocabulary(self.model.program)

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
            self.resolver.check_relations(self.linked, body)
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
            answers = session.query(text)
            return replace(answers, remarks=[*(self._imported.left_out if self._imported else ()), *answers.remarks])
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

"""One input, open for questions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any
from weakref import finalize

from loomlog.backend.analysis import EngineName
from loomlog.backend.analysis.interface import missing_output
from loomlog.datalog.asking.conditions import ANY, Fact, variable_types
from loomlog.datalog.asking.model import Goal, Model
from loomlog.datalog.asking.proofs import Prover
from loomlog.datalog.fact_files import Options
from loomlog.datalog.inputs import load_inputs
from loomlog.datalog.language.checker import check, check_atoms
from loomlog.datalog.language.grounding import check_grounding
from loomlog.datalog.language.lexer import Token
from loomlog.datalog.language.scopes import resolve_scopes
from loomlog.datalog.planning.strata import check_stratification
from loomlog.datalog.stated import stated_value
from loomlog.datalog.syntax import (
    Atom,
    Directive,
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
from loomlog.frontend.subject import Subject
from loomlog.inputs import LANGUAGE_NAMES, Input, Level
from loomlog.questions.goals import as_rule, declaration_for, parse_goal, parse_rules, tokens_of, with_numbers
from loomlog.questions.library import Library, shared_library
from loomlog.questions.names import Names, Part
from loomlog.questions.races import RACES, RaceLibrary, flat_graphs, with_lines

_COSTLY = ("independent", "independent_iterations", "loop_carried", "first_address")  # they need much of the library


@dataclass(frozen=True)
class Answers:
    """In the order of the input's text. A goal without variables has one empty row if it holds."""

    variables: Sequence[str]
    rows: Sequence[tuple[Any, ...]]
    remarks: Sequence[Diagnostic] = ()  # about how the input was read

    def as_dicts(self) -> list[dict[str, Any]]:
        return [dict(zip(self.variables, row, strict=True)) for row in self.rows]


def lowered_subject(given: Input, level: Level | None) -> Subject:
    """The ops of the token graphs keep the places and names of those that they come from."""
    from loomlog.frontend.mlir.facts import Graphs

    given.require("`--lowered`", "mlir")
    return given.subject(level) if level == "machine" else given.launched(Graphs(given.mlir().flat_graphs()))


class _Rows(dict[str, list[Row]]):
    def add_rows(self, name: str, rows: list[Row]) -> None:
        self.setdefault(name, []).extend(rows)

    def add_lines(self, name: str, lines: str, options: Options) -> int:
        return 0


class Session:
    def __init__(self, subject: Subject, library: Library, engine: EngineName = "native") -> None:
        self.subject, self.library, self._engine = subject, library, engine
        inputs = library.bundled.named_by("input")
        self.observed = observed = subject.observe(inputs)
        self.names = Names(subject, observed)
        self._facts = {name: observed.rows[name] for name in inputs if name in observed.rows} | self.library.tables
        self._typed: list[Token] = []
        self.model = Model(*self._checked([]), on_souffle=engine == "souffle", is_library=library.is_bundled)
        finalize(self, self.model.close)

    @cached_property
    def prover(self) -> Prover:
        return Prover(self.model)

    @cached_property
    def _races(self) -> "Session":
        return Session(flat_graphs(self.subject), RaceLibrary(self.library.folder), self._engine)

    @cached_property
    def _flat_accesses(self) -> list[Part]:
        return [node for op, _ in self._facts.get("controlled_by", ()) if (node := self.names.node(int(op)))]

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
        self.model.compute([name for name in self.library.public if name not in _COSTLY])

    def _checked(self, typed: Sequence[Token]) -> tuple[Program, dict[str, list[Row]]]:
        """With the user's references resolved and input files read. Their recursive relations go by demand."""
        program = self.library.program(typed)
        types, is_bundled, read = Types(program), self.library.is_bundled, _Rows()
        for position, rule in enumerate(program.rules):
            if not is_bundled(rule.span):
                self._check_relations(program, rule.body if rule.subsumes else [*rule.body, rule.head], rule.head)
                program.rules[position] = with_numbers(rule, self.names, types)
                relation = program.relations[rule.head.relation]
                is_recursive = any(isinstance(a, Atom) and a.relation == relation.name.text for a in rule.body)
                if is_recursive and not is_bundled(relation.name.span) and not relation.qualifiers:
                    program.relations[rule.head.relation] = relation._replace(qualifiers=frozenset({"magic"}))
        if typed or not self.library.is_checked:
            self._check_own(program, types)
            self.library.is_checked = True
        for each in program.directives:
            if each.kind == "input" and not is_bundled(each.relation.span):
                alone = replace(program, rules=[], directives=[each, Directive("output", each.relation, {})])
                load_inputs(alone, types, Path(each.relation.span.source.name).parent, read, lambda _: None)
        return program, self._facts | read

    def _check_own(self, program: Program, types: Types) -> None:
        """Our rules are checked when they are compiled, but an `inline` one is part of the rules that use it."""
        inline = {name for name, relation in program.relations.items() if "inline" in relation.qualifiers}
        own = [rule for rule in program.rules if rule.head.relation in inline or not self.library.is_bundled(rule.span)]
        check(replace(program, rules=own), types)
        try:
            check_stratification(program.rules)
        except LoomlogError:  # inlining may yet remove that cycle
            check_stratification([rule for _, rule in check(program, types)])

    def _check_relations(self, program: Program, literals: Sequence[Literal], head: Atom | None = None) -> None:
        defined = {rule.head.relation for rule in program.rules if not self.library.is_bundled(rule.span)}
        for atom in (node for node in walk_all(literals) if isinstance(node, Atom) and node is not head):
            declaration = program.relations.get(atom.relation)
            is_ours = declaration and self.library.is_bundled(declaration.name.span) and atom.relation not in defined
            if not declaration or (is_ours and atom.relation in self.library.lacking):
                raise self.unknown(atom.relation, atom.span, program)
        check_atoms(program, literals)

    def unknown(self, name: str, span: Span | None, program: Program) -> LoomlogError:
        if name in RACES:
            return LoomlogError("question", f"`{name}` can only be asked in a goal, about flat graphs of MLIR", span)
        if isinstance(self.library, RaceLibrary):
            advice = did_you_mean(name, self.library.public) or "ask about it in a goal of its own"
            return LoomlogError("question", f"a goal about races has no relation `{name}`", span, help=advice)
        languages = (each for each in LANGUAGE_NAMES if each != self.library.language)
        others = [shared_library(each, self.library.folder, ()) for each in languages]
        homes = [
            LANGUAGE_NAMES[each.language] for each in others if name in each.bundled.relations.keys() - each.lacking
        ]
        if homes:
            message = f"{LANGUAGE_NAMES[self.library.language]} has no relation `{name}`"
            return LoomlogError("question", message, span, notes=[f"it exists for {' and '.join(homes)}"])
        known = program.relations.keys() - self.library.lacking
        hint = did_you_mean(name, known & {*self.library.public}) or did_you_mean(name, known)
        return LoomlogError("question", f"there is no relation `{name}`", span, help=hint)

    def define(self, text: str) -> None:
        """Adds rules and declarations, or nothing if one is wrong. A new head is declared from its rule's types."""
        source = Source("<rule>", text)
        tokens = tokens_of(source)
        if tokens and not any(token.kind == "directive" for token in tokens):
            tokens = [*self._declarations(parse_rules(source)), *tokens]
        self.model.revise(*self._checked([*self._typed, *tokens]))
        self._typed += tokens
        vars(self).pop("prover", None)

    def _declarations(self, rules: Sequence[Rule]) -> Iterator[Token]:
        program = self.model.program
        for name in dict.fromkeys(rule.head.relation for rule in rules if rule.head.relation not in program.relations):
            first = next(rule for rule in rules if rule.head.relation == name)
            self._check_relations(program, first.body)
            rule = resolve_scopes(with_numbers(first, self.names, self.model.types))
            check_grounding(rule.body, rule.head.arguments)
            yield from tokens_of(Source("<rule>", declaration_for(rule, self.model.types, program.types)))

    def _goals(self, text: str) -> Iterator[Goal]:
        self.model.trim()  # only between questions, since a proof needs the same rows from start to end
        source = Source("<goal>", text)
        span, types, bodies = Span(source, 0, len(text.rstrip())), self.model.types, parse_goal(source)
        head = as_rule([literal for body in bodies for literal in body], span).head
        for body in bodies:
            self._check_relations(self.model.program, body)
            literals = with_lines(body, self._flat_accesses) if isinstance(self.library, RaceLibrary) else body
            rule = with_numbers(Rule(head, literals, span), self.names, types)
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
        for goal in list(self._goals(text)):
            columns = list(goal.wanted.values())
            found |= {row[1:]: columns for row in self.model.solve(goal)}
        try:
            order = sorted(found)
        except TypeError:  # `nil`, or alternatives of several types
            order = sorted(found, key=repr)
        return Answers(list(goal.wanted), [self.names.row(row, found[row], self.model.types) for row in order])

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

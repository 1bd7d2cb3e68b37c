"""The rules that questions run against: ours for one language, then the user's."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path

from loomlog.backend.analysis import BUNDLED
from loomlog.backend.analysis.interface import program_path, require_interface
from loomlog.backend.analysis.tables import read_tables, table_path
from loomlog.datalog.fact_files import placed_rows
from loomlog.datalog.language.lexer import Lexer, Token, tokens_in
from loomlog.datalog.parse_cache import parse_segments_cached
from loomlog.datalog.parser import parse_tokens
from loomlog.datalog.syntax import Program, Relation, Row, joined, positive_atoms
from loomlog.datalog.types import Types
from loomlog.diagnostics import Source, Span
from loomlog.files import read_source
from loomlog.frontend.stated import stated_for
from loomlog.frontend.subject import Language
from loomlog.questions.rule_files import RuleFile

_HIDDEN = "bundled_"
_NOT_LOCAL = (".comp", ".init", ".pragma")  # text with these must be parsed together with ours


class Library:
    """`folder` is a folder of rules, and `own` are the user's files. The `program` is by default the language's."""

    def __init__(
        self, language: Language, folder: Path = BUNDLED, own: Sequence[RuleFile] = (), program: str | None = None
    ) -> None:
        require_interface(folder)
        self.language, self.folder = language, folder
        self._lexer = Lexer([self.folder], ())
        self._segments = self._lexer.segments(read_source(program_path(folder, f"questions/{program or language}")))
        self.bundled = parse_segments_cached(self._segments, self._lexer.sources)
        self._own = [token for file in own for token in self._lexer.tokens(file.source)[:-1]]
        self.is_checked = not own  # by a session, since references in the rules need an input
        directives = self.bundled.directives
        ours = [
            d for d in directives if d.kind == "input" or Path(d.relation.span.source.name).parent.name == "questions"
        ]
        self.public = list(dict.fromkeys(directive.relation.text for directive in ours))

    @cached_property
    def _bundled(self) -> list[Token]:
        return tokens_in(self._segments)[:-1]

    def program(self, typed: Sequence[Token] = ()) -> Program:
        """A copy, which the caller may change."""
        program = self._with([*self._own, *typed]) if typed else self._with_own
        return replace(program, rules=list(program.rules), relations=dict(program.relations))

    @cached_property
    def _with_own(self) -> Program:
        return self._with(self._own)

    def _with(self, own: Sequence[Token]) -> Program:
        """A name of ours that is not public gives way to the user's, so that a new release breaks no rules."""
        if not own:
            return self.bundled
        declared = {name.text for before, name in pairwise(own) if before.text == ".decl"}
        taken = declared & self.bundled.relations.keys() - {*self.public}
        last = own[-1].span
        end = Token("end", "", last._replace(start=last.end))
        if not any(token.text in _NOT_LOCAL for token in own):
            more = parse_tokens([*own, end], [])
            if not _share_a_name(self.bundled, more):
                return joined(self.bundled, more)
        bundled = [
            token._replace(text=_HIDDEN + token.text) if token.text in taken and after.text == "(" else token
            for token, after in pairwise([*self._bundled, self._bundled[0]])
        ]
        return parse_tokens([*bundled, *own, end], self._lexer.sources)

    def is_bundled(self, span: Span) -> bool:
        return span.source in self._sources

    @cached_property
    def _sources(self) -> set[Source]:
        return {segment.source for segment in self._segments}

    def place(self, span: Span) -> str:
        """A bundled file is named from the rules folder."""
        name = os.path.relpath(span.source.name, self.folder) if self.is_bundled(span) else span.source.name
        return f"{name}:{span.position[0]}"

    @cached_property
    def tables(self) -> dict[str, list[Row]]:
        return read_tables(self.bundled, Types(self.bundled), self.folder)

    def place_of_row(self, table: str, row: Row) -> str:
        source = read_source(table_path(self.folder, table))
        rows = placed_rows(source, Types(self.bundled).primitives(table), {})
        return f"tables/{table}.facts:{source.position(next(start for each, start in rows if each == row))[0]}"

    @cached_property
    def lacking(self) -> set[str]:
        """What is declared, but could never have a row for this language."""
        rules, possible = self.bundled.rules, {*self.bundled.named_by("input")}
        possible &= {*stated_for(self.language), *self.tables}
        needs = [(rule.head.relation, {atom.relation for atom in positive_atoms(rule.body)}) for rule in rules]
        while more := {name for name, needed in needs if needed <= possible} - possible:
            possible |= more
        return {name for name in self.bundled.relations if name not in possible and not name.startswith("diagnostic")}


def _share_a_name(one: Program, other: Program) -> bool:
    pairs = ((one.types, other.types), (one.relations, other.relations), (one.functors, other.functors))
    return any(first.keys() & second.keys() for first, second in pairs)


def shared_library(language: Language, folder: Path, own: Sequence[RuleFile], program: str | None = None) -> Library:
    """For many inputs, so that the rules are read and checked once."""
    return _library(language, folder, tuple((source.name, source.text) for source, *_ in own), program or language)


@lru_cache(maxsize=8)
def _library(language: Language, folder: Path, own: tuple[tuple[str, str], ...], program: str) -> Library:
    return Library(language, folder, [RuleFile(Source(*each)) for each in own], program)


def sentence_of(relation: Relation) -> str:
    """The `///` comment above its declaration."""
    source, line = relation.name.span.source, relation.name.span.position[0]
    lines: list[str] = []
    while line > 1 and (found := re.match(r"\s*///(.*)", source.line(line := line - 1))):
        lines.insert(0, found[1].strip())
    return " ".join(lines)


def signature_of(relation: Relation) -> str:
    return f"{relation.name.text}({', '.join(f'{column.name}: {column.type.text}' for column in relation.columns)})"

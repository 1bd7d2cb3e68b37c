"""The rules that questions run against: ours for one language, then the user's."""

import os
import re
from collections.abc import Sequence
from copy import copy
from functools import cached_property, lru_cache
from pathlib import Path

from loomlog.backend.analysis import BUNDLED, Rules
from loomlog.backend.analysis.interface import program_path, require_interface
from loomlog.backend.analysis.tables import read_tables, table_path
from loomlog.datalog.fact_files import placed_rows
from loomlog.datalog.language.lexer import Lexer, Token
from loomlog.datalog.parse_cache import parse_segments_cached
from loomlog.datalog.parser import parse_tokens
from loomlog.datalog.syntax import Program, Relation, Row, positive_atoms
from loomlog.datalog.types import Types
from loomlog.diagnostics import Source, Span
from loomlog.files import read_source
from loomlog.frontend.stated import stated_for
from loomlog.frontend.subject import Language
from loomlog.questions.linking import Linked, Scope, link
from loomlog.questions.rule_files import RuleFile, languages_of
from loomlog.questions.vocabulary import Vocabulary

_Texts = tuple[tuple[str, str, str | None, tuple[str, ...]], ...]

_HELPERS = ("helpers.dl", "annotations.dl")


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
        self._take(own)
        places = [(each, Path(each.relation.span.source.name)) for each in self.bundled.directives]
        ours = [each for each, path in places if each.kind == "input" or path.parent.name == "questions"]
        self.public = list(dict.fromkeys(directive.relation.text for directive in ours))
        # Only users' rules need these, so they are neither observed nor computed unasked, and give way to the user's.
        self.helpers = {each.relation.text for each, path in places if path.name.endswith(_HELPERS)}
        self.reserved = {*self.public} - self.helpers

    def _take(self, own: Sequence[RuleFile]) -> None:
        self.own = own
        self.is_checked = not own  # by a session, since references in the rules need an input
        self.owners: dict[Source, RuleFile] = {}  # of the user's texts that have been read, also the included ones

    def with_rules(self, own: Sequence[RuleFile]) -> "Library":
        """In the place of those that it has. Ours are not read again."""
        other = copy(self)
        other.tables, other.lacking = self.tables, self.lacking
        for name in ("_scopes", "linked"):
            vars(other).pop(name, None)
        other._take(own)
        return other

    @cached_property
    def _scopes(self) -> tuple[Lexer, Program, list[Scope]]:
        """The files that share their relations, with the lexer that read them, and those that do not."""
        lexer, named = self._new_lexer(), [file for file in self.own if not file.folder]
        shared = self._parsed(named, lexer)
        files = (file for file in self.own if file.folder)
        return lexer, shared, [Scope(Path(file.name).stem, self._parsed([file], self._new_lexer())) for file in files]

    def _new_lexer(self) -> Lexer:
        return self._lexer.fork(lambda source: self.language in languages_of(source))

    def _parsed(self, files: Sequence[RuleFile], lexer: Lexer) -> Program:
        tokens: list[Token] = []
        for file in files:
            try:
                tokens += lexer.tokens(file.source)[:-1]
            finally:
                self.owners |= {source: file for source in lexer.sources if source not in self.owners}
        return parsed(tokens)

    def lexer(self) -> Lexer:
        """For what is typed after the user's files."""
        return self._scopes[0].fork()

    @property
    def own_programs(self) -> list[Program]:
        """As they are written, one for each scope."""
        return [self._scopes[1], *(scope.program for scope in self._scopes[2])]

    @cached_property
    def linked(self) -> Linked:
        return link(self.bundled, self.reserved, *self._scopes[1:]) if self.own else Linked(self.bundled)

    def vocabulary(self, program: Program) -> Vocabulary:
        """Of our rules with some of the user's."""
        return Vocabulary(program, {*self.bundled.named_by("input")}, self.tables, self.language)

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


def parsed(tokens: Sequence[Token]) -> Program:
    if not tokens:
        return Program()
    last = tokens[-1].span
    return parse_tokens([*tokens, Token("end", "", last._replace(start=last.end))], [])


def shared_library(language: Language, folder: Path, own: Sequence[RuleFile], program: str | None = None) -> Library:
    """For many inputs, so that the rules are read and checked once."""
    return _library(language, folder, _texts(own), program or language, None)


def library_for(language: Language, rules: Rules, own: Sequence[RuleFile], program: str | None = None) -> Library:
    """The same, but a copy of our rules may be edited between two calls of the API, so it is read for each `Rules`."""
    return _library(
        language, rules.folder, _texts(own), program or language, None if rules.folder == BUNDLED else rules
    )


def _texts(own: Sequence[RuleFile]) -> _Texts:
    return tuple((file.name, file.source.text, file.folder, file.included) for file in own)


@lru_cache(maxsize=8)
def _bundled(language: Language, folder: Path, program: str, _reading: Rules | None) -> Library:
    return Library(language, folder, (), program)


@lru_cache(maxsize=64)
def _library(language: Language, folder: Path, own: _Texts, program: str, reading: Rules | None) -> Library:
    bundled = _bundled(language, folder, program, reading)
    return bundled.with_rules([RuleFile(Source(*each[:2]), *each[2:]) for each in own]) if own else bundled


def sentence_of(relation: Relation) -> str:
    """The `///` comment above its declaration."""
    source, line = relation.name.span.source, relation.name.span.position[0]
    lines: list[str] = []
    while line > 1 and (found := re.match(r"\s*///(.*)", source.line(line := line - 1))):
        lines.insert(0, found[1].strip())
    return " ".join(lines)


def signature_of(relation: Relation) -> str:
    return f"{relation.name.text}({', '.join(f'{column.name}: {column.type.text}' for column in relation.columns)})"

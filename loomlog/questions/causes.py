"""Puts a question to `rules/questions/causes/`, and words what that finds with the input's own names and lines."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from loomlog.backend.analysis.interface import program_path
from loomlog.backend.analysis.obstacles import Mention
from loomlog.datalog.asking.conditions import ANY, Fact
from loomlog.datalog.engine import Engine
from loomlog.datalog.language.lexer import Lexer
from loomlog.datalog.language.strata import needs_of, reachable
from loomlog.datalog.parse_cache import parse_segments_cached
from loomlog.datalog.syntax import Program, Row, Variant, joined
from loomlog.diagnostics import Label, Source, Span, counted
from loomlog.files import read_source
from loomlog.frontend.mlir.advice import noalias_in
from loomlog.questions.library import Library
from loomlog.questions.names import Part
from loomlog.questions.phrases import NOALIAS, PHRASES, Phrase
from loomlog.questions.races import RACES, RaceLibrary
from loomlog.questions.session import Session

TOPICS = {  # the file that has the causes of each relation
    **dict.fromkeys(["effect", "is_memory_access"], "effects"),
    **dict.fromkeys(["root", "root_of", "separate", "may_alias", "partition", "affects"], "storage"),
    **dict.fromkeys(["independent", "independent_iterations", "loop_carried"], "{language}_loops"),
    **dict.fromkeys(["waits_for", "waits_across", "must_precede"], "{language}_waits"),
    **dict.fromkeys(RACES, "races"),
    "first_address": "addresses",
}
_MOST_STEPS = 3
_VERBS = {"read": "reads", "write": "writes"}
_QUALIFIERS = re.compile(r"^@.*?::|(?<=.)@\d+(?::\d+)?(?:#\d+)?$")


@dataclass(frozen=True)
class Cause:
    """One thing about the input that the verdict rests on. `help` is an edit or a flag that removes it."""

    kind: str
    text: str
    labels: Sequence[Label] = ()
    help: str | None = None
    consequence: str | None = None


def causes_of(session: Session, fact: Fact, holds: bool) -> list[Cause]:
    """The user's rules may add facts of the input. If they add conclusions, our causes might not be the ones."""
    library, topic, extended = session.library, TOPICS.get(fact.relation), session.extended
    inputs = {name for name in library.bundled.named_by("input") if not session.is_own(name)}
    if not topic or session.is_own(fact.relation) or fact.relation in session.model.users_of(extended - inputs):
        return []
    if isinstance(library, RaceLibrary) and "{language}" in topic:
        return []
    engine, needed = _engine(library, topic.format(language=library.language))
    facts = {name: session.model.facts.get(name, []) for name in inputs & needed}
    found = engine.run(
        facts | {name: session.rows(name) for name in extended & inputs} | _question(session, fact, holds)
    )
    return _Writer(session, engine, found).causes()


def cause_program(library: Library, topic: str) -> Program:
    """The library's own rules, which are not read again, and then those of the `topic`."""
    base, lexer = library.bundled, Lexer((), ())
    sources = [source for source in base.sources if library.is_bundled(Span(source, 0, 0))]
    for source in sources:
        lexer.segments(Source(source.name, ".once"))
    segments = lexer.segments(read_source(program_path(library.folder, f"questions/causes/{topic}")))
    more = parse_segments_cached(segments, lexer.sources[len(sources) :])
    return joined(replace(base, sources=sources), more)


@lru_cache(maxsize=16)
def _engine(library: Library, topic: str) -> tuple[Engine, set[str]]:
    """With the relations that it needs, and without the other rules, which would be checked all the same."""
    program, wanted = cause_program(library, topic), ["cause", "step_towards", "access"]
    needed = reachable(needs_of(program.rules), wanted)
    rules = [rule for rule in program.rules if rule.head.relation in needed]
    return Engine(replace(program, rules=rules), wanted, optimize=False), needed


def _question(session: Session, fact: Fact, holds: bool) -> dict[str, list[Row]]:
    rows: dict[str, list[Row]] = defaultdict(list, asked=[(fact.relation, "holds" if holds else "fails")])
    columns, types = session.model.program.relations[fact.relation].columns, session.model.types
    cells = session.names.row(fact.row, types.columns[fact.relation], types)
    for column, number, cell in zip(columns, fact.row, cells, strict=True):
        if isinstance(cell, Part):
            rows["given_op" if cell.kind == "Op" else "given_value"].append((column.name, number))
        elif cell is not ANY:
            rows["given_word"].append((column.name, str(cell)))
    return rows


class _Writer:
    def __init__(self, session: Session, engine: Engine, found: Mapping[str, list[Row]]) -> None:
        self._names, self._language, self._found = session.names, session.library.language, found
        branches = engine.program.types["Cause"].branches
        self._fields = {branch.name.text: branch.fields for branch in branches}
        self._accesses, self._steps = defaultdict(list), defaultdict(list)
        for op, kind, pointer in sorted(found["access"]):
            self._accesses[op].append((kind, pointer))
        for value, step in sorted(found["step_towards"]):
            self._steps[value].append(step)

    def causes(self) -> list[Cause]:
        """In the order of their phrases, and then of the input. Of those that make the same point, only the first."""
        order, first = {key: position for position, key in enumerate(PHRASES)}, dict[object, Cause]()
        stated = [self._stated(cause) for (cause,) in self._found["cause"] if isinstance(cause, Variant)]
        for key, cells in sorted(stated, key=lambda each: (order[each[0]], *each[1].values())):
            phrase = PHRASES[key]
            point = frozenset(cells[name] for name in phrase.point or cells if name in cells)
            if (key, point) not in first:
                first[key, point] = self._worded(key, phrase, cells)
        return list(first.values())

    def _stated(self, cause: Variant) -> tuple[tuple[str, str], dict[str, Any]]:
        cells = {field.name: cell for field, cell in zip(self._fields[cause.branch], cause.fields, strict=True)}
        key = (cause.branch, str(cells.get("reason", "")))
        return key if key in PHRASES else (cause.branch, ""), cells

    def _worded(self, key: tuple[str, str], phrase: Phrase, cells: Mapping[str, Any]) -> Cause:
        parts = {field.name for field in self._fields[key[0]] if field.type.text in ("Op", "Value")}
        words = {name: self._mention(cell) if name in parts else cell for name, cell in cells.items()}
        if "distance" in cells:
            words["distance"] = counted(cells["distance"], "iteration")
        labels: dict[Span, Label] = {}
        for number, text in self._places(phrase, cells, words):
            if (node := self._names.node(number)) and node.span and not _is_constant(node):
                span = _first_line(node.span)
                labels[span] = labels[span] if span in labels and labels[span].text else Label(span, text)
        is_of_graph = self._language == "mlir" and labels
        words["noalias"] = noalias_in(next(iter(labels))) if is_of_graph else NOALIAS.get(self._language)
        kind = re.sub(r"(?<=.)(?=[A-Z])", " ", key[0]).lower() + f": {key[1]}" * bool(key[1])
        advice, consequence = (each and each.format_map(words) for each in (phrase.help, phrase.consequence))
        return Cause(kind, phrase.text.format_map(words), list(labels.values()), advice, consequence)

    def _places(self, phrase: Phrase, cells: Mapping[str, Any], words: Mapping[str, Any]) -> Iterator[tuple[int, str]]:
        for name, text in phrase.labels.items():
            yield cells[name], text.format_map(words) or self._action(cells[name])
        if phrase.traced:
            for step in self._steps[cells[phrase.traced]][-_MOST_STEPS:]:
                yield step, "passes through here"

    def _action(self, op: int) -> str:
        return " and ".join(f"{_VERBS[kind]} {self._mention(pointer)}" for kind, pointer in self._accesses[op])

    def _mention(self, number: int) -> Mention:
        node = self._names.node(number)
        assert node
        if node.kind == "Op" and not node.name.startswith("@"):
            return Mention(f"line {node.line}", node.line or 0)
        name = _QUALIFIERS.sub("", node.name)
        is_unnamed = node.kind == "Value" and name != node.name and name.startswith("%") and not _is_written(name, node)
        return Mention(None if is_unnamed else f"`{name}`", node.line or 0)


def _is_constant(node: Part) -> bool:
    """In LLVM IR, such as a global. Its span is only that of the function that uses it."""
    return node.kind == "Value" and not _QUALIFIERS.sub("", node.name).startswith("%")


def _is_written(name: str, node: Part) -> bool:
    """Otherwise the name was made up from an opcode."""
    return bool(node.span and name.partition("#")[0] in node.span.source.line(node.span.position[0]))


def _first_line(span: Span) -> Span:
    return span._replace(end=span.start + len(span.text.partition("\n")[0].rstrip()))

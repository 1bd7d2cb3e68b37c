"""Warnings about rules that are valid, but can hardly mean what they say."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache, partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from loomlog.datalog.feedback import empty_relations
from loomlog.datalog.language.lexer import pragmas_in, string_value
from loomlog.datalog.syntax import (
    Aggregate,
    Atom,
    Comparison,
    Constant,
    Literal,
    Program,
    Rule,
    Term,
    Variable,
    walk,
    walk_all,
)
from loomlog.diagnostics import SEVERITIES, Diagnostic, Label, LoomlogError, Source, Span, did_you_mean
from loomlog.languages import LANGUAGE_NAMES
from loomlog.questions.goals import is_reference
from loomlog.questions.library import Library, shared_library
from loomlog.questions.names import KINDS
from loomlog.questions.rule_files import LANGUAGE_PRAGMA, RuleFile, languages_of
from loomlog.questions.vocabulary import Bounds, Vocabulary, Words, bounds_of, holds, listed

Vocabularies = Callable[[], Iterable[Vocabulary]]  # one for each language, made only if the ones before will not do

_ADDITIONS = ("diagnostic_label", "diagnostic_note", "diagnostic_help", "remark_label", "remark_note", "remark_help")
_CODES: Sequence[Bounds] = ([("diagnostic", 1)], [("diagnostic_remark", 0)])
_MOST_LISTED = 16


class _Test(NamedTuple):
    """A rule wants `symbol` to be within one of the `bounds`."""

    symbol: str
    span: Span
    bounds: Sequence[Bounds]
    code: str
    message: str


def _warning(code: str, message: str, span: Span, help: str | None) -> Diagnostic:
    return Diagnostic("warning", code, message, [Label(span)], help=help)


@lru_cache(maxsize=64)
def mistakes_in_files(library: Library) -> list[Diagnostic]:
    """In the order of their text, and without those of our own files that they include."""
    if not library.own:
        return []
    program, found = library.linked.program, list[Diagnostic]()
    for file, rules in groupby(program.rules, lambda rule: library.owners.get(rule.span.source)):
        found += mistakes_in_rules([*rules], program, partial(_vocabularies, library, file)) if file else []
    found += [each for own in library.own_programs for each in ignored_outputs(own)]
    found += [each for source in library.owners for each in _misspelt_pragmas(source)]
    found += empty_relations(program, library.bundled.relations)
    sources = [source for source in library.owners if not Path(source.name).is_relative_to(library.folder)]
    found = [each for each in found if each.labels[0].span.source in sources]
    found.sort(key=lambda each: (sources.index(each.labels[0].span.source), each.labels[0].span.start))
    return list({str(each): each for each in found}.values())


def _vocabularies(library: Library, file: RuleFile) -> Iterator[Vocabulary]:
    """A symbol is no mistake if any language that the file is for can have it."""
    yield _vocabulary(library)
    for language in languages_of(file.source):
        with suppress(LoomlogError):  # the rules do not run on that language
            yield _vocabulary(shared_library(language, library.folder, [file] if file.folder else library.own))


@lru_cache(maxsize=64)
def _vocabulary(library: Library) -> Vocabulary:
    return library.vocabulary(library.linked.program)


def mistakes_in_rules(rules: Sequence[Rule], program: Program, vocabularies: Vocabularies) -> Iterator[Diagnostic]:
    yield from _lone_variables(rules)
    yield from _wrong_severities(rules)
    yield from impossible_symbols(rules, program, vocabularies)


def _misspelt_pragmas(source: Source) -> Iterator[Diagnostic]:
    for option, value in pragmas_in(source):
        if string_value(option) != LANGUAGE_PRAGMA and value and string_value(value) in LANGUAGE_NAMES:
            hint = f'did you mean "{LANGUAGE_PRAGMA}"?'
            yield _warning("datalog-ignored", f"the pragma {option.text} is ignored", option.span, hint)


def _lone_variables(rules: Iterable[Rule]) -> Iterator[Diagnostic]:
    """A rule counts as it is written, with all its heads and alternatives."""
    for _, written in groupby(rules, lambda rule: rule.span):
        uses: dict[str, set[Span]] = defaultdict(set)
        nodes = list(walk_all(literal for rule in written for literal in (rule.head, *rule.body)))
        for variable in (node for node in nodes if isinstance(node, Variable) and not is_reference(node.name)):
            uses[variable.name].add(variable.span)
        for name, (span, *others) in uses.items():
            if not others and not name.startswith("_"):
                hint, advice = did_you_mean(name, uses.keys() - {name}), f"any value will do, write `_{name}`"
                message = f"`{name}` is used only once in this rule, so it matches anything"
                yield _warning("datalog-singleton", message, span, f"{hint} If {advice}" if hint else f"if {advice}")


def ignored_outputs(own: Program) -> Iterator[Diagnostic]:
    for kind, name, _ in own.directives:
        if kind in ("output", "printsize"):
            message = f"`.{kind}` is ignored here: only `loomlog datalog` obeys it"
            advice = f"derive `diagnostic` from `{name.text}`, or ask for its rows with `loomlog query`"
            yield _warning("datalog-ignored", message, name.span, advice)


def impossible_symbols(rules: Iterable[Rule], program: Program, vocabularies: Vocabularies) -> Iterator[Diagnostic]:
    """The `rules` are in the `program`, or are goals."""
    tests = defaultdict(list)
    for test in (test for rule in rules for test in _tests(rule, program)):
        tests[test.span].append(test)
    for alternatives in tests.values():
        first, seen = alternatives[0], Words()
        for words in (
            each.within(bounds) for each in vocabularies() for test in alternatives for bounds in test.bounds
        ):
            if holds(words, first.symbol):
                break
            seen |= words
        else:
            if seen:  # or else the relation is empty, which is the mistake
                yield _warning(first.code, first.message, first.span, _nearest(first.symbol, seen))


def _wrong_severities(rules: Iterable[Rule]) -> Iterator[Diagnostic]:
    for head in (rule.head for rule in rules if rule.head.relation == "diagnostic"):
        for _, symbol, span in _symbols(head.arguments[:1]):
            if symbol not in SEVERITIES:
                hint = _nearest(symbol, frozenset(SEVERITIES))
                yield _warning("datalog-symbol", f"{span.text} is no severity", span, hint)


def _symbols(terms: Sequence[Term]) -> Iterator[tuple[int, str, Span]]:
    for at, term in enumerate(terms):
        if isinstance(term, Constant) and isinstance(term.value, str):
            yield at, term.value, term.span


def _tests(rule: Rule, program: Program) -> Iterator[_Test]:
    for _, code, span in _symbols(rule.head.arguments[:1]) if rule.head.relation in _ADDITIONS else ():
        yield _Test(
            code, span, _CODES, "datalog-label", f"no diagnostic has the code {span.text}, so this is never shown"
        )
    yield from _tests_in(rule.body, rule.head.arguments, (), program)


def _tests_in(
    body: Sequence[Literal], terms: Sequence[Term], outer: Sequence[Literal], program: Program
) -> Iterator[_Test]:
    def column(relation: str, at: int) -> str | None:
        """None for a part of the input, whose name is in quotes too."""
        columns = program.relations[relation].columns if relation in program.relations else ()
        is_symbol = at < len(columns) and columns[at].type.text not in KINDS
        return f"column `{columns[at].name}` of `{relation}`" if is_symbol else None

    for node in walk([*body, *terms]):
        if isinstance(node, Aggregate):
            yield from _tests_in(node.body, (), [*body, *outer], program)
        elif isinstance(node, Atom):
            for at, symbol, span in _symbols(node.arguments):
                if place := column(node.relation, at):
                    message = f"{place} never holds {span.text}"
                    yield _Test(symbol, span, [[(node.relation, at)]], "datalog-symbol", message)
        elif isinstance(node, Comparison) and node.operator in ("=", "!="):
            sides = (node.left, node.right)
            for at, symbol, span in _symbols(sides):
                columns = [each for each in bounds_of(sides[1 - at], [*body, *outer]) if isinstance(each, tuple)]
                if columns and all(column(*each) for each in columns):
                    message = f"`{sides[1 - at].span.text}` is never {span.text}, as {column(*columns[0])} gives it"
                    yield _Test(symbol, span, [[*columns]], "datalog-symbol", message)


def _nearest(symbol: str, words: Words) -> str | None:
    known, (stem, _, last) = {word.lower(): word for word in listed(words)}, symbol.rpartition(".")
    variants = [symbol.lower(), stem if stem.startswith("llvm.") else "", "" if known else f"%{symbol}"]
    close = [each for each in variants if each and holds(words, each)]
    close += [known[each] for each in get_close_matches(symbol.lower(), known, n=1)]
    namesakes = [word for word in known.values() if word.endswith(f".{last}")]  # in other dialects
    if close and not (close[0] in namesakes and namesakes[1:]):
        return f'did you mean "{close[0]}"?'
    others = [word for word in known.values() if word != "-"] if len(known) <= _MOST_LISTED else namesakes
    return "it can be " + ", ".join(f'"{word}"' for word in others[:_MOST_LISTED]) if others else None

"""The files that `--rules` names: finding them, and reading each for one language."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from loomlog.datalog.language.lexer import Lexer, pragmas_in, string_value, words_in
from loomlog.diagnostics import Diagnostic, LoomlogError, Source
from loomlog.files import Clash, read_source, refuse_unreadable
from loomlog.frontend.subject import Language
from loomlog.languages import LANGUAGE_NAMES

LANGUAGE_PRAGMA = "language"


class RuleFile(NamedTuple):
    """Files that are named one by one share their relations. One that is found in a `folder` keeps its own."""

    source: Source
    folder: str | None = None
    included: tuple[str, ...] = ()  # the texts, so that an edit to any of them makes this another file

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def texts(self) -> tuple[str, ...]:
        return self.source.text, *self.included

    def mentions(self, relation: str) -> bool:
        """Outside its comments and strings."""
        return any(relation in words_in(text) for text in self.texts if relation in text)

    def states(self, language: Language) -> bool:
        """It is for `language`, and not just for want of a pragma."""
        return self.is_for(language) and any(string_value(key) == LANGUAGE_PRAGMA for key, _ in pragmas_in(self.source))

    def is_for(self, language: Language) -> bool:
        """One with a faulty pragma is for all, so that the fault is told."""
        try:
            return language in languages_of(self.source)
        except LoomlogError:
            return True


class AboutRules(Diagnostic):
    """It is about the user's rules, and so comes once, however many inputs bring it out."""


def not_checked(name: str, file: RuleFile) -> str:
    return f"{name} was not checked by {file.name}"


def languages_of(source: Source) -> list[Language]:
    """Those of its `.pragma "language"`, or all."""
    stated = set()
    for option, value in pragmas_in(source):
        if string_value(option) == LANGUAGE_PRAGMA:
            words = {word.strip() for word in string_value(value).split(",")} if value else {""}
            if not words <= LANGUAGE_NAMES.keys():
                message = 'the language of a file of rules is "mlir", "llvm" or "asm"'
                raise LoomlogError("rules", message, (value or option).span, help="for several, repeat the line")
            stated |= words
    return [language for language in LANGUAGE_NAMES if language in stated or not stated]


def read_rule_files(paths: Iterable[str | os.PathLike[str]], bundled: Path) -> tuple[RuleFile, ...]:
    """What they include is read here too, as no other process knows the command's outputs."""
    found: dict[str, RuleFile] = {}
    for given in (os.fspath(path) for path in paths):
        folder = given if os.path.isdir(given) else None  # noqa: PTH112, which can raise
        if not (names := rule_paths_in(given) if folder else [given]):
            raise LoomlogError("file", f"{given} has no `.dl` file")
        for name in names:
            if (real := os.path.realpath(name)) not in found or not folder:
                source = read_source(name)
                found[real] = RuleFile(source, folder, _included_by(source, bundled))
    return tuple(found.values())


def rule_paths_in(folder: str) -> list[str]:
    """At any depth, by name, without what is hidden."""
    paths = []
    for parent, inner, names in os.walk(folder, onerror=refuse_unreadable):
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        paths += [str(Path(parent, name)) for name in sorted(names) if name.endswith(".dl") and name[0] != "."]
    return paths


def _included_by(source: Source, bundled: Path) -> tuple[str, ...]:
    lexer = Lexer([bundled], ())
    try:
        lexer.segments(source)
    except Clash:
        raise
    except LoomlogError:  # it is reported with the inputs that it stops
        pass
    return tuple(each.text for each in lexer.sources[1:] if not Path(each.name).is_relative_to(bundled))

"""Datalog text to tokens, with included files spliced in."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, starmap
from pathlib import Path
from typing import NamedTuple

from loomlog.diagnostics import LoomlogError, Source, Span
from loomlog.files import is_present, read_source

MAX_INCLUDE_DEPTH = 32

_DIRECTIVES = (
    "decl|type|input|output|printsize|include|once|comp|init|functor|pragma|plan|limitsize|override|lattice"
    "|number_type|symbol_type"
)
_COMMENT = r"//[^\n]*+|/\*.*?\*/"
_STRING = r'"(?>[^"\\\n]+|\\.)*+"'  # before Python 3.11.5, `*+` needs an atomic group
_END_OF_DIRECTIVE = r"(?![\w?(.])"
_TOKEN = re.compile(
    rf"""
    \s*+(?>(?:{_COMMENT})\s*+)*+
    (?: (?P<name>choice-domain|[A-Za-z_?][\w?]*)
      | (?P<directive>\.(?:{_DIRECTIVES}){_END_OF_DIRECTIVE})
      | (?P<mark>:-|<:|<=|>=|!=|[-+*%^()\[\]{{}},.:;!<>=|$@]|/(?!\*))
      | (?P<address>[0-9]{{1,3}}(?:\.[0-9]{{1,3}}){{3}})
      | (?P<float>[0-9]+\.[0-9]+)
      | (?P<number>(?:0x[0-9a-fA-F]+|0b[01]+|[0-9]+)u?)
      | (?P<string>{_STRING})
      | (?P<end>\Z)
      | (?P<stray>/\*|.) (?:(?<=/\*).*|(?<=")[^\n]*)?
    )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_INCLUSION = rf"\.(?:include|once){_END_OF_DIRECTIVE}"
_NEXT_INCLUSION = re.compile(
    rf'(?>[^"/.]++|{_COMMENT}|{_STRING}|/(?!\*)|(?!{_INCLUSION})\.)*+(?P<directive>{_INCLUSION})', re.DOTALL | re.ASCII
)
_PRAGMA = re.compile(rf"{_COMMENT}|{_STRING}|\.pragma\s*(?P<option>{_STRING})(?:\s*(?P<value>{_STRING}))?", re.DOTALL)
_FOR_PREPROCESSOR = re.compile(r"^[ \t]*#|\b(?:__LINE__|__FILE__|RAM_DOMAIN_SIZE)\b", re.MULTILINE)
_UNCLOSED = {'"': "this string is never closed", "/*": "this comment is never closed"}
_ESCAPES = dict(zip("\"'\\abfnrtv", "\"'\\\a\b\f\n\r\t\v", strict=True))


class Token(NamedTuple):
    kind: str
    text: str
    span: Span


class Lexer:
    """`sources` gathers all the text that went into the tokens. With `use_cache`, macros are expanded only once."""

    def __init__(self, include_folders: Sequence[Path], macros: Sequence[str], *, use_cache: bool = False) -> None:
        self.sources: list[Source] = []
        self._folders, self._macros, self._use_cache = include_folders, macros, use_cache
        self._included_once: set[object] = set()
        self._is_wanted: Callable[[Source], bool] = lambda _: True

    def fork(self, is_wanted: Callable[[Source], bool] | None = None) -> "Lexer":
        """Goes on from here, apart from this one. A file that is not wanted is skipped, with all that it includes."""
        other = Lexer(self._folders, self._macros, use_cache=self._use_cache)
        other._included_once, other._is_wanted = {*self._included_once}, is_wanted or self._is_wanted
        return other

    def tokens(self, source: Source) -> list[Token]:
        return tokens_in(self.segments(source))

    def segments(self, source: Source) -> list[Span]:
        """The text to be scanned, in order, with included files spliced in. The last one is empty, and is the end."""
        end = len(source.text.rstrip())
        return [*self._file(source, 0), Span(source, end, end)]

    def _file(self, source: Source, depth: int) -> Iterator[Span]:
        self.sources.append(source)
        if not self._is_wanted(source):
            return
        pieces = [source]
        if self._macros or _needs_preprocessor(source.text):
            from loomlog.datalog.language.expansions import expanded, expanded_cached

            pieces = (expanded_cached if self._use_cache else expanded)(source, self._folders, self._macros)
            self.sources += pieces
            skipped = {piece.name for piece in pieces if not self._is_wanted(piece)}
            pieces = [piece for piece in pieces if piece.name not in skipped]
        for piece in pieces:
            start, latest = 0, max(map(piece.text.rfind, (".include", ".once")))  # mostly near the top
            while start <= latest and (found := _NEXT_INCLUSION.match(piece.text, start)):
                yield Span(piece, start, found.start("directive"))
                if found["directive"] == ".once":
                    self._included_once.add(_identity(piece.name))
                    start = found.end()
                else:
                    directive = Token("directive", found["directive"], Span(piece, *found.span("directive")))
                    name = next(scan(piece, found.end()), directive)
                    yield from self._include(name, depth)
                    start = name.span.end
            yield Span(piece, start, len(piece.text))

    def _include(self, name: Token, depth: int) -> Iterator[Span]:
        """Most files are included already, and a `Path` would cost more than finding that out."""
        if name.kind != "string":
            raise LoomlogError("datalog-syntax", "expected a file name in quotes after `.include`", name.span)
        folders = (os.path.dirname(name.span.source.name), *map(str, self._folders))  # noqa: PTH120
        candidates = [os.path.join(folder, string_value(name)) for folder in folders]  # noqa: PTH118
        path = next(filter(is_present, candidates), candidates[0]) if self._folders else candidates[0]
        if _identity(path) in self._included_once:
            return
        if depth == MAX_INCLUDE_DEPTH:
            message = f"files are included more than {MAX_INCLUDE_DEPTH} deep"
            raise LoomlogError("limit", message, name.span, help="a file that includes itself needs `.once`")
        yield from self._file(read_source(Path(path), name.span), depth + 1)


def _identity(path: str | Path) -> object:
    """The same under all the names of a file."""
    try:
        found = os.stat(path)  # noqa: PTH116
    except OSError:
        return os.path.realpath(path)
    return found.st_dev, found.st_ino


def _needs_preprocessor(text: str) -> bool:
    may_need = "#" in text or "E__" in text or "RAM_" in text
    return may_need and bool(_FOR_PREPROCESSOR.search(text))


def tokens_in(segments: Sequence[Span]) -> list[Token]:
    """What is no token has the kind "stray", so that the parser can report it and go on."""
    return [*chain.from_iterable(starmap(_scan, segments)), Token("end", "", segments[-1])]


def scan(source: Source, start: int = 0) -> Iterator[Token]:
    for token in _scan(source, start, len(source.text)):
        if token.kind == "stray":
            raise stray_error(token)
        yield token


def stray_error(token: Token) -> LoomlogError:
    return LoomlogError("datalog-syntax", _UNCLOSED.get(token.text, f"unexpected character {token.text!r}"), token.span)


def _scan(source: Source, start: int, end: int) -> Iterator[Token]:
    new = tuple.__new__  # a named tuple's own constructor is a Python function, and takes twice as long
    text = source.text
    for found in _TOKEN.finditer(text, start, end):
        kind = found.lastgroup or "end"
        if kind == "end":
            return
        first, last = found.span(kind)
        yield new(Token, (kind, text[first:last], new(Span, (source, first, last))))


def words_in(text: str) -> set[str]:
    """The names in a text that need not be preprocessed or valid."""
    return {found["name"] for found in _TOKEN.finditer(text) if found["name"]}


def pragmas_in(source: Source) -> Iterator[tuple[Token, Token | None]]:
    """The option and the value of each, in a text that need not be preprocessed or valid."""
    for found in _PRAGMA.finditer(source.text) if ".pragma" in source.text else ():
        if found["option"]:
            option, value = (Token("string", found[at], Span(source, *found.span(at))) for at in ("option", "value"))
            yield option, value if found["value"] else None


def string_value(token: Token) -> str:
    def unescape(escape: re.Match[str]) -> str:
        if escape[1] not in _ESCAPES:
            raise LoomlogError("datalog-syntax", f"unknown escape `{escape[0]}` in a string", token.span)
        return _ESCAPES[escape[1]]

    text = token.text[1:-1]
    return re.sub(r"\\(.)", unescape, text, flags=re.DOTALL) if "\\" in text else text

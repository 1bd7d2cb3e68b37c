"""Gives pcpp only the directives and the lines that use a macro. It is slow, and most of a program is neither."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pcpp

from loomlog.datalog.machine.cache import checksum

_UNREAD, _OUTPUT = "unread", "output"  # the types of tokens that are whole lines

# These find the ends of things exactly where pcpp's lexer does. Before Python 3.11.5, `*+` needs an atomic group.
_BLOCK_COMMENT = r"/\*.*?\*/"
_COMMENT = rf"//[^\n]*+|{_BLOCK_COMMENT}"
_QUOTED = r""""(?>[^"\\\n]|\\.)*+"|'(?>[^'\\\n]|\\.)*+'"""
_INTEGER = r"(?:0[xX][0-9a-fA-F]+|\d+)(?:[uU][lL]?|[lL][uU]?)?"
_LINE = rf"""(?!\Z)(?>[^"'/\\\n]++|{_QUOTED}|{_COMMENT}|\\\n|[^\n])*+\n?"""
_DIRECTIVE_START = rf"(?>[ \t]|\\\n|{_BLOCK_COMMENT})*+#(?!#)"

_LINES = re.compile(_LINE, re.DOTALL)
_PARTS = re.compile(rf"((?>(?!{_DIRECTIVE_START}){_LINE})++)|({_LINE})", re.DOTALL)
_NAMES = re.compile(rf"([A-Za-z_]\w*+)|{_INTEGER}|{_COMMENT}|{_QUOTED}", re.DOTALL)
_COMMENTS = re.compile(rf"{_COMMENT}|{_QUOTED}", re.DOTALL)
_MAY_OPEN = re.compile(rf"(?>[ \t]|\\\n|{_COMMENT})*+(?:[(\n]|\Z)", re.DOTALL)
_BUILT_IN = frozenset({"__LINE__", "__COUNTER__"})  # pcpp has the others among its macros


class Token:
    """As pcpp's own, which takes ten times as long to copy."""

    __slots__ = ("expanded_from", "lexer", "lineno", "source", "type", "value")
    expanded_from: list[str]

    def __init__(self, type: str, value: str, lineno: int, source: str) -> None:
        self.type, self.value, self.lineno, self.source = type, value, lineno, source

    def __copy__(self) -> "Token":
        other = Token(self.type, self.value, self.lineno, self.source)
        if hasattr(self, "expanded_from"):
            other.expanded_from = self.expanded_from
        return other


class MacroLinesPreprocessor(pcpp.Preprocessor):  # type: ignore[misc]
    """Each token that it gives is whole lines of output. Those that an `earlier` run made are not made again."""

    def __init__(self, earlier: Mapping[bytes, str]) -> None:
        self._has_unpaired_bracket = False  # in a macro, so the text does not show where a call ends
        self._definitions = b""  # a checksum of all `#define` and `#undef` so far
        super().__init__()
        self._definitions = b""  # without the time, which pcpp has just defined
        self.auto_pragma_once_enabled = False  # it skips a file even after `#undef` of its guard
        self._earlier, self.outputs = earlier, dict[bytes, str]()

    def define(self, tokens: str | list[Token]) -> None:
        super().define(tokens)
        parts = self.tokenize(tokens) if isinstance(tokens, str) else tokens
        self._has_unpaired_bracket |= _open_brackets(parts, 0) > 0
        self._definitions = self._key("define", [part.value for part in parts])

    def undef(self, tokens: list[Token]) -> None:
        super().undef(tokens)
        self._definitions = self._key("undef", tokens[0].value)

    def _key(self, *description: object) -> bytes:
        return checksum(self._definitions + ascii(description).encode())

    def group_lines(self, text: str, path: str) -> Iterator[list[Token]]:
        """The lines between two directives are as one. Its empty first token stays where `#if` drops the rest."""
        number = 1
        for lines, directive in _PARTS.findall("\n".join(map(str.rstrip, text.splitlines()))):
            if lines:
                yield [Token(self.t_LINECONT, "", number, path), Token(_UNREAD, lines, number, path)]
            else:
                yield self._tokens(directive, number, path)
            number += (lines or directive).count("\n")

    def _tokens(self, line: str, number: int, path: str) -> list[Token]:
        (tokens,) = super().group_lines(line + "\n", path)
        return [Token(token.type, token.value, token.lineno + number - 1, path) for token in tokens]

    def expand_macros(self, tokens: list[Token], expanding_from: Sequence[str] = ()) -> Any:
        if not (unread := [token for token in tokens if token.type == _UNREAD]):
            return super().expand_macros(tokens, [*expanding_from])
        first, counter = unread[0], self.countermacro
        key = self._key(first.source, [(part.lineno, part.value) for part in unread])
        text = self._earlier.get(key) or on_their_lines(self._expanded(unread), first.lineno)
        if self.countermacro == counter:
            self.outputs[key] = text
        return [Token(_OUTPUT, text, first.lineno, first.source)]

    def _expanded(self, unread: list[Token]) -> Iterator[tuple[int, str]]:
        """A line with a macro is expanded together with all that may be its arguments."""
        pending: list[Token] = []
        depth = 0
        for part in unread:
            if not pending and not self._needs_pcpp(part.value):
                yield part.lineno, _without_comments(part.value)
                continue
            number = part.lineno
            for line in _LINES.findall(part.value):
                if pending and not depth and not self._has_unpaired_bracket and not _MAY_OPEN.match(line):
                    yield from self._by_pcpp(pending)
                    pending = []
                if pending or self._needs_pcpp(line):
                    tokens = self._tokens(line, number, part.source)
                    depth = _open_brackets(tokens, depth)
                    pending += tokens
                else:
                    yield number, _without_comments(line)
                number += line.count("\n")
        yield from self._by_pcpp(pending)

    def _by_pcpp(self, tokens: list[Token]) -> list[tuple[int, str]]:
        for token in tokens:
            if token.type in self.t_COMMENT:
                token.type, token.value = self.t_SPACE, " "
        return [(token.lineno, token.value.replace("\n", " ")) for token in super().expand_macros(tokens)]

    def _needs_pcpp(self, text: str) -> bool:
        names = _NAMES.findall(text)
        return "\\\n" in text or not (self.macros.keys().isdisjoint(names) and _BUILT_IN.isdisjoint(names))


def on_their_lines(texts: Iterable[tuple[int, str]], line: int) -> str:
    """Joins texts that each have the number of their line, as a text that starts on `line`."""
    joined = []
    for number, text in texts:
        joined.append("\n" * (number - line) + text)
        line = max(line, number) + text.count("\n")
    return "".join(joined)


def _open_brackets(tokens: list[Token], depth: int) -> int:
    for token in tokens:
        if token.value == "(":
            depth += 1
        elif token.value == ")" and depth:
            depth -= 1
    return depth


def _without_comments(lines: str) -> str:
    """A comment is a space, and so is the end of a line."""

    def blank(found: re.Match[str]) -> str:
        return {"//": "  ", "/*": " " + "\n" * found[0].count("\n")}.get(found[0][:2], found[0])

    spaced = lines.removesuffix("\n").replace("\n", " \n") + " "
    return _COMMENTS.sub(blank, spaced) if "/" in spaced else spaced

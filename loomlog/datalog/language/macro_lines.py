"""Gives pcpp only the directives and the lines that use a macro. It is slow, and most of a program is neither."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import pcpp

VERBATIM = "verbatim"  # the type of a token that is whole lines of output
_UNREAD = "unread"  # and of one that is whole lines of input

# These find the ends of things exactly where pcpp's lexer does.
_BLOCK_COMMENT = r"/\*.*?\*/"
_COMMENT = rf"//[^\n]*+|{_BLOCK_COMMENT}"
_QUOTED = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_INTEGER = r"(?:0[xX][0-9a-fA-F]+|\d+)(?:[uU][lL]?|[lL][uU]?)?"
_LINE = rf"""(?!\Z)(?:[^"'/\\\n]++|{_QUOTED}|{_COMMENT}|\\\n|[^\n])*+\n?"""
_DIRECTIVE_START = rf"(?:[ \t]|\\\n|{_BLOCK_COMMENT})*+#(?!#)"

_LINES = re.compile(_LINE, re.DOTALL)
_PARTS = re.compile(rf"((?:(?!{_DIRECTIVE_START}){_LINE})++)|({_LINE})", re.DOTALL)
_NAMES = re.compile(rf"([A-Za-z_]\w*+)|{_INTEGER}|{_COMMENT}|{_QUOTED}", re.DOTALL)
_COMMENTS = re.compile(rf"{_COMMENT}|{_QUOTED}", re.DOTALL)
_MAY_OPEN = re.compile(rf"(?:[ \t]|\\\n|{_COMMENT})*+(?:[(\n]|\Z)", re.DOTALL)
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
    def __init__(self) -> None:
        self._has_unpaired_bracket = False  # in a macro, so the text does not show where a call ends
        super().__init__()
        self.auto_pragma_once_enabled = False  # it skips a file even after `#undef` of its guard

    def define(self, tokens: str | list[Token]) -> None:
        super().define(tokens)
        parts = self.tokenize(tokens) if isinstance(tokens, str) else tokens
        self._has_unpaired_bracket |= _open_brackets(parts, 0) > 0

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
        unread = [token for token in tokens if token.type == _UNREAD]
        return self._expanded(unread) if unread else super().expand_macros(tokens, [*expanding_from])

    def _expanded(self, unread: list[Token]) -> Iterator[Token]:
        """A line with a macro is expanded together with all that may be its arguments."""
        pending: list[Token] = []
        depth = 0
        for part in unread:
            number, is_plain = part.lineno, not pending and not self._needs_pcpp(part.value)
            plain, lines = ([part.value], []) if is_plain else ([], _LINES.findall(part.value))
            for line in lines:
                if pending and not depth and not self._has_unpaired_bracket and not _MAY_OPEN.match(line):
                    yield from super().expand_macros(pending)
                    pending = []
                if not pending and not self._needs_pcpp(line):
                    plain.append(line)
                    continue
                if plain:
                    yield (before := _verbatim("".join(plain), number, part.source))
                    plain, number = [], number + before.value.count("\n") + 1
                tokens = self._tokens(line, number, part.source)
                depth, number = _open_brackets(tokens, depth), number + line.count("\n")
                pending += map(self._without_comment, tokens)
            if plain:
                yield _verbatim("".join(plain), number, part.source)
        yield from super().expand_macros(pending)

    def _needs_pcpp(self, text: str) -> bool:
        names = _NAMES.findall(text)
        return "\\\n" in text or not (self.macros.keys().isdisjoint(names) and _BUILT_IN.isdisjoint(names))

    def _without_comment(self, token: Token) -> Token:
        return Token(self.t_SPACE, " ", token.lineno, token.source) if token.type in self.t_COMMENT else token


def _open_brackets(tokens: list[Token], depth: int) -> int:
    for token in tokens:
        if token.value == "(":
            depth += 1
        elif token.value == ")" and depth:
            depth -= 1
    return depth


def _verbatim(lines: str, number: int, path: str) -> Token:
    """A comment is a space, and so is the end of a line."""

    def blank(found: re.Match[str]) -> str:
        return {"//": "  ", "/*": " " + "\n" * found[0].count("\n")}.get(found[0][:2], found[0])

    spaced = lines.removesuffix("\n").replace("\n", " \n") + " "
    return Token(VERBATIM, _COMMENTS.sub(blank, spaced), number, path)

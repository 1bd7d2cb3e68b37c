"""What every part of the parser needs: a place among the tokens."""

from collections.abc import Callable
from typing import NoReturn, TypeVar

from loomlog.datalog.language.lexer import Token, stray_error
from loomlog.datalog.language.signatures import RESERVED
from loomlog.datalog.syntax import Name
from loomlog.diagnostics import LoomlogError, Span

T = TypeVar("T")

_BRACKETS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


def unsupported(what: str, span: Span, help: str | None = None) -> NoReturn:
    raise LoomlogError("datalog-unsupported", f"{what} is not supported", span, help=help)


class Cursor:
    def __init__(self, tokens: list[Token]) -> None:
        self._tokens, self._position = tokens, 0
        self.next = self.last = tokens[0]

    def peek(self, distance: int) -> Token:
        return self._tokens[min(self._position + distance, len(self._tokens) - 1)]

    def take(self) -> Token:
        self.last = self.next
        if self.last.kind != "end":
            self._position += 1
            self.next = self._tokens[self._position]
        return self.last

    def accept(self, text: str) -> bool:
        return self.next.text == text and bool(self.take())

    def fail(self, wanted: str) -> NoReturn:
        self._refuse_stray()
        found = "the end of the text" if self.next.kind == "end" else f"`{self.next.text}`"
        raise LoomlogError("datalog-syntax", f"expected {wanted}, found {found}", self.next.span)

    def _refuse_stray(self) -> None:
        if self.next.kind == "stray":
            raise stray_error(self.next)

    def expect(self, text: str) -> Span:
        if not self.accept(text):
            self.fail(f"`{text}`")
        return self.last.span

    def since(self, start: Span) -> Span:
        return start.through(self.last.span)

    def name(self, wanted: str) -> Name:
        if self.next.kind != "name" or self.next.text in RESERVED:
            self.fail(wanted)
        token = self.take()
        return Name(token.text, token.span)

    def qualified_name(self, wanted: str) -> Name:
        name = self.name(wanted)
        while self.next.text == "." and self.peek(1).kind == "name":
            self.take()
            name = Name(f"{name.text}.{self.name(wanted).text}", self.since(name.span))
        return name

    def separated(self, item: Callable[[], T], separator: str = ",") -> tuple[T, ...]:
        items = [item()]
        while self.accept(separator):
            items.append(item())
        return tuple(items)

    def bracketed(self, item: Callable[[], T], brackets: str = "()") -> tuple[T, ...]:
        self.expect(brackets[0])
        items = () if self.next.text == brackets[1] else self.separated(item)
        if not self.accept(brackets[1]):
            self.fail(f"`,` or `{brackets[1]}`")
        return items

    def bracket_length(self) -> int:
        """The number of tokens from the bracket that is next through its partner."""
        length, depth = 1, 1
        while depth and (token := self.peek(length)).kind != "end":
            length, depth = length + 1, depth + _BRACKETS.get(token.text, 0)
        return length

    def skip_annotations(self) -> None:
        while self.next.text == "@" and self.peek(1 + (self.peek(1).text == "!")).text == "[":
            self.take()
            self.accept("!")
            for _ in range(self.bracket_length()):
                self._refuse_stray()
                self.take()

"""Datalog text to tokens."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from loomlog.diagnostics import LoomlogError, Source, Span

_DIRECTIVES = (
    "decl|type|input|output|printsize|include|once|comp|init|functor|pragma|plan|limitsize|override|lattice"
    "|number_type|symbol_type"
)
_TOKEN = re.compile(
    rf"""
      (?P<space>\s+|//[^\n]*|/\*.*?\*/)
    | (?P<open_comment>/\*)
    | (?P<directive>\.(?:{_DIRECTIVES})\b|\#[a-z]+)
    | (?P<float>[0-9]+\.[0-9]+)
    | (?P<number>(?:0x[0-9a-fA-F]+|0b[01]+|[0-9]+)u?)
    | (?P<name>choice-domain|[A-Za-z_?][\w?]*)
    | (?P<string>"(?:[^"\\\n]|\\.)*+")
    | (?P<mark>:-|<:|<=|>=|!=|[-+*/%^()\[\]{{}},.:;!<>=|$@])
    | (?P<stray>.)
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ESCAPES = dict(zip("\"'\\abfnrtv", "\"'\\\a\b\f\n\r\t\v", strict=True))


class Token(NamedTuple):
    kind: str
    text: str
    span: Span


def tokenize(source: Source) -> Iterator[Token]:
    for found in _TOKEN.finditer(source.text):
        kind = str(found.lastgroup)
        if kind == "space":
            continue
        token = Token(kind, found[0], Span(source, *found.span()))
        if kind == "open_comment" or token.text == '"':
            what = "string" if token.text == '"' else "comment"
            raise LoomlogError("datalog-syntax", f"this {what} is never closed", token.span)
        if kind == "stray":
            raise LoomlogError("datalog-syntax", f"unexpected character {token.text!r}", token.span)
        yield token
    end = len(source.text.rstrip())
    yield Token("end", "", Span(source, end, end))


def string_value(token: Token) -> str:
    def unescape(escape: re.Match[str]) -> str:
        if escape[1] not in _ESCAPES:
            raise LoomlogError("datalog-syntax", f"unknown escape `{escape[0]}` in a string", token.span)
        return _ESCAPES[escape[1]]

    return re.sub(r"\\(.)", unescape, token.text[1:-1], flags=re.DOTALL)

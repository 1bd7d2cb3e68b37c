"""The common tokens of MLIR by one regular expression. xDSL's lexer reads the others, and words the errors."""

import re
from typing import Any

from xdsl.utils.lexer import Input, Span, Token
from xdsl.utils.mlir_lexer import KIND_BY_PUNCTUATION_SPELLING, MLIRLexer, MLIRToken, MLIRTokenKind

BLANKS = r"(?>[ \t-\r]++|//[^\n]*+)*+"
VALUE_NAME = r"[0-9]++|[a-zA-Z$._-][a-zA-Z0-9$._-]*+"

_TOKEN = re.compile(
    rf"{BLANKS}(?:([:,()}}\[\]<>=+*?]|->|\{{(?!-))|(%(?:{VALUE_NAME}))|([a-zA-Z_][a-zA-Z0-9_$.]*+)|((?!0x)[0-9]++(?!\.)))"
)
_KINDS = (None, None, MLIRTokenKind.PERCENT_IDENT, MLIRTokenKind.BARE_IDENT, MLIRTokenKind.INTEGER_LIT)  # by group


class _Token(Token[MLIRTokenKind, str]):
    """The parser asks most tokens for their text many times, and for their span never."""

    text = ""

    def __init__(self, kind: MLIRTokenKind, text: str, end: int, input: Input[str]) -> None:
        self.kind, self.text, self._end, self._input = kind, text, end, input

    @property
    def span(self) -> Span[str]:  # type: ignore[override]
        span: Span[Any] = object.__new__(Span)  # it is frozen, so its constructor is slow
        span.__dict__.update(start=self._end - len(self.text), end=self._end, input=self._input)
        return span


class Lexer(MLIRLexer):
    # xDSL's own pattern takes exponential time on a string that is never closed.
    _unescaped_characters_regex = re.compile(r'"(?>[^"\\\n\v\f]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+"')

    def lex(self) -> MLIRToken:
        found = _TOKEN.match(self.input.content, self.pos)
        if found is None or (group := found.lastindex) is None:
            return super().lex()
        text = found[group]
        self.pos = found.end()
        return _Token(_KINDS[group] or KIND_BY_PUNCTUATION_SPELLING[text], text, self.pos, self.input)

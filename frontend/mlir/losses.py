"""What a file would lose if its printed form replaced it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Input
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRTokenKind

from loomlog.diagnostics import LoomlogError, Source, Span, counted
from loomlog.frontend.mlir.parser import parse
from loomlog.frontend.mlir.pieces import pieces
from loomlog.frontend.mlir.places import span_of

_ALIASES = (MLIRTokenKind.HASH_IDENT, MLIRTokenKind.EXCLAMATION_IDENT)
_NESTING = {"(": 1, ")": -1, "{": 1, "}": -1, "{-#": 1, "#-}": -1}
_ELSEWHERE = "write to another file, or to standard output"


def require_attributes_kept(module: ModuleOp, printed: str) -> None:
    """A custom form leaves some ops out, such as an empty `scf.yield`, whatever attributes they have."""
    for op, again in zip(module.walk(), parse(Source("<printed>", printed)).walk(), strict=True):
        for name in sorted(op.attributes.keys() - again.attributes.keys() - again.properties.keys()):
            raise _dropped(f"the attribute `{name}`", span_of(op), "add `--generic`, which keeps it")


def require_host_code_kept(skipped: Sequence[FuncOp]) -> None:
    for function in skipped:
        raise _dropped("this host code", span_of(function), _ELSEWHERE)


def require_text_kept(source: Source, printed: str) -> None:
    kept = Counter(span.text for _, span in _droppable(Source("", printed)))
    lost = []
    for what, span in _droppable(source):
        kept[span.text] -= 1
        if kept[span.text] < 0:
            lost.append((what, span))
    if not lost:
        return
    what, span = min(lost, key=lambda each: each[1].start)
    is_marker = any(marker == f"{span.text}\n" for marker, _ in pieces(source))
    notes = [f"it would also drop {counted(len(lost) - 1, 'other part')} of the text"] if lost[1:] else []
    raise _dropped(
        f"this {what}", span, "add `--split-input-file`, which keeps it" if is_marker else _ELSEWHERE, *notes
    )


def _dropped(what: str, span: Span, advice: str, *notes: str) -> LoomlogError:
    message = f"rewriting {span.source.name} in place would drop {what}"
    return LoomlogError("file", message, span, notes=notes, help=advice)


def _droppable(source: Source) -> Iterator[tuple[str, Span]]:
    """All that the IR has no room for."""
    depth, end, tokens, in_section = 0, 0, list(_tokens(source)), False
    for position, (kind, token) in enumerate(tokens):
        yield from (("comment", comment) for comment in _comments(Span(source, end, token.start)))
        after = [span for _, span in tokens[position + 1 : position + 3]]
        if kind == MLIRTokenKind.FILE_METADATA_BEGIN:
            yield "metadata section", token
        elif in_section and after and after[0].text == ":":
            yield "resource", token
        elif token.text == "loc" and after[0].text == "(":
            yield "location", token.through(after[1])  # far enough to tell it from `loc(unknown)`
        elif kind in _ALIASES and after[0].text == "=" and not depth:
            yield "alias", token
        in_section = {"{-#": True, "#-}": False}.get(token.text, in_section)
        depth, end = depth + _NESTING.get(token.text, 0), token.end


def _tokens(source: Source) -> Iterator[tuple[MLIRTokenKind | None, Span]]:
    lexer, kind = MLIRLexer(Input(source.text, source.name)), None
    while kind != MLIRTokenKind.EOF:
        try:
            token = lexer.lex()
            kind, start, end = token.kind, token.span.start, token.span.end
        except ParseError as error:  # the body of an unknown dialect's attribute can have any character
            kind, start, end = None, error.span.start, error.span.start + 1
            lexer.pos = end
        yield kind, Span(source, start, end)


def _comments(gap: Span) -> Iterator[Span]:
    """Between two tokens there is nothing else but white space."""
    start = gap.start
    for line in gap.text.split("\n"):
        if line.strip():
            yield Span(gap.source, start + line.index("/"), start + len(line.rstrip()))
        start += len(line) + 1

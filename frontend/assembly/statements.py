"""Cuts assembly into labels and lines, and reads the metadata that describes its kernels."""

import re
from collections.abc import Iterator

import yaml

from loomlog.diagnostics import LoomlogError, Source, Span

STRING = r'"(?:[^"\\\n]|\\.)*+"?'
SYMBOL = rf"(?:[\w.$]++|{STRING})"

_STATEMENT = re.compile(
    rf"""\s*+(?:
        (?P<label>{SYMBOL})[ \t]*+:(?!:)
      | \.amdgpu_metadata\b.*(?P<metadata>(?s:.*?))(?P<closed>\.end_amdgpu_metadata|\Z)
      | \#.*
      | (?P<code>(?P<word>[\w.$]*+)(?P<operands>(?:[^;"/\n]++|{STRING}|/(?!/))*+))(?P<comment>.*)
    )""",
    re.VERBOSE,
)
_COMMENT_OR_STRING = re.compile(rf"{STRING}|(?:;|//|^[ \t]*\#).*|(?P<block>/\*(?s:.*?)(?:\*/|\Z))", re.MULTILINE)
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_CONTROLS = {b"n": b"\n", b"t": b"\t", b"r": b"\r"}
_KERNEL_DEPTH = 3  # the document, its list of kernels, and one of them
_DEEPEST_METADATA = 32


def statements(source: Source) -> Iterator[re.Match[str]]:
    """Each match is a `label`, the `metadata`, or a `word` with its `operands` and `comment`, which may be empty."""
    text = source.text
    if "/*" in text:
        text = _COMMENT_OR_STRING.sub(lambda found: re.sub(".", " ", found[0]) if found["block"] else found[0], text)
    return _STATEMENT.finditer(text)


def unquoted(symbol: str) -> str:
    def character(escape: re.Match[bytes]) -> bytes:
        return bytes([int(escape[1], 8)]) if escape[1][1:] else _CONTROLS.get(escape[1], escape[1])

    if not symbol.startswith('"'):
        return symbol
    return _ESCAPE.sub(character, symbol[1:].removesuffix('"').encode()).decode(errors="replace")


def kernel_metadata(document: Span) -> Iterator[dict[str, str]]:
    """The scalar fields of each kernel. It reads events, since a tree can be made to cost far more than its text."""
    fields: dict[str, str] = {}
    depth, key = 0, None
    try:
        for event in yaml.parse(document.text.replace("\t", " "), yaml.CBaseLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                depth, key = depth + 1, None
                if depth > _DEEPEST_METADATA:
                    raise LoomlogError("limit", "the metadata is nested too deeply", document)
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
                if depth < _KERNEL_DEPTH and fields:
                    yield fields
                    fields = {}
            elif isinstance(event, yaml.NodeEvent) and depth == _KERNEL_DEPTH:
                text = getattr(event, "value", "")
                if key is not None:
                    fields[key] = text
                key = text if key is None else None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        start = min(document.start + (mark.index if mark else 0), document.end)
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        place = Span(document.source, start, start + 1)
        raise LoomlogError("syntax", f"the metadata is not valid YAML: {problem}", place) from None

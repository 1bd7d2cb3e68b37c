"""Cuts assembly into labels and lines, and reads the metadata that describes its kernels."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import yaml

from loomlog.diagnostics import LoomlogError, Source, Span

STRING = r'"(?>[^"\\\n]|\\.)*+"'
TARGET_DIRECTIVES = (".amdgcn_target", ".amd_amdgpu_isa", ".hsa_code_object_isa")
SYMBOL = rf"(?:[\w.$?][\w.$?@]*+|{STRING})"

_PROCESSOR = re.compile(r"-(gfx[0-9a-z]+(?:-[0-9]+)?(?:-generic)?)")
_VERSION = re.compile(r"\s*([0-9]{1,2})\s*,\s*([0-9])\s*,\s*([0-9]{1,2})\b")
_BLOCK = r"/\*(?s:.*?)\*/"
_CHARACTER = r"'(?:\\.|.)'"
_GAP = rf"(?>[ \t]++|{_BLOCK})*+"
_OPERANDS = rf"""(?>[^;"'/\r\n]++|{STRING}|{_CHARACTER}|'|{_BLOCK}|/(?![/*]))*+"""
_METADATA = r"(?P<metadata>(?s:.*?))(?P<closed>^[ \t]*+\.end_amdgpu_metadata\b|\Z)"
_STATEMENT = re.compile(
    rf"""(?>\s++|{_BLOCK})*+(?:
        (?P<label>{SYMBOL}){_GAP}:(?!:)(?:{_GAP}\#{_OPERANDS})?
      | \.amdgpu_metadata\b{_OPERANDS}.*{_METADATA}
      | \#[^\r\n]*
      | (?P<code>(?P<word>[\w.$]*+)(?P<operands>{_OPERANDS}))(?:(?P<unclosed>"|/\*)|(?P<comment>[^\r\n]*))
    )""",
    re.VERBOSE | re.MULTILINE,
)
_BLOCK_IN_OPERANDS = re.compile(rf"{STRING}|{_CHARACTER}|(?P<blank>{_BLOCK})")
# YAML takes no tab where it counts columns. An assembler knows no apostrophes, but LLVM quotes names with them.
_NOT_YAML = re.compile(
    rf"""{STRING}|(?<![^\s\[{{,])'(?>[^'\n]|'')*+'|(?<!\S)\#.*|(?P<unclosed>/\*(?!(?s:.*?)\*/))|{_BLOCK}
      | (?P<blank>(?:;|//).*|(?P<indent>^[ \t-]*\t))""",
    re.VERBOSE | re.MULTILINE,
)
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|[xX]([0-9a-fA-F]+)|(.))")
_CONTROLS = {b"n": b"\n", b"t": b"\t", b"r": b"\r", b"b": b"\b", b"f": b"\f"}
_KERNEL_DEPTH = 3  # the document, its list of kernels, and one of them
_ENTRY_DEPTH = 5  # in a list of a kernel
_DEEPEST_METADATA = 32


def statements(source: Source) -> Iterator[re.Match[str]]:
    """Each match is a `label`, the `metadata`, or a `word` with its operands and `comment`, which may be empty."""
    for found in every_statement(source):
        if found["unclosed"]:
            raise _unclosed(Span(source, *found.span("unclosed")))
        if found["word"] == ".end":
            return
        yield found


def every_statement(source: Source) -> Iterator[re.Match[str]]:
    """Also those after an `.end`, which a condition may skip, and with no check of a macro's unfinished text."""
    return _STATEMENT.finditer(source.text)


def span_of(statement: re.Match[str], source: Source, group: str = "code") -> Span:
    return Span(source, statement.start(group), statement.start(group) + len(statement[group].rstrip()))


def named_processor(operands: str) -> str | None:
    """In a target ID, or in the three numbers of code object version 2's `.hsa_code_object_isa`."""
    if version := _VERSION.match(operands):
        return f"gfx{version[1]}{version[2]}{int(version[3]):x}"
    return named[1] if (named := _PROCESSOR.search(operands)) else None


def quoted(symbol: str, *, always: bool = False) -> str:
    """As an assembler takes it, whatever its characters."""
    if not always and re.fullmatch(r"[A-Za-z_.$][A-Za-z0-9_.$]*", symbol):
        return symbol
    return '"' + re.sub(r'[\x00-\x1f"\\\x7f]', lambda found: f"\\{ord(found[0]):03o}", symbol) + '"'


def operands_of(statement: re.Match[str]) -> str:
    """A block comment counts as a space, even if it has several lines."""
    text = statement["operands"] or ""
    return _BLOCK_IN_OPERANDS.sub(lambda found: " " if found["blank"] else found[0], text) if "/*" in text else text


def _unclosed(opening: Span) -> LoomlogError:
    if opening.text == '"':
        return LoomlogError("syntax", "this string is not closed on its line", opening, help='end it with `"`')
    return LoomlogError("syntax", "this comment is never closed", opening, help="end it with `*/`")


def unquoted(symbol: str) -> str:
    def character(escape: re.Match[bytes]) -> bytes:
        octal, hexadecimal, other = escape.groups()
        return _CONTROLS.get(other, other) or bytes([(int(octal, 8) if octal else int(hexadecimal, 16)) & 0xFF])

    if not symbol.startswith('"'):
        return symbol
    return _ESCAPE.sub(character, symbol[1:].removesuffix('"').encode()).decode(errors="replace")


def _as_yaml(document: Span) -> str:
    """Without the assembler's comments, and with all else in its place."""

    def cleaned(found: re.Match[str]) -> str:
        if found["unclosed"]:
            raise _unclosed(Span(document.source, *(document.start + each for each in found.span())))
        return found[0].replace("\t", " ") if found["indent"] else " " * len(found[0]) if found["blank"] else found[0]

    return _NOT_YAML.sub(cleaned, document.text)


class Described(NamedTuple):
    fields: dict[str, str]
    lists: dict[str, list[dict[str, str]]]  # an entry that is a scalar is under the empty key


def metadata_fields(document: Span) -> Iterator[Described]:
    """The scalar fields and the lists of each kernel, and the scalar fields of the document itself.

    It reads events, since a tree can be made to cost far more than its text.
    """
    fields: dict[int, dict[str, str]] = {1: {}, _KERNEL_DEPTH: {}, _ENTRY_DEPTH: {}}
    lists: dict[str, list[dict[str, str]]] = {}
    entries: list[dict[str, str]] = []
    depth, key = 0, None
    try:
        for event in yaml.parse(_as_yaml(document), yaml.CBaseLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                if depth == _KERNEL_DEPTH:
                    entries = lists[key or ""] = []
                depth, key = depth + 1, None
                if depth > _DEEPEST_METADATA:
                    raise LoomlogError("limit", "the metadata is nested too deeply", document)
            elif isinstance(event, yaml.CollectionEndEvent):
                if depth == _ENTRY_DEPTH:
                    entries.append(fields[depth])
                elif fields.get(depth):
                    yield Described(fields[depth], lists)
                if depth in fields:
                    fields[depth], lists = {}, lists if depth == _ENTRY_DEPTH else {}
                depth, key = depth - 1, None
            elif isinstance(event, yaml.ScalarEvent) and depth == _KERNEL_DEPTH + 1:
                entries.append({"": event.value})
            elif isinstance(event, yaml.NodeEvent) and depth in fields:
                text = getattr(event, "value", "")
                if key is not None:
                    fields[depth][key] = text
                key = text if key is None else None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        start = min(document.start + (mark.index if mark else 0), document.end)
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        place = Span(document.source, start, start + 1)
        raise LoomlogError("syntax", f"the metadata is not valid YAML: {problem}", place) from None

"""Splitting LLVM's printed text at the commas and spaces that no bracket or quote holds."""

import re

NAME = r'(?:"[^"]*"|[-\w$.]+)'
SIGNATURE = re.compile(rf'(?>"[^"]*"|[^"@])*+(@{NAME})\(')  # from the start of a line, to the first parameter
Word = tuple[int, int]

_BREAK = re.compile(r'"[^"]*"|[(\[{<)\]}>,]|\s+')
_NODE_FIELD = re.compile(r'(\w+): (?:"([^"]*)"|([^,)]*))')
_STRING = re.compile(r'"[^"]*"')
_STRING_OR_COMMENT = re.compile(r'"[^"]*"|;[^\n\r]*|/\*(?s:.*?)(?:\*/|\Z)')


def fields(text: str, start: int = 0, end: int | None = None) -> list[list[Word]]:
    """Where the words of each field start and end. `addrspace(1)` and `<4 x i32>` are single words."""
    end = len(text) if end is None else end
    found: list[list[Word]] = [[]]
    depth = 0
    for match in _BREAK.finditer(text, start, end):
        first = match[0][0]
        if first in "([{<":
            depth += 1
        elif first in ")]}>":
            depth -= 1
        elif not depth and first != '"':
            if start < match.start():
                found[-1].append((start, match.start()))
            start = match.end()
            if first == ",":
                found.append([])
    if start < end:
        found[-1].append((start, end))
    return found if found[0] else []


def items(text: str) -> list[str]:
    """The fields between the brackets that start and end `text`."""
    return [text[words[0][0] : words[-1][1]] for words in fields(text, 1, len(text) - 1)]


def node_fields(definition: str) -> dict[str, str]:
    """Of a metadata node such as `!DIFile(filename: "k.py")`."""
    return {key: unescaped(quoted) or bare for key, quoted, bare in _NODE_FIELD.findall(definition)}


def without_strings(printed: str) -> str:
    """Quoted names go too."""
    return _STRING.sub('""', printed)


def blanked(written: str, *, strings: bool = False) -> str:
    """With spaces for its comments, and for what is between quotes if `strings`. Everything else keeps its offset."""

    def blank(found: re.Match[str]) -> str:
        if found[0][0] != '"':
            return "\n".join(" " * len(line) for line in found[0].split("\n"))
        return f'"{" " * (len(found[0]) - 2)}"' if strings else found[0].replace("\n", " ")

    return _STRING_OR_COMMENT.sub(blank, written)


def unescaped(text: str, errors: str = "replace") -> str:
    return unescaped_bytes(text).decode(errors=errors)


def unescaped_bytes(text: str) -> bytes:
    return re.sub(rb"\\(\\|[0-9A-Fa-f]{2})", _escaped_byte, text.encode())


def _escaped_byte(escape: re.Match[bytes]) -> bytes:
    return b"\\" if escape[1] == b"\\" else bytes([int(escape[1], 16)])


def plain_name(name: str) -> str:
    """Without its `@` or `%`, quotes and escapes."""
    return unescaped(name[2:-1]) if name[1:2] == '"' else name[1:]

"""The regular expressions of `match`: those of C++, rewritten where Python's would read them otherwise."""

import re
import warnings

from loomlog.datalog.execution.values import encoded

_CLASSES = {
    **{"alpha": "a-zA-Z", "digit": "0-9", "alnum": "a-zA-Z0-9", "upper": "A-Z", "lower": "a-z", "xdigit": "0-9a-fA-F"},
    **{"space": r"\s", "blank": r" \t", "punct": r"!-/:-@\[-`{-~", "print": " -~", "graph": "!-~"},
    **{"cntrl": r"\0-\x1f\x7f", "d": r"\d", "s": r"\s", "w": r"\w"},
}
_OUTSIDE_BRACKETS = {".": r"[^\n\r]", "$": r"\Z", r"\B": r"(?!\b)", "[]": r"[^\s\S]", "[^]": r"[\s\S]"}
_OUTSIDE_BRACKETS |= {"*+": "*", "++": "+", "?+": "*"}  # a repeat of a repeat, and not a possessive one
_ESCAPE = r"\\(?:u00[0-9a-fA-F]{2}|c[a-zA-Z]|.)"
_MEMBER = re.compile(rf"{_ESCAPE}|\[:\w+:\]|\[\..\.\]|[^\]]", re.DOTALL)
_PIECE = re.compile(rf"{_ESCAPE}|\[(?>{_MEMBER.pattern})*+\]|\{{\d+(?:,\d*)?\}}|[*+?]\+|.", re.DOTALL)


def compiled(pattern: str) -> re.Pattern[bytes] | None:
    """None if it is malformed."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return re.compile(encoded(_PIECE.sub(_piece, pattern)))
    except (re.error, OverflowError, KeyError):
        return None


def _piece(found: re.Match[str]) -> str:
    text = found[0]
    if text == "{":
        raise re.error("Python would take it for text")
    if text in _OUTSIDE_BRACKETS:
        return _OUTSIDE_BRACKETS[text]
    return f"[{_MEMBER.sub(_member, text[1:-1])}]" if text[0] == "[" and text[1:] else _character(text)


def _member(found: re.Match[str]) -> str:
    text = found[0]
    if text.startswith("[:"):
        return _CLASSES[text[2:-2].lower()]
    if text.startswith("[."):
        return re.escape(text[2])
    if text == "[" and found.string.startswith((":", ".", "="), found.end()):
        raise re.error("a name that is not known")
    return _character(text)


def _character(text: str) -> str:
    """A letter that has no meaning after a backslash stands for itself."""
    if text.startswith(r"\u00"):
        return rf"\x{text[4:]}"
    if text.startswith(r"\c") and text[2:]:
        return rf"\x{ord(text[2]) % 32:02x}"
    return text[1] if re.fullmatch(r"\\(?![bBcdDfnrsStuvwWx])[a-zA-Z]", text) else text

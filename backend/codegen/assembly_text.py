"""Quotes the names that LLVM's assembly printer writes bare, where an assembler would read them as code or comments.

Those are the name after `.amdhsa_kernel`, line breaks in comments and section names, and scalars of the metadata.
Assembly whose names are all plain stays as LLVM wrote it.
"""

import json
import re

from loomlog.diagnostics import LoomlogError, Span
from loomlog.frontend.llvm.words import unescaped

_STRING = r'"(?>[^"\\]++|\\(?s:.))*+"'
_DEBUG_NAME = re.compile(r'\b(?:file)?name: "([^"]*)"', re.ASCII)
_SYMBOL_ESCAPE = re.compile(r"\\(.)")
_LINE_BREAKS = str.maketrans({"\n": r"\n", "\r": r"\r"})
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_CONTINUED = "\n" + " " * 40 + ";"  # how LLVM goes on with a comment
_SCALAR = re.compile(r"""^(?P<key> *(?:- )?(?:[\w.]+: +)?(?:!str )?)(?P<value>['"].*|.*\t.*)$""", re.MULTILINE)
_SAFE_IN_APOSTROPHES = re.compile(r"""'[^;/"'\\\t]*'""")


def with_names_quoted(assembly: bytes, module: str, place: Span | None) -> bytes:
    """`assembly` is what LLVM printed for the IR in `module`."""
    text, pieces, done, function = assembly.decode(errors="surrogateescape"), list[str](), 0, ""
    pattern = _pattern(module)
    while found := pattern.search(text, done):
        assert found.lastgroup
        (start, end), piece = found.span(found.lastgroup), found[found.lastgroup]
        match found.lastgroup:
            case "function":
                function, piece = piece, piece.translate(_LINE_BREAKS)
            case "kernel":  # its descriptor comes right after its code
                end += len(_kernel_name(function, place))
                piece = _descriptor(function.translate(_LINE_BREAKS), len(pieces))
            case "string":
                piece = piece.translate(_LINE_BREAKS)
            case "metadata":
                piece = _SCALAR.sub(_scalar, piece)
            case "comment":
                piece = _CONTINUED.join(map(_printable, piece.split(_CONTINUED)))
            case "location" | "debug":
                piece = _printable(piece)
        pieces += [text[done:start], piece]
        done = end
    return "".join([*pieces, text[done:]]).encode(errors="surrogateescape")


def _pattern(module: str) -> re.Pattern[str]:
    """Only the names themselves tell where a comment that has a line break ends."""
    names = {unescaped(name, "surrogateescape") for name in _DEBUG_NAME.findall(module) if "\\" in name}
    broken = sorted((name for name in names if "\n" in name), key=lambda name: (-len(name), name))
    name = f"(?:{'|'.join(map(re.escape, broken)) or '(?!)'})"
    scoped = f"(?:{name}:{name}|.*:{name}|{name}:.*|{name})"
    place = rf"(?:{name}|(?:(?! @\[ ).)*):\d+(?::\d+)?"
    return re.compile(
        "|".join(
            [
                r"(?P<inline>;;#ASMSTART\n(?s:.*?)\n\t;;#ASMEND)",
                r"(?P<module>; Start of file scope inline assembly\n(?s:.*?); End of file scope inline assembly)",
                rf"\t\.type\t(?P<function>[\w.$@]+|{_STRING}),@function",
                r"(?P<kernel>\t\.amdhsa_kernel )",
                r"\t\.amdgpu_metadata\n(?P<metadata>(?s:.*?))\n\t\.end_amdgpu_metadata",
                rf"\t\.loc\t[^;\n]*; (?P<location>{place}(?: @\[ {place})*(?: \])*)$",
                rf"(?P<debug>;DEBUG_VALUE: {scoped} <- .*|;DEBUG_LABEL: {scoped}$)",
                rf"(?P<comment>;.*(?:{_CONTINUED}.*)*)",
                rf"(?P<string>{_STRING})",
            ]
        ),
        re.MULTILINE,
    )


def _kernel_name(symbol: str, place: Span | None) -> str:
    name = _SYMBOL_ESCAPE.sub(lambda escape: "\n" if escape[1] == "n" else escape[1], symbol)
    name = name[1:-1] if symbol.startswith('"') else name
    if _NOT_UTF8.search(name):
        message = f"the name of the kernel `{_printable(name)}` is not UTF-8, which the metadata in assembly must be"
        raise LoomlogError("cannot-build", message, place, help="rename the kernel")
    return name


def _descriptor(symbol: str, number: int) -> str:
    """An assembler reads no escape after `.amdhsa_kernel`, so the name that it sees there needs aliases."""
    lines = []
    if re.search(r'\\[\\"]', symbol):
        literal, real = re.sub(r'[\\"]', r"\\\g<0>", symbol[1:-1]), f'{symbol[:-1]}.kd"'
        between = f".Ldescriptor{number}"  # `.set` would confuse the two names if it had both at once
        lines += [f".set {real}, {between}", f'.set {between}, "{literal}.kd"', f'.set "{literal}", {symbol}']
        lines += [f".globl {real}", f".protected {real}"]
    lines.append(f".amdhsa_kernel {symbol}")
    return "\n".join(f"\t{line}" for line in lines)


def _printable(text: str) -> str:
    if text.isprintable():
        return text
    shown = text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in shown)


def _scalar(line: re.Match[str]) -> str:
    """An assembler looks for comments in the metadata, and only double quotes hide them."""
    key, value = line["key"], line["value"]
    if _SAFE_IN_APOSTROPHES.fullmatch(value):
        return line[0]
    if not value.startswith('"'):
        value = json.dumps(value[1:-1].replace("''", "'") if value.startswith("'") else value)
    if key.split() == [".symbol:"]:  # an assembler keeps these two escapes in a symbol as they are written
        value = _SYMBOL_ESCAPE.sub(lambda escape: "\\" * (escape[1] in "nr") + escape[0], value)
    return key + _printable(value)

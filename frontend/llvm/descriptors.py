"""Before LLVM 22, and so in Triton 3.4 and 3.5, a buffer descriptor's extent had 32 bits. LLVM does not upgrade it."""

import re

from loomlog.frontend.llvm.words import NAME, blanked, fields

WIDENED = "%widened.extent."  # what the name of each instruction that is added starts with

_LONGEST_ARGUMENTS = 2000
_MAKER = re.compile(r"@llvm\.amdgcn\.make\.buffer\.rsrc[.\w]*(?=\()")
# The stride is the only argument of 16 bits, and the extent follows it.
_EXTENT = re.compile(rf"{_MAKER.pattern}(?s:.{{0,{_LONGEST_ARGUMENTS}}}?),\s*i16\b[^,]*,\s*(?P<bits>i\d+)")
_CALL = re.compile(rf"(?:%{NAME}\s*=\s*)?\b(?:\w*tail\s+)?call\s[^@]*$")


def has_narrow_extents(code: str) -> bool:
    """`code` is the text without its comments and strings."""
    return any(found["bits"] == "i32" for found in _EXTENT.finditer(code))


def with_wide_extents(text: str) -> str:
    """Every line keeps its number."""
    code = blanked(text, strings=True)
    pieces, done = list[str](), 0
    for maker in _MAKER.finditer(code):
        (_, end), *_ = fields(code, maker.start(), min(maker.end() + _LONGEST_ARGUMENTS, len(code)))[0]
        arguments = fields(code, maker.end() + 1, end - 1)
        if len(arguments) != 4 or not (words := arguments[2]) or code[slice(*words[0])] != "i32" or end <= done:
            continue
        call = _CALL.search(code, max(code.rfind("\n", 0, maker.start()), done), maker.start())
        (start, stop), extent = words[0], text[slice(*words[-1])]
        if call and re.fullmatch(r"-?\d{1,10}", extent):
            stop, extent = words[-1][1], f" {int(extent) % 2**32}"
        elif call:
            name = f"{WIDENED}{len(pieces)}"
            pieces += [text[done : call.start()], f"{name} = zext i32 {extent} to i64 "]
            done, stop, extent = call.start(), words[-1][1], f" {name}"
        else:  # the declaration
            extent = ""
        pieces += [text[done:start], f"i64{extent}", "\n" * text.count("\n", start, stop)]
        done = stop
    return "".join([*pieces, text[done:]])

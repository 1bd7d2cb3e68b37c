"""Before LLVM 22, and so in Triton 3.4 and 3.5, a buffer descriptor's extent had 32 bits. LLVM does not upgrade it."""

import re

from loomlog.frontend.llvm.words import NAME, fields

WIDENED = "%widened.extent."  # what the name of each instruction that is added starts with

_MAKER = re.compile(r"@llvm\.amdgcn\.make\.buffer\.rsrc[.\w]*(?=\()")
_CALL = re.compile(rf"(?:%{NAME}\s*=\s*)?\b(?:\w*tail\s+)?call\s[^@]*$")
_LONGEST_ARGUMENTS = 2000


def with_wide_extents(text: str) -> str:
    """Every line keeps its number."""
    pieces, done = list[str](), 0
    for maker in _MAKER.finditer(text):
        (_, end), *_ = fields(text, maker.start(), min(maker.end() + _LONGEST_ARGUMENTS, len(text)))[0]
        arguments = fields(text, maker.end() + 1, end - 1)
        if len(arguments) != 4 or not (words := arguments[2]) or text[slice(*words[0])] != "i32" or end <= done:
            continue
        call = _CALL.search(text, max(text.rfind("\n", 0, maker.start()), done), maker.start())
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

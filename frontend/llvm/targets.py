"""The processor that a module names, and the attributes that a user's flags change."""

import re

from loomlog.frontend.llvm.ir import Function
from loomlog.frontend.llvm.words import NAME, fields

_VERSIONED_TRIPLE = re.compile(r"amdgpu(\d+)\.([0-9a-f]+)-")


def named_processor(printed: str, triple: str) -> str | None:
    if stated := re.search(r'^attributes #.*"target-cpu"="(gfx[^":]+)', printed, re.MULTILINE):
        return stated[1]
    return f"gfx{versioned[1]}{versioned[2]}" if (versioned := _VERSIONED_TRIPLE.match(triple)) else None


def without_attributes(printed: str, pattern: str) -> str:
    def without(group: re.Match[str]) -> str:
        return re.sub(rf" {pattern}(?= )", "", group[0]).replace("{ }", '{ "none" }')  # a group may not be empty

    return re.sub(r"^attributes #.*", without, printed, flags=re.MULTILINE)


def vouch_for_arguments(function: Function) -> None:
    """Makes each pointer argument `noalias`."""
    header = function.header
    name = re.search(rf"@{NAME}\(", header)
    assert name
    (_, end), *_ = fields(header, name.start())[0]
    for words in reversed(fields(header, name.end(), end - 1)):
        written = [header[start:stop] for start, stop in words]
        if written[0] == "ptr" and "noalias" not in written:
            header = f"{header[: words[-1][0]]}noalias {header[words[-1][0] :]}"
    function.header = header

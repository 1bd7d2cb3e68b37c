"""What the `.ttir` shows of a kernel: its parameters, and the shapes that its constexprs became."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from loomlog.frontend.llvm.words import NAME, fields, plain_name, unescaped

# Every Triton that prints names appends these two pointers to a kernel's own parameters.
SCRATCH_POINTERS = ("global_scratch", "profile_scratch")

_KERNEL = re.compile(rf"^[ \t]*tt\.func (?:public )?(@{NAME})\(.*", re.MULTILINE)
_PARAMETER = re.compile(r"%([-\w$.]+): (.+?)(?: \{(.*)\})?(?: loc\((.*)\))?")
_NAMED_LOCATION = re.compile(r'"([^"]+)"(?:\(|$)')
_LOCATION = re.compile(r' loc\((?>"[^"]*"|[^()"]|\((?>"[^"]*"|[^()"])*+\))*+\)')
_VALUE = re.compile(r"%[-\w$.]++(?=(:|(?:, %[-\w$.]+)* = )?)")
_OP = re.compile(r'^[ \t]*(?:%[^=\n]*= )?"?\w+\.\w', re.MULTILINE)
_DOT = re.compile(r"= tt\.dot(?:_scaled)? .* : tensor<(?:\d+x)+?(\d+)x\D.* -> tensor<((?:\d+x)+)")
_ACCESS = re.compile(r" tt\.(?:(?:descriptor_)?(?:load|store)|atomic_\w+) .*?(?:tensor|tensordesc)<((?:\d+x)+)")


class Parameter(NamedTuple):
    """A constexpr is none. A tuple or a tensor descriptor is several."""

    name: str | None
    type: str
    attributes: str

    @property
    def is_integer(self) -> bool:
        return bool(re.fullmatch(r"i\d+", self.type))

    def lowers_to(self, llvm_type: str) -> bool:
        """Of the rest, such as floats of 8 bits and descriptors, each version of Triton has its own idea."""
        if self.type.startswith("!tt.ptr<"):
            return llvm_type.startswith("ptr")
        if self.is_integer:
            return llvm_type == self.type
        return self.type.startswith("!") or not llvm_type.startswith("ptr")


class Ttir(NamedTuple):
    kernel: str
    parameters: list[Parameter]
    text: str

    def argument_names(self, llvm_types: Sequence[str]) -> list[str | None]:
        """One for each argument of the kernel in LLVM IR, or none at all if that has other arguments."""
        own, appended = llvm_types[: len(self.parameters)], llvm_types[len(self.parameters) :]
        if [*appended] != ["ptr addrspace(1)"] * len(SCRATCH_POINTERS):
            return []
        if not all(map(Parameter.lowers_to, self.parameters, own)):
            return []
        return self._names()

    def names_in_code(self, are_pointers: Sequence[bool]) -> list[str | None]:
        """The same for machine code, which tells only which of its arguments are pointers."""
        expected = [each.type.startswith("!tt.ptr<") for each in self.parameters] + [True] * len(SCRATCH_POINTERS)
        return self._names() if [*are_pointers] == expected else []

    def _names(self) -> list[str | None]:
        seen: Counter[str | None] = Counter()
        names = []
        for name in (*(parameter.name for parameter in self.parameters), *SCRATCH_POINTERS):
            seen[name] += 1  # the parts of a tuple or descriptor may share a name
            names.append(f"{name}#{seen[name]}" if name and seen[name] > 1 else name)
        return names

    def dots(self) -> list[str]:
        """Each distinct MxNxK, after the size of its batch if it has one."""
        return [*dict.fromkeys(result + depth for depth, result in _DOT.findall(self.text))]

    def tiles(self) -> list[str]:
        """Each distinct shape that is loaded or stored."""
        return [*dict.fromkeys(shape.removesuffix("x") for shape in _ACCESS.findall(self.text))]

    def size(self) -> int:
        """How many ops it has."""
        return len(_OP.findall(self.text))

    def digest(self) -> str:
        """Of the ops alone, so that it stays when lines move and variables are renamed."""
        numbers: dict[str, int] = {}
        fresh = count()

        def numbered(value: re.Match[str]) -> str:
            if value[1]:  # a definition; the next region may use the name again
                numbers[value[0]] = next(fresh)
            return f"%{numbers.get(value[0], '')}"

        ops = (line.strip() for line in self.text.splitlines() if not line.startswith("#loc"))
        plain = _VALUE.sub(numbered, _LOCATION.sub("", "\n".join(filter(None, ops))))
        return hashlib.sha256(plain.encode()).hexdigest()[:8]


def parse(data: bytes) -> Ttir | None:
    """`None` if it defines no kernel, or is broken."""
    text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    header = _KERNEL.search(text)
    if not header or "tt.return" not in text[header.end() :]:
        return None
    (_, end), *_ = fields(text, header.start(1), header.end())[0]
    if text[end - 1] != ")":
        return None
    listed = fields(text, header.end(1) + 1, end - 1)
    found = [_PARAMETER.fullmatch(text, words[0][0], words[-1][1]) if words else None for words in listed]
    parameters = [Parameter(_name(each[1], each[4] or ""), each[2], each[3] or "") for each in found if each]
    return Ttir(plain_name(header[1]), parameters, text) if len(parameters) == len(found) else None


def _name(value: str, location: str) -> str | None:
    """The location has the name as it was written. Before Triton 3.5 there is only `%arg0`."""
    if named := _NAMED_LOCATION.match(location):
        return unescaped(named[1])
    return None if re.fullmatch(r"(?:arg)?\d+", value) else value

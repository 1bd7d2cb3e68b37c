"""What a module's `llvm.data_layout` or `dlti.dl_spec` says about pointers and alignments."""

import re
from abc import abstractmethod
from functools import cache
from typing import NamedTuple

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute, Operation
from xdsl.utils.exceptions import VerifyException

from loomlog.dialect.types import address_space

DATA_LAYOUT, LAYOUT_SPEC = "llvm.data_layout", "dlti.dl_spec"

_DEFAULTS = "p:64:64-i1:8-i8:8-i16:16-i32:32-i64:32-f16:16-f32:32-f64:64-f128:128"  # those of LLVM
_SIZED = re.compile(r"([pifva])([0-9]{0,8})((?::[0-9]{1,8}){1,4})")


class Pointers(NamedTuple):
    bits: int
    alignment: int  # in bytes
    offset_bits: int


class DataLayout:
    def __init__(self, text: str) -> None:
        self.is_big_endian = "E" in text.split("-")
        self._pointers: dict[int, Pointers] = {}
        self._alignments: dict[str, dict[int, int]] = {"i": {}, "f": {}, "v": {}}
        self._not_integral: set[str] = set()
        self.struct_alignment = 1  # the least, in bytes
        for part in f"{_DEFAULTS}-{text}".split("-"):
            if part.startswith("ni:"):
                self._not_integral.update(part.split(":"))
            elif part.startswith(tuple("pifva")):
                self._add(part)

    def _add(self, part: str) -> None:
        found = _SIZED.fullmatch(part)
        numbers = [int(number) for number in found[3].split(":")[1:]] if found else []
        if not found or not (all(numbers) or found[1] == "a") or (found[1] == "p" and len(numbers) < 2):
            raise VerifyException(f"cannot read '{part}' in the LLVM DataLayout")
        if found[1] == "p":
            bits, alignment, _, offset_bits, *_ = *numbers, numbers[0], numbers[0]
            self._pointers[int(found[2] or 0)] = Pointers(bits, max(1, alignment // 8), offset_bits)
        elif found[1] == "a":
            self.struct_alignment = max(1, numbers[0] // 8)
        else:
            self._alignments[found[1]][int(found[2] or 0)] = max(1, numbers[0] // 8)

    def pointers(self, type: Attribute) -> Pointers:
        return self._pointers.get(address_space(type), self._pointers[0])

    def is_integral(self, type: Attribute) -> bool:
        return str(address_space(type)) not in self._not_integral

    def alignment(self, kind: str, bits: int) -> int:
        """In bytes, of an integer (`i`), a float (`f`) or a vector (`v`)."""
        stated = self._alignments[kind]
        if kind == "i":
            return stated[min((width for width in stated if width >= bits), default=max(stated))]
        return stated.get(bits, 1 << ((bits + 7) // 8 - 1).bit_length())

    def size(self, kind: str, bits: int) -> int:
        """The bytes from one of them to the next."""
        return rounded_up((bits + 7) // 8, self.alignment(kind, bits))


def rounded_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


# Without its vectors, which are aligned as by default.
AMDGPU = DataLayout("p2:32:32-p3:32:32-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64")
_parsed = cache(DataLayout)


class LayoutAttribute(Attribute):
    @abstractmethod
    def llvm_text(self) -> str:
        """The same in LLVM's words, or nothing if it speaks only of `index`."""


def data_layout(op: Operation | None) -> DataLayout:
    """The nearest one around `op`, and one in LLVM's words first. Raises VerifyException if there is none."""
    spec = None
    while op is not None and DATA_LAYOUT not in op.attributes:
        if not spec and isinstance(stated := op.attributes.get(LAYOUT_SPEC), LayoutAttribute):
            spec = stated.llvm_text()
        op = op.parent_op()
    text = op.attributes[DATA_LAYOUT] if op else StringAttr(spec or "")
    if not isinstance(text, StringAttr) or not text.data:
        raise VerifyException(
            f'pointer layout requires a nonempty LLVM DataLayout, such as `{DATA_LAYOUT} = "e-p:64:64"` on the module'
        )
    return _parsed(text.data)

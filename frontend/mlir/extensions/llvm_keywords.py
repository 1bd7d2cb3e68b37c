"""The keywords before the name of an LLVM function, global or callee, each of which stands for a property."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import IntegerAttr, UnitAttr, i64
from xdsl.ir import Attribute, Operation
from xdsl.parser import Parser
from xdsl.printer import Printer

from loomlog.frontend.mlir.extensions.llvm_attributes import OpaqueAttr


class Keywords(NamedTuple):
    property: str
    meanings: Mapping[str, Attribute]


def _opaque(property: str, kind: str, words: str) -> Keywords:
    return Keywords(property, {word: OpaqueAttr.of(kind, word) for word in words.split()})


def _numbered(property: str, *words: str) -> Keywords:
    return Keywords(property, {word: IntegerAttr(number, i64) for number, word in enumerate(words, 1)})


LINKAGE = _opaque(
    "linkage",
    "linkage",
    "external private internal available_externally linkonce linkonce_odr weak weak_odr common appending extern_weak",
)
CONVENTION = _opaque(
    "CConv",
    "cconv",
    """ccc fastcc coldcc tailcc swiftcc preserve_mostcc preserve_allcc cxx_fast_tlscc x86_stdcallcc x86_fastcallcc
    x86_thiscallcc x86_vectorcallcc x86_regcallcc x86_64_sysvcc win64cc arm_aapcscc arm_aapcs_vfpcc aarch64_vectorcallcc
    aarch64_sve_vectorcallcc ptx_kernelcc ptx_devicecc spir_funccc spir_kernelcc amdgpu_kernelcc amdgpu_gfxcc""",
)
TAIL_CALL = _opaque("TailCallKind", "tailcallkind", "tail musttail notail")
VISIBILITY = _numbered("visibility_", "hidden", "protected")
UNNAMED_ADDRESS = _numbered("unnamed_addr", "local_unnamed_addr", "unnamed_addr")
THREAD_LOCAL = Keywords("thread_local_", {"thread_local": UnitAttr()})
CONSTANT = Keywords("constant", {"constant": UnitAttr()})


def parse_keywords(parser: Parser, groups: Sequence[Keywords]) -> dict[str, Attribute]:
    return {name: meanings[word] for name, meanings in groups if (word := parser.parse_optional_keyword_in(meanings))}


def print_keywords(printer: Printer, op: Operation, groups: Sequence[Keywords]) -> None:
    for name, meanings in groups:
        stated = op.properties.get(name)
        printer.print_string("".join(f" {word}" for word, meaning in meanings.items() if meaning == stated))


def parse_comdat(parser: Parser) -> dict[str, Attribute]:
    if not parser.parse_optional_keyword("comdat"):
        return {}
    with parser.in_parens():
        return {"comdat": parser.parse_attribute()}


def print_comdat(printer: Printer, op: Operation) -> None:
    printer.print_string(f" comdat({op.properties['comdat']})" if "comdat" in op.properties else "")

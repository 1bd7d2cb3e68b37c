"""What the attributes and operand bundles of a call say that it may do."""

from collections.abc import Callable, Iterator, Sequence

from loomlog.frontend.llvm.ir import Instruction, Module
from loomlog.frontend.llvm.reader import attributes_in
from loomlog.frontend.llvm.words import fields, items, plain_name, without_strings

_HARMLESS = {"memory(none)", "nounwind", "willreturn"}
_OUTSIDE_CALLEE = (" byval(", " inalloca(", " preallocated(", " asm sideeffect ")  # `memory` does not cover these


def observe(call: Instruction, module: Module, add: Callable[..., None]) -> None:
    if call.texts[-1].endswith(") ]"):
        text = "\0".join(call.texts)
        start, end = fields(text)[-1][-1]
        for bundle in items(text[start:end]):
            add("operand_bundle", call, bundle.split('"')[1], text.count("\0", 0, start))
    if call.opcode != "call":
        return
    add("callee", call, plain_name(call.callee) if call.callee.startswith("@") else "")
    written = without_strings(" ".join([*call.texts, module.declarations.get(call.callee, "")]))
    promised = {*attributes_in(module, written)}
    is_harmless = promised >= _HARMLESS and ("nosync" in promised or "convergent" not in promised)
    if is_harmless and not any(word in written for word in _OUTSIDE_CALLEE):
        add("touches_nothing", call)


def declared_effects(module: Module, intrinsic: str) -> Iterator[str]:
    """What it may do to memory that a load or store can reach. LLVM gives those that it knows its own attributes."""
    accesses = _accesses(attributes_in(module, module.declarations.get(intrinsic, "")))
    return (kind for kind in ("read", "write") if any(kind in access for access in accesses))


def _accesses(attributes: Sequence[str]) -> list[str]:
    stated = next((each for each in attributes if each.startswith("memory(")), "memory(readwrite)")
    parts = (part.rpartition(": ") for part in items(stated.removeprefix("memory")))
    return [access for place, _, access in parts if place != "inaccessiblemem"]

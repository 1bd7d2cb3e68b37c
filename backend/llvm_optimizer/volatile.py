"""Keeps volatile and coherent loads, which LLVM would merge or drop, since it does not see the flag of an intrinsic."""

from loomlog.backend.analysis import Rules
from loomlog.diagnostics import LoomlogError
from loomlog.frontend.llvm.facts import Functions
from loomlog.frontend.llvm.ir import Instruction, Module
from loomlog.frontend.llvm.targets import without_attributes

_FENCE = 'fence syncscope("singlethread") seq_cst'


def _hidden_volatile_loads(subject: Functions, rules: Rules) -> dict[Instruction, str]:
    """Each with its manner."""
    found = rules.entry("llvm/build").conclude(subject)
    for severity, code, op, message in found["diagnostic"]:
        if severity == "error":
            raise LoomlogError(code, message, op.span)
    return dict(found["hidden_volatile"])


def protect_volatile_loads(subject: Functions, rules: Rules) -> None:
    loads, module = _hidden_volatile_loads(subject, rules), subject.module
    if not loads:
        return
    for block in (block for function in subject.functions for block in function.blocks):
        block.instructions = [
            kept
            for instruction in block.instructions
            for kept in (_kept(instruction, loads[instruction], module) if instruction in loads else [instruction])
        ]
    # Whoever inferred that a function only reads did not see the flag either.
    module.parts = [
        without_attributes(part, r"memory\([^)]*\)")
        if isinstance(part, str) and part.startswith("attributes #")
        else part
        for part in module.parts
    ]


def _kept(load: Instruction, manner: str, module: Module) -> list[Instruction]:
    if manner == "plain":
        atomic = load.callee.replace(".buffer.load", ".atomic.buffer.load")
        load.texts[0] = load.texts[0].replace(load.callee, atomic)
        return [load]
    # A fence, which costs no instruction, stands between it and an equal load. The atomic form would not do for a
    # coherent load: without the volatile bit, the machine passes take that out of its loop too.
    fence = Instruction("fence", [_FENCE], [])
    if manner == "coherent" or not load.result:
        return [fence, load]
    if "@llvm.fake.use" not in module.declarations:  # LLVM declares an intrinsic itself only if it is not variadic
        module.declarations["@llvm.fake.use"] = "declare void @llvm.fake.use(...)"
        module.parts.append(module.declarations["@llvm.fake.use"])
    use = Instruction("llvm.fake.use", [f"call void (...) @llvm.fake.use({load.value.type} ", ")"], [load.value])
    return [fence, load, use]

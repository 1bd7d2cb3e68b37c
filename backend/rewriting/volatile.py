"""Keeps volatile loads, which LLVM would merge or drop, since it does not see the flag of an intrinsic."""

import re

from loomlog.backend.analysis import Rules
from loomlog.diagnostics import LoomlogError
from loomlog.frontend.llvm.facts import Functions
from loomlog.frontend.llvm.ir import Instruction, Module

_FENCE = 'fence syncscope("singlethread") seq_cst'


def _hidden_volatile_loads(subject: Functions, rules: Rules) -> dict[Instruction, str]:
    """Each with its manner."""
    found = rules.entry("llvm/build").conclude(subject, ("diagnostic", "hidden_volatile"))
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
        re.sub(r" memory\([^)]*\)", ' "volatile"', part)
        if isinstance(part, str) and part.startswith("attributes #")
        else part
        for part in module.parts
    ]


def _kept(load: Instruction, manner: str, module: Module) -> list[Instruction]:
    if manner == "plain":
        atomic = load.callee.replace(".buffer.load", ".atomic.buffer.load")
        load.texts[0] = load.texts[0].replace(load.callee, atomic)
        _declare(module, atomic, f"{load.value.type} {atomic}({', '.join(each.type for each in load.operands)})")
        return [load]
    # It has no atomic form. A fence, which costs no instruction, stands between it and an equal load.
    _declare(module, "@llvm.fake.use", "void @llvm.fake.use(...)")
    use = Instruction("llvm.fake.use", [f"call void (...) @llvm.fake.use({load.value.type} ", ")"], [load.value])
    return [Instruction("fence", [_FENCE], []), load, use]


def _declare(module: Module, name: str, signature: str) -> None:
    if name not in module.declarations:
        module.declarations[name] = f"declare {signature}"
        module.parts.append(module.declarations[name])

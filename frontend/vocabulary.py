"""The symbols that the frontends can state, for the columns that do not hold the input's own names."""

import re
from collections.abc import Callable, Collection
from difflib import get_close_matches

from loomlog.frontend.subject import Language

Words = Collection[str | Callable[[str], object]]  # a function stands for all the symbols that it holds for

_KINDS = ("read", "write")
_INSTRUCTIONS = """ret br switch indirectbr invoke callbr resume catchswitch catchret cleanupret unreachable fneg add
    fadd sub fsub mul fmul udiv sdiv fdiv urem srem frem shl lshr ashr and or xor extractelement insertelement
    shufflevector extractvalue insertvalue alloca load store fence cmpxchg atomicrmw getelementptr trunc zext sext
    fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint ptrtoaddr inttoptr bitcast addrspacecast icmp fcmp phi select
    freeze call va_arg landingpad catchpad cleanuppad"""
_FIXED: dict[tuple[str, str], Words] = {
    ("port", "kind"): ("value", "stream", "memory"),
    ("returns", "kind"): ("value", "stream", "memory", "complete"),
    ("memory_order", "ordering"): ("unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"),
    ("compares", "predicate"): ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"),
    ("declared_effect", "kind"): _KINDS,
    ("given_block", "source"): ("flag", "triton"),
    ("spill_access", "kind"): ("spill", "reload"),
    ("unknown_registers", "reason"): ("unlisted", "symbolic", "indexed"),
}


def words_of(relation: str, column: str, language: Language) -> Words | None:
    """None for a column that may hold anything."""
    if (relation, column) == ("opcode", "opcode"):
        return {"mlir": _ops, "llvm": _instructions, "asm": _mnemonics}[language]()
    if (relation, column) == ("address_space", "space"):
        return _spaces(language)
    if (relation, column) == ("value_name", "name") and language == "mlir":
        return [re.compile("[%^]").match]
    return _FIXED.get((relation, column))


def _spaces(language: Language) -> Words:
    if language == "mlir":  # a number, or any attribute
        return ["default", re.compile("[^A-Za-z]|.*[<(]").match]
    from loomlog.frontend.llvm.storage import SPACES

    return [*SPACES, str.isdigit]


def _ops() -> Words:
    """Other dialects may come in generic form, but one that is nearly ours is a slip. `affine` has been expanded."""
    from loomlog.frontend.mlir.extensions import new_context

    names = [op.name for op in new_context().loaded_ops]
    dialects = {name.partition(".")[0] for name in names}
    kept = [name for name in names if not name.startswith("affine.")]
    return [*kept, lambda name: "." in name and not get_close_matches(name.partition(".")[0], dialects, cutoff=0.85)]


def _instructions() -> Words:
    from loomlog.frontend.llvm.reader import OVERLOADS

    return [*_INSTRUCTIONS.split(), lambda name: name.startswith(("llvm.", "#dbg_")) and not OVERLOADS.search(name)]


def _mnemonics() -> Words:
    return ["exp", "export", re.compile(r"[a-z][a-z0-9]*_[a-z0-9_]+").fullmatch]

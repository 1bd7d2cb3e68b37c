"""The attributes and properties of an op, in the words that its text has for them."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from weakref import WeakKeyDictionary

from xdsl.dialects.builtin import IntegerAttr, StringAttr, UnitAttr, i1
from xdsl.dialects.utils import BitEnumAttribute
from xdsl.ir import Attribute, Operation

from loomlog.dialect import StreamOp, marks
from loomlog.dialect.syntax import SEGMENTS, integer_of
from loomlog.frontend.mlir.extensions import compute, llvm_compute, llvm_memory
from loomlog.frontend.mlir.extensions.memref_others import AtomicUpdateOp
from loomlog.frontend.mlir.extensions.vector_memory import Transfer
from loomlog.frontend.mlir.float_bits import text_of
from loomlog.frontend.mlir.literals import FloatAttr

_OWN_PREFIX = "loomlog."
_SIGNATURE = {SEGMENTS, "sym_name", "function_type", "arg_attrs", "res_attrs", "input_segments", "result_segments"}
_KEYWORDS = {name: word for word, name in (llvm_compute.KEYWORDS | llvm_memory.KEYWORDS).items()}
_KEYWORDS["unsignedCmp"] = "unsigned"
_FAST = ("reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn")

# Kept beside the IR: on the derived op, an attribute could mean something else, and lowering would print it.
_written: WeakKeyDictionary[Operation, Mapping[str, Attribute]] = WeakKeyDictionary()


def stands_for(derived: Operation, attributes: Mapping[str, Attribute]) -> None:
    """The frontend has put `derived` in the place of an op with these attributes."""
    _written[derived] = attributes


def attributes_of(op: Operation) -> dict[str, str]:
    """Without defaults, signatures and loomlog's own marks. Each flag of a set is also a name of its own."""
    found: dict[str, str] = {}
    for name, value in {**_properties(op), **_written.get(op, op.attributes)}.items():
        if name not in _SIGNATURE and not name.startswith(_OWN_PREFIX):
            found.update(_spelt(op, name, value))
    return found


def _properties(op: Operation) -> Mapping[str, Attribute]:
    if marks.FUNCTION in op.attributes or marks.BARRIER in op.attributes:
        return {}
    if isinstance(op, Transfer):
        return {name: op.properties[name] for name in op.shown_properties()}
    return op.properties


def _spelt(op: Operation, name: str, value: Attribute) -> Iterator[tuple[str, str]]:
    is_inherent = name in op.properties
    if (flags := _flags(op, name, value)) is not None:
        is_fast = set(flags) == set(_FAST)
        yield from [(name, "fast" if is_fast else ",".join(flags))] * bool(flags)
        yield from ((flag, "") for flag in flags + ["fast"] * is_fast)
    elif is_inherent and (word := _choice(op, name, value)) is not None:
        yield from [(name, word)] * bool(word)
    else:
        yield _KEYWORDS.get(name, name) if is_inherent else name, _text(value)


def _flags(op: Operation, name: str, value: Attribute) -> list[str] | None:
    """None unless it is a set of flags."""
    if isinstance(value, BitEnumAttribute):
        return [str(flag) for flag in value.enum_type if flag in value.data]
    return llvm_compute.flag_words(name, integer_of(value) or 0) if name in op.properties else None


def _choice(op: Operation, name: str, value: Attribute) -> str | None:
    """The keyword that a number stands for, or "" for the default. None if it stands for itself."""
    match op, name:
        case compute.ComputeOp(), "predicate" if op.predicates:
            return op.predicate
        case compute.ComputeOp(), compute.ROUNDING:
            return compute.ROUNDING_MODES[integer_of(value) or 0]
        case StreamOp(), _:
            return op.predicate_name if name == "predicate" else op.step_name
        case AtomicUpdateOp(), "kind":
            return op.kind_name
        case llvm_memory.MemoryOp(), "bin_op":
            return op.kind
        case llvm_memory.MemoryOp(), _ if name in op.ORDERINGS:
            return op.orderings[op.ORDERINGS.index(name)] if op.orderings else ""
    return None


def _text(value: Attribute) -> str:
    """A number has no type after it, and a string no quotes."""
    match value:
        case UnitAttr():
            return ""
        case StringAttr():
            return value.data
        case IntegerAttr():
            return str(bool(value.value.data)).lower() if value.type == i1 else str(value.value.data)
        case FloatAttr():
            return text_of(value.bits.data, value.type)
    return _printed(value)


@lru_cache(64)
def _printed(value: Attribute) -> str:
    """Inlining copies a large constant many times."""
    return str(value)

"""What the ops of `llvm` do through their pointers, and where they get them."""

from xdsl.dialects.ub import PoisonOp
from xdsl.ir import Operation

from loomlog.dialect import marks
from loomlog.dialect.data_layout import data_layout
from loomlog.dialect.syntax import integer_of, is_integer
from loomlog.dialect.types import bit_width, element_of, is_number, is_pointer
from loomlog.frontend.mlir.constants import CONSTANTS
from loomlog.frontend.mlir.extensions import llvm_memory
from loomlog.frontend.mlir.extensions.compute import UndefinedOp
from loomlog.frontend.mlir.extensions.llvm_compute import OffsetOp
from loomlog.frontend.mlir.extensions.llvm_functions import attributes_by_position
from loomlog.frontend.mlir.facts.rows import Add
from loomlog.frontend.mlir.symbols import scope_of

_WORD, _WIDEST_ROW = 8, 2**31


def observe(op: Operation, add: Add) -> None:
    if isinstance(op, llvm_memory.MemoryOp) and op.operands:
        _access(op, add)
    elif isinstance(op, llvm_memory.BulkOp):
        pointers = [operand for operand in op.operands if is_pointer(operand.type)]
        for pointer, stated in zip(pointers, attributes_by_position(op, "arg_attrs", len(pointers)), strict=False):
            add("dereferences", op, pointer, _WORD, min(integer_of(stated.get("llvm.align")) or 1, _WORD))
        if len(pointers) == 2:
            add("bulk_copy", op, *pointers)
        add("bulk_length", op, op.operands[2])
    elif isinstance(op, OffsetOp) and op.is_in_bounds and marks.C_ARRAYS in scope_of(op).attributes:
        _subscripts(op, add)
    elif isinstance(op, UndefinedOp | PoisonOp) and is_pointer(op.results[0].type):
        add("constant_pointer", op.results[0], "null" if op.name == "llvm.mlir.zero" else "undefined")


def _subscripts(op: OffsetOp, add: Add) -> None:
    subscripts, (pointer,) = op.subscripts(data_layout(op)), op.results
    if subscripts and is_pointer(pointer.type) and all(0 < stride < _WIDEST_ROW for _, stride, _ in subscripts):
        add("array_part", pointer, op.operands[0], subscripts[0][1], subscripts[-1][1])
        for _, stride, extent in subscripts:
            add("array_axis", pointer, stride, extent if extent < _WIDEST_ROW else 0)


def _access(op: llvm_memory.MemoryOp, add: Add) -> None:
    lane, value = element_of(op.data_type), (op.payloads or op.results)[0]
    bits = bit_width(lane) if is_number(lane) else 8 * _WORD
    size = _WORD | (bits // 8 if bits % 8 == 0 else 1)
    add("dereferences", op, op.pointer, size & -size, min(integer_of(op.attributes.get("alignment")) or _WORD, _WORD))
    if is_pointer(lane) or (is_integer(lane) and bits >= 8 * _WORD and not isinstance(value.owner, CONSTANTS)):
        add("moves_word", op, "write" if op.payloads else "read", op.pointer, value)

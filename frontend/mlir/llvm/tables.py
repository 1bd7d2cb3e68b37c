"""Constant tables of addresses, which clang also makes of a `switch` that chooses among arrays or strings."""

from collections.abc import Callable

from xdsl.dialects.builtin import i64
from xdsl.ir import Block, Operation, SSAValue

from loomlog.dialect.data_layout import data_layout
from loomlog.dialect.types import is_pointer
from loomlog.frontend.mlir.builder import Builder
from loomlog.frontend.mlir.extensions.llvm_compute import InsertValueOp
from loomlog.frontend.mlir.extensions.llvm_globals import AddressOfOp, LlvmGlobalOp
from loomlog.frontend.mlir.extensions.llvm_types import placement
from loomlog.frontend.mlir.llvm.aggregates import part_types
from loomlog.frontend.mlir.llvm.emitter import Emitter
from loomlog.frontend.mlir.llvm.intrinsics import intrinsic_name
from loomlog.frontend.mlir.places import opcode
from loomlog.frontend.mlir.symbols import lookup, scope_of

Values = dict[SSAValue, SSAValue]

_RELATIVE = ("llvm.trunc", "llvm.sub", "llvm.ptrtoint")  # an entry is its target's distance from the table
_ENTRY_BYTES = 4


class Tables:
    """`convert` copies a block's ops to the `top` of the graph, records their values, and returns what it ends with."""

    def __init__(self, top: Block, convert: Callable[[Block, Values], list[SSAValue]]) -> None:
        self._top, self._convert = top, convert
        self._copies: dict[LlvmGlobalOp, SSAValue] = {}

    def result_of(self, op: Operation, operands: list[SSAValue], builder: Builder) -> SSAValue | None:
        """None unless `op` names such a table, or reads one of distances."""
        if isinstance(op, AddressOfOp) and (table := _table_at(op.results[0])):
            return self._copy(table, op) if any(map(is_pointer, part_types(table.type, op))) else None
        if intrinsic_name(op) == "load.relative" and (table := _table_at(op.operands[0])):
            return self._relative(table, operands[1], Emitter.at(builder))
        return None

    def _copy(self, table: LlvmGlobalOp, user: AddressOfOp) -> SSAValue:
        """As a local array, which may hold pointers."""
        if table not in self._copies:
            emit, alignment = Emitter(self._top, user), placement(table.type, data_layout(table)).alignment
            self._copies[table] = emit.allocate(emit.number(1, i64), table.type, alignment, user.results[0].type)
            emit.store(self._convert(table.regions[0].block, {})[0], self._copies[table], alignment)
        return self._copies[table]

    def _relative(self, table: LlvmGlobalOp, offset: SSAValue, emit: Emitter) -> SSAValue | None:
        block, values = table.regions[0].block, Values()
        targets = {op.position[0]: _target(op.operands[1]) for op in block.ops if isinstance(op, InsertValueOp)}
        if None in targets.values():
            return None
        self._convert(block, values)
        chosen = None
        for position, target in targets.items():
            assert target
            is_it = emit.compare("eq", offset, emit.number(position * _ENTRY_BYTES, offset.type))
            chosen = emit.select(is_it, values[target], chosen) if chosen else values[target]
        return chosen


def _table_at(address: SSAValue) -> LlvmGlobalOp | None:
    """The constant that it is the address of, if that is made of other addresses."""
    op = address.owner
    table = lookup(scope_of(op), op.global_name) if isinstance(op, AddressOfOp) else None
    if not (isinstance(table, LlvmGlobalOp) and table.constant):
        return None
    return table if any(isinstance(each, AddressOfOp) for each in table.regions[0].walk()) else None


def _target(entry: SSAValue) -> SSAValue | None:
    for name in _RELATIVE:
        if not isinstance(entry.owner, Operation) or opcode(entry.owner) != name:
            return None
        entry = entry.owner.operands[0]
    return entry

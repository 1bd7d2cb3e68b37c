"""Subscripts, the shapes that they index, and the loops that they run over."""

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, VectorType
from xdsl.ir import Operation, SSAValue

from loomlog import dialect
from loomlog.dialect import marks
from loomlog.dialect.memory import AccessOp, MemoryOp
from loomlog.dialect.streaming import PREDICATES, STEP_KINDS
from loomlog.dialect.syntax import integer_of
from loomlog.dialect.types import is_memory
from loomlog.frontend.mlir.constants import CONSTANTS
from loomlog.frontend.mlir.extensions import llvm_memory, scf
from loomlog.frontend.mlir.extensions.compute import DIVISIONS, POISON_FLAGS, ComputeOp
from loomlog.frontend.mlir.extensions.memref import ElementAccess
from loomlog.frontend.mlir.extensions.memref_others import AtomicUpdateOp
from loomlog.frontend.mlir.extensions.scf_switch import ExecuteRegionOp
from loomlog.frontend.mlir.facts.rows import Add
from loomlog.frontend.mlir.facts.tokens import STEERING
from loomlog.frontend.mlir.shapes import shape_of, static_strides

_SIGNS = {"add": 1, "sub": -1}
_LARGEST = 2**31  # so that a stride times an extent cannot overflow in a rule


def observe(op: Operation, add: Add) -> None:
    if type(op) in STEERING:
        pass
    elif isinstance(op, (ComputeOp, *CONSTANTS)):
        add("pure", op)
        if any(flag in op.properties for flag in POISON_FLAGS):
            add("poison_flags", op)
        if isinstance(op, ComputeOp) and op.meaning in DIVISIONS:
            add("may_trap", op)
    elif isinstance(op, ElementAccess | AtomicUpdateOp):
        add("element_access", op, op.memory, len(op.indices))
        for axis, value in enumerate(op.indices):
            add("subscript", op, axis, value)
    elif isinstance(op, MemoryOp):
        for position, ctrl in enumerate(op.operands):
            if position == op.CTRL:
                add("controlled_by", op, ctrl)
        if isinstance(op, AccessOp) and not isinstance(op.address.type, VectorType):
            add("linear_address", op, op.address)
    elif isinstance(op, llvm_memory.MemoryOp):
        if op.operands:
            add("linear_address", op, op.pointer)
    else:
        _loop(op, add)
        for value in (*op.results, *(op.body.block.args if isinstance(op, dialect.GraphOp) else ())):
            if is_memory(value.type):
                _shape(value, add)
    if marks.IN_BOUNDS in op.attributes:
        _claims(op, add)


def _shape(memory: SSAValue, add: Add) -> None:
    if (shape := shape_of(memory.type)) is None:
        return
    if shape.strides is None:
        add("row_major", memory)
    last = len(shape.sizes) - 1
    strides = static_strides(memory.type) or shape.strides or [int(axis == last) for axis in range(last + 1)]
    for axis, numbers in enumerate(zip(strides, shape.sizes, strict=True)):
        add("dimension", memory, axis, *(number if number and 0 < number <= _LARGEST else 0 for number in numbers))


def _claims(op: Operation, add: Add) -> None:
    """One that is damaged claims nothing."""
    claims, ports = op.attributes[marks.IN_BOUNDS], op.parent.args[1:] if op.parent else ()
    for position, claim in enumerate(claims if isinstance(claims, ArrayAttr) else ()):
        port = integer_of(claim.data.get("port")) if isinstance(claim, DictionaryAttr) else None
        if port is not None and 0 <= port < len(ports):
            add("in_bounds_of", op, position, ports[port])
        elif (extent := integer_of(claim)) and 0 < extent <= _LARGEST:
            add("in_bounds", op, position, extent)


def _loop(op: Operation, add: Add) -> None:
    if isinstance(op, dialect.StreamOp):
        _counter(op, op.iv, op.step_name, op.predicate_name, add)
    elif isinstance(op, scf.ForOp):
        add("sequential_loop", op)
        (counter, *state), end = op.body.block.args, op.body.block.last_op
        step, predicate = (integer_of(op.attributes.get(name)) for name in scf.OVERRIDES)
        if predicate is None:
            predicate = PREDICATES.index("ult" if op.unsigned else "slt")
        if (step or 0) in range(len(STEP_KINDS)) and predicate in range(len(PREDICATES)):
            _counter(op, counter, STEP_KINDS[step or 0], PREDICATES[predicate], add)
        for row in zip(state, op.inits, end.operands if end else (), strict=False):
            add("loop_state", op, *row)
    elif isinstance(op, scf.WhileOp):
        add("sequential_loop", op)
        test, end = op.before.block.last_op, op.after.block.last_op
        assert test and end
        for row in zip(op.before.block.args, op.inits, end.operands, strict=True):
            add("loop_state", op, *row)
        for pair in zip(op.after.block.args, test.operands[1:], strict=True):
            add("handed_on", *pair)
        if marks.RECOVERED in op.attributes:
            add("goes_on_if", op, test.operands[0])
    elif isinstance(op, scf.IfOp):
        add("conditional", op)
    elif isinstance(op, ExecuteRegionOp):
        add("grouping", op)


def _counter(op: Operation, counter: SSAValue, step_kind: str, predicate: str, add: Add) -> None:
    first, limit, step = op.operands[:3]
    if marks.PARALLEL in op.attributes:
        add("was_parallel", op)
    if step_kind in _SIGNS:
        add("advances", op, counter, first, step, _SIGNS[step_kind])
    add("goes_on_while", op, predicate, limit)
    if (step_kind, predicate) == ("add", "slt"):
        add("stays_below", op, limit)

"""Checks each op, the shape of its regions, and that definitions dominate their uses."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import nullcontext
from functools import lru_cache, partial
from itertools import chain
from typing import NoReturn

from xdsl.dialects.affine import ForOp
from xdsl.dialects.affine import YieldOp as AffineYieldOp
from xdsl.dialects.builtin import FunctionType, ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.dialects.memref import GetGlobalOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsolatedFromAbove, IsTerminator, NoTerminator, OpTrait

from loomlog.diagnostics import Label, LoomlogError
from loomlog.dialect import CarryOp, ConstantOp, DemuxOp, GraphOp, InvariantOp, MuxOp, StreamOp, SyncOp
from loomlog.dialect.depths import verify_depths
from loomlog.dialect.launches import LaunchOp
from loomlog.frontend.control_flow import dominator_intervals
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.extensions.affine import IfOp as AffineIfOp
from loomlog.frontend.mlir.extensions.affine import MapOp, verify_loop
from loomlog.frontend.mlir.extensions.cf import BranchOp
from loomlog.frontend.mlir.extensions.compute import ComputeOp
from loomlog.frontend.mlir.extensions.func import CallOp
from loomlog.frontend.mlir.extensions.llvm_functions import LlvmCallOp, LlvmFuncOp
from loomlog.frontend.mlir.extensions.llvm_globals import AddressOfOp
from loomlog.frontend.mlir.extensions.memref import ALLOCATIONS, ElementAccess
from loomlog.frontend.mlir.extensions.memref_others import GlobalOp
from loomlog.frontend.mlir.extensions.scf_switch import ExecuteRegionOp
from loomlog.frontend.mlir.nodes import blocks_in, operands_of, ops_of, signature, terminators_only
from loomlog.frontend.mlir.places import opcode, shown, span_of

Symbols = dict[str, Operation]

_WHERE_BRANCHES = "branches may be in the body of a function, and of an `scf.execute_region` in one"
_VISIBILITIES = (None, *map(StringAttr, ("public", "private", "nested")))
_TOKEN_OPS = (ConstantOp, SyncOp, MuxOp, DemuxOp, StreamOp, CarryOp, InvariantOp)
_SYMBOL_USERS = (CallOp, LaunchOp, GetGlobalOp, AddressOfOp)
# The checks of these read only the op; also the kind of its parent; also the arguments and terminators of its blocks.
_SELF_CONTAINED = (ComputeOp, ElementAccess, MapOp, *ALLOCATIONS, *_TOKEN_OPS)
_YIELDS = (scf.YieldOp, AffineYieldOp)
_STRUCTURED = (ForOp, AffineIfOp, scf.ForOp, scf.IfOp)


def verify(module: ModuleOp) -> None:
    """xDSL walks each function to see that it is isolated. That follows from dominance, so it only words an error."""
    try:
        _Verifier(walks_for_isolation=False).verify(module, set())
    except Exception:  # which may come of something that the walk refuses
        _Verifier(walks_for_isolation=True).verify(module, set())
        raise


def checked(op: Operation, check: Callable[[], object]) -> None:
    """Turns the failure of a check into an error at `op`."""
    try:
        check()
    except MemoryError:
        raise
    except Exception as error:  # xDSL's verifiers raise errors of many kinds
        _invalid(
            op, "is malformed" if isinstance(error, LookupError) else " ".join(str(error).split()) or "is malformed"
        )


def _symbols(module: ModuleOp) -> Symbols:
    symbols: Symbols = {}
    for op in module.ops:
        if op.properties.get("sym_visibility") not in _VISIBILITIES:
            _invalid(op, "needs the visibility 'public', 'private' or 'nested'")
        name = op.properties.get("sym_name")
        if isinstance(name, StringAttr) and (first := symbols.setdefault(name.data, op)) is not op:
            _invalid(op, f"redefines the symbol `@{name.data}`", Label(span_of(first), "first defined here"))
    return symbols


def _invalid(op: Operation, message: str, *related: Label) -> NoReturn:
    raise LoomlogError("mlir-invalid", f"'{opcode(op)}' op {message}", span_of(op), related=related)


class _Verifier:
    def __init__(self, walks_for_isolation: bool) -> None:
        self._walks_for_isolation = walks_for_isolation
        self._passed: set[Hashable] = set()

    def verify(self, op: Operation, visible: set[SSAValue]) -> list[Operation]:
        """Returns the ops that name a symbol which is still to be found."""
        symbols: Symbols = {}
        if (key := _all_that_is_checked(op)) not in self._passed:
            is_hidden = not self._walks_for_isolation and type(op) in (FuncOp, GraphOp)
            with terminators_only(op) if is_hidden else nullcontext():
                symbols = _verify_alone(op)
            self._passed.update([key] if key else ())
        users: list[Operation] = [op] if not key and isinstance(op, _SYMBOL_USERS) else []
        for region in op.regions:
            if blocks := blocks_in(region):
                isolated = _has_trait(type(op), IsolatedFromAbove)
                users += self._verify_region(op, blocks, set() if isolated else visible)
        if key or not isinstance(op, ModuleOp):
            return users
        for user in users:
            _verify_use(user, symbols)
        return []

    def _verify_region(self, parent: Operation, blocks: list[Block], visible: set[SSAValue]) -> list[Operation]:
        """Goes down the dominator tree. A block that is never reached may use any value of the region, as in MLIR."""
        users, defined = list[Operation](), list[SSAValue]()
        if len(blocks) == 1:
            users = self._verify_block(parent, blocks[0], visible, defined)
            visible.difference_update(defined)
            return users
        numbers = {block: number for number, block in enumerate(blocks)}
        successors = {
            number: [numbers[target] for target in block.last_op.successors] if block.last_op else []
            for block, number in numbers.items()
        }
        intervals, dominators = dominator_intervals(0, successors), list[int]()
        for number in sorted(intervals, key=intervals.__getitem__):
            while dominators and intervals[dominators[-1]][1] < intervals[number][0]:
                visible.difference_update(_defined_in(blocks[dominators.pop()]))
            dominators.append(number)
            users += self._verify_block(parent, blocks[number], visible, defined)
        if unreached := [block for block, number in numbers.items() if number not in intervals]:
            visible.update(*map(_defined_in, blocks))
            users += [user for block in unreached for user in self._verify_block(parent, block, visible, defined)]
        visible.difference_update(defined)
        return users

    def _verify_block(
        self, parent: Operation, block: Block, visible: set[SSAValue], defined: list[SSAValue]
    ) -> list[Operation]:
        """Adds the block's values to `visible` and `defined`."""
        last, users = block.last_op, []
        is_ended = last is not None and _has_trait(type(last), IsTerminator, if_unregistered=True)
        if not is_ended and not parent.has_trait(NoTerminator):
            _invalid(parent, "has a region that does not end with a terminator")
        visible.update(block.args)
        defined += block.args
        for op in ops_of(block):
            if not visible.issuperset(operands_of(op)):
                _verify_operands(op, parent, visible)
            if op is not last and _has_trait(type(op), IsTerminator):
                _invalid(op, "must be the last operation in its block")
            if isinstance(op, BranchOp) and not _may_branch(parent):
                message = f"`{op.name}` cannot stand here"
                raise LoomlogError("unsupported", message, span_of(op), notes=[_WHERE_BRANCHES])
            users += self.verify(op, visible)
            visible.update(op.results)
            defined += op.results
        return users


@lru_cache(1024)  # each input has its own classes for unknown ops
def _has_trait(kind: type[Operation], trait: type[OpTrait], if_unregistered: bool = False) -> bool:
    return kind.has_trait(trait, value_if_unregistered=if_unregistered)


def _all_that_is_checked(op: Operation) -> Hashable:
    """Ops for which this is equal get one verdict from `_verify_alone`. None if its checks look further."""
    if op.successor_uses:
        return None
    if not op.regions:
        if isinstance(op, _SELF_CONTAINED):
            return signature(op)
        return (signature(op), (parent := op.parent_op()) and parent.name) if isinstance(op, _YIELDS) else None
    if not isinstance(op, _STRUCTURED):
        return None
    key: list[Hashable] = [signature(op)]
    for region in op.regions:
        key.append(None)
        for block in blocks_in(region):
            key += (*[id(argument.type) for argument in block.args], block.last_op and signature(block.last_op))
    return tuple(key)


def _verify_alone(op: Operation) -> Symbols:
    """All but what is in its regions. Returns the symbols of a module."""
    if op.successors and not isinstance(op, BranchOp):
        raise LoomlogError("unsupported", f"`{opcode(op)}` is a branch that is not supported", span_of(op))
    if any(len(region.blocks) > 1 for region in op.regions) and not _may_branch(op):
        message = f"`{opcode(op)}` has several blocks in one region, which is not supported"
        raise LoomlogError("unsupported", message, span_of(op), notes=[_WHERE_BRANCHES])
    symbols = _symbols(op) if isinstance(op, ModuleOp) and len(op.regions) == 1 and op.body.blocks else {}
    checked(op, op.verify_)
    if op.attributes:
        checked(op, partial(verify_depths, op))
    if isinstance(op, ForOp):
        checked(op, partial(verify_loop, op))
    return symbols


def _may_branch(op: Operation) -> bool:
    around = op.parent_op() if isinstance(op, ExecuteRegionOp) else op
    while (
        isinstance(op, ExecuteRegionOp)
        and around
        and not around.has_trait(IsolatedFromAbove, value_if_unregistered=False)
    ):
        around = around.parent_op()
    return isinstance(around, FuncOp)


def _defined_in(block: Block) -> Iterator[SSAValue]:
    return chain(block.args, *(op.results for op in block.ops))


def _verify_operands(op: Operation, parent: Operation, visible: set[SSAValue]) -> None:
    for operand in op.operands:
        if operand not in visible and not (isinstance(parent, GraphOp) and _block_of(operand) is op.parent):
            raise LoomlogError(
                "mlir-invalid",
                f"the definition of {shown(operand)} does not dominate this use",
                span_of(op),
                "used here",
                related=[Label(span_of(operand), "defined here")],
                notes=["only directly in the body of a `dataflow.graph` may a use come before its definition"],
            )


def _block_of(value: SSAValue) -> Block | None:
    return value.owner.parent if isinstance(value.owner, Operation) else value.owner


def _verify_use(op: Operation, symbols: Symbols) -> None:
    if isinstance(op, CallOp):
        _verify_call(op, symbols)
    elif isinstance(op, LaunchOp):
        checked(op, partial(op.verify_callee, symbols.get(op.callee.root_reference.data)))
    elif isinstance(op, AddressOfOp):
        if op.global_name not in symbols:
            _invalid(op, f"names `@{op.global_name}`, but there is no such global or function")
    elif isinstance(op, GetGlobalOp):
        named = symbols.get(op.name_.root_reference.data)
        if isinstance(named, GlobalOp) and named.type != op.memref.type:
            _invalid(op, f"does not fit the type of `{op.name_}`", Label(span_of(named), "declared here"))


def _verify_call(call: CallOp, symbols: Symbols) -> None:
    callee = symbols.get(call.callee_name)
    if not isinstance(callee, FuncOp):
        _invalid(call, f"names `@{call.callee_name}`, but there is no such function")
    if isinstance(call, LlvmCallOp) != isinstance(callee, LlvmFuncOp):
        _invalid(call, f"cannot call a '{callee.name}'", Label(span_of(callee), "declared here"))
    if isinstance(callee, LlvmFuncOp):
        fits = callee.takes(call.operand_types, call.result_types)
    else:
        fits = callee.properties.get("function_type") == FunctionType.from_lists(call.operand_types, call.result_types)
    if not fits:
        _invalid(call, f"does not fit the type of `@{call.callee_name}`", Label(span_of(callee), "declared here"))

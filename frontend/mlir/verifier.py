"""Checks each op, the shape of its regions, and that definitions dominate their uses."""

from collections.abc import Callable
from functools import partial
from typing import NoReturn

from xdsl.dialects.affine import ForOp
from xdsl.dialects.builtin import FunctionType, ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.dialects.memref import GetGlobalOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsolatedFromAbove, IsTerminator, NoTerminator

from loomlog.diagnostics import Label, LoomlogError
from loomlog.dialect import GraphOp
from loomlog.dialect.launches import LaunchOp
from loomlog.frontend.mlir.advice import BRANCHES
from loomlog.frontend.mlir.extensions.affine import verify_loop
from loomlog.frontend.mlir.extensions.func import CallOp
from loomlog.frontend.mlir.extensions.memref_others import GlobalOp
from loomlog.frontend.mlir.places import opcode, shown, span_of

Symbols = dict[str, Operation]

_VISIBILITIES = (None, *map(StringAttr, ("public", "private", "nested")))


def verify(module: ModuleOp) -> None:
    _verify(module, set())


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


def _verify(op: Operation, visible: set[SSAValue]) -> list[Operation]:
    """Returns the ops that name a symbol which is still to be found."""
    if op.successors or any(len(region.blocks) > 1 for region in op.regions):
        raise LoomlogError(
            "unsupported",
            f"`{opcode(op)}` has branches between blocks, which are not supported",
            span_of(op),
            help=BRANCHES,
        )
    symbols = _symbols(op) if isinstance(op, ModuleOp) and len(op.regions) == 1 and op.body.blocks else {}
    checked(op, op.verify_)
    if isinstance(op, ForOp):
        checked(op, partial(verify_loop, op))
    users: list[Operation] = [op] if isinstance(op, CallOp | LaunchOp | GetGlobalOp) else []
    for region in op.regions:
        if region.blocks:
            isolated = op.has_trait(IsolatedFromAbove, value_if_unregistered=False)
            users += _verify_block(op, region.block, set() if isolated else visible)
    if not isinstance(op, ModuleOp):
        return users
    for user in users:
        _verify_use(user, symbols)
    return []


def _verify_block(parent: Operation, block: Block, visible: set[SSAValue]) -> list[Operation]:
    last, users = block.last_op, []
    if not parent.has_trait(NoTerminator) and not (last and last.has_trait(IsTerminator)):
        _invalid(parent, "has a region that does not end with a terminator")
    visible.update(block.args)
    for op in block.ops:
        for operand in op.operands:
            if operand not in visible and not (isinstance(parent, GraphOp) and _block_of(operand) is block):
                raise LoomlogError(
                    "mlir-invalid",
                    f"the definition of {shown(operand)} does not dominate this use",
                    span_of(op),
                    "used here",
                    related=[Label(span_of(operand), "defined here")],
                    notes=["only directly in the body of a `dataflow.graph` may a use come before its definition"],
                )
        if op is not last and op.has_trait(IsTerminator, value_if_unregistered=False):
            _invalid(op, "must be the last operation in its block")
        users += _verify(op, visible)
        visible.update(op.results)
    visible.difference_update(block.args, *(op.results for op in block.ops))
    return users


def _block_of(value: SSAValue) -> Block | None:
    return value.owner.parent if isinstance(value.owner, Operation) else value.owner


def _verify_use(op: Operation, symbols: Symbols) -> None:
    if isinstance(op, CallOp):
        _verify_call(op, symbols)
    elif isinstance(op, LaunchOp):
        checked(op, partial(op.verify_callee, symbols.get(op.callee.root_reference.data)))
    elif isinstance(op, GetGlobalOp):
        named = symbols.get(op.name_.root_reference.data)
        if isinstance(named, GlobalOp) and named.type != op.memref.type:
            _invalid(op, f"does not fit the type of `{op.name_}`", Label(span_of(named), "declared here"))


def _verify_call(call: CallOp, symbols: Symbols) -> None:
    callee = symbols.get(call.callee_name)
    if not isinstance(callee, FuncOp):
        _invalid(call, f"names `@{call.callee_name}`, but there is no such function")
    if callee.properties.get("function_type") != FunctionType.from_lists(call.operand_types, call.result_types):
        _invalid(call, f"does not fit the type of `@{call.callee_name}`", Label(span_of(callee), "declared here"))

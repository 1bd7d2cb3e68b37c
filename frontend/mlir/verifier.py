"""Checks each op, the shape of its regions, and that definitions dominate their uses."""

from typing import NoReturn

from xdsl.dialects.affine import ForOp
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnregisteredOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsolatedFromAbove, IsTerminator

from loomlog.diagnostics import Label, LoomlogError
from loomlog.dialect import GraphOp
from loomlog.frontend.mlir.extensions.affine import verify_loop
from loomlog.frontend.mlir.places import opcode, shown, span_of


def verify(module: ModuleOp) -> None:
    _verify(module, set())


def _invalid(op: Operation, message: str, *related: Label) -> NoReturn:
    raise LoomlogError("mlir-invalid", f"'{opcode(op)}' op {message}", span_of(op), related=related)


def _verify(op: Operation, visible: set[SSAValue]) -> None:
    if op.successors or any(len(region.blocks) > 1 for region in op.regions):
        raise LoomlogError(
            "unsupported",
            f"`{opcode(op)}` has branches between blocks, which are not supported",
            span_of(op),
            help="raise them to `scf` first, with `mlir-opt --lift-cf-to-scf`",
        )
    if isinstance(op, ModuleOp) and len(op.regions) == 1 and op.body.blocks:
        _check_symbols(op)
    try:
        op.verify_()
        if isinstance(op, ForOp):
            verify_loop(op)
    except MemoryError:
        raise
    except Exception as error:  # xDSL's verifiers raise errors of many kinds
        _invalid(op, " ".join(str(error).split()) or "is malformed")
    for region in op.regions:
        if region.blocks:
            _verify_block(
                op, region.block, set() if op.has_trait(IsolatedFromAbove, value_if_unregistered=False) else visible
            )


def _verify_block(parent: Operation, block: Block, visible: set[SSAValue]) -> None:
    last = block.last_op
    if not isinstance(parent, ModuleOp | UnregisteredOp) and not (last and last.has_trait(IsTerminator)):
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
        _verify(op, visible)
        visible.update(op.results)
    visible.difference_update(block.args, *(op.results for op in block.ops))


def _block_of(value: SSAValue) -> Block | None:
    return value.owner.parent if isinstance(value.owner, Operation) else value.owner


def _check_symbols(module: ModuleOp) -> None:
    symbols: dict[str, Operation] = {}
    for op in module.ops:
        name = op.properties.get("sym_name")
        if isinstance(name, StringAttr) and (first := symbols.setdefault(name.data, op)) is not op:
            _invalid(op, f"redefines the symbol `@{name.data}`", Label(span_of(first), "first defined here"))

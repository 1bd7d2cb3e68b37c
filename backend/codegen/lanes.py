"""Ops on vectors as LLVM instructions. A vector of any rank is one flat LLVM vector, worked on lane by lane."""

from collections.abc import Sequence

from loomlog.backend.codegen.instructions import Machine, compute, literal, llvm_type, resize
from loomlog.backend.invocation.scalars import Scalar, Vector
from loomlog.frontend.mlir.extensions.compute import ComputeOp
from loomlog.frontend.mlir.extensions.vector import ExtractOp, PartOp, PickOp
from loomlog.llvm_text import Function


def split(f: Function, type: Scalar, value: str) -> list[str]:
    if not isinstance(type, Vector):
        return [value]
    return [f.value(f"extractelement {llvm_type(type)} {value}, i32 {lane}") for lane in range(type.lanes)]


def join(f: Function, type: Scalar, lanes: Sequence[str]) -> str:
    whole = "poison"
    for position, lane in enumerate(lanes):
        whole = _insert(f, type, whole, lane, str(position))
    return whole


def _insert(f: Function, type: Scalar, whole: str, lane: str, position: str) -> str:
    if not isinstance(type, Vector):
        return lane
    return f.value(f"insertelement {llvm_type(type)} {whole}, {llvm_type(type.lane)} {lane}, i32 {position}")


def compute_any(
    machine: Machine, op: ComputeOp, operands: Sequence[str], types: Sequence[Scalar], results: Sequence[Scalar]
) -> list[str]:
    f, result = machine.f, results[0]
    if isinstance(op, PickOp):
        lanes = [lane for pair in zip(types, operands, strict=True) for lane in split(f, *pair)]
        zero = literal(result.lane, result.lane.zero)
        return [join(f, result, [lanes[pick] if pick >= 0 else zero for pick in op.picks()])]
    if isinstance(op, PartOp):
        return [_part(f, op, operands, types, result)]
    if op.name == "llvm.freeze":
        return [f.value(f"freeze {llvm_type(result)} {operands[0]}")]
    if op.meaning == "bitcast":
        return [f.value(f"bitcast {llvm_type(types[0])} {operands[0]} to {llvm_type(result)}")]
    columns = [split(f, type, each) * (result.lanes // type.lanes) for type, each in zip(types, operands, strict=True)]
    scalars = [type.lane for type in types]
    lanes_of = [compute(machine, op, lane, scalars, result.lane) for lane in zip(*columns, strict=True)]
    return [join(f, type, column) for type, column in zip(results, zip(*lanes_of, strict=True), strict=True)]


def _part(f: Function, op: PartOp, operands: Sequence[str], types: Sequence[Scalar], result: Scalar) -> str:
    plain = len(op.plain_operands)
    whole, type = operands[plain - 1], types[plain - 1]
    dynamic, first = (resize(f, each, types[-1].bits, 32) for each in operands[plain:]), "0"
    for subscript, stride in zip(op.listed, op.strides, strict=True):
        scaled = f.value(f"mul i32 {subscript if isinstance(subscript, int) else next(dynamic)}, {stride}")
        first = f.value(f"add i32 {first}, {scaled}")
    moved = result if isinstance(op, ExtractOp) else types[0]
    positions = [f.value(f"add i32 {first}, {lane}") for lane in range(moved.lanes)]
    if isinstance(op, ExtractOp):
        whole = join(f, result, [f.value(f"extractelement {llvm_type(type)} {whole}, i32 {at}") for at in positions])
    else:
        for lane, position in zip(split(f, moved, operands[0]), positions, strict=True):
            whole = _insert(f, type, whole, lane, position)
    return f.value(f"freeze {llvm_type(result)} {whole}")

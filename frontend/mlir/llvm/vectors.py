"""LLVM's instructions and intrinsics on the lanes of vectors."""

from collections.abc import Sequence
from functools import partial, reduce
from math import gcd

from xdsl.dialects.builtin import DYNAMIC_INDEX, AnyFloat, DenseArrayBase, VectorType, i64
from xdsl.ir import Attribute, SSAValue

from loomlog.dialect.data_layout import data_layout
from loomlog.dialect.syntax import integer_of, require
from loomlog.dialect.types import element_of, is_pointer, lane_shape
from loomlog.frontend.mlir.builder import INDEX
from loomlog.frontend.mlir.constants import literal
from loomlog.frontend.mlir.expansions import when
from loomlog.frontend.mlir.extensions import vector
from loomlog.frontend.mlir.extensions.llvm_attributes import FASTMATH_FLAGS, LlvmFastMathAttr
from loomlog.frontend.mlir.extensions.llvm_functions import attributes_by_position
from loomlog.frontend.mlir.extensions.llvm_types import placement
from loomlog.frontend.mlir.extensions.vector import lane_count
from loomlog.frontend.mlir.literals import DenseAttr
from loomlog.frontend.mlir.llvm.aggregates import assembled, is_aggregate, taken_apart
from loomlog.frontend.mlir.llvm.emitter import Emitter, Expansion

_REDUCTIONS = {
    **{name: f"{name}i" for name in ("add", "mul", "and", "or", "xor")},
    **{"smax": "maxsi", "smin": "minsi", "umax": "maxui", "umin": "minui"},
    **{"fmax": "maxnumf", "fmin": "minnumf", "fmaximum": "maximumf", "fminimum": "minimumf"},
    **{"fadd": "addf", "fmul": "mulf"},
}


def lanes_of(emit: Emitter, value: SSAValue) -> Sequence[SSAValue]:
    if is_aggregate(value.type):
        return taken_apart(emit, value)
    return [emit.lane(value, number) for number in range(lane_count(value.type))]


def from_lanes(emit: Emitter, lanes: Sequence[SSAValue]) -> SSAValue:
    type = VectorType(lanes[0].type, [len(lanes)])
    return (
        assembled(emit, type, lanes)
        if is_aggregate(type)
        else emit.add(vector.FromElementsOp, lanes, [type]).results[0]
    )


def shuffled(emit: Emitter, mask: Sequence[int], *sources: SSAValue) -> SSAValue:
    """Of one or two vectors."""
    if is_aggregate(sources[0].type):
        lanes = [lane for source in sources for lane in lanes_of(emit, source)]
        return from_lanes(emit, [lanes[max(0, number)] for number in mask])
    type, properties = (
        VectorType(element_of(sources[0].type), [len(mask)]),
        {"mask": DenseArrayBase.from_list(i64, mask)},
    )
    return emit.add(vector.ShuffleOp, [sources[0], sources[-1]], [type], properties).results[0]


def _position(emit: Emitter, whole: SSAValue, position: SSAValue) -> tuple[list[SSAValue], dict[str, Attribute]]:
    """One that is out of range gives poison in LLVM, so any lane will do."""
    last, number = lane_count(whole.type) - 1, literal(position)
    if number is None:
        dynamic = [emit.op("minui", emit.op("index_castui", position, type=INDEX), emit.index(last))]
    else:
        dynamic, number = [], min(number % (1 << position.type.bitwidth), last)  # type: ignore[attr-defined]
    return dynamic, {vector.PartOp.LIST: DenseArrayBase.from_list(i64, [DYNAMIC_INDEX if number is None else number])}


def extracted(emit: Emitter, whole: SSAValue, position: SSAValue) -> SSAValue:
    if not is_aggregate(whole.type):
        dynamic, properties = _position(emit, whole, position)
        return emit.add(vector.ExtractOp, [whole, *dynamic], [emit.type], properties).results[0]
    chosen, *others = lanes = lanes_of(emit, whole)
    if (known := literal(position)) is not None:
        return lanes[known % len(lanes)]
    for number, lane in enumerate(others, 1):
        chosen = emit.select(emit.test("eq", emit.resized(position, i64), number), lane, chosen)
    return chosen


def inserted(emit: Emitter, whole: SSAValue, element: SSAValue, position: SSAValue) -> SSAValue:
    if not is_aggregate(whole.type):
        dynamic, properties = _position(emit, whole, position)
        return emit.add(vector.InsertOp, [element, whole, *dynamic], [emit.type], properties).results[0]
    lanes = [*lanes_of(emit, whole)]
    if (known := literal(position)) is not None:
        lanes[known % len(lanes)] = element
        return from_lanes(emit, lanes)
    wide = emit.resized(position, i64)
    return from_lanes(emit, [emit.select(emit.test("eq", wide, k), element, lane) for k, lane in enumerate(lanes)])


def _reduced(name: str, emit: Emitter, *operands: SSAValue) -> SSAValue:
    """By halves, as LLVM does. A sum or product of floats has a start, and goes in order unless it is `reassoc`."""
    *start, whole = operands
    combine = partial(emit.flagged if isinstance(emit.type, AnyFloat) else emit.op, name)
    flags, lanes = emit.stated(FASTMATH_FLAGS), [*lanes_of(emit, whole)]
    if not start or (isinstance(flags, LlvmFastMathAttr) and "reassoc" in flags.data):
        while half := len(lanes) // 2:
            lanes = [*map(combine, lanes[:half], lanes[half:]), *lanes[2 * half :]]
    return reduce(combine, [*start, *lanes])


def _steps(emit: Emitter, type: Attribute) -> SSAValue:
    assert isinstance(type, VectorType)
    return emit.literal(DenseAttr.of(type, range(lane_count(type))))


def _active_lanes(emit: Emitter, base: SSAValue, end: SSAValue) -> SSAValue:
    left = emit.splat(emit.llvm("intr.usub.sat", end, base, type=base.type), lane_shape(emit.type))
    return emit.test("ult", _steps(emit, left.type), left)


def _first_set(emit: Emitter, whole: SSAValue, _: SSAValue) -> SSAValue:
    found = emit.number(lane_count(whole.type), emit.type)
    for number, lane in reversed([*enumerate(lanes_of(emit, emit.test("ne", whole, 0)))]):
        found = emit.select(lane, number, found)
    return found


def _run_at(position: SSAValue, part: Attribute) -> range:
    first = literal(position)
    assert first is not None, "needs a constant position"
    return range(first, first + lane_count(part))


def _with_part(emit: Emitter, whole: SSAValue, part: SSAValue, position: SSAValue) -> SSAValue:
    run, count = _run_at(position, part.type), lane_count(whole.type)
    return shuffled(emit, [count + run.index(k) if k in run else k for k in range(count)], whole, part)


def _interleaved(emit: Emitter, even: SSAValue, odd: SSAValue) -> SSAValue:
    count = lane_count(even.type)
    return shuffled(emit, [number // 2 + number % 2 * count for number in range(2 * count)], even, odd)


def _alignment(emit: Emitter, pointer: int, immediate: Sequence[SSAValue]) -> int:
    """MLIR has an attribute for it. LLVM has one on the pointer, and before version 22 an operand."""
    stated = attributes_by_position(emit.origin, "arg_attrs", pointer + 1)[pointer].get("llvm.align")
    return integer_of(emit.stated("alignment") or stated) or next(map(literal, immediate), None) or 1


def _addresses(emit: Emitter, base: SSAValue, data: Attribute, alignment: int) -> list[tuple[SSAValue, int]]:
    """Of each lane, with its alignment. `base` is that of the first, or a vector of them all."""
    if not is_pointer(base.type):
        return [(pointer, alignment) for pointer in lanes_of(emit, base)]
    lane = element_of(data)
    require(is_pointer(lane) or lane.bitwidth % 8 == 0, "needs lanes of whole bytes")  # type: ignore[attr-defined]
    size = placement(lane, data_layout(emit.origin)).size
    return [(emit.moved(base, k, lane), gcd(alignment, k * size)) for k in range(lane_count(data))]


def _load_if(emit: Emitter, is_active: SSAValue, address: tuple[SSAValue, int], otherwise: SSAValue) -> SSAValue:
    pointer, alignment = address
    return emit.if_else(is_active, lambda then: [then.load(pointer, otherwise.type, alignment)], lambda _: [otherwise])[
        0
    ]


def _store_if(emit: Emitter, is_active: SSAValue, address: tuple[SSAValue, int], value: SSAValue) -> None:
    with when(emit, is_active) as then:
        emit.at(then).store(value, *address)


def _masked_load(emit: Emitter, base: SSAValue, *others: SSAValue) -> SSAValue:
    if len(others) == 1:
        others += (emit.poison(emit.type),)
    *immediate, mask, padding = others
    addresses = _addresses(emit, base, emit.type, _alignment(emit, 0, immediate))
    lanes = zip(lanes_of(emit, mask), addresses, lanes_of(emit, padding), strict=True)
    return from_lanes(emit, [_load_if(emit, *lane) for lane in lanes])


def _masked_store(emit: Emitter, data: SSAValue, base: SSAValue, *others: SSAValue) -> None:
    *immediate, mask = others
    addresses = _addresses(emit, base, data.type, _alignment(emit, 1, immediate))
    for lane in zip(lanes_of(emit, mask), addresses, lanes_of(emit, data), strict=True):
        _store_if(emit, *lane)


INTRINSICS: dict[str, Expansion] = {
    **{f"vector.reduce.{kind}": partial(_reduced, name) for kind, name in _REDUCTIONS.items()},
    **dict.fromkeys(("masked.load", "masked.gather"), _masked_load),
    **dict.fromkeys(("masked.store", "masked.scatter"), _masked_store),
    "stepvector": lambda emit: _steps(emit, emit.type),
    "get.active.lane.mask": _active_lanes,
    "experimental.cttz.elts": _first_set,
    "vector.reverse": lambda emit, whole: shuffled(emit, range(lane_count(whole.type))[::-1], whole),
    "vector.extract": lambda emit, whole, position: shuffled(emit, _run_at(position, emit.type), whole),
    "vector.insert": _with_part,
    "vector.interleave2": _interleaved,
    "vector.deinterleave2": lambda emit, whole: [
        shuffled(emit, range(k, lane_count(whole.type), 2), whole) for k in (0, 1)
    ],
}

"""Which addresses, data, masks and atomic contracts fit together in one access."""

from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerType, VectorType, i1
from xdsl.ir import Attribute, Operation

from loomlog.dialect.contracts import PER_LANE, WHOLE_PAYLOAD, Contract
from loomlog.dialect.data_layout import data_layout
from loomlog.dialect.syntax import require
from loomlog.dialect.types import bit_width, element_of, is_fixed_vector, is_number, is_pointer, lane_shape


def is_address(type: Attribute) -> bool:
    return isinstance(element_of(type), IndexType) or is_pointer(element_of(type))


def verify_shape(
    op: Operation, element: Attribute, address: Attribute, data: Attribute, mask: Attribute | None
) -> None:
    if isinstance(data, VectorType):
        require(is_fixed_vector(data), "data vector must be a fixed-size vector")
    has_lanes = isinstance(data, VectorType) and data != element
    if mask is not None:
        require(not is_pointer(data), "mask is not valid for a scalar pointer memory access")
        require(has_lanes, "mask is only valid for a vector memory access")
    if is_pointer(data):
        bits = data_layout(op).pointers(data).bits
        problem = f"pointer data requires an integer storage element of exactly P(AS) bits, which is {bits} here"
        require(isinstance(element, IntegerType) and element.bitwidth == bits, problem)
    elif has_lanes:
        lane = element_of(data)
        require(lane == element, f"data vector element type {lane} must match memory element type {element}")
    else:
        require(data == element, "failed to verify that 'data' type matches memref element type")
    if mask is not None:
        require(isinstance(mask, VectorType) and element_of(mask) == i1, "mask vector element type must be 'i1'")
        _require_shape("mask", mask, data)
    if isinstance(address, VectorType):
        require(is_fixed_vector(address), "address vector must be a fixed-size vector")
        require(is_address(address), "address vector element type must be 'index' or an LLVM pointer")
        require(has_lanes, "vector address requires a fixed-size vector data type")
        _require_shape("address", address, data)
    require(is_address(address), "operand #1 must be index, LLVM pointer, or a fixed-size vector of one of those types")
    if is_pointer(element_of(address)):
        data_layout(op)


def _require_shape(what: str, type: Attribute, data: Attribute) -> None:
    fits = is_fixed_vector(type) and lane_shape(type) == lane_shape(data)
    require(fits, f"{what} vector shape '{type}' must match data vector shape '{data}'")


def verify_atomic_object(name: str, contract: Contract, element: Attribute, data: Attribute) -> None:
    require(not is_pointer(data), "atomic pointer payload is unsupported")
    lane, kind = element_of(element), contract.kind
    if kind and kind.startswith("f"):
        wanted, fits = "floating-point", isinstance(lane, AnyFloat)
    elif kind not in (None, "xchg") or contract.failure_ordering:
        wanted, fits = "integer", isinstance(lane, IntegerType)
    else:
        wanted, fits = "integer or floating-point", is_number(lane)
    name = f"atomicrmw '{kind}'" if kind else name
    require(fits, f"{name} operand must have {wanted} element type, got '{lane}'")

    granularity = contract.granularity
    if not isinstance(data, VectorType):
        require(not granularity, "scalar atomic access must not declare a vector atomic granularity")
    else:
        require(granularity, "vector atomic access must declare a vector atomic granularity")
        needed, whose = (
            (WHOLE_PAYLOAD, "independent memory elements")
            if data == element
            else (PER_LANE, "one complete memory element")
        )
        require(granularity == needed, f"'{granularity}' atomic granularity requires an access to {whose}")
    bits = bit_width(element)
    problem = f"atomic object '{element}' size {bits} must be a power of two of at least 8 bits"
    require(bits >= 8 and bits.bit_count() == 1, problem)

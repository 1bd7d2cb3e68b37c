"""Run-time errors that the simulator and the CPU both find, in the same words."""

from xdsl.ir import Operation, SSAValue

from loomlog.backend.invocation.interface import MAX_STORAGE_BYTES, Buffer, Interface
from loomlog.backend.invocation.launch import Launch
from loomlog.diagnostics import Label, LoomlogError, counted
from loomlog.dialect import FenceOp, LoadOp, StoreOp
from loomlog.frontend.mlir.extensions.assertion import AssertOp
from loomlog.frontend.mlir.places import name_of, shown, span_of

ZERO_DIVISOR = "divides by zero"
OVERFLOW = "overflows: it divides the least integer by -1"


def verb(access: Operation) -> str:
    return "writes" if isinstance(access, StoreOp) else "reads" if isinstance(access, LoadOp) else "updates"


def out_of_range(op: Operation, root: SSAValue, address: int, elements: int) -> LoomlogError:
    return LoomlogError(
        "out-of-range",
        f"this {verb(op)} element {address} of {shown(root)}, which has {counted(elements, 'element')}",
        span_of(op),
        related=[Label(span_of(root), "the storage")],
    )


def outside_pointee(op: Operation, interface: Interface, port: SSAValue, buffer: Buffer, index: int) -> LoomlogError:
    """`port` serves a pointer argument."""
    number, size, total = interface.serves[port], interface.scalar(port).size, len(buffer.data)
    served = interface.served[number]
    related, name = [Label(span_of(served.pointer), "the pointer")], argument_name(number, served.pointer)
    name = name.rstrip(",") + ","
    if buffer.is_null:
        message = f"this {verb(op)} through {name} which is null"
    elif served.is_typed and not buffer.offset % size and not total % size:
        place = f"element {buffer.offset // size} of " * bool(buffer.offset)
        message = f"this {verb(op)} element {index} of {name} which points to {place}"
        message += f"an array of {counted(total // size, 'element')}"
    else:
        place = f"byte {buffer.offset} of " * bool(buffer.offset)
        message = f"this {verb(op)} {counted(size, 'byte')} at byte {index * size} of {name} which points to {place}"
        message += f"an array of {counted(total, 'byte')}"
    return LoomlogError("out-of-range", message, span_of(op), related=related)


def argument_name(number: int, value: SSAValue) -> str:
    """A name that is only a number, as clang gives, says nothing more."""
    name = name_of(value)
    return f"argument {number}, {shown(value)}," if name and not name.isdigit() else f"argument {number}"


def bad_pointer(op: Operation, port: SSAValue | None, offset: int, size: int) -> LoomlogError:
    if port is None:
        return LoomlogError("out-of-range", f"this {verb(op)} through a pointer that is into no storage", span_of(op))
    message = f"this {verb(op)} at byte {offset} of {shown(port)}, which has {counted(size, 'byte')}"
    return LoomlogError("out-of-range", message, span_of(op), related=[Label(span_of(port), "the storage")])


def bad_subscript(op: Operation, subscript: int, extent: int) -> LoomlogError:
    message = f"the subscript {subscript} is outside its dimension, whose extent is {extent}"
    return LoomlogError("out-of-range", message, span_of(op))


def bad_arithmetic(op: Operation, problem: str) -> LoomlogError:
    return LoomlogError("arithmetic", f"`{op.name}` {problem}", span_of(op))


def failed_assertion(op: Operation) -> LoomlogError:
    assert isinstance(op, AssertOp)
    return LoomlogError("assertion", f"this assertion fails: {op.message}".removesuffix(": "), span_of(op))


def allocation_too_large(op: Operation) -> LoomlogError:
    message = f"this allocation has a negative extent, or more than {MAX_STORAGE_BYTES >> 30} GiB"
    return LoomlogError("limit", message, span_of(op))


def divergent(op: Operation, launch: Launch, waiting: int, absent: int) -> LoomlogError:
    what, among = ("barrier", "of the workgroup") if isinstance(op, FenceOp) else ("shuffle", "within its width")
    return LoomlogError(
        "divergent",
        f"only some work-items {among} reach this {what}",
        span_of(op),
        notes=[f"{launch.name(waiting)} waits here, and {launch.name(absent)} never comes"],
        help="move it out of each branch and loop whose condition differs between them",
    )


def bad_width(op: Operation, width: int, subgroup_size: int) -> LoomlogError:
    message = f"this shuffle has a width of {width}, but a subgroup has {subgroup_size} lanes"
    return LoomlogError("shuffle", message, span_of(op))


def absent_lane(op: Operation, lane: int) -> LoomlogError:
    return LoomlogError("shuffle", f"this shuffle reads lane {lane}, which has no work-item", span_of(op))

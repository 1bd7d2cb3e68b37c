"""Run-time errors that the simulator and the CPU both find, in the same words."""

from xdsl.ir import Operation, SSAValue

from loomlog.backend.invocation.interface import MAX_STORAGE_BYTES, Buffer, Interface
from loomlog.backend.invocation.launch import Launch
from loomlog.diagnostics import Label, LoomlogError, counted
from loomlog.dialect import FenceOp, LoadOp, StoreOp
from loomlog.frontend.mlir.extensions.assertion import AssertOp
from loomlog.frontend.mlir.places import shown, span_of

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
    served, name = interface.served[number], interface.argument_name(number).rstrip(",")
    if served.is_typed and not buffer.offset % size and not total % size:
        touched, unit, bytes = f"element {index}", "element", size
    else:
        touched, unit, bytes = f"{counted(size, 'byte')} at byte {index * size}", "byte", 1
    place = f"{unit} {buffer.offset // bytes} of " * bool(buffer.offset)
    problem = f"{touched} of {name}, which points to {place}an array of {counted(total // bytes, unit)}"
    hint = "a pointer reaches back only if it is given as `argJ+BYTES`, or in Python as a view, such as `a[1:]`"
    return LoomlogError(
        "out-of-range",
        f"this {verb(op)} " + (f"through {name}, which is null" if buffer.is_null else problem),
        span_of(op),
        related=[Label(span_of(served.pointer), "the pointer")],
        help=hint if index < 0 and not (buffer.offset or buffer.is_borrowed) else None,
    )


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

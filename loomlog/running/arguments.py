"""Binds what the user gave to a graph's ports."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from math import inf, prod
from typing import TYPE_CHECKING, Any, NamedTuple

from loomlog.backend.invocation.address_space import AddressSpace
from loomlog.backend.invocation.interface import Argument, Buffer, Call, Interface
from loomlog.backend.invocation.scalars import Number, Scalar
from loomlog.diagnostics import Diagnostic, LoomlogError, counted
from loomlog.frontend.mlir.places import span_of
from loomlog.frontend.mlir.shapes import Shape, footprint, resolved, row_major, shape_of

if TYPE_CHECKING:
    from numpy import dtype

Pairs = Sequence[tuple[int, str]]

_OWN_TYPE = "the function does not show what type it points to, so give a NumPy array, which has its own"


class Given(NamedTuple):
    """How an array that was taken as its bytes is given back."""

    dtype: "dtype[Any]"
    shape: tuple[int, ...]


class Arguments:
    def __init__(self, interface: Interface) -> None:
        self.interface = interface
        self.tokens: dict[int, list[Number]] = {}
        self.buffers: dict[int, Buffer] = {}
        self.given: dict[int, Given] = {}
        self.given_as_storage: set[int] = set()  # not as a logical array, but flat
        self.pointers: list[tuple[int, str]] = []  # they can be read only once all storage is bound
        self._warnings: list[Diagnostic] = []

    def error(self, number: int, problem: str, help: str | None = None) -> LoomlogError:
        value, message = self.interface.declared(number), f"{self.interface.argument_name(number)} {problem}"
        return LoomlogError("argument", message, span_of(value), str(value.type), help=help)

    def warn(self, number: int, problem: str, help: str, note: str) -> None:
        self._warnings.append(replace(self.error(number, problem, help).diagnostic, severity="warning", notes=[note]))

    @property
    def given_as_address(self) -> list[int]:
        return [number for number, buffer in self.buffers.items() if buffer.is_borrowed]

    def element(self, number: int) -> Scalar:
        """The type of its tokens or elements."""
        return self.interface.scalar(self.interface.arguments[number].value)

    def _argument(self, number: int, is_memory: bool) -> Argument:
        arguments = self.interface.arguments
        if number >= len(arguments):
            message = (
                f"there is no argument {number}: `{self.interface.name}` has {counted(len(arguments), 'argument')}"
            )
            raise LoomlogError("argument", message, span_of(self.interface.graph), notes=["they are counted from 0"])
        if (arguments[number].kind == "memory") != is_memory:
            storage = "pointer to an array" if any(map(self.interface.takes_bytes, self.interface.served)) else "memref"
            raise self.error(number, f"is not a {storage}" if is_memory else "is a memref", self._how_to_give(number))
        return arguments[number]

    def _how_to_give(self, number: int) -> str:
        if number in self.interface.served:
            array = f"give its array as `arg{number}` in the `--in` file or with `--memref {number}=A,B,..`"
            return f"{array}, or point it into another with `--arg {number}=argJ+BYTES`, or give `null`"
        flag = f"--memref {number}=A,B,.." if self.interface.arguments[number].kind == "memory" else f"--arg {number}=V"
        return f"give it with `{flag}`, or as `arg{number}` in the `--in` file"

    def parse(self, number: int, text: str, part: Scalar | None = None) -> Number:
        """One token or element of the argument, or else one `part` of that."""
        scalar = part or self.element(number)
        try:
            return self._space(number, scalar).parse(text.strip()) if scalar.is_pointer else scalar.parse(text.strip())
        except ValueError as error:
            raise self.not_one(number, text, scalar) from error

    def not_one(self, number: int, text: str, scalar: Scalar) -> LoomlogError:
        hint = None
        if scalar.is_pointer and number in self.interface.served:
            problem = f"is a pointer, and {text[:40]!r} is no address in an array that is given"
            is_text = self.element(number).bits == 8 and not text.strip().startswith("arg")
            strings = '; a C string is bytes that end in a zero, as `b"text\\0"`' * is_text
            return self.error(number, problem, self._how_to_give(number) + strings)
        if scalar.is_pointer:
            hint = "write `argJ+BYTES`, where J is a memref argument that is given, or `null`"
        elif self._is_untyped(number):
            hint = _OWN_TYPE
        elif scalar.is_float:
            largest = scalar.from_bits(scalar.to_bits(inf) - 1)
            hint = f"its numbers go up to {largest:.6g} on either side, and then there are `inf` and `nan`"
        return self.error(number, f"takes `{scalar.name}`, and {text[:40]!r} is not one", hint)

    def _space(self, number: int, pointer: Scalar) -> AddressSpace:
        buffers = {self.interface.arguments[each].value: buffer for each, buffer in self.buffers.items()}
        space = AddressSpace(self.interface, buffers, pointer.bits)
        if any(len(buffer.data) >= space.middle for buffer in buffers.values()):
            raise self.error(number, f"has only {pointer.bits} bits, which is too few to tell this much storage apart")
        return space

    def shape(self, number: int) -> Shape:
        """Storage with no usable layout is taken as flat."""
        return shape_of(self.interface.arguments[number].value.type) or Shape((None,))

    def question_marks(self, number: int, sizes: Sequence[int]) -> tuple[int, ...] | None:
        """The `?` of the argument's type, for a dense array of these sizes. None if they do not fit it."""
        shape = self.shape(number)
        if len(sizes) != len(shape.sizes) or any(a not in (None, b) for a, b in zip(shape.sizes, sizes, strict=True)):
            return None
        strides, reach = row_major(sizes), 1
        for position in reversed(range(len(shape.strides or ()))):
            stated = (shape.strides or ())[position]
            strides[position] = reach if stated is None else stated
            reach = max(reach, abs(strides[position]) * sizes[position])
        behind = -sum(min(0, (size - 1) * stride) for size, stride in zip(sizes, strides, strict=True) if size)
        if shape.offset is not None and shape.offset < behind and all(sizes):
            raise self.error(number, "has a layout that reaches back before the start of its storage")
        actual = [*sizes, *(strides if shape.strides is not None else ()), behind]
        return tuple(value for value, stated in zip(actual, shape.numbers, strict=True) if stated is None)

    def over_storage(self, number: int, data: bytearray, *, exact: bool) -> Buffer:
        """Takes `data` as the flat storage behind the argument, and infers a dynamic extent from its length."""
        shape, size = self.shape(number), self.element(number).size
        available, unknown = len(data) // size, shape.sizes.count(None)
        if unknown > 1:
            raise self.error(
                number, "has several dynamic extents", "give it in the `--in` file, as an array of its shape"
            )

        def marks_for(extent: int) -> tuple[int, ...]:
            return self.question_marks(number, [extent if stated is None else stated for stated in shape.sizes]) or ()

        extent = (
            bisect_right(range(available + 1), available, key=lambda extent: footprint(shape, marks_for(extent))) - 1
        )
        found = marks_for(max(extent, 0))
        needed = footprint(shape, found)
        if needed > available or (exact and shape.strides is None and needed != available):
            wanted = (
                f"a multiple of {prod(filter(None, shape.sizes)):,} elements" if unknown else counted(needed, "element")
            )
            raise self.error(number, f"needs {wanted}, but was given {available:,}")
        return Buffer(data, needed if shape.strides is None else available, found)

    def call(self, scalars: Pairs, memrefs: Pairs, aliases: Pairs) -> Call:
        for number, text in memrefs:
            self._argument(number, is_memory=True)
            if number in self.buffers:
                raise self.error(number, "is given twice")
            self._bind_listed(number, text.split(",") if text.strip() else [])
        self._alias([(number, int(other.removeprefix("arg"))) for number, other in aliases])
        texts, served = [*self.pointers, *scalars], self.interface.served
        self._point([(number, text) for number, text in texts if number in served])
        for number, text in (each for each in texts if each[0] not in served):
            if self._argument(number, is_memory=False).kind == "value" and number in self.tokens:
                raise self.error(number, "is given twice")
            self.tokens.setdefault(number, []).append(self.parse(number, text))

        call = Call(warnings=self._warnings)
        for number, (kind, value, ports) in enumerate(self.interface.arguments):
            if kind != "stream" and number not in self.tokens and number not in self.buffers:
                raise self.error(number, "is missing", self._how_to_give(number))
            if kind != "memory":
                call.tokens[value] = self.tokens.get(number, [])
                continue
            call.buffers[value] = self.buffers[number]
            for port, extent in zip(ports, self.buffers[number].question_marks, strict=False):
                if port:
                    call.tokens[port] = [extent & self.interface.scalar(port).mask]
        for number, (pointer, services, *_) in served.items():
            space, buffer = self._space(number, self.interface.scalar(pointer)), self.buffers[number]
            call.tokens[pointer] = [space.parse("null" if buffer.is_null else f"arg{number}")]
            for port in services[1:]:
                other = Buffer.behind_pointer(buffer.data, buffer.offset, self.interface.scalar(port).size)
                call.buffers[port] = other._replace(is_null=buffer.is_null)
        return call

    def _bind_listed(self, number: int, texts: Sequence[str]) -> None:
        scalar = self.element(number)
        try:
            data = bytearray(b"".join(scalar.pack(self.parse(number, text)) for text in texts))
        except LoomlogError:
            if not self.interface.takes_bytes(number) or self.interface.arguments[number].value.uses:
                raise
            import numpy as np

            scalar = Scalar("f64", 64)  # as it is never accessed, any numbers will do
            data = bytearray(b"".join(scalar.pack(self.parse(number, text, scalar)) for text in texts))
            self.given[number] = Given(np.dtype("<f8"), (len(texts),))
        self.buffers[number] = self.over_storage(number, data, exact=True)
        self.note_converted(number)

    def note_converted(self, number: int) -> None:
        """Numbers have been converted to its elements, which may be only a unit of size. Zeros suit every type."""
        port, data = self.interface.arguments[number].value, self.buffers[number].data
        if self._is_untyped(number) and port.uses and data.count(0) < len(data):
            problem = f"is copied or read as several types, and its numbers are taken as `{self.element(number).name}`"
            self.warn(number, problem, _OWN_TYPE, "that is wrong if it points to floats, or to numbers of another size")

    def _is_untyped(self, number: int) -> bool:
        return self.interface.takes_bytes(number) and not self.interface.served[number].is_typed

    def _point(self, addresses: Pairs) -> None:
        """Binds served pointers, each as soon as the argument that it counts from is bound."""
        pending = [*addresses]
        while pending:
            waiting, errors = [], []
            for number, text in pending:
                if number in self.buffers:
                    raise self.error(number, "is given twice")
                pointer = self.interface.scalar(self.interface.served[number].pointer)
                try:
                    address = int(self.parse(number, text, pointer))
                except LoomlogError as error:
                    waiting.append((number, text))
                    errors.append(error)
                else:
                    self.buffers[number] = self._pointee(number, pointer, address)._replace(is_borrowed=True)
            if len(waiting) == len(pending):
                raise errors[0]
            pending = waiting

    def _pointee(self, number: int, pointer: Scalar, address: int) -> Buffer:
        port, offset = self._space(number, pointer).locate(address)
        if port is None:
            return Buffer(bytearray(), 0, is_null=True)
        owner, size = [each.value for each in self.interface.arguments].index(port), self.element(number).size
        unit = self.given[owner].dtype.itemsize if owner in self.given else self.element(owner).size
        byte = offset - self.buffers[owner].offset
        if byte % size and unit == size and self.interface.served[number].is_typed:
            problem = f"points to byte {byte} of argument {owner}, which is inside one of its elements"
            hint = f"offsets are in bytes, so element {byte} is `arg{owner}{byte * size:+}`"
            raise self.error(number, problem, f"{hint}; if it is meant, give that array as `.view(np.uint8)`")
        return Buffer.behind_pointer(self.buffers[owner].data, offset, size)

    def _alias(self, pairs: list[tuple[int, int]]) -> None:
        targets = dict(pairs)
        for number, other in pairs:
            port, _ = (self._argument(each, is_memory=True).value for each in (number, other))
            for _ in targets:
                other = targets.get(other, other)
            if number in self.buffers:
                raise self.error(number, "is given twice")
            if other not in self.buffers or other in targets:
                raise self.error(number, f"is bound to argument {other}, which is given no storage of its own")
            original = self.buffers[other]
            if self.interface.takes_bytes(number):
                self.buffers[number] = Buffer.behind_pointer(original.data, original.offset, self.element(number).size)
                self.given |= {number: self.given[other]} if other in self.given else {}
                continue
            sizes = resolved(self.shape(other), original.question_marks)[0]
            buffer = None
            if (found := self.question_marks(number, sizes)) is not None:
                buffer = Buffer(original.data, footprint(self.shape(number), found), found)
            if buffer is None or buffer.elements * self.interface.scalar(port).size > len(original.data):
                buffer = self.over_storage(number, original.data, exact=False)
            self.buffers[number] = buffer

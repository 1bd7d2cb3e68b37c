"""Binds what the user gave to a graph's ports."""

from bisect import bisect_right
from collections.abc import Sequence
from math import inf, prod

from loomlog.backend.invocation.address_space import AddressSpace
from loomlog.backend.invocation.interface import Argument, Buffer, Call, Interface
from loomlog.backend.invocation.scalars import Number, Scalar
from loomlog.diagnostics import LoomlogError, counted
from loomlog.frontend.mlir.places import shown, span_of
from loomlog.frontend.mlir.shapes import Shape, footprint, resolved, row_major, shape_of

Pairs = Sequence[tuple[int, str]]


class Arguments:
    def __init__(self, interface: Interface) -> None:
        self.interface = interface
        self.tokens: dict[int, list[Number]] = {}
        self.buffers: dict[int, Buffer] = {}
        self.given_as_storage: set[int] = set()  # not as a logical array, but flat
        self.pointers: list[tuple[int, str]] = []  # they can be read only once all storage is bound

    def error(self, number: int, problem: str, help: str | None = None) -> LoomlogError:
        value = self.interface.arguments[number].value
        return LoomlogError(
            "argument", f"argument {number}, {shown(value)}, {problem}", span_of(value), str(value.type), help=help
        )

    def _argument(self, number: int, is_memory: bool) -> Argument:
        arguments = self.interface.arguments
        if number >= len(arguments):
            message = (
                f"there is no argument {number}: `{self.interface.name}` has {counted(len(arguments), 'argument')}"
            )
            raise LoomlogError("argument", message, span_of(self.interface.graph), notes=["they are counted from 0"])
        if (arguments[number].kind == "memory") != is_memory:
            raise self.error(number, "is not a memref" if is_memory else "is a memref", self._how_to_give(number))
        return arguments[number]

    def _how_to_give(self, number: int) -> str:
        flag = f"--memref {number}=A,B,.." if self.interface.arguments[number].kind == "memory" else f"--arg {number}=V"
        return f"give it with `{flag}`, or as `arg{number}` in the `--in` file"

    def parse(self, number: int, text: str, part: Scalar | None = None) -> Number:
        """One token or element of the argument, or else one `part` of that."""
        scalar = part or self.interface.scalar(self.interface.arguments[number].value)
        try:
            return self._space(number, scalar).parse(text.strip()) if scalar.is_pointer else scalar.parse(text.strip())
        except ValueError as error:
            raise self.not_one(number, text, scalar) from error

    def not_one(self, number: int, text: str, scalar: Scalar) -> LoomlogError:
        hint = None
        if scalar.is_pointer:
            hint = "write `argJ+BYTES`, where J is a memref argument that is given, or `null`"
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
        shape, size = self.shape(number), self.interface.scalar(self.interface.arguments[number].value).size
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
            scalar = self.interface.scalar(self._argument(number, is_memory=True).value)
            if number in self.buffers:
                raise self.error(number, "is given twice")
            elements = [self.parse(number, element) for element in text.split(",")] if text.strip() else []
            self.buffers[number] = self.over_storage(
                number, bytearray(b"".join(map(scalar.pack, elements))), exact=True
            )
        self._alias([(number, int(other.removeprefix("arg"))) for number, other in aliases])
        for number, text in (*self.pointers, *scalars):
            if self._argument(number, is_memory=False).kind == "value" and number in self.tokens:
                raise self.error(number, "is given twice")
            self.tokens.setdefault(number, []).append(self.parse(number, text))

        call = Call()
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
        for number, (pointer, services) in self.interface.served.items():
            space, data = self._space(number, self.interface.scalar(pointer)), self.buffers[number].data
            call.tokens[pointer] = [space.parse(f"arg{number}")]
            call.buffers |= {port: Buffer(data, len(data) // self.interface.scalar(port).size) for port in services[1:]}
        return call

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
            sizes = resolved(self.shape(other), original.question_marks)[0]
            buffer = None
            if (found := self.question_marks(number, sizes)) is not None:
                buffer = Buffer(original.data, footprint(self.shape(number), found), found)
            if buffer is None or buffer.elements * self.interface.scalar(port).size > len(original.data):
                buffer = self.over_storage(number, original.data, exact=False)
            self.buffers[number] = buffer

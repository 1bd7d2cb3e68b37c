"""Runs a graph's generated code on this machine, with checks where a kernel would go silently wrong."""

import struct
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import gcd
from pathlib import Path

from xdsl.dialects.memref import AllocOp, GetGlobalOp
from xdsl.ir import Operation, OpResult, SSAValue

from loomlog.backend.analysis import Rules
from loomlog.backend.codegen import accesses, toolchain
from loomlog.backend.codegen.body import Body
from loomlog.backend.codegen.host_grid import SIZES, HostGrid
from loomlog.backend.codegen.instructions import intrinsic, llvm_type, resize
from loomlog.backend.codegen.rates import Rates
from loomlog.backend.codegen.work_items import is_collective
from loomlog.backend.invocation import faults
from loomlog.backend.invocation.address_space import AddressSpace
from loomlog.backend.invocation.interface import MAX_STORAGE_BYTES, READ, WRITTEN, Buffer, Call, Interface, Outcome
from loomlog.backend.invocation.launch import Launch
from loomlog.backend.invocation.scalars import Scalar
from loomlog.diagnostics import Diagnostic, LoomlogError
from loomlog.dialect import marks
from loomlog.dialect.memory import AccessOp
from loomlog.dialect.types import is_memory
from loomlog.frontend.mlir.constants import literal
from loomlog.frontend.mlir.extensions.assertion import AssertOp
from loomlog.frontend.mlir.extensions.compute import ComputeOp
from loomlog.frontend.mlir.extensions.gpu import is_workgroup_memory
from loomlog.frontend.mlir.places import op_of, span_of
from loomlog.frontend.mlir.shapes import footprint, shape_of

_REPORT = struct.Struct("<4q")  # the number of the failed check, from 1, two numbers that explain it, and the work-item
_RUNTIME = Path(__file__).with_name("host_runtime.ll")


def run_on_host(interface: Interface, call: Call, rules: Rules) -> Outcome:
    return HostFunction(interface, Rates(interface.graph, rules), call).run()


class HostFunction(Body):
    """The work-item `%item`. `%blocks` is an array of pointers, one to each block of bytes that it is given.

    The tokens are read from `%given`, so it can be launched again with others. `on_any_grid`, so are the sizes.
    """

    MOVES_BFLOATS = False  # for x86 it goes by way of a `float`, and every NaN comes back the same

    def __init__(
        self,
        interface: Interface,
        rates: Rates,
        call: Call,
        extents: Mapping[SSAValue, list[int]] = {},
        *,
        on_any_grid: bool = False,
    ) -> None:
        super().__init__(interface, rates)
        self._call, self._launch, self._extents = call, call.launch, extents
        self._measured: dict[SSAValue, bytearray] = {}  # the extents of results, which a trial run is to find
        self._blocks: list[bytearray] = []
        self._pointers: dict[int, str] = {}
        self._elements: dict[SSAValue, str] = {}
        self._faults: list[Callable[[int, int], LoomlogError]] = []
        self._declarations: dict[str, None] = {}
        self._allocations: dict[SSAValue, tuple[str, str]] = {}  # variables for the pointer and the element count
        self._exit = self.f.label()
        self._report = self._block(bytearray(_REPORT.size))
        self._newest_allocation = self._block(bytearray(8))
        self._grid = HostGrid(self.f, call.launch, any(map(is_collective, rates.runs)), self._exit, on_any_grid)
        self._grid.begin(self._newest_allocation)
        self._buffers = dict(call.buffers)
        self.program = self._program(), self._blocks

    def _block(self, data: bytearray) -> str:
        if id(data) not in self._pointers:
            place = self.f.value(f"getelementptr ptr, ptr %blocks, i64 {len(self._blocks)}")
            self._pointers[id(data)] = f"ptr {self.f.value(f'load ptr, ptr {place}')}"
            self._blocks.append(data)
        return self._pointers[id(data)]

    def _known_extents(self, root: SSAValue) -> list[int] | None:
        """Of an allocation, if the call's arguments, the text or a trial run give them all."""
        if root in self._extents:
            return self._extents[root]
        extents = []
        for extent in root.op.operands if isinstance(root, OpResult) else ():
            given = self._call.tokens.get(extent)
            extents.append(self.interface.scalar(extent).signed(int(given[0])) if given else literal(extent))
        return None if None in extents else [extent or 0 for extent in extents]

    def element_count(self, root: SSAValue) -> int:
        shape, extents = shape_of(root.type), self._known_extents(root)
        if not shape or not extents:
            return super().element_count(root)
        return footprint(shape, extents) if min(extents) >= 0 else MAX_STORAGE_BYTES + 1

    def given(self) -> bytes:
        """For the launch and the tokens that the call has now."""
        call, scalar = self._call, self.interface.scalar
        tokens = (scalar(port).pack(payload) for port, (payload,) in call.tokens.items())
        return b"".join([SIZES.pack(*call.launch.block, *call.launch.grid), *tokens])

    def _program(self) -> str:
        scalar, buffers, offset = self.interface.scalar, self._buffers, SIZES.size
        for port in self._call.tokens:
            type, place = scalar(port), self.f.value(f"getelementptr i8, ptr %given, i64 {offset}")
            self.define(port, accesses.load(self.f, type, f"ptr {place}", type.size, 1))
            offset += type.size
        trailing = self.trailing_results()
        for root in [value for value in trailing if is_memory(value.type) and self._known_extents(value) is None]:
            self._measured[root] = bytearray(8 * len(op_of(root).operands))
            self._block(self._measured[root])
            trailing.remove(root)
        ops = self.interface.graph.body.block.ops
        shared = [op.memref for op in ops if isinstance(op, AllocOp) and is_workgroup_memory(op.memref.type)]
        for value in (*trailing, *shared):
            elements = self.element_count(value) if is_memory(value.type) else 1
            if elements * scalar(value).size > MAX_STORAGE_BYTES:
                raise faults.allocation_too_large(op_of(value) if value in shared else self.interface.graph.terminator)
            extents = self._known_extents(value) if is_memory(value.type) else None
            buffers[value] = Buffer(bytearray(elements * scalar(value).size), elements, tuple(extents or ()))
        for root, buffer in buffers.items():
            if is_memory(root.type):
                start = self.f.value(f"getelementptr i8, {self._block(buffer.data)}, i64 {buffer.offset}")
                self.pointers[root], self._elements[root] = f"ptr {start}", str(buffer.elements)
        for touched in self._call.touched.values():
            self._block(touched)
        self.write([(value, self._block(buffers[value].data)) for value in trailing])
        self._grid.end()
        return "".join([_RUNTIME.read_text(), *self._declarations, str(self.f), self._grid.entry()])

    def fault(self, launch: Launch) -> Diagnostic:
        """Of a launch that has failed."""
        number, *details, item = _REPORT.unpack(self._blocks[0])
        fault = self._faults[number - 1](*details)
        return fault.diagnostic if item < 0 else launch.blamed(fault, item)

    def run(self) -> Outcome:
        scalar, buffers = self.interface.scalar, self._buffers
        kept = {id(data): bytes(data) for data in self._blocks if self._measured}
        if not toolchain.run_on_host([self.program], [(0, self.given())], span_of(self.interface.graph)):
            return Outcome("blocked", diagnostics=[self.fault(self._launch)])
        if self._measured:
            found = {root: [*memoryview(data).cast("q")] for root, data in self._measured.items()}
            for data in self._blocks:
                data[:] = kept[id(data)]
            return HostFunction(self.interface, self.rates, self._call, found).run()
        return Outcome(
            results=[
                buffers[self.rates.root_of[value]] if kind == "memory" else [scalar(value).unpack(buffers[value].data)]
                for kind, value, _ in self.interface.results
            ]
        )

    def _fault_if(
        self, condition: str, fault: Callable[[int, int], LoomlogError], first: str = "0", second: str = "0"
    ) -> None:
        self._faults.append(fault)
        with self.f.when(condition):
            for position, number in enumerate((len(self._faults), first, second, "%item")):
                self.f.do(
                    f"store i64 {number}, ptr {self.f.value(f'getelementptr i64, {self._report}, i64 {position}')}"
                )
            self.f.jump(self._exit)

    def coordinate(self, quantity: str, axis: int) -> str:
        return self._grid.coordinate(quantity, axis)

    def _site(self, op: Operation) -> int:
        self._faults.append(partial(faults.divergent, op, self._launch))
        return len(self._faults)

    def barrier(self, op: Operation) -> None:
        self._grid.wait_for_group(self._site(op), first="0", end=str(self._launch.group_size), source="0", given="0")

    def exchange(self, op: Operation, word: str, source: str, first: str, width: str) -> str:
        f, launch, member = self.f, self._launch, self._grid.member()
        base = f.value(f"sub i32 {member}, {self.coordinate('lane_id', 0)}")
        lanes = intrinsic(
            f, "umin", "i32", [f.value(f"sub i32 {launch.group_size}, {base}"), str(launch.subgroup_size)]
        )
        is_absent = f.value(f"icmp uge i32 {source}, {lanes}")
        self._fault_if(is_absent, lambda lane, _: faults.absent_lane(op, lane), resize(f, source, 32, 64))
        end = intrinsic(f, "umin", "i32", [f.value(f"add i32 {first}, {width}"), lanes])
        first, end, source = (f.value(f"add i32 {base}, {lane}") for lane in (first, end, source))
        return self._grid.wait_for_group(self._site(op), first=first, end=end, source=source, given=word)

    def check_width(self, op: Operation, width: str) -> None:
        f, size = self.f, self._launch.subgroup_size
        is_bad = f.value(f"icmp uge i32 {f.value(f'sub i32 {width}, 1')}, {size}")
        self._fault_if(is_bad, partial(faults.bad_width, op), resize(f, width, 32, 64, signed=False), str(size))

    def _index(self, value: SSAValue) -> str:
        return resize(self.f, self.value(value), self.interface.index_width, 64)

    def _require_below(self, number: str, limit: str, fault: Callable[[int, int], LoomlogError]) -> None:
        self._fault_if(self.f.value(f"icmp uge i64 {number}, {limit}"), fault, number, limit)

    def stop_if(self, condition: str, op: AssertOp) -> None:
        self._fault_if(condition, lambda *_: faults.failed_assertion(op))

    def check_operands(self, op: Operation) -> None:
        for position, extent in self.interface.claimed_extents(op).items():
            limit = str(extent) if isinstance(extent, int) else self._index(extent)
            self._require_below(self._index(op.operands[position]), limit, partial(faults.bad_subscript, op))

    def check_address(self, op: AccessOp, address: str) -> None:
        f, type = self.f, self.interface.scalar(op.address).lane
        if not type.is_pointer:
            self._check_index(op, self.root(op, op.memory), resize(f, address, type.bits, 64))
            return
        space, width = self._space(op), self.interface.scalar(op.memory).width
        sizes = {slot: len(self._call.buffers[port].data) for slot, port in space.ports.items()}
        places = self._by_slot(
            op, address, "i64", {slot: str(max(0, size - width + 1)) for slot, size in sizes.items()}
        )

        def fault(pointer: int, _: int) -> LoomlogError:
            port, offset = space.locate(pointer & type.mask)
            return faults.bad_pointer(op, port, offset, len(self._call.buffers[port].data) if port else 0)

        outside = f.value(f"icmp uge i64 {self._offset(op, address)}, {places}")
        self._fault_if(outside, fault, self._widened(op, address))

    def _check_index(self, op: AccessOp, root: SSAValue, index: str) -> None:
        f = self.f
        if root not in self.interface.serves:
            elements = self._elements.get(root) or f.value(f"load i64, {self._allocations[root][1]}")
            self._require_below(index, elements, partial(faults.out_of_range, op, root))
            return
        buffer = self._call.buffers[root]
        position = f.value(f"sub i64 {index}, {buffer.first}")
        outside = f.value(f"icmp uge i64 {position}, {buffer.elements - buffer.first}")
        self._fault_if(outside, lambda at, _: faults.outside_pointee(op, self.interface, root, buffer, at), index)
        if touched := self._call.touched.get(root):
            place = f.value(f"getelementptr i8, {self._block(touched)}, i64 {position}")
            marked = f.value(f"or i8 {f.value(f'load i8, ptr {place}')}, {WRITTEN if op.payloads else READ}")
            f.do(f"store i8 {marked}, ptr {place}")

    def alignment(self, root: SSAValue) -> int:
        offset = self._call.buffers[root].offset if root in self._call.buffers else 0
        return gcd(accesses.natural_alignment(self.interface.scalar(root)), offset)

    def through_pointer(self, op: AccessOp, address: str) -> str:
        buffers, ports = self._call.buffers, self._space(op).ports
        bases = {slot: self._block(buffers[port].data).removeprefix("ptr ") for slot, port in ports.items()}
        base = self._by_slot(op, address, "ptr", bases)
        return f"ptr {self.f.value(f'getelementptr i8, ptr {base}, i64 {self._offset(op, address)}')}"

    def _space(self, op: AccessOp) -> AddressSpace:
        return AddressSpace(self.interface, self._call.buffers, self.interface.scalar(op.address).lane.bits)

    def _widened(self, op: AccessOp, pointer: str) -> str:
        return resize(self.f, pointer, self.interface.scalar(op.address).lane.bits, 64, signed=False)

    def _offset(self, op: AccessOp, pointer: str) -> str:
        middle = self._space(op).middle
        return self.f.value(
            f"sub i64 {self.f.value(f'and i64 {self._widened(op, pointer)}, {2 * middle - 1}')}, {middle}"
        )

    def _by_slot(self, op: AccessOp, pointer: str, type: str, choices: dict[int, str]) -> str:
        f, chosen = self.f, "zeroinitializer"
        own = f.value(f"lshr i64 {self._widened(op, pointer)}, {self._space(op).slot_bits}")
        for slot, choice in choices.items():
            chosen = f.value(f"select i1 {f.value(f'icmp eq i64 {own}, {slot}')}, {type} {choice}, {type} {chosen}")
        return chosen

    def place_global(self, op: GetGlobalOp) -> str:
        if op.memref in self._call.buffers:
            return self.pointers[op.memref]
        contents = self.interface.initial_contents(op)
        self._elements[op.memref] = str(contents.elements)
        return self._block(contents.data)

    def check_division(self, op: Operation, signed: bool, type: Scalar, dividend: str, divisor: str) -> None:
        f, t = self.f, llvm_type(type)
        self._fault_if(f.value(f"icmp eq {t} {divisor}, 0"), lambda *_: faults.bad_arithmetic(op, faults.ZERO_DIVISOR))
        if signed:
            is_least = f.value(f"icmp eq {t} {dividend}, {-(1 << type.bits - 1)}")
            overflows = f.value(f"and i1 {is_least}, {f.value(f'icmp eq {t} {divisor}, -1')}")
            self._fault_if(overflows, lambda *_: faults.bad_arithmetic(op, faults.OVERFLOW))

    def pointer(self, root: SSAValue) -> str:
        return self.pointers.get(root) or f"ptr {self.f.value(f'load ptr, {self._allocations[root][0]}')}"

    def allocate(self, op: Operation) -> None:
        f, root = self.f, op.results[0]
        shape, size = shape_of(root.type), self.interface.scalar(root).size
        assert shape

        def refuse_if(condition: str) -> None:
            self._fault_if(f.value(condition), lambda *_: faults.allocation_too_large(op))

        elements = str(min(footprint(shape, [1] * len(op.operands)), MAX_STORAGE_BYTES + 1))
        on_demand = marks.ON_DEMAND in op.attributes  # the system gives pages only as they are touched
        for axis, extent in enumerate(map(self._index, op.operands)):
            if root in self._measured:
                place = f.value(f"getelementptr i64, {self._block(self._measured[root])}, i64 {axis}")
                f.do(f"store i64 {extent}, ptr {place}")
            if on_demand:
                extent = intrinsic(f, "umin", "i64", [extent, str(MAX_STORAGE_BYTES)])
            refuse_if(f"icmp ugt i64 {extent}, {MAX_STORAGE_BYTES}")
            product = f.value(f"mul i64 {elements}, {extent}")
            elements = f.value(f"call i64 @llvm.umin(i64 {product}, i64 {MAX_STORAGE_BYTES + 1})")
        if on_demand:
            elements = intrinsic(f, "umin", "i64", [elements, str(MAX_STORAGE_BYTES // size)])
        refuse_if(f"icmp ugt i64 {elements}, {MAX_STORAGE_BYTES // size}")
        size_in_bytes = f.value(f"mul i64 {elements}, {size}")
        pointer = f.value(f"call ptr @allocate({self._newest_allocation}, i64 {size_in_bytes})")
        refuse_if(f"icmp eq ptr {pointer}, null")
        self._allocations[root] = self.variable("ptr"), self.variable("i64")
        f.do(f"store ptr {pointer}, {self._allocations[root][0]}")
        f.do(f"store i64 {elements}, {self._allocations[root][1]}")

    def library(self, op: ComputeOp, name: str, type: Scalar, operands: Sequence[str]) -> str:
        f, t = self.f, llvm_type(type)
        wide, symbol = ("double", f"@{name}") if type.bits == 64 else ("float", f"@{name}f")
        self._declarations[f"declare {wide} {symbol}({', '.join([wide] * len(operands))}) nobuiltin\n"] = None
        widened = [operand if t == wide else f.value(f"fpext {t} {operand} to {wide}") for operand in operands]
        result = f.value(f"call {wide} {symbol}({', '.join(f'{wide} {operand}' for operand in widened)})")
        return result if t == wide else f.value(f"fptrunc {wide} {result} to {t}")

"""Graphs as AMDGPU kernels."""

from collections.abc import Sequence
from math import prod

from xdsl.dialects.builtin import MemRefType, NoneAttr, UnrankedMemRefType
from xdsl.dialects.memref import GetGlobalOp
from xdsl.ir import Operation, SSAValue

from loomlog.backend.analysis import Rules
from loomlog.backend.checks.races import require_race_free
from loomlog.backend.codegen import accesses, device_libraries, floats, linker, toolchain
from loomlog.backend.codegen.body import Body
from loomlog.backend.codegen.device_symbols import Symbols, escaped
from loomlog.backend.codegen.float_modes import with_float_modes
from loomlog.backend.codegen.instructions import flags, intrinsic, llvm_type, resize
from loomlog.backend.codegen.library_linking import LibraryCalls
from loomlog.backend.codegen.mlir_targets import kernel_target
from loomlog.backend.codegen.rates import Rates
from loomlog.backend.codegen.targets import CodeOptions
from loomlog.backend.codegen.temporaries import dynamic_allocations, wanted_storage
from loomlog.backend.codegen.work_items import is_barrier
from loomlog.backend.invocation.faults import allocation_too_large
from loomlog.backend.invocation.interface import MAX_STORAGE_BYTES, Interface
from loomlog.backend.invocation.launch import known_size
from loomlog.backend.invocation.scalars import Scalar
from loomlog.diagnostics import Diagnostic, LoomlogError
from loomlog.dialect import GraphOp, marks
from loomlog.dialect.memory import AccessOp
from loomlog.dialect.syntax import integer_of
from loomlog.dialect.types import address_space, element_of
from loomlog.frontend.mlir.extensions.assertion import AssertOp
from loomlog.frontend.mlir.extensions.compute import FASTMATH, ComputeOp
from loomlog.frontend.mlir.extensions.gpu import is_workgroup_memory
from loomlog.frontend.mlir.extensions.memref_others import GlobalOp
from loomlog.frontend.mlir.places import shown, span_of
from loomlog.frontend.mlir.symbols import definition_of

_GLOBAL = "ptr addrspace(1)"
_REGISTERS = {"thread_id": "workitem", "block_id": "workgroup"}
_HIDDEN_ARGUMENTS = {"grid_dim": (0, 32), "block_dim": (12, 16)}  # the offset of x, and the bits of each axis
_ACCURATE = ("exp", "exp2", "log", "log2", "log10")  # LLVM expands these to within the usual error
_APPROXIMATE = ("sin", "cos", "pow")


def build(
    graphs: Sequence[GraphOp],
    rules: Rules,
    options: CodeOptions,
    product: toolchain.Product,
    unchecked: Sequence[GraphOp] = (),
    warnings: list[Diagnostic] | None = None,
) -> bytes:
    """Those in `unchecked` were given flat, and are still to be found finalized and free of races."""
    symbols, calls = Symbols(), LibraryCalls(options)
    for graph in graphs:
        symbols.export(graph)
    rates = [Rates(graph, rules) for graph in graphs]  # a clash of rates says more than its consequences do
    for graph in unchecked:
        require_race_free(graph, rules, [] if warnings is None else warnings)
    kernels = [
        _Kernel(Interface(graph), rates[number], number, options, symbols, calls) for number, graph in enumerate(graphs)
    ]
    text = "".join([*(kernel.text() for kernel in kernels), symbols.text(), *calls.declarations.values()])
    for name, op in symbols.exported.items():
        if f"@{name}" in calls.declarations:
            raise LoomlogError("cannot-build", f"`{name}` is also a function of the device libraries", span_of(op))
    if warnings is not None:
        warnings += [remark for kernel in kernels for remark in kernel.remarks]
    place = span_of(graphs[0]) if len(graphs) == 1 else None
    if any(is_barrier(op) for graph in graphs for op in graph.body.block.ops):
        from loomlog.backend.codegen.barriers import with_barriers_protected

        text = with_barriers_protected(text, rules, options)
    text = with_float_modes(text, options)
    if calls.declarations:
        text = calls.linked(text, {kernel.lanes for kernel in kernels})
    code = toolchain.compile_for_device(text, options, "object" if product == "hsaco" else product, place)
    return linker.link(code) if product == "hsaco" else code


class _Kernel(Body):
    VARIABLE_SPACE = "addrspace(5)"

    def __init__(
        self,
        interface: Interface,
        rates: Rates,
        number: int,
        options: CodeOptions,
        symbols: Symbols,
        calls: LibraryCalls,
    ) -> None:
        super().__init__(interface, rates)
        self._number, self._globals, self._target = number, list[str](), options.target
        self._symbols, self._calls = symbols, calls
        self.lanes, self._features = kernel_target(interface.graph, options.target)
        self.remarks: list[Diagnostic] = []
        self._block, self._grid = (known_size(interface.graph, mark) for mark in (marks.BLOCK_SIZE, marks.GRID_SIZE))

    def text(self) -> str:
        parameters: list[str] = []
        # LLVM cannot see that a pointer token addresses the storage of a memref, so it must not be told otherwise.
        separate = self.rates.separate - {
            self.root(op, op.memory)
            for op in self.interface.graph.body.block.ops
            if isinstance(op, AccessOp) and self.interface.scalar(op.address).lane.is_pointer
        }

        def parameter(type: str, attribute: str = "") -> str:
            parameters.append(f"{type}{attribute} %a{len(parameters)}")
            return f"%a{len(parameters) - 1}"

        for position, (kind, value, question_marks) in enumerate(self.interface.arguments):
            token, services, *_ = self.interface.served.get(position, (value, []))
            if services or (kind == "value" and self.interface.scalar(value).is_pointer):
                self._require_global(token)
                is_alone = len(services) == 1 and value in separate and token not in self.rates.demanded
                pointer = f"{_GLOBAL} {parameter(_GLOBAL, ' noalias' * is_alone)}"
                self.pointers |= dict.fromkeys(services, pointer)
                self.define(token, self.f.value(f"ptrtoint {pointer} to i64"))
                continue
            if kind == "value":
                self.define(value, accesses.by_value(self.f, self.interface.scalar(value), parameter))
                continue
            assert isinstance(value.type, MemRefType | UnrankedMemRefType)
            space = value.type.memory_space
            if not isinstance(space, NoneAttr) and integer_of(space) not in (0, 1) and "<global>" not in str(space):
                message = f"{shown(value)} is in memory space {space}, but a kernel's arguments are in global memory"
                raise LoomlogError("cannot-build", message, span_of(value))
            self.pointers[value] = f"{_GLOBAL} {parameter(_GLOBAL, ' noalias' * (value in separate))}"
            for port in question_marks:
                number = parameter("i64")
                if port:
                    self.define(port, resize(self.f, number, 64, self.interface.index_width))
        positions = {value: len(parameters) + number for number, value in enumerate(self.trailing_results())}
        trailing = [(value, f"{_GLOBAL} {parameter(_GLOBAL)}") for value in positions]
        dynamic, on_grid = dynamic_allocations(self.interface.graph), marks.KERNEL in self.interface.graph.attributes
        for root in (root for root in dynamic if root not in positions):
            positions[root], pointer = len(parameters), f"{_GLOBAL} {parameter(_GLOBAL, ' noalias')}"
            self.pointers[root] = self._own_part(pointer, parameter("i64")) if on_grid else pointer
        if dynamic:
            self.remarks.append(wanted_storage(self.interface, {root: positions[root] for root in dynamic}, on_grid))
        self.write(trailing)
        self.f.terminate("ret void")
        name = escaped(self.interface.name.encode())
        self.f.header = f'protected amdgpu_kernel void @"{name}"({", ".join(parameters)}){self._attributes()}'
        return "".join([*self._globals, str(self.f)])

    def _own_part(self, pointer: str, distance: str) -> str:
        """Of storage that has a part for each work-item of the grid, `distance` bytes after the one before."""
        f, rank = self.f, "0"
        for identity, size in (("block_id", "grid_dim"), ("thread_id", "block_dim")):
            for axis in (2, 1, 0):
                own, count = (resize(f, self.coordinate(each, axis), 32, 64, False) for each in (identity, size))
                rank = f.value(f"add i64 {f.value(f'mul i64 {rank}, {count}')}, {own}")
        offset = f.value(f"mul i64 {rank}, {distance}")
        return f"{_GLOBAL} {f.value(f'getelementptr i8, {pointer}, i64 {offset}')}"

    def _attributes(self) -> str:
        """These become the metadata that tells a host how it may be launched."""
        attributes = ' "uniform-work-group-size"="true"' * (marks.KERNEL in self.interface.graph.attributes)
        attributes += f' "target-cpu"="{self._target.processor.name}"'
        if features := ",".join([*self._target.llvm_features, *self._features]):
            attributes += f' "target-features"="{features}"'
        if self._grid:
            attributes += f' "amdgpu-max-num-workgroups"="{",".join(map(str, self._grid))}"'
        if self._block:
            attributes += f' "amdgpu-flat-work-group-size"="{prod(self._block)},{prod(self._block)}"'
            attributes += f" !reqd_work_group_size !{{{', '.join(f'i32 {size}' for size in self._block)}}}"
        return attributes

    def coordinate(self, quantity: str, axis: int) -> str:
        f, known = self.f, self._block if quantity in ("thread_id", "block_dim") else self._grid
        if quantity == "subgroup_size":
            return str(self.lanes)
        if quantity == "lane_id":
            low = f.value("call range(i32 0, 33) i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)")
            return f.value(f"call range(i32 0, {self.lanes}) i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 {low})")
        if quantity in _REGISTERS:
            bound = f" range(i32 0, {known[axis]})" if known else ""
            return f.value(f"call{bound} i32 @llvm.amdgcn.{_REGISTERS[quantity]}.id.{'xyz'[axis]}()")
        if known:
            return str(known[axis])
        start, bits = _HIDDEN_ARGUMENTS[quantity]
        hidden = f.value("call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()")
        place = f.value(f"getelementptr inbounds i8, ptr addrspace(4) {hidden}, i64 {start + axis * bits // 8}")
        return resize(f, f.value(f"load i{bits}, ptr addrspace(4) {place}, !invariant.load !{{}}"), bits, 32, False)

    def barrier(self, op: Operation) -> None:
        self.f.do('fence syncscope("workgroup") release')
        self.f.do("call void @llvm.amdgcn.s.barrier()")
        self.f.do('fence syncscope("workgroup") acquire')

    def exchange(self, op: Operation, word: str, source: str, first: str, width: str) -> str:
        return self.f.value(
            f"call i32 @llvm.amdgcn.ds.bpermute(i32 {self.f.value(f'shl i32 {source}, 2')}, i32 {word})"
        )

    def check_width(self, op: Operation, width: str) -> None:
        if not width.startswith("%") and not 0 < int(width) <= self.lanes:
            message = f"this shuffle has a width of {width}, but a subgroup of {self._target} has {self.lanes} lanes"
            raise LoomlogError("cannot-build", message, span_of(op), help="`gpu.subgroup_size` fits every target")

    def _require_global(self, pointer: SSAValue) -> None:
        if self.interface.scalar(pointer).lane.bits != 64 or address_space(element_of(pointer.type)) > 1:
            message = f"{shown(pointer)} must be a pointer of 64 bits in address space 0 or 1, as a kernel's are"
            raise LoomlogError("cannot-build", message, span_of(pointer))

    def through_pointer(self, op: AccessOp, address: str) -> str:
        self._require_global(op.address)
        return f"{_GLOBAL} {self.f.value(f'inttoptr i64 {address} to {_GLOBAL}')}"

    def place_global(self, op: GetGlobalOp) -> str:
        data, definition = self.interface.initial_contents(op).data, definition_of(op)
        assert isinstance(definition, GlobalOp)
        if not definition.constant:
            if op.memref in self.pointers:
                message = f"`{op.name_}` is writable, so a kernel cannot return it: the caller would get a copy"
                raise LoomlogError("cannot-build", message, span_of(op), help="pass the storage in as an argument")
            return self._symbols.variable(definition, bytes(data))
        name = f"@.constant.{self._number}.{len(self._globals)}"
        contents = f'[{len(data)} x i8] c"{escaped(data)}"'
        self._globals.append(f"{name} = internal unnamed_addr addrspace(4) constant {contents}, align 16\n")
        return f"ptr addrspace(4) {name}"

    def check_address(self, op: AccessOp, address: str) -> None:
        """A kernel has nowhere to report a fault. But LLVM gives up on an atomic that the hardware lacks."""
        size, alignment = self.interface.scalar(op.memory).size, op.contract.alignment
        if alignment and (size > 8 or alignment < size):
            message = f"the hardware has no atomic access to {size} bytes that are aligned to {alignment}"
            raise LoomlogError("cannot-build", message, span_of(op), notes=["it takes up to 8, aligned to their size"])

    def allocate(self, op: Operation) -> None:
        root = op.results[0]
        type = f"[{self.element_count(root)} x {self.element_type(root)}]"
        if self.element_count(root) * self.interface.scalar(root).size > MAX_STORAGE_BYTES:
            raise allocation_too_large(op)
        if not is_workgroup_memory(root.type):
            self.pointers[root] = self.variable(type)
            return
        name = f"@.workgroup.{self._number}.{len(self._globals)}"
        self._globals.append(f"{name} = internal addrspace(3) global {type} poison, align 16\n")
        self.pointers[root] = f"ptr addrspace(3) {name}"

    def library(self, op: ComputeOp, name: str, type: Scalar, operands: Sequence[str]) -> str:
        approximates = "afn" in op.flag_names(FASTMATH)
        if type.bits <= 32 and name == "pow" and approximates:
            return floats.approximate_power(self.f, llvm_type(type), operands, flags(op))
        if type.bits <= 32 and (name in _ACCURATE or (name in _APPROXIMATE and approximates)):
            return intrinsic(self.f, name, llvm_type(type), operands, flags(op))
        if self._calls.libraries:
            return self._calls.call(self.f, name, llvm_type(type), operands, span_of(op))
        hint = None
        if name in _ACCURATE + _APPROXIMATE:
            hint = "compute it in `f32`" if type.bits > 32 else "allow an approximation with `fastmath<afn>`"
        raise device_libraries.missing(f"`{op.name}` on `{type.name}`", span_of(op), hint)

    def stop_if(self, condition: str, op: AssertOp) -> None:
        with self.f.when(condition):
            self.f.do("call void @llvm.trap()")

    def check_division(self, op: Operation, signed: bool, type: Scalar, dividend: str, divisor: str) -> None:
        """A kernel has nowhere to report a fault."""

    def check_operands(self, op: Operation) -> None:
        """A kernel has nowhere to report a fault."""

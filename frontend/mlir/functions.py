"""Turns functions into graphs: affine ops lowered, calls inlined, fixed-size allocations made fresh roots.

Regions, views, per-dimension subscripts and calls of external functions all stay, for the rules to see.
"""

from collections.abc import Iterator, Sequence
from math import prod
from typing import cast

from xdsl.dialects import func, memref
from xdsl.dialects.affine import ForOp as AffineForOp
from xdsl.dialects.affine import YieldOp as AffineYieldOp
from xdsl.dialects.builtin import MemRefType, ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region, SSAValue

from loomlog.diagnostics import LoomlogError
from loomlog.dialect import FenceOp, GraphOp, ReturnOp, marks
from loomlog.dialect.graph import Attributes, Port
from loomlog.dialect.memory import CONTRACT
from loomlog.dialect.syntax import EVENT, integers_of
from loomlog.dialect.types import is_memory
from loomlog.frontend.mlir.affine_arithmetic import apply_map, extreme, satisfies
from loomlog.frontend.mlir.attributes import stands_for
from loomlog.frontend.mlir.builder import INDEX, Builder, i64_attribute
from loomlog.frontend.mlir.constants import numbers_in
from loomlog.frontend.mlir.expansions import FULL_FENCE, expanded, without_fixed_memory
from loomlog.frontend.mlir.extensions import affine, gpu, scf
from loomlog.frontend.mlir.extensions.compute import ComputeOp
from loomlog.frontend.mlir.extensions.func import CallOp
from loomlog.frontend.mlir.extensions.gpu_kernels import GpuFuncOp, GpuModuleOp
from loomlog.frontend.mlir.extensions.llvm_functions import LlvmFuncOp
from loomlog.frontend.mlir.extensions.memref import ALLOCATIONS, LoadOp, StoreOp
from loomlog.frontend.mlir.extensions.memref_others import GlobalOp
from loomlog.frontend.mlir.extensions.scf_parallel import ParallelOp
from loomlog.frontend.mlir.extensions.scf_switch import ExecuteRegionOp, IndexSwitchOp
from loomlog.frontend.mlir.host_code import host_code
from loomlog.frontend.mlir.index_width import FUNCTION_WIDTH, LAYOUT, declared_width, with_width
from loomlog.frontend.mlir.nodes import operands_of, ops_of
from loomlog.frontend.mlir.parallel_loops import as_loops
from loomlog.frontend.mlir.parser import MAX_NESTING
from loomlog.frontend.mlir.places import name_of, nested_ops, note_hoisted, set_name, span_of
from loomlog.frontend.mlir.reductions import all_reduce
from loomlog.frontend.mlir.shapes import question_marks
from loomlog.frontend.mlir.structuring import structured
from loomlog.frontend.mlir.symbols import definition_of
from loomlog.frontend.mlir.vectors import expanded_vectors
from loomlog.frontend.mlir.vectors.buffers import allocated_type

MAX_INLINED_OPS = 500_000

Values = dict[SSAValue, SSAValue]


def modules(module: ModuleOp) -> Iterator[ModuleOp]:
    yield module
    for op in module.ops:
        if isinstance(op, ModuleOp):
            yield from modules(op)


def entry_points(module: ModuleOp, chosen: str | None = None) -> list[GraphOp | func.FuncOp]:
    """The graphs, and the functions other than host code and private ones that are called, but for the `chosen` one."""
    found: list[GraphOp | func.FuncOp] = []
    for scope in modules(module):
        constructors = _prepare_llvm(scope)
        functions = [op for op in scope.ops if isinstance(op, func.FuncOp)]
        called = {
            op.callee_name
            for caller in (functions if any(map(_is_private, functions)) else ())
            for op in nested_ops(caller)
            if isinstance(op, CallOp) and op.callee_name != caller.sym_name.data
        }
        called |= {*constructors}
        called -= {chosen, chosen.removeprefix("@")} if chosen else set()
        helpers = {*host_code(scope)} | {
            op
            for op in functions
            if op.is_declaration
            or (isinstance(scope, GpuModuleOp) and marks.KERNEL not in op.attributes)
            or (op.sym_name.data in called and _is_private(op))
        }
        found += [op for op in scope.ops if isinstance(op, GraphOp | func.FuncOp) and op not in helpers]
    return found


def _prepare_llvm(scope: ModuleOp) -> list[str]:
    """Returns the functions that run when the program starts or ends."""
    if not any(op.name.startswith("llvm.") for op in scope.ops):
        return []
    from loomlog.frontend.mlir.llvm.modules import constructors, prepare

    prepare(scope)
    return constructors(scope, ("ctors", "dtors"))


def _is_private(function: func.FuncOp) -> bool:
    is_stated = function.sym_visibility is not None and function.sym_visibility.data != "public"
    return is_stated or (isinstance(function, LlvmFuncOp) and function.is_local)


def to_graphs(module: ModuleOp, entries: Sequence[GraphOp | func.FuncOp]) -> list[GraphOp]:
    """Puts a graph in the place of each function among `entries`, and keeps of the others only what is still needed."""
    scopes = {scope: Callees(scope) for scope in modules(module)}
    graphs = {
        entry: _graph_of(entry, scopes[scope])
        for entry in entries
        if isinstance(entry, func.FuncOp) and isinstance(scope := entry.parent_op(), ModuleOp)
    }
    for scope, callees in scopes.items():
        kept = set(host_code(scope))
        shares_module = bool(kept) or any(isinstance(op, GraphOp | ModuleOp) for op in scope.ops)
        for function in callees.functions.values():
            if graph := graphs.get(function):
                scope.body.block.insert_op_before(graph, function)
                if declared_width(graph) is None:
                    holder = graph if shares_module else scope
                    holder.attributes[LAYOUT] = with_width(holder.attributes.get(LAYOUT), FUNCTION_WIDTH)
            if function not in kept and function not in callees.external:
                scope.body.block.detach_op(function)
        if any(isinstance(function, LlvmFuncOp) for function in callees.functions.values()):
            from loomlog.frontend.mlir.llvm.modules import drop_metadata

            drop_metadata(scope)
    return [entry if isinstance(entry, GraphOp) else graphs[entry] for entry in entries]


def _graph_of(function: func.FuncOp, callees: "Callees") -> GraphOp:
    if not isinstance(function, LlvmFuncOp):
        return FunctionConversion(function, callees).graph()
    from loomlog.frontend.mlir.llvm.conversion import LlvmConversion  # its tables are slow to import

    return LlvmConversion(function, callees).graph()


class Callees:
    def __init__(self, scope: ModuleOp) -> None:
        self.functions = {op.sym_name.data: op for op in scope.ops if isinstance(op, func.FuncOp)}
        self.external: set[func.FuncOp] = set()  # the declarations that the graphs made so far still call
        self.recursive: set[Operation] = set()  # calls in `llvm.func`s, one of which is on each cycle
        self._sizes: dict[Operation, int] = {}

    def of(self, call: CallOp) -> func.FuncOp:
        return self.functions[call.callee_name]

    def inlined_size(self, function: Operation, callers: tuple[Operation, ...] = ()) -> int:
        if function not in self._sizes:
            size, callers = 0, (*callers, function)
            for op in nested_ops(function):
                size += 1
                if isinstance(op, CallOp) and not (callee := self.of(op)).is_declaration:
                    if isinstance(callee, LlvmFuncOp) and not isinstance(function, LlvmFuncOp):
                        message = f"only an `llvm.func` can call `@{callee.sym_name.data}`, which is one"
                        advice = "make one of the caller too, with `mlir-opt --convert-to-llvm`"
                        raise LoomlogError("unsupported", message, span_of(op), help=advice)
                    if callee in callers and isinstance(callee, LlvmFuncOp):
                        self.recursive.add(op)
                        continue
                    if callee in callers:
                        message = f"`@{callee.sym_name.data}` is recursive, so it cannot be inlined"
                        raise LoomlogError("unsupported", message, span_of(op))
                    _check_depth(len(callers), op)
                    size += self.inlined_size(callee, callers)
                    if size > MAX_INLINED_OPS:
                        raise LoomlogError("limit", f"inlining gives more than {MAX_INLINED_OPS:,} ops", span_of(op))
            self._sizes[function] = size
        return self._sizes[function]


def _check_depth(depth: int, op: Operation) -> None:
    if depth > MAX_NESTING:
        raise LoomlogError("limit", f"regions and calls are nested more than {MAX_NESTING} deep", span_of(op))


def _stays(op: Operation, operands: Sequence[SSAValue]) -> bool:
    """A quick test for the most common of the ops that are only copied."""
    if isinstance(op, (LoadOp, StoreOp)):
        return operands[op.STORES].type is operands_of(op)[op.STORES].type  # or it is a buffer of vectors
    return isinstance(op, ComputeOp) and op.name.startswith(("arith.", "math."))


def argument_like(block: Block, original: BlockArgument, type: Attribute, name: str | None) -> BlockArgument:
    argument = block.insert_arg(type, len(block.args), original.location)
    set_name(argument, name)
    return argument


class Conversion:
    """Makes one graph of sequential code."""

    def __init__(self, source: Operation, callees: Callees) -> None:
        self._source, self._callees = source, callees
        self._top = Block(arg_types=[EVENT])
        self._inputs: list[Port] = []
        self._workgroup_memory: dict[Operation | Attribute, SSAValue] = {}
        self._depth = self._loops = 0
        callees.inlined_size(source)
        set_name(self._top.args[0], "start")

    def _graph(self, returned: Sequence[SSAValue], attributes: Attributes) -> GraphOp:
        source, name = self._source, self._source.properties["sym_name"]
        assert isinstance(name, StringAttr)
        outputs = [
            Port("memory" if is_memory(value.type) else "value", value, {marks.RESULT: i64_attribute(position)})
            for position, value in enumerate(returned)
        ]
        outputs.sort(key=lambda port: port.kind == "memory")
        terminator = ReturnOp.of(outputs, self._top.args[:1], {})
        terminator.location = (source.regions[0].block.last_op or source).location
        self._top.add_op(terminator)
        for port in (*self._inputs, *outputs):
            if port.value.type == EVENT:
                raise LoomlogError("unsupported", "a function cannot take or return `none`", span_of(source))
        graph = GraphOp.from_ports(name, self._top, self._inputs, outputs, {**attributes, marks.FUNCTION: UnitAttr()})
        graph.location = source.location
        return graph

    def _take(self, arguments: Sequence[tuple[BlockArgument, Attributes]]) -> Values:
        """Ports come by kind, so each says which argument it was."""
        values = Values()
        for argument, given in arguments:
            if not is_memory(argument.type):
                values[argument] = self._port(argument, argument.type, "", given)
            for mark in range(question_marks(argument.type)):
                self._port(argument, INDEX, f".{mark}", {marks.DYNAMIC: i64_attribute(mark)})
        for argument, given in arguments:
            if is_memory(argument.type):
                values[argument] = self._port(argument, argument.type, "", given)
        return values

    def _port(self, argument: BlockArgument, type: Attribute, suffix: str, attributes: Attributes) -> SSAValue:
        value = argument_like(self._top, argument, type, f"{name_of(argument)}{suffix}")
        kind = "memory" if is_memory(type) else "value"
        self._inputs.append(Port(kind, value, {**attributes, marks.ARGUMENT: i64_attribute(argument.index)}))
        return value

    def _enter(self, function: func.FuncOp, target: Block, values: Values) -> list[SSAValue]:
        """Converts a function's body. `values` has its arguments."""
        ports = function.ports if isinstance(function, GpuFuncOp) else {}
        for kind, value, _ in (*ports.get("workgroup", ()), *ports.get("private", ())):
            type = value.type
            assert isinstance(type, MemRefType) and isinstance(value, BlockArgument)
            if kind == "workgroup" and not gpu.is_workgroup_memory(type):
                type = MemRefType(type.element_type, type.shape, type.layout, gpu.WORKGROUP)
            values[value] = self._allocate(value, type)
            set_name(values[value], name_of(value))
        return self._body(structured(function.body, function.function_type.outputs.data), target, values)

    def _allocate(self, origin: Operation | BlockArgument, type: Attribute) -> SSAValue:
        allocation = memref.AllocOp([], [], type)
        allocation.location = origin.location
        self._top.add_op(allocation)
        return allocation.memref

    def _barrier(self, builder: Builder) -> None:
        builder.add(FenceOp, self._top.args[:1], [EVENT], {CONTRACT: FULL_FENCE}, {marks.BARRIER: UnitAttr()})

    def _room(self, op: gpu.AllReduceOp) -> SSAValue:
        """An element for each work-item that the workgroup may have. Reductions of one type take turns with it."""
        count = prod(integers_of(self._source.properties.get(marks.BLOCK_SIZE)) or [gpu.MAX_BLOCK])
        type = MemRefType(op.results[0].type, [max(1, count)], memory_space=gpu.WORKGROUP)
        if type not in self._workgroup_memory:
            self._workgroup_memory[type] = self._allocate(op, type)
        return self._workgroup_memory[type]

    def _workgroup_global(self, op: memref.GetGlobalOp) -> SSAValue:
        """It lasts for one workgroup, so it is an allocation like any other."""
        definition = definition_of(op)
        if not isinstance(definition, GlobalOp) or numbers_in(definition.initial_value):
            message = f"`{op.name_}` is workgroup memory, so it needs a `memref.global` with no initial value"
            raise LoomlogError("unsupported", message, span_of(op))
        if definition not in self._workgroup_memory:
            self._workgroup_memory[definition] = self._allocate(op, op.memref.type)
        return self._workgroup_memory[definition]

    def _body(self, source: Block, target: Block, values: Values) -> list[SSAValue]:
        """Converts all but the terminator, and returns that op's operands."""
        *ops, terminator = ops_of(source)
        self._depth += 1
        _check_depth(self._depth, terminator)
        for op in ops:
            before = target.last_op
            converted = self._op(op, [*map(values.__getitem__, operands_of(op))], Builder(target, op), values)
            if op.attributes and (last := target.last_op) and last is not before and last.location is op.location:
                stands_for(last, op.attributes)
            for original, value in zip(op.results, converted, strict=True):
                values[original] = value
                if not name_of(value):
                    set_name(value, name_of(original))
        self._depth -= 1
        return [values[operand] for operand in operands_of(terminator)]

    def _region(self, region: Region, values: Values) -> Region:
        if region.first_block is None or not (terminator := (source := region.block).last_op):
            return Region()
        block = Block()
        for argument in source.args:
            values[argument] = argument_like(block, argument, argument.type, name_of(argument))
        operands = self._body(source, block, values)
        if isinstance(terminator, AffineYieldOp):
            Builder(block, terminator).add(scf.YieldOp, operands, [])
        else:
            regions = [self._region(each, values) for each in terminator.regions]
            Builder(block, terminator).copy(terminator, operands, regions)
        return Region(block)

    def _op(self, op: Operation, operands: list[SSAValue], builder: Builder, values: Values) -> Sequence[SSAValue]:
        if _stays(op, operands):
            return builder.copy(op, operands).results
        if isinstance(op, ExecuteRegionOp):
            return self._body(structured(op.body, op.result_types), builder.block, values)
        if isinstance(op, IndexSwitchOp) and not op.case_regions:
            return self._body(op.default_region.block, builder.block, values)

        def inline(block: Block, builder: Builder, arguments: Sequence[SSAValue]) -> list[SSAValue]:
            values.update(zip(block.args, arguments, strict=True))
            return self._body(block, builder.block, values)

        if isinstance(op, gpu.AllReduceOp):
            return [all_reduce(op, operands[0], self._room(op), builder, inline, self._barrier)]
        if (results := expanded(op, operands, builder)) is not None:
            return results
        if (results := expanded_vectors(op, values.__getitem__, builder)) is not None:
            return results
        is_loop = isinstance(op, AffineForOp | scf.ForOp | scf.WhileOp)
        self._loops += is_loop
        regions = [self._region(region, values) for region in op.regions]
        self._loops -= is_loop
        match op:
            case CallOp():
                callee = self._callees.of(op)
                if not callee.is_declaration:
                    return self._enter(callee, builder.block, dict(zip(callee.args, operands, strict=True)))
                self._callees.external.add(callee)
            case gpu.BarrierOp():
                self._barrier(builder)
                return []
            case memref.GetGlobalOp() if gpu.is_workgroup_memory(op.memref.type):
                return [self._workgroup_global(op)]
            case affine.LoadOp() | affine.StoreOp():
                split = op.STORES + 1
                operands[split:] = apply_map(builder, op.map.data, operands[split:])
                return builder.add(
                    StoreOp if op.STORES else LoadOp, operands, op.result_types, {}, op.attributes
                ).results
            case affine.MapOp():
                return [extreme(builder, "max" if isinstance(op, affine.MaxOp) else "min", op.map.data, operands)]
            case affine.IfOp():
                condition = satisfies(builder, op.condition.data, operands)
                return builder.add(scf.IfOp, [condition], op.result_types, regions=regions).results
            case AffineForOp():
                lowest, end = op.lowerBoundMap.data, len(operands) - len(op.results)
                middle = lowest.num_dims + lowest.num_symbols
                lower = extreme(builder, "max", lowest, operands[:middle])
                upper = extreme(builder, "min", op.upperBoundMap.data, operands[middle:end])
                operands[:end] = lower, upper, builder.index(op.step.value.data)
                return without_fixed_memory(builder.add(scf.ForOp, operands, op.result_types, regions=regions))
            case ParallelOp() if marks.KERNEL in self._source.attributes:  # unmapped, it is one work-item's work
                return as_loops(cast(ParallelOp, builder.copy(op, operands, regions)), self._top)
            case scf.ForOp() | scf.IfOp():
                return without_fixed_memory(builder.copy(op, operands, regions))
        if isinstance(op, ALLOCATIONS):
            # One storage serves every iteration. Lowering adds more if a loop carries the memref.
            place = builder if operands else Builder(self._top, op)
            attributes = op.attributes | ({marks.FRESH_IN: i64_attribute(self._loops)} if self._loops else {})
            allocation = place.add(memref.AllocOp, operands, [allocated_type(op)], op.properties, attributes)
            if place.block is not builder.block:
                note_hoisted(allocation, builder.block)
            return allocation.results
        return builder.copy(op, operands, regions).results


class FunctionConversion(Conversion):
    def graph(self) -> GraphOp:
        function = self._source
        assert isinstance(function, func.FuncOp)
        given = function.arg_attrs.data if function.arg_attrs else None
        values = self._take([(argument, given[argument.index].data if given else {}) for argument in function.args])
        returned = self._enter(function, self._top, values)
        attributes = function.stated_attributes if isinstance(function, GpuFuncOp) else function.attributes
        graph = self._graph(returned, attributes)
        stands_for(graph, {**function.properties, **attributes})
        return graph

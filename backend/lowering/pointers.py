"""Rewrites the `llvm` accesses of a graph as dataflow ones, each on a new memory port for its pointer's root."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import DYNAMIC_INDEX, IntegerAttr, IntegerType, MemRefType, StringAttr, UnitAttr, i1, i8, i64
from xdsl.ir import Attribute, Block, BlockArgument, Operation, OpResult, Region, SSAValue
from xdsl.utils.exceptions import VerifyException

from loomlog import dialect
from loomlog.backend.lowering.refusals import refuse, reject, require_valid
from loomlog.dialect import GraphOp, contracts, marks
from loomlog.dialect.contracts import Contract, SyncScope
from loomlog.dialect.data_layout import data_layout
from loomlog.dialect.graph import Port
from loomlog.dialect.memory import CONTRACT, AccessOp, MemoryOp
from loomlog.dialect.syntax import EVENT, integer_of, is_integer
from loomlog.dialect.types import bit_width, element_of, is_fixed_vector, is_number, is_pointer
from loomlog.frontend.mlir.builder import Builder, erase
from loomlog.frontend.mlir.extensions import llvm_memory, scf
from loomlog.frontend.mlir.extensions.compute import SelectOp
from loomlog.frontend.mlir.extensions.llvm_compute import BitcastOp, FieldOp
from loomlog.frontend.mlir.places import Kinds, name_of, nested_ops, replace_uses, set_name

FORMS: dict[type[Operation], tuple[type[MemoryOp], type[contracts.ContractAttr]]] = {
    llvm_memory.LoadOp: (dialect.LoadOp, contracts.AtomicAccessAttr),
    llvm_memory.StoreOp: (dialect.StoreOp, contracts.AtomicAccessAttr),
    llvm_memory.UpdateOp: (dialect.UpdateOp, contracts.UpdateContractAttr),
    llvm_memory.ExchangeOp: (dialect.ExchangeOp, contracts.ExchangeContractAttr),
    llvm_memory.FenceOp: (dialect.FenceOp, contracts.FenceContractAttr),
}


class Service(NamedTuple):
    """The storage behind a pointer input, as elements of one type."""

    root: BlockArgument
    element: Attribute

    @property
    def type(self) -> Attribute:
        return MemRefType(self.element, [DYNAMIC_INDEX])


class _Choice(NamedTuple):
    """A pointer whose root depends on a condition."""

    condition: SSAValue
    then: "Origin"
    otherwise: "Origin"


Origin = BlockArgument | _Choice


def uses_llvm(graph: GraphOp, kinds: Kinds) -> bool:
    takes_pointer = any(map(is_pointer, graph.body.block.arg_types))
    return takes_pointer or kinds.include((llvm_memory.MemoryOp, llvm_memory.LifetimeOp, BitcastOp))


class PointerRewrite:
    """An access whose pointer has no root is left as it is, to be refused in its turn."""

    def __init__(self, graph: GraphOp, roots: dict[SSAValue, BlockArgument]) -> None:
        self._graph, self._roots = graph, roots
        self._ops = list(nested_ops(graph))
        self._origins = {
            op: origin
            for op in self._ops
            if isinstance(op, llvm_memory.MemoryOp) and op.operands and (origin := self._origin(op))
        }
        self._served = {roots[op.address] for op in self._ops if isinstance(op, AccessOp) and op.address in roots}
        self._ports: dict[Service, SSAValue] = {}

    def _origin(self, op: llvm_memory.MemoryOp) -> Origin | None:
        is_plain_load = isinstance(op, llvm_memory.LoadOp) and not op.orderings and not op.is_volatile
        return self._chosen(op.pointer) if is_plain_load else self._roots.get(op.pointer)

    def _chosen(self, pointer: SSAValue) -> Origin | None:
        if pointer in self._roots or not isinstance(pointer, OpResult) or not pointer.has_one_use():
            return self._roots.get(pointer)
        sides: list[Origin | None] = []
        if isinstance(chooser := pointer.op, SelectOp):
            sides = [*map(self._chosen, chooser.operands[1:])]
        elif isinstance(chooser, scf.IfOp):
            ends = [region.block.last_op for region in chooser.regions]
            sides = [self._roots.get(end.operands[pointer.index]) for end in ends if end]
        return _Choice(chooser.operands[0], sides[0], sides[1]) if sides and sides[0] and sides[1] else None

    def run(self, *, was_region: bool, noalias: Container[SSAValue]) -> list[Service]:
        """Returns the services that the new ports stand for. A `noalias` root hands that on to its only port."""
        services = self._services(was_region)
        self._add_ports(services, noalias)
        for op in self._ops:
            if isinstance(op, llvm_memory.FenceOp) or op in self._origins:
                assert isinstance(op, llvm_memory.MemoryOp)
                self._rewrite(op)
            elif isinstance(op, llvm_memory.LifetimeOp):
                _replace(op, [])
            elif isinstance(op, BitcastOp):
                _repack(op)
        return services

    def _services(self, was_region: bool) -> list[Service]:
        graph = self._graph
        services = {Service(root, _element(op)) for op, origin in self._origins.items() for root in _leaves(origin)}
        used = {service.root for service in services} | self._served
        # A graph that has been through here has memory ports and no `llvm` access, and gets no more ports.
        is_new = services or was_region or all(port.kind != "memory" for port in graph.inputs)
        if is_new and marks.FUNCTION not in graph.attributes and _has_layout(graph):
            pointers = [port.value for port in graph.inputs if port.kind == "value" and is_pointer(port.value.type)]
            services |= {Service(self._roots[pointer], i8) for pointer in pointers if pointer not in used}
        return sorted(services, key=lambda each: (each.root.index, bit_width(each.element), str(each.element)))

    def _add_ports(self, services: Sequence[Service], noalias: Container[SSAValue]) -> None:
        graph, block = self._graph, self._graph.body.block
        inputs, roots = graph.inputs, [service.root for service in services]
        arguments = sum(marks.DYNAMIC not in port.attributes for port in inputs)
        for number, service in enumerate(services, arguments):
            port = self._ports[service] = block.insert_arg(service.type, len(block.args), service.root.location)
            set_name(
                port, f"{'_' * str(name_of(service.root)).isdigit()}{name_of(service.root)}.{_stem(service.element)}"
            )
            attributes: dict[str, Attribute] = {}
            if marks.FUNCTION in graph.attributes:
                attributes[marks.ARGUMENT] = IntegerAttr(number, i64)
            if service.root in noalias and roots.count(service.root) == 1 and service.root not in self._served:
                attributes[marks.NOALIAS] = UnitAttr()
            inputs.append(Port("memory", port, attributes))
        graph.declare(inputs, graph.outputs)

    def _rewrite(self, op: llvm_memory.MemoryOp) -> None:
        results = self._access(Builder.before(op), op, self._origins.get(op))
        if isinstance(op, llvm_memory.ExchangeOp):
            for user in [use.operation for use in op.results[0].uses]:
                if not isinstance(user, FieldOp):
                    refuse(user, "only `llvm.extractvalue` can take the result of `llvm.cmpxchg`")
                _replace(user, [results[user.position[0]]])
            results = []
        _replace(op, results)

    def _access(self, builder: Builder, op: llvm_memory.MemoryOp, origin: Origin | None) -> Sequence[SSAValue]:
        """The results, without the event."""
        if isinstance(origin, _Choice):
            branches = [Builder(Block(), op), Builder(Block(), op)]
            regions = [Region(branch.block) for branch in branches]
            choice = builder.add(scf.IfOp, [origin.condition], op.result_types, regions=regions)
            for branch, side in zip(branches, origin[1:], strict=True):
                branch.add(scf.YieldOp, self._access(branch, op, side), [])
            return choice.results
        kind, _ = FORMS[type(op)]
        operands = [self._ports[Service(origin, _element(op))], op.pointer, *op.payloads] if origin else []
        types = [op.data_type, i1] if isinstance(op, llvm_memory.ExchangeOp) else op.result_types
        made = builder.add(kind, [*operands, self._graph.start], [*types, EVENT], contract_of(op))
        require_valid(made, op)
        set_name(made.results[-1], "done")
        return made.results[:-1]


def _leaves(origin: Origin) -> list[BlockArgument]:
    return _leaves(origin.then) + _leaves(origin.otherwise) if isinstance(origin, _Choice) else [origin]


def _has_layout(op: Operation) -> bool:
    try:
        return bool(data_layout(op))
    except VerifyException:
        return False


def _element(op: llvm_memory.MemoryOp) -> Attribute:
    """A pointer is stored as an integer of its width."""
    try:
        layout = data_layout(op)
    except VerifyException as error:
        refuse(op, str(error))
    if is_pointer(op.data_type):
        return IntegerType(layout.pointers(op.data_type).bits)
    if not is_number(element_of(op.data_type)):
        refuse(op, f"cannot lower an access to a '{op.data_type}'", "access its fields one at a time")
    return op.data_type


def _stem(element: Attribute) -> str:
    return "".join(filter(str.isalnum, str(element)))


def contract_of(op: llvm_memory.MemoryOp) -> dict[str, Attribute]:
    if not op.orderings:
        return {CONTRACT: contracts.PlainAccessAttr(Contract(volatile=True))} if op.is_volatile else {}
    _, kind = FORMS[type(op)]
    named = op.properties.get("syncscope", StringAttr(""))
    scope = SyncScope.from_llvm(named.data if isinstance(named, StringAttr) else str(named))
    contract = Contract(
        ordering=op.orderings[0],
        failure_ordering=next(iter(op.orderings[1:]), None),
        scope=scope,
        alignment=(integer_of(op.attributes.get("alignment")) or 0) if op.operands else None,
        granularity=contracts.WHOLE_PAYLOAD if op.operands and is_fixed_vector(op.data_type) else None,
        volatile=op.is_volatile,
        weak="weak" in op.properties,
        kind=op.kind and op.kind.lstrip("_"),
    )
    scopes = f"the scope must be the default, or one of AMDGPU's: {', '.join(contracts.AMDGPU_KEYS)}"
    if problem := kind.problem(contract) if scope.is_resolved else scopes:
        reject(op, f"'{op.name}' requires a supported ordering/scope and an explicit power-of-two alignment", problem)
    return {CONTRACT: kind(contract)}


def _repack(op: BitcastOp) -> None:
    source, target = op.written_types()
    for kind, vector, packed in ((dialect.PackOp, source, target), (dialect.UnpackOp, target, source)):
        if is_fixed_vector(vector) and is_integer(packed):
            _replace(op, Builder.before(op).add(kind, op.operands, [target]).results)


def _replace(op: Operation, values: Sequence[SSAValue]) -> None:
    for result, value in zip(op.results, values, strict=False):
        replace_uses(result, value)
    erase(op)

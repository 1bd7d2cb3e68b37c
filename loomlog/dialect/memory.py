"""The ops that access memory, and the fence. Events alone order them."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import IndexType, MemRefType, VectorType, i1
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from loomlog.dialect import contracts
from loomlog.dialect.access_shapes import is_address, verify_atomic_object, verify_shape
from loomlog.dialect.contracts import Contract, ContractAttr, SyncScopeAttr
from loomlog.dialect.syntax import (
    EVENT,
    parse_types,
    print_attributes,
    print_operands,
    print_tail,
    require,
    take_inherent,
)
from loomlog.dialect.types import shaped_like

CONTRACT = "contract"
_PLAIN = Contract()


class MemoryOp(Operation):
    """Waits for the event `ctrl`, takes effect, and then gives the event `done`, its last result."""

    CONTRACTS: ClassVar[tuple[type[ContractAttr], ...]]
    CTRL: ClassVar[int]  # the position among the operands
    traits = traits_def()

    def __post_init__(self) -> None:
        take_inherent(self, [CONTRACT])

    @property
    def contract(self) -> Contract:
        stated = self.properties.get(CONTRACT)
        return stated.data if isinstance(stated, ContractAttr) else _PLAIN

    def verify_events(self, operands: Sequence[int], results: int) -> None:
        counts = " or ".join(map(str, operands))
        require(len(self.operands) in operands, f"expected {counts} operands, but found {len(self.operands)}")
        require(len(self.results) == results and not self.regions, f"expected {results} results, and no regions")
        require(self.operands[self.CTRL].type == EVENT, f"operand #{self.CTRL} must be none type")
        require(self.results[-1].type == EVENT, f"result #{results - 1} must be none type")

    def verify_contract(self) -> None:
        stated = self.properties.get(CONTRACT)
        if not isinstance(stated, self.CONTRACTS) and (stated or contracts.PlainAccessAttr not in self.CONTRACTS):
            kinds = " or ".join(f"#{kind.name}" for kind in self.CONTRACTS)
            require(False, f"requires attribute '{CONTRACT}' to be a {kinds}")
        for name in self.properties:
            require(name == CONTRACT, f"has no property '{name}'")
        for name, other in self.attributes.items():
            require(not isinstance(other, ContractAttr), f"'{name}' must not carry a second aggregate memory contract")
            require(not isinstance(other, SyncScopeAttr), f"'{name}' must not carry a second synchronization scope")
        if (scope := self.contract.scope) and not scope.is_resolved:
            require(False, f"target synchronization scope '{'::'.join(scope.names)}' is unresolved")


class FenceOp(MemoryOp):
    name = "dataflow.fence"
    CONTRACTS = (contracts.FenceContractAttr,)
    CTRL = 0

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        ctrl = parser.parse_operand(EVENT)
        return cls.create(operands=[ctrl], result_types=[EVENT], attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        print_attributes(printer, self, [CONTRACT])

    def verify_(self) -> None:
        self.verify_events([1], 1)
        self.verify_contract()


class AccessOp(MemoryOp):
    """The operands are the memory, an address, the data that it may write, `ctrl`, and perhaps a mask."""

    READS: ClassVar[bool] = True
    REPORTS_SUCCESS: ClassVar[bool] = False
    ATOMIC_NAME: ClassVar[str]
    ILLEGAL_ORDERINGS: ClassVar[tuple[str, ...]] = ()

    @property
    def memory(self) -> SSAValue:
        return self.operands[0]

    @property
    def address(self) -> SSAValue:
        return self.operands[1]

    @property
    def payloads(self) -> Sequence[SSAValue]:
        return self.operands[2 : self.CTRL]

    @property
    def mask(self) -> SSAValue | None:
        return self.operands[-1] if len(self.operands) > self.CTRL + 1 else None

    @property
    def data(self) -> SSAValue:
        """What it reads, or else what it writes."""
        return self.results[0] if self.READS else self.operands[2]

    @property
    def element_type(self) -> Attribute:
        assert isinstance(self.memory.type, MemRefType)
        element: Attribute = self.memory.type.element_type
        return element

    @property
    def has_lanes(self) -> bool:
        """Whether it touches an element for each lane of its data, and not one element in all."""
        return isinstance(self.data.type, VectorType) and self.data.type != self.element_type

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, operands = parser.pos, [parser.parse_unresolved_operand()]
        with parser.in_square_brackets():
            operands.append(parser.parse_unresolved_operand())
        operands += [parser.parse_unresolved_operand() for _ in range(cls.CTRL - 1)]
        mask = [parser.parse_unresolved_operand()] if parser.parse_optional_keyword("mask") else []
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        memory, *stated = parse_types(parser)
        if not isinstance(memory, MemRefType):
            parser.raise_error(f"expected a ranked memref type, but got '{memory}'", position)
        address = stated.pop(0) if stated and is_address(stated[0]) else IndexType()
        if len(stated) > 1:
            parser.raise_error("first explicit type must be an address type, and one data type may follow", position)
        data = stated[0] if stated else memory.element_type
        if mask and not isinstance(data, VectorType):
            parser.raise_error("masked memory access requires an explicit vector data type", position)
        results = [data] * cls.READS
        if cls.REPORTS_SUCCESS:
            parser.parse_punctuation("->")
            results.append(parser.parse_type())
        types = [memory, address, *[data] * (cls.CTRL - 2), EVENT, *(shaped_like(data) for _ in mask)]
        resolved = parser.resolve_operands(operands + mask, types, position)
        return cls.create(operands=resolved, result_types=[*results, EVENT], attributes=attributes)

    def print(self, printer: Printer) -> None:
        memory, address, *rest = self.operands
        print_operands(printer, [memory])
        with printer.in_square_brackets():
            printer.print_ssa_value(address)
        for position, operand in enumerate(rest, 2):
            printer.print_string(" mask" * (position > self.CTRL))
            print_operands(printer, [operand])
        types = [] if self.data.type == self.element_type else [self.data.type]
        if not isinstance(address.type, IndexType) or any(map(is_address, types)):
            types.insert(0, address.type)
        print_tail(printer, self, [memory.type, *types], [CONTRACT])
        printer.print_string(f" -> {self.results[1].type}" if self.REPORTS_SUCCESS else "")

    def verify_(self) -> None:
        self.verify_events([self.CTRL + 1, self.CTRL + 2], 1 + self.READS + self.REPORTS_SUCCESS)
        if not isinstance(self.memory.type, MemRefType):
            require(False, f"operand #0 must be a ranked memref, but got '{self.memory.type}'")
        data, contract = self.data.type, self.contract
        require(all(payload.type == data for payload in self.payloads), "needs data and results of the same type")
        verify_shape(self, self.element_type, self.address.type, data, self.mask.type if self.mask else None)
        self.verify_contract()
        if contract.ordering in self.ILLEGAL_ORDERINGS:
            illegal = " or ".join(f"'{ordering}'" for ordering in self.ILLEGAL_ORDERINGS)
            require(False, f"{self.ATOMIC_NAME} ordering must not be {illegal}")
        if contract.ordering:
            verify_atomic_object(self.ATOMIC_NAME, contract, self.element_type, data)


class LoadOp(AccessOp):
    name = "dataflow.load"
    CONTRACTS = (contracts.PlainAccessAttr, contracts.AtomicAccessAttr)
    CTRL = 2
    ATOMIC_NAME = "atomic load"
    ILLEGAL_ORDERINGS = ("release", "acq_rel")


class StoreOp(AccessOp):
    name = "dataflow.store"
    CONTRACTS = LoadOp.CONTRACTS
    CTRL = 3
    READS = False
    ATOMIC_NAME = "atomic store"
    ILLEGAL_ORDERINGS = ("acquire", "acq_rel")


class UpdateOp(AccessOp):
    name = "dataflow.atomic_rmw"
    CONTRACTS = (contracts.UpdateContractAttr,)
    CTRL = 3
    ATOMIC_NAME = "atomic read-modify-write"
    ILLEGAL_ORDERINGS = ("unordered",)


class ExchangeOp(AccessOp):
    name = "dataflow.cmpxchg"
    CONTRACTS = (contracts.ExchangeContractAttr,)
    CTRL = 4
    REPORTS_SUCCESS = True
    ATOMIC_NAME = "compare-exchange"

    def verify_(self) -> None:
        super().verify_()
        wanted = shaped_like(self.data.type) if self.has_lanes else i1
        kind = "'per_lane'" if self.has_lanes else "scalar or 'whole_payload'"
        require(self.results[1].type == wanted, f"{kind} compare-exchange success result must be '{wanted}'")

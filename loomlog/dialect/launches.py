"""The ops that start threads and graphs, bind their ports, and wait for them."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    ArrayAttr,
    IndexType,
    MemRefType,
    StringAttr,
    SymbolRefAttr,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import traits_def
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import SymbolTable

from loomlog.dialect.data_layout import data_layout
from loomlog.dialect.graph import KINDS, GraphOp
from loomlog.dialect.syntax import (
    EVENT,
    SEGMENTS,
    Conversion,
    integer_of,
    parse_typed_operands,
    print_tail,
    print_typed_operands,
    require,
    segment_sizes,
    segments_of,
    take_inherent,
)
from loomlog.dialect.threads import ThreadOp, definitions_around, owning_thread, require_events
from loomlog.dialect.types import ChannelType, ThreadTokenType, is_memory, is_pointer, is_token

SOURCE_MAPS = "source_maps"
_ONE_THREAD = "must be transitively contained by exactly one dataflow.thread definition"


class LaunchOp(Operation):
    """Its operands come in `GROUPS`."""

    GROUPS: ClassVar[tuple[str, ...]]
    traits = traits_def()

    def __post_init__(self) -> None:
        take_inherent(self, ("callee", SEGMENTS, SOURCE_MAPS))

    @classmethod
    def of(
        cls,
        callee: StringAttr,
        groups: Sequence[Sequence[SSAValue]],
        results: Sequence[Attribute],
        attributes: Mapping[str, Attribute],
    ) -> Self:
        return cls.create(
            operands=[operand for group in groups for operand in group],
            result_types=results,
            properties={"callee": SymbolRefAttr(callee), SEGMENTS: segment_sizes(groups)},
            attributes=attributes,
        )

    @property
    def callee(self) -> SymbolRefAttr:
        callee = self.properties.get("callee")
        require(isinstance(callee, SymbolRefAttr) and not callee.nested_references.data, "requires attribute 'callee'")
        assert isinstance(callee, SymbolRefAttr)
        return callee

    @property
    def groups(self) -> dict[str, Sequence[SSAValue]]:
        return dict(zip(self.GROUPS, segments_of(self, len(self.GROUPS)), strict=True))

    def verify_callee(self, callee: Operation | None) -> None:
        raise NotImplementedError

    def verify(self, verify_nested_ops: bool = True) -> None:
        """For xDSL's tools. loomlog's own verifier finds callees in a table."""
        super().verify(verify_nested_ops)
        self.verify_callee(SymbolTable.lookup_symbol(self, self.callee))


def _require_types(
    what: str, actual: Sequence[Attribute], wanted: Sequence[Attribute], count: str = "segment size"
) -> None:
    require(len(actual) == len(wanted), f"{what} count ({len(actual)}) does not match callee {count} ({len(wanted)})")
    for position, (type, expected) in enumerate(zip(actual, wanted, strict=True)):
        require(type == expected, f"{what} #{position} type '{type}' does not match callee payload type '{expected}'")


def _require_host(op: Operation) -> None:
    require(not any(definitions_around(op)), "must appear outside any dataflow.thread or dataflow.graph definition")


class ThreadLaunchOp(LaunchOp):
    name = "dataflow.thread.launch"
    GROUPS = ("inputs", "grid", "wait")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, callee, inputs = parser.pos, parser.parse_symbol_name(), parser.parse_op_args_list()
        optional = [
            [parser.resolve_operand(operand, type) for operand in parser.parse_op_args_list()]
            if parser.parse_optional_keyword(keyword)
            else []
            for keyword, type in (("grid", IndexType()), ("wait", ThreadTokenType()))
        ]
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        signature = parser.parse_function_type()
        resolved = parser.resolve_operands(inputs, signature.inputs.data, position)
        return cls.of(callee, [resolved, *optional], signature.outputs.data, attributes)

    def print(self, printer: Printer) -> None:
        groups = self.groups
        for name, operands in groups.items():
            if operands or name == "inputs":
                printer.print_string(f" {self.callee if name == 'inputs' else name}")
                printer.print_operands(operands)
        print_tail(printer, self, [])
        printer.print_function_type([operand.type for operand in groups["inputs"]], self.result_types)

    def verify_(self) -> None:
        groups = self.groups
        require(self.callee and self.result_types == (ThreadTokenType(),), "must give one !dataflow.thread_token")
        require(all(isinstance(bound.type, IndexType) for bound in groups["grid"]), "needs grid bounds of type index")
        require(all(is_token(token.type) for token in groups["wait"]), "can only wait for thread tokens")
        _require_host(self)
        for position, bound in enumerate(groups["grid"]):
            known = integer_of(bound.owner.properties.get("value")) if isinstance(bound.owner, Operation) else None
            require((known or 0) >= 0, f"grid upper bound #{position} must be nonnegative")

    def verify_callee(self, callee: Operation | None) -> None:
        require(isinstance(callee, ThreadOp), f"'{self.callee}' does not reference a valid 'dataflow.thread' op")
        assert isinstance(callee, ThreadOp)
        inputs, grid, _ = self.groups.values()
        wanted = [port.value.type for port in callee.inputs]
        _require_types("body operand", [operand.type for operand in inputs], wanted, "input count")
        rank = len(callee.coordinates)
        require(len(grid) == rank, f"grid upper bound count ({len(grid)}) must match callee rank ({rank})")


class GraphLaunchOp(LaunchOp):
    """Its results are the values, then the memories, then the event that the graph is done."""

    name = "dataflow.graph.launch"
    GROUPS = ("deps", "values", "stream_inputs", "memories", "stream_outputs")

    @property
    def source_maps(self) -> Sequence[Attribute]:
        maps = self.properties.get(SOURCE_MAPS)
        return maps.data if isinstance(maps, ArrayAttr) else ()

    @property
    def memory_results(self) -> list[SSAValue]:
        return [result for result in self.results if is_memory(result.type)]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def stream_input() -> UnresolvedOperand:
            channel = parser.parse_unresolved_operand()
            parser.parse_keyword("source_map")
            maps.append(parser.parse_attribute())
            return channel

        position, callee, maps, groups = parser.pos, parser.parse_symbol_name(), list[Attribute](), []
        for keyword in cls.GROUPS:
            parser.parse_keyword(keyword, f": a launch lists {', '.join(f'{name}(..)' for name in cls.GROUPS)}")
            entry = stream_input if keyword == "stream_inputs" else parser.parse_unresolved_operand
            groups.append(parser.parse_comma_separated_list(parser.Delimiter.PAREN, entry))
        attributes = {**parser.parse_optional_attr_dict(), SOURCE_MAPS: ArrayAttr(maps)}
        parser.parse_punctuation(":")
        signature = parser.parse_function_type()
        named = [operand for group in groups for operand in group]
        operands = iter(parser.resolve_operands(named, signature.inputs.data, position))
        return cls.of(callee, [[next(operands) for _ in group] for group in groups], signature.outputs.data, attributes)

    def print(self, printer: Printer) -> None:
        def stream_input(bound: tuple[SSAValue, Attribute]) -> None:
            printer.print_ssa_value(bound[0])
            printer.print_string(" source_map ")
            printer.print_attribute(bound[1])

        printer.print_string(f" {self.callee}")
        for keyword, operands in self.groups.items():
            printer.print_string(f" {keyword}")
            with printer.in_parens():
                if keyword == "stream_inputs":
                    printer.print_list(zip(operands, self.source_maps, strict=True), stream_input)
                else:
                    printer.print_list(operands, printer.print_ssa_value)
        print_tail(printer, self, [])
        printer.print_operation_type(self)

    def verify_(self) -> None:
        deps, _, streams, _, outputs = self.groups.values()
        require(self.callee and self.result_types[-1:] == (EVENT,), "graph launch requires a trailing none result")
        kinds = [is_memory(type) for type in self.result_types[:-1]]
        require(kinds == sorted(kinds), "value results must precede memory results")
        for position, event in enumerate(deps):
            require(event.type == EVENT, f"operand #{position} must be variadic of none type, but got '{event.type}'")
        for channel in (*streams, *outputs):
            require(
                isinstance(channel.type, ChannelType), f"stream binding must be a channel, but got '{channel.type}'"
            )
        thread = owning_thread(self, _ONE_THREAD)
        require(thread.work_item is None or not (streams or outputs), "dynamic-work thread must not bind graph streams")
        require(len(set(outputs)) == len(outputs), "the same channel cannot bind more than one stream output port")
        maps, rank = self.source_maps, len(thread.coordinates)
        require(len(maps) == len(streams), f"source_maps count ({len(maps)}) must match stream input binding count")
        for position, function in enumerate(maps):
            what = f"stream input source_map #{position}"
            require(isinstance(function, AffineMapAttr), f"{what} must be an affine map")
            assert isinstance(function, AffineMapAttr)
            require(not function.data.num_symbols, f"{what} must not contain symbols")
            dimensions = function.data.num_dims
            require(
                dimensions == rank, f"{what} has {dimensions} dimensions but consumer thread domain has rank {rank}"
            )

    def verify_callee(self, callee: Operation | None) -> None:
        require(isinstance(callee, GraphOp), f"'{self.callee}' does not reference a valid 'dataflow.graph' op")
        assert isinstance(callee, GraphOp)
        _, values, streams, memories, outputs = self.groups.values()
        results = [result for result in self.results[:-1] if not is_memory(result.type)]
        sides = [
            ("input", callee.inputs, (values, streams, memories)),
            ("result", callee.outputs, (results, outputs, self.memory_results)),
        ]
        for side, ports, groups in sides:
            for kind, group in zip(KINDS, groups, strict=True):
                types = [
                    value.type.element_type if kind == "stream" and isinstance(value.type, ChannelType) else value.type
                    for value in group
                ]
                what = "stream output" if (kind, side) == ("stream", "result") else f"{kind} {side}"
                _require_types(what, types, [port.value.type for port in ports if port.kind == kind])


class WaitOp(Operation):
    traits = traits_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(operands=parse_typed_operands(parser), attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        print_typed_operands(printer, self.operands)
        printer.print_op_attributes(self.attributes)

    def verify_(self) -> None:
        require(self.operands, "expected 1 or more operands, but found 0")
        require(not self.results and not self.regions, "expects no results and no regions")


class GraphWaitOp(WaitOp):
    name = "dataflow.graph.wait"

    def verify_(self) -> None:
        super().verify_()
        require_events(self)
        owning_thread(self, _ONE_THREAD)


class ThreadWaitOp(WaitOp):
    name = "dataflow.thread.wait"

    def verify_(self) -> None:
        super().verify_()
        for position, type in enumerate(self.operand_types):
            require(is_token(type), f"operand #{position} must be variadic of thread token, but got '{type}'")
        _require_host(self)
        for position, token in enumerate(self.operands):
            problem = f"operand #{position} must be produced directly by dataflow.thread.launch"
            require(isinstance(token.owner, ThreadLaunchOp), problem)


class ServiceOp(Conversion):
    """Names, as a memref, the object that a pointer points into."""

    name = "dataflow.memory.service"

    def verify_(self) -> None:
        super().verify_()
        owning_thread(self)
        pointer, memory = self.operands[0].type, self.results[0].type
        require(is_pointer(pointer), "pointer operand must have LLVM pointer type")
        require(
            isinstance(memory, MemRefType) and memory == MemRefType(memory.element_type, [DYNAMIC_INDEX]),
            "result must be an identity-layout memref<?xT> in the default memory space",
        )
        require(data_layout(self).is_integral(pointer), "pointer must have a stable integer representation")

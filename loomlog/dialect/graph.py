"""A graph, its ports, and the op that names its results."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple, Self

from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    DictionaryAttr,
    FunctionType,
    IntegerType,
    ModuleOp,
    StringAttr,
    i32,
)
from xdsl.ir import Attribute, Block, BlockArgument, Region, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, IsTerminator, SymbolOpInterface

from loomlog.dialect.syntax import (
    EVENT,
    SEGMENTS,
    parse_typed_operands,
    print_typed_operands,
    require,
    require_same,
    segment_sizes,
    sizes_attribute,
)
from loomlog.dialect.types import contains, is_channel, is_memory, is_pointer, is_token

KINDS = ("value", "stream", "memory")
_SEGMENTS = ("values", "streams", "memories", "complete")

Attributes = Mapping[str, Attribute]


class Port(NamedTuple):
    kind: str
    value: SSAValue
    attributes: Attributes


def parse_port(parser: Parser) -> tuple[Parser.Argument, Attributes]:
    parsed = parser.parse_argument(), parser.parse_optional_attr_dict()
    parser.parse_optional_location()
    return parsed


def print_port(printer: Printer, port: Port, *, named: bool = True) -> None:
    if named:
        printer.print_ssa_value(port.value)
        printer.print_string(": ")
    printer.print_attribute(port.value.type)
    printer.print_op_attributes(dict(sorted(port.attributes.items())))


def _kinds(segments: DenseArrayBase[IntegerType]) -> Iterator[tuple[str, int]]:
    """Each port's kind, and its position among that kind."""
    return ((kind, k) for kind, size in zip(KINDS, segments.get_values(), strict=True) for k in range(size))


def dictionaries(name: str, entries: Sequence[Attributes]) -> dict[str, Attribute]:
    return {name: ArrayAttr(DictionaryAttr(dict(entry)) for entry in entries)} if any(entries) else {}


@irdl_op_definition
class GraphOp(IRDLOperation):
    name = "dataflow.graph"
    sym_name = prop_def(StringAttr)
    sym_visibility = opt_prop_def(StringAttr)
    function_type = prop_def(FunctionType)
    input_segments = prop_def(DenseArrayBase.constr(i32))
    result_segments = prop_def(DenseArrayBase.constr(i32))
    arg_attrs = opt_prop_def(ArrayAttr[DictionaryAttr])
    res_attrs = opt_prop_def(ArrayAttr[DictionaryAttr])
    body = region_def("single_block")
    traits = traits_def(IsolatedFromAbove(), SymbolOpInterface())

    @classmethod
    def from_ports(
        cls, name: StringAttr, block: Block, inputs: Sequence[Port], outputs: Sequence[Port], attributes: Attributes
    ) -> Self:
        graph = cls.create(properties={"sym_name": name}, attributes=attributes, regions=[Region(block)])
        graph.declare(inputs, outputs)
        return graph

    def declare(self, inputs: Sequence[Port], outputs: Sequence[Port]) -> None:
        """Makes the signature say that these are its ports."""

        def segments(ports: Sequence[Port]) -> Attribute:
            return sizes_attribute(*map([port.kind for port in ports].count, KINDS))

        self.properties = {
            "sym_name": self.sym_name,
            "sym_visibility": StringAttr("private"),
            "function_type": FunctionType.from_lists(
                *([port.value.type for port in ports] for ports in (inputs, outputs))
            ),
            "input_segments": segments(inputs),
            "result_segments": segments(outputs),
            **dictionaries("arg_attrs", [port.attributes for port in inputs]),
            **dictionaries("res_attrs", [port.attributes for port in outputs]),
        }

    @property
    def start(self) -> BlockArgument:
        return self.body.block.args[0]

    @property
    def terminator(self) -> "ReturnOp":
        last = self.body.block.last_op
        assert isinstance(last, ReturnOp)
        return last

    @property
    def inputs(self) -> list[Port]:
        return self._ports(self.input_segments, self.body.block.args[1:], self.arg_attrs)

    @property
    def outputs(self) -> list[Port]:
        return self._ports(self.result_segments, tuple(self.terminator.operands), self.res_attrs)

    @staticmethod
    def _ports(
        segments: DenseArrayBase[IntegerType], values: Sequence[SSAValue], attributes: ArrayAttr[DictionaryAttr] | None
    ) -> list[Port]:
        return [
            Port(kind, values[position], attributes.data[position].data if attributes else {})
            for position, (kind, _) in enumerate(_kinds(segments))
        ]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def result() -> tuple[Attribute, Attributes]:
            return parser.parse_type(), parser.parse_optional_attr_dict()

        visibility = parser.parse_optional_visibility_keyword()
        name, position = parser.parse_optional_symbol_name(), parser.pos
        if name is None:
            parser.raise_error(
                "a graph without a name is older syntax: define `dataflow.graph private @name(..)` in the module, "
                "and start it with `dataflow.graph.launch`"
            )
        arguments = parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: parse_port(parser))
        if not arguments or arguments[0][0].type != EVENT:
            parser.raise_error("graph signature must begin with explicit start argument of type none", position)
        if arguments[0][1]:
            message = "graph start argument is a protocol endpoint and cannot carry application interface attributes"
            parser.raise_error(message, arguments[0][0].name)
        results: list[tuple[Attribute, Attributes]] = []
        if parser.parse_optional_punctuation("->"):
            listed = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, result)
            results = [(parser.parse_type(), {})] if listed is None else listed
        attributes = dict(parser.parse_optional_attr_dict()) if parser.parse_optional_keyword("attributes") else {}
        if ("input_segments" in attributes) != ("result_segments" in attributes):
            parser.raise_error("input_segments and result_segments must be specified together", position)
        inputs = arguments[1:]
        properties = {
            "sym_name": name,
            "function_type": FunctionType.from_lists([port.type for port, _ in inputs], [type for type, _ in results]),
            "input_segments": attributes.pop("input_segments", DenseArrayBase.from_list(i32, [len(inputs), 0, 0])),
            "result_segments": attributes.pop("result_segments", DenseArrayBase.from_list(i32, [len(results), 0, 0])),
            **dictionaries("arg_attrs", [entry for _, entry in inputs]),
            **dictionaries("res_attrs", [entry for _, entry in results]),
            **({"sym_visibility": visibility} if visibility else {}),
        }
        body = parser.parse_region([port for port, _ in arguments])
        return cls.create(properties=properties, attributes=attributes, regions=[body])

    def print(self, printer: Printer) -> None:
        printer.print_string(" private ")
        printer.print_symbol_name(self.sym_name)
        with printer.in_parens():
            printer.print_list([Port("start", self.start, {}), *self.inputs], lambda port: print_port(printer, port))
        printer.print_string(" -> ")
        outputs = self.outputs
        if len(outputs) == 1 and not outputs[0].attributes:
            printer.print_attribute(outputs[0].value.type)
        else:
            with printer.in_parens():
                printer.print_list(outputs, lambda port: print_port(printer, port, named=False))
        segments = {"input_segments": self.input_segments, "result_segments": self.result_segments}
        printer.print_op_attributes(dict(sorted((self.attributes | segments).items())), print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)

    def verify_(self) -> None:
        require(isinstance(self.parent_op(), ModuleOp), "expects parent op 'builtin.module'")
        require(self.sym_visibility == StringAttr("private"), "requires explicit 'private' visibility")
        sides = [
            ("input", self.input_segments, self.function_type.inputs.data, self.arg_attrs),
            ("result", self.result_segments, self.function_type.outputs.data, self.res_attrs),
        ]
        for side, segments, types, attributes in sides:
            sizes = segments.get_values()
            require(
                len(sizes) == len(KINDS) and min(sizes) >= 0 and sum(sizes) == len(types),
                f"{side}_segments must contain exactly three nonnegative sizes whose sum ({sum(sizes)}) "
                f"matches the function {side} count ({len(types)})",
            )
            require(attributes is None or len(attributes) == len(types), f"needs one attribute dictionary per {side}")
        for side, segments, types, _ in sides:
            for (kind, position), type in zip(_kinds(segments), types, strict=True):
                _verify_port(f"{kind} {side} #{position}", kind, type)
        require(
            self.body.block.arg_types == (EVENT, *self.function_type.inputs),
            "graph entry must start with none, followed by the function inputs",
        )
        require(isinstance(self.body.block.last_op, ReturnOp), "body must end with 'dataflow.graph.return'")


def _verify_port(port: str, kind: str, type: Attribute) -> None:
    def refuse_if(condition: bool, problem: str, advice: str = "") -> None:
        if condition:
            require(False, f"{port} {problem} '{type}'{advice}")

    if kind == "memory":
        older = "; that is older syntax: take the pointer as a value, and a `dataflow.memory.service` of it as memory"
        refuse_if(is_pointer(type), "must be a memref capability, but got", older)
        refuse_if(not is_memory(type), "has non-capability type")
    else:
        refuse_if(contains(type, is_memory), "contains memory capability type")
        refuse_if(contains(type, is_pointer) and not is_pointer(type), "contains a nested LLVM pointer value in type")
        older = "; a leading `none` result is older syntax: drop it, as `complete` says when the graph is done"
        require(
            kind == "stream" or type != EVENT, f"{port} must not use protocol type none{older * ('result' in port)}"
        )
    refuse_if(contains(type, is_channel), "must not be a dataflow channel type, or contain one, but got")
    refuse_if(contains(type, is_token), "must not be a thread token, or contain one, but got")


@irdl_op_definition
class ReturnOp(IRDLOperation):
    name = "dataflow.graph.return"
    values = var_operand_def()
    streams = var_operand_def()
    memories = var_operand_def()
    complete = var_operand_def()
    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(IsTerminator())

    @classmethod
    def of(cls, outputs: Sequence[Port], complete: Sequence[SSAValue], attributes: Attributes) -> Self:
        segments = [*([port.value for port in outputs if port.kind == kind] for kind in KINDS), complete]
        properties = {SEGMENTS: segment_sizes(segments)}
        return cls.create(operands=[*chain(*segments)], properties=properties, attributes=attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        segments: list[Sequence[SSAValue]] = []
        if short := parse_typed_operands(parser):
            segments = [short[1:], (), (), short[:1]]
        for keyword in _SEGMENTS[len(segments) :]:
            parser.parse_keyword(keyword)
            with parser.in_parens():
                segments.append(parse_typed_operands(parser))
        return cls.build(operands=segments, attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        if not self.streams and not self.memories and len(self.complete) == 1:
            printer.print_string(" ")
            print_typed_operands(printer, [*self.complete, *self.values])
        else:
            for keyword in _SEGMENTS:
                printer.print_string(f" {keyword}")
                with printer.in_parens():
                    print_typed_operands(printer, getattr(self, keyword))
        printer.print_op_attributes(self.attributes)

    def verify_(self) -> None:
        graph = self.parent_op()
        require(isinstance(graph, GraphOp), "expects parent op 'dataflow.graph'")
        assert isinstance(graph, GraphOp)
        require(all(event.type == EVENT for event in self.complete), "complete operands must be none type")
        require(self.complete, "complete segment must not be empty")
        for keyword, size in zip(_SEGMENTS, graph.result_segments.get_values(), strict=False):
            count = len(getattr(self, keyword))
            require(count == size, f"{keyword} segment count ({count}) must match parent result segment size ({size})")
        declared = zip(_kinds(graph.result_segments), graph.function_type.outputs, self.operands, strict=False)
        for (kind, position), type, operand in declared:
            require_same(f"{kind} output #{position}", operand.type, "parent result", type)

"""A thread, whose body is sequential code that launches graphs, and the channels between threads."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, FunctionType, IndexType, ModuleOp, StringAttr
from xdsl.ir import Attribute, BlockArgument, Data, Operation
from xdsl.irdl import irdl_attr_definition, traits_def
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, IsTerminator, SymbolOpInterface

from loomlog.dialect.graph import Attributes, GraphOp, Port, dictionaries, parse_port, print_port
from loomlog.dialect.syntax import (
    EVENT,
    parse_choice,
    parse_operands,
    parse_typed_operands,
    print_operands,
    print_tail,
    print_typed_operands,
    require,
    take_inherent,
)
from loomlog.dialect.types import ChannelType, contains, is_channel, is_token


@irdl_attr_definition
class DomainAttr(Data[int | None]):
    """None for a dense grid. For dynamic work, the position of the input that is the work item."""

    name = "dataflow.thread_domain"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> int | None:
        with parser.in_angle_brackets():
            if not parse_choice(parser, ("dense", "dynamic_work")):
                return None
            for word in (",", "work_item_arg", "="):
                parser.parse_characters(word, ", as a dynamic_work domain requires work_item_arg")
            return parser.parse_integer(allow_boolean=False, allow_negative=False)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string("<dense>" if self.data is None else f"<dynamic_work, work_item_arg = {self.data}>")


@irdl_attr_definition
class EntityIdAttr(Data[int]):
    """Later tools number the ops with these. They are kept, and mean nothing here."""

    name = "dataflow.entity_id"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> int:
        with parser.in_angle_brackets():
            return parser.parse_integer(allow_boolean=False, allow_negative=False)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


class ThreadOp(Operation):
    """Its block takes the inputs, then the event `ctrl`, then the position in the grid."""

    name = "dataflow.thread"
    traits = traits_def(IsolatedFromAbove(), SymbolOpInterface())

    def __post_init__(self) -> None:
        take_inherent(self, ("sym_name", "sym_visibility", "function_type", "domain", "arg_attrs"))

    @property
    def sym_name(self) -> StringAttr:
        name = self.properties["sym_name"]
        assert isinstance(name, StringAttr)
        return name

    @property
    def inputs(self) -> list[Port]:
        signature, stated = self.properties["function_type"], self.properties.get("arg_attrs")
        assert isinstance(signature, FunctionType)
        return [
            Port("value", argument, stated.data[argument.index].data if isinstance(stated, ArrayAttr) else {})
            for argument in self.regions[0].block.args[: len(signature.inputs)]
        ]

    @property
    def ctrl(self) -> BlockArgument:
        return self.regions[0].block.args[len(self.inputs)]

    @property
    def coordinates(self) -> Sequence[BlockArgument]:
        return self.regions[0].block.args[self.ctrl.index + 1 :]

    @property
    def work_item(self) -> int | None:
        domain = self.properties["domain"]
        assert isinstance(domain, DomainAttr)
        return domain.data

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def arguments() -> list[tuple[Parser.Argument, Attributes]]:
            return parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: parse_port(parser))

        visibility = parser.parse_optional_visibility_keyword()
        properties: dict[str, Attribute] = {"sym_name": parser.parse_symbol_name()}
        if not parser.parse_optional_keyword("domain"):
            parser.raise_error(
                "expected 'domain': a thread without one is older syntax, "
                "so write `domain(#dataflow.thread_domain<dense>)` after its name"
            )
        with parser.in_parens():
            properties["domain"] = parser.parse_attribute()
        inputs = arguments()
        parser.parse_keyword("ctrl")
        position, control = parser.pos, arguments()
        if len(control) != 1:
            parser.raise_error("expected exactly one ctrl argument, of type none", position)
        coordinates = arguments() if parser.parse_optional_keyword("iv") else []
        attributes = parser.parse_optional_attr_dict() if parser.parse_optional_keyword("attributes") else {}
        body = parser.parse_region([argument for argument, _ in (*inputs, *control, *coordinates)])
        last = body.blocks[-1].last_op
        if not (last and last.has_trait(IsTerminator, value_if_unregistered=False)):
            body.blocks[-1].add_op(ThreadYieldOp.create())
        properties["function_type"] = FunctionType.from_lists([argument.type for argument, _ in inputs], [])
        properties |= dictionaries("arg_attrs", [entry for _, entry in inputs])
        properties |= {"sym_visibility": visibility} if visibility else {}
        return cls.create(properties=properties, attributes=attributes, regions=[body])

    def print(self, printer: Printer) -> None:
        printer.print_string(" private ")
        printer.print_symbol_name(self.sym_name)
        groups = {
            f" domain({self.properties['domain']})": self.inputs,
            " ctrl ": [Port("value", self.ctrl, {})],
            " iv ": [Port("value", coordinate, {}) for coordinate in self.coordinates],
        }
        for lead, ports in groups.items():
            if ports or lead != " iv ":
                printer.print_string(lead)
                with printer.in_parens():
                    printer.print_list(ports, lambda port: print_port(printer, port))
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.regions[0], print_entry_block_args=False)

    def verify_(self) -> None:
        signature, stated = self.properties.get("function_type"), self.properties.get("arg_attrs")
        require(isinstance(self.parent_op(), ModuleOp), "expects parent op 'builtin.module'")
        require(isinstance(self.properties.get("sym_name"), StringAttr), "requires attribute 'sym_name'")
        require(
            self.properties.get("sym_visibility") == StringAttr("private"), "requires explicit 'private' visibility"
        )
        require(isinstance(self.properties.get("domain"), DomainAttr), "requires attribute 'domain'")
        require(isinstance(signature, FunctionType), "requires attribute 'function_type'")
        assert isinstance(signature, FunctionType)
        require(not (signature.outputs.data or self.results or self.operands), "must not declare function results")
        require(len(self.regions) == 1 and self.regions[0].blocks, "needs a body")
        block, inputs = self.regions[0].block, signature.inputs.data
        require(
            stated is None
            or (isinstance(stated, ArrayAttr) and list(map(type, stated)) == [DictionaryAttr] * len(inputs)),
            "needs one attribute dictionary per input",
        )
        require(
            block.arg_types == (*inputs, EVENT, *[IndexType()] * (len(block.args) - len(inputs) - 1)),
            "block arguments must be the inputs, then a ctrl of type none, then coordinates of type index",
        )
        require(isinstance(block.last_op, ThreadYieldOp), "body must end with 'dataflow.thread.yield'")
        if self.work_item is not None:
            require(not self.coordinates, "dynamic-work thread must not have coordinate arguments")
            require(self.work_item < len(inputs), f"dynamic-work item argument {self.work_item} is out of bounds")
            for position, taken in enumerate(inputs):
                problem = f"dynamic-work thread input #{position} must not contain a channel or thread token"
                require(not contains(taken, is_channel) and not contains(taken, is_token), problem)


class ThreadYieldOp(Operation):
    name = "dataflow.thread.yield"
    traits = traits_def(IsTerminator())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(operands=parse_typed_operands(parser), attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        printer.print_string(" " if self.operands else "")
        print_typed_operands(printer, self.operands)
        printer.print_op_attributes(self.attributes)

    def verify_(self) -> None:
        require(isinstance(self.parent_op(), ThreadOp), "expects parent op 'dataflow.thread'")
        require_events(self)


def require_events(op: Operation) -> None:
    require(not op.results and not op.regions, "expects no results and no regions")
    for position, type in enumerate(op.operand_types):
        require(type == EVENT, f"operand #{position} must be variadic of none type, but got '{type}'")


def definitions_around(op: Operation) -> Iterator[GraphOp | ThreadOp]:
    parent = op.parent_op()
    while parent is not None:
        if isinstance(parent, GraphOp | ThreadOp):
            yield parent
        parent = parent.parent_op()


def owning_thread(op: Operation, otherwise: str = "must appear inside a dataflow.thread body") -> ThreadOp:
    around = list(definitions_around(op))
    require(all(isinstance(each, ThreadOp) for each in around), "must not appear inside a dataflow.graph definition")
    require(len(around) == 1, otherwise)
    assert isinstance(around[0], ThreadOp)
    return around[0]


class ChannelOp(Operation):
    """Only the channel's type is written."""

    traits = traits_def()
    TAKES: ClassVar[int]  # how many of the channel and a message are operands
    GIVES: ClassVar[slice]  # which of them are results

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, operands, attributes = parser.pos, parse_operands(parser), parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        channel = parser.parse_type()
        if not isinstance(channel, ChannelType):
            parser.raise_error(f"expected a channel type, but got '{channel}'", position)
        types = [channel, channel.element_type]
        resolved = parser.resolve_operands(operands, types[: cls.TAKES], position)
        return cls.create(operands=resolved, result_types=types[cls.GIVES], attributes=attributes)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        print_tail(printer, self, (*self.operand_types, *self.result_types)[:1])

    def verify_(self) -> None:
        channel = next(iter((*self.operand_types, *self.result_types)), None)
        require(isinstance(channel, ChannelType), "needs a channel")
        assert isinstance(channel, ChannelType)
        types = [channel, channel.element_type]
        require(
            ([*self.operand_types], [*self.result_types]) == (types[: self.TAKES], types[self.GIVES]),
            "failed to verify that 'message' type matches the channel element type",
        )
        if self.TAKES:
            owning_thread(self)


class CreateOp(ChannelOp):
    name = "dataflow.channel.create"
    TAKES, GIVES = 0, slice(0, 1)


class ReceiveOp(ChannelOp):
    name = "dataflow.channel.receive"
    TAKES, GIVES = 1, slice(1, 2)


class SendOp(ChannelOp):
    name = "dataflow.channel.send"
    TAKES, GIVES = 2, slice(0, 0)

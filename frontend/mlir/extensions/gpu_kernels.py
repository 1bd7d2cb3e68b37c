"""`gpu.module` and `gpu.func`, which are a module and a function to everything else here, and `gpu.launch_func`."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects import func
from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FunctionType,
    IndexType,
    IntegerAttr,
    MemRefType,
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
    i32,
    i64,
)
from xdsl.ir import Attribute, Block, BlockArgument, Operation, SSAValue
from xdsl.irdl import traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.hints import isa

from loomlog.dialect import marks
from loomlog.dialect.graph import Attributes, Port, dictionaries, parse_port, print_port
from loomlog.dialect.syntax import (
    SEGMENTS,
    integer_of,
    print_typed_operands,
    require,
    segment_sizes,
    segments_of,
    take_inherent,
)
from loomlog.frontend.mlir.extensions.cf import BranchOp
from loomlog.frontend.mlir.extensions.gpu import YieldOp

_WORKGROUP_COUNT = "workgroup_attributions"
_PORT_ATTRIBUTES = {"": "arg_attrs", "workgroup": "workgroup_attrib_attrs", "private": "private_attrib_attrs"}


class GpuModuleOp(ModuleOp):
    name = "gpu.module"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Attribute] = {"sym_name": parser.parse_symbol_name()}
        if parser.parse_optional_punctuation("<"):
            properties["offloadingHandler"] = parser.parse_attribute()
            parser.parse_punctuation(">")
        if targets := parser.parse_optional_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_attribute):
            properties["targets"] = ArrayAttr(targets)
        attributes = parser.parse_optional_attr_dict() if parser.parse_optional_keyword("attributes") else {}
        body = parser.parse_region()
        if not body.blocks:
            body.add_block(Block())
        return cls.create(properties=properties, attributes=attributes, regions=[body])

    def print(self, printer: Printer) -> None:
        assert self.sym_name
        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name)
        for name, form in (("offloadingHandler", " <{}>"), ("targets", " {}")):
            printer.print_string(form.format(self.properties[name]) if name in self.properties else "")
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)

    def verify_(self) -> None:
        require(isinstance(self.properties.get("sym_name"), StringAttr), "requires attribute 'sym_name'")
        require(len(self.regions) == 1 and self.body.blocks and not self.body.block.args, "needs a body")


class GpuFuncOp(func.FuncOp):
    """Its block takes the arguments, then the workgroup memory, then the private memory."""

    name = "gpu.func"

    def __post_init__(self) -> None:
        take_inherent(self, ["sym_name"])

    @property
    def args(self) -> tuple[BlockArgument, ...]:
        return self.body.blocks[0].args[: len(self.function_type.inputs)]

    @property
    def ports(self) -> dict[str, list[Port]]:
        """The block's arguments, by the keyword that they are listed after."""
        first = len(self.function_type.inputs)
        middle = first + (integer_of(self.attributes.get(_WORKGROUP_COUNT)) or 0)
        groups = {}
        for (keyword, name), part in zip(
            _PORT_ATTRIBUTES.items(), (slice(first), slice(first, middle), slice(middle, None)), strict=True
        ):
            values, stated = self.body.blocks[0].args[part], self.properties.get(name)
            entries = stated.data if isinstance(stated, ArrayAttr) else [DictionaryAttr({})] * len(values)
            groups[keyword] = [Port(keyword, value, entry.data) for value, entry in zip(values, entries, strict=True)]
        return groups

    @property
    def stated_attributes(self) -> Attributes:
        sizes = {name: self.properties[name] for name in (marks.BLOCK_SIZE, marks.GRID_SIZE) if name in self.properties}
        return {name: value for name, value in self.attributes.items() if name != _WORKGROUP_COUNT} | sizes

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def ports() -> list[tuple[Parser.Argument, Attributes]]:
            return parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: parse_port(parser))

        properties: dict[str, Attribute] = {"sym_name": parser.parse_symbol_name()}
        inputs, results = ports(), list[Attribute]()
        if parser.parse_optional_punctuation("->"):
            listed = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
            results += [parser.parse_type()] if listed is None else listed
        groups = [
            inputs,
            *(ports() if parser.parse_optional_keyword(word) else [] for word in ("workgroup", "private")),
        ]
        attributes: dict[str, Attribute] = {_WORKGROUP_COUNT: IntegerAttr(len(groups[1]), i64)}
        attributes |= {marks.KERNEL: UnitAttr()} if parser.parse_optional_keyword("kernel") else {}
        attributes |= parser.parse_optional_attr_dict() if parser.parse_optional_keyword("attributes") else {}
        properties["function_type"] = FunctionType.from_lists([argument.type for argument, _ in inputs], results)
        for name, group in zip(_PORT_ATTRIBUTES.values(), groups, strict=True):
            properties |= dictionaries(name, [entry for _, entry in group])
        body = parser.parse_region([argument for group in groups for argument, _ in group])
        op = cls.create(properties=properties, attributes=attributes, regions=[body])
        take_inherent(op, (marks.BLOCK_SIZE, marks.GRID_SIZE))
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name)
        for keyword, ports in self.ports.items():
            if ports or not keyword:
                printer.print_string(keyword and f" {keyword}")
                with printer.in_parens():
                    printer.print_list(ports, lambda port: print_port(printer, port))
            if not keyword and (results := self.function_type.outputs.data):
                printer.print_string(f" -> ({', '.join(map(str, results))})")
        attributes = dict(self.stated_attributes)
        printer.print_string(" kernel" if attributes.pop(marks.KERNEL, None) else "")
        printer.print_op_attributes(attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)

    def verify_(self) -> None:
        require(isinstance(self.parent_op(), GpuModuleOp), "expects parent op 'gpu.module'")
        require(isinstance(self.properties.get("sym_name"), StringAttr), "requires attribute 'sym_name'")
        require(isinstance(self.properties.get("function_type"), FunctionType), "requires attribute 'function_type'")
        require(len(self.regions) == 1 and self.body.blocks, "needs a body")
        for name in _PORT_ATTRIBUTES.values():
            stated = self.properties.get(name, ArrayAttr([]))
            require(isa(stated, ArrayAttr[DictionaryAttr]), f"needs '{name}' to be an array of dictionaries")
        inputs, *attributions = self.ports.values()
        require(tuple(port.value.type for port in inputs) == self.function_type.inputs.data, "has the wrong arguments")
        for port in (port for group in attributions for port in group):
            type = port.value.type
            require(isinstance(type, MemRefType) and type.has_static_shape(), f"needs {port.kind} memory of fixed size")
        require(not (marks.KERNEL in self.attributes and self.function_type.outputs), "is a kernel, so returns nothing")
        ends = (block.last_op for block in self.body.blocks)
        require(all(isinstance(end, GpuReturnOp | BranchOp) for end in ends), "body must end with 'gpu.return'")


class GpuReturnOp(YieldOp):
    name = "gpu.return"

    def verify_(self) -> None:
        function = self.parent_op()
        require(isinstance(function, GpuFuncOp), "expects parent op 'gpu.func'")
        assert isinstance(function, GpuFuncOp)
        require(self.operand_types == function.function_type.outputs.data, "does not fit the function's result types")


class LaunchFuncOp(Operation):
    """Only `fmt` sees one, as it is host code. The custom form here is the synchronous one, with no cluster."""

    name = "gpu.launch_func"
    traits = traits_def()

    @property
    def groups(self) -> list[Sequence[SSAValue]]:
        """Dependencies, three sizes each for the grid, block and cluster, shared bytes, arguments, and a stream."""
        return segments_of(self, 13)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def argument() -> SSAValue:
            named = parser.parse_unresolved_operand()
            parser.parse_punctuation(":")
            return parser.resolve_operand(named, parser.parse_type())

        def sizes(keyword: str) -> list[SSAValue]:
            parser.parse_keyword(keyword)
            parser.parse_keyword("in")
            return parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: parser.parse_operand(IndexType()))

        kernel, extents = parser.parse_attribute(), sizes("blocks") + sizes("threads")
        shared = [parser.parse_operand(i32)] if parser.parse_optional_keyword("dynamic_shared_memory_size") else []
        has_arguments = parser.parse_optional_keyword("args")
        arguments = parser.parse_comma_separated_list(parser.Delimiter.PAREN, argument) if has_arguments else []
        segments = segment_sizes([(), *([extent] for extent in extents), (), (), (), shared, arguments, ()])
        return cls.create(
            operands=extents + shared + arguments,
            properties={"kernel": kernel, SEGMENTS: segments},
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        *_, shared, arguments, _ = self.groups
        printer.print_string(f" {self.properties['kernel']} blocks in ")
        printer.print_operands(self.operands[:3])
        printer.print_string(" threads in ")
        printer.print_operands(self.operands[3:6])
        for size in shared:
            printer.print_string(" dynamic_shared_memory_size ")
            printer.print_ssa_value(size)
        if arguments:
            with printer.delimited(" args(", ")"):
                printer.print_list(arguments, lambda value: print_typed_operands(printer, [value]))
        printer.print_op_attributes(self.attributes)

    def verify_(self) -> None:
        require(isinstance(self.properties.get("kernel"), SymbolRefAttr), "requires attribute 'kernel'")
        counts = [len(group) for group in self.groups]
        is_plain = counts[:10] == [0, *[1] * 6, 0, 0, 0] and not counts[-1] and not self.results
        require(is_plain and {*self.operand_types[:6]} == {IndexType()}, "is supported only in its synchronous form")


OPS: list[type[Operation]] = [GpuModuleOp, GpuFuncOp, GpuReturnOp, LaunchFuncOp]

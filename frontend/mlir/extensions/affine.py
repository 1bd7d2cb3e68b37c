"""`symbol(%x)` in subscripts, products of symbols, `affine.max`, and the custom syntax of `affine.if`."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects import affine
from xdsl.dialects.builtin import AffineMapAttr, AffineSetAttr, IndexType, MemRefType
from xdsl.ir import Attribute, Dialect, Region, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSymExpr,
)
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    result_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import AffineParser, Parser
from xdsl.printer import Printer
from xdsl.utils.mlir_lexer import MLIRToken

from loomlog.dialect.syntax import print_operands, print_tail, require
from loomlog.frontend.mlir.extensions.memref import verify_rank
from loomlog.frontend.mlir.extensions.scf import (
    parse_body,
    parse_result_types,
    print_branches,
    verify_branches,
    verify_region,
)

_OPERATORS = {kind.get_token(): kind for kind in AffineBinaryOpKind}


class ExpressionParser(AffineParser):
    """Keeps expressions as written: xDSL's simplifier refuses semi-affine ones."""

    def _create_binop_expr(self, lhs: AffineExpr, rhs: AffineExpr, binop: MLIRToken) -> AffineExpr:
        if binop.text == "-":
            return AffineBinaryOpExpr(AffineBinaryOpKind.Add, lhs, -rhs)
        return AffineBinaryOpExpr(_OPERATORS[binop.text], lhs, rhs)


def _parse_subscripts(parser: Parser) -> tuple[AffineMapAttr, list[SSAValue]]:
    dimensions: dict[SSAValue, int] = {}
    symbols: dict[SSAValue, int] = {}

    def identifier() -> AffineExpr | None:
        if parser.parse_optional_keyword("symbol"):
            with parser.in_parens():
                return AffineSymExpr(symbols.setdefault(parser.parse_operand(IndexType()), len(symbols)))
        value = parser.parse_optional_operand(IndexType())
        return AffineDimExpr(dimensions.setdefault(value, len(dimensions))) if value else None

    expressions = ExpressionParser(parser._parser_state)
    subscripts = parser.parse_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: expressions._parse_affine_expr(identifier)
    )
    return AffineMapAttr(AffineMap(len(dimensions), len(symbols), tuple(subscripts))), [*dimensions, *symbols]


def _subscript(expression: AffineExpr, dimensions: Sequence[str], symbols: Sequence[str], binding: int = 0) -> str:
    """`binding` is 1 on the left of a product, and 2 on its right."""

    def text(inner: AffineExpr, binding: int) -> str:
        return _subscript(inner, dimensions, symbols, binding)

    match expression:
        case AffineDimExpr():
            return f"%{dimensions[expression.position]}"
        case AffineSymExpr():
            return f"symbol(%{symbols[expression.position]})"
        case AffineBinaryOpExpr(kind=AffineBinaryOpKind.Mul, rhs=AffineConstantExpr(value=-1)):
            return f"-{text(expression.lhs, 2)}"
        case AffineBinaryOpExpr(kind=AffineBinaryOpKind.Add):
            left, right = text(expression.lhs, 0), text(expression.rhs, 1)
            negated = isinstance(expression.rhs, AffineConstantExpr) or right.count(" ") == 0
            total = f"{left} - {right[1:]}" if right.startswith("-") and negated else f"{left} + {right}"
            return f"({total})" if binding else total
        case AffineBinaryOpExpr():
            product = f"{text(expression.lhs, 1)} {expression.kind.get_token()} {text(expression.rhs, 2)}"
            return f"({product})" if binding == 2 else product
    return str(expression)


def _parse_arguments(parser: Parser, dimension_count: int) -> list[SSAValue]:
    def operand() -> SSAValue:
        return parser.parse_operand(IndexType())

    position = parser.pos
    dimensions = parser.parse_comma_separated_list(parser.Delimiter.PAREN, operand)
    if len(dimensions) != dimension_count:
        parser.raise_error(f"expected {dimension_count} dimension operands", position)
    return dimensions + (parser.parse_optional_comma_separated_list(parser.Delimiter.SQUARE, operand) or [])


def _print_application(printer: Printer, function: AffineMapAttr | AffineSetAttr, operands: Sequence[SSAValue]) -> None:
    printer.print_string(f" {function}")
    with printer.in_parens():
        printer.print_list(operands[: function.data.num_dims], printer.print_ssa_value)
    if function.data.num_symbols:
        with printer.in_square_brackets():
            printer.print_list(operands[function.data.num_dims :], printer.print_ssa_value)


def _verify_arguments(function: AffineMapAttr | AffineSetAttr, operands: Sequence[SSAValue]) -> None:
    wanted = function.data.num_dims + function.data.num_symbols
    require(len(operands) == wanted, f"expects {wanted} operands for its dimensions and symbols")


class _AccessOp(IRDLOperation):
    STORES: ClassVar[bool]
    map = prop_def(AffineMapAttr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, named = parser.pos, [parser.parse_unresolved_operand()]
        if cls.STORES:
            parser.parse_punctuation(",")
            named.append(parser.parse_unresolved_operand())
        subscripts, operands = _parse_subscripts(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        memory = parser.parse_type()
        if not isinstance(memory, MemRefType):
            parser.raise_error(f"expected a ranked memref type, but got '{memory}'", position)
        element: list[Attribute] = [memory.element_type]
        return cls.create(
            operands=[*parser.resolve_operands(named, [*element * cls.STORES, memory], position), *operands],
            result_types=[] if cls.STORES else element,
            properties={"map": subscripts},
            attributes=attributes,
        )

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands[: self.STORES + 1])
        names, split = [str(operand.name_hint) for operand in self.operands[self.STORES + 1 :]], self.map.data.num_dims
        subscripts = (_subscript(result, names[:split], names[split:]) for result in self.map.data.results)
        printer.print_string(f"[{', '.join(subscripts)}]")
        print_tail(printer, self, [self.operands[self.STORES].type])

    def verify_access(self, memory: Attribute, data: Attribute) -> None:
        _verify_arguments(self.map, self.operands[self.STORES + 1 :])
        verify_rank(memory, len(self.map.data.results))
        require(
            isinstance(memory, MemRefType) and data == memory.element_type, "needs a value of the memref's element type"
        )


@irdl_op_definition
class LoadOp(_AccessOp):
    name = "affine.load"
    STORES: ClassVar[bool] = False
    memory = operand_def(MemRefType)
    arguments = var_operand_def(IndexType)
    data = result_def()

    def verify_(self) -> None:
        self.verify_access(self.memory.type, self.data.type)


@irdl_op_definition
class StoreOp(_AccessOp):
    name = "affine.store"
    STORES: ClassVar[bool] = True
    data = operand_def()
    memory = operand_def(MemRefType)
    arguments = var_operand_def(IndexType)

    def verify_(self) -> None:
        self.verify_access(self.memory.type, self.data.type)


class MapOp(IRDLOperation):
    arguments = var_operand_def(IndexType)
    map = prop_def(AffineMapAttr)
    result = result_def(IndexType)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, function = parser.pos, parser.parse_attribute()
        if not isinstance(function, AffineMapAttr):
            parser.raise_error("expected an affine map", position)
        operands = _parse_arguments(parser, function.data.num_dims)
        attributes = parser.parse_optional_attr_dict()
        return cls.create(
            operands=operands, result_types=[IndexType()], properties={"map": function}, attributes=attributes
        )

    def print(self, printer: Printer) -> None:
        _print_application(printer, self.map, self.operands)
        printer.print_op_attributes(self.attributes)

    def verify_(self) -> None:
        _verify_arguments(self.map, self.operands)
        results = len(self.map.data.results)
        require(
            results == 1 or (results and not isinstance(self, ApplyOp)), f"cannot take a map with {results} results"
        )


@irdl_op_definition
class ApplyOp(MapOp):
    name = "affine.apply"


@irdl_op_definition
class MinOp(MapOp):
    name = "affine.min"


@irdl_op_definition
class MaxOp(MapOp):
    name = "affine.max"


@irdl_op_definition
class IfOp(IRDLOperation):
    name = "affine.if"
    arguments = var_operand_def(IndexType)
    condition = prop_def(AffineSetAttr)
    outputs = var_result_def()
    then_region = region_def("single_block")
    else_region = region_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, condition = parser.pos, parser.parse_attribute()
        if not isinstance(condition, AffineSetAttr):
            parser.raise_error("expected an integer set", position)
        operands, types = _parse_arguments(parser, condition.data.num_dims), parse_result_types(parser)
        regions = [parse_body(parser, affine.YieldOp)]
        regions.append(parse_body(parser, affine.YieldOp) if parser.parse_optional_keyword("else") else Region())
        return cls.create(
            operands=operands,
            result_types=types,
            properties={"condition": condition},
            regions=regions,
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        _print_application(printer, self.condition, self.operands)
        print_branches(printer, self)

    def verify_(self) -> None:
        _verify_arguments(self.condition, self.operands)
        verify_branches(self, affine.YieldOp)


def verify_loop(op: affine.ForOp) -> None:
    """What xDSL's verifier leaves out."""
    require(op.step.value.data > 0, "needs a positive step")
    require(op.lowerBoundMap.data.results and op.upperBoundMap.data.results, "needs bounds with at least one result")
    verify_region(op.body, (IndexType(), *op.result_types), affine.YieldOp, op.result_types)


Affine = Dialect("affine", [LoadOp, StoreOp, ApplyOp, MinOp, MaxOp, IfOp, affine.ForOp, affine.YieldOp])

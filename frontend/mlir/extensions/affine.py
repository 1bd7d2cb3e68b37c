"""`symbol(%x)` in subscripts, products of symbols, `affine.max`, and the custom syntax of `affine.if`."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects import affine
from xdsl.dialects.builtin import AffineMapAttr, AffineSetAttr, IndexType
from xdsl.ir import Attribute, Dialect, SSAValue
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
    prop_def,
    region_def,
    result_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import AffineParser, Parser
from xdsl.printer import Printer
from xdsl.utils.mlir_lexer import MLIRToken

from loomlog.dialect.syntax import print_tail, require
from loomlog.frontend.mlir.extensions.memref import ElementAccess
from loomlog.frontend.mlir.extensions.scf import (
    parse_branches,
    parse_result_types,
    print_branches,
    verify_branches,
    verify_region,
)

MAX_OPERATORS = 1000

_OPERATORS = {kind.get_token(): kind for kind in AffineBinaryOpKind}


class ExpressionParser(AffineParser):
    """Keeps expressions as written: xDSL's simplifier refuses semi-affine ones."""

    _operators = 0

    def _create_binop_expr(self, lhs: AffineExpr, rhs: AffineExpr, binop: MLIRToken) -> AffineExpr:
        self._operators += 1
        if self._operators > MAX_OPERATORS:
            raise RecursionError  # as all that walks the expression would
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
    printer.print_string(" ")
    printer.print_attribute(function)
    with printer.in_parens():
        printer.print_list(operands[: function.data.num_dims], printer.print_ssa_value)
    if function.data.num_symbols:
        with printer.in_square_brackets():
            printer.print_list(operands[function.data.num_dims :], printer.print_ssa_value)


def _verify_arguments(function: AffineMapAttr | AffineSetAttr, operands: Sequence[SSAValue]) -> None:
    wanted = function.data.num_dims + function.data.num_symbols
    require(len(operands) == wanted, f"expects {wanted} operands for its dimensions and symbols")


class _AccessOp(ElementAccess):
    INHERENT = ("map",)

    @property
    def map(self) -> AffineMapAttr:
        subscripts = self.properties.get("map")
        require(isinstance(subscripts, AffineMapAttr), "needs an affine 'map'")
        assert isinstance(subscripts, AffineMapAttr)
        return subscripts

    @classmethod
    def parse_subscripts(cls, parser: Parser) -> tuple[Sequence[SSAValue], dict[str, Attribute]]:
        subscripts, operands = _parse_subscripts(parser)
        return operands, {"map": subscripts}

    def print_subscripts(self, printer: Printer) -> None:
        names, split = [str(index.name_hint) for index in self.indices], self.map.data.num_dims
        subscripts = (_subscript(result, names[:split], names[split:]) for result in self.map.data.results)
        printer.print_string(f"[{', '.join(subscripts)}]")
        print_tail(printer, self, [self.operands[self.STORES].type])

    def subscript_count(self) -> int:
        _verify_arguments(self.map, self.indices)
        return len(self.map.data.results)


class LoadOp(_AccessOp):
    name = "affine.load"
    STORES = False


class StoreOp(_AccessOp):
    name = "affine.store"
    STORES = True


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
        regions = parse_branches(parser, affine.YieldOp)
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

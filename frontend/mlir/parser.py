"""MLIR text to verified IR in which every op and value has its place and its name."""

import re
import sys
from collections.abc import Sequence
from typing import Any, Self

from xdsl.dialects.builtin import UNKNOWN_LOC, IndexType, LocationAttr, ModuleOp, UnregisteredOp, i1
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, Operation, Region, SSAValue, TypeAttribute
from xdsl.ir.affine import AffineMap, AffineSet
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.traits import IsolatedFromAbove
from xdsl.utils import lexer
from xdsl.utils.exceptions import ParseError
from xdsl.utils.mlir_lexer import MLIRTokenKind

from loomlog.diagnostics import Label, LoomlogError, Source, Span, did_you_mean
from loomlog.dialect import RETIRED, RETIRED_FORMS
from loomlog.dialect.syntax import EVENT
from loomlog.frontend.mlir import limits
from loomlog.frontend.mlir.advice import how_to_remove, other_language
from loomlog.frontend.mlir.blocks import BlockParser
from loomlog.frontend.mlir.builder import INDEX
from loomlog.frontend.mlir.extensions import new_context
from loomlog.frontend.mlir.extensions.affine import ExpressionParser
from loomlog.frontend.mlir.extensions.gpu_kernels import GpuModuleOp
from loomlog.frontend.mlir.extensions.llvm_attributes import OpaqueParser
from loomlog.frontend.mlir.lexer import Lexer
from loomlog.frontend.mlir.pieces import whole
from loomlog.frontend.mlir.places import location, set_names, span_of
from loomlog.frontend.mlir.resources import ResourceParser
from loomlog.frontend.mlir.templates import TemplateParser
from loomlog.frontend.mlir.verifier import verify

MAX_NESTING = 200
_FRAMES_PER_LEVEL = 16

_GPU_MODULE = re.compile(r'^(?:[^/\n]*[{}])?[ \t]*"?gpu\.module\b', re.MULTILINE)
_COMMON_TYPE = re.compile(r'memref<(?>[^<>"/-]++|<[^<>"/-]*+>)*+>|(?:index|none|[if][0-9]+)(?![\w$.])')


def allow_nesting() -> None:
    """Python's own limit is too low for regions that are nested as deeply as ours allows."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 1000 + MAX_NESTING * _FRAMES_PER_LEVEL))


def parse(text: Source | Span, skipped: list[FuncOp] | None = None) -> ModuleOp:
    """Of a whole file, or of one piece of it.

    If there is a `gpu.module`, the functions outside it go to `skipped` unread: host code may use any dialect.
    """
    piece = text if isinstance(text, Span) else whole(text)
    try:
        return _parse(piece, skipped)
    except LoomlogError as error:
        if found := other_language(piece.text):
            raise LoomlogError("language", f"{piece.source.name} is {found[0]}", help=found[1]) from error
        raise


def _parse(piece: Span, skipped: list[FuncOp] | None) -> ModuleOp:
    source, end = piece.source, piece.start + len(piece.text.rstrip())
    allow_nesting()
    parser = None
    try:
        has_kernels = "gpu.module" in piece.text and _GPU_MODULE.search(piece.text)
        parser = _Parser(piece, skipped if has_kernels else None)
        module = parser.parse_file()
    except ParseError as error:
        message = error.msg[:1].lower() + error.msg[1:] if error.msg[1:2].islower() else error.msg
        span = Span(source, min(error.span.start, end), min(error.span.end, end))
        odd = source.text[error.span.start : error.span.start + 1]
        if not (odd.isascii() and (odd.isprintable() or odd.isspace())):
            message = f"the character {odd!a} can only be in a string or a comment"
        raise LoomlogError("mlir-syntax", message.rstrip("!."), span) from error
    except (LoomlogError, MemoryError):
        raise
    except Exception as error:  # xDSL's attribute and op constructors raise errors of many kinds
        start = min(parser.pos if parser else piece.start, end)
        span = parser.current_op if parser and parser.current_op else Span(source, start, start)
        if isinstance(error, RecursionError):
            raise LoomlogError("limit", "this expression or type is nested too deeply", span) from error
        if "int_max_str_digits" in str(error):
            raise LoomlogError(
                "limit", f"a number has more than {sys.get_int_max_str_digits():,} digits", span
            ) from error
        raise LoomlogError("mlir-syntax", str(error).strip() or "this is not valid MLIR", span) from error
    for function in skipped or ():
        function.detach()  # type: ignore[no-untyped-call]
    verify(module)
    return module


class _Scope(dict[str, tuple[SSAValue, ...]]):
    """xDSL copies all visible names on entering a region, which is quadratic. This one is trimmed on exit."""

    def copy(self) -> Self:
        return self


class _Parser(ResourceParser, OpaqueParser, BlockParser, TemplateParser):
    def __init__(self, piece: Span, skipped: list[FuncOp] | None) -> None:
        source = piece.source
        super().__init__(new_context(), "", source.name)
        self._parser_state.lexer = Lexer(lexer.Input(source.text[: piece.end], source.name))
        self._resume_from(piece.start)
        self.ssa_values = _Scope()
        self.source, self.start = source, piece.start
        self._depth, self._budget = 0, limits.Budget()
        self._skipped = skipped  # None wherever functions are read
        self._types: dict[str, TypeAttribute | None] = {"index": INDEX, "i1": i1, "none": EVENT}
        self._first_uses: dict[str, Span] = {}

    def parse_file(self) -> ModuleOp:
        ops = []
        while (kind := self._current_token.kind) != MLIRTokenKind.EOF:
            if kind in (MLIRTokenKind.HASH_IDENT, MLIRTokenKind.EXCLAMATION_IDENT):
                start = self.pos
                self._parse_alias_def()  # type: ignore[no-untyped-call]
                self._budget.add_alias(self._since(start))
                self.note_alias(self._since(start).text, start)
                self.templates.clear()  # an opaque attribute may name it
            elif kind == MLIRTokenKind.FILE_METADATA_BEGIN:
                self._skip("{-#", "#-}", "metadata")
            else:
                ops.append(self.expect(self.parse_optional_operation, "expected an operation"))
        self._require_definitions()
        if len(ops) == 1 and type(ops[0]) is ModuleOp:
            return ops[0]
        module = ModuleOp(ops)
        module.location = location(Span(self.source, self.start, self.start))
        return module

    def _span(self, span: lexer.Span[Any]) -> Span:
        return Span(self.source, span.start, span.end)

    def _since(self, start: int) -> Span:
        return Span(self.source, start, self.pos)

    def _parse_dense_literal_type(self) -> Any:
        start, type = self.pos, super()._parse_dense_literal_type()
        self._budget.add_dense(type, self._since(start))
        return type

    def parse_dense_int_or_fp_elements_attr(self, type: Any) -> Any:
        if type:
            self._budget.add_dense(type, self._span(self._current_token.span))
        return super().parse_dense_int_or_fp_elements_attr(type)

    def _parse_op_result_list(self) -> list[tuple[lexer.Span[Any], int]]:
        results = super()._parse_op_result_list()
        self.current_op = self._span(self._current_token.span)
        return results

    def _get_op_by_name(self, name: str) -> type[Operation]:
        op_type = super()._get_op_by_name(name)
        assert self.current_op
        self._refuse_older_syntax(name, self.current_op)
        if not self.current_op.text.startswith('"') and (
            issubclass(op_type, UnregisteredOp) or op_type.parse.__func__ is Operation.parse.__func__  # type: ignore[attr-defined]
        ):
            known = (known.name for known in self.ctx.loaded_ops if known.name != name)
            hint = how_to_remove(name) or did_you_mean(name, known)
            raise LoomlogError("unsupported", f"the operation `{name}` is not supported", self.current_op, help=hint)
        return op_type

    def _refuse_older_syntax(self, name: str, place: Span) -> None:
        if name in RETIRED:
            raise LoomlogError("older-syntax", f"`{name}` is older syntax", place, help=RETIRED[name])
        if name in RETIRED_FORMS:
            attributes, advice = RETIRED_FORMS[name]
            if found := re.compile(rf"[^:]*?\b({attributes})\s*=").match(self.source.text, place.start):
                raise LoomlogError("older-syntax", f"`{name}` with `{found[1]}` is older syntax", place, help=advice)

    def parse_operation(self) -> Operation:
        outer, skipped = self.current_op, self._skipped
        op = super().parse_operation()
        assert self.current_op
        text, start = self.source.text, self.current_op.start
        line_end = text.find("\n", start, self.pos)
        first_line = text[start : self.pos if line_end < 0 else line_end].partition(" //")[0]
        op.location = location(Span(self.source, start, start + len(first_line.rstrip(" \t{"))))
        self.current_op, self._skipped = outer, skipped
        if skipped is not None and isinstance(op, FuncOp) and op.name == FuncOp.name:
            skipped.append(op)
        if op.regions and op.has_trait(IsolatedFromAbove, value_if_unregistered=False):
            self._require_definitions()
        return op

    def parse_optional_region(self, arguments: Sequence[Parser.Argument] | None = None) -> Region | None:
        if self._skipped is not None and self.current_op:
            owner = self.current_op.text.strip('"')
            if owner == FuncOp.name:
                return Region() if self._skip("{", "}", "function") else None
            if owner == GpuModuleOp.name:
                self._skipped = None
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise LoomlogError("limit", f"regions are nested more than {MAX_NESTING} deep", self.current_op)
        visible = len(self.ssa_values)
        for argument in arguments or ():
            argument.location = None  # or xDSL would overwrite its place
            argument.type = INDEX if type(argument.type) is IndexType else argument.type  # for one `signature`
        region = super().parse_optional_region(arguments)
        while len(self.ssa_values) > visible:
            self.ssa_values.popitem()
        self._depth -= 1
        return region

    def parse_optional_location(self) -> LocationAttr | None:
        """Skips `loc(...)`, whose aliases may be defined further down. Places are those of this text."""
        if not self.parse_optional_keyword("loc"):
            return None
        if not self._skip("(", ")", "location"):
            self.raise_error("expected '('")
        return UNKNOWN_LOC

    def _skip(self, opening: str, closing: str, what: str) -> bool:
        """Skips all that is in the brackets, if they come next."""
        if self.parse_optional_characters(opening) is None:
            return False
        depth = 1
        while depth:
            if self._current_token.kind == MLIRTokenKind.EOF:
                self.raise_error(f"expected '{closing}' to close this {what}")
            depth += {opening: 1, closing: -1}.get(self._consume_token().text, 0)
        return True

    def _parse_optional_builtin_type(self) -> TypeAttribute | None:
        """Most types are written many times, and parsing them is a third of all the work."""
        written = _COMMON_TYPE.match(self.source.text, self.pos)
        if written and written[0] in self._types:
            self._resume_from(written.end())
            return self._types[written[0]]
        place, parsed = self._span(self._current_token.span), super()._parse_optional_builtin_type()
        limits.check_type(parsed, place)
        if written:
            self._types[written[0]] = parsed
        return parsed

    def parse_affine_map(self) -> AffineMap:
        return ExpressionParser(self._parser_state).parse_affine_map()

    def parse_affine_set(self) -> AffineSet:
        return ExpressionParser(self._parser_state).parse_affine_set()

    def resolve_operand(self, operand: UnresolvedOperand, type: Any) -> Any:
        name = operand.operand_name
        values = self.ssa_values.get(name)
        if values is None:
            self._first_uses.setdefault(name, self._span(operand.span))
        elif operand.index < len(values) and (value := values[operand.index]).type != type:
            message = f"`%{name}` has the type '{value.type}', but is used as '{type}'"
            raise LoomlogError("mlir-invalid", message, self._span(operand.span), related=self._definition(value))
        return super().resolve_operand(operand, type)

    def _definition(self, value: SSAValue) -> list[Label]:
        return [Label(span_of(value), "defined here")]

    def _register_ssa_definition(self, name: str, values: Sequence[SSAValue], span: lexer.Span[Any]) -> None:
        if earlier := self.ssa_values.get(name):
            message = f"`%{name}` is defined twice"
            raise LoomlogError("mlir-invalid", message, self._span(span), related=self._definition(earlier[0]))
        super()._register_ssa_definition(name, values, span)
        self._first_uses.pop(name, None)
        set_names(values, name)
        for value in values:
            if isinstance(value, BlockArgument):
                value.location = location(self._span(span))

    def _require_definitions(self) -> None:
        for name, use in self._first_uses.items():
            notes = ["a value is visible only in its own region, and in the regions inside that"]
            raise LoomlogError("mlir-invalid", f"`%{name}` is used, but not defined here", use, notes=notes)

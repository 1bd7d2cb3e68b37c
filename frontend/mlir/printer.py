"""IR to MLIR text, under the names that its values have."""

from collections.abc import Callable, Hashable
from io import StringIO

from xdsl.dialects.builtin import AffineMapAttr, ModuleOp
from xdsl.ir import Attribute, Block, Operation, SSAValue, TypeAttribute
from xdsl.traits import IsTerminator

from loomlog.frontend.mlir.extensions.gpu_kernels import GpuFuncOp
from loomlog.frontend.mlir.extensions.llvm_attributes import Alias, OpaqueAttr, definitions
from loomlog.frontend.mlir.extensions.llvm_functions import LlvmFuncOp
from loomlog.frontend.mlir.literals import BlobPrinter
from loomlog.frontend.mlir.nodes import ops_of, signature
from loomlog.frontend.mlir.places import name_of, nested_ops
from loomlog.frontend.mlir.resources import section_of

_MOST_OPERANDS = 16  # of an op whose like may well come again
_BRACES = str.maketrans({"{": "{{", "}": "}}"})


def to_text(module: ModuleOp, *, generic: bool = False) -> str:
    printer = _Printer()
    printer.print_generic_format = generic
    for op in nested_ops(module) if generic else ():
        if isinstance(op, GpuFuncOp):  # MLIR has no property for its name
            op.attributes["sym_name"] = op.properties.pop("sym_name")
        elif isinstance(op, LlvmFuncOp):
            op.properties = op.generic_properties
    printer.print_op(module)
    aliases = "".join(f"{alias} = {function}\n" for function, alias in printer.maps.items())
    body = printer.pieces
    body[1] = body[1].removeprefix("builtin.")  # the module's name comes after its results, which are none
    return "".join([definitions(printer.aliases), aliases, *body, "\n", section_of(printer.blobs)])


def _result_list(op: Operation) -> str:
    """Such as `%sum, %pair:2 = `."""
    names, text, last, size = [*map(name_of, op.results)], "", "", 0
    if not names or not (first := names[0]):
        return ""
    if len(names) == 1 and "#" not in first:
        return f"%{first} = "
    if len(names) == 2 and names[1] == first[:-2] + "#1" and first[-2:] == "#0":
        return f"%{first[:-2]}:2 = "
    for name in names:
        if (stem := str(name).partition("#")[0]) == last:
            size += 1
            continue
        if last:
            text += f"%{last}:{size}, " if size > 1 else f"%{last}, "
        last, size = stem, 1
    return f"{text}%{last}:{size} = " if size > 1 else f"{text}%{last} = "


class _Printer(BlobPrinter):
    """An op is printed from a template if one with its `signature` was printed before."""

    def __init__(self) -> None:
        super().__init__(StringIO())
        self.pieces: list[str] = []
        self.maps: dict[AffineMapAttr, str] = {}
        self.aliases: set[Alias] = set()
        self._put = self.pieces.append
        self._types: dict[int, tuple[Attribute, str]] = {}
        self._templates: dict[Hashable, Callable[..., str]] = {}  # each takes the names of the operands
        self._values: dict[int, SSAValue] = {}  # the pieces of the last op that are names

    def _write(self, content: str) -> None:
        self._put(content)

    def print_ssa_value(self, value: SSAValue) -> str:
        name = name_of(value)
        assert name, "only the unused results of an op can be nameless"
        self._values[len(self.pieces)] = value
        self._put(f"%{name}")
        return name

    def _print_results(self, op: Operation) -> None:
        self._put(_result_list(op))

    def print_block(self, block: Block, print_block_args: bool = True, print_block_terminator: bool = True) -> None:
        if print_block_args:
            self._print_label(block)
        with self.indented():
            put, templates, margin = self._put, self._templates, "\n" + " " * self._indent * self.indent_num_spaces
            for op in ops_of(block):
                if not print_block_terminator and op.has_trait(IsTerminator, value_if_unregistered=False):
                    continue
                if (template := templates.get(key := signature(op))) and not op.regions and not op._successors:
                    put(f"{margin}{_result_list(op)}{template(*map(name_of, op._operands))}")
                    continue
                put(margin)
                start, self._values = len(self.pieces) + 1, {}  # the first piece is the results
                self.print_op(op)
                if template := self._template(op, start):
                    templates[key] = template

    def _print_label(self, block: Block) -> None:
        self._print_new_line()
        self.print_block_name(block)
        if block.args:
            with self.in_parens():
                self.print_list(block.args, self.print_block_argument)
        self._put(":")

    def _template(self, op: Operation, start: int) -> Callable[..., str] | None:
        """From the op that was just printed, if it took one line and each operand is known by its name there."""
        if op.regions or op.successors or len(op.operands) > _MOST_OPERANDS:
            return None
        positions = {operand: position for position, operand in enumerate(op.operands)}
        if len(positions) < len(op.operands) or {*positions} != {*self._values.values()}:
            return None
        text = "".join(
            f"%{{{positions[self._values[at]]}:s}}" if at in self._values else piece.translate(_BRACES)
            for at, piece in enumerate(self.pieces[start:], start)
        )
        return None if "\n" in text else text.format

    def print_string(self, text: str, *, indent: int | None = None) -> None:
        if "\n" in text:
            super().print_string(text, indent=indent)
        else:
            self._put(text)  # xDSL also counts columns, for messages that are never printed here

    def _type_text(self, type: Attribute) -> str:
        if id(type) not in self._types:
            self._types[id(type)] = type, str(type)
        return self._types[id(type)][1]

    def print_attribute(self, attribute: Attribute) -> None:
        if isinstance(attribute, TypeAttribute):
            self._put(self._type_text(attribute))
        elif isinstance(attribute, AffineMapAttr):
            self._put(self.maps.setdefault(attribute, f"#map{len(self.maps) or ''}"))
        else:
            self.aliases.update(attribute.data.uses if isinstance(attribute, OpaqueAttr) else ())
            super().print_attribute(attribute)

    def print_operation_type(self, op: Operation) -> None:
        taken, given = (
            ", ".join([self._type_text(value.type) for value in side]) for side in (op.operands, op.results)
        )
        self._put(f"({taken}) -> {given}" if len(op.results) == 1 and given[0] != "(" else f"({taken}) -> ({given})")

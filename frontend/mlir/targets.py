"""The targets that the ops of a file name."""

from collections.abc import Iterator
from typing import NamedTuple

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp
from xdsl.ir import Attribute, Operation

from loomlog.diagnostics import Span
from loomlog.frontend.mlir.extensions.rocdl import TargetAttr
from loomlog.frontend.mlir.places import span_of


class NamedTarget(NamedTuple):
    triple: str
    chip: str
    features: tuple[str, ...]
    abi: str
    place: Span


def targets_in(op: Operation) -> list[NamedTarget]:
    """Those of a module, and of the modules and functions in it."""
    inner = op.ops if isinstance(op, ModuleOp) else ()
    return [*_own(op), *(target for each in inner for target in targets_in(each))]


def targets_for(kernel: Operation) -> list[NamedTarget]:
    """The nearest around it. A kernel with none goes with the rest of its file."""
    op = kernel
    while not (named := _own(op)) and (parent := op.parent_op()):
        op = parent
    return named or targets_in(op)


def _own(op: Operation) -> list[NamedTarget]:
    attributes = (*op.properties.values(), *op.attributes.values())
    return [_named(target, span_of(op)) for attribute in attributes for target in _within(attribute)]


def _named(target: TargetAttr, place: Span) -> NamedTarget:
    features = tuple(filter(None, target.text("features").split(",")))
    return NamedTarget(target.text("triple"), target.text("chip"), features, target.text("abi"), place)


def _within(attribute: Attribute) -> Iterator[TargetAttr]:
    if isinstance(attribute, TargetAttr):
        yield attribute
    elif isinstance(attribute, ArrayAttr | DictionaryAttr):
        for each in attribute.data.values() if isinstance(attribute, DictionaryAttr) else attribute.data:
            yield from _within(each)

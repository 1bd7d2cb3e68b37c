"""Where each op and value was written, and under what name."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count, groupby
from operator import attrgetter
from typing import NoReturn, cast
from weakref import WeakKeyDictionary, ref

from xdsl.dialects.builtin import LocationAttr, UnregisteredOp
from xdsl.ir import Block, BlockArgument, Data, Operation, OpResult, SSAValue
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from loomlog.diagnostics import Span
from loomlog.frontend.mlir.nodes import blocks_in

_homes: WeakKeyDictionary[Operation, ref[Block]] = WeakKeyDictionary()


@irdl_attr_definition
class _Place(Data[Span]):
    """Kept as an op's location, so that copies of the op keep it."""

    name = "loomlog.place"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> NoReturn:
        parser.raise_error("a place has no syntax")

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


def location(span: Span) -> LocationAttr:
    place = object.__new__(_Place)  # there is nothing to verify
    object.__setattr__(place, "data", span)
    return cast(LocationAttr, place)


def span_of(node: Operation | SSAValue) -> Span:
    """An op that the text only implies, such as a missing `scf.yield`, has the place of its parent."""
    owner = node.op if isinstance(node, OpResult) else node
    assert isinstance(owner, Operation | BlockArgument)
    place: object = owner.location
    if isinstance(place, _Place):
        return place.data
    parent = owner.parent_op() if isinstance(owner, Operation) else owner.block.parent_op()
    assert parent is not None, "a module always has a place"
    return span_of(parent)


def note_hoisted(op: Operation, home: Block) -> None:
    _homes[op] = ref(home)


def home_of(op: Operation) -> Block | None:
    """The block that it was written in, if the frontend has moved it out of that."""
    return home() if (home := _homes.get(op)) else None


def op_of(value: SSAValue) -> Operation:
    """The op that gives it, or whose region takes it."""
    op = value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()
    assert op
    return op


name_of: Callable[[SSAValue], str | None] = attrgetter("_name")
"""The name without its `%`, such as `sum` or `pair#1`."""


def set_name(value: SSAValue, name: str | None) -> None:
    value._name = name  # xDSL's setter refuses `%0`, and takes the suffix off `%x_1`


def set_names(values: Sequence[SSAValue], name: str) -> None:
    """As `%name = ..` or `%name:2 = ..` does."""
    if len(values) == 1:
        (only,) = values
        only._name = name
    elif len(values) == 2:  # as every `demux` of a loop has
        first, second = values
        first._name, second._name = name + "#0", name + "#1"
    else:
        for position, value in enumerate(values):
            value._name = f"{name}#{position}"


def name_uniquely(block: Block) -> None:
    """So that it can be printed, after ops were added or copied in. Names that will do are kept."""
    taken = {name_of(argument) for argument in block.args}
    stems = {op: [(name_of(result) or "").partition("#")[0] for result in op.results] for op in block.ops}
    written = taken.union(*stems.values())
    fresh = (name for number in count(1) if (name := f"v.{number}") not in written)
    for op, own in stems.items():
        is_printable = [*map(name_of, op.results)] == _numbered(own) and all(own) and taken.isdisjoint(own)
        if not is_printable and any(name_of(result) or result.uses for result in op.results):
            for result, name in zip(op.results, _numbered([next(fresh)] * len(own)), strict=True):
                set_name(result, name)
        taken.update(own)


def _numbered(stems: list[str]) -> list[str]:
    """Results that share a name are told apart as `pair#0` and `pair#1`."""
    groups = [(stem, len([*members])) for stem, members in groupby(stems)]
    return [f"{stem}#{position}" if size > 1 else stem for stem, size in groups for position in range(size)]


def replace_uses(old: SSAValue, new: SSAValue) -> None:
    """`new` takes the name of `old` if it has none. xDSL would give it that through its setter."""
    set_name(new, name_of(new) or name_of(old))
    old.replace_all_uses_with(new)


def shown(value: SSAValue) -> str:
    return f"`%{name}`" if (name := name_of(value)) else "this value"


def opcode(op: Operation) -> str:
    return op.op_name.data if isinstance(op, UnregisteredOp) else op.name


def blocks_of(op: Operation) -> list[Block]:
    return [block for region in op.regions for block in blocks_in(region)]


class Kinds:
    """Those of the ops that are now inside an op. It answers many questions from one walk."""

    def __init__(self, op: Operation) -> None:
        self._kinds = {*map(type, nested_ops(op))}

    def include(self, wanted: type | tuple[type, ...]) -> bool:
        return any(issubclass(kind, wanted) for kind in self._kinds)


def nested_ops(op: Operation) -> Iterator[Operation]:
    """Every op inside `op`, in text order. The one that it has just given may be moved or erased."""
    for region in op.regions:
        block = region._first_block
        while block is not None:
            following, block = block._first_op, block._next_block
            while (inner := following) is not None:
                following = inner._next_op
                yield inner
                if inner.regions:
                    yield from nested_ops(inner)

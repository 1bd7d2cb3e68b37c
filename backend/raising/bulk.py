"""`memset`, `memcpy` and `memmove`, as loops over elements."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import IntegerType
from xdsl.ir import SSAValue

from loomlog.backend.raising.offsets import Offsets
from loomlog.backend.raising.storage import Contract, Storage, reinterpreted
from loomlog.frontend.mlir.builder import INDEX, Builder
from loomlog.frontend.mlir.constants import literal
from loomlog.frontend.mlir.dispatch import branch
from loomlog.frontend.mlir.expansions import loop
from loomlog.frontend.mlir.places import set_name


class Place(NamedTuple):
    storage: Storage
    element: SSAValue


def _each(builder: Builder, count: SSAValue, body: Callable[[Builder, SSAValue], None]) -> Sequence[SSAValue]:
    def iteration(inner: Builder, counter: SSAValue) -> Sequence[SSAValue]:
        set_name(counter, "i")
        body(inner, counter)
        return []

    return loop(builder, [builder.index(0), count, builder.index(1)], [], iteration)


def _count(builder: Builder, length: SSAValue, size: int) -> SSAValue:
    if isinstance(length.type, IntegerType) and length.type.bitwidth < 64:
        length = builder.arith("index_castui", length, type=INDEX)
    return Offsets(builder).scaled(length, 1, size)


def fill(builder: Builder, target: Place, byte: SSAValue, length: SSAValue, contract: Contract) -> None:
    storage, size = target.storage, target.storage.element_size
    word, ones = IntegerType(8 * size), int.from_bytes(b"\1" * size, "little")
    if (known := literal(byte)) is not None:
        pattern = builder.integer(known % 256 * ones, word)
    else:
        pattern = builder.arith("muli", reinterpreted(builder, byte, word), builder.integer(ones, word))
    value = reinterpreted(builder, pattern, storage.element)

    def write(inner: Builder, counter: SSAValue) -> None:
        storage.store(inner, Offsets(inner, in_bounds=True).add(target.element, counter), value, contract)

    _each(builder, _count(builder, length, size), write)


def copy(
    builder: Builder, target: Place, source: Place, length: SSAValue, contract: Contract, backwards: SSAValue | None
) -> None:
    """In pieces of the larger of their elements. With no `backwards`, from the first to the last."""
    wider = max(target.storage, source.storage, key=lambda storage: storage.element_size)
    count = _count(builder, length, wider.element_size)

    def move(inner: Builder, number: SSAValue) -> None:
        offsets = Offsets(inner, in_bounds=True)
        to, of = (
            offsets.add(at, offsets.scaled(number, wider.element_size, each.element_size))
            for each, at in (target, source)
        )
        target.storage.store(inner, to, source.storage.load(inner, of, wider.element, contract), contract)

    def rising(outer: Builder) -> Sequence[SSAValue]:
        return _each(outer, count, move)

    def falling(outer: Builder) -> Sequence[SSAValue]:
        last = Offsets(outer, in_bounds=True).add(count, outer.index(-1))
        return _each(outer, count, lambda inner, counter: move(inner, inner.arith("subi", last, counter)))

    known = 0 if backwards is None else literal(backwards)
    if known is not None:
        (falling if known else rising)(builder)
    elif backwards:
        branch(builder, backwards, falling, rising)

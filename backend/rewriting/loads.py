"""Replaces loads by the values that earlier accesses provide."""

from collections.abc import Mapping, Sequence
from functools import cache

from loomlog.backend.rewriting.editor import Code, Editor
from loomlog.backend.rewriting.orders import Orders
from loomlog.frontend.llvm.ir import Block, Instruction, Value
from loomlog.frontend.llvm.layout import lanes_of, number_bits

_PROMISES_ABOUT_VALUE = ("!range", "!nonnull", "!align")  # a value that breaks one is poison


def replace_loads(loads: Sequence[Instruction], hoisted: Mapping[Block, Value], editor: Editor, orders: Orders) -> None:
    """All are of one location. `hoisted` has the value of a copy before their loop, at the end of a block."""
    type, replaced = loads[0].value.type, set(loads)
    providers = {provider for load in loads for provider in orders.about("take_from", load)} - replaced

    @cache
    def provided(provider: Instruction) -> Value:
        code = editor.after(provider)
        for kind in _PROMISES_ABOUT_VALUE:
            provider.metadata.pop(kind, None)
        return code.cast(provider.result or _stored(provider, code, orders), type)

    last: dict[Block, Instruction] = {}
    provider_of: dict[Instruction, Instruction | None] = {}
    for access in sorted(providers | replaced, key=editor.position.__getitem__):
        block = editor.block_of[access]
        if access in replaced:
            provider_of[access] = last.get(block)
        else:
            last[block] = access

    def at_end(block: Block) -> Value | None:
        return provided(last[block]) if block in last else hoisted.get(block)

    unprovided = [editor.block_of[load] for load, provider in provider_of.items() if not provider]
    at_start = editor.reaching(unprovided, at_end, type, "held")
    for load, provider in provider_of.items():
        value = provided(provider) if provider else at_start[editor.block_of[load]]
        editor.remove(load, editor.after(load).cast(value, load.value.type))


def _stored(store: Instruction, code: Code, orders: Orders) -> Value:
    """What a load would give after `store`."""
    value = store.operands[0]
    for condition, truth in orders.about("zero_unless", store):
        choices = value, Value("zeroinitializer", value.type)
        return code.select(condition, *(choices if truth else choices[::-1]), name="landed")
    for voffset, extent in orders.about("zero_beyond", store):
        lanes, element = lanes_of(value.type)
        size = lanes * (number_bits(element) or 0) // 8
        records = code.value(f"trunc {extent.type} $ to i32", "i32", extent)
        difference = code.value("sub i32 $, $", "i32", records, voffset)
        starts_inside = code.value("icmp ult i32 $, $", "i1", voffset, records)
        room = code.select(starts_inside, difference, Value("0", "i32"), name="room")
        if size <= 4:
            fits = code.value("icmp uge i32 $, $", "i1", room, Value(str(size), "i32"))
        else:
            dwords, ends = f"<{size // 4} x i32>", ", ".join(f"i32 {end}" for end in range(4, size + 1, 4))
            poison, zeros = Value("poison", dwords), Value("zeroinitializer", dwords)
            first = code.value(f"insertelement {dwords} $, i32 $, i32 $", dwords, poison, room, Value("0", "i32"))
            rooms = code.value(f"shufflevector {dwords} $, {dwords} $, {dwords} $", dwords, first, poison, zeros)
            fits = code.value(f"icmp uge {dwords} $, $", f"<{size // 4} x i1>", rooms, Value(f"<{ends}>", dwords))
            value = code.cast(value, dwords)
        return code.select(fits, value, Value("zeroinitializer", value.type), name="landed")
    return value

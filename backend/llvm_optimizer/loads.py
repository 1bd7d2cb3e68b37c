"""Replaces loads by the values that earlier accesses provide."""

from collections.abc import Mapping, Sequence
from functools import cache

from loomlog.backend.llvm_optimizer.copies import Copier
from loomlog.backend.llvm_optimizer.editor import Code, Editor
from loomlog.backend.llvm_optimizer.orders import Orders
from loomlog.backend.llvm_optimizer.preloads import Preheader
from loomlog.backend.llvm_optimizer.variables import Variables
from loomlog.frontend.llvm.ir import Block, Instruction, Value
from loomlog.frontend.llvm.layout import lanes_of, number_bits


def replace_loads(groups: Sequence[Instruction], editor: Editor, orders: Orders) -> None:
    copier = Copier(orders)
    preheader = cache(lambda header: Preheader(header, editor, orders, copier))
    scopes = {group: orders.about("replace_load", group)[0][1] for group in groups}
    hoisted = {group: preheader(scope).hoist(group) for group, scope in scopes.items() if isinstance(scope, Block)}
    variables = Variables(editor)
    for group in groups:
        _replace_group(group, hoisted.get(group, {}), editor, variables, orders)


def _replace_group(
    group: Instruction, hoisted: Mapping[Block, Value], editor: Editor, variables: Variables, orders: Orders
) -> None:
    """`hoisted` has the value of a copy before the group's loop, at the end of a block."""
    replaced = {load for load, _ in orders.about("replace_load", group)}
    type, providers = orders.about("carried_as", group)[0].value.type, set(orders.about("take_from", group))

    @cache
    def provided(provider: Instruction) -> Value:
        code = editor.after(provider)
        return code.cast(provider.result or _stored(provider, code, orders), type)

    last: dict[Block, Instruction] = {}
    provider_of: dict[Instruction, Instruction | None] = {}
    for access in sorted(providers | replaced, key=editor.position.__getitem__):
        block = editor.block_of[access]
        if access in replaced:
            provider_of[access] = last.get(block)
        else:
            last[block] = access

    def at_end(block: Block) -> Value:
        return provided(last[block]) if block in last else hoisted[block]

    unprovided = [editor.block_of[load] for load, provider in provider_of.items() if not provider]
    at_start = variables.at_starts(unprovided, {*last, *hoisted}, at_end, type, "held")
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
            # Narrower lanes stay as they are, since a dword is poison if a part of it is.
            parts = max(lanes, size // 4)
            ends = ", ".join(f"i32 {part * size // parts // 4 * 4 + 4}" for part in range(parts))
            vector = f"<{parts} x i32>"
            poison, zeros = Value("poison", vector), Value("zeroinitializer", vector)
            first = code.value(f"insertelement {vector} $, i32 $, i32 $", vector, poison, room, Value("0", "i32"))
            rooms = code.value(f"shufflevector {vector} $, {vector} $, {vector} $", vector, first, poison, zeros)
            fits = code.value(f"icmp uge {vector} $, $", f"<{parts} x i1>", rooms, Value(f"<{ends}>", vector))
            value = value if parts == lanes else code.cast(value, vector)
        return code.select(fits, value, Value("zeroinitializer", value.type), name="landed")
    return value

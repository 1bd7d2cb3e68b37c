"""What the analysis of lanes needs to know of a kernel: its workgroups, its LDS, its constants and its switches."""

import re
from collections.abc import Sequence

from loomlog.frontend.llvm.computation import literal
from loomlog.frontend.llvm.ir import Block, Function, Instruction, Module, Value
from loomlog.frontend.llvm.layout import Layout, lanes_of
from loomlog.frontend.llvm.storage import Add, is_in_lds, size_of, variable_behind
from loomlog.frontend.llvm.words import NAME, items, without_strings

_MOST_LANES = 64
_REQUIRED = re.compile(r"!reqd_work_group_size (!\d+)")
_GROUP = re.compile(r" (#\d+)")
_BOUND = re.compile(r'"amdgpu-flat-work-group-size"="\d+, ?(\d{1,9})"')
_WAVE = re.compile(r"\+wavefrontsize(32|64)")
_ALIGNMENT = re.compile(r", align (\d+)")
_POINTER = re.compile(r"ptr (?:addrspace\(\d+\) )?(.*)", re.DOTALL)
_CAST = re.compile(r"addrspacecast \((.*) to ptr[^,]*\)", re.DOTALL)
_OFFSET = re.compile(r"getelementptr[a-z ]*(\(.*\))", re.DOTALL)
_LABEL = re.compile(r"(i\d+ \S+), label ")
_NUMBER = re.compile(r"inttoptr \(i\d+ (\d{1,18}) to .*\)")


def observe(function: Function, constants: Sequence[Value], module: Module, layout: Layout, add: Add) -> None:
    header = without_strings(function.header)
    if " amdgpu_kernel " not in header.partition("@")[0]:
        return
    add("grid_kernel", function)
    if required := _REQUIRED.search(header):
        sizes = re.findall(r"i\d+ (\d{1,9})\b", module.definitions.get(required[1], ""))
        if len(sizes) == 3:
            add("stated_block", function, *map(int, sizes))
    attributes = " ".join(module.definitions.get(group, "") for group in _GROUP.findall(header))
    if bound := _BOUND.search(attributes):
        add("stated_block_bound", function, int(bound[1]))
    if wave := _WAVE.search(attributes):
        add("stated_wave", function, int(wave[1]))
    for constant in constants:
        _constant(constant, module, layout, add)
    for block in function.blocks:
        if (end := block.instructions[-1]).opcode == "switch":
            _switch(end, add)


def _switch(end: Instruction, add: Add) -> None:
    """Its labels are text. One on a constant, or on more than 64 bits, has no rows, and so may go any way."""
    chosen, *targets = end.operands
    labels = [*map(_integer, _LABEL.findall("\0".join(end.texts[2:]))), 0]
    if not isinstance(chosen, Block) and len(labels) == len(targets) and None not in labels:
        for index, (label, target) in enumerate(zip(labels, [*targets[1:], targets[0]], strict=True)):
            add("switch_case", end, index, label, target)


def _constant(constant: Value, module: Module, layout: Layout, add: Add) -> None:
    if constant.type.startswith("<"):
        for lane, bits in enumerate(_lanes(constant)):
            if bits is not None:
                add("constant_lane", constant, lane, bits)
    elif constant.type.startswith("ptr"):
        found = variable_behind(constant, module)
        if (found or "@" not in constant.name) and (offset := _offset(constant.name, layout)) is not None:
            add("constant_offset", constant, (offset + 2**63) % 2**64 - 2**63)
        if found and is_in_lds(variable := found[1]):
            alignment = _ALIGNMENT.search(variable["rest"])
            size = min(size_of(variable, layout) or 0, 2**32)
            add("shared_array", constant, size, int(alignment[1]) if alignment else 4)


def _lanes(vector: Value) -> list[int | None]:
    count, element = lanes_of(vector.type)
    if count > _MOST_LANES or not element.startswith("i"):
        return []
    if vector.name == "zeroinitializer":
        return [0] * count
    if vector.name.startswith("splat ("):
        written = items(vector.name.removeprefix("splat ")) * count
    else:
        written = items(vector.name) if vector.name.startswith("<") else []
    return [_integer(each) for each in written]


def _integer(typed: str) -> int | None:
    type, _, text = typed.partition(" ")
    return literal(Value(text, type))


def _offset(pointer: str, layout: Layout) -> int | None:
    """Of a constant expression, from its global or from address 0."""
    if re.fullmatch(f"@{NAME}|null", pointer):
        return 0
    if number := _NUMBER.fullmatch(pointer):
        return int(number[1])
    if (cast := _CAST.fullmatch(pointer)) and (source := _POINTER.fullmatch(cast[1])):
        return _offset(source[1], layout)
    if not (stepped := _OFFSET.fullmatch(pointer)):
        return None
    type, base, *indices = items(stepped[1])
    total, type = (source := _POINTER.fullmatch(base)) and _offset(source[1], layout), f"[0 x {type}]"
    for written in indices:
        index = int(text) if re.fullmatch(r"-?\d+", text := written.partition(" ")[2]) else None
        if total is None or index is None or not (step := layout.step_into(type, index)):
            return None
        total, type = total + step[0] + index * step[1], step[2]
    return total

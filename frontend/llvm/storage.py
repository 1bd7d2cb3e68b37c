"""Where storage comes from, and what the text promises about each access."""

import re
from collections.abc import Callable, Iterator

from loomlog.frontend.llvm.ir import Function, Instruction, Module, Value
from loomlog.frontend.llvm.layout import Layout, lanes_of, number_bits, space_of
from loomlog.frontend.llvm.reader import type_at
from loomlog.frontend.llvm.words import NAME, fields, items
from loomlog.frontend.subject import Row

Add = Callable[..., None]

SPACES = ("flat", "global", "gds", "lds", "constant", "scratch", "constant", "buffer", "buffer", "buffer")
_VIEWS = ("getelementptr", "addrspacecast", "bitcast", "llvm.amdgcn.make.buffer.rsrc", "llvm.ptrmask")
_ACCESSES = ("load", "store", "atomicrmw", "cmpxchg", "fence")
_ORDERING = re.compile(r'"[^"]*"| (unordered|monotonic|acquire|release|acq_rel|seq_cst)\b')
_ADDRESS = re.compile(rf'(?:(?:getelementptr|addrspacecast)\b(?>"[^"]*"|[^"@])*+)?(@{NAME})[^@]*')
_VARIABLE = re.compile(r"(?P<head>(?:(?!alias |ifunc )[\w()]+ )*?)(?P<kind>global|constant) (?P<rest>.*)")


def observe_function(function: Function, module: Module, assume_noalias: bool, add: Add) -> None:
    for argument, attributes in zip(function.arguments, function.argument_attributes, strict=True):
        add("port", argument, function, "memory" if argument.type.startswith("ptr") else "value")
        if assume_noalias or "noalias" in attributes:
            add("noalias", argument)
    if "optnone" in function.attributes:
        add("not_to_optimize", function)
    if "mustprogress" in function.attributes or "willreturn" in function.attributes:
        add("must_progress", function)
    if function.name in module.with_block_addresses:
        add("has_block_addresses", function)


def type_facts(type: str, layout: Layout) -> Iterator[tuple[str, Row]]:
    """The relations that each value of `type` is in, with the cells that follow it."""
    if type:
        yield "value_type", (type,)
    if (space := space_of(type)) is not None:
        yield "pointer", ()
        yield "address_space", (SPACES[space] if space < len(SPACES) else str(space),)
    if (size := layout.stored_bytes(type)) is not None:
        yield "value_bytes", (min(size, 2**62),)
    if bits := layout.wrapping_bits(type):
        yield "integer_bits", (bits,)
    lanes, element = lanes_of(type)
    if bits := number_bits(element):
        yield "number_lanes", (lanes, bits)


def variable_behind(constant: Value, module: Module) -> tuple[str, re.Match[str]] | None:
    """The name and definition of the global variable that it points into."""
    address = _ADDRESS.fullmatch(constant.name) if constant.type.startswith("ptr") else None
    if not address or "inttoptr" in constant.name:
        return None
    variable = _VARIABLE.match(module.definitions.get(address[1], ""))
    if not variable or "!absolute_symbol" in variable["rest"]:  # an alias, say; or it may lie on top of another
        return None
    return address[1][1:], variable


def observe_constant(constant: Value, module: Module, layout: Layout, add: Add) -> None:
    if not (found := variable_behind(constant, module)):
        return
    name, variable = found
    add("global", constant, name)
    if variable["kind"] == "constant":
        add("read_only", constant)
    if not variable[0].startswith(("external ", "extern_weak ")) and not _is_sized_at_launch(variable, layout):
        add("defined_global", constant)


def _is_sized_at_launch(variable: re.Match[str], layout: Layout) -> bool:
    """All such LDS has one address, whether it is defined or only declared."""
    return is_in_lds(variable) and not size_of(variable, layout)


def is_in_lds(variable: re.Match[str]) -> bool:
    return "addrspace(3) " in variable["head"]


def size_of(variable: re.Match[str], layout: Layout) -> int | None:
    rest = variable["rest"]
    return layout.stride(type_at(rest, fields(rest)[0], 0)[0])


def observe(instruction: Instruction, module: Module, add: Add) -> None:
    opcode, result, operands = instruction.opcode, instruction.result, instruction.operands
    if opcode in _VIEWS and result and space_of(operands[0].type) is not None:
        add("view", result, operands[0])
    elif opcode == "inttoptr" and (source := operands[0].definition) and source.opcode == "ptrtoint":
        add("view", result, source.operands[0])
    elif opcode == "alloca":
        add("allocation", result)
    elif opcode in _ACCESSES:
        for ordering in filter(None, _ORDERING.findall(instruction.texts[-1])):
            add("memory_order", instruction, ordering)
        if "volatile" in instruction.texts[0].split()[:3]:
            add("volatile", instruction)
    elif opcode == "llvm.experimental.noalias.scope.decl":
        for scope in _members(module, operands[0].name):
            add("declares_scope", instruction, scope)
    scope_lists = instruction.metadata.get("!alias.scope", ""), instruction.metadata.get("!noalias", "")
    if any(scope_lists):
        add("scope_lists", instruction, ",".join(scope_lists))
        for relation, scopes in zip(("alias_scope", "outside_scope"), scope_lists, strict=True):
            for scope in _members(module, scopes):
                add(relation, instruction, "".join(_members(module, scope)[1:2]), scope)


def _members(module: Module, node: str) -> list[str]:
    body = module.definitions.get(node, "").removeprefix("distinct ")
    return items(body[1:]) if body.startswith("!{") else []

"""Where storage comes from, and what the text promises about each access."""

import re
from collections.abc import Callable, Iterator

from loomlog.frontend.llvm.ir import Function, Instruction, Module, Value
from loomlog.frontend.llvm.layout import Layout, integer_bits, lanes_of, number_bits, space_of
from loomlog.frontend.llvm.reader import attributes_in
from loomlog.frontend.llvm.words import NAME, items, plain_name
from loomlog.frontend.subject import Row

Add = Callable[..., None]

_SPACES = ("flat", "global", "gds", "lds", "constant", "scratch", "constant", "buffer", "buffer", "buffer")
_VIEWS = ("getelementptr", "addrspacecast", "bitcast", "llvm.amdgcn.make.buffer.rsrc", "llvm.ptrmask")
_ACCESSES = ("load", "store", "atomicrmw", "cmpxchg", "fence")
_ORDERING = re.compile(r'"[^"]*"| (unordered|monotonic|acquire|release|acq_rel|seq_cst)\b')
_ADDRESS = re.compile(rf"(?:(?:getelementptr|addrspacecast)\b[^@]*)?(@{NAME})[^@]*")
_HARMLESS = ("memory(none)", "nounwind", "willreturn")


def observe_function(function: Function, assume_noalias: bool, add: Add) -> None:
    for argument, attributes in zip(function.arguments, function.argument_attributes, strict=True):
        add("port", argument, function, "memory" if argument.type.startswith("ptr") else "value")
        if assume_noalias or "noalias" in attributes:
            add("noalias", argument)
    if " optnone " in function.attributes:
        add("not_to_optimize", function)


def type_facts(type: str, layout: Layout) -> Iterator[tuple[str, Row]]:
    """The relations that each value of `type` is in, with the cells that follow it."""
    if type:
        yield "value_type", (type,)
    if (space := space_of(type)) is not None:
        yield "pointer", ()
        yield "address_space", (_SPACES[space] if space < len(_SPACES) else str(space),)
    if size := layout.size(type):
        yield "value_bytes", (min(size.stored, 2**62),)
    if bits := integer_bits(type):
        yield "integer_bits", (bits,)
    lanes, element = lanes_of(type)
    if bits := number_bits(element):
        yield "number_lanes", (lanes, bits)


def observe_constant(constant: Value, module: Module, add: Add) -> None:
    address = _ADDRESS.fullmatch(constant.name) if constant.type.startswith("ptr") else None
    if not address or "inttoptr" in constant.name:
        return
    kind = re.match(r'(?:"[^"]*"|[^"])*?\b(global|constant|alias|ifunc) (.*)', module.definitions.get(address[1], ""))
    if kind and kind[1] in ("global", "constant"):
        add("global", constant, address[1][1:])
        if kind[1] == "constant":
            add("read_only", constant)
        if not re.match(r"extern(?:al|_weak)\b", kind[0]):  # all LDS that is sized at launch has one address
            add("defined_global", constant)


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
    elif opcode == "call":
        add("callee", instruction, plain_name(instruction.callee) if instruction.callee.startswith("@") else "")
        promised = attributes_in(module, f"{instruction.texts[-1]} {module.declarations.get(instruction.callee, '')}")
        if all(word in promised for word in _HARMLESS) and ("nosync" in promised or "convergent" not in promised):
            add("touches_nothing", instruction)
    scope_lists = instruction.metadata.get("!alias.scope", ""), instruction.metadata.get("!noalias", "")
    if any(scope_lists):
        add("scope_lists", instruction, ",".join(scope_lists))
        for relation, scopes in zip(("alias_scope", "outside_scope"), scope_lists, strict=True):
            for scope in _members(module, scopes):
                add(relation, instruction, "".join(_members(module, scope)[1:2]), scope)


def _members(module: Module, node: str) -> list[str]:
    body = module.definitions.get(node, "").removeprefix("distinct ")
    return items(body[1:]) if body.startswith("!{") else []

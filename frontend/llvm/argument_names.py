"""The names that a kernel's arguments have in its source, where the metadata of the IR keeps them."""

import re

from loomlog.frontend.llvm.ir import Function, Module
from loomlog.frontend.llvm.words import items, node_fields, unescaped

_ATTACHED = re.compile(r" (![\w.]+) (!\d+)")


def stated_names(module: Module) -> dict[Function, list[str | None]]:
    """Of kernels only: the ABI splits and drops the arguments of other functions, so their positions say nothing."""
    parameters: dict[tuple[str, str], str] = {}
    for definition in module.definitions.values():
        if "!DILocalVariable(" in definition and {"arg", "name"} <= (variable := node_fields(definition)).keys():
            parameters[variable["scope"], variable["arg"]] = variable["name"]
    kernels = (function for function in module.functions if " amdgpu_kernel " in function.header)
    return {kernel: _names(kernel, module, parameters) for kernel in kernels}


def _names(kernel: Function, module: Module, parameters: dict[tuple[str, str], str]) -> list[str | None]:
    def node(name: str | None) -> str:
        return module.definitions.get(name or "", "").removeprefix("distinct ")

    attached = dict(_ATTACHED.findall(kernel.header))
    names: list[str | None]
    if listed := node(attached.get("!kernel_arg_name")):
        names = [unescaped(name[2:-1]) if name.startswith('!"') else None for name in items(listed[1:])]
    else:
        subprogram = attached.get("!dbg", "")
        signature = node_fields(node(node_fields(node(subprogram)).get("type")))
        types = items(node(signature.get("types"))[1:] or "{}")  # the result's comes first
        names = [parameters.get((subprogram, str(number))) for number in range(1, len(types))]
    return names if len(names) == len(kernel.arguments) else []

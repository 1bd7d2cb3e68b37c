"""Protects the barriers of a module that is only text."""

from loomlog.backend.analysis import Rules
from loomlog.backend.codegen import toolchain
from loomlog.backend.codegen.targets import CodeOptions
from loomlog.backend.llvm_optimizer.barriers import Barriers
from loomlog.frontend.llvm.facts import Functions
from loomlog.frontend.llvm.reader import read_module


def with_barriers_protected(text: str, rules: Rules, options: CodeOptions) -> str:
    printed, complaint = toolchain.read_module(text, "kernels")
    assert printed, complaint
    module = read_module(printed)
    Barriers(Functions(module, module.functions, options.target.processor.name), rules).protect()
    return str(module)

"""LLVM text to an object file. Only a cold cache needs this, and llvmlite is slow to import."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import llvmlite.binding as llvm


def _machine(optimize: bool) -> Any:
    """For the baseline processor: the code is all scalar, and machines can then share a cache."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(opt=int(optimize), reloc="pic", codemodel="small")


_shared_machine = cache(_machine)


def compile_object(text: str, optimize: bool) -> bytes:
    context = llvm.create_context()  # the global one would keep every constant
    with context, llvm.parse_assembly(text, context) as module:
        machine = _shared_machine(optimize)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1)))
        return bytes(machine.emit_object(module))


class JitImage:
    """An object file in memory, by LLVM's own loader."""

    def __init__(self, code: bytes, imports: Mapping[str, int]) -> None:
        for symbol, address in imports.items():
            llvm.add_symbol(symbol, address)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(False))
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()

    def address(self, symbol: str) -> int:
        return int(self._engine.get_function_address(symbol))

"""Compiles a program for this machine, or finds it in the cache, and loads it."""

import ctypes
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cache as memoized
from hashlib import sha256
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from loomlog import llvm_text
from loomlog.datalog import cache
from loomlog.datalog.syntax import Program
from loomlog.datalog.types import Types


class Fault(IntEnum):
    NONE = 0
    MEMORY = 1
    DIVISION = 2


class NativeProgram:
    def __init__(self, program: Program, types: Types, wanted: Sequence[str], optimize: bool) -> None:
        texts = [source.text for source in program.sources]
        key = sha256(repr((_compiler_identity(), texts, sorted(wanted), optimize)).encode()).hexdigest()
        code = cache.fetch(key)
        if code is None:
            from loomlog.datalog.codegen import generate

            code = _compile(generate(program, types, wanted), optimize)
            cache.store(key, code)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _host())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()

    def function(self, name: str, *parameters: Any) -> Callable[..., int]:
        return ctypes.CFUNCTYPE(ctypes.c_int64, *parameters)(self._engine.get_function_address(name))


@memoized
def _compiler_identity() -> str:
    """Everything besides the rules that the machine code depends on."""
    digest = sha256(repr((llvmlite.__version__, llvm.get_process_triple(), llvm.get_host_cpu_name())).encode())
    digest.update(llvm.get_host_cpu_features().flatten().encode())
    for path in [*sorted(Path(__file__).parent.glob("*.py")), Path(llvm_text.__file__)]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _host(optimize: bool = False) -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten(), opt=int(optimize), jit=True
    )


def _compile(text: str, optimize: bool) -> bytes:
    machine, module = _host(optimize), llvm.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1)))
    return bytes(machine.emit_object(module))

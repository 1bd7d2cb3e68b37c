"""The child process that runs LLVM, which aborts or exits on many inputs. It imports nothing of loomlog.

It answers pickled requests on its standard input until that closes, and says with each answer by how many bytes it has
grown. `options` has LLVM's `processor` and `features`.
"""

import ctypes
import gc
import os
import pickle
import re
import resource
import select
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import llvmlite.binding as llvm
from llvmlite.binding.newpassmanagers import NewPassManager

# LLVM gives this much of a layout to bitcode that has none.
_UPGRADED = re.compile(r"(?:(?:m:e|G1|ni:7:8:9|p[789]:[\d:]+)(?:-|$))*")
_IDLE_SECONDS = 0.03


def _device(options: SimpleNamespace) -> Any:
    return _machine(options.processor, options.features)


@cache
def _machine(processor: str, features: str) -> Any:
    target = llvm.Target.from_triple("amdgcn-amd-amdhsa")
    return target.create_target_machine(cpu=processor, features=features, opt=3, reloc="pic", codemodel="small")


def _parsed(text: str, machine: Any, context: Any) -> Any:
    header = f'target triple = "{machine.triple}"\ntarget datalayout = "{machine.target_data}"\n'
    return llvm.parse_assembly(header + text, context)


def _optimized(text: str, machine: Any, level: int, *, one_thread: bool = False) -> Any:
    module = _parsed(text, machine, llvm.create_context())
    module.verify()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=level))
    if one_thread:  # then an atomic of any size and alignment needs no library
        passes = llvm.create_new_module_pass_manager()
        passes.add_lower_atomic_pass()
        _run(passes, module, builder)
    _run(builder.getModulePassManager(), module, builder)
    return module


def _run(passes: Any, module: Any, builder: Any) -> None:
    """llvmlite never frees a pass manager, since another base class hides the method that would."""
    passes.run(module, builder)
    NewPassManager._dispose(passes)
    passes.detach()


def compile_for_device(text: str, options: SimpleNamespace, product: str) -> bytes:
    machine = _device(options)
    return _product(_optimized(text, machine, 3), machine, product)


def read_module(given: str | bytes, name: str, options: SimpleNamespace) -> tuple[str, str]:
    """The module as LLVM prints it, and the triple that it came with. Or else nothing, and LLVM's complaint."""
    machine = _device(options)
    try:
        module = _as_given(given, name, str(machine.target_data))
        triple = module.triple
        if triple and not triple.startswith(("amdgcn", "amdgpu")):
            return _printed(_with_own_layout(given, name, triple)), triple
        # A later LLVM has the processor in the name of the architecture.
        module.triple = re.sub(r"^amdgpu[^-]*", "amdgcn", triple) or machine.triple
        if _UPGRADED.fullmatch(module.data_layout):
            module.data_layout = str(machine.target_data)
        module.verify()
    except RuntimeError as error:
        return "", str(error)
    return _printed(module), triple


def triple_of_bitcode(given: bytes) -> str:
    try:
        return str(llvm.parse_bitcode(given, llvm.create_context()).triple)
    except RuntimeError:
        return ""


def _as_given(given: str | bytes, name: str, layout: str) -> Any:
    """The text's own lines override the name and the layout, which gives the alignments that it leaves out."""
    if isinstance(given, bytes):
        return llvm.parse_bitcode(given, llvm.create_context())
    escaped = "".join(f"\\{byte:02x}" for byte in os.fsencode(Path(name).name))
    defaults = f'source_filename = "{escaped}" target datalayout = "{layout}"'
    return llvm.parse_assembly(f"{defaults}\n{given}", llvm.create_context())


def _with_own_layout(given: str | bytes, name: str, triple: str) -> Any:
    """Of a module for another target than AMDGPU. It has no layout if it states none, and LLVM lacks the target."""
    try:
        layout = str(llvm.Target.from_triple(triple).create_target_machine().target_data)
    except RuntimeError:
        layout = ""
    module = _as_given(given, name, layout)
    module.data_layout = module.data_layout or layout
    module.verify()
    return module


def inline_and_promote(text: str, kept: list[int], inlined: list[int], options: SimpleNamespace) -> str:
    """The lists have positions among the definitions. None of these passes changes a float or a loop's form."""
    module = llvm.parse_assembly(text, llvm.create_context())
    definitions = [function for function in module.functions if not function.is_declaration]
    for position in kept:
        definitions[position].linkage = "external"
    for position in inlined:
        definitions[position].add_function_attribute("alwaysinline")
    passes = llvm.create_new_module_pass_manager()
    passes.add_lower_invoke_pass()  # whatever could throw is a call that stays, and is refused
    passes.add_simplify_cfg_pass()
    passes.add_sroa_pass()
    passes.add_always_inliner_pass()
    for _ in range(2):  # once branches have become selects, more addresses are known
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
    passes.add_aggressive_dce_pass()
    _run(passes, module, llvm.create_pass_builder(_device(options), llvm.create_pipeline_tuning_options(speed_level=1)))
    return _printed(module)


def device_layout(options: SimpleNamespace) -> str:
    return str(_device(options).target_data)


def measure_type(data_layout: str, definitions: str, type: str) -> tuple[int, tuple[int, ...]] | None:
    """Its stride and the offsets of its members, if it has a fixed size, as only the type of a variable must."""
    try:
        module = llvm.parse_assembly(f"{definitions}@it = global {type} zeroinitializer", llvm.create_context())
        module.verify()
    except RuntimeError:
        return None
    sized, layout = module.get_global_variable("it").global_value_type, llvm.create_target_data(data_layout)
    members = len(list(sized.elements)) if sized.is_struct else 0
    return layout.get_abi_size(sized), tuple(layout.get_element_offset(sized, each) for each in range(members))


def _for_device(text: str, machine: Any) -> Any:
    """The caller has seen to it that the module's own triple and layout mean the same as the machine's."""
    module = llvm.parse_assembly(text, llvm.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    return module


def verify_module(text: str) -> str:
    module = llvm.parse_assembly(text, llvm.create_context())
    module.verify()
    return _printed(module)


def transform_module(text: str, options: SimpleNamespace, step: str) -> str:
    """The step is to "promote" allocas, or to "optimize"."""
    module = _for_device(text, _device(options))
    builder = llvm.create_pass_builder(_device(options), llvm.create_pipeline_tuning_options(speed_level=3))
    passes = builder.getModulePassManager() if step == "optimize" else llvm.create_new_module_pass_manager()
    if step == "promote":
        passes.add_sroa_pass()
    _run(passes, module, builder)
    return _printed(module)


def _printed(module: Any) -> str:
    module.name = ""  # or the first line says where the module was read from, which is a string
    return str(module)


def link_bitcode(text: str, bitcode: bytes, options: SimpleNamespace) -> str:
    context = llvm.create_context()
    module, library = _parsed(text, _device(options), context), llvm.parse_bitcode(bitcode, context)
    if not library.triple.startswith(("amdgcn", "amdgpu")):
        raise RuntimeError(f"its triple is `{library.triple}`")
    _link(module, library)
    module.verify()
    return _printed(module)


def link_modules(text: str, functions: str, options: SimpleNamespace) -> tuple[str, dict[str, str]]:
    """What it takes of `functions` becomes internal. The second result has the types that it declares otherwise."""
    context = llvm.create_context()
    module, library = (_parsed(each, _device(options), context) for each in (text, functions))
    declared = {each.name: _signature(each) for each in module.functions if each.is_declaration}
    types = {each.name: _signature(each) for each in library.functions if each.name in declared}
    own = {each for each in (*module.functions, *module.global_variables) if not each.is_declaration}
    _link(module, library)
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol not in own:
            symbol.linkage = "internal"
            if symbol.is_function and b"noinline" not in b" ".join(symbol.attributes).split():
                symbol.add_function_attribute("alwaysinline")
    return _printed(module), {name: type for name, type in types.items() if type != declared[name]}


def _signature(function: Any) -> str:
    return re.sub(r"%[-$.\w]+", "%struct", str(function.global_value_type))  # each module has its own names


def _link(module: Any, library: Any) -> None:
    library.triple, library.data_layout = module.triple, module.data_layout
    module.link_in(library)


def emit_module(text: str, options: SimpleNamespace, product: str) -> bytes:
    """Code generation alone, as `llc -O3` does it."""
    module = _for_device(text, _device(options))
    for symbol in (*module.functions, *module.global_variables):  # so that no address comes from a table
        is_local = symbol.linkage in (llvm.Linkage.internal, llvm.Linkage.private, llvm.Linkage.appending)
        if not symbol.is_declaration and not is_local and symbol.visibility == llvm.Visibility.default:
            symbol.visibility = "protected"
    return _product(module, _device(options), product)


def _product(module: Any, machine: Any, product: str) -> bytes:
    if product == "llvm":
        return _printed(module).encode()
    machine.set_asm_verbosity(product == "asm")
    try:
        return bytes(machine.emit_assembly(module).encode() if product == "asm" else machine.emit_object(module))
    except UnicodeDecodeError as error:  # a name is any bytes
        return error.object


def run_on_host(
    programs: list[tuple[str, list[bytearray]]], launches: list[tuple[int, bytes]]
) -> tuple[int, list[bytearray]]:
    llvm.load_library_permanently("libgcc_s.so.1")  # for wide division and for conversions to `f16`
    with ExitStack() as engines:
        entries = [_entry(text, blocks, engines) for text, blocks in programs]
        failures = (position for position, (number, given) in enumerate(launches) if entries[number](given))
        passed = next(failures, len(launches))
    return passed, [*{id(block): block for _, own in programs for block in own}.values()]  # pickling keeps them shared


def _entry(text: str, blocks: list[bytearray], engines: ExitStack) -> Callable[[bytes], int]:
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), jit=True)
    engine = engines.enter_context(llvm.create_mcjit_compiler(_optimized(text, machine, 2, one_thread=True), machine))
    engine.finalize_object()
    views = [(ctypes.c_char * len(block)).from_buffer(block) for block in blocks]
    pointers = (ctypes.c_void_p * len(blocks))(*map(ctypes.addressof, views))
    signature = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_char_p)
    return partial(signature(engine.get_function_address("entry")), pointers)


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _resident_bytes() -> int:
    """Without `/proc` it is the peak, which starts at the size of the parent."""
    try:
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    except OSError:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def _rehearse_if_idle() -> None:
    """The first compilation takes a third longer than later ones, and the parent may still be busy importing."""
    if not select.select([sys.stdin], [], [], _IDLE_SECONDS)[0]:
        kernel = "define amdgpu_kernel void @empty() { ret void }"
        compile_for_device(kernel, SimpleNamespace(processor="gfx942", features=""), "object")


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    threading.Thread(target=_exit_with_parent, args=[int(sys.argv[1])], daemon=True).start()
    gc.disable()  # in a cycle, it could free a context before its module
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    reading = (read_module, triple_of_bitcode, verify_module, device_layout, measure_type, inline_and_promote)
    compiling = (compile_for_device, transform_module, link_bitcode, link_modules, emit_module, run_on_host)
    jobs: dict[str, Any] = {job.__name__: job for job in (*reading, *compiling)}
    _rehearse_if_idle()
    size = _resident_bytes()
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        name, arguments = pickle.load(sys.stdin.buffer)
        try:
            answer = jobs[name](*arguments)
        except RuntimeError as error:
            sys.exit(str(error))
        pickle.dump((answer, _resident_bytes() - size), sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()

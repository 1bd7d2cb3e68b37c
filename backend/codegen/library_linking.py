"""Links into a module what it calls of ROCm's device libraries.

Those functions are first taken out and optimized alone, under the constants that configure them. So the libraries'
flags do not reach the module, and their code for other processors is gone even if the module is not optimized.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from loomlog.backend.codegen import toolchain
from loomlog.backend.codegen.device_libraries import NAMES, DeviceLibraries, installed
from loomlog.backend.codegen.targets import CodeOptions, Processor
from loomlog.diagnostics import LoomlogError, Span
from loomlog.frontend.llvm.targets import FunctionTarget, with_targets
from loomlog.llvm_text import Function

_SUFFIXES = {"half": "f16", "float": "f32", "double": "f64"}
_SYMBOL = re.compile(rf"@__({'|'.join(NAMES)})_\w+(?![-$.\w])")
_DECLARED = re.compile(rf"^declare [^@\n]*({_SYMBOL.pattern})", re.MULTILINE)
# Such as the module flags, which may clash, and the version of OpenCL, which would become the kernels' language.
_OF_WHOLE_MODULE = re.compile(r"^(?:![a-zA-Z]|@llvm\.used ).*", re.MULTILINE)
_WRITER = re.compile(r"Producer: 'LLVM(\d+)[^']*' Reader: 'LLVM (\d+)")
_GENERIC_VERSIONS = {"gfx9-4-generic": "gfx942", "gfx11-generic": "gfx1103"}  # the others have zeros for the rest


class LibraryCalls:
    """Writes those of one module. `places` has the first call of each function."""

    def __init__(self, options: CodeOptions) -> None:
        self._options = options
        self.declarations: dict[str, str] = {}
        self.places: dict[str, Span | None] = {}

    @cached_property
    def libraries(self) -> DeviceLibraries | None:
        return self._options.device_libs or installed()

    def call(self, f: Function, name: str, t: str, operands: Sequence[str], place: Span | None, extra: str = "") -> str:
        """Of the function that OpenCL knows as `name`. After the floats may come an `extra` operand, with its type."""
        if t == "bfloat":  # the library has none
            widened = [f.value(f"fpext bfloat {operand} to float") for operand in operands]
            return f.value(f"fptrunc float {self.call(f, name, 'float', widened, place)} to bfloat")
        symbol, typed = (
            f"@__ocml_{name}_{_SUFFIXES[t]}",
            [*(f"{t} {each}" for each in operands), *filter(None, [extra])],
        )
        parameters = ", ".join(each.split()[0] for each in typed)
        self.declarations[symbol] = f"declare {t} {symbol}({parameters}) nounwind willreturn memory(none)\n"
        self.places.setdefault(symbol, place)
        return f.value(f"call {t} {symbol}({', '.join(typed)})")

    def linked(self, text: str, wave_sizes: Collection[int], flushes_subnormals: bool = False) -> str:
        """The module with all that it calls, which becomes internal and is always inlined."""
        assert self.libraries
        symbols, lanes, options = needed_symbols(text), max(wave_sizes), self._options
        if len(wave_sizes) > 1 and (symbol := next((each for each in symbols if each.startswith("@__ockl_")), None)):
            message = f"`{symbol[1:]}` can be linked for one wave size, but the kernels have two"
            raise LoomlogError("cannot-build", message, self.places.get(symbol), help="build them apart")
        constants = _control_constants(options, lanes, flushes_subnormals)
        functions = _optimized(_taken_out(symbols, constants, self.libraries, options), options, lanes)
        _require_complete(functions, self.libraries, self.places)
        text, types = toolchain.link_modules(text, functions, options)
        for name, type in types.items():
            message = f"`{name}` is declared otherwise than in ROCm's device libraries, where it is `{type}`"
            raise LoomlogError("cannot-build", message, self.places.get(f"@{name}"))
        return text


def needed_symbols(text: str) -> list[str]:
    """Those of the libraries that the module declares and uses."""
    mentions = Counter(found[0] for found in _SYMBOL.finditer(text))
    return [symbol for symbol, _ in _DECLARED.findall(text) if mentions[symbol] > 1] if mentions else []


def _control_constants(options: CodeOptions, lanes: int, flushes_subnormals: bool) -> dict[str, str]:
    """As in ROCm's `oclc_*.bc`, which an earlier release lacks for later processors, and Triton's copy lacks wholly."""
    return {
        "ISA_version": f"i32 {_isa_version(options.target.processor)}",
        "ABI_version": f"i32 {options.code_object_version * 100}",
        "wavefrontsize64": f"i8 {int(lanes == 64)}",
        "wavefrontsize_log2": f"i32 {lanes.bit_length() - 1}",
        "daz_opt": f"i8 {int(flushes_subnormals)}",
        "correctly_rounded_sqrt32": "i8 1",
        "finite_only_opt": "i8 0",
        "unsafe_math_opt": "i8 0",
    }


def _isa_version(processor: Processor) -> int:
    """gfx90a is 9.0.10, which is written 9010."""
    name = _GENERIC_VERSIONS.get(processor.name, processor.name).removeprefix("gfx")
    major, minor, stepping = (
        [*name.split("-")[:-1], "0", "0"][:3] if name.endswith("generic") else (name[:-2], name[-2], name[-1])
    )
    return int(major) * 1000 + int(minor) * 100 + int(stepping, 16)


def _taken_out(symbols: list[str], constants: dict[str, str], libraries: DeviceLibraries, options: CodeOptions) -> str:
    """LLVM links a function of theirs only if it is declared, or if one that is linked needs it."""
    used = ", ".join(f"ptr {symbol}" for symbol in symbols)
    lines = [
        f'@llvm.used = appending global [{len(symbols)} x ptr] [{used}], section "llvm.metadata"',
        *(f"@__oclc_{name} = linkonce_odr addrspace(4) constant {value}" for name, value in constants.items()),
        *(f"declare void {symbol}()" for symbol in symbols),
    ]
    text = "\n".join(lines)
    for name in NAMES:
        if any(library == name for _, library in _DECLARED.findall(text)):
            if name not in libraries.bitcode:
                raise libraries.fault(f"{libraries.folder} has no `{name}.bc`")
            try:
                text = toolchain.link_bitcode(text, libraries.bitcode[name], options)
            except LoomlogError as error:
                if error.diagnostic.code != "llvm":
                    raise
                raise _unreadable(libraries, name, error.diagnostic.message, *error.diagnostic.notes) from None
    return text


def _unreadable(libraries: DeviceLibraries, name: str, *said: str) -> LoomlogError:
    notes = [line.removeprefix("LLVM gave up: ") for line in said if "bitcode parsing error" not in line]
    if (versions := _WRITER.search(" ".join(said))) and int(versions[1]) > int(versions[2]):
        message = (
            f"{libraries.path(name)} is bitcode of LLVM {versions[1]}, which loomlog's LLVM {versions[2]} cannot read"
        )
        return LoomlogError("device-libs", message, notes=notes, help="give `--device-libs` those of an earlier ROCm")
    return libraries.fault(f"{libraries.path(name)} is damaged, or is not bitcode for AMDGPU", notes)


def _optimized(text: str, options: CodeOptions, lanes: int) -> str:
    processor = options.target.processor
    features = (*options.target.llvm_features, *[f"+wavefrontsize{lanes}"] * (lanes != processor.lanes))
    text = re.sub(r"^define weak ", "define linkonce_odr ", text, flags=re.MULTILINE)  # or it stays, though unused
    text = with_targets(text, lambda own: FunctionTarget(processor.name, (*own.features, *features)))
    return _OF_WHOLE_MODULE.sub("", toolchain.transform_module(text, options, "optimize", None))


def _require_complete(functions: str, libraries: DeviceLibraries, places: Mapping[str, Span | None]) -> None:
    from loomlog.frontend.llvm.reader import read_module  # a build from MLIR has no other use for it

    module = read_module(functions)
    unknown = [*sorted(module.unknown_intrinsics), *re.findall(r"^(@\S+) = external ", functions, re.MULTILINE)]
    for symbol in unknown:
        message = f"the device libraries in {libraries.folder} use `{symbol[1:]}`, which loomlog does not know"
        raise LoomlogError("device-libs", message, help="give `--device-libs` those of an earlier ROCm")
    for symbol in module.declarations:
        if not symbol.startswith("@llvm."):
            message = f"the device libraries in {libraries.folder} do not define `{symbol[1:]}`"
            raise LoomlogError("cannot-build", message, places.get(symbol))

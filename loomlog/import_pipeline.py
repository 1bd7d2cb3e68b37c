"""The steps from C or LLVM IR to the ops of the `llvm` dialect."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from xdsl.dialects.builtin import ModuleOp, UnitAttr

from loomlog.backend.analysis import Rules
from loomlog.backend.analysis.tables import table_path
from loomlog.backend.codegen import toolchain
from loomlog.diagnostics import LoomlogError, Source, Span
from loomlog.dialect import marks
from loomlog.dialect.data_layout import DataLayout
from loomlog.files import BITCODE, decoded, is_present, read_source
from loomlog.files.source_spans import SourceFiles
from loomlog.frontend.importing.modules import imported
from loomlog.frontend.importing.places import Places
from loomlog.frontend.importing.preparing import Prepared, prepared
from loomlog.frontend.importing.symbols import Symbols, is_exported, with_exported
from loomlog.frontend.importing.types import Types
from loomlog.frontend.llvm.ir import Module
from loomlog.frontend.llvm.places import DebugLocations, first_place, locate
from loomlog.frontend.llvm.reader import data_layout_of, read_module
from loomlog.languages import Written
from loomlog.llvm_pipeline import verified

if TYPE_CHECKING:
    from loomlog.frontend.importing.clang import Clang

# One function as the user calls it, which it is then named after. Or else the symbols of several.
Wanted = str | tuple[str, ...]

_TARGET_ADVICE = "compile it for a target such as `x86_64-linux-gnu`, `aarch64-linux-gnu` or `riscv64-linux-gnu`"


class _Printed(NamedTuple):
    """As loomlog's LLVM prints it."""

    text: str
    triple: str


class Program:
    """One file of C, C++ or LLVM IR. The `flags` are for clang.

    C that is wanted `as_written` is not optimized, unless the flags give a level: LLVM's passes hide subscripts and
    tie statements together.
    """

    def __init__(
        self, name: str, data: bytes, language: Written, flags: Sequence[str], rules: Rules, as_written: bool = False
    ) -> None:
        self._name, self._data, self._rules = name, data, rules
        self._clang: Clang | None = None
        self._as_written = as_written and language != "llvm" and not any(flag.startswith("-O") for flag in flags)
        if language != "llvm":
            from loomlog.frontend.importing import clang

            self._clang = clang.Clang(name, data, language, [*clang.NO_PASSES * self._as_written, *flags])
        self._prepared: dict[Wanted, tuple[Prepared, dict[str, str]]] = {}

    @cached_property
    def source(self) -> Source:
        """For bitcode, the text that LLVM prints."""
        if self._clang:
            return self._clang.source
        is_bitcode = self._data.startswith(BITCODE)
        return Source(self._name, self._printed.text) if is_bitcode else decoded(self._name, self._data)

    def read(self) -> Module:
        return read_module(self._printed.text)

    @cached_property
    def entries(self) -> tuple[str, ...]:
        """The symbols of the functions that become graphs when none is named."""
        return tuple(function.name for function in Symbols(self.read()).entries())

    def module(self, wanted: Wanted) -> ModuleOp:
        """A fresh one each time."""
        if wanted not in self._prepared:
            self._prepared[wanted] = self._prepare(wanted)
        module = imported(*self._prepared[wanted], self._printed.triple, Span(self.source, 0, 0))
        module.attributes |= {marks.C_ARRAYS: UnitAttr()} if self._as_written else {}
        return module

    def _prepare(self, wanted: Wanted) -> tuple[Prepared, dict[str, str]]:
        module = self._located(self._printed)
        if isinstance(wanted, str):
            module = self._with_signature_of(wanted, module)
            symbol = Symbols(module).only(wanted, self._name).name
            names = {symbol: symbol if symbol == wanted.removeprefix("@") else wanted}
        else:
            names = {symbol: symbol for symbol in wanted}
        return prepared(module, names, self._places, toolchain.inline_and_promote), names

    def _with_signature_of(self, name: str, module: Module) -> Module:
        """Compiles again, if clang was free to drop that function or to change its parameters."""
        found = Symbols(module).matching(name)
        if not self._clang or (found and all(map(is_exported, found))):
            return module
        for with_unused in (False, True):
            text = self._clang.unoptimized(with_unused=with_unused)
            if (symbols := Symbols(self._located(self._of_clang(text)))).matching(name):
                text = self._clang.optimized(with_exported(text, symbols.only(name, self._name).name))
                return self._located(self._of_clang(text))
        return module

    @cached_property
    def _printed(self) -> _Printed:
        if self._clang:
            printed = self._of_clang(self._clang.compiled())
        else:
            printed = _Printed(*verified(self._name, self._data if self._data.startswith(BITCODE) else self.source))
        self._check_target(printed)
        return printed

    def _of_clang(self, text: str) -> _Printed:
        name = f"{self._name} (as clang's LLVM IR)"
        return _Printed(*verified(name, Source(name, text)))

    def _check_target(self, printed: _Printed) -> None:
        stated, pointer = data_layout_of(printed.text), Types({}).of("ptr")
        if not stated:
            fault = "which LLVM does not know, and it has no data layout"
        elif (layout := DataLayout(stated)).is_big_endian:
            fault = "which is big-endian"
        elif (bits := layout.pointers(pointer).bits) != 64:
            fault = f"whose pointers have {bits} bits"
        else:
            return
        is_text = not (self._clang or self._data.startswith(BITCODE))
        raise LoomlogError(
            "target",
            f"{self._name} is for `{printed.triple or 'amdgcn'}`, {fault}",
            first_place(self.source, r'target\s+datalayout\s*=\s*"[^"]*"', r"target\s+triple.*") if is_text else None,
            notes=["a graph is made only of code for a 64-bit little-endian target"],
            help=_TARGET_ADVICE,
        )

    def _located(self, printed: _Printed) -> Module:
        module = read_module(printed.text)
        if not self._clang:
            locate(module, self.source)
        debug = DebugLocations(module)
        for function in module.functions:
            function.span = self._places.of_function(debug, function) or function.span or Span(self.source, 0, 0)
        return module

    @cached_property
    def _places(self) -> Places:
        table = table_path(self._rules.folder, "library_path")
        rows = read_source(table).text.splitlines() if is_present(table) else []
        files = self._clang.files if self._clang else SourceFiles(self._name)
        return Places(files, [row.partition("\t")[2] for row in rows])

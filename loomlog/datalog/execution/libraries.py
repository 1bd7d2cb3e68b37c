"""Finds the functors that a program calls in shared libraries.

To load a library is to run it. So only the command line and the environment say where one may come from: neither a
program's pragmas nor the working folder can do that alone.
"""

import ctypes
import os
import struct
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from loomlog.datalog.execution.host import LibraryFunction
from loomlog.datalog.machine.routines import C_DOUBLES, C_WORDS
from loomlog.datalog.outline import Outline, functor_calls
from loomlog.datalog.syntax import PRIMITIVES, Program
from loomlog.diagnostics import Diagnostic, Label, LoomlogError
from loomlog.files import note_input

_DEFAULT = "functors"
_WORD_CONSTANT = b"_ZN7souffleL14MAX_RAM_SIGNEDE\0"  # of Soufflé's headers; code that is not optimized keeps it
_SYMBOL_TABLE = 2
_IN_LLVM_LIBRARY = "_ZNSt3__14coutE"


class Libraries:
    """Those of `-l` and `-L`, or else Soufflé's default. `missing` has the functors that are not in Python."""

    def __init__(
        self,
        program: Program,
        outline: Outline,
        names: Sequence[str],
        folders: Sequence[Path],
        missing: Collection[str],
    ) -> None:
        self._program, self._outline = program, outline
        self._were_asked_for = bool(names or folders)
        self._folders = [*folders] or [Path()] * bool(names)
        self._loaded: dict[str, ctypes.CDLL] = {}
        self.files: list[str] = []  # those that have the functions
        if names:
            for name in filter(None, names):
                self._require(name, [Path(name)] if "/" in name else self._places(name, is_chosen=True))
        elif folders and (suggested := self._pragmas("libraries")):
            for name in suggested:
                self._require(name, [] if "/" in name else self._places(name, is_chosen=False))
        elif folders:
            self._require(_DEFAULT, self._places(_DEFAULT, is_chosen=True))
        else:
            self._load(self._places(_DEFAULT, is_chosen=True))
        found = {name: self._function(name) for name in missing}
        self.functions = {name: function for name, function in found.items() if function}
        if refusals := [*self._refusals(missing)]:
            raise LoomlogError.of(*refusals)

    def _pragmas(self, key: str) -> list[str]:
        return [value for each, value in self._outline.pragmas if each == key and value]

    def _places(self, name: str, is_chosen: bool) -> list[Path | str]:
        """The system's loader looks for a bare name in `LD_LIBRARY_PATH`, and among those installed."""
        file = f"lib{name}.so"
        return [*(folder / file for folder in self._folders), *[file] * is_chosen]

    def _require(self, name: str, places: Sequence[Path | str]) -> None:
        if not self._load(places):
            notes = [f"there is no {place}" for place in places if isinstance(place, Path)]
            raise LoomlogError("datalog-library", f"cannot find the library `{name}`", notes=notes, help=self._advice())

    def _load(self, places: Sequence[Path | str]) -> bool:
        for place in places:
            if isinstance(place, Path) and not os.path.lexists(place):
                continue
            try:
                library = ctypes.CDLL(str(place.absolute() if isinstance(place, Path) else place))
            except OSError as error:
                if str(error).startswith(f"{place}: cannot open"):
                    continue
                raise LoomlogError("datalog-library", f"cannot load {place}", notes=[str(error)]) from None
            self._loaded[str(place)] = library
            return True
        return False

    def _function(self, name: str) -> LibraryFunction | None:
        for library in self._loaded.values():
            address = _address(library, name)
            # A library also gives the functions of the C library, such as `system`.
            if address and (self._were_asked_for or address != _address(ctypes.CDLL(None), name)):
                is_stateful = self._outline.called[name]
                self._check(library, address, is_stateful)
                return LibraryFunction(address, is_stateful)
        return None

    def _check(self, library: ctypes.CDLL, address: int, is_stateful: bool) -> None:
        path = _file_of(address)
        if path not in self.files:
            self.files.append(path)
            note_input(path)
            if _has_narrow_words(path):
                message, advice = f"{path} was built for 32-bit words", "build it with `-DRAM_DOMAIN_SIZE=64`"
                raise LoomlogError("datalog-library", message, help=advice)
        if is_stateful and _address(library, _IN_LLVM_LIBRARY):
            message, advice = f"{path} has stateful functors, and uses libc++", "build it with `-stdlib=libstdc++`"
            raise LoomlogError("datalog-library", message, help=advice)

    def _refusals(self, names: Collection[str]) -> Iterator[Diagnostic]:
        causes = {name: cause for name in names if (cause := self._cause(name))}
        calls = functor_calls(self._program) if causes else {}
        for name, (message, advice) in causes.items():
            notes = [f"it is not in {', '.join(self._loaded)}"] if self._loaded and name not in self.functions else []
            yield Diagnostic("error", "datalog-library", message, [Label(calls[name].span)], notes, advice)

    def _cause(self, name: str) -> tuple[str, str | None] | None:
        if name not in self.functions:
            return f"there is no function for `@{name}`", self._advice()
        parameters, result = self._outline.types.functors[f"@{name}"]
        primitives, is_stateful = [each.primitive for each in parameters], self.functions[name].is_stateful
        if not is_stateful and not {*primitives, result.primitive} <= {*PRIMITIVES}:
            return f"`@{name}` is in a library, and takes or gives a record or a branch", "declare it `stateful`"
        doubles = 0 if is_stateful else primitives.count("float")
        if doubles > C_DOUBLES or len(primitives) - doubles > C_WORDS - 2:
            return f"a functor in a library takes at most {C_DOUBLES} floats and {C_WORDS - 2} other values", None
        return None

    def _advice(self) -> str:
        if not self._were_asked_for or not self._loaded:
            for folder in self._pragmas("library-dir") or ["."]:
                for name in self._pragmas("libraries") or [_DEFAULT]:
                    if Path(folder) not in self._folders and os.path.lexists(path := Path(folder, f"lib{name}.so")):
                        return f"if you trust {path}, load it with `-L {folder}`"
        return "name its library with `-L DIR` and `-l NAME`, or a Python file with `--functors`"


def _address(library: ctypes.CDLL, name: str) -> int | None:
    with suppress(AttributeError):
        return ctypes.cast(library[name], ctypes.c_void_p).value
    return None


def _file_of(address: int) -> str:
    found = (ctypes.c_char_p * 4)()
    ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), found)
    return os.fsdecode(found[0] or b"")


def _has_narrow_words(path: str) -> bool:
    """C functions do not say what they take, so this is known only of some libraries."""
    data = Path(path).read_bytes()
    with suppress(struct.error, IndexError):  # a library loads without sound sections
        table, count = struct.unpack_from("<40xQ12xH", data)
        sections = [*struct.iter_unpack("<4xI16xQQI20x", data[table : table + 64 * count])]
        for kind, start, size, link in sections:
            if kind == _SYMBOL_TABLE and (name := data.find(_WORD_CONSTANT, names := sections[link][1])) >= 0:
                return (name - names, 4) in struct.iter_unpack("<I12xQ", data[start : start + size])
    return False

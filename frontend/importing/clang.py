"""C and C++ to LLVM IR, by the user's clang."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from loomlog.dependencies import lookup
from loomlog.diagnostics import Diagnostic, Frame, Label, LoomlogError
from loomlog.files import note_input
from loomlog.files.source_spans import SourceFiles, source_of
from loomlog.frontend.assembly import tools

NO_PASSES = ("-Xclang", "-disable-llvm-passes")
_LIMITS = tools.Limits(printed_bytes=64 << 20, memory_bytes=4 << 30, seconds=300)
_CODE = ("-O1", "-g", "-fno-unroll-loops", "-fno-vectorize", "-fno-slp-vectorize")
_MESSAGES = ("-w", "-fno-caret-diagnostics", "-fno-color-diagnostics", "-fmessage-length=0", "-H")
_STANDARD_INPUT = "<stdin>"
_HEADER = re.compile(r"^\.+ (.*)", re.MULTILINE)
_MESSAGE = re.compile(
    r"^(?:(?P<file>.*?):(?P<line>\d+):(?P<column>\d+): |\S+: )?(?:fatal )?(?P<kind>error|note): (?P<text>.*)",
    re.MULTILINE,
)
_FLAGS_ADVICE = "give clang its flags with `--cflags`, as in `--cflags '-I include -DN=8'`"


class Clang:
    """For one file, whose `language` is "c" or "c++". The user's `flags` override loomlog's own."""

    def __init__(self, name: str, data: bytes, language: str, flags: Sequence[str]) -> None:
        self._name, self._data, self._language, self._flags = name, data, language, flags
        self._is_on_disk = _holds(name, data)
        self.source = source_of(name, data)
        known = {name if self._is_on_disk else _STANDARD_INPUT: self.source}
        self.files = SourceFiles(name, known, has_mark=data.startswith(BOM_UTF8))

    def compiled(self) -> str:
        return self._compiled()

    def unoptimized(self, *, with_unused: bool) -> str:
        """As LLVM's passes would get it: they inline a `static` function away, or change its parameters."""
        return self._compiled(*NO_PASSES, *["-femit-all-decls"] * with_unused)

    def optimized(self, text: str) -> str:
        """Of what `unoptimized` gave."""
        return self._run(["-Qunused-arguments", "-x", "ir", "-"], text.encode())

    def _compiled(self, *flags: str) -> str:
        if self._is_on_disk:
            return self._run([*flags, "-x", self._language, _operand(self._name)], b"")
        beside = _operand(str(Path(self._name).parent))
        return self._run([*flags, "-iquote", beside, "-x", self._language, "-"], self._data)

    def _run(self, arguments: Sequence[str], given: bytes) -> str:
        if not (program := tools.find("clang")):
            message = f"{self._name} is {self._language.upper()}, which needs `clang`, and that was not found"
            advice = "install clang, and put `clang` or `clang-22` in `PATH`; or give the LLVM IR that it writes"
            raise LoomlogError("tool", message, help=advice)
        command = (program, *_CODE, *self._flags, *_MESSAGES, "-S", "-emit-llvm", "-o", "-", *arguments)
        printed = _printed(command, given)
        for header in _HEADER.findall(printed.errors):
            note_input(header)
        if printed.exceeded:
            raise LoomlogError("limit", f"clang needs more than {printed.exceeded} for {self._name}")
        if printed.status:
            errors = [*self._errors(printed.errors)]
            silent = Diagnostic("error", "clang", f"clang failed on {self._name}, with status {printed.status}")
            raise LoomlogError.of(*errors or [silent])
        if not printed.output.startswith("; ModuleID"):
            raise LoomlogError("clang", f"clang wrote no LLVM IR for {self._name}", help="see to `--cflags`")
        return printed.output

    def _errors(self, said: str) -> Iterator[Diagnostic]:
        """Each with the notes that follow it."""
        error = None
        for found in _MESSAGE.finditer(said):
            place = found["file"] and self.files.span(
                Frame("", found["file"], int(found["line"]), int(found["column"]))
            )
            if found["kind"] == "error":
                yield from [error] if error else ()
                advice = _FLAGS_ADVICE if found["text"].endswith("file not found") else None
                error = Diagnostic("error", "clang", found["text"], [Label(place)] if place else [], help=advice)
            elif error and place and error.labels:
                error = replace(error, labels=[*error.labels, Label(place, found["text"])])
            elif error:
                error = replace(error, notes=[*error.notes, found["text"]])
        yield from [error] if error else ()


@lookup
def _printed(command: tuple[str, ...], given: bytes) -> tools.Printed:
    """Only running it again tells if a result still holds: a header may have changed, or a new one may hide it."""
    return tools.run(command, _LIMITS, given)


def _operand(path: str) -> str:
    """Spelt so that it is neither a flag nor a file of flags."""
    return f"./{path}" if path.startswith(("-", "@")) else path


def _holds(path: str, data: bytes) -> bool:
    """Whether clang can read `data` from there. It passes the last part of the name on, where `@` is special."""
    with suppress(OSError, ValueError):
        is_plain = os.path.isfile(path) and not Path(path).name.startswith("@")  # noqa: PTH113
        return is_plain and not path.startswith(("/dev/", "/proc/")) and Path(path).read_bytes() == data
    return False

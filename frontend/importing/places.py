"""What debug information says of the user's own code: where instructions and functions are, and what variables hold."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import PurePath
from typing import NamedTuple

from loomlog.diagnostics import Span
from loomlog.files.source_spans import SourceFiles
from loomlog.frontend.llvm.ir import Function, Instruction, Module, Value
from loomlog.frontend.llvm.places import DebugLocations
from loomlog.frontend.llvm.words import items, without_strings
from loomlog.frontend.subject import Frames

_SUBPROGRAM = re.compile(r" !dbg (!\d+)")
_WHOLE_VALUE = re.compile(r"!DIExpression\((?:DW_OP_constu, \d+, DW_OP_swap, DW_OP_xderef)?\)")  # in any address space


class Variable(NamedTuple):
    name: str
    span: Span | None


def subprogram_of(function: Function) -> str:
    return found[1] if (found := _SUBPROGRAM.search(without_strings(function.header))) else ""


class Places:
    """A file whose whole path matches one of the `libraries` is not the user's."""

    def __init__(self, files: SourceFiles, libraries: Sequence[str]) -> None:
        self._files, self._libraries = files, [re.compile(pattern) for pattern in libraries]
        self.of_frames, self._is_own = cache(self._of_frames), cache(self._in_no_library)

    def _in_no_library(self, folder: str, file: str) -> bool:
        return not any(pattern.fullmatch(str(PurePath(folder, file))) for pattern in self._libraries)

    def _of_frames(self, frames: Frames) -> Span | None:
        """The innermost that is in the user's code, or else the outermost."""
        with_lines = [frame for frame in frames if frame.line]
        own = [frame for frame in with_lines if self._is_own(frame.folder, frame.file)] or with_lines[-1:]
        return self._files.span(own[0]) if own else None

    def of_function(self, debug: DebugLocations, function: Function) -> Span | None:
        return self._declared(debug, subprogram_of(function))

    def _declared(self, debug: DebugLocations, node: str) -> Span | None:
        fields = debug.fields(node)
        frame = debug.frame_in(node, int(fields.get("line", 0)), 0)
        return self._files.span_of_name(frame, fields.get("name", "")) if frame and frame.line else None

    def variables(self, module: Module, debug: DebugLocations, function: Function) -> dict[Value, Variable]:
        """The first variable that each value is, or is the address of. An argument is only ever its parameter."""
        subprogram, found = subprogram_of(function), dict[Value, Variable]()
        if not subprogram:
            return found
        parameters: dict[str, str] = {}
        for value, node in _described(function):
            fields = debug.fields(node)
            frame = debug.frame_in(node, 0, 0)
            if not (fields.get("name") and frame):
                continue
            is_parameter = "arg" in fields and fields["scope"] == subprogram
            if value in function.arguments:
                if is_parameter and parameters.setdefault(node, value.name) == value.name and value not in found:
                    found[value] = Variable(fields["name"], self._declared(debug, node))
            elif value not in found and self._is_own(frame.folder, frame.file):
                found[value] = Variable(fields["name"], self._declared(debug, node))
        return self._by_position(module, debug, function) | found

    def _by_position(self, module: Module, debug: DebugLocations, function: Function) -> dict[Value, Variable]:
        """For an argument that nothing uses. The ABI may have split or added some, and then positions say nothing."""
        subprogram = debug.fields(subprogram_of(function))
        retained = items(module.definitions.get(subprogram.get("retainedNodes", ""), "!{}").partition("!")[2])
        nodes = {
            int(fields["arg"]): node for node in retained if {"arg", "name"} <= (fields := debug.fields(node)).keys()
        }
        if sorted(nodes) != list(range(1, len(function.arguments) + 1)):
            return {}
        return {
            argument: Variable(debug.fields(nodes[at])["name"], self._declared(debug, nodes[at]))
            for at, argument in enumerate(function.arguments, 1)
        }


def _described(function: Function) -> Iterator[tuple[Value, str]]:
    """Each value that a debug record gives for the whole of a variable, and the node of that."""
    for record in function.instructions():
        if record.is_record and record.operands:
            yield from _in_record(record)


def _in_record(record: Instruction) -> Iterator[tuple[Value, str]]:
    text = "%_".join(record.texts)
    fields = items(text[text.index("(") :])
    if fields[0].endswith("%_") and fields[2:] and _WHOLE_VALUE.fullmatch(fields[2]):
        yield record.operands[0], fields[1]
    if record.opcode == "#dbg_assign" and fields[4].endswith("%_") and all(map(_WHOLE_VALUE.fullmatch, fields[2::3])):
        yield record.operands[-1], fields[1]

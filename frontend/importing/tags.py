"""Carries the names and places of the user's IR through LLVM's passes.

Each value is renamed to its number in a table. An instruction without a debug location gets one, whose line is such a
number. Passes keep at least one of the two, and a value that they derive from another has that one's name in its own.
"""

import re
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from loomlog.diagnostics import Span
from loomlog.frontend.importing.places import Places, subprogram_of
from loomlog.frontend.llvm.ir import Function, Instruction, Module, Value
from loomlog.frontend.llvm.places import DebugLocations
from loomlog.frontend.llvm.targets import parameters_in
from loomlog.frontend.llvm.words import plain_name

_FILE = "<loomlog>"
_TAG = re.compile(r"%tag\.(\d+)_(?P<copy>(?:\d*\.i)*\d*$)?")
_MLIR_NAME = re.compile(r"[-\w$.]+", re.ASCII)
_VERSION = '!{i32 2, !"Debug Info Version", i32 3}'


class _Tagged(NamedTuple):
    name: str
    span: Span | None


class Origins(NamedTuple):
    """Of one function: the place of it and of each instruction and value, and the names that the user gave."""

    spans: dict[Function | Instruction | Value, Span]
    names: dict[Value, str]


class Tags:
    """Tags the `functions` of `module`, which have spans. So do their parts, if the user has written the IR."""

    def __init__(self, module: Module, functions: Sequence[Function], places: Places) -> None:
        self._places, self._table = places, [_Tagged("", None)]  # a line of 0 is none
        self._functions = {function.name: function.span for function in functions}
        numbers = [int(name[1:]) for name in module.definitions if name[0] == "!" and name[1:].isdigit()]
        self._module, self._nodes = module, count(max(numbers, default=0) + 1)
        self._file = self._node(f'!DIFile(filename: "{_FILE}", directory: "")')
        self._unit = self._node(f"distinct !DICompileUnit(language: DW_LANG_C, file: {self._file})")
        module.parts.append(f"!llvm.dbg.cu = !{{{self._unit}}}")
        if not any('!"Debug Info Version"' in definition for definition in module.definitions.values()):
            module.parts.append(f"!llvm.module.flags = !{{{self._node(_VERSION)}}}")
        for function in functions:
            self._tag(function)

    def _node(self, definition: str) -> str:
        self._module.definitions[name := f"!{next(self._nodes)}"] = definition
        self._module.parts.append(f"{name} = {definition}")
        return name

    def _tag(self, function: Function) -> None:
        if has_lines := bool(subprogram := subprogram_of(function)):
            scope = self._node(f"!DILexicalBlockFile(scope: {subprogram}, file: {self._file}, discriminator: 0)")
        else:
            fields = f"file: {self._file}, type: !DISubroutineType(types: !{{}}), unit: {self._unit}"
            scope = self._node(f"distinct !DISubprogram({fields}, spFlags: DISPFlagDefinition)")
            function.header = f"{function.header.removesuffix('{')}!dbg {scope} {{"
        can_rename = function.name not in self._module.with_block_addresses  # or its blocks' numbers would change
        for argument, words in reversed([*zip(function.arguments, parameters_in(function.header), strict=False)]):
            number = self._number(argument, argument.span)
            if can_rename:
                argument.name = f"%tag.{number}_"
                function.header = function.header[: words[-1][0]] + argument.name + function.header[words[-1][1] :]
        for block in function.blocks:
            block.instructions = [each for each in block.instructions if has_lines or not each.is_record]
            for instruction in (each for each in block.instructions if not each.is_record):
                number = self._number(instruction.result, instruction.span)
                if instruction.result and can_rename:
                    instruction.result.name = f"%tag.{number}_"
                instruction.metadata.pop("!llvm.loop", None)  # it may have locations of its own
                if not (has_lines and "!dbg" in instruction.metadata):
                    instruction.metadata["!dbg"] = self._node(f"!DILocation(line: {number}, scope: {scope})")

    def _number(self, value: Value | None, span: Span | None) -> int:
        self._table.append(_Tagged(plain_name(value.name) if value and span else "", span))
        return len(self._table) - 1

    def origins(self, module: Module, function: Function) -> Origins:
        """Of a function that was tagged, before or after the passes."""
        debug = DebugLocations(module)
        variables = self._places.variables(module, debug, function)
        has_lines = debug.fields(subprogram_of(function)).get("line", "0") != "0"
        own = self._functions[function.name]
        assert own
        origins = Origins({function: own}, {})

        def note(value: Value, is_phi: bool) -> Span | None:
            """Where it is declared, or else where it stands in the text."""
            tag, variable = _TAG.match(value.name), variables.get(value)
            tagged = self._table[int(tag[1])] if tag else self._table[0]
            is_same = tag and (is_phi or tag["copy"] is not None)
            if _MLIR_NAME.fullmatch(name := variable.name if variable else tagged.name if is_same else ""):
                origins.names[value] = name
            return (variable and variable.span) or (None if has_lines else tagged.span)

        for argument in function.arguments:
            origins.spans[argument] = note(argument, is_phi=False) or own
        last = own
        for block in function.blocks:
            waiting: list[Instruction] = []  # those without a place take that of the next
            for instruction in (each for each in block.instructions if not each.is_record):
                is_phi = instruction.opcode == "phi"
                declared = note(instruction.result, is_phi) if instruction.result else None
                frames = debug.frames(instruction)
                span = self._places.of_frames(tuple(frame for frame in frames if frame.file != _FILE))
                if is_phi or instruction.opcode == "alloca":
                    span = declared or span
                elif not (span or has_lines) and frames and frames[0].file == _FILE:
                    span = self._table[frames[0].line].span
                waiting.append(instruction)
                if span := span or declared:
                    origins.spans.update(dict.fromkeys(waiting, last := span))
                    waiting.clear()
            origins.spans.update(dict.fromkeys(waiting, last))
        return origins

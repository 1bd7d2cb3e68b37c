"""Reads the lines that `llvm-objdump -d` prints."""

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import PurePath

from loomlog.diagnostics import Frame, LoomlogError, Source, Span
from loomlog.frontend.subject import Frames

_LINE = re.compile(
    r"""^(?:
        [ \t]*+(?P<code>(?:[a-z]|\.(?=[a-z]))[a-z0-9_]*+(?:[ \t][^/;\n]*+(?>/\*[^\n]*?\*/[^/;\n]*+)*+)?)
            (?://[ ]*+(?P<address>[0-9A-F]{12,16}):(?P<words>(?>[ ][0-9A-F]{2,8}\b)*+).*|//.*|;.*)?
      | (?:[0-9a-f]{8,16}[ ])?(?P<symbol><.*>):[ \t]*
      | Disassembly[ ]of[ ]section[ ](?P<section>.*):[ \t]*
      | ;[ ](?P<file>\S.*):(?P<line>[0-9]{1,9})[ \t]*
      | (?P<other>.*)
    )$""",
    re.VERBOSE | re.MULTILINE,
)
_FORMAT = re.compile(r"(?!; ).*:\s+file format (\S+)\s*")
_SKIPPED = re.compile(r"\s*(?:$|;|//|(?:[0-9a-f]+:\s+)?R_AMDGPU_)")  # comments and relocations
_FILE_NAME = re.compile(r"\S*[/\\].*|[^\s=(]+\.\w+")  # and not a line of source text that ends in `:1`


@dataclass(eq=False, slots=True)
class Decoded:
    """An instruction. One that someone added to the listing has no address."""

    text: str
    span: Span
    address: int | None
    words: list[str]
    symbols: list[Span]  # those just before it, each with its `<` and `>`
    frames: Frames

    @property
    def opcode(self) -> str:
        return self.text.split(None, 1)[0]

    @property
    def operands(self) -> list[str]:
        return [each.strip() for each in self.text[len(self.opcode) :].split(",")]


@dataclass
class Dump:
    sections: list[list[Decoded]] = field(default_factory=lambda: [[]])
    descriptors: list[Span] = field(default_factory=list)  # their lines, which `-D` prints
    has_heading: bool = False


def read_dump(source: Source, *, is_fresh: bool = False) -> Dump:
    """If it `is_fresh` from `-d`, all its sections are code, and an odd line is the rest of a symbol's name."""
    dump, symbols = Dump(), list[Span]()
    frames: Frames = ()
    section: str | None = None if re.search("(?m)^Disassembly of section", source.text) else ""  # None in headers
    for found in _LINE.finditer(source.text):
        code = (found["code"] or "").rstrip()
        place = (
            Span(source, found.start("code"), found.start("code") + len(code)) if code else Span(source, *found.span())
        )
        if "file format" in found[0] and (heading := _FORMAT.fullmatch(found[0])):
            _check_format(heading[1], place)
            dump.has_heading, section = True, section and None
        elif found["section"] is not None:
            dump.sections.append([])
            section, symbols, frames = found["section"], [], ()
        elif code.startswith((".amdhsa_", ".end_amdhsa_")):
            dump.descriptors.append(place)
        elif section is None or (not is_fresh and _is_data(section)):
            continue
        elif code or found[0].strip() == "...":  # which stands for zeros
            address = int(found["address"], 16) if found["address"] else None
            words = (found["words"] or "").split()
            dump.sections[-1].append(Decoded(code or ".zero 8", place, address, words, symbols, frames))
            symbols = []
        elif found["symbol"]:
            symbols.append(Span(source, *found.span("symbol")))
        elif found["file"]:
            frames = (
                (Frame("", found["file"], int(found["line"]), 0),) if _FILE_NAME.fullmatch(found["file"]) else frames
            )
        elif not is_fresh and not _SKIPPED.match(found["other"]):
            message = "expected an instruction or a symbol, as `llvm-objdump -d` prints them"
            raise LoomlogError("syntax", message, place)
    dump.sections = [each for each in dump.sections if each]
    _shorten_files([each for section in dump.sections for each in section])
    return dump


def _is_data(section: str) -> bool:
    """`-D` decodes those too."""
    prefixes = (".rodata", ".data", ".bss", ".note", ".dyn", ".debug", ".rel", ".got", ".AMDGPU.", ".llvm", ".gnu.")
    return section.startswith(prefixes) or section in (".hash", ".comment", ".symtab", ".strtab", ".shstrtab", ".group")


def _check_format(format: str, place: Span) -> None:
    if "amdgpu" not in format.lower():
        advice = "give loomlog the executable or library itself, and it finds the GPU's code"
        raise LoomlogError("unsupported", f"this is a listing of {format}, not of AMDGPU code", place, help=advice)


def _shorten_files(instructions: list[Decoded]) -> None:
    """To the bare name that assembly has, unless two files share it."""
    paths = {frame.file for each in instructions for frame in each.frames}
    uses = Counter(PurePath(path).name for path in paths)
    parts = {path: os.path.split(path) if uses[PurePath(path).name] == 1 else ("", path) for path in paths}
    for each in instructions:
        each.frames = tuple([Frame(*parts[frame.file], frame.line, 0) for frame in each.frames])

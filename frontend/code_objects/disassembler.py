"""Writes a code object as assembly, with the help of LLVM's tools."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import yaml

from loomlog.diagnostics import LoomlogError, Source
from loomlog.frontend.assembly import tools
from loomlog.frontend.assembly.disassembly import Section, Writer
from loomlog.frontend.assembly.objdump import Decoded, read_dump
from loomlog.frontend.assembly.statements import quoted
from loomlog.frontend.code_objects import elf
from loomlog.frontend.code_objects.contents import CodeSection, Contents, Scalars, read_contents
from loomlog.frontend.code_objects.descriptors import WAVE_SIZE_32
from loomlog.frontend.code_objects.inlined_calls import Unit, units_of
from loomlog.frontend.code_objects.line_tables import give_frames
from loomlog.frontend.code_objects.processors import DECODED_AS

_LIMITS = tools.Limits(printed_bytes=256 << 20, memory_bytes=4 << 30, seconds=300)


def disassemble(name: str, data: bytes) -> Source:
    contents = read_contents(name, data)
    code = _decoded(name, data, contents)
    if contents.has_line_table:
        give_frames(_printed("llvm-dwarfdump", ["--debug-line"], name, data), _units(name, data), contents, code)
    symbols = [symbol for section in contents.sections.values() for symbol in section.functions]
    writer = Writer(name, code.values(), reserved=[symbol.name for symbol in symbols])
    sizes = {f"\t.size {quoted(symbol.name)}, .-{quoted(symbol.name)}": symbol.size for symbol in symbols}
    lines = [f'\t.amdgcn_target "amdgcn-amd-amdhsa--{contents.processor}"', "\t.text"]
    for number, instructions in code.items():
        section = Section(instructions)
        for line in writer.lines(section, _functions(section, contents.sections[number], contents)):
            lines.append(line.text)
            if size := sizes.get(line.text):
                lines += ["; Function info:", f"; codeLenInByte = {size}"]
    return Source(f"{name} (disassembly)", "\n".join([*lines, *_described(contents)]) + "\n")


def _printed(tool: str, flags: Sequence[str], name: str, data: bytes) -> str:
    program = tools.require(tool, f"reading the code object {name}")
    printed = tools.run([program, *flags, "-"], _LIMITS, data)
    if printed.exceeded:
        raise LoomlogError("limit", f"`{tool}` takes more than {printed.exceeded} for {name}")
    if printed.status or "not a recognized processor" in printed.errors:
        cause = printed.errors.strip().partition("\n")[0] or f"it ended with status {printed.status}"
        advice = "a recent processor needs a recent LLVM; otherwise the file may be damaged"
        raise LoomlogError("code-object", f"{program} cannot read {name}", notes=[cause], help=advice)
    return printed.output


def _units(name: str, data: bytes) -> dict[int, Unit]:
    """The types of a library can be too many to print. Its code is still read, and only lacks the calls."""
    try:
        return units_of(_printed("llvm-dwarfdump", ["--debug-info", "--verbose"], name, data))
    except LoomlogError:
        return {}


def _decoded(name: str, data: bytes, contents: Contents) -> dict[int, list[Decoded]]:
    """The instructions of each section. The same bits name `vcc` or `vcc_lo`, by the kernel's wave size."""

    def sections(is_wave_32: int | None) -> dict[int, list[Decoded]]:
        flags = ["-d", "-z", f"--mcpu={DECODED_AS.get(contents.processor, contents.processor)}"]
        flags += ["--mattr=+wavefrontsize64"] * (is_wave_32 == 0)
        if contents.processor.startswith(("gfx11", "gfx12")):  # or the high half of a register is not decoded
            flags += ["--mattr=+real-true16"]
        dump = read_dump(Source(f"{name} (llvm-objdump)", _printed("llvm-objdump", flags, name, data)), is_fresh=True)
        if len(dump.sections) != len(contents.sections):
            raise elf.damaged(name, "`llvm-objdump` finds other sections of code than its table has")
        found = zip(contents.sections, dump.sections, strict=True)
        return {number: [each for each in section if each.address is not None] for number, section in found}

    modes = {kernel: figures.get(WAVE_SIZE_32) for kernel, figures in contents.descriptors.items()}
    usual, *others = [mode for mode, _ in Counter(modes.values()).most_common()] or [None]
    code = sections(usual)
    for mode in others:
        for number, instructions in sections(mode).items():
            starts = {each.address: each.name for each in contents.sections[number].functions}
            texts, kernel = {}, None
            for each in instructions:
                if modes.get(kernel := starts.get(each.address or 0, kernel) or "", usual) == mode:
                    texts[each.address] = each.text
            for each in code[number]:
                each.text = texts.get(each.address, each.text)
    return code


def _functions(section: Section, stated: CodeSection, contents: Contents) -> dict[int, str | None]:
    """By the index of their first instructions. Code beyond a function's size is one whose symbol was stripped."""
    symbols = sorted(stated.functions, key=lambda each: (each.address, each.name in contents.descriptors))
    if not symbols:
        return {index: section.code[index].symbols[0].text[1:-1] for index in section.likely_functions()}
    starts: dict[int | None, str | None] = {}
    for symbol, following in pairwise([*symbols, None]):
        assert symbol
        if symbol.size and (not following or symbol.address + symbol.size < following.address):
            starts[section.index_at(symbol.address + symbol.size)] = None
        starts[section.index_at(symbol.address)] = symbol.name
    return {index: name for index, name in starts.items() if index is not None}


def _described(contents: Contents) -> Iterator[str]:
    yield "\t.rodata"
    for kernel, figures in contents.descriptors.items():
        yield f"\t.amdhsa_kernel {quoted(kernel)}"
        yield from (f"\t\t{directive} {value}" for directive, value in figures.items())
        yield "\t.end_amdhsa_kernel"
    yield "\t.amdgpu_metadata"
    yield "---\namdhsa.kernels:" + " []" * (not contents.kernels)
    for kernel_fields in contents.kernels:
        for position, (key, value) in enumerate(kernel_fields.items()):
            yield f"  {' ' if position else '-'} {_scalar(key)}: {_in_one_line(value)}"
    yield "...\n\t.end_amdgpu_metadata"


def _in_one_line(value: int | str | Scalars | list[int | Scalars]) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_in_one_line, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_scalar(key)}: {_scalar(each)}" for key, each in value.items()) + "}"
    return _scalar(value)


def _scalar(value: int | str) -> str:
    """On one line, and with nothing that an assembler would take for a comment."""
    if isinstance(value, int) or (quoted(value) == value):
        return str(value).lower() if isinstance(value, bool) else str(value)
    return yaml.dump(value, default_style='"', width=float("inf")).rstrip("\n")

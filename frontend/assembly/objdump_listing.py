"""Reads a listing of `llvm-objdump` as the assembly that it stands for."""

from typing import NamedTuple

from loomlog.diagnostics import LoomlogError, Source
from loomlog.frontend.assembly.derived import Line, parse_derived
from loomlog.frontend.assembly.disassembly import Section, Writer
from loomlog.frontend.assembly.ending import runs_on
from loomlog.frontend.assembly.listing import Listing
from loomlog.frontend.assembly.objdump import read_dump

_NOT_IN_THE_DESCRIPTOR = ".amdhsa_next_free_sgpr"  # the disassembler makes up a number


class Dumped(NamedTuple):
    listing: Listing
    first_words: dict[str, int]  # of each instruction's encoding


def parse_dump(source: Source) -> Dumped:
    dump, lines = read_dump(source), list[Line]()
    writer = Writer(source.name, dump.sections)
    for section in map(Section, dump.sections):
        lines += writer.lines(
            section, {index: section.code[index].symbols[0].text[1:-1] for index in section.likely_functions()}
        )
    lines += [Line(span.text, span) for span in dump.descriptors if not span.text.startswith(_NOT_IN_THE_DESCRIPTOR)]
    listing = parse_derived(source, lines)
    if dump.has_heading and runs_on(last := listing.functions[-1]):
        message = f"`{last.name}` does not end with `s_endpgm` or a jump: is the file cut short?"
        advice = "for an excerpt, leave out the line with the `file format`"
        raise LoomlogError("syntax", message, dump.sections[-1][-1].span, "it ends here", help=advice)
    encoded = (each for section in dump.sections for each in section if each.words)
    return Dumped(listing, {each.text: int(each.words[0], 16) for each in encoded})

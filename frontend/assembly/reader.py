"""Reads assembly in any of its forms, and settles its processor. Compiler output starts no tool."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from loomlog.diagnostics import Diagnostic, Label, LoomlogError, Source
from loomlog.files import Clash, read_regular_file
from loomlog.frontend.assembly.includes import Reader
from loomlog.frontend.assembly.listing import Instruction, Listing
from loomlog.frontend.assembly.parser import NotPlain, parse
from loomlog.frontend.signatures import is_objdump_listing

_NUMBER = r"(?:0[xX][0-9a-fA-F]++|[0-9]++)"
_SYMBOLIC_INDEX = re.compile(r"\b(?:[vsa]|acc|ttmp)\s*\[(?!\s*[0-9]++\s*(?::\s*[0-9]++\s*)?\])")
_WAIT = re.compile(r"s_wait(?:cnt|\w*cnt)")
_LITERAL_COUNTS = re.compile(rf"(?>[\s,&]|\w++\(\s*{_NUMBER}\s*\)|(?:null|s[0-9]++)\b)*+{_NUMBER}?\s*")


class Read(NamedTuple):
    listing: Listing
    remarks: list[Diagnostic]  # what had to be assumed or left as it is


def read(source: Source, target: str | None = None, read_included: Reader = read_regular_file) -> Read:
    """`target` is the processor to prefer if the text names none."""
    if is_objdump_listing(source.text):
        from loomlog.frontend.assembly.objdump_listing import parse_dump

        listing, first_words = parse_dump(source)
        return _settled(listing, target, first_words)
    try:
        listing = parse(source)
    except NotPlain as error:
        place = error.diagnostic.labels[0].span
        return _expanded(source, target, read_included, f"`{place.text.split()[0]}`", Label(place))
    remarks = []
    if symbolic := _first_symbolic(listing):
        try:
            return _expanded(source, target, read_included, "working out this operand", Label(symbolic.span))
        except Clash:
            raise
        except LoomlogError as error:
            cause = error.diagnostic
            message = f"the symbols in the operands of {source.name} are not worked out"
            remarks.append(Diagnostic("remark", "not-expanded", message, cause.labels, [cause.message], cause.help))
    if listing.processor:
        return Read(listing, remarks)
    return Read(listing, remarks + _settled(listing, target, {}).remarks)


def _first_symbolic(listing: Listing) -> Instruction | None:
    """The first with a symbol or an expression for a register's index or a wait's count."""
    for function in listing.functions:
        for each in (each for block in function.blocks for each in block.instructions):
            if "[" in each.operands and _SYMBOLIC_INDEX.search(each.operands):
                return each
            if _WAIT.fullmatch(each.opcode) and not _LITERAL_COUNTS.fullmatch(each.operands):
                return each
    return None


def _expanded(source: Source, target: str | None, read_included: Reader, purpose: str, place: Label) -> Read:
    from loomlog.frontend.assembly import assembler, tools
    from loomlog.frontend.assembly.expansion import expand

    if not (program := tools.find(assembler.NAME)):
        raise LoomlogError.of(replace(tools.missing(assembler.NAME, purpose).diagnostic, labels=[place]))
    listing, objection = expand(program, source, target, read_included)
    return Read(listing, _assumed(listing, objection))


def _settled(listing: Listing, target: str | None, first_words: Mapping[str, int]) -> Read:
    """Of a text that names no processor."""
    from loomlog.frontend.assembly import assembler, processors, tools

    program = tools.find(assembler.NAME)
    found, objection = processors.fitting(program, listing, target, first_words) if program else (None, None)
    listing.processor = found or target
    if listing.processor:
        return Read(listing, _assumed(listing, objection) if found else [])
    cause = "no processor has all its instructions" if program else f"there is no `{assembler.NAME}` to find one"
    message, labels = f"{listing.source.name} names no target, and {cause}", [objection] if objection else []
    return Read(listing, [Diagnostic("remark", "target", message, labels, help="give `--target`")])


def _assumed(listing: Listing, objection: Label | None) -> list[Diagnostic]:
    """The preferred processor goes without saying."""
    message = f"{listing.source.name} names no target, so {listing.processor} is assumed, which takes it"
    return [Diagnostic("remark", "target", message, [objection], help="choose with `--target`")] if objection else []

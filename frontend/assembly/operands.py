"""Reads the text after a mnemonic: registers, numbers and modifiers. Nothing here knows an instruction."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple, TypeVar

from loomlog.frontend.assembly.statements import STRING

Item = TypeVar("Item")

PAIRS = {name: (f"{name}_lo", f"{name}_hi") for name in ("vcc", "exec", "flat_scratch", "xnack_mask", "tba", "tma")}
_NAMED: dict[str, tuple[str, ...]] = {
    **PAIRS,
    **{half: (half,) for pair in PAIRS.values() for half in pair},
    **dict.fromkeys(("scc", "src_scc"), ("scc",)),
    **dict.fromkeys(("null", "off"), ()),
    "m0": ("m0",),
}
_ZERO_TESTS = {f"{prefix}{mask}z": mask for prefix in ("", "src_") for mask in ("vcc", "exec")}
_FILE_SIZES = {"v": 256, "a": 256, "s": 106, "ttmp": 16}
_WIDEST = 32
_FILE = "(?:v|s|a|acc|ttmp)"
_END = r"(?![\w.$@])"
_MODIFIER = re.compile(
    rf"""{STRING}
      | (?<![\w.$@:\[(])([a-z][a-z_]++|(?!{_FILE}[0-9]|m0)[a-z][a-z0-9_]++)(?![\w.$@\[])
      | [:(]\s*+([A-Z][A-Z0-9_]*+){_END}""",
    re.VERBOSE,
)
_TOKEN = re.compile(
    rf"""(?P<file>{_FILE})(?:(?P<number>[0-9]++)|\s*+\[(?P<range>[^\]]*+)\]?)(?P<half>\.[lh])?{_END}
      | (?:abs|neg|sext|lit|lit64)\s*+\(
      | (?P<key>[a-z]\w*+)\s*+(?::\s*+(?P<value>\[[^\]]*+\]?|-?\s*+[\w.$]*+(?:\([^)]*+\)?)?)|\((?P<inner>[^)]*+)\)?)
      | (?P<atom>[\w.$@\\]++(?:(?<=[0-9.][eE])[-+][0-9]++)?|{STRING}|'(?:\\.|.)')
      | (?P<sign>\S)""",
    re.VERBOSE,
)
_INTEGER = re.compile(r"\s*+([-+]?)\s*+(?:(0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}|[1-9][0-9]{0,19})|(0[0-7]{0,22}))\s*")


class Operand(NamedTuple):
    kind: Literal["registers", "integer", "expression", "unresolved"]  # the last: registers, but which is not known
    registers: tuple[str, ...] = ()
    is_half: bool = False
    value: int = 0


class Operands(NamedTuple):
    positional: tuple[Operand, ...]
    named: tuple[tuple[str, int | None], ...]  # `word:N` and `word(N)`, with None if N is no literal
    words: tuple[str, ...]
    masks: tuple[str, ...]  # those that are tested as a whole, as by `vccz`


def modifiers(text: str) -> list[str]:
    return [word or value for word, value in _MODIFIER.findall(text) if word or value]


def integer(text: str) -> int | None:
    """The assembler's numbers have 64 bits."""
    if not (found := _INTEGER.fullmatch(text)):
        return None
    size = int(found[2], 0) if found[2] else int(found[3], 8)
    return None if size >> 64 else ((-size if found[1] == "-" else size) + 2**63) % 2**64 - 2**63


def read_operands(text: str) -> Operands:
    positional, named, words, masks = zip(*map(_read_piece, _pieces(text)), strict=True)
    return Operands(_joined(positional), _joined(named), _joined(words), _joined(masks))


def _joined(parts: tuple[tuple[Item, ...], ...]) -> tuple[Item, ...]:
    return tuple([item for part in parts for item in part])


def _pieces(text: str) -> Iterator[str]:
    """What stands between the commas that are outside all brackets."""
    depth, held = 0, []
    for part in text.split(","):
        depth += part.count("[") + part.count("(") - part.count("]") - part.count(")")
        held.append(part)
        if depth <= 0:
            yield ",".join(held)
            depth, held = 0, []
    if held:
        yield ",".join(held)


@lru_cache(maxsize=1 << 14)
def _read_piece(text: str) -> Operands:
    """Commas are optional, so a piece may hold several operands. Only modifiers follow a modifier."""
    positional: list[Operand] = []
    named: list[tuple[str, int | None]] = []
    masks: list[str] = []
    signs, list_start = "", None
    for token in _TOKEN.finditer(text):
        atom, sign = token["atom"], token["sign"]
        if key := token["key"]:
            first = (token["value"] or token["inner"] or "").partition(",")[0]
            is_whole = not text[token.end() : token.end() + 8].lstrip().startswith(tuple("+-*/<>|"))
            named.append((key, integer(first) if is_whole else None))
        elif token[0] == "a16" and (named or (positional and len(positional[-1].registers) > 3)):
            continue  # here it is the modifier of an image instruction
        elif token["file"] or atom in _NAMED:
            positional.append(_numbered(token) if token["file"] else Operand("registers", _NAMED[atom]))
        elif atom in _ZERO_TESTS:
            positional.append(Operand("registers"))
            masks.append(_ZERO_TESTS[atom])
        elif atom and not named:
            _add_atom(positional, signs, atom)
        elif sign == "[":
            list_start = len(positional)
        elif sign == "]" and list_start is not None:
            positional[list_start:], list_start = [_listed(positional[list_start:])], None
        signs = signs + sign if sign else ""
    return Operands(tuple(positional), tuple(named), tuple(modifiers(text)), tuple(masks))


def _add_atom(positional: list[Operand], signs: str, atom: str) -> None:
    """`signs` stand between it and what came before."""
    if positional and signs.strip("()") and positional[-1].kind in ("integer", "expression"):
        positional[-1] = Operand("expression")
    elif (value := integer(signs.strip("()") + atom)) is not None:
        positional.append(Operand("integer", value=value))
    elif not positional or not atom[0].islower():
        positional.append(Operand("expression"))


def _numbered(token: re.Match[str]) -> Operand:
    file = "a" if token["file"] == "acc" else token["file"]
    if token["number"]:
        first = last = int(token["number"]) if len(token["number"]) < 10 else None
    else:
        low, colon, high = token["range"].partition(":")
        first, last = integer(low), integer(high if colon else low)
    if first is None or last is None or not 0 <= first <= last < min(first + _WIDEST, _FILE_SIZES[file]):
        return Operand("unresolved")
    return Operand("registers", tuple([f"{file}{number}" for number in range(first, last + 1)]), bool(token["half"]))


def _listed(members: list[Operand]) -> Operand:
    registers = _joined(tuple(member.registers for member in members))
    return Operand("registers" if all(member.kind == "registers" for member in members) else "unresolved", registers)

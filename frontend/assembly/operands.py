"""Reads the text after a mnemonic: registers, numbers and modifiers. Nothing here knows an instruction."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from loomlog.frontend.assembly.modifiers import modifiers
from loomlog.frontend.assembly.statements import STRING

PAIRS = {name: (f"{name}_lo", f"{name}_hi") for name in ("vcc", "exec", "flat_scratch", "xnack_mask")}
_SPECIAL: dict[str, tuple[str, ...]] = {
    **PAIRS,
    **{half: (half,) for pair in PAIRS.values() for half in pair},
    **dict.fromkeys(("scc", "src_scc"), ("scc",)),
    **dict.fromkeys(("null", "off"), ()),
    "m0": ("m0",),
}
_ZERO_TESTS = {f"{prefix}{mask}z": f"{mask}_lanes" for prefix in ("", "src_") for mask in ("vcc", "exec")}
_SIZES = {"v": 256, "a": 256, "s": 106, "ttmp": 16}
_FILES = {file: tuple([f"{file}{number}" for number in range(size)]) for file, size in _SIZES.items()}
_WIDEST = 32
_SMALL = {str(number): number for number in range(256)}
_TOKEN = re.compile(
    rf"""(?P<file>v|s|a|acc|ttmp)(?:(?P<number>[0-9]++)|\s*+\[(?P<range>[^\]\[]*+)\]?)(?P<half>\.[lh])?(?![\w.$@])
      | (?P<key>(?!(?:abs|neg|sext|lit)\b)[a-z]\w*+)\s*+
        (?::\s*+(?P<value>\[[^\]]*+|-?[\w.$]*+(?:\([^()]*+\))?)(?P<continued>\s*+[-+*/%<>|&^])?|\((?P<inner>[^)]*+))
      | lit\s*+\(
      | (?P<sign>(?:abs|neg|sext)\s*+\(|[^\s\w.$@\\"'()])
      | (?P<atom>[\w.$@\\]++(?:(?<=[0-9.][eE])[-+][0-9]++)?|{STRING}|'\\?.')""",
    re.VERBOSE,
)
_INTEGER = re.compile(r"([-+]?)(?:(0x[0-9a-f]{1,16}|0b[01]{1,64}|[1-9][0-9]{0,19})|(0[0-7]{0,22}))u?l{0,2}")


class Operand(NamedTuple):
    """One that is "unresolved" names registers, but not by their numbers. One that is "keyed" is like `vmcnt(0)`."""

    kind: Literal["registers", "unresolved", "integer", "expression", "keyed"]
    registers: tuple[str, ...] = ()
    is_half: bool = False
    value: int = 0


class Operands(NamedTuple):
    positional: Sequence[Operand]
    keyed: Sequence[tuple[str, int | None]] = ()  # `word:N` and `word(N)`, with None if N is no literal
    words: tuple[str, ...] = ()
    tested: Sequence[str] = ()  # the masks that `vccz` and `execz` stand for


def read_operands(text: str) -> Operands:
    positional: list[Operand] = []
    keyed: list[tuple[str, int | None]] = []
    words: list[str] = []
    tested: list[str] = []
    for piece in map(read_piece, pieces_of(text)):
        positional += piece.positional
        if piece.words:
            keyed += piece.keyed
            words += piece.words
            tested += piece.tested
    return Operands(positional, keyed, tuple(words), tested)


def pieces_of(text: str) -> Iterable[str]:
    parts = text.split(",")
    return _rejoined(parts) if any(map(_opened, parts)) else parts


def integer(text: str) -> int | None:
    """The assembler's numbers have 64 bits."""
    if (small := _SMALL.get(text)) is not None:
        return small
    if not (found := _INTEGER.fullmatch(text.strip().lower())):
        return None
    size = int(found[2], 0) if found[2] else int(found[3], 8)
    return None if size >> 64 else ((-size if found[1] == "-" else size) + 2**63) % 2**64 - 2**63


def _rejoined(parts: list[str]) -> Iterator[str]:
    """What stands between the commas that are outside all brackets."""
    depth, held = 0, []
    for part in parts:
        depth += _opened(part)
        if depth > 0:
            held.append(part)
        else:
            yield ",".join([*held, part]) if held else part
            depth, held = 0, []
    if held:
        yield ",".join(held)


@lru_cache(maxsize=1 << 12)
def _opened(text: str) -> int:
    return text.count("[") + text.count("(") - text.count("]") - text.count(")")


@lru_cache(maxsize=1 << 12)
def read_piece(text: str) -> Operands:
    """Commas are optional, so a piece may hold several operands, and then modifiers."""
    if (alone := _TOKEN.fullmatch(text.strip())) and alone["file"]:
        return Operands((_numbered(alone),))
    positional: list[Operand] = []
    keyed: list[tuple[str, int | None]] = []
    tested: list[str] = []
    signs, list_start, is_among_modifiers = "", None, False
    for token in _TOKEN.finditer(text):
        file, atom, sign, key, inner = token.group("file", "atom", "sign", "key", "inner")
        if key:
            keyed.append((key, None if token["continued"] else integer((inner or token["value"] or "").split(",")[0])))
            is_among_modifiers |= inner is None
            positional += [] if is_among_modifiers else [Operand("keyed")]
        elif is_among_modifiers or (token[0] == "scc" and positional):
            pass  # `a16` and `scc` are modifiers too
        elif file:
            positional.append(_numbered(token))
        elif atom in _SPECIAL:
            positional.append(Operand("registers", _SPECIAL[atom]))
        elif atom in _ZERO_TESTS:
            positional.append(Operand("registers"))
            tested.append(_ZERO_TESTS[atom])
        elif atom:
            _add_atom(positional, signs, atom)
        elif sign == "[":
            list_start = len(positional)
        elif sign == "]" and list_start is not None:
            positional[list_start:], list_start = [_listed(positional[list_start:])], None
        signs = signs[:1] + sign if sign else ""
    return Operands(positional, keyed, tuple(modifiers(text)), tested)


def _add_atom(positional: list[Operand], signs: str, atom: str) -> None:
    """`signs` stand between it and what came before. A word that just follows an operand is a modifier."""
    if positional and signs and positional[-1].kind in ("integer", "expression"):
        positional[-1] = Operand("expression")
    elif (value := integer(signs + atom)) is not None:
        positional.append(Operand("integer", value=value))
    elif not positional or not atom[0].islower():
        positional.append(Operand("expression"))


def _numbered(token: re.Match[str]) -> Operand:
    file = _FILES["a" if token["file"] == "acc" else token["file"]]
    if token["number"]:
        first = last = int(token["number"]) if len(token["number"]) < 10 else None
    else:
        low, colon, high = token["range"].partition(":")
        first, last = integer(low), integer(high if colon else low)
    if first is None or last is None or not 0 <= first <= last < min(first + _WIDEST, len(file)):
        return Operand("unresolved")
    return Operand("registers", file[first : last + 1], bool(token["half"]))


def _listed(members: list[Operand]) -> Operand:
    registers = tuple([register for member in members for register in member.registers])
    return Operand("registers" if all(member.kind == "registers" for member in members) else "unresolved", registers)

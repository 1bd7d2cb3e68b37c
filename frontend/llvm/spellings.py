"""Rewrites what other LLVMs print, as Triton's do, into what LLVM 22 reads. Every line keeps its number."""

import math
import re
import struct
from collections.abc import Iterator
from contextlib import suppress

from loomlog.diagnostics import LoomlogError, Source, Span
from loomlog.frontend.llvm.descriptors import has_narrow_extents, with_wide_extents
from loomlog.frontend.llvm.words import NAME, blanked

_SUSPECT = re.compile(r"[-+ \t\n.](?:\d+\.|f0x|inf|[qs]?nan|async)")
_TOKEN = re.compile(
    rf"[%@!$#]{NAME}|(?<![-+\w.])(?:(?P<type>half|bfloat|float|double)|(?P<number>f0x[0-9A-Fa-f]+"
    r"|[-+]?\d+\.\d*(?:[eE][-+]?\d+)?|[-+](?:inf|qnan|s?nan\(0x[0-9A-Fa-f]+\))))(?![\w.:])"
)
# LLVM 22 takes these for overloads of other intrinsics, and aborts.
_WITHOUT_EQUIVALENT = re.compile(
    r"@llvm\.amdgcn\.[\w.]*(?:buffer\.load\.async\.lds|load\.async\.lds|load\.async\.to\.lds\.p)"
)
_FIELDS = {"half": (5, 10), "bfloat": (8, 7), "float": (8, 23), "double": (11, 52)}  # exponent and fraction bits
_LONGEST_INSTRUCTION = 2000


def for_llvm_22(source: Source) -> str:
    if (nul := source.text.find("\0")) >= 0:  # LLVM would drop what follows
        raise LoomlogError("syntax", "LLVM IR cannot have a NUL character", Span(source, nul, nul + 1))
    code = blanked(source.text, strings=True)
    pieces, done = list[str](), 0
    for suspect in _SUSPECT.finditer(code):
        if suspect.start() >= done:
            start, end = code.rfind("\n", 0, suspect.end()) + 1, code.find("\n", suspect.end())
            pieces.append(source.text[done:start])
            done = len(code) if end < 0 else end
            pieces += _rewritten_line(source, code, start, done)
    text = "".join([*pieces, source.text[done:]])
    return with_wide_extents(text) if has_narrow_extents(code) else text


def _type_before(code: str, end: int) -> str:
    """For an instruction that goes on from an earlier line."""
    tokens = _TOKEN.finditer(code, code.rfind("\n", 0, max(end - _LONGEST_INSTRUCTION, 0)) + 1, end)
    return ["double", *(token["type"] for token in tokens if token["type"])][-1]


def _rewritten_line(source: Source, code: str, start: int, end: int) -> Iterator[str]:
    """A number has the last floating-point type before it. `code` is the text without comments and strings."""
    type = ""
    for token in _TOKEN.finditer(code, start, end):
        type = token["type"] or type or (_type_before(code, token.start()) if token["number"] else "")
        if _WITHOUT_EQUIVALENT.match(token[0]):
            raise LoomlogError(
                "unsupported",
                f"LLVM 22 has no equivalent of `{token[0][1:]}`",
                Span(source, *token.span()),
                help="`report` takes the kernel's assembly, such as the `.amdgcn` file in Triton's cache",
            )
        if not token["number"] or (type == "double" and token[0][-1].isdigit() and token[0][0] != "f"):
            continue
        with suppress(OverflowError, struct.error):  # LLVM says what is wrong with it
            yield source.text[start : token.start()] + _spelling(_bits(token[0], type), type)
            start = token.end()
    yield source.text[start:end]


def _bits(text: str, type: str) -> int:
    exponent, fraction = _FIELDS[type]
    if text.startswith("f0x"):
        return int(text[3:], 16)
    sign, infinity = text.startswith("-") << exponent + fraction, (1 << exponent) - 1 << fraction
    if text.endswith("inf"):
        return sign | infinity
    if "nan" in text:
        return sign | infinity | ("snan" not in text) << fraction - 1 | int(text.partition("(")[2][:-1] or "0", 16)
    if not math.isfinite(number := float(text)):
        raise OverflowError
    bits = int.from_bytes(struct.pack(">e" if type == "half" else ">f", number))
    return bits + 0x7FFF + (bits >> 16 & 1) >> 16 if type == "bfloat" else bits


def _spelling(bits: int, type: str) -> str:
    if type == "float":  # written as the double of the same value
        is_finite = bits >> 23 & 0xFF != 0xFF
        widened = int.from_bytes(struct.pack(">d", *struct.unpack(">f", bits.to_bytes(4))))
        bits = widened if is_finite else bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29
    return {"half": f"0xH{bits:04X}", "bfloat": f"0xR{bits:04X}"}.get(type, f"0x{bits:016X}")

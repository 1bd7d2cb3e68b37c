"""The keywords, attributes and metadata of an instruction or a function, each with its text."""

import re
from collections.abc import Iterator
from functools import cache

from loomlog.frontend.llvm.ir import Function, Instruction, Module
from loomlog.frontend.llvm.promises import FAST, PLACES
from loomlog.frontend.llvm.reader import attributes_in, first_type
from loomlog.frontend.llvm.words import fields, unescaped, without_strings

_KEYWORD = re.compile(r"([a-z_]\w*)(?:\((.*)\)|=(.*))?", re.DOTALL)
_PAIR = re.compile(r'("[^"]*")(?:=("[^"]*"))?')
_NODE = re.compile(r'"[^"]*"|(!\d+)')
_ATTACHMENT = re.compile(r" (![-\w$.\\]+) (!\d+)")
_SYNTAX = ("to", "asm", "unwind")
_BEFORE_VALUE = ("align", "cc", "section", "partition", "gc")
_WITH_CONSTANTS = ("switch", "indirectbr", "invoke", "callbr", "landingpad")  # the reader leaves those in the text
_TRAILING_CONSTANTS = ("prefix", "prologue", "personality")


class Attributes:
    """Those of parameters and arguments are left out, and so is the place in the source."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._in_text, self._node = cache(self._read), cache(self._expanded)

    def of(self, op: Function | Instruction) -> dict[str, str]:
        if isinstance(op, Function):
            metadata = dict(_ATTACHMENT.findall(without_strings(op.header)))
            found = self._in_text(op.header.removesuffix("{"), "define")
        else:
            metadata, opcode = op.metadata, "call" if op.callee else op.opcode
            found = {} if opcode in _WITH_CONSTANTS else self._in_text("\0".join(op.texts), opcode)
        return found | {unescaped(kind[1:]): self._node(node) for kind, node in metadata.items() if kind not in PLACES}

    def _read(self, text: str, opcode: str) -> dict[str, str]:
        found = dict(_keywords(text, opcode))
        for word in attributes_in(self._module, text):
            if written := _PAIR.fullmatch(word) or _KEYWORD.fullmatch(word):
                name, *values = written.groups("")
                found[_plain(name)] = _plain("".join(values))
        return found | dict.fromkeys(FAST.split() if "fast" in found else (), "")

    def _expanded(self, node: str) -> str:
        """With the tuples that it names, where the options of a loop are."""

        def inner(reference: re.Match[str]) -> str:
            body = self._module.definitions.get(reference[1], "")
            return body if body.startswith("!{") else reference[0]

        return _NODE.sub(inner, self._module.definitions.get(node, node))


def _keywords(text: str, opcode: str) -> Iterator[tuple[str, str]]:
    """All bare words but the opcode and the types."""
    for field in fields(text):
        words, before = [text[slice(*word)] for word in field], ""
        for place, word, after in zip(field, words, [*words[1:], ""], strict=True):
            is_type = not first_type(text, [place]) or (before == "ptr" and word.startswith("addrspace("))
            if word in _TRAILING_CONSTANTS:
                return
            if not is_type and word != opcode and word not in _SYNTAX and (keyword := _KEYWORD.fullmatch(word)):
                yield keyword[1], _plain(after if word in _BEFORE_VALUE else keyword[2] or "")
            before = word


def _plain(text: str) -> str:
    return unescaped(text[1:-1]) if text.startswith('"') else text

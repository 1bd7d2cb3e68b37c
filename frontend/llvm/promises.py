"""The flags, attributes and metadata of an instruction, which all promise something about it."""

import re
from collections.abc import Callable, Container, Iterator
from functools import lru_cache
from typing import NamedTuple

from loomlog.frontend.llvm.ir import Instruction
from loomlog.frontend.llvm.reader import first_type, type_at
from loomlog.frontend.llvm.storage import Add
from loomlog.frontend.llvm.words import Word, fields

ALIGNMENT = re.compile(r"(?<=, align )\d+")

FAST = "reassoc nnan ninf nsz arcp contract afn"
_FLAGS = {*FAST.split(), "nuw", "nsw", "nusw", "inbounds", "exact", "disjoint", "nneg", "samesign"}
_LEADING_FAST = re.compile(r"^((?:\w*tail )?\w+) fast ")
PLACES = ("!dbg", "!DIAssignID")
_OPERAND = "\0"


class Promise(NamedTuple):
    name: str
    text: str
    place: Word  # in the instruction's texts, joined by `_OPERAND`


def observe(instruction: Instruction, add: Add) -> None:
    for name, text, _ in _written(*instruction.texts)[1]:
        add("promise", instruction, name, text)
    for kind, node in instruction.metadata.items():
        if kind not in PLACES:
            add("promise", instruction, kind, f"{kind} {node}")
    if instruction.opcode in ("load", "store") and (bytes := ALIGNMENT.search(instruction.texts[-1])):
        add("alignment", instruction, int(bytes[0]))


def flags_of(instruction: Instruction) -> list[str]:
    return [name for name, _, _ in _written(*instruction.texts)[1] if name in _FLAGS]


def text_with(instruction: Instruction, promises: Container[str]) -> str:
    """Its text with no other promises, and with a mark for each operand."""
    return _stripped(instruction, promises.__contains__).replace(_OPERAND, "_")


def keep_promises(instruction: Instruction, is_kept: Callable[[str], bool]) -> None:
    """Takes away the others. `or disjoint` is an addition, and is still one without its flag."""
    text = _stripped(instruction, is_kept)
    if instruction.texts[0].startswith("or disjoint ") and not is_kept("disjoint"):
        instruction.opcode, text = "add", "add" + text.removeprefix("or")
    instruction.texts = text.split(_OPERAND)
    attached = instruction.metadata.items()
    instruction.metadata = {kind: node for kind, node in attached if kind in PLACES or is_kept(f"{kind} {node}")}


def drop_promises(instruction: Instruction, texts: Container[str]) -> None:
    keep_promises(instruction, lambda text: text not in texts)


def _stripped(instruction: Instruction, is_kept: Callable[[str], bool]) -> str:
    text, promises = _written(*instruction.texts)
    for _, stated, (start, end) in reversed(promises):
        text = text if is_kept(stated) else text[: start - 1] + text[end:]
    return text


@lru_cache(4096)
def _written(*texts: str) -> tuple[str, list[Promise]]:
    """The joined text, with `fast` spelt out, and the promises in it. A call has them only if it is to an intrinsic."""
    text = _LEADING_FAST.sub(rf"\1 {FAST} ", _OPERAND.join(texts))
    words = [word for field in fields(text) for word in field]
    spelt = [text[slice(*word)] for word in words]
    if "call" in spelt[:2]:
        return text, list(_of_call(text, words[spelt.index("call") + 1 :]))
    count = next((position for position, word in enumerate(spelt[1:]) if word not in _FLAGS), 0)
    return text, list(_attributes(text, words[1 : count + 1], ""))


def _of_call(text: str, words: list[Word]) -> Iterator[Promise]:
    callee = next((position for position, word in enumerate(words) if text.startswith("@llvm.", word[0])), None)
    if callee is None:
        return
    yield from _attributes(text, words[: first_type(text, words)], "")
    start, end = words[callee]
    for position, argument in enumerate(fields(text, text.index("(", start) + 1, end - 1)):
        if text[slice(*argument[-1])] == _OPERAND and not text.startswith("metadata", argument[0][0]):
            yield from _attributes(text, argument[type_at(text, argument, 0)[1] : -1], f"operand {position} ")
    yield from _attributes(text, [word for word in words[callee:] if text.startswith("#", word[0])], "")


def _attributes(text: str, words: list[Word], prefix: str) -> Iterator[Promise]:
    remaining = iter(words)
    for start, end in remaining:
        name = text[start:end].partition("(")[0]
        end = next(remaining)[1] if text[start:end] == "align" else end
        yield Promise(name, prefix + text[start:end], (start, end))

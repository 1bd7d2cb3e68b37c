"""Reads a module as LLVM prints it: verified, and with one instruction to a line."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from loomlog.frontend.llvm.ir import Block, Function, Instruction, Module, Value
from loomlog.frontend.llvm.words import NAME, SIGNATURE, Word, fields, plain_name, without_strings

_DEFINITION = re.compile(rf"(?:attributes )?([%@!#]{NAME}) = (.*)")
_DATA_LAYOUT = re.compile(r'^target datalayout = "(.*)"$', re.MULTILINE)
_BLOCK_ADDRESS = re.compile(rf"blockaddress\((@{NAME})")
_LABEL = re.compile(rf"({NAME}):")
_RESULT = re.compile(rf" *(?:(%{NAME}) = )?")
_OPCODE = re.compile(r"(?:(?:must|no)?tail )?([#\w]+)")
_ATTACHMENTS = re.compile(r"(?:, ![-\w$.\\]+ !\d+)+$")
_LOCAL = re.compile(rf'"[^"]*"|(%{NAME})')
_PLAIN_LOCAL, _ANY_NAME = re.compile(r"(%[-\w$.]+)"), "%_"
_TYPE = re.compile(r"i\d+$|(?:ptr|half|bfloat|float|double|\w*fp\d+|void|label|metadata|token)$|[<\[{%]|target\(")
_CALLEE = re.compile(rf'([@%]{NAME}|"[^"]*")\(')
OVERLOADS = re.compile(r"(?:\.(?:(?:v\d+)?(?:[ifp]\d+|bf16)|sl?_\w+))+$")
_AFTER_VALUE = re.compile(r"(?:to|unordered|monotonic|acquire|release|acq_rel|seq_cst)$|syncscope\(")
_EXPRESSION = re.compile(
    r"(?:getelementptr|addrspacecast|bitcast|inttoptr|ptrtoint|ptrtoaddr|trunc|add|sub|xor|splat|extractelement"
    r"|insertelement|shufflevector|ptrauth|dso_local_equivalent|no_cfi)$"
)
_BINARY = re.compile(r"f?(?:add|sub|mul)$|[usf](?:div|rem)$|(?:shl|lshr|ashr|and|or|xor|icmp|fcmp)$")
_UNTYPED = ("switch", "indirectbr", "invoke", "callbr", "landingpad", "fence")

Slot = tuple[int, int, str]  # where an operand starts and ends, and its type


class _Shape(NamedTuple):
    opcode: str
    texts: list[str]
    operands: list[tuple[str, str]]  # each with its type
    type: str
    callee: str
    names: int  # how many of the operands are `_ANY_NAME`


def read_module(text: str) -> Module:
    module = Module(data_layout=data_layout_of(text))
    module.with_block_addresses.update(map(plain_name, _BLOCK_ADDRESS.findall(text)))
    lines = text.split("\n")[:-1]
    for line in lines:
        if line[:1] in "%@!a" and (definition := _DEFINITION.match(line)):
            module.definitions[definition[1]] = definition[2]
    remaining, is_unknown = iter(lines), False
    for line in remaining:
        if line.startswith("define "):
            module.parts.append(_FunctionReader(module).read(line, remaining))
            continue
        module.parts.append(line)
        is_unknown |= line == "; Unknown intrinsic"
        if line.startswith("declare ") and (signature := SIGNATURE.match(line)):
            module.declarations[signature[1]] = line
            if is_unknown:
                module.unknown_intrinsics.add(signature[1])
            is_unknown = False
    return module


def read_instruction(module: Module, text: str) -> Instruction:
    """One whose operands are all constants."""
    return _FunctionReader(module).instruction(text)


def data_layout_of(printed: str) -> str:
    return stated[1] if (stated := _DATA_LAYOUT.search(printed)) else ""


def attributes_in(module: Module, line: str) -> list[str]:
    """The words of the attribute groups that a definition, declaration or call names."""
    groups = (module.definitions.get(name, "{}") for name in re.findall(r" (#\d+)\b", without_strings(line)))
    return [group[slice(*word)] for group in groups for words in fields(group, 1, len(group) - 1) for word in words]


class _FunctionReader:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._locals: dict[str, Value] = {}
        self._constants: dict[tuple[str, str], Value] = {}
        self._shape = cache(self._split)

    def read(self, header: str, lines: Iterator[str]) -> Function:
        signature = SIGNATURE.match(header)
        assert signature
        function = Function(plain_name(signature[1]), header, [], [], [], attributes_in(self._module, header))
        (_, end), *_ = fields(header, signature.start(1))[0]
        for words in fields(header, signature.end(), end - 1):
            if len(words) > 1:  # not `...`
                name = header[slice(*words[-1])]
                self._locals[name] = Value(name, type_at(header, words, 0)[0])
                function.arguments.append(self._locals[name])
                function.argument_attributes.append([header[slice(*word)] for word in words[1:-1]])

        bodies: dict[str, list[str]] = {}
        body: list[str] = []
        for line in iter(lines.__next__, "}"):
            if line.startswith(("   ", "  ]")) and not line.startswith("    #"):
                body[-1] += f"\n{line}"
            elif line.startswith(" "):
                if not bodies:
                    body = bodies[f"%{sum(argument.name[1].isdigit() for argument in function.arguments)}"] = []
                body.append(line)
            elif label := _LABEL.match(line):
                body = bodies[f"%{label[1]}"] = []
        function.blocks = [Block(name, "label") for name in bodies]
        self._locals |= {block.name: block for block in function.blocks}
        for block, body in zip(function.blocks, bodies.values(), strict=True):
            block.instructions = [self.instruction(line) for line in body]
        return function

    def _value(self, text: str, type: str) -> Value:
        if not text.startswith("%"):
            return self._constants.get((text, type)) or self._constants.setdefault((text, type), Value(text, type))
        value = self._locals.get(text) or self._locals.setdefault(text, Value(text))
        value.type = value.type or type
        return value

    def instruction(self, line: str) -> Instruction:
        head = _RESULT.match(line)
        assert head
        text, metadata = line[head.end() :], {}
        if (first := text.find(", !")) >= 0 and (attached := _ATTACHMENTS.search(text, first)):
            words = attached[0].replace(",", "").split()
            text, metadata = text[: attached.start()], dict(zip(words[::2], words[1::2], strict=True))
        # Most instructions differ from an earlier one only in their names, and so need not be split again.
        parts = _PLAIN_LOCAL.split(text)
        names, shape = parts[1::2], self._shape(_ANY_NAME.join(parts[::2]))
        if shape.names != len(names) or not self._module.definitions.keys().isdisjoint(names):
            names, shape = [], self._shape(text)
        names.reverse()
        operands = [
            self._value(names.pop() if names and each == _ANY_NAME else each, type) for each, type in shape.operands
        ]
        result = self._value(head[1], shape.type) if head[1] else None
        return Instruction(shape.opcode, [*shape.texts], operands, result, metadata, shape.callee)

    def _split(self, text: str) -> _Shape:
        named = _OPCODE.match(text)
        assert named
        opcode, callee, type = named[1], "", ""
        if opcode in _UNTYPED or opcode.startswith("#"):
            slots = self._local_slots(text, 0)
        elif opcode == "call":
            slots, callee, type = self._call(text)
            opcode = OVERLOADS.sub("", callee[1:]) if callee.startswith("@llvm.") else opcode
        else:
            slots, type = _phi(text) if opcode == "phi" else _typed_fields(text, opcode)
        bounds = [0, *(bound for slot in slots for bound in slot[:2]), len(text)]
        texts = [text[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True)]
        texts = [texts[0].removesuffix("[ ")] if opcode == "phi" else texts
        operands = [(text[start:end], operand_type) for start, end, operand_type in slots]
        return _Shape(opcode, texts, operands, type, callee, sum(each == _ANY_NAME for each, _ in operands))

    def _local_slots(self, text: str, start: int) -> list[Slot]:
        """A value may have the name of a type, but no value follows it."""
        return [
            (*found.span(), "")
            for found in _LOCAL.finditer(text, start)
            if found[1] and not (found[1] in self._module.definitions and text.startswith(" ", found.end()))
        ]

    def _call(self, text: str) -> tuple[list[Slot], str, str]:
        words = [word for field in fields(text) for word in field]
        type = type_at(text, words, first_type(text, words))[0]
        for start, end in words:
            if callee := _CALLEE.match(text, start):
                slots = [(*callee.span(1), "ptr")] if callee[1].startswith("%") else []
                for argument in fields(text, callee.end(), end - 1):
                    slots += _typed(text, argument)[0]
                return slots + self._local_slots(text, end), "asm" if callee[1].startswith('"') else callee[1], type
        return self._local_slots(text, 0), "", type


def first_type(text: str, words: list[Word]) -> int:
    return next((position for position, word in enumerate(words) if _TYPE.match(text, *word)), len(words))


def type_at(text: str, words: list[Word], position: int) -> tuple[str, int]:
    """The type, and the position of the word after it."""
    last = position + (position + 1 < len(words) and text.startswith("addrspace(", words[position + 1][0]))
    return text[words[position][0] : words[last][1]], last + 1


def _typed(text: str, words: list[Word]) -> tuple[list[Slot], str]:
    """The operand of a field such as `i32 noundef %x`, if it has one, and the last type that the field names."""
    if (position := first_type(text, words)) == len(words):
        return [], ""
    type, first = type_at(text, words, position)
    end = next((each for each in range(first + 1, len(words)) if _AFTER_VALUE.match(text, *words[each])), len(words))
    if first == end:
        return [], type
    start = next((each for each in range(first, end - 1) if _EXPRESSION.match(text, *words[each])), end - 1)
    is_cast = end < len(words) and text[slice(*words[end])] == "to"
    return [(words[start][0], words[end - 1][1], type)], type_at(text, words, end + 1)[0] if is_cast else type


def _typed_fields(text: str, opcode: str) -> tuple[list[Slot], str]:
    """The operands, and the result's type where the text has it."""
    first, *others = fields(text)
    slots, type = _typed(text, first)
    if _BINARY.match(opcode):
        return [*slots, (others[0][0][0], others[0][-1][1], type)], "" if opcode.endswith("cmp") else type
    for words in others:
        slots += _typed(text, words)[0]
    return slots, type if opcode == "load" or (not others and opcode != "alloca") else ""


def _phi(text: str) -> tuple[list[Slot], str]:
    edges = fields(text)
    type = type_at(text, edges[0], first_type(text, edges[0]))[0]
    slots: list[Slot] = []
    for start, end in (words[-1] for words in edges if text.startswith("[ ", words[-1][0])):
        value, (block,) = fields(text, start + 1, end - 1)
        slots += [(value[0][0], value[-1][1], type), (*block, "label")]
    return slots, type

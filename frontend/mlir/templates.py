"""Reads an op without its tokens, if its line is an earlier one but for the names of the values.

Most lines of a large file are. A template is made of what the ordinary parser did with the first such line, so it knows
no syntax. Whatever does not fit one is left to that parser, which therefore reports every error.
"""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from xdsl.ir import Attribute, Block, Operation, OpResult, Region, SSAValue
from xdsl.parser import ForwardDeclaredValue, Parser, UnresolvedOperand
from xdsl.utils import lexer

from loomlog.diagnostics import Source, Span
from loomlog.frontend.mlir.lexer import BLANKS, VALUE_NAME
from loomlog.frontend.mlir.nodes import append, blocks_in, new_op
from loomlog.frontend.mlir.places import location, name_of, set_names, span_of

# Whether an op ends with its line depends on how the next token starts, so that is part of a line's key.
_NEXT = rf"\n{BLANKS}(?=([%\"}}^]|[a-zA-Z_][\w$.]*+))"
_LINE = re.compile(rf"([^\n]{{1,400}}+){_NEXT}")
_ENDING = re.compile(rf"((?:, \{{\s*+\}})?[^\n%]{{0,400}}+){_NEXT}")
_NAME = re.compile(rf"%({VALUE_NAME})")
_LOCATION = re.compile(r" loc\(#loc[0-9]*\)$")

# Their syntax reads nothing of their first region but whether it has its terminator.
_WITH_BODY = frozenset(["scf.for", "scf.if", "affine.for", "affine.if"])
_COUNTED = "dense"  # each of these attributes counts towards a limit


def _without_location(text: str) -> str:
    """Debug information gives each line its own, which the parser skips."""
    return _LOCATION.sub("\n", text) if "loc(" in text and "//" not in text else text


class _Made(NamedTuple):
    """An op, with the positions of names among those of its line."""

    kind: type[Operation]
    operands: Sequence[tuple[int, int, Attribute]]  # a name, which of its values, and the type that this must have
    results: Sequence[tuple[int, int, int]]  # a name, and the range of results that it is for
    types: Sequence[Attribute]
    properties: Mapping[str, Attribute]
    attributes: Mapping[str, Attribute]
    lead: int  # the characters before the op's place, apart from names
    trail: int  # and those of the line after it


class _Ending(NamedTuple):
    made: _Made
    terminator: type[Operation] | None  # the one that the text leaves out
    empty_regions: int


class _Opening(NamedTuple):
    """A line that opens a region. What comes after the region settles the op."""

    made: _Made  # by the first ending, whose values the others have too
    arguments: Sequence[tuple[int, Attribute]] | None
    endings: dict[Hashable, _Ending]


class _Body(NamedTuple):
    region: Region
    arguments: Sequence[Parser.Argument] | None
    last_op: Operation | None  # as written, if the region has one block
    start: int
    end: int  # of the `}` after that op
    following: int  # the start of the next token


@dataclass
class _Reading:
    """What the ordinary parser does with one op. Names go by where their `%` is."""

    uses: dict[int, tuple[int, SSAValue]] = field(default_factory=dict)
    definitions: dict[int, Sequence[SSAValue]] = field(default_factory=dict)
    bodies: list[_Body] = field(default_factory=list)


class TemplateParser(Parser):
    source: Source
    current_op: Span | None = None  # its name

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.templates: dict[Hashable, _Made | _Opening] = {}
        self._reading = _Reading()
        self._block_end = 0
        self._read_ahead_body: _Body | None = None  # of an op whose ending turned out to have no template

    def _parse_block_body(self, block: Block) -> None:
        text, position, templates = self.lexer.input.content, self.pos, self.templates
        while text[position : position + 1] != "}":
            op = key = None
            if line := _LINE.match(text, position):
                parts = _NAME.split(line[1])
                names, parts[-1] = parts[1::2], _without_location(parts[-1])
                repeats = len({*names}) < len(names) and (*map(names.index, names),)  # subscripts take a value once
                template = templates.get(key := (line[2], repeats, *parts[::2]))
                if type(template) is _Made and (operands := self._operands(template, names)) is not None:
                    op, position = self._make(template, operands, names, line, ()), line.end()
                elif type(template) is _Opening and self._operands(template.made, names) is not None:
                    op, position = self._make_with_body(template, names, line)
            if op is None:
                self._resume_from(position)
                outer, self._reading = self._reading, _Reading()
                if (op := self.parse_optional_operation()) and line:
                    self._learn(op, line, key)
                self._reading, position = outer, self.pos
                if op is None:
                    break
            append(block, op)
        self._resume_from(position)
        self._block_end = position + 1

    def _operands(self, made: _Made, names: Sequence[str]) -> list[SSAValue] | None:
        """None unless they are all defined, with the right types, and the names of the results are new."""
        visible, operands = self.ssa_values, []
        for name, index, type in made.operands:
            values = visible.get(names[name], ())
            if index >= len(values) or ((value := values[index])._type is not type and value.type != type):
                return None
            operands.append(value)
        for name, _, _ in made.results:
            if names[name] in visible or names[name] in self.forward_ssa_references:
                return None
        return operands

    def _make(
        self, made: _Made, operands: list[SSAValue], names: list[str], line: re.Match[str], regions: Sequence[Region]
    ) -> Operation:
        op = new_op(made.kind, operands, made.types, made.properties, made.attributes, regions)
        (start, end), results = line.span(1), (*op.results,)
        for position, first, last in made.results:
            self.ssa_values[name := names[position]] = values = results[first:last]
            set_names(values, name)
            start += len(name)
        op.location = location(Span(self.source, start + made.lead, end - made.trail))
        return op

    def _make_with_body(self, opening: _Opening, names: list[str], line: re.Match[str]) -> tuple[Operation | None, int]:
        """Also gives the position to go on from."""
        made, input, dialects = opening.made, self.lexer.input, self._parser_state.dialect_stack
        arguments = None
        if opening.arguments is not None:
            places = [name.span() for name in _NAME.finditer(input.content, *line.span(1))]
            arguments = [self.Argument(lexer.Span(*places[name], input), type) for name, type in opening.arguments]
        start = line.start() + made.lead + sum([len(names[name]) for name, _, _ in made.results])
        outer = self.current_op, self._reading
        self.current_op = Span(self.source, start, start + len(made.kind.name) + 2 * (input.content[start] == '"'))
        self._reading = reading = _Reading()
        dialects.append(made.kind.dialect_name())
        self._resume_from(line.end(1) - 1)
        self.parse_optional_region(arguments)
        dialects.pop()
        (self.current_op, self._reading), (body,) = outer, reading.bodies
        key, end = self._ending(body)
        ending = opening.endings.get(key)
        if ending is None or (operands := self._operands(ending.made, names)) is None:
            self._read_ahead_body = body
            return None, line.start()
        if ending.terminator:
            append(body.region.block, new_op(ending.terminator, (), (), {}, {}))
        regions = [body.region, *[Region() for _ in range(ending.empty_regions)]]
        return self._make(ending.made, operands, names, line, regions), end

    def _ending(self, body: _Body) -> tuple[Hashable, int]:
        """The key of what follows a region on its last line, and where the next token starts."""
        found = _ENDING.match(self.lexer.input.content, body.end)
        return (
            ((body.last_op.name, _without_location(found[1]), found[2]), found.end())
            if body.last_op and found
            else (None, -1)
        )

    def parse_optional_region(self, arguments: Sequence[Parser.Argument] | None = None) -> Region | None:
        start, body, self._read_ahead_body = self.pos, self._read_ahead_body, None
        if body:
            assert body.start == start
            self._resume_from(body.following)
        elif region := super().parse_optional_region(arguments):
            blocks = blocks_in(region)
            last_op = blocks[0].last_op if len(blocks) == 1 else None
            body = _Body(region, arguments, last_op, start, self._block_end, self.pos)
        else:
            return None
        self._reading.bodies.append(body)
        return body.region

    def resolve_operand(self, operand: UnresolvedOperand, type: Any) -> Any:
        value = super().resolve_operand(operand, type)
        self._reading.uses[operand.span.start] = operand.index, value
        return value

    def _register_ssa_definition(self, name: str, values: Sequence[SSAValue], span: lexer.Span[Any]) -> None:
        super()._register_ssa_definition(name, values, span)
        self._reading.definitions[span.start] = values

    def _learn(self, op: Operation, line: re.Match[str], key: Hashable) -> None:
        """From an op that has just been read."""
        text, bodies = self.lexer.input.content, self._reading.bodies
        if op.regions and not (op.name in _WITH_BODY and bodies and bodies[0].start == line.end(1) - 1):
            return
        if any(region.blocks for region in op.regions[1:]):
            return
        ending, end = self._ending(bodies[0]) if op.regions else (None, line.end())
        if end != self.pos or _COUNTED in line[1] or (op.regions and _COUNTED in text[bodies[0].end : end]):
            return
        names = {name.start(): number for number, name in enumerate(_NAME.finditer(text, *line.span(1)))}
        given = bodies[0].arguments if op.regions else None
        arguments = None if given is None else [(names.pop(each.name.start), each.type) for each in given]
        if (made := self._describe(op, line, names)) is None:
            return
        if not op.regions:
            self.templates[key] = made
        elif isinstance(opening := self.templates.setdefault(key, _Opening(made, arguments, {})), _Opening):
            last = op.regions[0].block.last_op
            terminator = type(last) if last and last is not bodies[0].last_op else None
            opening.endings[ending] = _Ending(made, terminator, len(op.regions) - 1)

    def _describe(self, op: Operation, line: re.Match[str], names: Mapping[int, int]) -> _Made | None:
        """None unless each of `names` is that of operands or of results, as one in a string or a comment is not."""
        text, place, reading = self.lexer.input.content, span_of(op), self._reading
        operands, results, lead = {}, [], place.start - line.start()
        for start, name in names.items():
            if start in reading.uses:
                index, value = reading.uses[start]
                operands[value] = name, index, value.type
            elif (values := reading.definitions.get(start)) and isinstance(first := values[0], OpResult):
                results.append((name, first.index, first.index + len(values)))
                lead -= len((name_of(first) or "").partition("#")[0])
            else:
                return None
        has_full_name = text.startswith((op.name, f'"{op.name}"'), place.start)  # or it depends on the ops around it
        is_defined = not any(type(value) is ForwardDeclaredValue for value in operands)
        if not (has_full_name and is_defined and operands.keys() == {*op.operands}) or op.successor_uses:
            return None
        if "%" in (trail := text[place.end : line.end(1)]):
            return None
        taken = [operands[value] for value in op.operands]
        return _Made(type(op), taken, results, op.result_types, {**op.properties}, {**op.attributes}, lead, len(trail))

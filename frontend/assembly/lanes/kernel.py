"""Goes once through the blocks of a kernel, and places phis where the values of a register meet."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from loomlog.frontend.assembly.lanes.accesses import Memory
from loomlog.frontend.assembly.lanes.arithmetic import written_slot
from loomlog.frontend.assembly.lanes.instructions import Instructions
from loomlog.frontend.assembly.lanes.launch import Launch
from loomlog.frontend.assembly.lanes.masks import Edges
from loomlog.frontend.assembly.lanes.scratch import Scratch, may_write_scratch, stated_words
from loomlog.frontend.assembly.lanes.sources import read_sources
from loomlog.frontend.assembly.lanes.tables import Tables
from loomlog.frontend.assembly.lanes.values import Node
from loomlog.frontend.assembly.lanes.wave import Wave, slot_name
from loomlog.frontend.assembly.listing import Function
from loomlog.frontend.assembly.registers import Decoder, Usage

_ALWAYS = ("scc", "m0", "vcc_lo", "vcc_hi", "exec_lo", "exec_hi")
_GUESSES = 4


class Step(NamedTuple):
    op: int
    opcode: str
    text: str
    usage: Usage


class Graph(NamedTuple):
    """Of the blocks that can be reached. `start` stands for the launch, and comes before the first of them."""

    start: int
    order: Sequence[int]  # forward edges lead onward, and the blocks of a loop are together
    successors: Mapping[int, Sequence[int]]
    loops: Mapping[int, set[int]]  # by their headers
    steps: Mapping[int, Sequence[Step]]


class _InLoop(IntEnum):
    """What a loop is taken to do to exec from one iteration to the next. Its back edges must bear that out."""

    KEEPS = 0
    NARROWS = 1
    CHANGES = 2


class Kernel:
    def __init__(self, function: Function, graph: Graph, tables: Tables, decoder: Decoder) -> None:
        self._function, self._graph, self._tables, self._decoder = function, graph, tables, decoder
        self._predecessors: dict[int, list[int]] = defaultdict(list, {graph.order[0]: [graph.start]})
        for block in graph.order:
            for next in dict.fromkeys(graph.successors[block]):
                self._predecessors[next].append(block)
        self._survey()
        guesses = {header: self._first_guess(body) for header, body in graph.loops.items()}
        for attempt in range(_GUESSES + 1):
            if not (wrong := self._walk(guesses)):
                break
            guesses |= wrong if attempt < _GUESSES - 1 else dict.fromkeys(guesses, _InLoop.CHANGES)
        self.wave.fill_twins(self.leaving)

    def _survey(self) -> None:
        """Finds the registers, and those that each block writes."""
        steps = [step for block in self._graph.order for step in self._graph.steps[block]]
        self._slots: dict[str, set[int]] = defaultdict(set)
        spills = {}
        for op, opcode, text, usage in steps:
            formula = self._tables.formula(opcode) if usage.kept and "exec_lo" not in usage.reads else None
            if formula and (slot := written_slot(formula, read_sources(text)[0], self._decoder.wave_size)):
                self._slots[slot[0]].add(slot[1])
                spills[op] = slot_name(*slot)
        effect = self._tables.effect
        storing = {opcode for opcode in {step.opcode for step in steps} if may_write_scratch(effect(opcode))}
        stores = {op: stated_words(effect(name), *read_sources(text)) for op, name, text, _ in steps if name in storing}
        self._words = {word for words in stores.values() for word in words or ()}
        for op, _, _, usage in steps if self._slots and self._words else ():
            for register in self._slots.keys() & usage.reads if len(words := stores.get(op) or []) == 1 else ():
                self._slots[words[0]] |= self._slots[register]
        slots = {name: [slot_name(name, lane) for lane in lanes] for name, lanes in self._slots.items()}
        named = set(_ALWAYS).union(*(step.usage.reads + step.usage.writes for step in steps), *slots.values())
        self._named, self._written = sorted(named), {}
        for block in self._graph.order:
            written = self._written[block] = set[str]()
            for op, _, _, usage in self._graph.steps[block]:
                written.update(named | self._words if usage.writes_any else usage.writes)
                for word in stores[op] or self._words if op in stores else ():
                    written.update([word, *slots.get(word, ())])
                for register in usage.writes if slots else ():
                    written.update([spills[op]] if op in spills else slots.get(register, ()))

    def _first_guess(self, body: set[int]) -> _InLoop:
        exits = (self._graph.steps[block] for block in body if not body.issuperset(self._graph.successors[block]))
        is_divergent = any(steps and "exec_lo" in steps[-1].usage.reads for steps in exits)
        return _InLoop.NARROWS if is_divergent else _InLoop.KEEPS

    def _walk(self, guesses: Mapping[int, _InLoop]) -> dict[int, _InLoop]:
        """Gives better guesses for the loops that went against theirs, or did less."""
        graph = self._graph
        wave = self.wave = Wave(self._decoder.wave_size, self._decoder.forms.processor_traits, self._slots, self._words)
        launch, values = Launch(self._function, wave), wave.values
        launch.start(self._named)
        self.memory = Memory(wave, launch, Scratch(wave, self._words), self._tables.formulas)
        run = Instructions(wave, self.memory, self._tables, self._decoder).run
        self.conditions: dict[int, Node] = {}
        self.entering, self.leaving = {graph.start: values.exec}, {graph.start: values.exec}
        self._states = {graph.start: wave.registers}
        self._open: dict[int, dict[str, Node]] = {}  # the phis of each loop that is being read
        wrong = {}
        for block in graph.order:
            self._enter(block, guesses.get(block))
            wave.condition = None
            for values.op, opcode, text, usage in graph.steps[block]:
                run(opcode, text, usage)
            wave.settle_scc()
            self._states[block], self.leaving[block] = wave.registers, values.exec
            if len(set(graph.successors[block])) > 1:
                self.conditions[block] = wave.condition or values.opaque(1, "none", "the state of the hardware")
            for header in graph.successors[block]:
                is_last = header in self._open and block == self._predecessors[header][-1]
                if is_last and (found := self._close(header, guesses[header])) != guesses[header]:
                    wrong[header] = found
        return wrong

    def _enter(self, block: int, guess: _InLoop | None) -> None:
        wave, values, before = self.wave, self.wave.values, self._predecessors[block]
        edges, reached = Edges(block, before), [each for each in before if each in self._states]
        first, *others = states = [self._states[each] for each in reached]
        wave.registers = dict(first)
        changed = {name for other in others for name, node in other.items() if first[name] is not node}
        masks = [self.leaving[each] for each in reached]
        mask, is_same = masks[0], len(set(masks)) == 1
        if guess is None:
            for name in changed:
                wave.registers[name] = self._phi(name, edges, [state[name] for state in states])
        else:
            changed.update(*(self._written[each] for each in self._graph.loops[block]))
            self._open[block] = {name: self._phi(name, edges, ()) for name in changed}
            wave.registers.update(self._open[block])
        if guess or not is_same:
            mask = Node("phi", 1, masks if guess is None else (), True, -1, edges)
            values.nest(mask, values.true if guess is _InLoop.CHANGES else values.around(masks))
        self.entering[block] = mask
        wave.activate(mask)
        if not wave.is_full:
            wave.partial_entries[block] = mask

    def _phi(self, register: str, edges: Edges, parts: Sequence[Node]) -> Node:
        return Node("phi", 1 if register == "scc" else 32, parts, register in self.wave.vectors, -1, edges)

    def _close(self, header: int, guess: _InLoop) -> _InLoop:
        values, before, mask = self.wave.values, self._predecessors[header], self.entering[header]
        states, masks = [self._states[each] for each in before], [self.leaving[each] for each in before]
        for name, phi in self._open.pop(header).items():
            phi.parts = [state[name] for state in states]
        body = self._graph.loops[header]
        back = [self.leaving[each] for each in before if each in body]
        is_own_phi = mask.kind == "phi" and mask.detail.block == header
        if is_own_phi:
            mask.parts = masks
        if guess is not _InLoop.CHANGES and all(each is mask for each in back):
            return _InLoop.KEEPS
        if guess is _InLoop.CHANGES or not all(
            values.is_inside(each, values.parent(mask) if is_own_phi else mask) for each in back
        ):
            return _InLoop.CHANGES
        return guess if is_own_phi else _InLoop.NARROWS

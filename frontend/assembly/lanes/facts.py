"""States the values of kernels as the rows of `rules/schema/machine_values.dl`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from loomlog.frontend.assembly.lanes.kernel import Graph, Kernel, Step
from loomlog.frontend.assembly.lanes.tables import Tables
from loomlog.frontend.assembly.lanes.values import Node
from loomlog.frontend.assembly.listing import Function
from loomlog.frontend.assembly.registers import Decoder, Usage
from loomlog.frontend.subject import Row

FIRST_VALUE = 1_000_000_000  # beyond all nodes, whichever of them are stated


def observe_lanes(
    decoders: Mapping[Function, Decoder], usages: Mapping[int, Usage], rows: dict[str, list[Any]], nodes: Sequence[Any]
) -> None:
    """`rows` has the blocks and the control flow."""
    if not decoders:
        return
    tables = Tables(next(iter(decoders.values())).forms)
    numbers = {nodes[block]: block for block, _, _ in rows["block"]}
    ranks = {block: first for block, first, _ in rows["dominator_interval"]}
    irreducible = {block for (block,) in rows["irreducible"]}
    headers: dict[int, list[int]] = defaultdict(list)
    for block, header in rows["in_loop"]:
        headers[block].append(header)
    first_value = FIRST_VALUE
    for start, _ in rows["function"]:
        function = nodes[start]
        rows["wave_size"].append((start, decoders[function].wave_size))
        blocks = {numbers[block]: block for block in function.blocks if numbers[block] in ranks}
        if not irreducible.isdisjoint(blocks) or not _may_be_kernel(function, tables):
            continue
        order = sorted(blocks, key=lambda block: [*sorted(map(ranks.__getitem__, headers[block])), ranks[block]])
        loops: dict[int, set[int]] = defaultdict(set)
        for block in order:
            for header in headers[block]:
                loops[header].add(block)
        successors = {number: [numbers[next] for next in block.successors] for number, block in blocks.items()}
        steps = {
            number: [
                Step(op, each.opcode, each.operands, usages[op])
                for op, each in enumerate(block.instructions, number + 1)
            ]
            for number, block in blocks.items()
        }
        graph = Graph(start, order, successors, dict(loops), steps)
        writer = _Writer(Kernel(function, graph, tables, decoders[function]), graph, rows, first_value)
        first_value += writer.write()


def _may_be_kernel(function: Function, tables: Tables) -> bool:
    ends = (block.instructions[-1].opcode for block in function.blocks if block.instructions)
    is_described = any("group_segment_fixed_size" in key or key == "LDSByteSize" for key in function.figures)
    return is_described or any(tables.effect(opcode).family == "program end" for opcode in ends)


class _Writer:
    """Leaves out what no access and no branch can depend on."""

    def __init__(self, kernel: Kernel, graph: Graph, rows: dict[str, list[Row]], first_value: int) -> None:
        self._kernel, self._graph, self._rows, self._first = kernel, graph, rows, first_value
        self._values = kernel.wave.values
        self._numbers: dict[Node, int] = {}
        self._stated: list[Node] = []

    def _number(self, node: Node) -> int:
        if (number := self._numbers.get(node)) is None:
            number = self._numbers[node] = self._first + len(self._stated)
            self._stated.append(node)
        return number

    def write(self) -> int:
        """Gives the number of values."""
        kernel, rows, number = self._kernel, self._rows, self._number
        rows["evaluated_kernel"].append((self._graph.start,))
        for op, space, kind, address, mask, size, offsets, stored in kernel.memory.accesses:
            rows["machine_access"].append((op, space, kind, number(address), number(mask), size))
            rows["machine_element"] += [(op, space, offset) for offset in offsets]
            for offset, parts in zip(offsets, stored, strict=False):
                rows["machine_stored"] += [(op, offset, index, number(part)) for index, part in enumerate(parts)]
        for block, condition in kernel.conditions.items():
            rows["machine_branch"].append((block, number(condition), self._graph.successors[block][-1]))
        count = self._define(0)
        if writes := [node.parts[0] for node in self._stated if node.kind == "write"]:
            self._write_masks([*writes, *kernel.entering.values(), *kernel.leaving.values()])
        self._define(count)
        return len(self._stated)

    def _write_masks(self, masks: list[Node]) -> None:
        kernel, rows, number = self._kernel, self._rows, self._number
        for block, mask in kernel.entering.items():
            rows["block_exec"].append((block, number(mask), number(kernel.leaving[block])))
        reads = [(node, mask) for node, mask in kernel.wave.reads if node in self._numbers]
        rows["masked_read"] += [(number(node), number(mask)) for node, mask in reads]
        nested = {self._values.true}
        for mask in [*(mask for _, mask in reads), *masks]:
            while mask not in nested:
                nested.add(mask)
                parent = self._values.parent(mask)
                rows["exec_parent"].append((number(mask), number(parent)))
                mask = parent

    def _define(self, count: int) -> int:
        """States the values from the one at `count` on, and those that they need."""
        rows, number, stated = self._rows, self._number, self._stated
        origins, opaques, inputs = rows["machine_origin"], rows["machine_opaque"], rows["machine_opaque_input"]
        for value, node in enumerate(islice(stated, count, None), self._first + count):  # it grows meanwhile
            kind, parts = node.kind, node.parts
            if node.op >= 0:
                origins.append((value, node.op))
            if kind == "opaque":
                opaques.append((value, node.bits, *node.detail))
                for part in parts:
                    if part.value < 0:
                        inputs.append((value, number(part)))
            elif kind == "constant":
                rows["machine_constant"].append((value, node.value - (node.value >> 63 << 64)))
            elif kind == "phi":
                self._define_phi(value, node)
            elif kind == "choice":
                rows["machine_choice"].append((value, *map(number, parts)))
            elif kind == "write":
                rows["masked_write"].append((value, *map(number, parts)))
            elif kind == "input":
                rows["machine_input"].append((value, self._graph.start, *node.detail))
            else:
                rows["machine_operation"].append((value, kind, node.detail, number(parts[0]), number(parts[1])))
        return len(stated)

    def _define_phi(self, value: int, phi: Node) -> None:
        self._values.fill(phi)
        block, before = phi.detail
        self._rows["machine_phi"] += [
            (value, phi.bits, block, each, self._number(part)) for each, part in zip(before, phi.parts, strict=True)
        ]

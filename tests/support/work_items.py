"""Runs the relations of `rules/analysis/lanes/kernel.dl` on concrete numbers, a wave at a time."""

import struct
from collections import defaultdict
from functools import cache
from math import prod, trunc
from pathlib import Path
from tempfile import TemporaryDirectory

from loomlog.backend.analysis import BUNDLED, Analysis
from loomlog.datalog.engine import Engine

RELATIONS = (
    *("kernel_entry", "required_block", "block_bound", "kernel_obstacle", "kernel_block", "kernel_edge"),
    *("block_condition", "kernel_loop", "rejoins_at", "kernel_op", "kernel_barrier", "unseen_code", "lane_constant"),
    *("lane_input", "lane_move", "lane_operation", "lane_choice", "lane_phi", "lane_opaque", "opaque_input"),
    *("lane_origin", "kernel_access", "access_element", "stored_part", "lds_extent", "lds_may_grow"),
)


@cache
def _program():
    with TemporaryDirectory() as folder:
        path = Path(folder, "lanes.dl")
        path.write_text(f'.include "{BUNDLED}/machine/lanes.dl"\n.output {", ".join(RELATIONS)}\n')
        Path(folder, "tables").symlink_to(BUNDLED / "tables")
        analysis = Analysis(path)
    return analysis, Engine(analysis.program, RELATIONS, optimize=False)


def kernel_rows(listing):
    """The rows of each relation, and the nodes that their ops and blocks stand for."""
    analysis, engine = _program()
    wanted = set(analysis.inputs) - {"operand", "result", "block_argument", "incoming", "value_name", "value_register"}
    observed = listing.observe(wanted)
    return engine.run({name: observed.rows[name] for name in wanted} | analysis.tables), observed.nodes


def signed(number, bits):
    return number - (number >> bits - 1 << bits)


def real(bits):
    return struct.unpack("<f", struct.pack("<I", bits & 0xFFFFFFFF))[0]


def float_bits(number):
    return struct.unpack("<I", struct.pack("<f", number))[0]


OPERATORS = {
    "sum": lambda x, y, _: x + y,
    "difference": lambda x, y, _: x - y,
    "product": lambda x, y, _: x * y,
    "mask": lambda x, y, _: x & y,
    "union": lambda x, y, _: x | y,
    "toggle": lambda x, y, _: x ^ y,
    "shift left": lambda x, y, bits: x << y if y < bits else None,
    "shift right": lambda x, y, bits: x >> y if y < bits else None,
    "signed shift right": lambda x, y, bits: signed(x, bits) >> y if y < bits else None,
    "equal": lambda x, y, _: int(x == y),
    "less": lambda x, y, _: int(x < y),
    "signed less": lambda x, y, bits: int(signed(x, bits) < signed(y, bits)),
    "population count": lambda x, *_: x.bit_count(),
    "float of unsigned": lambda x, *_: float_bits(x),
    "unsigned of float": lambda x, *_: min(max(trunc(real(x)), 0), 0xFFFFFFFF),
    "float reciprocal": lambda x, *_: float_bits(1 / real(x)),
    "float truncation": lambda x, *_: float_bits(trunc(real(x))) | x & 1 << 31,
    "float product": lambda x, y, _: float_bits(real(x) * real(y)),
    "float less": lambda x, y, _: int(real(x) < real(y)),
    "float multiply-add": lambda x, y, _: float_bits(real(x) * real(x >> 32) + real(y)),
}


def _operate(operator, bits, x, y):
    if x is None or y is None:
        return 0 if operator in ("mask", "product") and 0 in (x, y) else None
    assert not (x | y) >> bits, f"an operand of {operator} does not fit in {bits} bits"
    try:
        result = OPERATORS[operator](x, y, bits)
    except (ArithmeticError, ValueError):
        return None
    return result and result & (1 << bits) - 1


class Run:
    """One wave of workgroup 0. A value is a list by lane, with None where it is not known."""

    def __init__(self, rows, kernel, shape, wave, argument, opaque=lambda bits, reason: None):
        self.rows, self._shape, self._argument, self._opaque = rows, shape, argument, opaque
        self.entry, self.size = next(row[1:] for row in rows["kernel_entry"] if row[0] == kernel)
        self.items = range(wave * self.size, (wave + 1) * self.size)
        names = ("lane_constant", "lane_input", "lane_move", "lane_operation", "lane_choice", "lane_opaque")
        self._definitions = {row[0]: (name, *row[1:]) for name in names for row in rows[name]}
        self._phis, self._known = {}, {}

    def value(self, value):
        if value in self._phis:
            return self._phis[value]
        if value not in self._known:
            self._known[value] = self._computed(*self._definitions[value])
        return self._known[value]

    def _computed(self, relation, *cells):
        match relation, *cells:
            case "lane_constant", bits:
                return [bits % 2**64] * self.size
            case "lane_input", _, name, index:
                return [self._input(name, index, item) for item in self.items]
            case "lane_move", source:
                return self.value(source)
            case "lane_opaque", bits, _, reason:
                return [self._opaque(bits, reason)] * self.size
            case "lane_choice", *parts:
                return [None if c is None else x if c else y for c, x, y in zip(*map(self.value, parts), strict=True)]
            case _, "ballot", _, left, _:
                truths = self.value(left)
                return [None if None in truths else sum(t << lane for lane, t in enumerate(truths))] * self.size
            case _, "lane", _, left, right:
                return [None if lane is None else self.value(left)[lane] for lane in self.value(right)]
            case _, operator, bits, left, right:
                pairs = list(zip(self.value(left), self.value(right), strict=True))
                results = {pair: _operate(operator, bits, *pair) for pair in set(pairs)}
                return [results[pair] for pair in pairs]

    def _input(self, name, index, item):
        if name == "work-item id":
            return item // prod(self._shape[:index]) % self._shape[index]
        if name == "argument":
            return self._argument(index)
        if name == "workgroup size":
            return self._shape[index]
        return {"flat id": item, "workgroup id": 0, "pointer": index + 1 << 40}[name]

    def accesses(self, most_blocks=10_000):
        """Each row of `kernel_access` as the wave comes to it, until it ends or a branch is not known."""
        blocks, conditions = dict(self.rows["kernel_op"]), dict(self.rows["block_condition"])
        edges = {(block, truth): next for block, next, truth in self.rows["kernel_edge"]}
        accesses, phis = defaultdict(list), defaultdict(list)
        for row in sorted(self.rows["kernel_access"]):
            accesses[blocks[row[0]]].append(row)
        for value, _, block, before, source in self.rows["lane_phi"]:
            phis[before, block].append((value, source))
        block = self.entry
        for _ in range(most_blocks):
            yield from accesses[block]
            truths = set(self.value(conditions[block])) if block in conditions else {-1}
            assert len(truths) == 1, "a branch differs between lanes"
            if (next := edges.get((block, truths.pop()))) is None:
                return
            if arriving := {value: self.value(source) for value, source in phis[block, next]}:
                self._phis |= arriving
                self._known = {}
            block = next

"""Random assembly, and one wave that runs it down every path with real queues, as late as the hardware may complete.

It shares nothing with the rules: it keeps whole queues, joins no states, and reads the text in its own way.
"""

import re
from typing import NamedTuple


class Processor(NamedTuple):
    """For each sort of instruction, its counter. The scalar loads of each processor complete in any order."""

    name: str
    counters: dict
    ordered_writes: tuple

    def wait(self, counter, count):
        if self.name == "gfx1201":
            return f"s_wait_{counter} {count}"
        return f"s_waitcnt_vscnt null, {count}" if counter == "vscnt" else f"s_waitcnt {counter}({count})"


def _counters(*names):
    return dict(zip(("global_load", "global_store", "ds", "s_load"), names, strict=True))


PROCESSORS = [
    Processor("gfx942", _counters("vmcnt", "vmcnt", "lgkmcnt", "lgkmcnt"), ("global_load", "ds")),
    Processor("gfx1030", _counters("vmcnt", "vscnt", "lgkmcnt", "lgkmcnt"), ("global_load", "ds")),
    Processor("gfx1201", _counters("loadcnt", "storecnt", "dscnt", "kmcnt"), ("ds",)),
]


def random_code(random, processor, length, *, only_loads=False):
    """Each line is one instruction, or a label. Branches go anywhere, so some loops are irreducible."""

    def v():
        return f"v{random.randint(1, 6)}"

    def s():
        return f"s{random.randint(4, 6)}"

    def pair():
        first = 2 * random.randint(1, 2)
        return f"v[{first}:{first + 1}]"

    labels = [f".L{number}" for number in range(random.randint(0, 3))]
    counter = lambda: random.choice([*processor.counters.values()])  # noqa: E731
    forms = [
        (4, lambda: f"global_load_dword {v()}, v0, s[0:1]"),
        (1, lambda: f"global_load_dwordx2 {pair()}, {v()}, s[0:1]"),
        (3 * (not only_loads), lambda: f"ds_read_b32 {v()}, v0"),
        (1 * (not only_loads), lambda: f"s_load_dword {s()}, s[0:1], 0"),
        (1 * (not only_loads), lambda: f"global_store_dword v0, {v()}, s[0:1]"),
        (1 * (not only_loads), lambda: f"ds_write_b32 v0, {v()}"),
        (1 * (not only_loads), lambda: "s_barrier_signal -1" if processor.name == "gfx1201" else "s_barrier"),
        (3, lambda: f"v_xor_b32 {random.choice([v(), 'v9'])}, {s()}, {v()}"),
        (2, lambda: "v_xor_b32 v9, v9, v9"),
        (3, lambda: processor.wait(counter(), random.choice([0, 0, 1, 2]))),
        (2 * bool(labels), lambda: f"s_cbranch_scc1 {random.choice(labels)}"),
    ]
    weights, makers = zip(*forms, strict=True)
    lines = [make() for make in random.choices(makers, weights, k=length)]
    for label in labels:
        lines.insert(random.randint(0, len(lines)), f"{label}:")
    return "\n".join([f'k: .amdgcn_target "amdgcn-amd-amdhsa--{processor.name}"', *lines, "s_endpgm", ""])


class Faults(NamedTuple):
    early: set  # the lines that use a register too early
    at_barriers: set  # the text of each access that may be pending at a barrier


def _registers(text):
    spans = re.findall(r"\b([vs])(?:(\d+)|\[(\d+):(\d+)\])", text)
    return {(file, n) for file, one, low, high in spans for n in range(int(one or low), int(one or high) + 1)}


def _counts(text):
    named = re.findall(r"(\w+cnt)\((\d+)\)", text) or re.findall(r"s_wait(?:cnt)?_(\w+cnt) (?:null, )?(\d+)", text)
    return {counter: int(count) for counter, count in named}


def _after_wait(pending, counter, count, processor):
    """The counter may stay high for as long as the latest in-order accesses take, so the others prove nothing."""
    ours = [at for at, (sort, _, _) in enumerate(pending) if processor.counters[sort] == counter]
    in_order = [at for at in ours if pending[at][0] != "s_load"]
    done = ours if count == 0 else in_order[:-count]
    return tuple(each for at, each in enumerate(pending) if at not in done)


def _trimmed(pending, processor, horizon):
    """No wait here asks for more than `horizon`, so of the older accesses it only matters which there are."""
    kept, later = [], dict.fromkeys(processor.counters.values(), 0)
    old = set()
    for entry in reversed(pending):
        counter = processor.counters[entry[0]]
        if entry[0] == "s_load" or later[counter] >= horizon:
            old.add(entry)
        else:
            kept.insert(0, entry)
            later[counter] += 1
    return (*sorted(old), *sorted(kept, key=lambda entry: processor.counters[entry[0]]))


def run(text, processor):
    lines = [line.strip() for line in text.split("\n")]
    horizon = max([0, *(count for line in lines for count in _counts(line).values())]) + 1
    faults, seen, work = Faults(set(), set()), set(), [(0, ())]
    while work:
        if (state := work.pop()) in seen:
            continue
        seen.add(state)
        at, pending = state
        opcode, _, rest = lines[at].partition(" ")
        sort = next((each for each in processor.counters if opcode.startswith(each)), None)
        first, _, others = rest.partition(",")
        has_result = not re.search("store|write", opcode)
        written, read = (_registers(first), _registers(others)) if has_result else (set(), _registers(rest))
        for earlier, result, _ in pending:
            may_overwrite = sort == earlier and sort in processor.ordered_writes
            if read.intersection(result) or (written.intersection(result) and not may_overwrite):
                faults.early.add(at + 1)
        if opcode.startswith("s_barrier"):
            faults.at_barriers.update(text for _, _, text in pending)
        for counter, count in _counts(lines[at]).items():
            pending = _after_wait(pending, counter, count, processor)
        if sort:
            pending = _trimmed((*pending, (sort, tuple(sorted(written)), lines[at])), processor, horizon)
        if opcode.startswith("s_cbranch"):
            work.append((lines.index(f"{rest}:"), pending))
        if opcode != "s_endpgm":
            work.append((at + 1, pending))
    return faults

"""Random functions of `cf` blocks, with any edges at all, and what they give when their blocks are simply followed."""

import random
from typing import NamedTuple

VARIABLES, CELLS, MASK = 3, 8, 2**32 - 1


class Block(NamedTuple):
    updated: int  # the variable that it adds a cell to
    stored: int | None  # the cell that it then stores that in
    cases: list[int]
    edges: list[tuple[int, list[int]]]  # a target, or -1 to return, and the variables that it is given


def random_blocks(seed):
    rng = random.Random(seed)
    count = rng.randint(2, 10)

    def edge(source):
        forward = rng.randint(source + 1, count)
        target = rng.randrange(count) if rng.random() < 0.3 else forward if forward < count else -1
        return target, rng.choices(range(VARIABLES), k=VARIABLES) if rng.random() < 0.3 else [*range(VARIABLES)]

    blocks = []
    for number in range(count):
        cases = rng.sample(range(-2, 4), rng.choice([0, 1, 1, 1, 2, 4]))
        edges = [edge(number) for _ in range(len(cases) + 1)]
        blocks.append(Block(rng.randrange(VARIABLES), rng.choice([None, *range(CELLS)]), cases, edges))
    return blocks


def text_of(blocks):
    """An edge that goes back takes fuel, and returns when there is none. `%first` is live throughout."""
    types = ", ".join(["i32"] * (VARIABLES + 1))
    lines = [f"func.func @f(%m: memref<{CELLS}xi32>, %fuel: i32) -> i32 {{"]
    lines += [f"%c{n} = arith.constant {n} : i32" for n in range(4)]
    lines += [f"%at{n} = arith.constant {n} : index" for n in range(CELLS)]
    lines += [f"%first = memref.load %m[%at0] : memref<{CELLS}xi32>", f"cf.br ^b0(%fuel, %c1, %c2, %c3 : {types})"]
    for n, block in enumerate(blocks):
        names = [f"%v{n}_{each}" for each in range(VARIABLES)]
        lines += [
            f"^b{n}(%fuel{n}: i32, {', '.join(f'{name}: i32' for name in names)}):",
            f"%cell{n} = memref.load %m[%at{n % CELLS}] : memref<{CELLS}xi32>",
            f"%sum{n} = arith.addi {names[block.updated]}, %cell{n} : i32",
            f"%low{n} = arith.andi %sum{n}, %c3 : i32",
            f"%key{n} = arith.subi %low{n}, %c1 : i32",
        ]
        names[block.updated] = f"%sum{n}"
        if block.stored is not None:
            lines.append(f"memref.store %sum{n}, %m[%at{block.stored}] : memref<{CELLS}xi32>")
        edges, latches = [], []
        for position, (target, given) in enumerate(block.edges):
            values = ", ".join(names[each] for each in given)
            if target > n:
                edges.append(f"^b{target}(%fuel{n}, {values} : {types})")
                continue
            at, leave = f"{n}_{position}", f"^end({names[given[0]]} : i32)"
            edges.append(leave if target < 0 else f"^latch{at}")
            latches += [
                f"^latch{at}:",
                f"%less{at} = arith.subi %fuel{n}, %c1 : i32",
                f"%empty{at} = arith.cmpi sle, %less{at}, %c0 : i32",
                f"cf.cond_br %empty{at}, {leave}, ^b{target}(%less{at}, {values} : {types})",
            ] * (target >= 0)
        if len(block.cases) == 1 and n % 2:
            lines += [
                f"%case{n} = arith.constant {block.cases[0]} : i32",
                f"%is{n} = arith.cmpi eq, %key{n}, %case{n} : i32",
                f"cf.cond_br %is{n}, {edges[1]}, {edges[0]}",
            ]
        else:
            entries = ", ".join(f"{case}: {edge}" for case, edge in zip(["default", *block.cases], edges, strict=True))
            lines.append(f"cf.switch %key{n} : i32, [{entries}]" if block.cases else f"cf.br {edges[0]}")
        lines += latches
    return "\n".join([*lines, "^end(%r: i32):", "%s = arith.xori %r, %first : i32", "return %s : i32", "}"])


def followed(blocks, cells, fuel):
    """The result and the cells, as unsigned numbers."""
    cells, values, n = [*cells], [1, 2, 3], 0
    first = cells[0]
    while True:
        block = blocks[n]
        total = values[block.updated] = values[block.updated] + cells[n % CELLS] & MASK
        if block.stored is not None:
            cells[block.stored] = total
        key = total % 4 - 1
        target, given = block.edges[block.cases.index(key) + 1 if key in block.cases else 0]
        values, fuel = [values[each] for each in given], fuel - (0 <= target <= n)
        if target < 0 or fuel <= 0:
            return values[0] ^ first, cells
        n = target

"""Seeded facts for each program in `workloads/`, and for the project's own rules."""

import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from random import Random

from common import LOOMLOG, output_of
from scaling import nests

from loomlog.backend.analysis import BUNDLED
from loomlog.datalog.fact_files import read_rows
from loomlog.datalog.parser import parse
from loomlog.datalog.syntax import Row, Variant
from loomlog.datalog.types import Types
from loomlog.files import read_source

Facts = Mapping[str, Iterable[Row]]


def _graph(random: Random, nodes: int, edges: int) -> list[Row]:
    return [(random.randrange(nodes), random.randrange(nodes)) for _ in range(edges)]


def closure(random: Random) -> Facts:
    return {"edge": _graph(random, 2_500, 6_000)}


def doubling_closure(random: Random) -> Facts:
    return {"edge": _graph(random, 450, 900)}


def same_generation(random: Random) -> Facts:
    return {"parent": [(child, random.randrange(child // 3, child // 2 + 1)) for child in range(1, 5_000)]}


def points_to(random: Random) -> Facts:
    """Most statements stay within one module of the program."""
    variables, module = 60_000, 150

    def near(variable: int) -> str:
        is_local = random.random() < 0.998
        return (
            f"v{variable - variable % module + random.randrange(module) if is_local else random.randrange(variables)}"
        )

    def some(share: float) -> list[int]:
        return [random.randrange(variables) for _ in range(int(share * variables))]

    return {
        "new": [(f"v{variable}", f"object{number}") for number, variable in enumerate(some(0.25))],
        "assign": [(f"v{variable}", near(variable)) for variable in some(1.0)],
        "load": [(f"v{variable}", near(variable), f"f{random.randrange(8)}") for variable in some(0.25)],
        "store": [(f"v{variable}", f"f{random.randrange(8)}", near(variable)) for variable in some(0.17)],
    }


def dataflow(random: Random) -> Facts:
    points, variables = 600_000, 4
    skips = [(point, point + random.randrange(2, 5)) for point in range(0, points - 5, 9)]
    defines = [(point, random.randrange(variables)) for point in range(1, points, 5)]
    return {
        "flow": [(point, point + 1) for point in range(points)] + skips,
        "defines": [(0, variable) for variable in range(variables)] + defines,
    }


def triangles(random: Random) -> Facts:
    return {"edge": _graph(random, 200_000, 2_000_000)}


def shortest_paths(random: Random) -> Facts:
    return {"road": [(*edge, random.randrange(1, 100)) for edge in _graph(random, 200_000, 800_000)]}


def ledger(random: Random) -> Facts:
    return {
        "payment": [
            (
                number,
                f"customer-{random.randrange(150_000)}",
                f"shop-{random.randrange(5_000)}",
                random.randrange(1_000),
            )
            for number in range(1_000_000)
        ],
        "town": [(f"shop-{shop}", f"town-{random.randrange(300)}") for shop in range(5_000)],
    }


def contexts(random: Random) -> Facts:
    return {"call": [(caller, site, callee) for site, (caller, callee) in enumerate(_graph(random, 25_000, 175_000))]}


def expressions(random: Random) -> Facts:
    def tree(depth: int) -> Variant:
        if not depth or random.random() < 0.1:
            return Variant("Literal", (random.randrange(1_000),))
        return Variant(random.choice(["Sum", "Product"]), (tree(depth - 1), tree(depth - 1)))

    return {"statement": [(number, tree(7)) for number in range(6_000)]}


def journeys(random: Random) -> Facts:
    stops, day = 300, 86_400
    departures = [(*edge, random.randrange(day)) for edge in _graph(random, stops, 1_500_000)]
    return {"trip": [(start, time, end, time + random.randrange(60, 900)) for start, end, time in departures]}


def requests(random: Random) -> Facts:
    def path() -> str:
        folder = random.choice(["api/v1", "api/v2", "static"])
        return f"/{folder}/{random.randrange(10**6)}?sort=name,{random.randrange(9)}"

    return {"log": [(number, path(), f"{random.random() * 900:.3f}") for number in range(700_000)]}


def lowering_rules(random: Random) -> Facts:
    """Copies of the facts of one function with many loop nests, as if a file had that many functions."""
    copies, types = 80, Types(parse(read_source(BUNDLED / "lower.dl")))
    facts: dict[str, list[Row]] = {}
    with tempfile.TemporaryDirectory() as folder:
        output_of([*LOOMLOG, "facts", "-", "-o", folder], nests(3_500, 40).encode())
        for name, columns in types.columns.items():
            if (path := Path(folder, f"{name}.facts")).exists():
                is_node = [column.primitive == "number" and column.name != "number" for column in columns]
                rows = read_rows(read_source(path), types.primitives(name), {})
                facts[name] = [
                    tuple(cell + 10_000 * copy if moves else cell for cell, moves in zip(row, is_node, strict=True))
                    for copy in range(copies if any(is_node) else 1)
                    for row in rows
                ]
    return facts


WORKLOADS: dict[str, tuple[Path, Callable[[Random], Facts]]] = {
    make.__name__: (Path(__file__).parent / "workloads" / f"{make.__name__}.dl", make)
    for make in (
        closure,
        doubling_closure,
        same_generation,
        points_to,
        dataflow,
        triangles,
        shortest_paths,
        ledger,
        contexts,
        expressions,
        journeys,
        requests,
    )
}
WORKLOADS["lowering_rules"] = (BUNDLED / "lower.dl", lowering_rules)

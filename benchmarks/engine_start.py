"""How long `loomlog datalog` takes on a program of 100 rules with a few facts, with and without its cache."""

import os
import tempfile
from pathlib import Path
from random import Random
from statistics import median

from common import LOOMLOG, output_of, print_machine, print_table, seconds

TURNS = 5


def program() -> str:
    random, lines = Random(1), [".decl r0(a: number, b: number)", "r0(1, 2). r0(2, 3). r0(3, 1). r0(3, 4)."]
    for number in range(1, 51):
        own, (p, q, r, s, t) = f"r{number}", (f"r{random.randrange(number)}" for _ in range(5))
        lines += [
            f".decl {own}(a: number, b: number)  .output {own}",
            f"{own}(a, c) :- {p}(a, b), {q}(b, c), !{r}(c, c + 9).",
            f"{own}(a, d) :- {own}(a, b), {s}(b, c), {t if number % 3 else own}(c, d), a != d.",
        ]
    return "\n".join(lines)


def cold_and_warm() -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LOOMLOG_CACHE"] = str(Path(folder, "cache"))
        return [
            seconds(lambda: output_of([*LOOMLOG, "datalog", "-", "-D", folder], program().encode())) for _ in range(2)
        ]


if __name__ == "__main__":
    print_machine()
    times = zip(("no cache", "cached"), zip(*(cold_and_warm() for _ in range(TURNS)), strict=True), strict=True)
    print_table(
        ["whole process", "median, s", "worst, s"], ([name, f"{median(t):.2f}", f"{max(t):.2f}"] for name, t in times)
    )

"""Native code reads and writes fact files as the Python that it stands in for does, and as `csv` does."""

import csv
import io
from random import Random

import pytest

from loomlog.datalog.fact_files import delimiter_of, format_rows, is_on, read_rows
from loomlog.datalog.syntax import Variant
from loomlog.datalog.types import Types
from loomlog.diagnostics import Source
from support.datalog import engine_for

TYPES = """.type List = [head: symbol, tail: List]  .type Colour = Red {} | Reddish {}
.type Tree = Leaf {} | Weight {w: float} | Node {left: Tree, colour: Colour, n: number, labels: List}"""
FORMATS = [
    {},
    {"delimiter": ","},
    {"delimiter": ", "},
    {"delimiter": "→"},
    {"rfc4180": "true"},
    {"rfc4180": "true", "delimiter": "||"},
]
RELATIONS = [["symbol"], ["number", "symbol", "float"], ["List", "unsigned"], ["symbol", "Tree", "Colour"]]


def value(random, kind, letters):
    def inner(kind):
        return value(random, kind, letters)

    match kind:
        case "symbol":
            return "".join(random.choices(letters, k=random.randrange(4)))
        case "List":
            return (inner("symbol"), inner("List")) if random.random() < 0.6 else None
        case "Colour":
            return Variant(random.choice(["Red", "Reddish"]), ())
        case "Tree":
            branches = {"Leaf": [], "Weight": ["float"], "Node": ["Tree", "Colour", "number", "List"]}
            name = random.choice(list(branches))
            return Variant(name, tuple(map(inner, branches[name])))
    return random.randrange(0 if kind == "unsigned" else -99, 99) * (0.25 if kind == "float" else 1)


def engine_of(kinds):
    return engine_for(f"{TYPES} .decl out({', '.join(f'c{n}: {kind}' for n, kind in enumerate(kinds))})")


def natively(engine, text, options):
    """None if it leaves the text to Python."""
    with engine.database() as database:
        read = database.add_lines("out", text, options)
        assert read in (0, text.count("\n"))
        return set(database.rows("out")) if read else None


@pytest.mark.parametrize("kinds", RELATIONS, ids=" ".join)
@pytest.mark.parametrize("options", FORMATS, ids=str)
def test_what_is_written_is_read_back(kinds, options):
    random, engine, has_quotes = Random(0), engine_of(kinds), is_on(options, "rfc4180")
    rows = {tuple(value(random, kind, 'a é"\\,]\n|' if has_quotes else "abé") for kind in kinds) for _ in range(200)}
    with engine.database() as database:
        database.add_rows("out", rows)
        text = b"".join(database.sorted_lines("out", options)).decode()
    assert text == format_rows(rows, delimiter_of(options), has_quotes)
    assert natively(engine, text, options) == rows


@pytest.mark.parametrize("kinds", RELATIONS, ids=" ".join)
@pytest.mark.parametrize("options", FORMATS, ids=str)
def test_a_damaged_line_is_read_as_python_reads_it_or_not_at_all(kinds, options):
    random, engine, taken = Random(1), engine_of(kinds), 0
    types = Types(engine.program)
    for _ in range(200):
        row = tuple(value(random, kind, "ab") for kind in kinds)
        text = format_rows([row], delimiter_of(options), is_on(options, "rfc4180"))
        for _ in range(random.randrange(1, 3)):
            at = random.randrange(len(text))
            text = (
                text[:at]
                + random.choice([*' \t\n"\\,[]()$-1e|', "", '""'])
                + text[at + random.randrange(2) : -1]
                + "\n"
            )
        if (rows := natively(engine, text, options)) is not None:
            assert rows == set(read_rows(Source("out.facts", text), types.primitives("out"), options, types)), text
            taken += 1
    assert taken >= 5


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_chosen_columns_of_what_csv_writes(quoting):
    random, file = Random(2), io.StringIO()
    kinds = ["symbol", "float", "symbol", "number", "symbol"]
    rows = [[value(random, kind, 'a ",\n') for kind in kinds] for _ in range(300)]
    csv.writer(file, quoting=quoting, lineterminator="\n").writerows(rows)
    read = natively(engine_of(["number", "symbol", "float"]), file.getvalue(), {"rfc4180": "true", "columns": "3:0:1"})
    assert read == {(row[3], row[0], row[1]) for row in rows}

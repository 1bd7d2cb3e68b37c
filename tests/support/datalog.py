"""Short ways to run Datalog text."""

from loomlog.datalog.engine import Engine
from loomlog.datalog.fact_files import format_rows
from loomlog.datalog.parser import parse
from loomlog.diagnostics import Source


def engine_for(text, wanted=("out",), **options):
    return Engine(parse(Source("test.dl", text)), wanted, **options)


def rows_of(text, optimize=True, **facts):
    rows = engine_for(text, optimize=optimize).run(facts)["out"]
    assert len(rows) == len(set(rows))
    return set(rows)


def printed(text, **options):
    """The relation `out`, with spaces between its cells and `|` between its rows."""
    return "|".join(format_rows(engine_for(text, **options).run({})["out"], " ").splitlines())

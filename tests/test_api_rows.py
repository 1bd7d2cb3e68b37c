"""`solve` reads a table by the names of its columns, and refuses whatever could mean two things."""

import dataclasses
import sqlite3
from collections import namedtuple
from decimal import Decimal
from enum import Enum, IntEnum
from math import isnan, nan

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import loomlog
from loomlog.datalog.syntax import Variant

RULES = """
    .type Pair = [x: symbol, y: symbol]
    .type List = [head: number, tail: List]
    .type Shape = Dot {} | Line {x: symbol, y: symbol}
    .type Other = Thing {}
    .decl edge(a: symbol, b: symbol)
    .decl step(from: number, to: number)
    .decl name(n: symbol)
    .decl size(n: unsigned)
    .decl weight(w: float)
    .decl pair(p: Pair)
    .decl list(l: List)
    .decl shape(s: Shape)
    .decl flag()
    .output edge, step, name, size, weight, pair, list, shape, flag
"""
EDGES = [("p", "q"), ("r", "s")]
COLUMNS = {"b": ["q", "s"], "a": ["p", "r"]}
DICTIONARIES = [{"b": "q", "a": "p"}, {"a": "r", "b": "s"}]
STRUCTURED = np.array([("q", "p"), ("s", "r")], [("b", "U1"), ("a", "U1")])
FRAME = pd.DataFrame(COLUMNS)
RENAMED = {"x": ["p", "r"], "y": ["q", "s"]}


def read(relation, rows):
    return loomlog.solve(RULES, {relation: rows})[relation]


def instances(kind, rows=EDGES):
    return [kind(*row) for row in rows]


def one_list_refilled():
    row = []
    for row[:] in EDGES:
        yield row


def from_sqlite():
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    rows = connection.execute("select 'q' as b, 'p' as a union select 's', 'r'").fetchall()
    connection.close()
    return rows


SAME_EDGES = {
    "lists": [*map(list, EDGES)],
    "a set of tuples": {*EDGES},
    "tuples as keys": dict.fromkeys(EDGES),
    "items": dict(EDGES).items(),
    "a generator": one_list_refilled(),
    "dictionaries": DICTIONARIES,
    "dictionaries with more": [{"c": 1, **row} for row in DICTIONARIES],
    "columns": COLUMNS,
    "columns of libraries": {"b": np.array(COLUMNS["b"]), "a": pa.array(COLUMNS["a"])},
    "series": dict(FRAME),
    "named tuples": instances(namedtuple("Edge", "b a"), [row[::-1] for row in EDGES]),
    "tuples with other names": instances(namedtuple("Edge", "source target")),
    "dataclasses": instances(dataclasses.make_dataclass("Edge", ["b", "a"]), [row[::-1] for row in EDGES]),
    "sqlite": from_sqlite(),
    "pandas": FRAME,
    "pandas with more": FRAME.assign(column_names=1, dtype=2, isna=3),
    "pandas without names": pd.DataFrame(EDGES),
    "pandas with categories": FRAME.astype("category").set_axis([7, 3]),
    "itertuples": FRAME.itertuples(),
    "iterrows": (row for _, row in FRAME.iterrows()),
    "a series of tuples": pd.Series(EDGES),
    "an index": FRAME.set_index(["b", "a"]).index,
    "arrow": pa.concat_tables([pa.table(COLUMNS)[:1], pa.table(COLUMNS)[1:]]),
    "an arrow batch": pa.record_batch(COLUMNS),
    "arrow structures": pa.array(DICTIONARIES),
    "arrow scalars": [*pa.array(DICTIONARIES)],
    "numpy": np.array(EDGES),
    "numpy rows": [*np.array(EDGES)],
    "numpy scalars": [*map(tuple, np.array(EDGES))],
    "structured": STRUCTURED,
    "structured rows": [*STRUCTURED.view(np.recarray)],
    "structured without names": np.array(EDGES, "U1,U1"),
}


@pytest.mark.parametrize("form", SAME_EDGES)
def test_a_table_is_read_by_name_or_else_in_order(form):
    found = read("edge", SAME_EDGES[form])
    assert sorted(found) == EDGES and {type(value) for row in found for value in row} == {str}


@pytest.mark.parametrize(
    ("relation", "given", "expected"),
    [
        ("name", ["ab", "c"], [("ab",), ("c",)]),
        ("name", pd.Series(["ab"], ["columns"]), [("ab",)]),
        ("name", pa.chunked_array([["ab"]]), [("ab",)]),
        ("name", [Enum("Colour", {"RED": "red"}, type=str).RED], [("red",)]),
        ("size", np.array([2**64 - 1], np.uint64), [(2**64 - 1,)]),
        ("size", [True, np.False_, IntEnum("Size", {"TWO": 2}).TWO, np.int8(3)], [(0,), (1,), (2,), (3,)]),
        ("step", pd.DataFrame({"to": [2**62 + 1], "weight": [0.5], "from": [-1]}), [(-1, 2**62 + 1)]),
        ("step", pd.DataFrame({"from": [1], "to": [2]}).itertuples(index=False), [(1, 2)]),
        ("step", pd.DataFrame([]), []),
        ("step", {}, []),
        ("weight", [1, np.float32(0.5), Decimal("0.25")], [(0.25,), (0.5,), (1.0,)]),
        ("pair", [({"y": "b", "x": "a"},)], [(("a", "b"),)]),
        ("pair", pa.table({"p": [{"y": "b", "x": "a"}]}), [(("a", "b"),)]),
        ("pair", pa.table({"p": [None]}), [(None,)]),
        ("list", [{"l": {"tail": [2, None], "head": 1}}], [((1, (2, None)),)]),
        ("shape", [Variant("Line", {"y": "b", "x": "a"})], [(Variant("Line", ("a", "b")),)]),
        ("shape", [(Variant("Dot"),)], [(Variant("Dot"),)]),
        ("flag", [()], [()]),
    ],
)
def test_a_value_that_can_mean_one_thing_is_taken(relation, given, expected):
    assert repr(sorted(read(relation, given))) == repr(expected)


def test_nan_is_a_float_except_in_pandas_where_it_is_missing():
    assert isnan(read("weight", np.array([nan]))[0][0])
    with pytest.raises(loomlog.LoomlogError, match="in `w` of row 1, a missing value"):
        read("weight", pd.DataFrame({"w": [1.0, None]}))


def test_a_record_may_be_deep_but_not_endless():
    deep, endless = None, [1, None]
    for number in range(3000):
        deep = [number, deep]
    assert read("list", [(deep,)])[0][0][1][0] == 2998
    endless[1] = endless
    with pytest.raises(loomlog.LoomlogError, match="contains itself"):
        read("list", [(endless,)])


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("table", pd.DataFrame(RENAMED)),
        ("table", pd.DataFrame(EDGES, columns=["b", "c"])),
        ("table", pd.DataFrame(EDGES, columns=[1, 0])),
        ("table", pa.table(RENAMED)),
        ("table", np.array(EDGES, [("x", "U1"), ("y", "U1")])),
        ("table", RENAMED),
        ("row", [{"x": a, "y": b} for a, b in EDGES]),
        ("row", instances(namedtuple("Edge", "B source"))),
        ("row", instances(dataclasses.make_dataclass("Edge", ["x", "y"]))),
    ],
)
def test_other_names_are_refused_with_a_call_that_takes_them_in_order(name, given):
    with pytest.raises(loomlog.LoomlogError, match="not `a`, `b`") as refusal:
        read("edge", given)
    call, modules = str(refusal.value).split("give `")[1].split("`")[0], {"dataclasses": dataclasses}
    rows = eval(call, {name: given}) if name == "table" else [eval(call, {name: row, **modules}) for row in given]
    assert sorted(read("edge", rows)) == EDGES


@pytest.mark.parametrize(
    ("relation", "given", "message"),
    [
        ("name", "ab", "not a table"),
        ("size", b"ab", "not a table"),
        ("size", None, "not a table"),
        ("edge", ["ab"], "'ab' as row 0, which is not a tuple of `a`, `b`"),
        ("step", [b"ab"], "not a tuple"),
        ("step", [(1, 2), {1, 2}], "row 1, which is a set"),
        ("step", [(1, 2), (1,)], "has 1 value, where the declaration has 2"),
        ("edge", [Variant("Dot")], "not a tuple"),
        ("edge", STRUCTURED[0], "a single row"),
        ("edge", {"a": "pq", "b": "rs"}, r"`\[row\]` for a single row"),
        ("edge", {"a": {"p"}, "b": {"q"}}, "as the whole column `a`"),
        ("edge", {"a": ["p"], "b": []}, "1 of `a`, but 0 of `b`"),
        ("edge", FRAME.to_dict(), r'to_dict\("list"\)'),
        ("edge", {"a": FRAME["a"], "b": FRAME["b"][::-1]}, "different indexes"),
        ("edge", FRAME[["a", "b", "a"]], "have the columns `a`, `b`, `a`"),
        ("edge", FRAME.iterrows(), "no `symbol`"),
        ("edge", pd.Series(["ab", "cd"]), r"series.items\(\)"),
        ("edge", FRAME.set_index("a"), r"reset_index\(\)"),
        ("edge", pa.table(COLUMNS).to_batches(), "a whole table"),
        ("name", [(None,)], "missing"),
        ("name", pd.Series(["a", None]), "row 1, a missing value"),
        ("size", [(pd.NA,)], "missing"),
        ("size", [(nan,)], "missing"),
        ("size", pd.array([1, None], "Int64"), "row 1, a missing value"),
        ("size", pa.array([None]), "missing"),
        ("size", np.ma.array([1], mask=[True]), "missing"),
        ("size", np.array([1.0]), r"1.0, which is no `unsigned`: give `int\(value\)`"),
        ("size", np.array([1], "datetime64[ns]"), "no `unsigned`"),
        ("size", [(np.timedelta64(1, "ns"),)], "no `unsigned`"),
        ("size", [("1",)], "no `unsigned`"),
        ("size", [(-1,)], "no `unsigned` of 64 bits"),
        ("step", [(0, 2**63)], "in `to` of row 0, 9223372036854775808, which no `number`"),
        ("weight", [(2**53 + 1,)], "no `float` of 64 bits"),
        ("weight", [(np.str_("1"),)], "no `float`"),
        ("name", [(1,)], r"give `str\(value\)`"),
        ("name", np.array([b"a"]), r"give `value.decode\(\)`"),
        ("pair", [("ab",)], "'ab' for a `Pair`, which is not a tuple of `x`, `y`"),
        ("pair", [({"a": "p", "b": "q"},)], "has the names `a`, `b`, not `x`, `y`"),
        ("pair", [({"p", "q"},)], "is a set"),
        ("shape", [(Variant("Line", "ab"),)], "not a tuple"),
        ("shape", [(Variant("Thing"),)], "one of `Dot`, `Line`"),
        ("shape", ["Dot"], "no `Shape`"),
        ("egde", [], "`egde` is not declared"),
    ],
)
def test_what_is_unclear_is_refused(relation, given, message):
    with pytest.raises(loomlog.LoomlogError, match=message):
        read(relation, given)


@pytest.mark.parametrize(
    "keywords", [{"facts": FRAME}, {"facts": EDGES}, {"outputs": "edge"}, {"rules": RULES.encode()}]
)
def test_an_argument_of_the_wrong_shape_is_refused(keywords):
    with pytest.raises(ValueError, match=f"`{next(iter(keywords))}`"):
        loomlog.solve(**{"rules": RULES, **keywords})


@pytest.mark.parametrize("result", ["ab", {"x": "a", "y": "b"}, {"a", "b"}])
def test_a_functor_gives_a_record_as_a_tuple(result):
    rules = f'{RULES} .functor made(n: symbol): Pair pair(@made("n")).'
    assert loomlog.solve(rules, functors={"made": lambda _: ("a", "b")})["pair"] == [(("a", "b"),)]
    with pytest.raises(loomlog.LoomlogError, match="not of type `Pair`"):
        loomlog.solve(rules, functors={"made": lambda _: result})

"""Parsing, verifying and printing MLIR."""

import re
from pathlib import Path

import pytest

from loomlog.diagnostics import Source
from loomlog.frontend.mlir.parser import MAX_NESTING, parse
from loomlog.frontend.mlir.places import name_of, nested_ops, span_of
from support.driver import Program, fmt, graph, lines_of, lower, marked_line, refusal
from support.needs import kernel, kernel_names, share, tool
from support.nests import Nest

SYNTAX = (Path(__file__).parent / "inputs/syntax.mlir").read_text()


def by_mlir(text, *flags):
    return tool("mlir-opt-22", "--allow-unregistered-dialect", *flags, given=text.encode()).decode()


@pytest.mark.parametrize("name", [None, *share(kernel_names(), 3)])
def test_mlir_reads_what_we_print_as_what_we_read(name):
    text = kernel(name) if name else SYNTAX
    expected = by_mlir(text)
    for spelling in (text, expected, by_mlir(text, "--mlir-print-op-generic", "--mlir-print-debuginfo")):
        assert by_mlir(fmt(spelling)) == expected
    assert name or by_mlir(fmt(text, generic=True)) == expected


@pytest.mark.parametrize(
    "text", [SYNTAX, Nest(1).text, lower(Nest(2, plain=True).text)], ids=["syntax", "function", "graph"]
)
def test_printing_is_stable_and_keeps_names(text):
    printed = fmt(text)
    assert fmt(printed) == printed
    assert set(re.findall(r"%[\w.#]+", printed)) == set(re.findall(r"%[\w.#]+", text))


def test_the_dialect_in_generic_form():
    generic = """
    "dataflow.graph"() <{sym_name = "g", sym_visibility = "private", function_type = (i32) -> i32,
        input_segments = array<i32: 1, 0, 0>, result_segments = array<i32: 1, 0, 0>}> ({
    ^bb0(%start: none, %n: i32):
      %one = "dataflow.constant"(%start) {const_value = 1 : i32} : (none) -> i32
      %iv, %phase = "dataflow.stream"(%one, %n, %one) {step_kind = 0 : i32, predicate = 3 : i64}
          : (i32, i32, i32) -> (i32, i1)
      %sum = "dataflow.carry"(%phase, %n, %next) : (i1, i32, i32) -> i32
      %lanes:2 = "dataflow.demux"(%phase, %sum) : (i1, i32) -> (i32, i32)
      %next = "arith.addi"(%lanes#1, %iv) {overflowFlags = #arith.overflow<nsw>} : (i32, i32) -> i32
      "dataflow.graph.return"(%lanes#0, %start) <{operandSegmentSizes = array<i32: 1, 0, 0, 1>}> : (i32, none) -> ()
    }) : () -> ()"""
    assert "step add while sle : i32" in fmt(generic)
    assert "%iv overflow<nsw> : i32" in fmt(generic)
    assert Program(generic, check=False).run(4)["result0"] == 4 + (1 + 2 + 3 + 4)


def test_places_and_names():
    module = parse(
        Source(
            "a.mlir", "func.func @f(%x_1: i32) {\n  %0:2 = arith.mului_extended %x_1, %x_1 : i32 // note\n  return\n}"
        )
    )
    _, product, _ = nested_ops(module)
    assert (str(span_of(product)), span_of(product).text) == ("a.mlir:2:10", "arith.mului_extended %x_1, %x_1 : i32")
    assert [name_of(value) for value in (*product.results, product.operands[0])] == ["0#0", "0#1", "x_1"]
    assert str(span_of(product.operands[0])) == "a.mlir:1:14"


def function(body):
    return f"func.func @f(%a: i32, %c: i1, %i: index, %m: memref<4xi32>) {{\n{body}\nreturn\n}}"


def in_graph(body):
    return graph("%a: i32, %c: i1, %i: index, %m: memref<4xi32>", f"{body}\ndataflow.graph.return %start : none")


@pytest.mark.parametrize(
    ("text", "fragment"),
    [
        (function("%x = arith.addi %y, %a : i32 // here\n%y = arith.addi %a, %a : i32"), "`%y` does not dominate"),
        (function("%x = arith.addi %x, %a : i32 // here"), "`%x` does not dominate"),
        (
            function("scf.if %c {\n%y = arith.addi %a, %a : i32\n}\n%x = arith.addi %y, %a : i32 // here"),
            "`%y` is used, but not defined",
        ),
        (
            function("%x = arith.addi %y, %a : i32 // here\nscf.if %c {\n%y = arith.addi %a, %a : i32\n}"),
            "`%y` does not dominate",
        ),
        (
            in_graph("scf.if %c {\n%x = arith.addi %y, %a : i32 // here\n}\n%y = arith.addi %a, %a : i32"),
            "`%y` does not dominate",
        ),
        (function("%a = arith.constant 1 : i32 // here"), "`%a` is defined twice"),
        (function("%x = arith.addi %a, %a : i64 // here"), "`%a` has the type 'i32', but is used as 'i64'"),
        (function("%x = arith.addf %a, %a : i32 // here"), "needs a float"),
        (function("%x = arith.extsi %a : i32 to i8 // here"), "wider than"),
        (function("%x = arith.adi %a, %a : i32 // here"), "`arith.adi` is not supported"),
        (function("%x = arith.cmpi less, %a, %a : i32 // here"), "expected one of eq, ne"),
        (function("%x = arith.constant 300 : i8 // here"), "300"),
        (function("%x = memref.load %m[%i, %i] : memref<4xi32> // here"), "one index per memref dimension"),
        (function("%x = memref.cast %m : memref<4xi32> to memref<5xi32> // here"), "cast incompatible"),
        (function("%x = scf.if %c -> i32 { // here\nscf.yield %a : i32\n}"), "else block"),
        (
            function("%x = scf.if %c -> i32 { // here\nscf.yield %c : i1\n} else {\nscf.yield %a : i32\n}"),
            "yields (i1), not (i32)",
        ),
        (function("affine.for %k = 0 to 4 step 0 { // here\n}"), "positive step"),
        ('memref.global "secret" @g : memref<i8> // here', "needs the visibility"),
        ('"builtin.module"() : () -> () // here', "region"),
        (function("return // here"), "must be the last operation"),
        (function('%x = arith.constant {a = "' + "x" * 80 + "} 1 : i32 // here"), "before closing string"),
        ("func.func @f() { // here\n%x = arith.constant 1 : i32\n}", "terminator"),
        (function("") + "\nfunc.func private @f() // here", "redefines the symbol `@f`"),
        (
            in_graph("%x = dataflow.constant %start {const_value = 1 : i8} : i32 // here"),
            "'dataflow.constant' op 'const_value' type 'i8' must match result type 'i32'",
        ),
        (
            in_graph("%x = dataflow.mux %i, %a, %a : (index, i32, i32) -> i32 // here"),
            "with 2 inputs, 'sel' must be 'i1'",
        ),
        (
            in_graph("%x:2 = dataflow.demux %c, %a : (i1, i32) -> (i32, i8) // here"),
            "output #1 type 'i8' must match input type 'i32'",
        ),
        (
            in_graph("%x = dataflow.sync %a, %a : (i32, i32) -> i32 // here"),
            "number of inputs (2) must equal number of outputs (1)",
        ),
        (in_graph("%x, %p = dataflow.stream %i, %i, %i step add while slt : index // here"), "signless integer"),
        ("dataflow.graph private @g(%a: i32) { // here\n}", "must begin with explicit start argument"),
        (
            "dataflow.graph @g(%s: none) { // here\ndataflow.graph.return %s : none\n}",
            "requires explicit 'private' visibility",
        ),
        (
            "dataflow.graph private @g(%s: none, %m: memref<1xi8>) { // here\ndataflow.graph.return %s : none\n}",
            "value input #0 contains memory capability",
        ),
        (
            graph("%a: i32", "dataflow.graph.return %start : none // here", "i32"),
            "values segment count (0) must match parent result segment size (1)",
        ),
    ],
)
def test_errors_name_the_place_and_the_cause(text, fragment):
    diagnostic = refusal(fmt, text)
    assert fragment in diagnostic.message
    assert lines_of(diagnostic)[0] == marked_line(text)


def test_a_graph_body_may_use_a_value_above_its_definition():
    body = """%x = arith.addi %y, %a : i32
    memref.store %x, %m[] : memref<i32>
    %y = arith.muli %a, %a : i32
    dataflow.graph.return %start : none"""
    assert Program(graph("%a: i32, %m: memref<i32>", body)).run(3, 0)["arg1"] == 12


def test_nesting_works_up_to_its_limit():
    def nested(depth):
        return function("scf.if %c {\n" * depth + "memref.store %a, %m[%i] : memref<4xi32>\n" + "}\n" * depth)

    assert Program(nested(MAX_NESTING - 1)).run(7, True, 1, [0] * 4, on="cpu")["arg3"].tolist() == [0, 7, 0, 0]
    assert refusal(fmt, nested(MAX_NESTING)).code == "limit"
    assert refusal(fmt, function(f"%x = ub.poison : {'tuple<' * 5000}{'>' * 5000}")).code == "limit"

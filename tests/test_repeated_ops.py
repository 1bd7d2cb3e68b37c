"""An op that is like an earlier one is parsed, verified and printed by what is remembered of that one."""

import random
import re
from contextlib import suppress

import pytest
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Input
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRTokenKind

from loomlog.diagnostics import LoomlogError, Source
from loomlog.frontend.mlir.lexer import Lexer
from loomlog.frontend.mlir.parser import parse
from loomlog.frontend.mlir.places import blocks_of, nested_ops, span_of
from loomlog.frontend.mlir.printer import to_text
from support.driver import fmt, lower

FUNCTION = """func.func @f(%a: memref<8x8xf32>, %n: index, %c: i1, %k: f32, %w: i32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %both:2 = arith.mului_extended %w, %w : i32
  %low, %high = arith.mului_extended %both#0, %both#1 : i32
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%s = %k) -> (f32) {
    %x = memref.load %a[%i, %n] {note = "%i"} : memref<8x8xf32>
    %y = arith.addf %x, %s : f32
    scf.if %c {
      memref.store %y, %a[%i, %i] : memref<8x8xf32>
    }
    scf.if %c {
      memref.store %x, %a[%n, %i] : memref<8x8xf32>
    } else {
      memref.store %y, %a[%n, %i] : memref<8x8xf32>
    }
    scf.yield %y : f32
  }
  affine.for %i = 0 to %n {
    affine.for %j = 0 to %n {
      %x = affine.load %a[%i, %j] : memref<8x8xf32>
      %y = affine.load %a[%j, %j] : memref<8x8xf32>
      affine.store %x, %a[%j, %i] : memref<8x8xf32>
    }
  }
  return %sum : f32
}
"""
LINES = ["{a}", "loc(#there)", "else { }", "scf.yield", "affine.yield", "^bb1:", "#1", "%", '"a.b"() : () -> ()']
ENDS = [' {b = "%x"}', " loc(unknown)", ' else { "a.b"() : () -> () }', ' "a.b"() : () -> ()']


def edited(text, draw):
    lines, name = text.split("\n"), draw.choice([*re.finditer(r"%\w+", text)])
    at = draw.randrange(len(lines))
    match draw.randrange(6):
        case 0:
            lines.insert(at, draw.choice(LINES))
        case 1:
            lines[at] += draw.choice(ENDS)
        case 2:
            lines[at] = draw.choice(["", *lines])
        case _:
            other = draw.choice([*re.findall(r"%\w+", text), "%new", f"{name[0]}#1"])
            return text[: name.start()] + other + text[name.end() :]
    return "\n".join(lines)


def outcome(text):
    """The ops and their places, or the error and its."""
    try:
        module = parse(Source("test.mlir", text))
    except LoomlogError as error:
        return error.diagnostic.message, [label.span.position for label in error.diagnostic.labels]
    ops = [*nested_ops(module)]
    places = map(span_of, [*ops, *(argument for op in ops for block in blocks_of(op) for argument in block.args)])
    return to_text(module, generic=True), [(place.position, place.text) for place in places]


def with_no_line_repeated(text):
    return "".join(f"{line} // {number}\n" for number, line in enumerate(text.splitlines()))


@pytest.mark.parametrize("generic", [False, True])
def test_a_repeated_line_means_what_it_would_alone(generic):
    draw, accepted = random.Random(generic), 0
    *aliases, function = fmt(FUNCTION, generic=True).partition('"builtin.module"') if generic else ["", "", FUNCTION]
    function = "\n".join(function.splitlines()[1:-1]) + "\n" if generic else function
    for _ in range(40):
        other = edited(function, draw)
        copies = [
            each.replace("@f", f"@f{k}").replace('"f"', f'"f{k}"') for k, each in enumerate([function, other, other])
        ]
        text = aliases[0] + "".join(copies)
        found = outcome(text)
        assert found == outcome(with_no_line_repeated(text)), text
        accepted += "builtin.module" in found[0]
    assert 2 < accepted < 38


def test_lines_may_differ_in_their_locations():
    numbers = iter(range(0, 10_000, 7))
    text = "".join(FUNCTION.replace("@f", f"@f{k}") for k in range(3))
    text = re.sub(r"(?<=[^{])$", lambda _: f" loc(#loc{next(numbers)})", text.strip(), flags=re.MULTILINE)
    text = text.replace("\n", " // loc(#loc1)\n", 3)
    assert "builtin.module" in outcome(text)[0]
    assert outcome(text) == outcome(with_no_line_repeated(text))


def test_a_name_in_a_string_is_text():
    lines = [f'  %x{name} = arith.negf %{name} {{note = "%{name}"}} : f32' for name in "ab"]
    assert "\n".join(f"  {line}" for line in lines) in fmt(
        "\n".join(["func.func @f(%a: f32, %b: f32) {", *lines, "return }"])
    )


def test_what_follows_a_loop_or_branch_is_read_each_time():
    branch = "scf.if %c {{\n  %x = arith.xori %c, %c : i1\n}}{}\n"
    ends = ["", ' else { "a.b"() : () -> () }', "", ' else { "a.b"() : () -> () }', " {mark}", "\nelse { }", ""]
    printed = fmt(f"func.func @f(%c: i1) {{\n{''.join(map(branch.format, ends))}return\n}}")
    assert [printed.count(part) for part in ("scf.if", "else", '"a.b"', "mark")] == [7, 3, 2, 1]


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ("%x = arith.addf %k, %k : f32", "%y = arith.addf %n, %n : index", "needs a float"),
        (
            '%x = "arith.cmpi"(%n, %n) <{predicate = 1}> : (index, index) -> i1',
            '%y = "arith.cmpi"(%n, %n) <{predicate = 99}> : (index, index) -> i1',
            "invalid 'predicate'",
        ),
        (
            "%x = scf.if %c -> (f32) {\nscf.yield %k : f32\n} else {\nscf.yield %k : f32\n}",
            "%y = scf.if %c -> (f32) {\nscf.yield %k : f32\n} else {\nscf.yield %n : index\n}",
            r"yields \(index\), not \(f32\)",
        ),
        ("scf.if %c {\n}", "scf.if %y {\n%y = arith.xori %c, %c : i1\n}", "Forward declared"),
        ("scf.if %c {\nscf.yield\n}", "func.func @g() {\nscf.yield\n}", "expects an 'scf' op as its parent"),
        ("%x = arith.negf %k : f32", "func.func @g() {\n%y = arith.negf %k : f32\nreturn\n}", "IsolatedFromAbove"),
    ],
)
def test_an_op_is_refused_after_a_valid_one_like_it(good, bad, message):
    with pytest.raises(LoomlogError, match=message):
        fmt(f"func.func @f(%n: index, %k: f32, %c: i1) {{\n{good}\n{bad}\nreturn\n}}")


def test_like_ops_are_printed_with_their_own_operands():
    pairs = ["%i, %i", "%i, %j", "%j, %i", "%j, %j"]
    forms = {"x": "arith.subi {} {{a = {{b}}}} : index", "y": "affine.load %a[{}] : memref<8x8xf32>"}
    lines = [f"    %{k}{n} = {form.format(pair)}\n" for k, form in forms.items() for n, pair in enumerate(pairs * 2)]
    text = f"module {{\n  func.func @f(%a: memref<8x8xf32>, %i: index, %j: index) {{\n{''.join(lines)}"
    assert fmt(text + "return } }").startswith(text)


@pytest.mark.parametrize("name", ["done.1", "done.2", "done.3", "done.02"])
def test_a_name_like_those_that_lowering_makes_stays_distinct(name):
    store = "memref.store %k, %a[] : memref<f32>\n"
    text = f"func.func @f(%a: memref<f32>, %k: f32) {{\n{store * 2}%{name} = arith.negf %k : f32\n{store * 2}return\n}}"
    names = re.findall(r"^ +%([\w.]+)(?::\d+)? =", lower(text), re.MULTILINE)
    assert len(names) == len({*names}) > 4
    assert (f"%{name} = arith.negf" in lower(text)) == (name in ("done.3", "done.02"))


def tokens(lexer):
    found = []
    with suppress(ParseError):
        while not found or found[-1][0] != MLIRTokenKind.EOF:
            token = lexer.lex()
            found.append((token.kind, token.text, token.span.start, token.span.end))
    return found, lexer.pos


def test_the_tokens_are_those_of_xdsl():
    draw = random.Random(0)
    pieces = [*'%%#!^@"{}()<>[]-+*?/|.:,=_$019axeé٣ \t\n\r\v\f\x1c', "0x", "//", "->", "{-#", "#-}", "1.5", "..."]
    for _ in range(3000):
        text = Input("".join(draw.choices(pieces, k=8)), "test")
        assert tokens(Lexer(text)) == tokens(MLIRLexer(text)), text.content

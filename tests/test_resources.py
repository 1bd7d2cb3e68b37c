"""Weights in `dense_resource` attributes."""

import numpy as np
import pytest

from loomlog.diagnostics import Source
from loomlog.frontend.mlir.losses import require_text_kept
from support.driver import ENGINES, Program, fmt, lines_of, lower, refusal
from support.needs import tool


def section(**blobs):
    entries = ",\n".join(f'{name}: "0x08000000{data.tobytes().hex()}"' for name, data in blobs.items())
    return f"{{-#\ndialect_resources: {{ builtin: {{\n{entries}\n}} }}\n#-}}\n"


def copying(count, element):
    """Both results are the resource `w.0`."""
    memory, vector = f"memref<{count}x{element}>", f"vector<{count}x{element}>"
    return f"""
memref.global "private" constant @w : {memory} = dense_resource<w.0> {{alignment = 64 : i64}}
func.func @f() -> ({memory}, {vector}) attributes {{note = "{{-# no section"}} {{ // {{-# nor this
  %m = memref.get_global @w : {memory}
  %v = arith.constant dense_resource<w.0> : {vector}
  return %m, %v : {memory}, {vector}
}}
"""


WEIGHTS = np.array([1.5, -2, 3e9], np.float32)
TEXT = copying(3, "f32") + section(**{"w.0": WEIGHTS})


@pytest.mark.parametrize(
    ("element", "data"),
    [("f32", WEIGHTS), ("i1", np.array([True, False, True])), ("i4", np.array([-8, 7, -1], np.int8))],
)
def test_they_run_from_the_source_and_from_lowered_text(element, data):
    text = copying(3, element) + section(unused=WEIGHTS, **{"w.0": data})
    for each, on in zip((text, lower(text)), ENGINES, strict=True):
        saved = Program(each).run(on=on)
        assert saved["result0"].tolist() == saved["result1"].tolist() == data.tolist()


def test_they_print_as_in_mlir_and_each_once():
    for generic in (False, True):
        printed = fmt(TEXT, generic=generic)
        assert tool("mlir-opt-22", given=printed.encode()) == tool("mlir-opt-22", given=TEXT.encode())
        assert printed.upper().count(WEIGHTS.tobytes().hex().upper()) == 1
    quoted = TEXT.replace("w.0", '"layer 0"')
    assert fmt(quoted) == fmt(TEXT).replace("w.0", '"layer 0"') == fmt(quoted.replace("\n", "\r\n"))


def test_a_rewrite_in_place_keeps_them_or_is_refused():
    text = fmt(TEXT)
    require_text_kept(Source("a.mlir", text), fmt(text))
    more = text.replace("builtin: {", 'builtin: { spare: "0x0100000007",')
    assert "drop this resource" in refusal(require_text_kept, Source("a.mlir", more), fmt(more)).message


@pytest.mark.parametrize(
    ("old", "new", "said", "line"),
    [
        ("<w.0>", "<__elided__>", "these elements were elided", 2),
        ("w.0:", "w.1:", "no resource `w.0`", 2),
        ('"0x08000000', '"0x08000000ff', "has 13 bytes, but a 'tensor<3xf32>' takes 12", 2),
        ('"0x08000000', '"0x08000000f', "is damaged", 10),
        ('"0x08000000', '"0x08000000zz', "is damaged", 10),
        ('"0x08000000', '"0x03000000', "is damaged", 10),
        ("w.0:", 'w.0: "0x01000000", w.0:', "given twice", 10),
        ("\n} }\n#-}\n", "", "expected", 10),
    ],
)
def test_a_missing_or_damaged_one(old, new, said, line):
    error = refusal(fmt, TEXT.replace(old, new))
    assert said in error.message and lines_of(error) == [line]

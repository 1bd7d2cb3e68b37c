"""Which findings of two runs are the same."""

from pathlib import Path

import pytest

from loomlog.diagnostics import Diagnostic, Frame, Label, Source, Span
from loomlog.findings import record_of, unmatched


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def finding(text="ds_read_b32 v0, v1", python=None, above=0, code="lds-race", severity="error", message="byte 8"):
    """At `text`, with lines `above` it. `python` is its line of source, and "" one whose file is missing."""
    source = Source("k.s", "\n" * above + "\t" + text)
    Path("k.py").unlink(missing_ok=True)
    if python:
        Path("k.py").write_text("\n" * above + python)
    origin = None if python is None else Frame("", "k.py", above + 1, 0)
    labels = [Label(Span(source, above + 1, len(source.text)))]
    return record_of("k.s", Diagnostic(severity, code, message, labels, function="k", origin=origin))


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ({"python": "x = load(p)"}, {"python": "    x = load(p)  # tile", "text": "ds_read2_b64 v[2:5], v9"}, True),
        ({"python": "x = load(p)"}, {"python": "y = load(q)"}, False),
        ({"python": "x = load(p)", "code": "spill"}, {"python": "y = load(q)", "code": "spill"}, True),
        ({"python": "x = load(p)"}, {"python": "", "text": "ds_read_b64 v[0:1], v2"}, True),
        ({"text": "v_mov_b32_e32 v0, v1"}, {"text": "v_mov_b32_e64 v7, v9 ; 4"}, True),
        ({}, {"text": "ds_write_b32 v0, v1"}, False),
        ({"text": "store i32 %3, ptr %p, !dbg !7"}, {"text": "store i32 %14, ptr %p, !dbg !92"}, True),
        ({"text": "store i32 %3, ptr %p"}, {"text": "store i32 %3, ptr %q"}, False),
        ({"text": "%0 = memref.load %a_1[%i] loc(#loc3)"}, {"text": "%5 = memref.load %a_4[%i] loc(#loc9)"}, True),
        ({"text": "_Z1kILi8EEv: ; @_Z1kILi8EEv"}, {"text": "_Z1kILi16EEv:"}, True),
        ({"text": "call void @f(i32 %1)"}, {"text": "tail call void @f(i32 %2) #3"}, True),
        ({"severity": "error"}, {"severity": "warning"}, True),
        ({"severity": "warning"}, {"severity": "error"}, False),
        ({}, {"code": "race"}, False),
    ],
)
def test_a_finding_that_moved(old, new, is_same):
    before, after = finding(**old), finding(**new, above=3, message="byte 4096")
    assert unmatched([before], [after]) == (([], []) if is_same else ([before], [after]))


def test_a_second_finding_on_a_line_is_new_and_is_the_one_that_reads_differently():
    old, moved = finding(python="x", message="`v1` is read"), finding(python="x", message="`v2` is read", above=2)
    other = finding(python="x", message="`v1` is overwritten", above=2)
    assert unmatched([old], [other, moved]) == ([], [other])
    assert unmatched([old, old], [moved]) == ([old], [])


def test_an_error_is_left_for_the_finding_that_needs_it():
    old = [finding(severity="error"), finding(severity="warning")]
    assert unmatched(old, [finding(severity="remark"), finding(severity="error")]) == ([], [])

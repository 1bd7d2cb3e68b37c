"""What `report --format html` puts in its page. `test_page_browser.py` looks at how that is drawn."""

import json
from collections import Counter

import pytest

from loomlog import inputs
from loomlog.frontend import assembly
from loomlog.reports.page import gathering
from loomlog.reports.page.code import Row
from support.needs import PROJECT, share, shared
from support.pages import ASSEMBLY, SOURCE, data_in, line_of, page_of, report, write_kernel
from support.traces import TRACED, assembly_path, trace_of


def kernel_of(*arguments):
    (kernel,) = data_in(page_of(*arguments))["kernels"]
    return kernel | {"rows": [Row(*row) for row in kernel["rows"]]}


def accesses_of(kernel):
    """By line, each with its picture if it has one."""
    accesses = {row.line: kernel["accesses"][row.access] for row in kernel["rows"] if row.access is not None}
    return {
        line: access | (kernel["pictures"][access["picture"]] if "picture" in access else {})
        for line, access in accesses.items()
    }


def pieces_of(access):
    return [piece for _, rows in access["parts"] for row in rows for piece in row]


def assert_pictures_add_up(kernel, machine):
    accesses = accesses_of(kernel)
    assert [*accesses] == [each["line"] for each in machine["accesses"]]
    for reported in machine["accesses"]:
        access = accesses[reported["line"]]
        if "conflict_cycles" in reported:
            assert sum(len(rows) - 1 for _, rows in access["parts"]) == reported["conflict_cycles"], reported
        elif "cache_lines" in reported:
            touched = {address + at for first, end, address, _ in pieces_of(access) for at in range(end - first)}
            assert len(access["parts"]) == reported["cache_lines"], reported
            assert -(-len(touched) // access["width"]) == reported["least_cache_lines"], reported
        else:
            assert "parts" not in access and access["caveats"]


@pytest.mark.parametrize("name", share(TRACED, 20, start=13))
def test_pictures_add_up_to_the_report_and_have_the_addresses_of_the_trace(name):
    trace = trace_of(name)
    given = [assembly_path(name), *(f"--arg={position}={trace['scalar']}" for position in range(32))]
    kernel = kernel_of(*given)
    assert_pictures_add_up(kernel, json.loads(report(*given, "--format=json").stdout)["kernels"][0]["machine"])
    drawn = {line: access for line, access in accesses_of(kernel).items() if "parts" in access}
    traced = {int(line): first for line, first in trace["first"].items() if int(line) in drawn}
    assert traced
    for line, first in traced.items():
        access = drawn[line]
        is_lds = access["unit"] == "bank"
        wave = first["lds" if is_lds else "global"][64 * access["wave"] :][:64]
        touched = set()
        for start, end, address, lanes in pieces_of(access):
            at, unit = access["base"] + address, 4 if is_lds else 1
            assert at // unit % access["width"] == start
            touched |= {(lane, at + step) for lane in lanes for step in range((end - start) * unit)}
        assert {lane for lane, _ in touched} == {lane for lane, addresses in enumerate(wave) if addresses}, line
        assert touched >= {(lane, each) for lane, addresses in enumerate(wave) for each in addresses or ()}, line


@pytest.mark.parametrize(
    "name", share(["gemm-gfx1100", "diffuse-gfx1201", "attention-gfx1201", "attention-gfx1100"], 4, 1)
)
def test_pictures_add_up_for_waves_of_32(name):
    path = shared(f"corpus/traced/{name}")
    assert_pictures_add_up(kernel_of(path), json.loads(report(path, "--format=json").stdout)["kernels"][0]["machine"])


def test_the_picture_is_of_the_worst_wave(tmp_path):
    """Only the second wave has its lanes 8 bytes apart, and two lines apart in global memory."""
    spread = "v_lshrrev_b32 v5, 6, v0\n v_lshlrev_b32 v1, v5, v0\n v_lshlrev_b32 v1, 2, v1"
    text = ASSEMBLY.replace("v_lshlrev_b32 v1, 2, v0", spread).replace("[64, 1, 1]", "[128, 1, 1]")
    write, _, store, _ = accesses_of(kernel_of(write_kernel(tmp_path, text.replace("dword v5,", "dword v1,")))).values()
    assert (write["wave"], [len(rows) for _, rows in write["parts"]]) == (1, [2, 2])
    assert (store["wave"], store["base"], len(store["parts"])) == (1, 512, 4)


def test_an_element_may_straddle_two_cache_lines(tmp_path):
    text = ASSEMBLY.replace("v5, v4, s[2:3]", "v5, v4, s[2:3] offset:126")
    store = accesses_of(kernel_of(write_kernel(tmp_path, text)))[line_of("global_store_dword v5")]
    assert store["cache_lines"] == len(store["parts"]) == 128
    assert pieces_of(store)[:2] == [[126, 128, 126, [0]], [0, 2, 128, [0]]]


def test_accesses_that_differ_by_whole_rows_share_a_picture(tmp_path):
    writes = "\n".join(f"ds_write_b32 v1, v0 offset:{offset}" for offset in (0, 256, 512, 4))
    kernel = kernel_of(write_kernel(tmp_path, ASSEMBLY.replace("ds_write_b32 v1, v0", writes)))
    assert [(each["picture"], each["base"]) for each in kernel["accesses"][:4]] == [(0, 0), (0, 256), (0, 512), (1, 0)]


def test_doubts_are_stated(tmp_path):
    known = accesses_of(kernel_of(write_kernel(tmp_path)))
    assert [each["caveats"] for each in known.values()] == [[], [], [], ["unknown address"]]
    guessed = accesses_of(kernel_of(write_kernel(tmp_path, ASSEMBLY.replace("gfx942", "gfx950"))))
    assert guessed[line_of("ds_read")]["caveats"] == ["guessed banks"]


def test_only_the_lines_that_the_kernel_spans_are_in_the_page(tmp_path):
    far = ASSEMBLY.replace(".loc 1 10 0", ".loc 1 60 0")
    source = SOURCE + "BETWEEN = 'not for sharing'\n" * 40 + "\n" * 4 + "def helper():\n    return 1\n"
    page = page_of(write_kernel(tmp_path, far, source))
    (excerpt,) = data_in(page)["kernels"][0]["sources"]
    assert [number for number, _, _ in excerpt["lines"]] == [5, 6, 7, 8, 9, 10, 11, 58, 59, 60]
    assert excerpt["lines"][-1][1] == "    return 1"
    assert "not for sharing" not in page


@pytest.mark.parametrize("source", [None, SOURCE.replace("tile[lane] = lane", "# gone"), "x = 1\n"])
def test_a_source_that_is_gone_or_changed_still_has_its_lines(tmp_path, source):
    (excerpt,) = kernel_of(write_kernel(tmp_path, source=source))["sources"]
    assert (excerpt["name"], excerpt["is_found"]) == ("columns.py", False)
    assert [line[:2] for line in excerpt["lines"]] == [[number, ""] for number in range(6, 11)]


def test_files_as_windows_saves_them_give_the_same_page(tmp_path):
    clean = page_of(write_kernel(tmp_path))
    assert (
        page_of(write_kernel(tmp_path, *("\ufeff" + each.replace("\n", "\r\n") for each in (ASSEMBLY, SOURCE))))
        == clean
    )


def test_the_page_does_not_replace_the_source(tmp_path):
    report(write_kernel(tmp_path), "--format=html", "-o", tmp_path / "columns.py", status=1)
    assert (tmp_path / "columns.py").read_text() == SOURCE


def test_ir_is_compiled_and_parsed_once(monkeypatch):
    calls = Counter()

    def counting(name, function):
        return lambda *given: calls.update([name]) or function(*given)

    monkeypatch.setattr(inputs.Input, "build", counting("build", inputs.Input.build))
    monkeypatch.setattr(assembly, "parse", counting("parse", assembly.parse))
    kernel = kernel_of(PROJECT / "examples/accumulate.ll")
    assert calls == {"build": 1, "parse": 1}
    assert kernel["rows"][-1].opcode == "s_endpgm" and not kernel["sources"]
    assert [each["code"] for each in kernel["findings"]] == ["compiled-here"]


def test_each_function_has_its_own_code_and_findings(tmp_path):
    other = ".type other,@function\nother:\n  s_waitcnt 0\n  s_setpc_b64 s[30:31]\n.section .rodata"
    first, second = data_in(page_of(write_kernel(tmp_path, ASSEMBLY.replace(".section .rodata", other))))["kernels"]
    assert [Row(*row).opcode for row in second["rows"]] == ["s_waitcnt", "s_setpc_b64"]
    (conflict,) = [each for each in first["findings"] if each["code"] == "bank-conflict"]
    assert Row(*first["rows"][conflict["marks"][0]["row"]]).line == line_of("ds_read")
    assert not second["findings"]


def test_a_saved_report_keeps_its_findings(tmp_path):
    path = write_kernel(tmp_path, ASSEMBLY.replace("s_waitcnt lgkmcnt(0)", "s_nop 0"))
    report(path, "--format=json", "-o", tmp_path / "saved.json")
    kernel = kernel_of(tmp_path / "saved.json")
    assert "missing-wait" in str(kernel["limits"]) and kernel["loops"] and not kernel["rows"]


def test_if_all_is_refused_an_earlier_page_stays(tmp_path):
    (page := tmp_path / "page.html").write_text("earlier")
    assert "cannot read" in report(tmp_path / "gone.s", "--format=html", "-o", page, status=1).stderr
    assert page.read_text() == "earlier"


@pytest.mark.parametrize(
    ("limit", "value", "words"),
    [
        ("MOST_ITEMS", 1, "at most 1 files or code objects, and there are 2"),
        ("MOST_MEGABYTES", 0.001, "at most 0.001 MB"),
        ("MOST_INSTRUCTIONS", 16, "has 17 instructions"),
    ],
)
def test_too_much_is_refused_before_it_is_analysed(tmp_path, monkeypatch, limit, value, words):
    monkeypatch.setattr(gathering, limit, value)
    monkeypatch.delattr(gathering, "measure_item")
    path = write_kernel(tmp_path)
    result = report(path, path, "--format=html", status=1)
    assert words in result.stderr and not result.stdout

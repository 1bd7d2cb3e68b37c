"""`loomlog.triton`, on stand-ins that are made from entries of a cache, and on Triton itself where it is installed."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections import namedtuple
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest

import loomlog
from support.asking import loomlog as command
from support.needs import PROJECT, shared


def compiled(entry, constants=None, stages=("ttir", "llir", "amdgcn"), **options):
    """With the attributes of Triton's `CompiledKernel`. `entry` is a folder, or one of the corpus."""
    (stored,) = (shared("corpus/traced") / entry).glob("*.hsaco")
    described = json.loads(stored.with_suffix(".json").read_text()) | options
    described["target"] = SimpleNamespace(**described["target"])
    files = {stage: stored.with_suffix(f".{stage}").read_bytes() for stage in stages}
    names = [*(constants or {})]
    return SimpleNamespace(
        asm={stage: data if stage == "hsaco" else data.decode() for stage, data in files.items()},
        metadata=namedtuple("KernelMetadata", described)(**described),
        metadata_group={"metadata": str(stored.with_suffix(".json"))},
        src=SimpleNamespace(
            fn=SimpleNamespace(arg_names=names),
            constants={(position,): constants[name] for position, name in enumerate(names)},
        ),
    )


def test_it_gives_what_the_commands_give(tmp_path):
    folder = tmp_path / "entry"
    folder.mkdir()
    for path in shared("corpus/traced/column_sum-gfx942").iterdir():
        (folder / path.name).write_bytes(path.read_bytes().replace(b"s_waitcnt vmcnt(0)", b"s_nop 0", 1))
    found = loomlog.triton.inspect(compiled(folder))
    assert [found.report] == json.loads(command(f"report {folder} --format json").stdout)["kernels"]
    assert str(found) == command(f"report {folder}").stdout.rstrip()
    checked = command(f"check {folder}", status=1).output
    assert found.findings and {each.code for each in found.findings} == set(re.findall(r"^\w+\[(.+?)]", checked, re.M))
    found.save(tmp_path / "before.json")
    assert json.loads((tmp_path / "before.json").read_text())["kernels"] == [found.report]
    command(f"diff {tmp_path / 'before.json'} {folder} --fail-on vgprs")


def test_constexprs_come_first_and_stay_text():
    constants = {"BLOCK": SimpleNamespace(value=64), "ACT": len, "TAG": "<b>[red]\n", "num_warps": 4, "tiles": 7}
    found = loomlog.triton.inspect(compiled("column_sum-gfx942", constants))
    expected = {"BLOCK": "64", "ACT": "len", "TAG": "<b>[red]", "num_warps": "4", "tiles (constexpr)": "7"}
    assert [*found.config.items()][:5] == [*expected.items()]
    assert found.config["tiles"] == "256" and found.report["config"] == found.config
    ranking = loomlog.triton.rank([found, compiled("column_sum-gfx942", constants | {"TAG": "plain"})])
    assert "<b>[red]" in str(ranking) and "&lt;b&gt;[red]" in ranking._repr_html_()
    assert "occupancy" in found._repr_html_()


def test_an_argument_goes_by_its_name_or_its_position():
    kernel = compiled("flip-gfx942")
    del kernel.metadata_group, kernel.src

    def lines(arguments):
        return loomlog.triton.inspect(kernel, arguments=arguments).report["machine"]["accesses"]

    assert lines({"N": 16}) == lines({3: 16}) != lines({"N": 4096})
    with pytest.raises(ValueError, match=r"no integer argument 'x': it has M, N"):
        lines({"x": 1})


def test_remarks_come_on_request():
    kernel = compiled("column_sum-gfx942")
    kernel.asm["amdgcn"] = re.sub(r"\ts_waitcnt vmcnt\(0\)\n", r"\g<0>\g<0>", kernel.asm["amdgcn"])
    quiet, told = (loomlog.triton.inspect(kernel, remarks=remarks).findings for remarks in (False, True))
    assert {each.code for each in told} > {each.code for each in quiet}


def test_a_kernel_of_which_only_the_binary_was_kept():
    report = loomlog.triton.inspect(compiled("flip-gfx942", stages=["hsaco"])).report
    assert "ir" not in report and report["machine"]["launch_lds_bytes"] == compiled("flip-gfx942").metadata.shared


def test_a_ranking_has_the_best_first_and_the_constexprs_as_columns(tmp_path):
    first, second = (compiled("column_sum-gfx942", {"BLOCK": block}) for block in (256, 64))
    second.metadata = second.metadata._replace(shared=1 << 15)
    ranking = loomlog.triton.rank(iter([second, first]), sort="lds_bytes")
    assert [each.kernel for each in ranking] == [first, second]
    assert re.search(r"BLOCK +waves .*\n.*\n +256 .*\n +64 .* 32,768 ", str(ranking))
    ranking.save(tmp_path / "sweep.json")
    assert str(ranking) == command(f"report {tmp_path / 'sweep.json'} --summary --sort lds_bytes").stdout.rstrip()


def test_what_is_no_kernel_for_amd_is_refused():
    for_nvidia = compiled("flip-gfx942", stages=["ttir"], target={"backend": "cuda", "arch": 90})
    with pytest.raises(loomlog.LoomlogError, match=r"`flip` is compiled for cuda.*GPUTarget\(\"hip\""):
        loomlog.triton.inspect(for_nvidia)
    for wrong in (None, "k.amdgcn", len):
        with pytest.raises(ValueError, match=r"pass what `kernel\[grid\]\(\.\.\.\)`"):
            loomlog.triton.inspect(wrong)
    for kernels, message in [([], "there are none"), (for_nvidia, "is a list")]:
        with pytest.raises(ValueError, match=message):
            loomlog.triton.rank(kernels)
    with pytest.raises(ValueError, match="variants of one kernel, but there are column_sum, flip"):
        loomlog.triton.rank(map(compiled, ["flip-gfx942", "column_sum-gfx942"]))


def test_it_neither_imports_nor_hides_triton():
    probe = "import sys, loomlog; from loomlog import *; loomlog.triton.inspect; print(*sys.modules, *globals())"
    assert "triton" not in subprocess.check_output([sys.executable, "-c", probe], text=True).split()


@pytest.mark.skipif(not find_spec("triton"), reason="needs Triton")
def test_the_docs_with_triton_itself(tmp_path):
    page = (PROJECT / "docs/triton.md").read_text()
    shutil.copytree(PROJECT / "examples/triton", tmp_path / "examples/triton")
    (tmp_path / "one.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "TRITON_CACHE_DIR": str(tmp_path / "own-cache")}
    sessions = "".join(["$ python one.py\n", *re.findall(r"```console\n(.*?)```", page, re.S)])
    for step in re.split(r"^\$ ", sessions.replace("\\\n", ""), flags=re.M)[1:]:
        line, shown = step.split("\n", 1)
        done = subprocess.run(line, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        # The rest depends on the version of Triton: the variants' figures and order, and how far loops are unrolled.
        lasting = re.compile(r"^(?:20 variants.*|(?: +\d+){4} |loop depth \d|Overriding kernel)", re.M)
        assert not shown or sorted(lasting.findall(done.stdout)) == sorted(lasting.findall(shown))

"""`--arg`, `--block`, and Triton's metadata beside a file."""

import json

import numpy as np
import pytest

import loomlog
from support.asking import loomlog as command

ASSEMBLY = """\
.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
k:
  ds_read_b32 v1, v0
  s_endpgm
.amdhsa_kernel k
  .amdhsa_group_segment_fixed_size 0
.end_amdhsa_kernel
"""
IR = "define amdgpu_kernel void @k() {\n  ret void\n}\n"
METADATA = {"name": "k", "target": {"arch": "gfx942", "warp_size": 64}, "num_warps": 4, "shared": 512}


def beside(folder, suffix, **changes):
    (folder / "k.json").write_text(json.dumps({**METADATA, "enable_fp_fusion": True, **changes}))
    path = folder / f"k{suffix}"
    path.write_text(IR if suffix == ".llir" else ASSEMBLY)
    return path


def blocks(path, level=None):
    return [tuple(row.values()) for row in loomlog.load(path).query("given_block(S, X, Y, Z)", level=level)]


def test_the_flags_reach_the_rules(tmp_path):
    goal = "'given_argument(K, V), given_block(S, X, Y, Z)'"
    flags = "--arg 0=-2 --arg arg1=0x10 --arg 2=18446744073709551615 --arg 3=010 --block 8,2"
    found = command(f"query {beside(tmp_path, '.s')} {goal} {flags} --format csv").stdout.split()[1:]
    assert found == [f"{pair},flag,8,2,1" for pair in ("0,-2", "1,16", "2,-1", "3,10")]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--arg 1", "expected K=V"),
        ("--arg 1=2.5", "give a float by its bits"),
        ("--arg 1=0x10000000000000000", "does not fit in 64 bits"),
        ("--arg 1=2 --arg 1=2", "argument 1 is given twice"),
        ("--block 0", "positive sizes"),
        ("--block 32,33", "at most 1,024 work-items, not 1,056"),
    ],
)
def test_a_bad_flag_is_wrong_usage(flags, message):
    assert message in command(f"check k.s {flags}", status=2).stderr


def test_the_api_takes_them():
    module = loomlog.loads(ASSEMBLY, language="asm", arguments={2: np.int32(7)}, block=[128])
    assert module.query('given_argument(K, V), given_block("flag", X, 1, 1)') == [{"K": 2, "V": 7, "X": 128}]
    for wrong in ({"arguments": {0: 1.5}}, {"arguments": [1]}, {"arguments": {-1: 0}}, {"block": 64}, {"block": []}):
        with pytest.raises(ValueError, match=r"integers|positive sizes"):
            loomlog.loads(ASSEMBLY, language="asm", **wrong)


def test_metadata_beside_a_file_gives_the_block(tmp_path):
    assert blocks(beside(tmp_path, ".amdgcn")) == [("triton", 256, 1, 1)]
    assert blocks(beside(tmp_path, ".llir"), "machine") == [("triton", 256, 1, 1)]


@pytest.mark.parametrize("changes", [{"name": "other"}, {"target": {"arch": "gfx950"}}, {"num_warps": 99}])
def test_metadata_that_does_not_fit_gives_no_block(tmp_path, changes):
    assert not blocks(beside(tmp_path, ".amdgcn", **changes))


def test_a_report_from_before_the_launch_was_read_still_compares(tmp_path):
    path, saved = beside(tmp_path, ".amdgcn"), tmp_path / "saved.json"
    report = json.loads(command(f"report {path} --format json").stdout)
    machine = report["kernels"][0]["machine"]
    assert (machine.pop("launch_lds_bytes"), machine["lds_bytes"]) == (512, 512)
    machine.update(lds_bytes=0, dynamic_lds=1)
    for key in ("accesses", "accesses_by_line", "conflict_cycles", "cache_lines", "unknown_conflicts"):
        del machine[key]
    saved.write_text(json.dumps(report))
    shown = command(f"diff {saved} {path} --fail-on lds_bytes").stdout
    assert "0 of 1 kernel changed" in shown and "save that again" in shown
    assert "was not known" in command(f"diff {saved} {path} --fail-on conflict_cycles", status=1).stderr

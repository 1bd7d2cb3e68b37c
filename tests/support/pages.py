"""A small kernel with its source, and the pages of `report --format html`."""

import json
from html.parser import HTMLParser

from click.testing import CliRunner

from loomlog.cli import commands

SOURCE = """\
SECRET = "not for sharing"



def columns(rows):
    tile[lane] = lane
    for step in range(rows):
        total += tile[lane % 32, lane // 32]
    out[lane * 64] = total
    out[total] = lane



OTHER = "not for sharing"
"""

ASSEMBLY = """\
.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
.type columns,@function
columns:
  .file 1 "." "columns.py"
  .loc 1 6 0
  s_load_dwordx2 s[2:3], s[0:1], 0
  v_lshlrev_b32 v1, 2, v0
  ds_write_b32 v1, v0
  .loc 1 8 0
  v_and_b32 v2, 31, v0
  v_lshrrev_b32 v3, 5, v0
  v_lshlrev_b32 v3, 2, v3
  v_lshl_add_u32 v2, v2, 7, v3
  .loc 1 7 0
  s_mov_b32 s4, 4
.LBB0_1:
  .loc 1 8 0
  ds_read_b32 v4, v2 ; the columns
  s_waitcnt lgkmcnt(0)
  .loc 1 7 0
  s_sub_u32 s4, s4, 1
  s_cmp_lg_u32 s4, 0
  s_cbranch_scc1 .LBB0_1
  .loc 1 9 0
  v_lshlrev_b32 v5, 8, v0
  global_store_dword v5, v4, s[2:3]
  .loc 1 10 0
  global_store_dword v4, v0, s[2:3]
  s_endpgm
.section .rodata
.amdhsa_kernel columns
  .amdhsa_group_segment_fixed_size 4096
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_next_free_vgpr 6
  .amdhsa_next_free_sgpr 5
  .amdhsa_accum_offset 8
.end_amdhsa_kernel
.amdgpu_metadata
---
amdhsa.kernels:
  - .name: columns
    .args:
      - {.offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}
    .reqd_workgroup_size: [64, 1, 1]
...
.end_amdgpu_metadata
"""


def line_of(start):
    """Of the one instruction of `ASSEMBLY` that starts so."""
    (number,) = [number for number, line in enumerate(ASSEMBLY.split("\n"), 1) if line.strip().startswith(start)]
    return number


def write_kernel(folder, assembly=ASSEMBLY, source=SOURCE):
    if source is not None:
        (folder / "columns.py").write_text(source, encoding="utf-8")
    (path := folder / "columns.s").write_text(assembly, encoding="utf-8")
    return path


def report(*arguments, status=0):
    result = CliRunner().invoke(commands, ["report", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def page_of(*arguments, status=0):
    return report(*arguments, "--format", "html", status=status).stdout


def data_in(page):
    texts = []

    class Reader(HTMLParser):
        def handle_data(self, data):
            if 'id="data"' in (self.get_starttag_text() or ""):
                texts.append(data)

    Reader().feed(page)
    return json.loads("".join(texts))

  .amdgcn_target "amdgcn-amd-amdhsa--gfx942"
  .type sum,@function
sum:
  s_load_dwordx4 s[4:7], s[0:1], 0
  s_waitcnt lgkmcnt(0)
  global_load_ushort v2, v0, s[4:5]
.Lloop:
  global_load_dword v3, v0, s[4:5] offset:4
  ; expected-warning @+1 {{a loop reads only 2 bytes at a time}}
  global_load_ushort v4, v0, s[4:5] offset:8
  global_load_ushort v5, v0, s[4:5] offset:10
  s_waitcnt vmcnt(0)
  v_add3_u32 v2, v2, v4, v5
  v_add_u32 v0, v0, v3
  s_add_i32 s6, s6, -1
  s_cmp_lg_u32 s6, 0
  s_cbranch_scc1 .Lloop
  s_endpgm

  .amdgpu_metadata
amdhsa.kernels:
  - {.name: sum, .symbol: sum.kd, .sgpr_count: 8, .vgpr_count: 6, .sgpr_spill_count: 0, .vgpr_spill_count: 0}
  .end_amdgpu_metadata

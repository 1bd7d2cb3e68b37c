  .amdgcn_target "amdgcn-amd-amdhsa--gfx942"
  .type sum,@function
sum:
  s_waitcnt vmcnt(0) lgkmcnt(0)
  global_load_ushort v2, v[0:1], off
.Lloop:
  global_load_dword v3, v[0:1], off offset:4
  ; expected-warning @+1 {{a loop reads only 2 bytes at a time}}
  global_load_ushort v4, v[0:1], off offset:8
  global_load_ushort v5, v[0:1], off offset:10
  s_waitcnt vmcnt(0)
  v_add3_u32 v2, v2, v4, v5
  v_add_u32 v0, v0, v3
  s_add_i32 s4, s4, -1
  s_cmp_lg_u32 s4, 0
  s_cbranch_scc1 .Lloop
  v_mov_b32 v0, v2
  s_setpc_b64 s[30:31]

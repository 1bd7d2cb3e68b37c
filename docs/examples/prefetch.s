; A running sum that loads the next element while it adds this one.
.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
sum:
  s_load_dwordx4 s[4:7], s[0:1], 0
  v_lshlrev_b32 v0, 2, v0
  v_mov_b32 v3, 0
  s_waitcnt lgkmcnt(0)
  global_load_dword v1, v0, s[4:5]
.Lloop:
  global_load_dword v2, v0, s[4:5] offset:256
  s_waitcnt vmcnt(1)
  v_add_f32 v3, v3, v1
  global_load_dword v1, v0, s[4:5] offset:512
  s_waitcnt vmcnt(1)
  v_add_f32 v3, v3, v2
  v_add_u32 v0, 512, v0
  s_sub_u32 s6, s6, 1
  s_cbranch_scc0 .Lloop
  global_store_dword v0, v3, s[4:5]
  s_endpgm

// Each of 128 work-items puts its id in LDS, and reads that of the work-item at the other end.
.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
mirror:
  v_lshlrev_b32 v1, 2, v0
  v_sub_u32 v2, 508, v1
  ds_write_b32 v1, v0
  s_waitcnt lgkmcnt(0)
  s_barrier
  ds_read_b32 v3, v2
  s_endpgm

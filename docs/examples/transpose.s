// One wave writes the rows of a tile of 32 by 32 floats to LDS, and reads its columns.
.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
transpose:
  v_lshlrev_b32 v1, 2, v0
  ds_write_b32 v1, v0
  v_and_b32 v2, 31, v0
  v_lshrrev_b32 v3, 5, v0
  v_lshlrev_b32 v3, 2, v3
  v_lshl_add_u32 v2, v2, 7, v3
  ds_read_b32 v4, v2
  s_endpgm

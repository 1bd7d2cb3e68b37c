; The effects of machine instructions.
  .amdgcn_target "amdgcn-amd-amdhsa--gfx942"
  .type kernel,@function
kernel:
  global_load_dwordx4 v[0:3], v[4:5], off
  ; expect: is_memory_access(@above), effect_space(@above, "read", "global"), effect_bytes(@above, "read", 16)
  ; expect-not: effect(@above, "write")
  s_waitcnt vmcnt(0)          ; expect-not: is_memory_access(@+0)
  v_add_u32_e32 v0, v0, v1    ; expect-not: effect(@+0, _)
  global_store_short v[4:5], v0, off
  ; expect: is_memory_access(@above), effect_bytes(@above, "write", 2)
  ; expect-not: effect(@above, "read")
  global_atomic_add v[4:5], v0, off
  ; expect: effect_bytes(@above, "read", 4), effect_bytes(@above, "write", 4)

  ds_read_b32 v0, v1
  ; expect: effect_space(@above, "read", "lds"), effect_bytes(@above, "read", 4)
  ; expect-not: effect_space(@above, _, "global")
  ds_read2_b32 v[2:3], v1 offset1:1
  ; expect: effect_bytes(@above, "read", 8)
  ; expect-not: effect_bytes(@above, "read", 4)

  ; It goes through the hardware of LDS, but only moves data between lanes.
  ds_bpermute_b32 v0, v1, v2  ; expect-not: is_memory_access(@+0)

  global_load_lds_dword v[4:5], off
  ; expect: effect_space(@above, "read", "global"), effect_space(@above, "write", "lds")
  ; expect-not: effect_space(@above, "write", "global"); effect_space(@above, "read", "lds")

  s_memtime s[0:1]
  ; expect: effect(@above, "read")
  ; expect-not: is_memory_access(@above)
  s_endpgm

; flags: --ignore race-unchecked,missing-wait

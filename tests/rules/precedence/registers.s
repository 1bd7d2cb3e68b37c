.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
k:
  s_load_dwordx2 s[2:3], s[0:1], 0
  s_waitcnt lgkmcnt(0)                  ; expect: waits_for(@+0, @-1)
  global_load_dword v1, v0, s[2:3]      ; expect: waits_for(@+0, @-2)
  global_load_dword v2, v0, s[2:3]      ; expect-not: waits_for(@+0, @-1)
  s_waitcnt vmcnt(1)                    ; expect: waits_for(@+0, @-2), !waits_for(@+0, @-1)
  v_add_u32 v3, v1, v1                  ; expect: waits_for(@+0, @-3), !waits_for(@+0, @-2)
  v_add_u32 v4, v1, v3                  ; expect: waits_for(@+0, @-4), !waits_for(@+0, @-1)
  v_add_u32 v5, v4, v4                  ; expect-not: waits_for(@+0, _)
  ds_write_b32 v0, v5                   ; expect: waits_for(@+0, @-6), must_precede(@-8, @+0)
  s_waitcnt vmcnt(0)                    ; expect: waits_for(@+0, @-6), !waits_for(@+0, @-1)
  v_mov_b32 v2, 0                       ; expect: waits_for(@+0, @-7)
.Lloop:
  global_store_dword v0, v2, s[2:3]     ; expect: waits_for(@+0, @+1), !waits_for(@+0, @-9)
  global_load_dword v2, v0, s[2:3]
  s_waitcnt vmcnt(0)                    ; expect: waits_for(@+0, @-1), waits_for(@+0, @-2)
  s_cbranch_scc1 .Lloop
.Lpipelined:
  global_store_dword v0, v0, s[2:3]
  s_waitcnt vmcnt(2)                    ; expect: waits_for(@+0, @-1)
  s_cbranch_scc1 .Lpipelined
  s_endpgm                              ; expect-not: waits_for(@+0, _)

; flags: --ignore race-unchecked
